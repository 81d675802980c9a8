"""Makes the moves that get an object to its goal: parking its neighbours, pushing it clear and
regrasping it. Every task that rearranges the table does so through a `Mover`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from grasp_app.boxes import bears
from grasp_app.errors import IMPOSSIBLE, Reason, TaskError, unless_impossible
from grasp_app.geometry import Pose
from grasp_app.grasping.imagined import Arms
from grasp_app.grasping.placements import YAWS
from grasp_app.grasping.sequences import Move, MovePlanner
from grasp_app.grasping.spots import Table
from grasp_app.grasping.stops import turned
from grasp_app.grasping.support import BACK
from grasp_app.grasping.transfers import Transfer
from grasp_app.perception.estimates import Estimate
from tasks.skills import look, pick, place, push, search, space
from tasks.station import Station

MAX_MOVES = 10
"""No more moves than this are made to free one object."""
_NEARBY = 0.12  # m from its old place, to which a thing goes back if what it stood on has gone.
_SAME_THING = 0.03  # m between two estimates of a thing that has not been moved.


@dataclass(frozen=True, eq=False)
class _Aside:
    """An object that was parked to make room."""

    stood: Pose
    support: Estimate | None
    """It stood on this object."""
    parked: Estimate


class Mover:
    """It remembers what it has moved aside, and where a move was refused."""

    move: Move
    """This is the move that it is making, or made last."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._aside: list[_Aside] = []
        self._refused_at: list[Pose] = []
        self._bad_spots: list[Pose] = []
        self._made_sure: Move | None = None
        self._transfer: Transfer | None = None

    @property
    def has_moved_any_aside(self) -> bool:
        return bool(self._aside)

    def table(self) -> Table:
        station = self._station
        return Table(
            station.settings.workcell,
            station.world.base_from_table,
            station.base_from_camera,
            station.lens("waist"),
            station.settings.calibration.grasping_space,
            station.world.unknown,
            self._bad_spots,
            station.world.taken,
        )

    def arms(self) -> Arms:
        """Gives the planner of single moves, for one search."""
        station, run = self._station, partial(self._station.compute, "grasp")
        return Arms(station.world, station.scenes, self._refused_at, station.grasp_source, run)

    def plan(
        self, target: Estimate, goals: Sequence[Pose] = (), pinned: Sequence[Estimate] = ()
    ) -> list[Move]:
        """Gives the moves that end with an object at one of the goals or, with none, in the hand.

        If there is only one, its way has been seen to be free. Otherwise, make the first and plan
        again. None of the `pinned` objects is moved aside.
        """
        station = self._station
        self._note_move(target, target, is_aside=False)
        try:
            return [self.straight(target, goals)]
        except TaskError as error:
            if error.reason not in (Reason.NO_PLAN, Reason.UNREACHABLE, Reason.NO_GRASP):
                raise
            others = [other for other in station.objects if other is not target]
            moves = MovePlanner(self.table(), self.arms(), pinned).moves(target, goals, others)
            if len(moves) == 1:  # Only unknown space is in the way. Another way may avoid it.
                self._refused_at += [target.pose, *goals[:1]]
                with unless_impossible():
                    moves = MovePlanner(self.table(), self.arms(), pinned).moves(
                        target, goals, others
                    )
            if len(moves) == 1:
                advice = "Clear the table around it, and around its goal."
                raise TaskError(error.reason, f"{error} {advice}") from None
        station.note("plans: " + "; ".join(map(str, moves)))
        return moves

    def straight(self, target: Estimate, goals: Sequence[Pose]) -> Move:
        """Gives a single pick and place whose way has been seen to be free, or raises TaskError."""
        untried = [goal for goal in goals if not self._is_bad_spot(goal)]
        goals = untried or goals
        self._made_sure = Move(target, pick.plan(self._station, target, goals), "home", goals)
        return self._made_sure

    def make(self, move: Move) -> Estimate:
        """Makes a whole move, and gives the object where it has left it."""
        stood = self.fetch(move)
        return self.put_down() if self._station.hold else stood

    def fetch(
        self, move: Move, unless: Callable[[Estimate], bool] = lambda seen_from_above: False
    ) -> Estimate:
        """Makes the first half of a move, as `pick.fetch` does, or the whole of a push."""
        station, self.move, self._transfer = self._station, move, None
        known_before = len(station.objects)
        try:
            if move.purpose == "push":
                station.note(str(move))
                self._transfer = move.transfer
                slid = push.slide(station, move.thing, move.transfer)
                self._note_move(move.thing, slid, is_aside=True)
                return slid
            sure = move.transfer if move is self._made_sure else None
            if move.pivot:  # No other grasp would do.
                plans = move.transfer, move.pivot.onward
                sure = space.make_sure_of(station, plans, partial(search.recognise, station))
            self._transfer = sure or pick.plan(station, move.thing, self._goals)
        except TaskError as error:
            # An object that it has only just found may be all that was in the way.
            if error.reason in IMPOSSIBLE and len(station.objects) == known_before:
                self._refused_at += [move.thing.pose, move.goal]
                self._bad_spots.append(move.goal)
            raise
        station.note(str(replace(move, transfer=self._transfer)))
        self._stood = move.thing  # In case it fails with the object in hand.
        self._stood = pick.fetch(station, move.thing, self._transfer, unless)
        return self._stood

    def put_down(self, tolerance: place.Tolerance | None = None) -> Estimate:
        """Makes the second half of a move. With no `tolerance`, no camera checks the placement."""
        station, move, transfer = self._station, self.move, self._transfer
        assert transfer and transfer.place and transfer.goal
        goal, near, goals, before = transfer.goal, transfer.place.at, self._goals, self._stood
        try:
            if move.pivot:
                place.pivot(station, goal, near, move.pivot)
                # The hand now holds it the other way up, and any spin will do for the next move.
                self._transfer, self._stood = move.pivot.onward, move.result
                goal, near = move.goal, self._transfer.approaches[-1].at
                goals = [turned(goal, yaw) for yaw in YAWS[1:]]
            placed = place.put_down(station, [goal, *goals], near, tolerance)
        except TaskError as error:
            self._bad_spots += [goal] * (error.reason in IMPOSSIBLE)
            raise
        self._note_move(before, placed, is_aside=move.purpose == "park")
        return placed

    def recover(self) -> None:
        """After a move has failed, puts back whatever the hand holds, and parks the arm."""
        if self._transfer and self._station.hold:
            placed = place.put_back(self._station, self._stood.pose, self._transfer.pick.at)
            if self.move.purpose == "park" and placed.pose.distance_to(self._stood.pose) > BACK:
                self._note_move(self._stood, placed, is_aside=True)  # It has yet to go back.
        elif self._transfer:
            candidate = self._transfer.candidate
            pick.clear_off(self._station, candidate.arm, candidate.grasp)

    def put_all_back(self) -> TaskError | None:
        """Returns what it has moved aside, the last first. Gives what it could not, as a failure.

        What stood on an object that has gone goes to the surface under it, or near there.
        """
        station, faults = self._station, []
        while self._aside:
            aside = self._aside[-1]
            has_place = aside.support is None or any(
                look.is_same(aside.support, other, _SAME_THING) for other in station.objects
            )
            for _ in range(station.settings.tasks.attempts):
                if not (fault := self._put_back(aside, BACK if has_place else _NEARBY)):
                    break
                if fault.reason not in (*pick.MISSES, Reason.UNSAFE_MOTION):
                    break  # The plan itself failed, and would again.
            self._aside = [each for each in self._aside if each is not aside]
            if fault:
                x, y, _ = aside.parked.pose.position
                said = f"The {aside.parked.name} was moved aside, and stays at ({x:.2f}, {y:.2f})."
                station.note(f"{said} {fault}")
                faults += [f"{said} {fault}"] * has_place
        return TaskError(Reason.MISPLACED, " ".join(faults)) if faults else None

    def _is_bad_spot(self, pose: Pose) -> bool:
        return any(pose.distance_to(bad) < _SAME_THING for bad in self._bad_spots)

    def _note_move(self, before: Estimate, after: Estimate, is_aside: bool) -> None:
        """Keeps where an object first stood, for as long as it is only being moved aside."""
        earlier = [each for each in self._aside if look.is_same(each.parked, before, _SAME_THING)]
        self._aside = [each for each in self._aside if each not in earlier]
        if is_aside:
            under = next((o for o in self._station.objects if bears(o.box, before.box)), None)
            first = earlier[0] if earlier else _Aside(before.pose, under, after)
            self._aside.append(replace(first, parked=after))

    def _put_back(self, aside: _Aside, within: float) -> TaskError | None:
        station, self._transfer = self._station, None
        try:
            look.survey(station, remember=True)
            thing = look.same_as(station, aside.parked)
            if thing.name in station.world.sticky and thing.pose.distance_to(aside.stood) < BACK:
                return None  # The push never moved it.
            others = [other for other in station.objects if other is not thing]
            if within > BACK:  # It must leave room for those that go back after it.
                later = (each for each in self._aside if each is not aside and not each.support)
                others += [replace(each.parked, pose=each.stood) for each in later]
            poses = self.table().back_near(replace(thing, pose=aside.stood), others, within)
            self.make(self.straight(thing, poses))
        except TaskError as error:
            if error.reason not in (*IMPOSSIBLE, *pick.MISSES):
                raise
            self.recover()
            return error
        return None

    @property
    def _goals(self) -> list[Pose]:
        return [self.move.goal, *(p for p in self.move.alternatives if p is not self.move.goal)]
