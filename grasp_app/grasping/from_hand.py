"""Chooses how to take an object out of a person's hand."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grasp_app.boxes import Box, unhidden
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z, unit
from grasp_app.grasping.approaches import pre_grasp
from grasp_app.grasping.placements import standing_poses
from grasp_app.grasping.ranking import Candidate, approach_object, candidates, held_box
from grasp_app.grasping.templates import Grasp
from grasp_app.motion.planner import straight_path
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate

_WAITING_DISTANCE = 0.02  # Beyond the pre-grasp pose.
_MIN_IN_VIEW = 0.45
_LEVER_COST = 70  # Far above a pick from the table, because the object will be turned over.
_TRIED_COST, _ALIKE = 8, np.cos(np.radians(20))
_AMPLE_GAP = 0.04
_FINALISTS, _MAX_TRIED = 6, 1500
_SEEDS = (
    np.random.default_rng(0).normal(0, [0.4, 0.5, 0.9, 0.4, 1.3, 0.7, 1.3], (16, 7))
    * np.linspace(0, 1.5, 16)[:, None]
)
"""Added to the ready pose, and ever further from it: a level hand needs another posture."""


@dataclass(frozen=True, eq=False)
class Taking:
    candidate: Candidate
    waiting: Array
    """The joints from which the hand closes in."""
    merit: float


def waiting_pose(base_from_tool: Pose, grasp: Grasp) -> Pose:
    return pre_grasp(base_from_tool, grasp) @ Pose.at(-Z * _WAITING_DISTANCE)


def put_down_poses(target: Estimate, grasp_from_object: Pose, spots: Sequence[Pose]) -> list[Pose]:
    """The object's poses on the table that a hand holding it so does not reach from below;
    steepest first."""
    poses = [pose for spot in spots for pose in standing_poses(target.known, spot)]
    approaches = np.array([pose.rotation for pose in poses]) @ grasp_from_object.rotation[2]
    order = np.argsort(approaches[:, 2].round(1) - 0.05 * approaches[:, 0], kind="stable")
    return [poses[i] for i in order if approaches[i, 2] < 0.05]


def plan_taking(
    target: Estimate,
    hands: Sequence[Box],
    surroundings: Sequence[PlanningScene],
    spots: Sequence[Pose],
    low_space: Box,
    camera: Pose,
    tried: Sequence[Candidate],
    report: Callable[[Candidate, str], None] = lambda candidate, why: None,
) -> Taking:
    """Far from the hands, with the object still in the camera's view, and such that it can be
    put down.

    `surroundings` are for each arm, with the person but without the target. Grasps like those
    that were `tried` come last.
    """
    by_arm = {around.arm: around for around in surroundings}
    towards_hand = unit(
        np.mean([hand.pose.position for hand in hands], axis=0) - target.pose.position
    )
    hull = (camera.inverse() @ target.pose).apply(target.known.mesh.rough_hull)
    finalists: list[Taking] = []
    failures: Counter[str] = Counter()
    ranked = candidates(target, by_arm, unit(towards_hand - 0.6 * Z), _LEVER_COST)
    ranked = [replace(c, merit=c.merit - _TRIED_COST * _resembles(c, tried)) for c in ranked]
    for candidate in sorted(ranked, key=lambda candidate: -candidate.merit)[:_MAX_TRIED]:
        around, grasp = by_arm[candidate.arm], candidate.grasp
        try:
            at, waiting = _way_in(around, target, grasp)
            boxes = around.hand_boxes(at)
            in_view = min(_in_view(around, joints, camera, hull) for joints in (at, waiting))
            if in_view < _MIN_IN_VIEW:
                raise TaskError(Reason.NO_PLAN, "the hand would hide it from the camera")
            alone = replace(
                around,
                obstacles=[box for box in around.obstacles if not box.name.startswith("person")],
            )
            goals = put_down_poses(target, grasp.object_from_tool.inverse(), spots)
            approach_object(
                alone,
                held_box(target, grasp),
                grasp,
                low_space,
                goals[:24],
                candidate.arm.ready,
                "it could not be put down",
            )
        except TaskError as error:
            failures[str(error)] += 1
            report(candidate, str(error))
            continue
        gap = min(box.gap_to(hand) for box in boxes for hand in hands)
        finalists.append(
            Taking(
                candidate,
                waiting,
                0.6 * candidate.merit + 2 * min(gap / _AMPLE_GAP, 1) + 2 * in_view,
            )
        )
        if len(finalists) == _FINALISTS:
            break
    if not finalists:
        why = "; ".join(f"for {count}, {text}" for text, count in failures.most_common(3))
        raise TaskError(
            Reason.NO_GRASP,
            f"No grasp takes the {target.name} as it is offered: {why}. Turn its free end up.",
        )
    return max(finalists, key=lambda taking: taking.merit)


def _resembles(candidate: Candidate, others: Sequence[Candidate]) -> int:
    """How many of the others are the same arm, coming from about the same direction."""
    approach = candidate.grasp.object_from_tool.rotation[:, 2]
    return sum(
        other.arm is candidate.arm
        and bool(other.grasp.object_from_tool.rotation[:, 2] @ approach > _ALIKE)
        for other in others
    )


def _in_view(around: PlanningScene, joints: Array, camera: Pose, points: Array) -> float:
    """The share of these points of the camera's frame that the arm does not hide."""
    screens = [box.moved(camera.inverse()) for box in around.arm.boxes(joints, 1.0)]
    return float(unhidden(screens, points).mean())


def _way_in(around: PlanningScene, target: Estimate, grasp: Grasp) -> tuple[Array, Array]:
    """The joints at the grasp, and at the waiting pose."""
    arm, tool = around.arm, target.pose @ grasp.object_from_tool
    there = target.box
    around = replace(around.adding(there), target=there)
    if clash := around.hand_clash(tool):
        raise TaskError(Reason.NO_PLAN, clash)
    failure = TaskError(Reason.UNREACHABLE, "it is out of reach")
    for seed in arm.ready + _SEEDS:
        at = arm.kinematics.inverse(tool, seed, seed)
        if (
            at is None
            or np.minimum(at - arm.kinematics.lower, arm.kinematics.upper - at).min() < 0.1
        ):
            continue
        try:
            if not around.is_free(at, 0.002):
                raise TaskError(Reason.NO_PLAN, around.nearest(at))
            path = straight_path(arm.kinematics, at, waiting_pose(tool, grasp))
            if not around.is_free(path, 0.002):
                raise TaskError(Reason.NO_PLAN, "the way in is blocked")
        except TaskError as error:
            failure = error
            continue
        return at, path[-1]
    raise failure
