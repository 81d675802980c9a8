"""Commands and reads one arm and its gripper, through baxter_interface."""

from __future__ import annotations

from collections import deque
from typing import Any

import baxter_interface
import rospy

from . import JOINTS, RefusalError

_COMMAND_TIMEOUT = 0.2  # s. The robot holds its position for this long after the last setpoint.
_DEFAULT_SPEED_RATIO = 0.3  # Baxter's own default, as a share of the top joint speed.
_BRAKING_TIME = 0.04  # s of motion that a stopping arm is given, so that it need not reverse.

# A joint is blocked if all three limits below are passed, so that noise or lag alone is no fault.
_WINDOW = 0.12  # s over which the commanded and the measured motion are compared.
_LAG = 0.1  # s by which a free joint may trail its commands.
_MIN_COMMANDED = 0.012  # rad that it was told to move within the window.
_MIN_FOLLOWED = 0.15  # The share of that motion that a free joint makes at the least.
_MAX_BEHIND = 0.03  # rad between its setpoint and its reading.

_DEAD_ZONE = 2.0  # Percent of the gripper's stroke within which it counts as having arrived.
_END_PLAY = 5.0  # Percent by which resting fingers may be short. Open ones read about 97.
_RESEND_PERIOD = 0.1  # s between repeats of a gripper command, in case one is lost.
_FLAG_DELAY = 0.3  # s after a command for which `gripping` may still describe the last grasp.


class Arm:
    def __init__(self, side: str) -> None:
        self.side, self.names = side, [f"{side}_{joint}" for joint in JOINTS]
        self._limb = baxter_interface.Limb(side)
        self.cuff = baxter_interface.DigitalIO(f"{side}_lower_cuff")
        self.gripper = baxter_interface.Gripper(side)
        self.reading: dict[str, Any] = {}
        self.heard_at = 0.0
        self.setpoint: list[float] | None = None
        self._history: deque[tuple[float, list[float], list[float]]] = deque(maxlen=100)
        self._opening: float | None = None
        self._asked_at = self._repeated_at = self._usual_force = self._force = 0.0

    def hear(self, message: Any) -> None:
        """Stores a JointState message's readings of this arm, and the time of their arrival.

        The SDK's `Limb` keeps its last reading for ever, so it cannot tell a stale one. Messages
        without the arm's joints, such as the grippers', are ignored.
        """
        if set(self.names) <= set(message.name):
            self.heard_at = rospy.get_time()
            places = [message.name.index(name) for name in self.names]
            self.reading = {
                "time": message.header.stamp.to_sec(),
                "joints": [message.position[place] for place in places],
                "velocities": [message.velocity[place] for place in places],
            }

    def state(self) -> dict[str, Any]:
        return {
            **self.reading,
            "force": list(self._limb.endpoint_effort()["force"]),
            "opening": self.gripper.position() / 100,
            "gripping": bool(self.gripper.gripping()),
            "gripper_moving": self._opening is not None or bool(self.gripper.moving()),
        }

    def check_gripper(self) -> None:
        gripper, name = self.gripper, f"The {self.side} gripper"
        if gripper.type() != "electric":
            raise RefusalError(f"{name} is not an electric one. Fit one, and restart the robot.")
        if gripper.error() or not gripper.calibrated():
            raise RefusalError(
                f"{name} {'has an error' if gripper.error() else 'is not calibrated'}, and would "
                "ignore commands. Empty it, and run `run-robot doctor --backend baxter`."
            )

    def prepare(self, speed_ratio: float, grip: float) -> None:
        self._limb.set_command_timeout(_COMMAND_TIMEOUT)
        self._limb.set_joint_position_speed(speed_ratio)
        self._usual_force = grip
        self._set_force(grip)

    def restore(self) -> None:
        self._limb.set_joint_position_speed(_DEFAULT_SPEED_RATIO)  # It outlasts the program.

    def grip(self, opening: float, squeeze: float) -> None:
        if (force := min(squeeze * self._usual_force, 100.0)) != self._force:
            self._set_force(force)
        self._asked_at, self._repeated_at = rospy.get_time(), 0.0
        self._opening = 100 * opening

    def stream(self, now: float) -> None:
        """Repeats the setpoint and any unfinished gripper command, once in each control cycle."""
        if (setpoint := self.setpoint) is not None:
            self.send(setpoint)
            reading = self.reading
            if not self._history or reading["time"] > self._history[-1][0]:
                self._history.append((reading["time"], setpoint, reading["joints"]))
        if (opening := self._opening) is not None:
            self._drive_gripper(opening, now)

    def send(self, joints: list[float]) -> None:
        """Sends joint angles, never in raw mode, which turns Baxter's collision avoidance off."""
        self._limb.set_joint_positions(dict(zip(self.names, joints)), raw=False)

    def hold(self) -> None:
        """Stops the arm just ahead of where it is, since going back would take longer.

        The gripper keeps what it holds.
        """
        self._opening = None
        if (wanted := self.setpoint) is not None:
            self.setpoint, reading = None, self.reading
            ahead = rospy.get_time() - reading["time"] + _BRAKING_TIME
            joints = zip(reading["joints"], reading["velocities"], wanted)
            self.send([sorted((at, at + speed * ahead, goal))[1] for at, speed, goal in joints])

    def blocked_joint(self) -> str | None:
        """Names a joint that was told to move, has fallen behind, and is not moving, if any."""
        if not self._history:
            return None
        now, wanted, measured = self._history[-1]

        def past(ago: float) -> tuple[float, list[float], list[float]]:
            return min(self._history, key=lambda entry: abs(now - ago - entry[0]))

        first, last, before = past(_WINDOW + _LAG)[1], past(_LAG)[1], past(_WINDOW)[2]
        for k, name in enumerate(self.names):
            asked, moved = last[k] - first[k], measured[k] - before[k]
            stuck = abs(asked) > _MIN_COMMANDED and abs(moved) < _MIN_FOLLOWED * abs(asked)
            if stuck and abs(wanted[k] - measured[k]) > _MAX_BEHIND:
                return name
        return None

    def _set_force(self, percent: float) -> None:
        self._force = percent
        self.gripper.set_parameters(
            {"moving_force": percent, "holding_force": percent, "dead_zone": _DEAD_ZONE}
        )

    def _drive_gripper(self, opening: float, now: float) -> None:
        """Repeats the command until the fingers reach `opening` (percent) or grip something.

        `gripping` stays set from the last grasp, so it counts only once closing has begun.
        """
        gripper = self.gripper
        short = gripper.position() - opening
        is_stopped = abs(short) <= _END_PLAY or (short > 0 and gripper.gripping())
        has_ended = abs(short) <= _DEAD_ZONE or (is_stopped and now - self._asked_at > _FLAG_DELAY)
        if self._repeated_at and not gripper.moving() and has_ended:
            self._opening = None
        elif now - self._repeated_at > _RESEND_PERIOD:
            self._repeated_at = now
            gripper.command_position(opening, block=False)
