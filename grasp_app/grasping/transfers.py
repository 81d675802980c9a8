"""Chooses the arm and the grasp for one pick and its placement."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Protocol, TypeVar

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError, unless_impossible
from grasp_app.geometry import Array, Pose
from grasp_app.grasping.approaches import AMPLE_SPARE, ApproachPlan, is_slanted, plan_approach
from grasp_app.grasping.candidates import Candidate
from grasp_app.grasping.shortlist import Option, Shortlist
from grasp_app.grasping.templates import GraspSource, template_grasps
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Grasp
from grasp_app.robot.model import ArmModel
from grasp_app.robot.postures import level_solutions, solutions
from grasp_app.world.state import Miss

T = TypeVar("T")

_OUT_OF_REACH, _GOAL_OUT_OF_REACH = "it is out of reach", "the goal is out of reach"
_BATCH = 3  # Grasps that are checked in one step of a search, which then takes about a tick.
_AMPLE_PLAY = 0.2  # rad from a joint's limit.
_IN_HAND = 0.0015  # m by which a placement shifts, once the object has been seen in the hand.
_TIGHT_COST = 2.0  # Of a placement with less room than that, since it may have to be given up.
_BELOW = 0.1  # m under the fingertips, to which a thing that would be in the hand's way reaches.
_GOALS_TRIED = 32  # With each grasp.
_REPORTED = 12  # Of the grasps that the hand has no room for. There may be a thousand.
_NEAR_LEVEL = -np.cos(np.radians(40))  # The z of an approach, beyond which the arm looks different.


class Runner(Protocol):
    def __call__(self, check: Callable[[], T], /) -> T:
        """Runs one step of a search, so that a caller can time a long search, and end it."""


@dataclass(frozen=True)
class Effort:
    """How hard a search tries."""

    tries: int
    """So many grasps are planned for, at most."""
    finalists: int
    """So many that work are compared by the room around their paths; more, if some are tight."""


THOROUGH, QUICK, FIRST_THAT_WORKS = Effort(150, 3), Effort(30, 3), Effort(45, 1)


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
    def hand_space(self) -> list[Box]:
        """These boxes cover the hand and the wrist at each end, and the space under them."""
        boxes = (box for each in self.approaches for box in each.sweeps[0][0].hand_boxes(each.at))
        floor = min((each.tool.position[2] for each in self.approaches), default=0) - _BELOW
        return [
            Box.around("", np.vstack([b.corners, (*b.pose.position[:2], floor)])) for b in boxes
        ]

    @property
    def is_slanted(self) -> bool:
        """The hand comes from well aside, which an arm can do at few places."""
        return any(is_slanted(each.tool) for each in self.approaches)

    @property
    def is_tight(self) -> bool:
        """Its placement leaves no room for how the object will really sit in the hand."""
        return self.place is not None and self.place.spare < _IN_HAND

    @cached_property
    def merit(self) -> float:
        spare = min(approach.spare for approach in self.approaches)
        swing = np.abs((self.place or self.pick).at - self.pick.at).max()
        turn = np.abs(self.pick.at - self.candidate.arm.ready).max()
        kinematics = self.candidate.arm.kinematics
        joints = np.vstack([path for each in self.approaches for _, path in each.sweeps])
        play = np.minimum(joints - kinematics.lower, kinematics.upper - joints).min()
        room = spare / AMPLE_SPARE + min(play / _AMPLE_PLAY, 1) - 1
        return float(
            self.candidate.merit + room - 0.1 * (swing + turn) - _TIGHT_COST * self.is_tight
        )


def held_box(target: Estimate, grasp: Grasp) -> Box:
    return Box(f"held {target.name}", grasp.object_from_tool.inverse(), target.known.size)


def plan_transfer(
    target: Estimate,
    goals: Sequence[Pose],
    scenes: Sequence[PlanningScene],
    low_space: Box,
    report: Callable[[Candidate, str], None] = lambda candidate, why: None,
    free_end: float = 0.0,
    run: Runner = lambda check: check(),
    source: GraspSource = template_grasps,
    effort: Effort = THOROUGH,
    missed: Sequence[Miss] = (),
) -> Transfer:
    """Chooses the best grasp that can be reached. There is a scene for each arm that may be used,
    without the target.

    Any one of `goals` will do; with none, only the pick is planned. `report` hears of rejected
    candidates. If it can, it leaves `free_end` of the height below the fingers. It
    would rather not repeat the grasps that have `missed`.
    """
    by_arm, height = {scene.arm: scene for scene in scenes}, target.box.top - target.box.bottom
    shortlist = run(partial(Shortlist, target, goals, scenes, source, missed))
    options: Iterator[Option] = iter(shortlist)
    if free_end:
        options = iter(sorted(options, key=lambda o: height - o.candidate.grasp.depth < free_end))
    finalists: list[Transfer] = []
    failures: list[tuple[Candidate, str]] = []
    options = islice(options, effort.tries)

    def is_settled(next_best: Candidate) -> bool:
        is_outdone = any(next_best.merit + 1 < each.merit for each in finalists)
        roomy = sum(not each.is_tight for each in finalists)
        return is_outdone or roomy == effort.finalists or len(finalists) == effort.finalists**2

    def check(batch: Sequence[Option]) -> None:
        for option in (each for each in batch if not is_settled(each.candidate)):
            try:
                finalists.append(_transfer(option, target, by_arm[option.candidate.arm], low_space))
            except TaskError as error:
                failures.append((option.candidate, str(error)))

    while (batch := list(islice(options, _BATCH))) and not is_settled(batch[0].candidate):
        run(partial(check, batch))
    blocked = shortlist.blocked(_REPORTED if finalists else effort.tries)
    clashes = [(c, f"the {c.arm.name} gripper would hit the {it}") for c, it in blocked]
    for candidate, why in (*failures, *clashes[:_REPORTED]):
        report(candidate, why)
    if finalists:
        return max(finalists, key=lambda transfer: transfer.merit)
    raise _refusal(target, bool(goals), clashes, failures)


def _refusal(
    target: Estimate, has_goal: bool,
    clashes: Sequence[tuple[Candidate, str]], failures: Sequence[tuple[Candidate, str]],
) -> TaskError:  # fmt: skip
    """Says what stands in the way of the better grasps."""
    x, y, _ = target.pose.position
    lead = f"No grasp of the {target.name} at ({x:.2f}, {y:.2f}) works"
    if not clashes and not failures:
        where = "as it lies, or at its goal" if has_goal else "as it lies"
        return TaskError(Reason.NO_GRASP, f"{lead}: {where}, each would meet the table.")
    is_crowded = clashes and (not failures or clashes[0][0].merit > failures[0][0].merit)
    counts = Counter(why for _, why in (clashes if is_crowded else failures))
    is_far = _GOAL_OUT_OF_REACH in counts or set(counts) == {_OUT_OF_REACH}
    why = "; ".join(f"for {count}, {text}" for text, count in counts.most_common(3))
    return TaskError(Reason.UNREACHABLE if is_far else Reason.NO_PLAN, f"{lead}: {why}.")


def _transfer(option: Option, target: Estimate, scene: PlanningScene, low_space: Box) -> Transfer:
    candidate, goals = option.candidate, option.goals[:_GOALS_TRIED]
    how = held_box(target, candidate.grasp), candidate.grasp, low_space
    lifting = replace(scene, is_lifting=True)
    pick = _approach(lifting, *how, [target.pose], candidate.arm.ready, _OUT_OF_REACH)[1]
    if not goals:
        return Transfer(candidate, pick)
    transfer = Transfer(candidate, pick, *approach_goal(scene, *how, goals, pick.at))
    if transfer.is_tight and len(goals) > 1:
        with unless_impossible():
            wider = scene.widened(_IN_HAND, ["hand_margin"])
            goal = approach_goal(wider, *how, option.goals, pick.at)[0]
            return Transfer(candidate, pick, *approach_goal(scene, *how, [goal], pick.at))
    return transfer


def approach_goal(
    scene: PlanningScene, held: Box, grasp: Grasp, low_space: Box,
    poses: Sequence[Pose], near: Array, if_out_of_reach: str = _GOAL_OUT_OF_REACH,
) -> tuple[Pose, ApproachPlan]:  # fmt: skip
    """Gives the first of the poses at which the hand can set the object down, and leave it."""
    snug = grasp.snug(scene.arm.gripper)
    return _approach(scene, held, snug, low_space, poses, near, if_out_of_reach)


def _approach(
    scene: PlanningScene, held: Box, grasp: Grasp, low_space: Box,
    poses: Sequence[Pose], near: Array, if_out_of_reach: str,
) -> tuple[Pose, ApproachPlan]:  # fmt: skip
    """Gives the first of the object's poses that the hand can come to and leave with this grasp."""
    failure = TaskError(Reason.UNREACHABLE, if_out_of_reach)
    for pose in poses:
        there = Box(held.name.removeprefix("held "), pose, held.size)
        empty = replace(
            scene.adding(there), target=there, held=None, resting_at=(pose,), opening=grasp.opening
        )
        for joints in postures(scene.arm, pose @ held.pose.inverse(), near):
            try:
                return pose, plan_approach(empty, held, grasp, joints, low_space)
            except TaskError as error:
                failure = error
    raise failure


def postures(arm: ArmModel, base_from_tool: Pose, near: Array) -> Iterator[Array]:
    """Yields the joint angles that are worth trying for a pose of the tool."""
    is_level = base_from_tool.rotation[2, 2] > _NEAR_LEVEL
    return (level_solutions if is_level else solutions)(arm.kinematics, base_from_tool, near)
