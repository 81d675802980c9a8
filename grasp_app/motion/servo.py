"""Steers the tool after a moving goal, one tick at a time."""

import numpy as np
import ruckig

from grasp_app.geometry import Array, Pose
from grasp_app.motion.executor import Executor
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.robot.arms import ArmModel
from grasp_app.robot.interfaces import TICK
from grasp_app.robot.kinematics import LIMIT_MARGIN

_GAIN = 6.0  # Per second.
_MAX_TURN_RATE = 1.2
_MAX_JOINT_SPEED = 1.0  # rad/s: from this it stops in under 0.2 s.
_NEAR_SINGULAR = 0.06  # The smallest singular value below which it is damped.
_LIMIT_APPROACH = 3.0  # Per second, of the distance that is left to a joint's limit.
_HEADROOM = 0.95


class Servo:
    """Within speed, acceleration and jerk limits. It takes a step only if the gate would also
    let it brake to rest from there; otherwise it brakes."""

    def __init__(self, executor: Executor, arm: ArmModel) -> None:
        self._executor, self._kinematics = executor, arm.kinematics
        self._posture, self._resting_force = executor.setpoint(arm.name), executor.force(arm.name)
        self._state = np.array([self._posture, np.zeros(7), np.zeros(7)])
        self._generator = ruckig.Ruckig(7)
        self.objection: str | None = None
        """Why the last step was not taken."""

    @property
    def tool(self) -> Pose:
        """As commanded."""
        return self._kinematics.forward(self._state[0])

    @property
    def is_still(self) -> bool:
        return not self._state[1:].any()

    def towards(self, around: PlanningScene, goal: Pose, velocity: Array | None = None) -> None:
        """`velocity` is the goal's own, as a step of `Pose.nudged` each second."""
        if self._executor.guard.alarm:
            self.stop(around)
            self._executor.guard.wait_until_clear()
        twist = _GAIN * self.tool.step_to(goal) + (0 if velocity is None else velocity)
        speeds = np.linalg.norm(twist.reshape(2, 3), axis=1)
        twist /= max(1.0, *(speeds / (_HEADROOM * around.settings.tool_speed, _MAX_TURN_RATE)))
        after = self._after(self._profile(around, self._state, self._joint_speeds(around, twist)))
        braking = self._profile(around, after, np.zeros(7))
        rest = [braking.at_time(t)[0] for t in np.arange(0, braking.duration + 2 * TICK, TICK)]
        self.objection = self._executor.objection(around, np.array(rest))
        if self.objection:
            self.brake(around)
        else:
            self._send(around, after)

    def brake(self, around: PlanningScene) -> None:
        """One tick of the stop that the gate passed with the last step."""
        self._send(around, self._after(self._profile(around, self._state, np.zeros(7))))

    def stop(self, around: PlanningScene) -> None:
        if not self.is_still:
            while not self.is_still:
                self.brake(around)
            self.brake(around)  # The gate reads the arm's speed from the last two setpoints.

    def _send(self, around: PlanningScene, state: Array) -> None:
        self._state = state
        try:
            self._executor.send(around, state[0], self._resting_force)
        except BaseException:
            self._executor.halt(around.arm.name)
            self._state = np.array([self._executor.setpoint(around.arm.name), *np.zeros((2, 7))])
            raise

    def _joint_speeds(self, around: PlanningScene, twist: Array) -> Array:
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
            _HEADROOM * kinematics.speeds * around.settings.joint_speed_ratio, _MAX_JOINT_SPEED
        )
        allowed = np.clip(_LIMIT_APPROACH * room, 1e-6, allowed)
        # Slower, but on course.
        return np.asarray(speeds / max(1.0, (np.abs(speeds) / allowed).max()))

    def _profile(self, around: PlanningScene, state: Array, speeds: Array) -> ruckig.Trajectory:
        request, profile = ruckig.InputParameter(7), ruckig.Trajectory(7)
        request.control_interface = ruckig.ControlInterface.Velocity
        request.synchronization = ruckig.Synchronization.No
        request.current_position, request.current_velocity, request.current_acceleration = (
            state.tolist()
        )
        request.target_velocity = speeds.tolist()
        request.max_acceleration = [_HEADROOM * around.settings.servo_acceleration] * 7
        request.max_jerk = [_HEADROOM * around.settings.servo_jerk] * 7
        self._generator.calculate(request, profile)
        return profile

    @staticmethod
    def _after(profile: ruckig.Trajectory) -> Array:
        state = np.array(profile.at_time(TICK))
        state[1:][np.abs(state[1:]) < 1e-9] = 0
        return state
