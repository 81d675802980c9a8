"""Checks a refined pose by comparing the backbone's features of the picture and of a drawing."""

from dataclasses import astuple, dataclass

import numpy as np

from grasp_app.geometry import Array, unit
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.backbone import LAYERS, PATCH, shared_backbone
from grasp_app.perception.descriptors import CLOSE_FILL, CLOSE_SIDE, evenly_lit, portrait
from grasp_app.perception.numerics import sigmoid
from grasp_app.perception.refiner import Fit
from grasp_app.perception.views import Picture, View

# A logistic regression on synthetic pictures; docs/perception.md has the method.
_WEIGHTS, _BIAS = np.array([12.45, 6.99, 6.24, 4.49, -2.71, 2.6]), -14.98
_PRINT_SHARES, _THRESHOLDS = (0.45, 0.65), (-1.0, 0.7)
"""The log odds that count as even, with little print and with much. Packages have look-alikes, and
need more. These two were chosen on real photographs."""
_HALF_PRINTED = 60  # Patches' worth of print at which an object counts as half printed.
_FEWEST = 6  # Patches in the picture. So few all match by chance.


@dataclass(frozen=True)
class Resemblance:
    """How alike a picture and a drawing at some pose are. Each measure is about 0 to 1."""

    pattern: float = 0
    """The cosine of the early layer's features, over the better half, as the rest may be hidden."""
    early_matches: float = 0
    """The share of patches that are most like the drawing's patch in the same place."""
    late_matches: float = 0
    """The same in the late layer."""
    print_agreement: float = 0
    """The refiner's, times `print_share`."""
    print_share: float = 0
    outline_agreement: float = 0

    @property
    def log_odds(self) -> float:
        even = np.interp(self.print_share, _PRINT_SHARES, _THRESHOLDS)
        return float(_WEIGHTS @ astuple(self) + _BIAS - even)

    @property
    def score(self) -> float:
        return float(sigmoid(self.log_odds))

    def complaint(self, needed: float) -> str:
        return (
            "a drawing of it does not look enough like the picture "
            f"(score {self.score:.2f}, and {needed:g} is needed)"
        )


def verify(picture: Picture, known: KnownObject, fit: Fit) -> Resemblance:
    pose = fit.camera_from_object
    view = View.around(pose.apply(known.mesh.hull), CLOSE_SIDE, CLOSE_FILL)
    image, seen = picture.cut(view)
    drawn, points = portrait(known.mesh, view.view_from_camera @ pose, view.intrinsics)
    covered = np.isfinite(points[..., 0]) & seen[PATCH // 2 :: PATCH, PATCH // 2 :: PATCH]
    if covered.sum() < _FEWEST:
        return Resemblance()
    real, ideal = (_details(each, covered) for each in (evenly_lit(image), drawn))
    cosines = real @ ideal.swapaxes(1, 2)
    early, late = (cosines.argmax(axis=2) == np.arange(covered.sum())).mean(axis=1).tolist()
    pattern = float(np.sort(cosines[0].diagonal())[covered.sum() // 2 :].mean())
    share = fit.print_stake / (fit.print_stake + _HALF_PRINTED)
    return Resemblance(
        pattern, early, late, share * fit.print_agreement, share, fit.outline_agreement
    )


def _details(image: Array, covered: Array) -> Array:
    """Gives (layers, patches, channels) unit features. Their mean is taken off, which leaves what
    tells one part from another, and not what makes any can a can."""
    features = shared_backbone()(image)[covered]
    return unit(np.array(np.split(features - features.mean(axis=0), len(LAYERS), axis=1)))
