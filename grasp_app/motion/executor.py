"""Streams gated setpoints to the robot, and watches the arm while it moves."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array
from grasp_app.motion import gate
from grasp_app.motion.collisions import Surroundings
from grasp_app.robot.interfaces import TICK, ArmState, Clock, Robot, T, Work
from grasp_app.settings import ARMS, Arm

_FORCE_READINGS = 8
_STILL_SPEED = 0.01  # rad/s
_ARRIVED = 0.03  # rad
_SETTLE_TIME, _GRIPPER_TIME = 2.0, 3.0


class Until(Protocol):
    def __call__(self, state: ArmState, push: Array) -> bool:
        """Whether to stop early. `push` is the change in the force since the motion began."""


class Executor:
    """The only thing that commands the robot."""

    def __init__(self, robot: Robot, clock: Clock) -> None:
        self.robot, self.clock = robot, clock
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

    def objection(self, around: Surroundings, trajectory: Array) -> str | None:
        arm = around.arm.name
        setpoints, state = np.vstack([self._sent[arm], trajectory]), self.robot.state(arm)
        return gate.objection(setpoints, around, state, self.clock.now())

    def run(self, around: Surroundings, trajectory: Array, until: Until | None = None) -> bool:
        """Moves, and waits for the arm to be still. True if `until` cut the motion short."""
        arm = around.arm.name
        self.wait(_FORCE_READINGS * TICK)
        resting_force = self.force(arm)
        if reason := self.objection(around, trajectory):
            raise TaskError(Reason.UNSAFE_MOTION, f"The safety gate refused a motion: {reason}.")
        self.on_plan(arm, trajectory)
        try:
            for joints in trajectory:
                state = self.send(around, joints, resting_force)
                if until and until(state, self.force(arm) - resting_force):
                    self.halt(arm)
                    self._settle(arm)
                    return True
            self._sent[arm][0] = self._sent[arm][1]
            self._settle(arm)
        except BaseException:
            self.halt(arm)
            raise
        return False

    def halt(self, arm: Arm) -> None:
        """Holds the arm where it is. The gripper keeps what it has."""
        joints = self.robot.state(arm).joints
        for _ in range(2):  # Two alike say that the arm is meant to be at rest.
            self.robot.command(arm, joints)
        self._sent[arm][:] = joints

    def set_gripper(self, arm: Arm, opening: float) -> ArmState:
        self.robot.set_gripper(arm, opening)
        deadline = self.clock.now() + _GRIPPER_TIME
        self.wait(0.1)
        while (state := self.robot.state(arm)).gripper_moving:
            if self.clock.now() > deadline:
                raise TaskError(Reason.TIMEOUT, f"The {arm} gripper did not finish moving.")
            self.tick()
        return state

    def send(self, around: Surroundings, joints: Array, resting_force: Array) -> ArmState:
        """One tick of a motion that the gate has passed."""
        arm, settings = around.arm.name, around.settings
        self.robot.command(arm, joints)
        self._sent[arm] = np.array([self._sent[arm][1], joints])
        self.tick()
        state = self.robot.state(arm)
        if self.clock.now() - state.time > settings.max_state_age:
            raise TaskError(Reason.STOPPED, f"The {arm} arm's joint readings stopped arriving.")
        if (push := np.linalg.norm(self.force(arm) - resting_force)) > settings.collision_force:
            raise TaskError(Reason.COLLISION, f"The {arm} hand met {push:.0f} N, and stopped.")
        if np.abs(state.joints - joints).max() > settings.max_joint_error:
            raise TaskError(Reason.COLLISION, f"Something blocks the {arm} arm; it stopped.")
        return state

    def _settle(self, arm: Arm) -> None:
        deadline = self.clock.now() + _SETTLE_TIME
        while self.clock.now() < deadline:
            self.tick()
            state = self.robot.state(arm)
            arrived = np.abs(state.joints - self.setpoint(arm)).max() < _ARRIVED
            if arrived and np.abs(state.velocities).max() < _STILL_SPEED:
                return
        raise TaskError(Reason.COLLISION, f"The {arm} arm did not come to rest where it was sent.")
