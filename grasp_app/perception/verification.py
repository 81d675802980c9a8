"""Checks a refined pose by comparing the backbone's features of the picture and of a drawing."""

from dataclasses import astuple, dataclass

import cv2
import numpy as np

from grasp_app.geometry import Array, Pose, unit
from grasp_app.objects.catalogue import KnownObject
from grasp_app.objects.raster import draw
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
_COLOUR_WEIGHT, _EVEN_COLOURS, _SOME_COLOUR = 4.0, 0.3, 0.02
"""The log odds for each unit of the hues' correlation; the correlation that counts as even; and the
spread of hues at which it counts half. These three were chosen on real photographs."""
_CELLS = 24  # Along each side of a close view, for the hues.
_CUT_OFF, _MOSTLY = 3.0, 0.8  # Log odds lost for each share of the outline in view under that.
_NO_PRINT, _SURE_PRINT, _SURE_OUTLINE = 0.2, 0.9, 0.7
"""Agreements. In real photographs right poses of printed things had over 0.35, and wrong ones under
0.85."""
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
    extra_odds: float = 0
    """Log odds from outside the regression: for the colours, and for lying out of the picture."""
    settled_odds: float | None = None
    """The log odds, where the print settled them and nothing else was measured."""

    @property
    def log_odds(self) -> float:
        if self.settled_odds is not None:
            return self.settled_odds
        even = np.interp(self.print_share, _PRINT_SHARES, _THRESHOLDS)
        return float(_WEIGHTS @ astuple(self)[:6] + _BIAS - even + self.extra_odds)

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
    share = _print_share(fit)
    extra = _colour_odds(image, seen, known, view, pose) - _CUT_OFF * max(
        _MOSTLY - fit.in_picture, 0
    )
    return Resemblance(
        pattern, early, late, share * fit.print_agreement, share, fit.outline_agreement, extra
    )


def by_print_alone(fit: Fit) -> Resemblance | None:
    """Gives the verdict on a pose whose print leaves no doubt either way, which saves two passes of
    the backbone."""
    is_sure = fit.print_agreement > _SURE_PRINT and fit.outline_agreement > _SURE_OUTLINE
    if _print_share(fit) < 0.5 or not (is_sure or fit.print_agreement < _NO_PRINT):
        return None
    return Resemblance(settled_odds=20 * (fit.print_agreement - 0.4))


def _print_share(fit: Fit) -> float:
    return fit.print_stake / (fit.print_stake + _HALF_PRINTED)


def _colour_odds(image: Array, seen: Array, known: KnownObject, view: View, pose: Pose) -> float:
    """Gives log odds from how well the hues vary together over the picture and the object, whatever
    the light's tint. The backbone hardly tells colours apart."""
    drawing, cells = (
        draw(known.mesh, view.view_from_camera @ pose, view.intrinsics),
        (_CELLS, _CELLS),
    )
    inside = (
        cv2.resize((drawing.mask & seen).astype("f4"), cells, interpolation=cv2.INTER_AREA) > 0.9
    )
    if not inside.any():
        return 0.0

    def hues(colours: Array) -> Array:
        logs = np.log(cv2.resize(colours, cells, interpolation=cv2.INTER_AREA)[inside] + 8.0)
        logs -= logs.mean(axis=1, keepdims=True)
        return np.asarray(logs - logs.mean(axis=0)).ravel()

    real, ideal = hues(image), hues(drawing.colours())
    colourful = ideal.std() / (ideal.std() + _SOME_COLOUR)
    return float(_COLOUR_WEIGHT * colourful * (unit(real) @ unit(ideal) - _EVEN_COLOURS))


def _details(image: Array, covered: Array) -> Array:
    """Gives (layers, patches, channels) unit features. Their mean is taken off, which leaves what
    tells one part from another, and not what makes any can a can."""
    features = shared_backbone()(image)[covered]
    return unit(np.array(np.split(features - features.mean(axis=0), len(LAYERS), axis=1)))
