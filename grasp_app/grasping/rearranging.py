"""Chooses the next move that brings a table nearer to its layout."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile

import numpy as np
from scipy.optimize import linear_sum_assignment

from grasp_app.boxes import Box
from grasp_app.errors import IMPOSSIBLE, Reason, TaskError, unless_impossible
from grasp_app.geometry import Pose
from grasp_app.grasping.imagined import Arms
from grasp_app.grasping.layouts import Home, Layout
from grasp_app.grasping.placements import is_within
from grasp_app.grasping.sequences import HAND_ROOM, NEIGHBOURHOOD, Move, MovePlanner
from grasp_app.grasping.spots import ROOM, Table
from grasp_app.perception.estimates import Estimate
from grasp_app.settings.workcell import Workcell

AT_HOME = 0.01, np.radians(6)
"""A thing within these metres and radians of its home is left there."""
_LARGE = 0.095  # m of radius, from which a thing hides its neighbours.
_USUAL_TRIP = 0.3  # m that a trip to a bin or a surface counts for, in sharing homes among copies.


class Assignment:
    """Says which of the objects belongs at which home, with the least travel for copies."""

    def __init__(
        self, layout: Layout, things: Sequence[Estimate], workcell: Workcell, base_from_table: Pose
    ) -> None:
        self._place = workcell, base_from_table
        owners: dict[int, Estimate] = {}
        for name in dict.fromkeys(home.name for home in layout.objects):
            wanted = [number for number, home in enumerate(layout.objects) if home.name == name]
            copies = [thing for thing in things if thing.name == name]
            trips = [[self._trip(copy, layout.objects[n]) for copy in copies] for n in wanted]
            pairs = linear_sum_assignment(np.sqrt(np.reshape(trips, (len(wanted), -1))))
            owners |= {wanted[row]: copies[column] for row, column in zip(*pairs, strict=True)}
        self.homes = {owners[number]: layout.objects[number] for number in sorted(owners)}
        """These are in the layout's order."""
        self.missing = [home for number, home in enumerate(layout.objects) if number not in owners]
        self.poses = {
            thing: thing.known.nearest_alike(home.pose(thing.known, base_from_table), thing.pose)
            for thing, home in self.homes.items()
            if home.xy
        }
        """These are the homes that are one pose, and not a whole bin or surface."""

    def is_home(self, thing: Estimate, slack: float = 1.0) -> bool:
        if area := self.homes[thing].area:
            return is_within(area, thing.box, *self._place)
        return is_at(thing, self.poses[thing], slack)

    def _trip(self, thing: Estimate, home: Home) -> float:
        if home.area:
            return 0.0 if is_within(home.area, thing.box, *self._place) else _USUAL_TRIP
        return float(np.hypot(*(thing.pose.position[:2] - home.xy)))


def is_at(thing: Estimate, home: Pose, slack: float = 1.0) -> bool:
    distance = np.hypot(*(thing.pose.position - home.position)[:2])
    is_level = abs(thing.pose.position[2] - home.position[2]) < 2 * slack * AT_HOME[0]
    angle = max(thing.pose.angle_to(home), thing.turn_error / 2)  # If unsure, it takes a look.
    return bool(is_level and distance < slack * AT_HOME[0] and angle < slack * AT_HOME[1])


class Rearrangement(Assignment):
    def __init__(
        self, table: Table, arms: Callable[[], Arms], things: Sequence[Estimate], layout: Layout,
        made: Sequence[Move], spent: Collection[Estimate] = (),
    ) -> None:  # fmt: skip
        """Starts after the moves already `made`. The `spent` things must not be moved again, and
        `arms` is called once for each search."""
        super().__init__(layout, things, table.workcell, table.base_from_table)
        self._table, self._arms, self._things, self._spent = table, arms, things, spent
        self._is_ordered = layout.ordered
        lately = takewhile(lambda move: move.purpose != "home", reversed(made))
        self._just_parked = [move.result for move in lately if move.purpose == "park"]
        self.astray = [thing for thing in self.homes if not self.is_home(thing)]
        self.obstacles: dict[Estimate, TaskError] = {}
        """This says why each thing that was tried cannot go home now."""

    def next_move(self) -> Move | None:
        """Gives the next move, if any helps.

        Unless the layout has an order, large things go last and far homes are filled first, so that
        less is hidden or fenced in. What was just parked waits for the rest.
        """
        movable = [thing for thing in self.astray if thing not in self._spent]
        if self._is_ordered:  # Nothing may overtake a thing that cannot go.
            queue = sorted(self.astray, key=self._was_just_parked)
            for thing in queue[1:]:
                turn = f"It comes after the {queue[0].name}."
                self.obstacles[thing] = TaskError(Reason.GOAL_BLOCKED, turn)
            return self._move_for([thing for thing in queue[:1] if thing in movable])
        movable.sort(key=self._rank)
        waiting = [thing for thing in movable if self._was_just_parked(thing)]
        return self._move_for([t for t in movable if t not in waiting]) or self._move_for(waiting)

    def _rank(self, thing: Estimate) -> tuple[bool, float]:
        """In a bin the shortest go first, so that the hand comes down above the others."""
        if thing not in self.poses:
            return True, thing.box.top - thing.box.bottom
        return thing.known.radius > _LARGE, -float(self.poses[thing].position[0])

    def _was_just_parked(self, thing: Estimate) -> bool:
        return any(thing.pose.distance_to(parked.pose) < ROOM for parked in self._just_parked)

    def _move_for(self, things: Sequence[Estimate]) -> Move | None:
        """Takes one of the things home if it can, and otherwise makes a move towards that. One
        that would then be in another's way waits, unless nothing else helps."""
        too_early: dict[Estimate, Move] = {}
        for move in self._each_possible(self._straight_home, things):
            if not any(self._hinders(move, other) for other in things if other is not move.thing):
                return move
            too_early[move.thing] = move
        rest = sorted((t for t in things if t not in too_early), key=self._parkings_to_free)
        return next(chain(self._each_possible(self._towards_home, rest), too_early.values()), None)

    def _each_possible(
        self, way: Callable[[Estimate], Move], things: Sequence[Estimate]
    ) -> Iterator[Move]:
        for thing in things:
            try:
                yield way(thing)
            except TaskError as error:
                if error.reason not in IMPOSSIBLE:
                    raise
                self.obstacles[thing] = error

    def _hinders(self, move: Move, thing: Estimate) -> bool:
        """Says whether a move would leave the hand no room to take another thing home."""
        ends = (replace(thing.box, pose=pose) for pose in self._ends(thing))
        if thing not in self.poses or min(map(move.result.box.gap_to, ends)) > NEIGHBOURHOOD:
            return False
        gone = [move.thing, *self._blockers(thing)]
        rest = [other for other in self._others(thing) if other not in gone]
        can_among = partial(self._planner(thing).can, thing, self._goals(thing))
        return not can_among([*rest, move.result]) and can_among(rest)

    def _parkings_to_free(self, thing: Estimate) -> tuple[int, int]:
        """Counts the things at its home that would leave by themselves in turn, and so need no
        parking; and then all that are there."""
        blockers = self._blockers(thing)
        return sum(b in self.homes and not self._is_in_a_ring(b) for b in blockers), len(blockers)

    def _is_in_a_ring(self, thing: Estimate) -> bool:
        """Says whether it waits, through others, for itself to leave."""
        awaited = self._blockers(thing)
        for other in awaited:
            awaited += [each for each in self._blockers(other) if each not in awaited]
        return thing in awaited

    def _straight_home(self, thing: Estimate) -> Move:
        if blockers := self._blockers(thing):
            raise TaskError(Reason.GOAL_BLOCKED, f"The {blockers[0].name} stands at its home.")
        return self._planner(thing).straight(thing, self._goals(thing), self._others(thing))

    def _towards_home(self, thing: Estimate) -> Move:
        """Gives the first of several moves, which park whatever stands at its home, if it must."""
        blockers = self._blockers(thing)
        rest = [other for other in self._others(thing) if other not in blockers]
        # Its home is cleared only if it could then get there.
        moves = self._planner(thing).moves(thing, self._goals(thing), rest)
        if not blockers:
            return moves[0]
        for blocker in (other for other in blockers if other not in self._spent):
            planner, others = self._planner(blocker), self._others(blocker)
            # Nearer to where a hand has yet to go, it might have to be parked again.
            places = [(each, pose) for each in self.astray for pose in self._ends(each)]
            busy = [
                Box("", at, t.known.size).grown(HAND_ROOM) for t, at in places if t is not blocker
            ]
            for spots in chain(*(planner.parking_spots(blocker, others, b) for b in (busy, []))):
                with unless_impossible():
                    first, *later = planner.moves(blocker, spots, others)
                    return first if later else replace(first, purpose="park")
        raise self.obstacles[thing]

    def _ends(self, thing: Estimate) -> list[Pose]:
        """Gives where a thing stands and, if that is one pose, its home."""
        return [thing.pose, *filter(None, [self.poses.get(thing)])]

    def _planner(self, thing: Estimate) -> MovePlanner:
        homes = [Box("", pose, t.known.size) for t, pose in self.poses.items() if t is not thing]
        return MovePlanner(self._table, self._arms(), self._spent, homes)

    def _goals(self, thing: Estimate) -> list[Pose]:
        if area := self.homes[thing].area:
            return self._table.poses_for(area, thing, self._others(thing))
        return [self.poses[thing]]

    def _others(self, thing: Estimate) -> list[Estimate]:
        return [other for other in self._things if other is not thing]

    def _blockers(self, thing: Estimate) -> list[Estimate]:
        """Gives the things near its home, but for those that are at home themselves."""
        if thing not in self.poses:
            return []
        there = replace(thing.box, pose=self.poses[thing])
        near = (other for other in self._others(thing) if other.box.gap_to(there) < ROOM / 2)
        return [other for other in near if other not in self.homes or other in self.astray]


def whole_plan(
    table: Table, arms: Callable[[], Arms], things: Sequence[Estimate], layout: Layout
) -> tuple[list[Move], Rearrangement]:
    """Gives all the moves, if each went as planned, and how the table would then stand."""
    moves: list[Move] = []
    while True:
        state = Rearrangement(table, arms, things, layout, moves)
        if len(moves) > 4 * len(things) or not (move := state.next_move()):
            return moves, state
        moves.append(move)
        things = [move.result if thing is move.thing else thing for thing in things]
