"""Chooses the arm and the grasp."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z
from grasp_app.grasping.approaches import ApproachPlan, plan_approach, solutions
from grasp_app.grasping.templates import Grasp, grasps_of
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.arms import ArmModel

_MAX_UPWARD = 0.15  # Of the approach direction: a hand cannot come up through the table.
_AMPLE = 0.01  # Metres of clearance beyond which more is no better.
_FINALISTS = 3
_MAX_TRIED = 250
_OUT_OF_REACH, _GOAL_OUT_OF_REACH = "it is out of reach", "the goal is out of reach"


@dataclass(frozen=True, eq=False)
class Candidate:
    arm: ArmModel
    grasp: Grasp
    merit: float

    def to_json(self, target: Estimate) -> dict[str, object]:
        tool = target.pose @ self.grasp.object_from_tool
        return {
            "arm": self.arm.name,
            "template": self.grasp.name,
            "merit": self.merit,
            **tool.to_json(),
        }


@dataclass(frozen=True, eq=False)
class Transfer:
    """A pick, and if there is a goal, the placement that the same grasp allows."""

    candidate: Candidate
    pick: ApproachPlan
    goal: Pose | None = None
    place: ApproachPlan | None = None

    @property
    def approaches(self) -> list[ApproachPlan]:
        return [approach for approach in (self.pick, self.place) if approach]

    @property
    def merit(self) -> float:
        spare = min(approach.spare for approach in self.approaches)
        swing = np.abs((self.place or self.pick).at - self.pick.at).max()
        turn = np.abs(self.pick.at - self.candidate.arm.ready).max()
        return float(self.candidate.merit + min(spare, 0.015) / 0.015 - 0.1 * (swing + turn))


def held_box(target: Estimate, grasp: Grasp) -> Box:
    return Box(f"held {target.name}", grasp.object_from_tool.inverse(), target.known.size)


def candidates(
    target: Estimate, arms: Iterable[ArmModel], best_approach: Array = -Z, lever_cost: float = 12
) -> list[Candidate]:
    """The grasps that the fingers fit, best first.

    A grasp is good if it leaves room for the pose's error, comes from the best direction, lies
    near the object's centre, and is on the arm's own side.
    """
    grasps, found = grasps_of(target.known), []
    axes = target.pose.rotation @ np.array([grasp.object_from_tool.rotation for grasp in grasps])
    closing, approach = axes[..., 1], axes[..., 2]
    errors = np.sqrt(np.einsum("ni,ij,nj->n", closing, target.covariance[:3, :3], closing))
    levers = np.array([grasp.lever for grasp in grasps])
    costs = 3 * np.arccos(np.clip(approach @ best_approach, -1, 1)) + lever_cost * levers
    for arm in arms:
        aside = abs(target.pose.position[1] - arm.kinematics.chain[0, 1, 3])
        for grasp, error, cost in zip(grasps, errors, costs, strict=True):
            if grasp.fits(arm.gripper):
                room = min(
                    grasp.clearance(arm.gripper) - error, grasp.width - arm.gripper.closed_gap
                )
                found.append(Candidate(arm, grasp, float(2 * min(room / _AMPLE, 1) - cost - aside)))
    if not found:
        widths = [grasp.width * 1000 for grasp in grasps_of(target.known)] or [0.0]
        raise TaskError(
            Reason.NO_GRASP,
            f"No hand's fingers fit the {target.name}, which is {min(widths):.0f} mm wide at its "
            "narrowest grasp. Move the fingers to other slots, and set `robot.fingers`.",
        )
    return sorted(found, key=lambda candidate: -candidate.merit)


def plan_transfer(
    target: Estimate,
    goals: Sequence[Pose],
    surroundings: Sequence[PlanningScene],
    low_space: Box,
    report: Callable[[Candidate, str], None] = lambda candidate, why: None,
    free_end: float = 0.0,
    run: Callable[[Callable[[], Transfer]], Transfer] = lambda check: check(),
) -> Transfer:
    """`surroundings` are for each arm that may be used, without the target.

    Any one of `goals` will do; with none, only the pick is planned. `report` hears of each
    rejected candidate. If it can, it leaves `free_end` of the height below the fingers.
    Each candidate's check goes through `run`, so that a caller can time a long search, and end it.
    """
    by_arm = {around.arm: around for around in surroundings}
    finalists: list[Transfer] = []
    failures: Counter[str] = Counter()
    downward = [
        candidate
        for candidate in candidates(target, by_arm)
        if (target.pose @ candidate.grasp.object_from_tool).rotation[2, 2] < _MAX_UPWARD
    ]
    if free_end:
        height = np.ptp(target.box.corners[:, 2])
        downward = [c for c in downward if height - c.grasp.depth > free_end] or downward
    for candidate in downward[:_MAX_TRIED]:
        if len(finalists) == _FINALISTS or (finalists and candidate.merit + 1 < finalists[0].merit):
            break
        try:
            around = by_arm[candidate.arm]
            finalists.append(run(partial(_transfer, candidate, target, goals, around, low_space)))
        except TaskError as error:
            if error.reason not in (Reason.NO_PLAN, Reason.UNREACHABLE):
                raise
            failures[str(error)] += 1
            report(candidate, str(error))
    if finalists:
        return max(finalists, key=lambda transfer: transfer.merit)
    x, y, _ = target.pose.position
    why = "; ".join(f"for {count}, {text}" for text, count in failures.most_common(3))
    reachable = set(failures) - {_OUT_OF_REACH, _GOAL_OUT_OF_REACH}
    reason = (
        Reason.NO_PLAN if reachable and _GOAL_OUT_OF_REACH not in failures else Reason.UNREACHABLE
    )
    if not downward:
        reason, why = Reason.NO_GRASP, "as it lies, each would come from below"
    raise TaskError(reason, f"No grasp of the {target.name} at ({x:.2f}, {y:.2f}) works: {why}.")


def _transfer(
    candidate: Candidate,
    target: Estimate,
    goals: Sequence[Pose],
    around: PlanningScene,
    low_space: Box,
) -> Transfer:
    how = held_box(target, candidate.grasp), candidate.grasp, low_space
    lifting = replace(around, is_lifting=True)
    pick = approach_object(lifting, *how, [target.pose], candidate.arm.ready, _OUT_OF_REACH)[1]
    if not goals:
        return Transfer(candidate, pick)
    return Transfer(candidate, pick, *approach_object(around, *how, goals, pick.at))


def approach_object(
    around: PlanningScene, held: Box, grasp: Grasp, low_space: Box,
    poses: Sequence[Pose], near: Array, if_out_of_reach: str = _GOAL_OUT_OF_REACH,
) -> tuple[Pose, ApproachPlan]:  # fmt: skip
    """The first of the object's poses that the hand can come to and leave, holding it so."""
    failure = TaskError(Reason.UNREACHABLE, if_out_of_reach)
    for pose in poses:
        there = Box(held.name.removeprefix("held "), pose, held.size)
        empty = replace(
            around.adding(there), target=there, held=None, resting_at=(pose,), opening=1.0
        )
        for joints in solutions(around.arm, pose @ held.pose.inverse(), near):
            try:
                return pose, plan_approach(empty, held, grasp, joints, low_space)
            except TaskError as error:
                failure = error
    raise failure
