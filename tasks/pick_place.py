"""Picks an object up, and puts it on the table, on another object, in a bin or at a pose."""

from collections.abc import Sequence

from grasp_app.errors import IMPOSSIBLE, Reason, TaskError, unless_impossible
from grasp_app.geometry import Pose
from grasp_app.grasping.placements import Goal, OnTable, Onto
from grasp_app.grasping.ranking import Transfer
from grasp_app.objects.catalogue import heading
from grasp_app.objects.measured import UNKNOWN_THING
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Grasp
from grasp_app.robot.model import ArmModel
from grasp_app.world.state import Hold
from tasks.machine import DONE, Task, state
from tasks.session import Session
from tasks.skills import look, pick, place, things
from tasks.skills.goals import free_of_others, free_spots

_MAX_REPLANS = 5  # For an object that someone keeps moving. They do not count as attempts.


class PickPlace(Task):
    """Its states are the steps of `pick.fetch` and `place.put_down`, one each."""

    RETRIED = Task.RETRIED | set(IMPOSSIBLE)  # Whatever it holds is put back first.

    target: Estimate
    transfer: Transfer
    goals: list[Pose]
    chosen: Pose
    _hold: Hold

    def __init__(
        self,
        station: Session,
        name: str,
        goal: Goal | None = None,
        near: Sequence[float] | None = None,
    ) -> None:
        """With no goal it chooses a free spot. `near` is an x and y that picks among copies."""
        super().__init__(station, name)
        self.goal, self._near, self._replans = goal, near, 0

    @state("plan", timeout=20)
    def look(self) -> str:
        look.say_what_is_seen(self.station, look.survey(self.station))
        look.search_for(self.station, self.name)
        if isinstance(self.goal, Onto):
            look.search_for(self.station, self.goal.name)
        return "plan"

    @state("reach", timeout=30)
    def plan(self) -> str:
        station, failures = self.station, []
        for target in look.instances(station, self.name, self._near):
            for goal in [self.goal] if self.goal else free_spots(station, target):
                try:
                    poses = place.goal_poses(station, target, goal)
                    self.goals = free_of_others(station, target, poses)
                    self.transfer = pick.plan(station, target, self.goals)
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
        try:
            self.target = pick.align(self.station, *self._arm_and_grasp, self.target)
        except pick.MovedError:
            self._replans += 1
            if self._replans > _MAX_REPLANS:
                raise
            self.station.note(f"the {self.name} has moved")
            with self.station.off_the_clock():
                pick.clear_off(self.station, *self._arm_and_grasp)
                look.survey(self.station)
            return "plan"
        return "approach"

    @state("grasp", timeout=15, on_error="recover")
    def approach(self) -> str:
        pick.approach(self.station, *self._arm_and_grasp, self.target)
        return "grasp"

    @state("lift", timeout=10, on_error="recover")
    def grasp(self) -> str:
        pick.close(self.station, *self._arm_and_grasp, self.target)
        return "lift"

    @state("carry", timeout=15, on_error="recover")
    def lift(self) -> str:
        pick.lift(self.station, self.station.held)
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
        self._hold = self.station.held
        self.target = place.release(self.station, self._hold, self.chosen)
        self._near = self.target.pose.position.tolist()
        return "retreat"

    @state("confirm", timeout=40)
    def retreat(self) -> str:
        pick.withdraw(self.station, *self._arm_and_grasp, self.target)
        return "confirm"

    @state(DONE, timeout=40, on_error="recover")
    def confirm(self) -> str:
        tolerance = place.tolerance_of(self.goal)
        self.target = place.confirm(self.station, self._hold, self.target, self.chosen, tolerance)
        return DONE

    @state("look", timeout=120)
    def recover(self) -> str:
        if self.station.hold:
            place.put_back(self.station, self.target.pose, self.transfer.pick.at)
        else:
            pick.clear_off(self.station, *self._arm_and_grasp)
        if self.failures[-1].reason is Reason.GOAL_BLOCKED:
            raise self.failures[-1]
        self.give_up_if_spent()
        return "look"

    @property
    def _arm_and_grasp(self) -> tuple[ArmModel, Grasp]:
        return self.transfer.candidate.arm, self.transfer.candidate.grasp

    def _can_pick(self, target: Estimate) -> bool:
        scenes = pick.scenes_without(self.station, target)
        with unless_impossible():
            return bool(pick.search(self.station, target, (), scenes))
        return False


class PickPlaceUnknown(PickPlace):
    """It first measures the thing that stands nearest to an x and y, which it was never taught."""

    def __init__(self, station: Session, goal: Goal | None, near: Sequence[float]) -> None:
        super().__init__(station, UNKNOWN_THING, goal, near)

    def look(self) -> str:
        assert self._near
        look.survey(self.station, only_printed=True)
        things.measure_one(self.station, self._near)
        return "plan"
