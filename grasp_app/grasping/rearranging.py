"""Chooses the next move that brings a table nearer to its layout."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from grasp_app.boxes import bears
from grasp_app.errors import IMPOSSIBLE, Reason, TaskError, unless_impossible
from grasp_app.geometry import Pose
from grasp_app.grasping.layouts import Home, Layout
from grasp_app.grasping.ranking import Transfer
from grasp_app.grasping.spots import ROOM, Table
from grasp_app.objects.catalogue import heading
from grasp_app.perception.estimates import Estimate

AT_HOME = 0.01, np.radians(6)
"""A thing within these metres and radians of its home is left there."""
_SPOTS_TRIED = 24  # For each parking. Each takes a few plans.
_LARGE = 0.095  # m of radius, from which a thing hides its neighbours.
# The covariance of a thing that the robot has just put down.
_AS_PLACED = np.diag([0.002] * 3 + [np.radians(1)] * 3) ** 2

PlanTransfer = Callable[[Estimate, Pose, Sequence[Estimate], bool], Transfer]
"""Plans one thing's move to a pose among others, warily or not. It may raise TaskError."""


@dataclass(frozen=True, eq=False)
class Move:
    thing: Estimate
    goal: Pose
    transfer: Transfer
    purpose: Literal["home", "park", "regrasp"]

    def __str__(self) -> str:
        start, name = self.thing.pose, self.thing.name
        (x, y), (dx, dy) = self.goal.position[:2], (self.goal.position - start.position)[:2] * 1000
        turn = np.degrees(start.step_to(self.goal)[5])
        what = {"home": "goes home", "park": "is parked", "regrasp": "is set down to be regrasped"}
        return (
            f"the {name} {what[self.purpose]} at ({x:.3f}, {y:.3f}): by ({dx:+.0f}, {dy:+.0f}) mm "
            f"and {turn:+.0f}°, {self.transfer.candidate.arm.name} arm"
        )


def assign(
    layout: Layout, things: Sequence[Estimate], base_from_table: Pose
) -> tuple[dict[Estimate, Pose], list[Home]]:
    """Gives each thing's home, with the least travel for copies, and the homes left empty."""
    homes, missing = {}, []
    for name in dict.fromkeys(home.name for home in layout.objects):
        wanted = [home for home in layout.objects if home.name == name]
        copies = [thing for thing in things if thing.name == name]
        trips = np.reshape(
            [[np.hypot(*(c.pose.position[:2] - h.xy)) for c in copies] for h in wanted],
            (len(wanted), -1),
        )
        pairs = dict(zip(*linear_sum_assignment(np.sqrt(trips)), strict=True))
        for index, home in enumerate(wanted):
            if index in pairs:
                copy = copies[pairs[index]]
                homes[copy] = copy.known.nearest_alike(
                    home.pose(copy.known, base_from_table), copy.pose
                )
            else:
                missing.append(home)
    return homes, missing


def is_home(thing: Estimate, home: Pose, slack: float = 1.0) -> bool:
    distance = np.hypot(*(thing.pose.position - home.position)[:2])
    angle = max(thing.pose.angle_to(home), thing.turn_error / 2)  # If unsure, it takes a look.
    return bool(distance < slack * AT_HOME[0] and angle < slack * AT_HOME[1])


class Rearrangement:
    def __init__(
        self, table: Table, plan: PlanTransfer, things: Sequence[Estimate], layout: Layout,
        made: Sequence[Move], spent: Collection[Estimate] = (),
    ) -> None:  # fmt: skip
        """Starts after the moves already `made`. The `spent` things must not be moved again."""
        self._table, self._things, self._spent = table, things, spent
        self._plan_transfer = plan
        self._just_parked = [move.thing.name for move in made[-1:] if move.purpose == "park"]
        self.homes, self.missing = assign(layout, things, table.base_from_table)
        self.astray = [thing for thing, home in self.homes.items() if not is_home(thing, home)]
        self.obstacles: dict[Estimate, TaskError] = {}
        """This says why each thing that was tried cannot go home now."""
        self._wary = True
        """When this is False the arm may pass closer, and a thing may be parked where it is half
        hidden or could be fenced in."""

    def next_move(self) -> Move | None:
        """Gives the next move, if any helps.

        What was just parked waits for the rest. Large things go last and far homes are filled
        first, so that less is hidden or fenced in.
        """
        movable = [thing for thing in self.astray if thing not in self._spent]
        movable.sort(key=lambda t: (t.known.radius > _LARGE, -self.homes[t].position[0]))
        waiting = [thing for thing in movable if thing.name in self._just_parked]
        return self._move_for([t for t in movable if t not in waiting]) or self._move_for(waiting)

    def _move_for(self, things: Sequence[Estimate]) -> Move | None:
        """Takes one of the things home if it can, and otherwise moves something out of the way."""
        ways = self._by_way_of_a_spot, self._clear_its_home, self._make_room
        for self._wary in (True, False):
            for thing in things:
                try:
                    return self._straight_home(thing)
                except TaskError as error:
                    if error.reason not in IMPOSSIBLE:
                        raise
                    self.obstacles[thing] = error
            for way, thing in product(ways, things):
                with unless_impossible():
                    if move := way(thing):
                        return move
        return None

    def _straight_home(self, thing: Estimate) -> Move:
        home, there = self.homes[thing], replace(thing.box, pose=self.homes[thing])
        fixed = [
            box for box in self._table.obstacles if box.gap_to(there) < 0 and not bears(box, there)
        ]
        if blockers := [other.box for other in self._blockers(thing)] + fixed:
            raise TaskError(Reason.GOAL_BLOCKED, f"The {blockers[0].name} stands at its home.")
        return Move(thing, home, self._plan(thing, home), "home")

    def _by_way_of_a_spot(self, thing: Estimate) -> Move | None:
        """Sets a thing down half way, for a turn or a trip that no one grasp can make."""
        if self.obstacles[thing].reason not in (Reason.UNREACHABLE, Reason.NO_PLAN):
            return None
        home, others = self.homes[thing], self._others(thing)
        for end in (thing.pose, home):  # No spot helps if the hand cannot hold it there.
            self._plan(replace(thing, pose=end), end, others)
        half_way = heading(thing.pose) + thing.pose.step_to(home)[5] / 2
        for spot in islice(self._spots(thing, [half_way, half_way + np.pi], home), _SPOTS_TRIED):
            with unless_impossible():
                transfer = self._plan(thing, spot)
                self._plan(replace(thing, pose=spot), home, others)
                return Move(thing, spot, transfer, "regrasp")
        return None

    def _clear_its_home(self, thing: Estimate) -> Move | None:
        blockers = [other for other in self._blockers(thing) if other not in self._spent]
        if blockers and self.obstacles[thing].reason is Reason.GOAL_BLOCKED:
            try:
                self._plan(thing, thing.pose)  # Or clearing its home is of no use.
            except TaskError as error:
                if error.reason not in IMPOSSIBLE:
                    raise
                if error.reason is Reason.NO_GRASP:
                    self.obstacles[thing] = error
                    return None
        return next(filter(None, map(self._park, blockers)), None)

    def _make_room(self, thing: Estimate) -> Move | None:
        """Parks a neighbour that the arm would hit, even one that is at home."""
        if self._wary or self.obstacles[thing].reason is Reason.NO_GRASP or self._blockers(thing):
            return None
        for other in self._others(thing):
            rest = [each for each in self._others(thing) if each is not other]
            with unless_impossible():
                self._plan(thing, self.homes[thing], rest)
                if other not in self._spent and (move := self._park(other, for_the_sake_of=thing)):
                    return move
        return None

    def _park(self, thing: Estimate, for_the_sake_of: Estimate | None = None) -> Move | None:
        self._plan(thing, thing.pose)
        towards = self.homes.get(thing, thing.pose)
        at_home = [replace(o, pose=home) for o, home in self.homes.items() if o is not thing]
        if thing in self.homes:  # No spot helps if the hand cannot hold it at home.
            self._plan(replace(thing, pose=towards), towards, at_home * self._wary)
        spots = self._spots(thing, heading(towards) + np.array([0, np.pi / 2]), towards)
        for spot in (each for each in spots if each.distance_to(thing.pose) > 2 * ROOM):
            with unless_impossible():
                parked = replace(thing, pose=spot)
                if other := for_the_sake_of:
                    rest = [parked if each is thing else each for each in self._others(other)]
                    self._plan(other, self.homes[other], rest)
                transfer = self._plan(thing, spot)
                if thing in self.homes:  # It must get home from there, even last of all.
                    self._plan(parked, towards, at_home * self._wary)
                return Move(thing, spot, transfer, "park")
        return None

    def _plan(
        self, thing: Estimate, goal: Pose, among: Sequence[Estimate] | None = None
    ) -> Transfer:
        others = self._others(thing) if among is None else among
        return self._plan_transfer(thing, goal, others, self._wary)

    def _others(self, thing: Estimate) -> list[Estimate]:
        return [other for other in self._things if other is not thing]

    def _blockers(self, thing: Estimate) -> list[Estimate]:
        """Gives the things near its home, but for those that are at home themselves."""
        there = replace(thing.box, pose=self.homes[thing])
        near = (other for other in self._others(thing) if other.box.gap_to(there) < ROOM / 2)
        return [other for other in near if other not in self.homes or other in self.astray]

    def _spots(self, thing: Estimate, yaws: Collection[float], towards: Pose) -> Iterator[Pose]:
        others = self._others(thing)
        homes = [replace(o.box, pose=self.homes[o]) for o in others if o in self.homes]
        taken = [*(other.box for other in others), *homes]
        spots = self._table.spots(thing, yaws, towards, taken, self._wary)
        yield from islice(spots, _SPOTS_TRIED // (1 if self._wary else 2))
        if not self._wary:  # A sample of the rest: to try them all could take minutes.
            further = list(spots)
            yield from further[:: (len(further) // _SPOTS_TRIED) | 1]  # Odd, for both yaws.


def whole_plan(
    table: Table, plan: PlanTransfer, things: Sequence[Estimate], layout: Layout
) -> tuple[list[Move], Rearrangement]:
    """Gives all the moves, if each went as planned, and how the table would then stand."""
    moves: list[Move] = []
    while True:
        state = Rearrangement(table, plan, things, layout, moves)
        if len(moves) > 3 * len(things) or not (move := state.next_move()):
            return moves, state
        moves.append(move)
        placed = replace(move.thing, pose=move.goal, covariance=_AS_PLACED)
        things = [placed if thing is move.thing else thing for thing in things]
