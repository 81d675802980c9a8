"""Decides whether a find is a mug, a mouse or a stapler, and gives its pose.

A kind has no print to be checked by. It gets several looks instead, and its head was taught what
else stands on desks, so the head's certainty counts beside the fit.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass
from itertools import product

import numpy as np

from grasp_app.geometry import Array, Pose
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.instances import fit_instance, handle_is_hidden, is_on_handle
from grasp_app.perception.numerics import sigmoid
from grasp_app.perception.proposals import Sighting, best_supported
from grasp_app.perception.scoring import CONVINCING, Verdict
from grasp_app.perception.vantages import Vantages
from grasp_app.perception.views import Picture

_PROPOSALS = 3  # Poses fitted for each find at most, which bounds the time.
_MORE_LOOKS = [(True, 0.0)], list(product((False, True), (-0.35, 0.35)))
"""A second look, and four more if two poses are then still in the running."""
_WORTH_A_LOOK = 0.4  # The certainty, in log odds, below which a find gets no more looks.
_FEWEST_PIXELS = 37  # From end to end. With fewer, a fingertip passes for a mouse.
_IN_PICTURE = 0.7  # Of its outline. With less, the end of a chair's arm passes for a mouse.
_NOT_SEEN = -1.5  # The certainty of a look that shows none.
_MUG = np.array([0.9, 9.0, 3.0, 1.0]), -9.8
_OTHER_KINDS = np.array([0.8, 6.0, 5.0, 1.0]), -9.4
"""Weights for the certainty, the agreement, the share in view and the likeness, and a bias. The
agreement counts less where a dark thing looks alike both ways up. All were chosen with real
photographs in view."""
_OF_GOOD_FINDS = np.array([5.5, 0.75, 0.88, 0.45])  # About the median of each.
_COMPLAINTS = (
    "it looks like some other thing",
    "the network and the best fit disagree about it",
    "too much of it is hidden or out of the picture",
    "its outline does not match the picture",
)
_LEAST_HANDLE = 0.04  # Of a mug's cells. The head puts up to 0.033 on a handle that is not there.
_WITHOUT_HANDLE = 0.4  # A factor on the score, which leaves it too low to be reported.

Ways = Sequence[tuple[bool, float]]
"""For each of some looks, whether it is mirrored, and by how many radians it is rolled."""
Looks = Callable[[Array, Ways], Iterable[Sighting | None]]
"""Takes more close looks about some rays."""


@dataclass(frozen=True)
class KindEvidence:
    """The measurements that the score of a mug, a mouse or a stapler is made from."""

    certainty: float
    """The head's log odds that the thing is of its kind, averaged over the looks."""
    agreement: float
    shown: float
    likeness: float
    """These three are as in `Evidence`."""
    handle: float | None
    """For a mug, the share of its cells that the head puts on its handle."""

    @property
    def lacks_handle(self) -> bool:
        return self.handle is not None and self.handle < _LEAST_HANDLE

    @property
    def log_odds(self) -> float:
        weights, bias = _OTHER_KINDS if self.handle is None else _MUG
        return float(weights @ astuple(self)[:4] + bias)

    @property
    def score(self) -> float:
        return float(sigmoid(self.log_odds)) * (_WITHOUT_HANDLE if self.lacks_handle else 1)

    def complaint(self, needed: float) -> str:
        if self.lacks_handle:
            return "it shows no handle, so it may be a cup"
        weights, _ = _OTHER_KINDS if self.handle is None else _MUG
        worst = (weights * (_OF_GOOD_FINDS - astuple(self)[:4])).argmax()
        return f"{_COMPLAINTS[worst]} (score {self.score:.2f}, and {needed:g} is needed)"


def judge_kind(picture: Picture, table: Pose | None, first: Sighting, look: Looks) -> list[Verdict]:
    """Fits an instance from each proposal, until one convinces."""
    sightings, certainties = [first], [first.certainty]
    proposals = first.proposals(_PROPOSALS) if first.certainty > _WORTH_A_LOOK else []
    if proposals and _length_in_pixels(picture, first, proposals[0]) < _FEWEST_PIXELS:
        return []
    for ways in _MORE_LOOKS:
        if len(proposals) < min(len(sightings), 2) or np.mean(certainties) < _WORTH_A_LOOK:
            break
        hull = proposals[0].apply(first.known.mesh.hull)
        for more in look(hull, ways):
            certainties.append(more.certainty if more else _NOT_SEEN)
            if more:
                sightings.append(more)
                proposals += more.proposals(2)
        proposals = best_supported(proposals, sightings, _PROPOSALS)
    certainty, tried = float(np.mean(certainties)), list[Verdict]()
    handle = _handle_share(sightings) if first.known.spec.kind == "mug" else None
    for proposal in proposals if certainty > _WORTH_A_LOOK else ():
        known, fit = fit_instance(picture, sightings, proposal, table)
        if fit.in_picture < _IN_PICTURE:
            continue
        pose = fit.camera_from_object
        agreement, shown = np.mean([each.support(pose, known) for each in sightings], axis=0)
        evidence = KindEvidence(certainty, agreement, shown * fit.in_picture, fit.likeness, handle)
        shows_turn = handle is None or not handle_is_hidden(known.mesh, pose)
        vantages, time = Vantages.of(pose, evidence.score, shows_turn), picture.frame.time
        estimate = Estimate(known, pose, fit.covariance, evidence.score, time, vantages)
        tried.append((estimate, evidence))
        if sigmoid(evidence.log_odds) > CONVINCING:
            break
    return tried


def _length_in_pixels(picture: Picture, sighting: Sighting, pose: Pose) -> float:
    pixels = picture.frame.intrinsics.project(pose.apply(sighting.known.mesh.rough_hull))
    return float(np.linalg.norm(pixels[:, None] - pixels, axis=2).max())


def _handle_share(sightings: list[Sighting]) -> float:
    on_handle = is_on_handle(sightings[0].known.size, sightings[0].landmarks)
    return float(np.mean([each.share_on(on_handle) for each in sightings]))
