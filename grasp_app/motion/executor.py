"""Streams gated setpoints to the robot, and watches the arm while it moves."""

from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array
from grasp_app.motion.gate import Gate
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.motion.readings import Readings
from grasp_app.robot.interfaces import TICK, ArmState, Clock, Robot, T, Work
from grasp_app.settings.layers import Settings
from grasp_app.settings.robot import Arm
from grasp_app.world.state import WorldState

_FORCE_READINGS = 8  # Their mean has a third of the noise of one, and lags by only 40 ms.
# An arm is still when the means of two runs of so many readings differ by under so many radians.
# The speeds that real arms report can be too noisy to tell.
_STILL_READINGS, _STILL = 10, 0.0012
_ARRIVED = 0.03  # rad from its setpoint, within which a compliant arm has arrived.
_SETTLE_TIME = 2.0  # s. An arm that has not come to rest by then is pressing on something.
_GRIPPER_TIME = 3.0  # s. The slowest fingers take about half of that.
_THERE = 0.05  # Of the fingers' travel. A real gripper reads 0.97 when it is open.
_BRAKING_TIME = 0.25  # s in which an arm comes to rest along its path, at the guard's alarm.
# An arm that has crept by under so many radians in so many ticks is stopped by sending it back to
# where it was sent then. That is just short of what it has met, despite its lag and the sensor's.
_CREEP, _RECOIL = 0.012, 18
_CURRENT = 0.1  # s. An older reading does not say where a moving arm is.


class Until(Protocol):
    def __call__(self, state: ArmState, push: Array) -> bool:
        """Says whether to stop early. `push` is the change in the force since the motion began."""


class Guard:
    """Says when no arm may move. This one never does, as suits a calibration on a cleared table."""

    pace = 1.0
    """Motions run at this share of their planned speed."""

    @property
    def alarm(self) -> str | None:
        return None

    def wait_until_clear(self) -> None:
        """Waits, with the arms at rest, for the alarm to end. Raises TaskError if it does not."""

    def relieved(self) -> AbstractContextManager[None]:
        """Stands the guard down while a person is expected, and something else watches them."""
        return nullcontext()


class BlockedError(TaskError):
    """Something came into a motion's way after it was planned."""


class Executor:
    """Nothing else commands the robot."""

    def __init__(self, robot: Robot, clock: Clock, world: WorldState, settings: Settings) -> None:
        self._robot, self._world, self.clock, arms = robot, world, clock, settings.robot.arms
        self.readings = Readings(robot, clock, arms)
        self.gate, self.guard = Gate(world, settings, self.readings), Guard()
        self._sent = {arm: np.tile(robot.state(arm).joints, (2, 1)) for arm in arms}
        self._hands = {name: arm.hand for name, arm in arms.items()}
        self._passed = {arm: deque[Array]() for arm in arms}
        self._forces = {arm: deque[Array](maxlen=_FORCE_READINGS) for arm in arms}
        self._joints = {arm: deque[Array](maxlen=2 * _STILL_READINGS) for arm in arms}
        self._grips: dict[Arm, tuple[float, float]] = {}
        self._unsettled: dict[Arm, PlanningScene] = {}
        self.watchers: list[Callable[[], None]] = []
        """These are called on every tick. One may raise TaskError to stop the arm."""
        self.on_plan: Callable[[Arm, Array], None] = lambda arm, trajectory: None

    def setpoint(self, arm: Arm) -> Array:
        return np.asarray(self._sent[arm][-1])

    def force(self, arm: Arm) -> Array:
        """Gives the force on a hand, averaged over the last few ticks."""
        while len(self._forces[arm]) < _FORCE_READINGS:
            self.tick()
        return np.asarray(np.mean(self._forces[arm], axis=0))

    def tick(self) -> None:
        self.clock.sleep(TICK)
        for arm, forces in self._forces.items():
            forces.append((state := self.readings.state(arm)).force)
            self._joints[arm].append(state.joints)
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

    def run(
        self, scene: PlanningScene, trajectory: Array, until: Until | None = None,
        settle: bool = True,
    ) -> bool:  # fmt: skip
        """Moves, and says whether `until` cut the motion short. With `settle` it then waits for
        the arm to be still, and otherwise leaves that to `come_to_rest`.

        At the guard's alarm the arm brakes along its path, and goes on only if the rest is free.
        """
        arm, last = scene.arm.name, len(trajectory) - 1
        for other in [name for name in self._unsettled if name != arm]:
            self.come_to_rest(other)
        self.gate.forget()
        self._await_guard(scene, trajectory)
        self.check_readings(scene)
        resting_force = self.force(arm)
        if reason := self._objection(scene, trajectory):
            raise TaskError(Reason.UNSAFE_MOTION, f"The safety gate refused a motion: {reason}.")
        self.on_plan(arm, trajectory)
        self._passed[arm].clear()
        place, rate = -1.0, 1.0
        try:
            while place < last:
                change = TICK / _BRAKING_TIME * (-1 if self.guard.alarm else 1)
                rate = min(max(rate + change, 0.0), self.guard.pace)
                place = min(max(place + rate, 0.0), last)
                row, share = min(int(place), last - 1), place - min(int(place), last - 1)
                joints = (1 - share) * trajectory[row] + share * trajectory[row + 1]
                state = self._send(scene, joints, resting_force)
                if until and until(state, self.force(arm) - resting_force):
                    self._stop_short(scene, trajectory[max(row - _RECOIL, 0)])
                    return True
                if rate == 0:
                    self._await_guard(scene, trajectory[row:])
                    resting_force = self.force(arm)
            self._sent[arm][0] = self._sent[arm][1]
        except BaseException:
            self.halt(arm)
            raise
        self._unsettled[arm] = scene
        while len(self._joints[arm]) > _STILL_READINGS // 2:  # A short motion hardly shows in them.
            self._joints[arm].popleft()
        if settle:
            self.come_to_rest(arm)
        return False

    def come_to_rest(self, arm: Arm) -> None:
        """Waits for an arm to be still, if its last motion did not."""
        if scene := self._unsettled.pop(arm, None):
            try:
                self._settle(scene)
            except BaseException:
                self.halt(arm)
                raise

    def stream(
        self, scene: PlanningScene, trajectory: Array | None, resting_force: Array
    ) -> str | None:
        """Moves for one tick, along a trajectory that ends at rest if the gate passes it, and
        otherwise along the last one that it passed. Gives the gate's objection, if any."""
        arm, objection = scene.arm.name, None
        if trajectory is not None and not (objection := self._objection(scene, trajectory)):
            self._passed[arm] = deque(trajectory)
        try:
            joints = self._passed[arm].popleft() if self._passed[arm] else self.setpoint(arm)
            self._send(scene, joints, resting_force)
        except BaseException:
            self.halt(arm)
            raise
        return objection

    def halt(self, arm: Arm) -> None:
        """Holds the arm where it is or, if that is not known, where it was last sent. The gripper
        keeps what it has."""
        state = self.readings.state(arm)
        self._hold(arm, state.joints if self._is_current(state) else self.setpoint(arm))

    def halt_all(self) -> None:
        for arm in self._sent:
            self.halt(arm)

    def check_readings(self, scene: PlanningScene) -> None:
        """Raises TaskError if the arm's readings are too old to move on."""
        max_age = self.gate.enforced(scene).settings.max_state_age
        if fault := self.readings.staleness(scene.arm.name, max_age):
            raise TaskError(Reason.STOPPED, fault)

    def set_gripper(self, arm: Arm, opening: float, squeeze: float = 1.0) -> ArmState:
        """Moves the fingers, waits for them to stop, and gives the arm's state then. They press
        with `squeeze` times their usual force, as far as the hand allows."""
        if objection := self.gate.objection_to_opening(arm, opening):
            raise TaskError(Reason.UNSAFE_MOTION, objection)
        grip, state = (
            (opening, min(squeeze, self._hands[arm].most_squeeze)),
            self.readings.state(arm),
        )
        if opening and self._grips.get(arm) == grip and abs(state.opening - opening) < _THERE:
            return state
        self.come_to_rest(arm)
        self._grips[arm] = grip
        self._robot.set_gripper(arm, *grip)
        self.gate.forget()
        deadline = self.clock.now() + _GRIPPER_TIME
        self.wait(0.1)
        while self.readings.state(arm).gripper_moving:
            if self.clock.now() > deadline:
                raise TaskError(Reason.TIMEOUT, f"The {arm} gripper did not finish moving.")
            self.tick()
        self.wait(2 * TICK)  # For the median of three readings to catch up.
        return self.readings.state(arm)

    def _stop_short(self, scene: PlanningScene, earlier: Array) -> None:
        """Stops at a touch. Held at its noisy readings, a stiff arm might go on pressing."""
        arm = scene.arm.name
        if np.abs(self.setpoint(arm) - earlier).max() < _CREEP:
            self._hold(arm, earlier)
        else:
            self.halt(arm)
        self._joints[arm].clear()
        self._settle(scene)

    def _hold(self, arm: Arm, joints: Array) -> None:
        for _ in range(2):  # Two alike say that the arm is meant to be at rest.
            self._robot.command(arm, joints)
        self._sent[arm][:] = joints
        self._passed[arm].clear()

    def _objection(self, scene: PlanningScene, trajectory: Array) -> str | None:
        setpoints = np.vstack([self._sent[scene.arm.name], trajectory])
        return self.gate.objection(scene, setpoints, self.clock.now())

    def _send(self, scene: PlanningScene, joints: Array, resting_force: Array) -> ArmState:
        """Sends one setpoint that the gate has passed, and checks the arm's response."""
        arm, settings = scene.arm.name, self.gate.enforced(scene).settings
        self._robot.command(arm, joints)
        self._unsettled.pop(arm, None)
        self._sent[arm] = np.array([self._sent[arm][1], joints])
        self.tick()
        state = self.readings.state(arm)
        self.check_readings(scene)
        if (push := np.linalg.norm(self.force(arm) - resting_force)) > settings.collision_force:
            raise TaskError(Reason.COLLISION, f"The {arm} hand met {push:.0f} N, and stopped.")
        is_behind = np.abs(state.joints - joints).max() > settings.max_joint_error
        if is_behind and self._is_current(state):
            raise TaskError(Reason.COLLISION, f"Something blocks the {arm} arm; it stopped.")
        return state

    def _is_current(self, state: ArmState) -> bool:
        return self.clock.now() - state.time < _CURRENT

    def _await_guard(self, scene: PlanningScene, path: Array) -> None:
        self.guard.wait_until_clear()
        has_changed = scene.version != self._world.version
        if has_changed and (obstruction := self.gate.enforced(scene).obstruction(path)):
            raise BlockedError(Reason.NO_PLAN, f"The table has changed, and {obstruction}.")

    def _settle(self, scene: PlanningScene) -> None:
        arm, deadline = scene.arm.name, self.clock.now() + _SETTLE_TIME
        readings = self._joints[arm]
        while self.clock.now() < deadline:
            self.check_readings(scene)
            if len(readings) == readings.maxlen:
                before, now = np.reshape(readings, (2, _STILL_READINGS, -1)).mean(axis=1)
                arrived = np.abs(now - self.setpoint(arm)).max() < _ARRIVED
                if arrived and np.abs(now - before).max() < _STILL:
                    return
            self.tick()
        raise TaskError(Reason.COLLISION, f"The {arm} arm did not come to rest where it was sent.")
