"""Picks an object up, and puts it on the table, on another object, in a bin or at a pose."""

from collections.abc import Sequence

import numpy as np

from grasp_app.errors import IMPOSSIBLE, Reason, TaskError, unless_impossible
from grasp_app.geometry import Pose
from grasp_app.grasping.placements import Goal, Into, OnTable, Onto
from grasp_app.grasping.ranking import Transfer
from grasp_app.objects.catalogue import heading
from grasp_app.perception.estimates import Estimate
from tasks.machine import DONE, Task, state
from tasks.skills import look, pick, place, space
from tasks.skills.goals import free_spots
from tasks.station import Station

_CLOSE_ENOUGH: dict[type, tuple[float, float]] = {
    OnTable: (0.012, np.radians(8)),
    Onto: (0.008, np.radians(4)),
    Into: (0.036, np.radians(24)),
}
"""Metres and radians from the goal: what counts as there, less the cameras' own error."""
_MAX_REPLANS = 5


class PickPlace(Task):
    RETRIED = Task.RETRIED | set(IMPOSSIBLE)  # Whatever it holds is put back first.

    target: Estimate
    transfer: Transfer
    goals: list[Pose]
    chosen: Pose

    def __init__(
        self,
        station: Station,
        name: str,
        goal: Goal | None = None,
        near: Sequence[float] | None = None,
    ) -> None:
        """With no goal it chooses a free spot. `near` is an x and y that picks among instances."""
        super().__init__(station, name)
        self.goal, self._near, self._replans = goal, near, 0

    @state("plan", timeout=20)
    def look(self) -> str:
        found = look.survey(self.station)
        self.station.note("sees " + (", ".join(sorted(e.name for e in found)) or "nothing"))
        return "plan"

    @state("reach", timeout=30)
    def plan(self) -> str:
        failures = []
        for target in look.instances(self.station, self.name, self._near):
            for goal in [self.goal] if self.goal else free_spots(self.station, target):
                try:
                    self.goals = place.free_of_others(
                        self.station, target, place.goal_poses(self.station, target, goal)
                    )
                    self.transfer = pick.plan(self.station, target, self.goals)
                except TaskError as error:
                    if error.reason not in IMPOSSIBLE:
                        raise
                    failures.append(error)
                    if not self.goal and not self._can_pick(target):
                        break  # No other spot would help.
                    continue
                if isinstance(goal, OnTable) and goal.yaw is None:  # A retry aims for the same yaw.
                    goal = OnTable(goal.x, goal.y, heading(target.pose))
                self.target, self.goal, self._near = target, goal, target.pose.position.tolist()
                return "reach"
        raise failures[0]

    @state("align", timeout=40, on_error="recover")
    def reach(self) -> str:
        pick.reach(self.station, self.transfer)
        return "align"

    @state("approach", "plan", timeout=30, on_error="recover")
    def align(self) -> str:
        """Looks twice: from the travel height, and again from the pre-grasp pose."""
        station = self.station
        arm = self.transfer.candidate.arm
        grasp = self.transfer.candidate.grasp
        planned, by_wrist = self.target, None
        for _ in range(2):
            self.target = look.still_there(station, self.target)
            if pick.has_moved(planned, self.target):
                station.note(f"the {self.name} has moved")
                self._replans += 1
                if self._replans > _MAX_REPLANS:
                    raise TaskError(Reason.TARGET_LOST, f"The {self.name} keeps moving.")
                pick.withdraw(station, arm, grasp, self.target)
                space.look_around(station)
                self._near = self.target.pose.position.tolist()
                return "plan"
            self.target = by_wrist = pick.line_up(station, arm, grasp, self.target, by_wrist)
        return "approach"

    @state("grasp", timeout=15, on_error="recover")
    def approach(self) -> str:
        pick.approach(
            self.station, self.transfer.candidate.arm, self.transfer.candidate.grasp, self.target
        )
        return "grasp"

    @state("lift", timeout=10, on_error="recover")
    def grasp(self) -> str:
        pick.close(
            self.station, self.transfer.candidate.arm, self.transfer.candidate.grasp, self.target
        )
        return "lift"

    @state("carry", timeout=15, on_error="recover")
    def lift(self) -> str:
        pick.lift(self.station, self.station.held)
        pick.look_at_hold(self.station, self.station.held)
        return "carry"

    @state("lower", timeout=40, on_error="recover")
    def carry(self) -> str:
        assert self.transfer.place and self.transfer.goal
        goals = [self.transfer.goal, *self.goals]
        self.chosen = place.carry(self.station, self.station.held, goals, self.transfer.place.at)
        return "lower"

    @state("release", timeout=20, on_error="recover")
    def lower(self) -> str:
        if isinstance(self.goal, Onto):
            support = look.instances(self.station, self.goal.name, self.chosen.position.tolist())[0]
            if pick.has_moved(support, look.still_there(self.station, support)):
                raise TaskError(Reason.TARGET_LOST, f"The {support.name} has been moved.")
        place.lower(self.station, self.station.held, self.chosen)
        return "release"

    @state("retreat", timeout=10)
    def release(self) -> str:
        self.target = place.release(self.station, self.station.held, self.chosen)
        self._near = self.target.pose.position.tolist()
        return "retreat"

    @state("confirm", timeout=40)
    def retreat(self) -> str:
        candidate = self.transfer.candidate
        pick.withdraw(self.station, candidate.arm, candidate.grasp, self.target)
        return "confirm"

    @state(DONE, timeout=40, on_error="recover")
    def confirm(self) -> str:
        """From the wrist, if the waist camera cannot see the goal."""
        station, arm = self.station, self.transfer.candidate.arm
        by_waist = look.waist_shows(station, self.target)
        seen = None if by_waist else look.from_wrist(station, arm, self.target)
        pick.park(station, arm)
        if seen:
            station.update(self.target, seen := look.settled(station, seen))
        self.target = seen or look.still_there(station, self.target)
        miss = self.target.pose.distance_to(self.chosen)
        turn = self.target.known.nearest_alike(self.target.pose, self.chosen).angle_to(self.chosen)
        report = (
            f"the {self.name} is {miss * 1000:.0f} mm and {np.degrees(turn):.0f}° from its goal"
        )
        distance, angle = _CLOSE_ENOUGH.get(type(self.goal), _CLOSE_ENOUGH[OnTable])
        if miss > distance or turn > angle:
            raise TaskError(Reason.MISPLACED, f"The camera says that {report}.")
        station.note(report)
        return DONE

    @state("look", timeout=120)
    def recover(self) -> str:
        station, candidate = self.station, self.transfer.candidate
        if station.hold:
            place.put_back(station, self.target.pose, self.transfer.pick.at)
        else:
            pick.clear_off(station, candidate.arm, candidate.grasp, self.target)
        if self.failures[-1].reason is Reason.GOAL_BLOCKED:
            raise self.failures[-1]
        self.give_up_if_spent()
        return "look"

    def _can_pick(self, target: Estimate) -> bool:
        with unless_impossible():
            return bool(pick.search(self.station, target, (), self.station.surroundings))
        return False
