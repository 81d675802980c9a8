"""The station as users drive it: look, plan, pick, place and move, each in one call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import IMPOSSIBLE, InputError, Reason, TaskError, unknown_name
from grasp_app.geometry import Array, Pose
from grasp_app.grasping.candidates import candidates
from grasp_app.grasping.goals import Goal, are_numbers, goal_from, keeping_stance, stood_up
from grasp_app.grasping.sequences import Move, way_of
from grasp_app.grasping.transfers import Transfer
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.model import ArmModel
from grasp_app.robot.postures import solutions
from grasp_app.world.state import Hold
from tasks.guard import TableGuard
from tasks.skills import look, pick, place, space, things
from tasks.skills.goals import free_of_others, free_spots
from tasks.skills.moves import MAX_MOVES, Mover
from tasks.station import Station

_FRESH = 5.0  # s. The table is looked at again before a move, if the last look is older.


@dataclass(frozen=True)
class View:
    """What the robot sees of the table. All poses are in the base frame."""

    objects: tuple[Estimate, ...]
    """These are the known objects. Each has a `name`, a `pose`, a `score` and a `time`."""
    obstacles: tuple[Box, ...]
    """These boxes cover unknown things, and space that no camera has seen to be free."""
    time: float
    """The picture was taken this many seconds after connecting."""


@dataclass(frozen=True)
class GraspOption:
    """A grasp that the fingers fit. It has not been checked for reach or collisions."""

    arm: str
    pose: Pose
    """This is `base_from_tool`: z leaves the hand, and the fingers close along y."""
    width: float
    """The object is this many metres wide between the pads."""
    merit: float
    """Higher is better."""


@dataclass(frozen=True)
class Plan:
    """A pick that has been checked, with the placement that it allows if a goal was given."""

    thing: Estimate
    grasp: GraspOption
    goal: Goal | None
    transfer: Transfer
    """This holds the joint angles at each stage."""
    first: tuple[Move, ...] = ()
    """These moves come before it, to make room or to regrasp. Each prints as a sentence."""


@dataclass(frozen=True)
class Placed:
    """An object that has been put down."""

    thing: Estimate
    """This is the object as a camera then found it."""
    goal: Pose
    """The robot meant it to end at this pose."""

    @property
    def error(self) -> float:
        """The camera finds it this many metres from its goal."""
        return self.thing.pose.distance_to(self.goal)


class Session(Station):
    """What `connect` gives, and what a task has as `self.station`.

    A call raises TaskError, with a `reason`, if the robot cannot do what is asked. It raises
    InputError if the request makes no sense. Every motion passes the safety gate.
    """

    def __init__(self, *parts: Any, **more: Any) -> None:
        super().__init__(*parts, **more)
        self.executor.guard = TableGuard(self)
        self.placements: list[tuple[Placed, Goal]] = []
        """These are the objects that `place` has put down, and `pick` has not taken again."""
        self.is_closed, self.is_scripted = False, True
        """A script's calls are logged as states, and a task logs its own states instead."""
        self._picked: Plan | None = None
        self._mover = Mover(self)

    def look(self) -> View:
        """Finds the known objects and the obstacles, with any empty arm out of the way."""
        self._begin("look")
        for arm in self.arms.values():
            if not (self.hold and self.hold.arm is arm):
                space.park(self, arm)
        look.say_what_is_seen(self, look.survey(self, remember=self.hold is not None))
        return View(self.objects, self.world.unknown, self.world.seen_at)

    def measure(self, near: Sequence[float]) -> Estimate:
        """Measures the unknown thing nearest to an x and y, from a wrist. Gives it as an object,
        which `grasps`, `plan` and `pick` then take like any other."""
        if not are_numbers(near, (2,)):
            raise InputError(f"`near` needs an x and a y in metres, not {near!r}.")
        if self.hold:
            raise InputError(f"The hand holds the {self.hold.in_tool.name}. Place it first.")
        self._begin("measure")
        look.survey(self, remember=True, only_printed=True)
        return things.measure_one(self, near)

    def grasps(self, thing: Estimate | str) -> list[GraspOption]:
        """Gives the grasps of an object that the fingers fit, best first. Nothing moves."""
        target = self._current(thing)
        found = candidates(target, self.arms.values(), self.grasp_source)
        return [
            GraspOption(c.arm.name, target.pose @ c.grasp.object_from_tool, c.grasp.width, c.merit)
            for c in found
        ]

    def plan(
        self, thing: Estimate | str, to: Sequence[float] | None = None,
        yaw_deg: float | None = None, onto: Estimate | str | None = None,
        into: str | None = None, pose: Pose | None = None, upright: bool = False,
    ) -> Plan:  # fmt: skip
        """Chooses an arm and a grasp for an object, and for a goal as `place` takes it, if given.

        The object stays where it is, but a wrist camera may move to see whether the way is free.
        """
        target = self._current(thing)
        return self._plan(target, self._goal(target, to, yaw_deg, onto, into, pose, upright))

    def pick(self, thing: Estimate | str | Plan) -> Hold:
        """Picks up an object, which is given as `look` found it, by name, or by a plan.

        It first moves aside whatever is in the way, which `place` then puts back. After a miss
        it looks again and retries, up to `tasks.attempts` times in all.
        """
        if self.hold:
            raise InputError(f"The hand holds the {self.hold.in_tool.name}. Place it first.")
        plan = thing if isinstance(thing, Plan) else self.plan(thing)
        for tries_left in reversed(range(self.settings.tasks.attempts)):
            if (target := self._current(plan.thing)) is not plan.thing:
                plan = self._plan(target, plan.goal)
            plan = self._make_way(plan)
            self._begin("pick")
            try:
                stood = pick.fetch(self, plan.thing, plan.transfer)
                break
            except TaskError as error:
                if self.hold or error.reason not in pick.MISSES or not tries_left:
                    raise
                self.note(str(error))
                self.look()
        self._picked = replace(plan, thing=stood)
        self.placements = [
            each for each in self.placements if not look.is_same(each[0].thing, stood, 0.03)
        ]
        return self.held

    def place(
        self, to: Sequence[float] | None = None, yaw_deg: float | None = None,
        onto: Estimate | str | None = None, into: str | None = None, pose: Pose | None = None,
        upright: bool = False,
    ) -> Placed:  # fmt: skip
        """Puts the held object down, and confirms that with a camera.

        The goal is one of: `to`, an x and y on the table, with an optional `yaw_deg`; `onto` a
        surface or another object; `into` a bin; or a `pose`. With none, it is the plan's goal or a
        free spot. With `upright`, the object ends standing, however it lay. If this grasp cannot
        reach the goal, the object is put back and grasped again.
        """
        self._refuse_if_closed()
        if not self.hold or not self._picked:
            raise InputError("The hand is empty. Call `pick` first.")
        stood, transfer = self._picked.thing, self._picked.transfer
        goal = self._goal(stood, to, yaw_deg, onto, into, pose, upright, self._picked.goal)
        self._refresh()
        self._begin("place")
        goal = goal or free_spots(self, stood)[0]
        poses = free_of_others(self, stood, place.goal_poses(self, stood, goal))
        tolerance, near = place.tolerance_of(goal), (transfer.place or transfer.pick).at
        try:
            seen = place.put_down(self, poses, near, tolerance)
        except TaskError as error:
            is_reach = error.reason in (Reason.UNREACHABLE, Reason.NO_PLAN)
            if not (self.hold and is_reach) or self._picked.goal is goal:
                raise
            self.note(f"this grasp cannot reach the goal: {error}")
            place.put_back(self, stood.pose, transfer.pick.at)
            self.look()
            self.pick(self._plan(self._current(stood), goal))
            return self.place()
        placed = Placed(seen, min(poses, key=lambda p: np.abs(p.matrix - seen.pose.matrix).sum()))
        self.placements.append((placed, goal))
        if shortfall := self._mover.put_all_back():
            raise shortfall
        return placed

    def move(self, to: Sequence[float] | Pose | None = None, arm: str | None = None) -> Pose:
        """Takes the tool, with whatever it holds, by any free path. Gives where it then is.

        `to` is a pose of the tool, or an x, y and z at which the tool keeps its present turn. With
        none, the arm goes to its ready pose. The default arm is the one that holds something, or
        else the nearest. Space that no camera has seen to be free counts as an obstacle.
        """
        position = None if to is None else to.position if isinstance(to, Pose) else _xyz(to)
        model = self._arm(arm, position)
        self._refresh()
        self._begin("move")
        if position is None:
            self.controller.travel(self.scene(model), model.ready)
        else:
            now = model.kinematics.forward(self.controller.joints(model))
            self._move(model, to if isinstance(to, Pose) else Pose(now.rotation, position))
        return self.controller.tool(model)

    def _move(self, arm: ArmModel, base_from_tool: Pose) -> None:
        failure = TaskError(Reason.UNREACHABLE, f"The {arm.name} arm cannot reach that pose.")
        for joints in solutions(arm.kinematics, base_from_tool, self.controller.joints(arm)):
            try:
                self.controller.travel(self.scene(arm), joints)
            except TaskError as error:
                if error.reason not in IMPOSSIBLE:
                    raise
                failure = error
            else:
                return
        raise failure

    def _plan(self, target: Estimate, goal: Goal | None) -> Plan:
        self._begin("plan")
        poses = free_of_others(self, target, place.goal_poses(self, target, goal)) if goal else []
        *first, last = self._mover.plan(target, poses)
        chosen = last.transfer.candidate
        tool = last.thing.pose @ chosen.grasp.object_from_tool
        option = GraspOption(chosen.arm.name, tool, chosen.grasp.width, chosen.merit)
        goal = goal and keeping_stance(goal, way_of(target, [*first, last]))
        return Plan(target, option, goal, last.transfer, tuple(first))

    def _make_way(self, plan: Plan) -> Plan:
        """Makes the moves that must come first, and gives the plan for what is then left."""
        for _ in range(MAX_MOVES):
            if not plan.first:
                return plan
            self._begin("make_way")
            move, thing = plan.first[0], plan.thing
            try:
                moved = self._mover.make(move)
                thing = moved if move.thing is thing else thing
            except TaskError as error:
                if error.reason not in (*IMPOSSIBLE, *pick.MISSES):
                    raise
                self.note(str(error))
                self._mover.recover()
            look.survey(self, remember=True)
            plan = self._plan(look.same_as(self, thing), plan.goal)
        raise TaskError(Reason.NO_PLAN, f"{MAX_MOVES} moves have not freed the {plan.thing.name}.")

    def _goal(
        self, thing: Estimate, to: Sequence[float] | None, yaw_deg: float | None,
        onto: Estimate | str | None, into: str | None, pose: Pose | None,
        upright: bool, default: Goal | None = None,
    ) -> Goal | None:  # fmt: skip
        goal = goal_from(self.settings.workcell, to, yaw_deg, onto, into, pose) or default
        if pose is not None:  # It is of the object's own frame, as its mesh file has that.
            goal = pose @ thing.known.object_from_own.inverse()
        if upright:
            return stood_up(goal or replace(free_spots(self, thing)[0], yaw=None))
        return goal

    def _current(self, thing: Estimate | str) -> Estimate:
        """Gives the newest estimate of an object, which may have been seen again since."""
        if not isinstance(thing, Estimate | str):
            kind = type(thing).__name__
            raise InputError(f"Give an object's name, or one of `look().objects`, not a {kind}.")
        self._refresh()
        if isinstance(thing, str):
            return look.instances(self, find_object(thing).name)[0]
        return thing if thing in self.objects else look.same_as(self, thing)

    def _refresh(self) -> None:
        self._refuse_if_closed()
        if self.now() - self.world.seen_at > _FRESH and not self.hold:
            look.survey(self, remember=True)
        elif self.now() - self.world.seen_at > _FRESH:
            space.look_around(self, ["waist"])

    def _arm(self, name: str | None, position: Array | None) -> ArmModel:
        if name is not None and name not in self.arms:
            raise InputError(unknown_name("arm", name, self.arms))
        if name is not None or self.hold:
            return self.arms[name] if name else self.held.arm

        def distance(arm: ArmModel) -> float:
            if position is None:
                return self.controller.is_parked(arm)
            return float(np.linalg.norm(arm.kinematics.shoulder - position))

        return min(self.arms.values(), key=distance)

    def _refuse_if_closed(self) -> None:
        if self.is_closed:
            raise InputError("The connection is closed. Call `connect` again.")

    def _begin(self, step: str) -> None:
        self._refuse_if_closed()
        if self.is_scripted:
            self.publish("transitions", state=step)


def _xyz(numbers: Sequence[float]) -> Array:
    if not are_numbers(numbers, (3,)):
        raise InputError(f"`to` needs x, y and z in metres, or a Pose, not {numbers!r}.")
    return np.array(numbers, float)
