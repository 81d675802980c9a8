"""Steers a Franka's joints after a stream of setpoints, through franky."""

from typing import Any

import franky
import numpy as np

from grasp_app.geometry import Array

_GAIN = 20.0  # Per second, so that the arm trails its setpoints by 50 ms, and does not overshoot.
_ACCELERATION, _JERK = 7.0, 750.0  # rad/s² and rad/s³: within every joint's limits, on both arms.
_HOLD = 50  # ms for which a speed lasts. Then franky brakes by itself, even if Python has hung.
_MAX_MOMENT = 25.0  # N m at the hand, at which a reflex stops the arm.


class Arm:
    def __init__(self, settings: dict[str, Any]) -> None:
        # Without a real-time kernel the robot may miss commands, and then it stops by itself.
        self.robot = franky.Robot(settings["address"], realtime_config=franky.RealtimeConfig.Ignore)
        self.robot.joint_acceleration_limit.set(np.full(7, _ACCELERATION))
        self.robot.joint_jerk_limit.set(np.full(7, _JERK))
        self._settings = settings
        self.state = self.robot.state

    @property
    def time(self) -> float:
        """The robot's own clock, in seconds."""
        return float(self.state.time.to_sec())

    @property
    def reflex(self) -> str | None:
        """Gives libfranka's names for the errors, if a reflex has stopped the robot."""
        if self.state.robot_mode != franky.RobotMode.Reflex:
            return None
        return repr(self.state.current_errors).strip("[]").replace('"', "") or "no reason given"

    def read(self) -> None:
        """Takes the newest state. Raises whatever has ended the motion in franky's thread."""
        if not self.robot.is_in_control:
            self.robot.join_motion()
        self.state = self.robot.state

    def set_thresholds(self) -> None:
        force = [self._settings["reflex_force"]] * 3 + [_MAX_MOMENT] * 3
        self.robot.set_collision_behavior(self._settings["reflex_torques"], force)

    def steer(self, setpoint: Array | None) -> None:
        """Sets the joints' speeds for the next tick, or brakes if there is no setpoint.

        The error is taken from where the joints were told to be, and not from where they are, so
        that the arm does not press ever harder on what blocks it.
        """
        speeds = np.zeros(7) if setpoint is None else _GAIN * (setpoint - self.state.q_d)
        speeds /= max(1.0, (np.abs(speeds) / self._settings["speeds"]).max())
        hold = franky.Duration(_HOLD)
        going = franky.JointVelocityWaypoint(
            speeds, hold_target_duration=hold, max_total_duration=hold
        )
        braking = franky.JointVelocityWaypoint(np.zeros(7))
        self.robot.move(franky.JointVelocityWaypointMotion([going, braking]), asynchronous=True)

    def brake(self) -> None:
        """Brings the arm to rest, and ends the motion."""
        if self.robot.is_in_control:
            rest = [franky.JointVelocityWaypoint(np.zeros(7))]
            self.robot.move(franky.JointVelocityWaypointMotion(rest), asynchronous=True)
