"""Picks an object up, and puts it on the table, on another object, in a bin or at a pose."""

from collections.abc import Sequence

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.grasping.placements import Goal, Into, OnTable
from grasp_app.grasping.ranking import Transfer
from grasp_app.objects import heading
from grasp_app.perception.estimates import Estimate
from tasks.machine import DONE, Task, state
from tasks.skills import look, pick, place
from tasks.station import Station

_CLOSE_ENOUGH, _SQUARE_ENOUGH = 0.012, np.radians(8)
_MAX_REPLANS = 5


class PickPlace(Task):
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

    @state("plan", timeout=10)
    def look(self) -> str:
        found = look.survey(self.station)
        self.station.note("sees " + (", ".join(sorted(e.name for e in found)) or "nothing"))
        return "plan"

    @state("reach", timeout=30)
    def plan(self) -> str:
        failures = []
        for target in look.instances(self.station, self.name, self._near):
            for goal in [self.goal] if self.goal else place.free_spots(self.station, target):
                try:
                    self.goals = place.free_of_others(
                        self.station, target, place.goal_poses(self.station, target, goal)
                    )
                    self.transfer = pick.plan(self.station, target, self.goals)
                except TaskError as error:
                    failures.append(error)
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
        place.lower(self.station, self.station.held, self.chosen)
        return "release"

    @state("retreat", timeout=10)
    def release(self) -> str:
        self.target = place.release(self.station, self.station.held, self.chosen)
        self._near = self.target.pose.position.tolist()
        return "retreat"

    @state("confirm", timeout=40)
    def retreat(self) -> str:
        self._clear_off()
        return "confirm"

    @state(DONE, timeout=10, on_error="recover")
    def confirm(self) -> str:
        expected = self.target
        self.target = look.still_there(self.station, expected)
        miss = np.linalg.norm((self.target.pose.position - self.chosen.position)[:2])
        turn = self.target.known.nearest_alike(self.target.pose, self.chosen).angle_to(self.chosen)
        report = (
            f"the {self.name} is {miss * 1000:.0f} mm and {np.degrees(turn):.0f}° from its goal"
        )
        slack = 3 if isinstance(self.goal, Into) else 1
        if miss > slack * _CLOSE_ENOUGH or turn > slack * _SQUARE_ENOUGH:
            raise TaskError(Reason.MISPLACED, f"The camera says that {report}.")
        self.station.note(report)
        return DONE

    @state("look", timeout=60)
    def recover(self) -> str:
        if self.station.hold:  # Opening the hand here would drop it.
            raise self.failures[-1]
        self._clear_off()
        self.give_up_if_spent()
        return "look"

    def _clear_off(self) -> None:
        arm, grasp = self.transfer.candidate.arm, self.transfer.candidate.grasp
        pick.withdraw(self.station, arm, grasp, self.target)
        pick.park(self.station, arm)
