"""Picks an object up, and puts it on a surface or another object, in a bin or at a pose."""

from collections.abc import Sequence
from dataclasses import replace

from grasp_app.errors import IMPOSSIBLE, Reason, TaskError, unless_impossible
from grasp_app.geometry import Pose
from grasp_app.grasping.goals import Goal, OnTable, Onto, keeping_stance, stood_up
from grasp_app.grasping.sequences import Move, way_of
from grasp_app.grasping.support import can_roll
from grasp_app.grasping.transfers import Transfer
from grasp_app.objects.measured import UNKNOWN_THING
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Grasp
from grasp_app.robot.model import ArmModel
from grasp_app.world.state import Hold
from tasks.machine import DONE, Task, state
from tasks.session import Session
from tasks.skills import look, pick, place, search, things
from tasks.skills.goals import GoalUnseenError, free_of_others, free_spots
from tasks.skills.moves import MAX_MOVES, Mover

_MAX_REPLANS = 5  # For an object that someone keeps moving. They do not count as attempts.
_SPOTS_TRIED = 3  # With no goal given. Each may take seconds to plan for.


class PickPlace(Task):
    """Its states from `reach` to `confirm` are the steps of `pick.fetch` and `place.put_down`."""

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
        upright: bool = False,
    ) -> None:
        """With no goal it chooses a free spot, where the object ends standing if `upright`. `near`
        is an x and y that picks among copies."""
        super().__init__(station, name)
        self.goal, self._near, self._upright = goal, near, upright
        self._mover, self._replans, self._moves = Mover(station), 0, 0
        self._first_move: Move | None = None
        self._given_up: TaskError | None = None

    @state("plan", timeout=20)
    def look(self) -> str:
        look.say_what_is_seen(self.station, look.survey(self.station, remember=self._moves > 0))
        search.search_for(self.station, self.name)
        if isinstance(self.goal, Onto):
            search.search_for(self.station, self.goal.name)
        return "plan"

    @state("reach", "make_way", "put_back", timeout=60)
    def plan(self) -> str:
        try:
            first, *later = self._moves_to_goal()
            if later and self._moves >= MAX_MOVES:
                raise TaskError(
                    Reason.NO_PLAN, f"{MAX_MOVES} moves have not freed the {self.name}."
                )
        except TaskError as error:
            if error.reason not in (*IMPOSSIBLE, Reason.NOT_DETECTED):
                raise
            return self._give_up(error)
        self._first_move = first if later and self.station.may_move else None
        self.transfer = first.transfer
        return "make_way" if self._first_move else "reach"

    @state("look", timeout=180, on_error="recover")
    def make_way(self) -> str:
        """Parks a neighbour, pushes the object clear, or sets it down to be regrasped."""
        assert self._first_move
        self._moves += 1
        moved = self._mover.make(self._first_move)
        if self._first_move.thing is self.target:
            self._near = moved.pose.position.tolist()
        return "look"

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
                look.survey(self.station, remember=self._moves > 0)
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
        pick.lift(self.station, self.station.held, self.transfer.goal)
        return "carry"

    @state("lower", timeout=40, on_error="recover")
    def carry(self) -> str:
        assert self.transfer.place and self.transfer.goal
        goals = [self.transfer.goal, *self.goals]
        self.chosen = place.carry(self.station, self.station.held, goals, self.transfer.place.at)
        return "lower"

    @state("release", timeout=30, on_error="recover")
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

    @state(DONE, "put_back", timeout=40, on_error="recover")
    def confirm(self) -> str:
        tolerance = place.tolerance_of(self.goal)
        self.target = place.confirm(self.station, self._hold, self.target, self.chosen, tolerance)
        return "put_back" if self._mover.has_moved_any_aside else DONE

    @state(DONE, timeout=MAX_MOVES * 120)
    def put_back(self) -> str:
        """Returns the neighbours that it has parked, whether or not the object got to its goal."""
        shortfall = self._mover.put_all_back()
        if failure := self._given_up or shortfall:
            said = [self._given_up or f"The {self.name} is at its goal.", shortfall]
            raise TaskError(failure.reason, " ".join(map(str, filter(None, said))))
        return DONE

    @state("look", "put_back", timeout=120)
    def recover(self) -> str:
        failure = self.failures[-1]
        if self._first_move:
            self._mover.recover()
        elif self.station.hold:
            place.put_back(self.station, self.target.pose, self.transfer.pick.at)
        else:
            pick.clear_off(self.station, *self._arm_and_grasp)
        has_rolled = failure.reason is Reason.MISPLACED and can_roll(self.target)
        if has_rolled and isinstance(self.goal, OnTable):
            self.goal = self.chosen  # Otherwise it would keep the spin that it has rolled to.
        is_blocked = failure.reason is Reason.GOAL_BLOCKED and not self._first_move
        is_blocked &= not isinstance(failure, GoalUnseenError)
        if is_blocked or len(self.failures) >= self.station.settings.tasks.attempts:
            return self._give_up(failure)
        return "look"

    @property
    def _arm_and_grasp(self) -> tuple[ArmModel, Grasp]:
        return self.transfer.candidate.arm, self.transfer.candidate.grasp

    def _give_up(self, failure: TaskError) -> str:
        if not self._mover.has_moved_any_aside:
            raise failure
        self._given_up = failure
        return "put_back"

    def _moves_to_goal(self) -> list[Move]:
        """Chooses the copy and the goal. Any that one move will do for comes first."""
        choices = [
            (target, goal)
            for target in look.instances(self.station, self.name, self._near)
            for goal in ([self.goal] if self.goal else self._free_spots(target))
        ]
        for target, goal in choices if len(choices) > 1 else ():
            with unless_impossible():
                move = self._mover.straight(target, self._poses(target, goal))
                self._choose(target, goal, [move])
                return [move]
        moves = self._mover.plan(choices[0][0], self._poses(*choices[0]))
        self._choose(*choices[0], moves)
        return moves

    def _poses(self, target: Estimate, goal: Goal) -> list[Pose]:
        self.goals = free_of_others(
            self.station, target, place.goal_poses(self.station, target, goal)
        )
        return self.goals

    def _choose(self, target: Estimate, goal: Goal, moves: Sequence[Move]) -> None:
        """Keeps to this copy and this goal in all later plans. Its stance is fixed only once the
        object itself is to move, since it is seen best with its neighbours gone."""
        if moves[0].thing is target:
            goal = keeping_stance(goal, way_of(target, moves))
        self.target, self.goal, self._near = target, goal, target.pose.position.tolist()

    def _free_spots(self, target: Estimate) -> list[Goal]:
        spots = free_spots(self.station, target)[:_SPOTS_TRIED]
        return [stood_up(replace(spot, yaw=None)) if self._upright else spot for spot in spots]


class PickPlaceUnknown(PickPlace):
    """It first measures the thing that stands nearest to an x and y, which it was never taught."""

    def __init__(self, station: Session, goal: Goal | None, near: Sequence[float]) -> None:
        super().__init__(station, UNKNOWN_THING, goal, near)

    def look(self) -> str:
        assert self._near
        has_moved_on = self._moves > 0 and self._first_move is not None
        look.survey(self.station, remember=has_moved_on, only_printed=True)
        if not any(thing.known.is_measured for thing in self.station.objects):
            things.measure_one(self.station, self._near)
        return "plan"
