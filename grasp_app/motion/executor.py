"""Streams gated setpoints to the robot, and watches the arm while it moves."""

from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array
from grasp_app.motion import gate
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.motion.readings import CheckedRobot
from grasp_app.robot.interfaces import TICK, ArmState, Clock, Robot, T, Work
from grasp_app.settings import ARMS, Arm

_FORCE_READINGS = 8
_STILL_READINGS, _STILL = 10, 0.0012
"""An arm is still when the means of so many readings, and of as many before, differ by under so
many radians. A real Baxter's own speeds are too noisy to tell."""
_ARRIVED = 0.03  # rad
_SETTLE_TIME, _GRIPPER_TIME = 2.0, 3.0
_BRAKING_TIME = 0.25  # s in which an arm comes to rest along its path, for the guard.
_CURRENT = 0.1  # s: an older reading does not say where a moving arm is.


class Until(Protocol):
    def __call__(self, state: ArmState, push: Array) -> bool:
        """Whether to stop early. `push` is the change in the force since the motion began."""


class Guard:
    """Says when no arm may move. This one never does, and a task puts its own in its place."""

    pace = 1.0
    """The share of their planned speed at which motions run."""

    @property
    def alarm(self) -> str | None:
        return None

    def wait_until_clear(self) -> None:
        """With the arms at rest. Raises TaskError if the alarm does not end."""

    def latest(self, around: PlanningScene) -> PlanningScene:
        """With all that has been seen since they were put together."""
        return around

    def relieved(self) -> AbstractContextManager[None]:
        """For as long as a person is expected, and something else watches them."""
        return nullcontext()


class BlockedError(TaskError):
    """Something came into a motion's way after it was planned."""


class Executor:
    """The only thing that commands the robot."""

    def __init__(self, robot: Robot, clock: Clock) -> None:
        self.robot, self.clock, self.guard = CheckedRobot(robot, clock), clock, Guard()
        self._sent = {arm: np.tile(robot.state(arm).joints, (2, 1)) for arm in ARMS}
        self._forces: dict[Arm, deque[Array]] = {arm: deque(maxlen=_FORCE_READINGS) for arm in ARMS}
        self.watchers: list[Callable[[], None]] = []
        """Called on every tick. One may raise TaskError to stop the arm."""
        self.on_plan: Callable[[Arm, Array], None] = lambda arm, trajectory: None

    def setpoint(self, arm: Arm) -> Array:
        return np.asarray(self._sent[arm][-1])

    def force(self, arm: Arm) -> Array:
        """Averaged over the last few ticks."""
        while len(self._forces[arm]) < _FORCE_READINGS:
            self.tick()
        return np.asarray(np.mean(self._forces[arm], axis=0))

    def tick(self) -> None:
        self.clock.sleep(TICK)
        for arm in ARMS:
            self._forces[arm].append(self.robot.state(arm).force)
        for watcher in self.watchers:
            watcher()

    def wait(self, seconds: float) -> None:
        for _ in range(round(seconds / TICK)):
            self.tick()

    def compute(self, kind: Work, work: Callable[[], T]) -> T:
        """Waits for a computation on the backend's clock, still watching."""
        poll = self.clock.start(kind, work)
        while not (finished := poll()):
            self.tick()
        return finished[0]

    def objection(self, around: PlanningScene, trajectory: Array) -> str | None:
        arm = around.arm.name
        setpoints, state = np.vstack([self._sent[arm], trajectory]), self.robot.state(arm)
        return gate.objection(setpoints, self.guard.latest(around), state, self.clock.now())

    def run(self, around: PlanningScene, trajectory: Array, until: Until | None = None) -> bool:
        """Moves, and waits for the arm to be still. True if `until` cut the motion short.

        At the guard's alarm the arm brakes along its path, and goes on only if the rest is free.
        """
        arm, last = around.arm.name, len(trajectory) - 1
        self.wait(_FORCE_READINGS * TICK)
        self._await_guard(around, trajectory)
        self.check_readings(around)
        resting_force = self.force(arm)
        if reason := self.objection(around, trajectory):
            raise TaskError(Reason.UNSAFE_MOTION, f"The safety gate refused a motion: {reason}.")
        self.on_plan(arm, trajectory)
        place, rate = -1.0, 1.0
        try:
            while place < last:
                change = TICK / _BRAKING_TIME * (-1 if self.guard.alarm else 1)
                rate = min(max(rate + change, 0.0), self.guard.pace)
                place = min(max(place + rate, 0.0), last)
                row, share = min(int(place), last - 1), place - min(int(place), last - 1)
                joints = (1 - share) * trajectory[row] + share * trajectory[row + 1]
                state = self.send(around, joints, resting_force)
                if until and until(state, self.force(arm) - resting_force):
                    self.halt(arm)
                    self._settle(around)
                    return True
                if rate == 0:
                    self._await_guard(around, trajectory[row:])
                    resting_force = self.force(arm)
            self._sent[arm][0] = self._sent[arm][1]
            self._settle(around)
        except BaseException:
            self.halt(arm)
            raise
        return False

    def halt(self, arm: Arm) -> None:
        """Holds the arm where it is or, if that is not known, where it was last sent. The gripper
        keeps what it has."""
        state = self.robot.state(arm)
        joints = state.joints if self._is_current(state) else self.setpoint(arm)
        for _ in range(2):  # Two alike say that the arm is meant to be at rest.
            self.robot.command(arm, joints)
        self._sent[arm][:] = joints

    def check_readings(self, around: PlanningScene) -> None:
        if fault := self.robot.staleness(around.arm.name, around.settings.max_state_age):
            raise TaskError(Reason.STOPPED, fault)

    def set_gripper(self, arm: Arm, opening: float) -> ArmState:
        self.robot.set_gripper(arm, opening)
        deadline = self.clock.now() + _GRIPPER_TIME
        self.wait(0.1)
        while self.robot.state(arm).gripper_moving:
            if self.clock.now() > deadline:
                raise TaskError(Reason.TIMEOUT, f"The {arm} gripper did not finish moving.")
            self.tick()
        self.wait(2 * TICK)  # For the median of three readings to catch up.
        return self.robot.state(arm)

    def send(self, around: PlanningScene, joints: Array, resting_force: Array) -> ArmState:
        """One tick of a motion that the gate has passed."""
        arm, settings = around.arm.name, around.settings
        self.robot.command(arm, joints)
        self._sent[arm] = np.array([self._sent[arm][1], joints])
        self.tick()
        state = self.robot.state(arm)
        self.check_readings(around)
        if (push := np.linalg.norm(self.force(arm) - resting_force)) > settings.collision_force:
            raise TaskError(Reason.COLLISION, f"The {arm} hand met {push:.0f} N, and stopped.")
        is_behind = np.abs(state.joints - joints).max() > settings.max_joint_error
        if is_behind and self._is_current(state):
            raise TaskError(Reason.COLLISION, f"Something blocks the {arm} arm; it stopped.")
        return state

    def _is_current(self, state: ArmState) -> bool:
        return self.clock.now() - state.time < _CURRENT

    def _await_guard(self, around: PlanningScene, path: Array) -> None:
        self.guard.wait_until_clear()
        if (latest := self.guard.latest(around)) is not around and (
            obstruction := latest.obstruction(path)
        ):
            raise BlockedError(Reason.NO_PLAN, f"The table has changed, and {obstruction}.")

    def _settle(self, around: PlanningScene) -> None:
        arm, deadline = around.arm.name, self.clock.now() + _SETTLE_TIME
        readings: deque[Array] = deque(maxlen=2 * _STILL_READINGS)
        while self.clock.now() < deadline:
            self.tick()
            self.check_readings(around)
            readings.append(self.robot.state(arm).joints)
            if len(readings) == readings.maxlen:
                before, now = np.reshape(readings, (2, _STILL_READINGS, -1)).mean(axis=1)
                arrived = np.abs(now - self.setpoint(arm)).max() < _ARRIVED
                if arrived and np.abs(now - before).max() < _STILL:
                    return
        raise TaskError(Reason.COLLISION, f"The {arm} arm did not come to rest where it was sent.")
