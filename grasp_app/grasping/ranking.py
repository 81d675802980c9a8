"""Chooses the arm and the grasp."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z
from grasp_app.grasping.approaches import ApproachPlan, plan_approach
from grasp_app.grasping.fingers import AMPLE_ROOM
from grasp_app.grasping.templates import GraspSource, template_grasps
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Grasp
from grasp_app.robot.model import ArmModel
from grasp_app.robot.postures import solutions

_MAX_UPWARD = 0.15  # The z of the approach direction: a hand cannot come up through the table.
_FINALISTS = 3  # So many workable grasps are compared by the room around their paths.
_MAX_TRIED = 250  # Candidates, which take a few seconds to check.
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
    """A planned pick and, if there is a goal, the placement that the same grasp allows."""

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
    target: Estimate,
    arms: Iterable[ArmModel],
    source: GraspSource = template_grasps,
    best_approach: Array = -Z,
    lever_cost: float = 12,
) -> list[Candidate]:
    """Gives the grasps that the fingers fit, best first.

    A grasp is good if it leaves room for the pose's error, comes from the best direction, lies
    near the object's centre, and is on the arm's own side.
    """
    found, widths = [], []
    for arm in arms:
        gripper, grasps = arm.gripper, source(target, arm.gripper)
        widths += [grasp.width * 1000 for grasp in grasps]
        grasps = [grasp for grasp in grasps if grasp.fits(gripper)]
        turns = np.reshape([grasp.object_from_tool.rotation for grasp in grasps], (-1, 3, 3))
        _, closing, approach = (target.pose.rotation @ turns).transpose(2, 0, 1)
        errors = np.sqrt(np.einsum("ni,ij,nj->n", closing, target.covariance[:3, :3], closing))
        slants = np.arccos(np.clip(approach @ best_approach, -1, 1))
        aside = abs(target.pose.position[1] - arm.kinematics.shoulder[1])
        for grasp, error, slant in zip(grasps, errors, slants, strict=True):
            room = min(grasp.clearance(gripper) - error, grasp.width - gripper.closed_gap)
            cost = 3 * slant + lever_cost * grasp.lever + aside + grasp.cost
            found.append(Candidate(arm, grasp, float(2 * min(room / AMPLE_ROOM, 1) - cost)))
    if not widths:
        raise TaskError(Reason.NO_GRASP, f"No grasp of the {target.name} is known for this hand.")
    if not found:
        advice = " Move the fingers to other slots, and set `robot.fingers`."
        raise TaskError(
            Reason.NO_GRASP,
            f"No hand's fingers fit the {target.name}, which is {min(widths):.0f} mm wide at its "
            f"narrowest grasp.{advice if gripper.spec.slot_pitch else ''}",
        )
    return sorted(found, key=lambda candidate: -candidate.merit)


def plan_transfer(
    target: Estimate,
    goals: Sequence[Pose],
    scenes: Sequence[PlanningScene],
    low_space: Box,
    report: Callable[[Candidate, str], None] = lambda candidate, why: None,
    free_end: float = 0.0,
    run: Callable[[Callable[[], Transfer]], Transfer] = lambda check: check(),
    source: GraspSource = template_grasps,
) -> Transfer:
    """Chooses the best grasp that can be reached. There is a scene for each arm that may be used,
    without the target.

    Any one of `goals` will do; with none, only the pick is planned. `report` hears of each
    rejected candidate. If it can, it leaves `free_end` of the height below the fingers.
    Each candidate's check goes through `run`, so that a caller can time a long search, and end it.
    """
    by_arm = {scene.arm: scene for scene in scenes}
    finalists: list[Transfer] = []
    failures: Counter[str] = Counter()
    downward = [
        candidate
        for candidate in candidates(target, by_arm, source)
        if (target.pose @ candidate.grasp.object_from_tool).rotation[2, 2] < _MAX_UPWARD
    ]
    if free_end:
        height = np.ptp(target.box.corners[:, 2])
        downward = [c for c in downward if height - c.grasp.depth > free_end] or downward
    for candidate in downward[:_MAX_TRIED]:
        if len(finalists) == _FINALISTS or (finalists and candidate.merit + 1 < finalists[0].merit):
            break
        try:
            scene = by_arm[candidate.arm]
            finalists.append(run(partial(_transfer, candidate, target, goals, scene, low_space)))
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
    scene: PlanningScene,
    low_space: Box,
) -> Transfer:
    how = held_box(target, candidate.grasp), candidate.grasp, low_space
    lifting = replace(scene, is_lifting=True)
    pick = approach_object(lifting, *how, [target.pose], candidate.arm.ready, _OUT_OF_REACH)[1]
    if not goals:
        return Transfer(candidate, pick)
    return Transfer(candidate, pick, *approach_object(scene, *how, goals, pick.at))


def approach_object(
    scene: PlanningScene, held: Box, grasp: Grasp, low_space: Box,
    poses: Sequence[Pose], near: Array, if_out_of_reach: str = _GOAL_OUT_OF_REACH,
) -> tuple[Pose, ApproachPlan]:  # fmt: skip
    """Gives the first of the object's poses that the hand can come to and leave with this grasp."""
    failure = TaskError(Reason.UNREACHABLE, if_out_of_reach)
    for pose in poses:
        there = Box(held.name.removeprefix("held "), pose, held.size)
        empty = replace(
            scene.adding(there), target=there, held=None, resting_at=(pose,), opening=1.0
        )
        for joints in solutions(scene.arm.kinematics, pose @ held.pose.inverse(), near):
            try:
                return pose, plan_approach(empty, held, grasp, joints, low_space)
            except TaskError as error:
                failure = error
    raise failure
