"""Decides whether a find is a mug, a mouse or a stapler, and gives its pose.

A kind has no print to be checked by. It gets several looks instead, and its head was taught what
else stands on desks, so the head's certainty counts beside the fit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from grasp_app.geometry import Pose
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.instances import fit_instance, is_on_handle
from grasp_app.perception.numerics import sigmoid
from grasp_app.perception.proposals import Sighting, best_supported
from grasp_app.perception.scoring import CONVINCING, Evidence, Verdict
from grasp_app.perception.views import Picture

_PROPOSALS = 3  # Poses fitted for each find at most, which bounds the time.
_MORE_LOOKS = [(True, 0.0)], list(product((False, True), (-0.35, 0.35)))
"""Mirrored or not, and rolled by these radians: a second look, and four more if two poses are then
still in the running."""
_WORTH_A_LOOK = 0.4  # The certainty, in log odds, below which a find gets no more looks.
_NOT_SEEN = -1.5  # The certainty of a look that shows none.
_EVEN, _CERTAINTY_WEIGHT = 3.0, 0.6
"""The certainty that leaves a fit's log odds as they are, and what each unit more adds to them."""
_LEAST_HANDLE = (
    0.022  # Of a mug's cells. The head puts a little less on a handle that is not there.
)
_WITHOUT_HANDLE = 0.4  # A factor on the score, which leaves it too low to be reported.

Look = Callable[..., Sighting | None]
"""Takes another close look about some rays, perhaps `mirrored` or with a `roll`."""


@dataclass(frozen=True)
class KindEvidence(Evidence):
    certainty: float = _EVEN
    """The head's log odds that the thing is of its kind, averaged over the looks."""
    handle: float = 1.0
    """The share of a mug's cells that the head puts on its handle. Other kinds have 1."""

    @property
    def lacks_handle(self) -> bool:
        return self.handle < _LEAST_HANDLE

    @property
    def score(self) -> float:
        odds = self.log_odds + _CERTAINTY_WEIGHT * (self.certainty - _EVEN)
        return float(sigmoid(odds)) * (_WITHOUT_HANDLE if self.lacks_handle else 1)

    def complaint(self, needed: float) -> str:
        if self.lacks_handle:
            return "it shows no handle, so it may be a cup"
        if _CERTAINTY_WEIGHT * (self.certainty - _EVEN) < self.log_odds:
            return f"it looks like another thing (score {self.score:.2f}, and {needed:g} is needed)"
        return super().complaint(needed)


def judge_kind(picture: Picture, table: Pose | None, first: Sighting, look: Look) -> list[Verdict]:
    """Fits an instance from each proposal, until one convinces."""
    sightings, certainties = [first], [first.certainty]
    proposals = first.proposals(_PROPOSALS) if first.certainty > _WORTH_A_LOOK else []
    for looks in _MORE_LOOKS:
        if len(proposals) < min(len(sightings), 2) or np.mean(certainties) < _WORTH_A_LOOK:
            break
        hull = proposals[0].apply(first.known.mesh.hull)
        for mirrored, roll in looks:
            more = look(hull, mirrored=mirrored, roll=roll)
            certainties.append(more.certainty if more else _NOT_SEEN)
            if more:
                sightings.append(more)
                proposals += more.proposals(2)
        proposals = best_supported(proposals, sightings, _PROPOSALS)
    certainty, tried = float(np.mean(certainties)), list[Verdict]()
    handle = float(np.mean([_handle_share(each) for each in sightings]))
    for proposal in proposals if certainty > _WORTH_A_LOOK else ():
        known, fit = fit_instance(picture, sightings, proposal, table)
        pose = fit.camera_from_object
        agreement, shown = np.mean([each.support(pose, known) for each in sightings], axis=0)
        evidence = KindEvidence(
            fit.likeness, agreement, shown * fit.in_picture, precision=0, is_plain=True,
            certainty=certainty, handle=handle,
        )  # fmt: skip
        estimate = Estimate(known, pose, fit.covariance, evidence.score, picture.frame.time)
        tried.append((estimate, evidence))
        if evidence.score > CONVINCING * (_WITHOUT_HANDLE if evidence.lacks_handle else 1):
            break
    return tried


def _handle_share(sighting: Sighting) -> float:
    known = sighting.known
    if known.spec.kind != "mug":
        return 1.0
    return sighting.share_on(is_on_handle(known.size, sighting.landmarks))
