"""Finds objects that have no head, by their stored views: spot, look closely, refine, and score."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.close_look import CloseLook, distinct
from grasp_app.perception.estimates import Estimate, with_size_error
from grasp_app.perception.refiner import FINE, MIDDLE, Level, refine
from grasp_app.perception.scoring import CONVINCING, MIN_SCORE, Verdict
from grasp_app.perception.spinning import spun
from grasp_app.perception.spotting import Spot, find_spots
from grasp_app.perception.stored_views import stored_views
from grasp_app.perception.verification import Resemblance, by_print_alone, verify
from grasp_app.perception.views import Picture

_PATIENCE = 12
"""Close looks that may find nothing before the search ends, in 640x480 pixels with five objects. It
grows with the picture's width, and slowly with the number of objects."""
_WAVE = 2  # Spots that are judged side by side. It is fixed, so that threads do not change results.
_RIVALS, _PROPOSALS = 2, 3  # At most so many objects in one close look, and poses of each.
_CLOSE_RIVAL, _WEAKER = 0.85, 0.7  # Shares of the best one's merit that each needs.
# Each stage is dearer than the last, and passes nearly all right poses at these thresholds.
_FIRST_AGREEMENT, _SECOND_AGREEMENT = 0.2, 0.3  # Of a proposal, before and after it is framed.
_ROUGH_MERIT = 1.05  # Its agreement before and after rough refinement, plus the likeness then.
_CLOSE_CALL, _DEAD_HEAT = 0.25, 0.08
"""A proposal within the first of the best one's merit is refined too, and within the second even if
that one convinces, since only fine print tells some fronts from their backs."""
_MOST_TURNS = 8  # Of a shape, for each to be tried. A round one has too many.
_REFRAMINGS = 2  # Further looks, while the pose shows the last to be too tight, wide or askew.
_ROUGH = Level(56, 5, 3)
_MUCH_PRINT = 0.65  # A share of print that fixes any turn, with no spinning.


class ViewSearch:
    """Its cost grows with the things in a picture, and hardly with the objects that it knows."""

    def __init__(self, objects: Sequence[KnownObject], pool: Executor) -> None:
        self.objects, self._pool = objects, pool
        self._prototypes = np.array([stored_views(known).prototypes for known in objects])

    def verdicts(
        self, picture: Picture, only: str | None = None, sure: Sequence[Estimate] = ()
    ) -> list[Verdict]:
        """Gives a verdict on each likely place, but those that the `sure` objects take."""
        chosen = [index for index, known in enumerate(self.objects) if only in (None, known.name)]
        if not chosen:
            return []
        objects, prototypes = [self.objects[index] for index in chosen], self._prototypes[chosen]
        spots, verdicts = find_spots(picture, prototypes, self._pool), list[Verdict]()
        lens = picture.frame.intrinsics
        patience = _PATIENCE * np.sqrt(np.clip(lens.width * lens.height / (640 * 480), 1, 7))
        patience *= np.clip(len(objects) / 5, 0.5, 8) ** 0.4
        while spots and patience > 0:
            certain = [*sure, *(e for e, _ in verdicts if e.score > CONVINCING)]
            taken = [Spot.of(each.known, each.pose) for each in certain]
            spots = [spot for spot in spots if not any(map(spot.is_like, taken))]
            for found in self._pool.map(partial(_judge, picture, objects, certain), spots[:_WAVE]):
                patience -= all(estimate.score < MIN_SCORE for estimate, _ in found)
                verdicts += found
            spots = spots[_WAVE:]
        return verdicts


def _judge(
    picture: Picture, objects: Sequence[KnownObject], certain: Sequence[Estimate], spot: Spot
) -> list[Verdict]:
    look, verdicts = CloseLook(picture, spot.corners), list[Verdict]()
    for index in np.argsort(-spot.strengths)[:_RIVALS]:
        if spot.strengths[index] > _CLOSE_RIVAL * spot.strengths.max():
            verdicts += _posed(picture, objects[index], look, certain)
            if any(estimate.score > CONVINCING for estimate, _ in verdicts):
                break
    return verdicts


def _posed(
    picture: Picture, known: KnownObject, look: CloseLook, certain: Sequence[Estimate]
) -> Sequence[Verdict]:
    proposals = look.poses(known, _PROPOSALS)
    if not proposals or proposals[0][0] < _FIRST_AGREEMENT:
        return []
    for _ in range(_REFRAMINGS):
        if proposals and _is_taken(known, proposals[0][1], certain):
            return []
        if proposals and not look.frames(hull := proposals[0][1].apply(known.mesh.hull)):
            look = CloseLook(picture, hull)
            proposals = look.poses(known, _PROPOSALS)
            proposals = [each for each in proposals if each[0] > _SECOND_AGREEMENT]
    merits = {}
    for agreement, start in proposals:
        if agreement > max(_SECOND_AGREEMENT, _WEAKER * proposals[0][0]):
            visibility = partial(look.sample, look.shown(known, start))
            fit = refine(picture, known, start, [_ROUGH], visibility)
            pose = fit.camera_from_object
            merits[pose] = agreement + fit.likeness + look.agreement(known, pose)
    needed = max([_ROUGH_MERIT, *(merit - _CLOSE_CALL for merit in merits.values())])
    best = [
        pose for pose in sorted(merits, key=lambda pose: -merits[pose]) if merits[pose] > needed
    ]
    verdicts: list[tuple[Estimate, Resemblance]] = []
    for pose in distinct(known, best, _PROPOSALS):
        is_settled = any(estimate.score > CONVINCING for estimate, _ in verdicts)
        if not is_settled or merits[pose] > merits[best[0]] - _DEAD_HEAT:
            verdicts.append(_refined(picture, known, look, pose))
            if (verdicts[-1][1].settled_odds or 0) > 0:
                return verdicts  # Its print is unmistakable, so no other way round need be tried.
    found = [estimate for estimate, _ in verdicts]
    others = _twins(look, found)
    if verdicts:
        estimate, evidence = max(verdicts, key=lambda verdict: verdict[0].score)
        if estimate.score > MIN_SCORE and evidence.print_share < _MUCH_PRINT:
            others += spun(picture, estimate)
    return verdicts + [_refined(picture, known, look, pose) for pose in others]


def _twins(look: CloseLook, found: Sequence[Estimate]) -> list[Pose]:
    """Gives the untried turns of a convincing pose that fit about as well: a box with much the same
    print on its front and back must be tried both ways round."""
    best = max(found, key=lambda estimate: estimate.score, default=None)
    if not best or best.score < CONVINCING or len((known := best.known).turns) > _MOST_TURNS:
        return []
    tried, needed = [each.pose for each in found], _CLOSE_RIVAL * look.agreement(known, best.pose)
    turned = distinct(known, tried + [best.pose @ turn for turn in known.turns], 2 * _MOST_TURNS)
    return [pose for pose in turned if pose not in tried and look.agreement(known, pose) > needed]


def _is_taken(known: KnownObject, pose: Pose, certain: Sequence[Estimate]) -> bool:
    """Says whether a pose has the same box in the picture as an object that is already found."""
    spot = Spot.of(known, pose)
    return any(spot.is_like(Spot.of(each.known, each.pose)) for each in certain)


def _refined(
    picture: Picture, known: KnownObject, look: CloseLook, pose: Pose
) -> tuple[Estimate, Resemblance]:
    visibility = partial(look.sample, look.shown(known, pose))
    fit = refine(picture, known, pose, (MIDDLE, FINE), visibility)
    pose = fit.camera_from_object
    evidence = by_print_alone(fit) or verify(picture, known, fit)
    covariance = with_size_error(fit.covariance, pose)
    return Estimate(known, pose, covariance, evidence.score, picture.frame.time), evidence
