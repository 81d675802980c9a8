"""Plans the moves that get one object to its goal, where a single pick and place cannot.

It makes room by parking neighbours or by a push, and it regrasps by setting the object down on the
way. Callers make the first move, look again, and plan again.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice
from typing import Literal

import numpy as np

from grasp_app.boxes import OUT_OF_SIGHT, Box, bears
from grasp_app.errors import IMPOSSIBLE, Reason, TaskError, unless_impossible
from grasp_app.geometry import Pose
from grasp_app.grasping import stops
from grasp_app.grasping.candidates import FingersError
from grasp_app.grasping.goals import SAME_SIDE, on_same_side
from grasp_app.grasping.imagined import Arms
from grasp_app.grasping.pivots import Pivot
from grasp_app.grasping.placements import YAWS
from grasp_app.grasping.spots import ROOM, Table
from grasp_app.grasping.support import BACK, is_round
from grasp_app.grasping.transfers import Transfer
from grasp_app.objects.catalogue import heading
from grasp_app.perception.estimates import Estimate

Purpose = Literal["home", "park", "regrasp", "push"]
HAND_ROOM = 0.06
"""A thing is parked so many metres further than usual from the object and its goal."""
NEIGHBOURHOOD = 0.2
"""Within so many metres of an object or its goal, another may be in the hand's way."""
_SPOTS, _SPOT_BATCHES = 8, 4  # Poses that are offered to the planner at once, and how often.
_MAX_REGRASPS, _STOPS = 2, 3  # Set-downs on the way at most, and yaws that are tried on each side.
_ENDS = 8  # Goals that are tried, before it is sure that no grasp has room at any.
# The covariance of a thing that the robot has just put down.
_AS_PLACED = np.diag([0.002] * 3 + [np.radians(1)] * 3) ** 2
_ADVICE = {
    Reason.UNREACHABLE: "Bring it, or its goal, nearer to the robot.",
    Reason.NO_GRASP: "Turn it on to a side from which the fingers can span it.",
}
_MAY_BE_HELPED = *_ADVICE, Reason.NO_PLAN
_TURN_IT = "Turn it a little, or move it or its goal to a more open part of the table."
_MAKE_ROOM = (
    "That cannot be moved aside. "
    f"Leave {ROOM * 100:.0f} cm free on two opposite sides of it, and of its goal."
)


@dataclass(frozen=True, eq=False)
class Move:
    thing: Estimate
    transfer: Transfer
    purpose: Purpose
    """This is "home" for the move to its goal."""
    alternatives: Sequence[Pose] = ()
    """These poses would do as well as the planned one."""
    pivot: Pivot | None = None
    """The hand does not leave at the end of `transfer`, but swings about the object and goes on."""

    @property
    def goal(self) -> Pose:
        return (self.pivot.onward if self.pivot else self.transfer).goal or self.thing.pose

    @property
    def result(self) -> Estimate:
        """The object as it should then stand."""
        return replace(self.thing, pose=self.goal, covariance=_AS_PLACED)

    def __str__(self) -> str:
        start, name = self.thing.pose, self.thing.name
        (x, y), (dx, dy) = self.goal.position[:2], (self.goal.position - start.position)[:2] * 1000
        turn = f"{np.degrees(start.step_to(self.goal)[5]):+.0f}°"
        what = {
            "home": "goes to",
            "park": "is parked at",
            "regrasp": "is set down to be regrasped at",
            "push": "is pushed to",
        }
        return (
            f"the {name} {what[self.purpose]} ({x:.3f}, {y:.3f}): by ({dx:+.0f}, {dy:+.0f}) mm and "
            f"{turn if on_same_side(start, self.goal) else 'on to another side'}, "
            f"{self.transfer.candidate.arm.name} arm"
        )


def way_of(thing: Estimate, moves: Sequence[Move]) -> list[Pose]:
    """Gives an object's pose now, and after each of the moves that get it to its goal."""
    return [thing.pose, *(move.goal for move in moves if move.purpose in ("regrasp", "home"))]


class MovePlanner:
    def __init__(
        self, table: Table, arms: Arms,
        pinned: Collection[Estimate] = (), reserved: Sequence[Box] = (),
    ) -> None:  # fmt: skip
        """It moves no `pinned` object aside, and parks nothing in the `reserved` boxes."""
        self.table, self._arms, self._pinned, self._reserved = table, arms, pinned, reserved
        self._last_refusals: dict[Estimate, TaskError] = {}
        """This says why each object is not free, even with all gone that can be moved aside."""

    def moves(
        self, thing: Estimate, goals: Sequence[Pose], others: Sequence[Estimate]
    ) -> list[Move]:
        """Gives moves that end with the object at one of the goals or, with none, in the hand.

        Otherwise it raises TaskError, which says what is in the way and what would help.
        """
        try:
            return [self.straight(thing, goals, others)]
        except TaskError as error:
            if error.reason not in _MAY_BE_HELPED:
                raise
            failure = error
        if moves := self._turning_over(thing, goals, others):
            return moves
        places = [thing.box, *(replace(thing.box, pose=goal) for goal in goals[:1])]
        near = [
            other
            for other in others
            if min(map(other.box.gap_to, places)) < NEIGHBOURHOOD
            and not any(bears(other.box, place) for place in places)
        ]
        # Room is made only for an object that could get to its goal if it stood alone.
        first, *rest = self._alone(thing, goals, others, near, failure)
        next_goals = [first.goal] if rest else goals
        for may_push in (False, True):
            if steps := self._with_room(thing, next_goals, others, near, may_push):
                return [*steps[:-1], replace(steps[-1], purpose=first.purpose), *rest]
            # Its neighbours may leave a grasp that does not reach the goal.
            if not (rest or may_push) and (
                steps := self._regrasps(thing, goals, others, others, 1)
            ):
                return steps
        raise _with_advice(self._last_refusals.get(thing, failure), _MAKE_ROOM)

    def straight(
        self, thing: Estimate, goals: Sequence[Pose], others: Sequence[Estimate],
        purpose: Purpose = "home",
    ) -> Move:  # fmt: skip
        """Gives a single pick and place, or raises TaskError."""
        if above := next((other for other in others if bears(thing.box, other.box)), None):
            raise TaskError(Reason.NO_PLAN, f"The {above.name} stands on the {thing.name}.")
        free = goals and self.table.free(thing, goals, others)
        return Move(thing, self._arms.transfer(thing, free, others), purpose, free)

    def parking_spots(
        self, thing: Estimate, others: Sequence[Estimate], keep_clear: Sequence[Box] = ()
    ) -> Iterator[list[Pose]]:
        """Yields a few poses at a time where an object is out of the way, the best first."""
        taken = [*(other.box for other in others), *self._reserved, *keep_clear, thing.box]
        around = (thing.pose.position[:2] + self.table.middle) / 2
        spots = self.table.spots(thing, heading(thing.pose) + YAWS[[0, 3]], around, taken)
        for batch in range(_SPOT_BATCHES):
            step = 2 * batch + 1  # Ever further apart; and odd, for both yaws.
            if poses := list(islice(spots, 0, step * _SPOTS, step)):
                yield poses

    def can(self, thing: Estimate, goals: Sequence[Pose], others: Sequence[Estimate]) -> bool:
        """Says whether a single pick and place would do."""
        with unless_impossible():
            return bool(self.straight(thing, goals, others))
        return False

    def _alone(
        self, thing: Estimate, goals: Sequence[Pose],
        others: Sequence[Estimate], near: Sequence[Estimate], failure: TaskError,
    ) -> list[Move]:  # fmt: skip
        """Moves the object as if the `near` ones were gone, but sets it down clear of them too.
        A single move among all of the `others` has met with the `failure`."""
        far = _without(others, near)
        try:
            if near:
                return [self.straight(thing, goals, far)]
        except TaskError as error:
            if error.reason not in IMPOSSIBLE:
                raise
            failure = error
        if moves := self._regrasps(thing, goals, far, others, _MAX_REGRASPS):
            return moves
        places = [thing.pose, *goals[:1]]
        board = next(filter(None, map(self.table.board_over, places)), None)
        advice = f"The hand needs more room under the {board}." if board else _TURN_IT
        raise _with_advice(failure, advice)

    def _regrasps(
        self, thing: Estimate, goals: Sequence[Pose],
        others: Sequence[Estimate], everything: Sequence[Estimate], most: int,
    ) -> list[Move] | None:  # fmt: skip
        """Sets the object down on the way, up to `most` times: turned, tipped, or within reach of
        the other arm."""
        ends = self._reached_ends(thing, goals, others)
        if not (self.can(thing, [], others) and (end := next(ends, None))):
            return None
        if end.transfer.is_slanted:
            return self._backwards(thing, chain([end], ends), goals, others, everything)
        dead_ends: list[Move] = []
        for poses in stops.on_each_side(self.table, thing, goals[0], everything):
            for number, move in enumerate(islice(self._each_reached(thing, poses, others), _STOPS)):
                dead_ends += [move] * (number == 0)
                try:
                    return [move, self.straight(move.result, goals, others)]
                except TaskError as error:
                    if error.reason not in IMPOSSIBLE:
                        raise
                    if error.reason is Reason.NO_GRASP:
                        break  # A hand that would meet the table does so at any yaw.
        for move in dead_ends[::-1] if most > 1 else ():
            if rest := self._regrasps(move.result, goals, others, everything, most - 1):
                return [move, *rest]
        return None

    def _turning_over(
        self, thing: Estimate, goals: Sequence[Pose], others: Sequence[Estimate]
    ) -> list[Move] | None:
        """Turns a standing can on to its other end, by way of a pivot."""
        if not (
            goals and is_round(thing) and thing.pose.rotation[2] @ goals[0].rotation[2] < -SAME_SIDE
        ):
            return None
        for stop, end in stops.for_turning_over(self.table, thing, others):
            with unless_impossible():
                for move in self._each_reached(thing, stop, others):
                    pivot = self._arms.pivot(move.transfer, move.result, end, others)
                    move = replace(move, pivot=pivot)
                    return [move, self.straight(move.result, goals, others)]
        return None

    def _each_reached(
        self, thing: Estimate, poses: Sequence[Pose], others: Sequence[Estimate]
    ) -> Iterator[Move]:
        """Yields a move to each of the poses that one grasp can take the object to."""
        with unless_impossible():
            while poses:
                move = self.straight(thing, poses, others, "regrasp")
                yield replace(move, alternatives=())
                poses = [pose for pose in poses if pose is not move.goal]

    def _reached_ends(
        self, thing: Estimate, goals: Sequence[Pose], others: Sequence[Estimate]
    ) -> Iterator[Move]:
        """Yields a pick of the object from each of the goals at which some grasp has room. A goal
        that is only an earlier one the other way round would fare no better."""
        tried: list[Pose] = []
        for goal in goals:
            if len(tried) < _ENDS and not any(stops.is_reversed(goal, other) for other in tried):
                tried.append(goal)
                with unless_impossible():
                    yield self.straight(replace(thing, pose=goal), [], others)

    def _backwards(
        self, thing: Estimate, ends: Iterable[Move], goals: Sequence[Pose],
        others: Sequence[Estimate], everything: Sequence[Estimate],
    ) -> list[Move] | None:  # fmt: skip
        """Regrasps for a goal that few grasps reach, as under a board. It first finds a stop to
        which the object could be taken from there, since a move can be run either way."""
        for end in ends:
            shoulder = end.transfer.candidate.arm.kinematics.shoulder
            poses = stops.facing(self.table, end.thing, shoulder, everything)
            for back in islice(self._each_reached(end.thing, poses, others), _STOPS):
                either_way = [back.goal, stops.turned(back.goal, np.pi)]
                for move in self._each_reached(thing, either_way, others):
                    with unless_impossible():
                        return [move, self.straight(move.result, goals, others)]
        return None

    def _with_room(
        self, thing: Estimate, goals: Sequence[Pose],
        others: Sequence[Estimate], near: Sequence[Estimate], may_push: bool,
    ) -> list[Move] | None:  # fmt: skip
        """Parks as few of the `near` objects as it takes, and then moves the object itself."""

        @cache
        def freeing(one: Estimate, gone: frozenset[Estimate]) -> Move | None:
            """Gives a move that takes one of them away, or else a push that frees it."""
            rest = _without([thing, *others], [one, *gone])
            own_goals = goals if one is thing else ()
            try:
                return self.straight(one, own_goals, rest)
            except TaskError as error:
                if error.reason not in IMPOSSIBLE:
                    raise
                self._last_refusals[one] = error
            with unless_impossible():
                if may_push and not any(bears(one.box, other.box) for other in rest):
                    push = self._arms.push(one, rest, lambda slid: self.can(slid, own_goals, rest))
                    return Move(one, push, "push")
            return None

        movable = _without(near, self._pinned)
        movable.sort(key=lambda other: other.box.gap_to(thing.box) - other.box.top / 10)
        movable.sort(key=lambda other: not self._could_go_back(other, others))
        order = _order_of_removal(thing, movable, lambda *what: freeing(*what) is not None)
        if order is None:
            return None
        ways = [way for n, one in enumerate(order) if (way := freeing(one, frozenset(order[:n])))]
        for room in (HAND_ROOM, 0):  # A small table may not have the room.
            with unless_impossible():
                return self._parked(ways, goals, others, room)
        return None

    def _could_go_back(self, thing: Estimate, things: Sequence[Estimate]) -> bool:
        """Says whether there would be room to set an object down again about where it stands."""
        with unless_impossible():
            return bool(self.table.back_near(thing, _without(things, [thing]), BACK))
        return False

    def _parked(
        self, ways: Sequence[Move], goals: Sequence[Pose], others: Sequence[Estimate], room: float
    ) -> list[Move]:
        """Parks some objects in turn, and then moves the last one to a goal. Each has a way to be
        taken or pushed free. Nothing is parked in those, nor within `room` of the last."""
        thing = ways[-1].thing
        places = [thing.box, *(replace(thing.box, pose=goal) for goal in goals[:1])]
        keep_clear = [box.grown(room) for box in places]
        keep_clear += [way.thing.box for way in ways]  # They are to go back there.
        keep_clear += [box for way in ways for box in way.transfer.hand_space]
        steps, things = list[Move](), [thing, *others]
        for way in ways:
            pushes = [way] * (way.purpose == "push")
            things, loose = _without(things, [way.thing]), way.result if pushes else way.thing
            if way.thing is thing:
                steps += [*pushes, self.straight(loose, goals, things)]
            else:
                steps += [*pushes, self._park(loose, things, keep_clear)]
            things.append(steps[-1].result)
        return steps

    def _park(self, thing: Estimate, others: Sequence[Estimate], keep_clear: Sequence[Box]) -> Move:
        for spots in self.parking_spots(thing, others, keep_clear):
            with unless_impossible():
                return self.straight(thing, spots, others, "park")
        raise TaskError(Reason.NO_PLAN, f"The table has no spot to park the {thing.name}.")


def _order_of_removal(
    thing: Estimate, movable: Sequence[Estimate],
    is_free: Callable[[Estimate, frozenset[Estimate]], bool],
) -> list[Estimate] | None:  # fmt: skip
    """Gives objects, with `thing` last, of which each is free once those before it are gone.

    To take one away never hinders another. So it takes away whatever it can until the thing is
    free, and then puts back each that turns out not to matter.
    """
    aside: list[Estimate] = []
    while not is_free(thing, frozenset(aside)):
        free = (other for other in _without(movable, aside) if is_free(other, frozenset(aside)))
        if (found := next(free, None)) is None:
            return None
        aside.append(found)
    for other in aside[-2::-1]:
        order = [*_without(aside, [other]), thing]
        later = range(aside.index(other), len(order))
        if all(is_free(order[i], frozenset(order[:i])) for i in reversed(later)):
            aside = order[:-1]
    return [*aside, thing]


def _without(things: Sequence[Estimate], gone: Collection[Estimate]) -> list[Estimate]:
    return [thing for thing in things if thing not in gone]


def _with_advice(failure: TaskError, if_no_plan: str) -> TaskError:
    if failure.reason not in _MAY_BE_HELPED or isinstance(failure, FingersError):
        return failure
    advice = _ADVICE.get(failure.reason, if_no_plan)
    if OUT_OF_SIGHT in str(failure) and if_no_plan is _TURN_IT:
        advice = "Move it, or its goal, further from the shelf."
    return TaskError(failure.reason, f"{failure} {advice}")
