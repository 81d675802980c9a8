"""Refines and scores the poses that a head proposes for one instance, the likeliest first."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.estimates import Estimate, with_size_error
from grasp_app.perception.proposals import Sighting
from grasp_app.perception.refiner import COARSE, FINE, MIDDLE, Fit, Level, refine
from grasp_app.perception.scoring import CONVINCING, Evidence, Verdict
from grasp_app.perception.verification import verify
from grasp_app.perception.views import Picture

_LOST_CAUSE = 0.003  # The score after coarse refinement below which no finer one has helped.
_SETTLED = 0.85  # A score, with the second opinion, that no other proposal need be tried against.
_MOST_TURNS = 4  # Of a shape, for each to be tried. A round one has too many.
_SAME_POSE = np.radians(10)  # A coarse pose this near to a refined one would end as that did.


def checked(picture: Picture, sighting: Sighting, proposals: Iterable[Pose]) -> list[Verdict]:
    known, tried = sighting.known, list[tuple[Fit, Evidence]]()

    def improved(pose: Pose, *levels: Level) -> tuple[Fit, Evidence]:
        fit = refine(picture, known, pose, levels, sighting.visibility)
        return fit, Evidence.of(fit, known, *sighting.support(fit.camera_from_object))

    for proposal in proposals:
        fit, evidence = improved(proposal, COARSE)
        rough = fit.camera_from_object
        if any(_is_same(known, rough, other.camera_from_object) for other, _ in tried):
            continue
        if evidence.score > _LOST_CAUSE:
            fit, evidence = improved(rough, MIDDLE, FINE)
        if evidence.is_in_doubt and not known.spec.plain:
            evidence = replace(evidence, resemblance=verify(picture, known, fit))
        tried.append((fit, evidence))
        if evidence.score > (_SETTLED if evidence.resemblance else CONVINCING):
            break
    if tried:
        tried += _twins(picture, sighting, *max(tried, key=lambda pair: pair[1].score))
    return [verdict(picture, known, *pair) for pair in tried]


def _is_same(known: KnownObject, a: Pose, b: Pose) -> bool:
    return a.distance_to(b) < 0.2 * known.radius and a.angle_to(b) < _SAME_POSE


def _twins(
    picture: Picture, sighting: Sighting, fit: Fit, evidence: Evidence
) -> list[tuple[Fit, Evidence]]:
    """Tries the other ways round of a shape whose print the second opinion doubts. In a poor light
    a head sees the shape well, and can still take its back for its front."""
    known, twins = sighting.known, []
    if (
        evidence.resemblance
        and evidence.resemblance.log_odds < 0
        and len(known.turns) <= _MOST_TURNS
    ):
        for turn in known.turns[1:]:
            twin = refine(
                picture, known, fit.camera_from_object @ turn, visibility=sighting.visibility
            )
            if (
                twin.likeness > fit.likeness
                and (opinion := verify(picture, known, twin)).log_odds > 0
            ):
                twins.append((twin, replace(evidence, likeness=twin.likeness, resemblance=opinion)))
    return twins


def verdict(picture: Picture, known: KnownObject, fit: Fit, evidence: Evidence) -> Verdict:
    pose = fit.camera_from_object
    covariance = with_size_error(fit.covariance, pose)
    return Estimate(known, pose, covariance, evidence.score, picture.frame.time), evidence
