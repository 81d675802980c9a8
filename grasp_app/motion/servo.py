"""Steers the tool after a moving goal, one tick at a time."""

from collections import deque

import numpy as np
import ruckig

from grasp_app.geometry import Array, Pose
from grasp_app.motion.executor import Executor
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.robot.interfaces import TICK
from grasp_app.robot.kinematics import LIMIT_MARGIN
from grasp_app.robot.model import ArmModel

_GAIN = 8.0  # Per second. More would pass the tracker's noise on to the arm.
_MAX_TURN_RATE = 1.2  # rad/s of the tool, which is faster than a person turns a leader.
_MAX_JOINT_SPEED = 1.0  # rad/s, from which it stops in under 0.2 s.
_NEAR_SINGULAR = 0.06  # The Jacobian is damped where its smallest singular value is below this.
_LIMIT_APPROACH = 3.0  # Per second: a joint's speed, as a share of the way left to its limit.
_HEADROOM = 0.95  # Share of each limit that it aims for, so that rounding never passes one.


class Servo:
    """Steers within the limits of speed, acceleration and jerk. It takes a step only if the gate
    would also let it brake to rest from there, and otherwise it brakes."""

    def __init__(self, executor: Executor, arm: ArmModel, acceleration: float = np.inf) -> None:
        """With a lower `acceleration` (rad/s²) it steers more softly, but brakes just as hard."""
        self._acceleration = acceleration
        self._executor, self._arm, self._kinematics = executor, arm.name, arm.kinematics
        self._posture, self._resting_force = executor.setpoint(arm.name), executor.force(arm.name)
        self._rest = np.zeros(arm.tool_frame)
        self._state = np.array([self._posture, self._rest, self._rest])
        self._braking: deque[Array] = deque()
        self._generator = ruckig.Ruckig(arm.tool_frame)
        self.objection: str | None = None
        """The gate gave this reason for refusing the last step."""

    @property
    def tool(self) -> Pose:
        """`base_from_tool`, as commanded."""
        return self._kinematics.forward(self._state[0])

    def towards(self, scene: PlanningScene, goal: Pose, velocity: Array | None = None) -> None:
        """Moves for one tick. `velocity` is the goal's own, as a step of `Pose.nudged` a second."""
        if self._executor.guard.alarm:
            self.stop(scene)
            self._executor.guard.wait_until_clear()
        twist = _GAIN * self.tool.step_to(goal) + (0 if velocity is None else velocity)
        speeds = np.linalg.norm(twist.reshape(2, 3), axis=1)
        twist /= max(1.0, *(speeds / (_HEADROOM * scene.settings.tool_speed, _MAX_TURN_RATE)))
        hardest = scene.settings.servo_acceleration
        wanted = self._joint_speeds(scene, twist)
        step = self._profile(scene, self._state, wanted, min(self._acceleration, hardest))
        braking = self._profile(scene, np.array(step.at_time(TICK)), self._rest, hardest)
        times = np.arange(0, braking.duration + 2 * TICK, TICK)
        self._tick(scene, np.array([braking.at_time(time) for time in times]))

    def stop(self, scene: PlanningScene) -> None:
        """Brakes to rest, in the way that the gate passed with the last step."""
        while self._braking:
            self._tick(scene, None)

    def _tick(self, scene: PlanningScene, states: Array | None) -> None:
        """`states` are the joints' angles, speeds and accelerations at each tick until rest."""
        trajectory = None if states is None else states[:, 0]
        try:
            self.objection = self._executor.stream(scene, trajectory, self._resting_force)
        except BaseException:
            self._braking.clear()
            self._state = np.array([self._executor.setpoint(self._arm), self._rest, self._rest])
            raise
        if states is not None and not self.objection:
            # The gate reads the arm's speed from the last two setpoints, so two must be alike.
            self._braking = deque([*states, states[-1]])
        if self._braking:
            self._state = self._braking.popleft()

    def _joint_speeds(self, scene: PlanningScene, twist: Array) -> Array:
        joints, kinematics = self._state[0], self._kinematics
        jacobian = kinematics.jacobian(joints)
        left, sizes, right = np.linalg.svd(jacobian, full_matrices=False)
        inverse = right.T * (sizes / np.maximum(sizes, _NEAR_SINGULAR) ** 2) @ left.T
        lean = 0.5 * (self._posture - joints)
        speeds = inverse @ twist + lean - right.T @ (right @ lean)
        room = (
            np.where(speeds > 0, kinematics.upper - joints, joints - kinematics.lower)
            - LIMIT_MARGIN
        )
        allowed = np.minimum(
            _HEADROOM * kinematics.speeds * scene.settings.joint_speed_ratio, _MAX_JOINT_SPEED
        )
        allowed = np.clip(_LIMIT_APPROACH * room, 1e-6, allowed)
        # Slower, but on course.
        return np.asarray(speeds / max(1.0, (np.abs(speeds) / allowed).max()))

    def _profile(
        self, scene: PlanningScene, state: Array, speeds: Array, acceleration: float
    ) -> ruckig.Trajectory:
        request, profile = ruckig.InputParameter(len(speeds)), ruckig.Trajectory(len(speeds))
        request.control_interface = ruckig.ControlInterface.Velocity
        # Joints that change speed each in its own time would swing the tool past its speed limit.
        request.synchronization = ruckig.Synchronization.Phase
        request.current_position, request.current_velocity, request.current_acceleration = (
            state.tolist()
        )
        request.target_velocity = speeds.tolist()
        request.max_acceleration = [_HEADROOM * acceleration] * len(speeds)
        request.max_jerk = [_HEADROOM * scene.settings.servo_jerk] * len(speeds)
        self._generator.calculate(request, profile)
        return profile
