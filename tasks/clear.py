"""Puts everything on the table into a bin, known or not, and says what it had to leave."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from grasp_app.errors import IMPOSSIBLE, Reason, TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.grasping.goals import Into
from grasp_app.grasping.sequences import Move
from grasp_app.objects.measured import UNKNOWN_THING
from grasp_app.perception.estimates import Estimate
from grasp_app.world.workcell import bin_interior
from tasks.machine import DONE, Task, state
from tasks.session import Session
from tasks.skills import look, place, search, space
from tasks.skills.goals import free_of_others, goal_poses
from tasks.skills.moves import Mover
from tasks.skills.things import NOT_MEASURED, Surveyor

_SAME_SPOT = 0.05  # m within which two spots on the table are one thing's.
_BIN_RIM = 0.025  # m around a bin, in which its walls and their shadows show.
_SMALLEST, _FRONT = 9, 25  # Square centimetres: of a patch worth a look, and of its near side.
_MAX_MEASURED = 40  # Spots in one run. A table with more is not one that it can clear.
_MAX_DETOURS = 8  # Moves in one run that take nothing into the bin, such as pushes.


class LeftThing(NamedTuple):
    """A thing that stays on the table."""

    xy: Array
    name: str
    why: TaskError


class Clear(Task):
    """It measures all of the unknown things first, and then takes the shortest that it can, so
    that the hand comes down into the bin above those that are there already."""

    RETRIED = Task.RETRIED | set(IMPOSSIBLE) | {Reason.NOT_DETECTED}
    move: Move

    def __init__(self, station: Session, into: str) -> None:
        super().__init__(station, "table")
        self.goal = Into(into, packed=True)
        self.moved: list[str] = []
        self.left: list[LeftThing] = []
        self._bin = bin_interior(into, station.settings.workcell, station.world.base_from_table)
        self._misses: list[tuple[Array, TaskError]] = []
        self._unmeasured: list[tuple[Array, TaskError]] = []
        self._measurements, self._has_searched = 0, False
        self._mover, self._detours, self._moved_by_last_measuring = Mover(station), 0, 0

    @state("measure", timeout=30)
    def look(self) -> str:
        look.survey(self.station, remember=True, only_printed=True)
        return "measure"

    @state("plan", timeout=30)
    def measure(self) -> str:
        station, before = self.station, self._measurements
        surveyor, is_first = Surveyor(station), not self._has_searched
        self._measure_all(surveyor)
        with station.off_the_clock():
            for _ in search.behind_things(station) if is_first else ():
                self._measure_all(surveyor)
        if is_first or self._measurements > before:
            surveyor.finish()
        self._has_searched = True
        return "plan"

    @state("fetch", "look", "check", timeout=300)
    def plan(self) -> str:
        station = self.station
        waiting = [each for each in station.objects if not self._is_in_bin(each.pose.position)]
        waiting.sort(key=lambda each: each.box.top - each.box.bottom)
        if self._choose(waiting, self._mover.straight):
            return "fetch"
        if len(self.moved) > self._moved_by_last_measuring and (self.left or self._spots()):
            # With its neighbours gone, a thing can be seen and measured better.
            self._moved_by_last_measuring, self._unmeasured = len(self.moved), []
            for thing in waiting:
                station.world.forget_measured(thing.pose.position, _SAME_SPOT)
            return "look"
        if self._detours < _MAX_DETOURS and self._choose(waiting, self._first_of_several):
            self._detours += 1
            return "fetch"
        return "check"

    @state("put_down", "look", timeout=120, on_error="recover")
    def fetch(self) -> str:
        self._mover.fetch(self.move)
        return "put_down" if self.station.hold else "look"

    @state("look", timeout=120, on_error="recover")
    def put_down(self) -> str:
        self._mover.put_down(place.ROUGHLY)
        self.moved += [self.move.thing.name] * (self.move.purpose == "home")
        return "look"

    @state(DONE, timeout=5)
    def check(self) -> str:
        for spot in self._spots():
            untried = TaskError(Reason.NOT_DETECTED, "It was not measured.")
            why = next((why for at, why in self._unmeasured if _is_at(at, spot)), untried)
            self.left.append(LeftThing(spot, UNKNOWN_THING, why))
        if self.left:
            said = (f"The {name} at ({x:.2f}, {y:.2f}): {why}" for (x, y), name, why in self.left)
            count = f"It moved {len(self.moved)}, and had to leave {len(self.left)}."
            raise TaskError(self.left[0].why.reason, " ".join([count, *said]))
        self.station.note(f"the table is clear, and the {self.goal.name} has {_listed(self.moved)}")
        return DONE

    @state("look", timeout=120)
    def recover(self) -> str:
        position = self.move.thing.pose.position
        self._misses.append((position[:2], self.failures[-1]))
        self._mover.recover()
        # It may have been measured wrongly, or have been moved.
        self.station.world.forget_measured(position, _SAME_SPOT)
        return "look"

    def _choose(
        self, waiting: Sequence[Estimate], plan: Callable[[Estimate, Sequence[Pose]], Move]
    ) -> bool:
        """Plans a move for the first thing that has one, and notes why each before it has none."""
        station, self.left = self.station, []
        for thing in waiting:
            spot = thing.pose.position[:2]
            misses = [why for at, why in self._misses if _is_at(at, spot)]
            try:
                if len(misses) >= station.settings.tasks.attempts:
                    raise misses[-1]
                self.move = plan(
                    thing, free_of_others(station, thing, goal_poses(station, thing, self.goal))
                )
            except TaskError as error:
                if error.reason not in self.RETRIED:
                    raise
                self.left.append(LeftThing(spot, thing.name, error))
            else:
                return True
        return False

    def _first_of_several(self, thing: Estimate, goals: Sequence[Pose]) -> Move:
        packed = [each for each in self.station.objects if self._is_in_bin(each.pose.position)]
        return self._mover.plan(thing, goals, pinned=packed)[0]

    def _measure_all(self, surveyor: Surveyor) -> None:
        while self._measurements < _MAX_MEASURED and (spot := self._next_spot()) is not None:
            self._measurements += 1
            try:
                surveyor.measure(spot.tolist())
            except TaskError as error:
                if error.reason not in NOT_MEASURED:
                    raise
                self._unmeasured.append((spot, error))
            else:
                space.look_around(self.station, ["waist"])

    def _spots(self) -> list[Array]:
        """Gives an x and y on each unknown thing outside the bin, the nearest to the camera first.

        The side of a patch that faces the camera is a thing. The rest may only be hidden by it.
        """
        eye = self.station.base_from_camera.position
        patches = [
            patch[[not self._is_in_bin(point, _BIN_RIM) for point in patch]]
            for patch in self.station.world.occupancy.footprints()
        ]
        spots = []
        for patch in (patch for patch in patches if len(patch) >= _SMALLEST):
            front = patch[np.argsort(np.linalg.norm(patch - eye, axis=1))[:_FRONT], :2]
            spots.append(front.mean(axis=0))
        return sorted(spots, key=lambda spot: float(np.linalg.norm(spot - eye[:2])))

    def _next_spot(self) -> Array | None:
        tried = [at for at, _ in self._unmeasured]
        return next((s for s in self._spots() if not any(_is_at(at, s) for at in tried)), None)

    def _is_in_bin(self, point: Array, margin: float = 0.0) -> bool:
        offsets = np.abs(self._bin.pose.inverse().apply(point)) - self._bin.size / 2
        return bool(offsets[:2].max() < margin)


def _is_at(one: Array, other: Array) -> bool:
    return bool(np.linalg.norm(one - other) < _SAME_SPOT)


def _listed(names: list[str]) -> str:
    counts = (f"{name} ({count})" for name, count in Counter(names).items())
    return ", ".join(counts) or "nothing new"
