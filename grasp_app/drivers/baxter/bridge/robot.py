"""Streams the application's setpoints, and stops both arms for good when anything is amiss."""

from __future__ import annotations

import threading
import time
from typing import Any, Callable

import baxter_interface
import rospy
from sensor_msgs.msg import JointState

from . import ARMS, RefusalError
from .arm import Arm
from .master_link import MasterLink

HEARTBEAT = 0.2  # s of silence from the application, during a motion, that stops the arms.
_MAX_READING_AGE = 0.1  # s without joint readings, after which the arms would be moving blind.
_MASTER_SILENCE = 0.15  # s without an answer from the ROS master: five missed pings.
_MAX_SKEW = 0.05  # s between the two clocks. With more, old readings would pass for new.
_FIRST_MESSAGE_TIMEOUT = 5.0  # s to wait for the first joint states, while the topic connects.


class Robot:
    def __init__(
        self, master: MasterLink, settings: dict[str, Any], say: Callable[[dict[str, Any]], None]
    ) -> None:
        self._master, self._settings, self._say = master, settings, say
        self._arms: dict[str, Arm] = {}
        self._lock = threading.Lock()
        self._enabled = self._streaming = self._moved_since_beat = False
        self._had_error = False
        """A robot may work for years with an error that is not fatal. Only a new one stops it."""
        self._heard_at = 0.0
        self._fault: tuple[str, str] | None = None

    def check_clocks(self) -> float:
        """Gives the seconds by which the robot's clock trails this one, network delay included."""
        skews: list[float] = []

        def hear(message: Any) -> None:
            skews.append(rospy.get_time() - message.header.stamp.to_sec())

        listener = rospy.Subscriber("/robot/joint_states", JointState, hear, tcp_nodelay=True)
        deadline = time.monotonic() + _FIRST_MESSAGE_TIMEOUT
        while len(skews) < 10 and time.monotonic() < deadline:
            time.sleep(0.01)
        if not skews:
            raise RefusalError(
                "The master answers, but no joint states arrive. Set ROS_IP to this machine's "
                "address on the robot's network, and check that the robot's name resolves."
            )
        if abs(skew := sorted(skews)[len(skews) // 2]) > _MAX_SKEW:
            raise RefusalError(
                f"The robot's clock and this one are {abs(skew):.2f} s apart, so old "
                "readings would "
                "pass for new. Point both at one NTP server."
            )
        rospy.Subscriber("/robot/joint_states", JointState, self._on_joint_states, tcp_nodelay=True)
        listener.unregister()
        return skew

    def check_state(self) -> str:
        try:
            self._switch = baxter_interface.RobotEnable()
            self._arms = {side: Arm(side) for side in ARMS}
        except OSError as error:
            raise RefusalError(f"Part of the robot is silent ({error}). Restart it.") from error
        while not all(arm.reading for arm in self._arms.values()):
            time.sleep(0.01)
        threading.Thread(target=self._control_loop, daemon=True).start()
        self._refuse_if_stopped()
        has_error = self._switch.state().error
        return "it reports an error that is not fatal; see its /diagnostics" if has_error else ""

    def check_grippers(self) -> None:
        for arm in self._arms.values():
            arm.check_gripper()

    def calibrate_grippers(self) -> None:
        for arm in self._arms.values():
            arm.gripper.calibrate()

    def enable(self) -> None:
        self._refuse_if_stopped()
        if not self._switch.state().enabled:
            try:
                self._switch.enable()
            except OSError as error:
                raise RefusalError("The robot does not enable. See its /diagnostics.") from error
        self._had_error = self._switch.state().error
        for arm in self._arms.values():
            arm.prepare(self._settings["speed_ratio"], self._settings["grip_force_percent"])
        self._enabled = True

    def beat(self) -> None:
        """Takes the application's heartbeat. An arm with no new setpoint since the last is idle."""
        with self._lock:
            self._note_application()
            self._streaming &= self._moved_since_beat
            self._moved_since_beat = False

    def move(self, arm: str, joints: list[float]) -> None:
        with self._lock:
            self._note_application()
            if self._enabled and not self._fault:
                self._streaming = self._moved_since_beat = joints != self._arms[arm].setpoint
                self._arms[arm].setpoint = joints
                self._arms[arm].send(joints)

    def grip(self, arm: str, opening: float, squeeze: float) -> None:
        with self._lock:
            if self._enabled and not self._fault:
                self._arms[arm].grip(opening, squeeze)

    def leave(self) -> None:
        if self._enabled:
            with self._lock:
                self._stop(("stopped", "The application has ended."))
            for arm in self._arms.values():
                arm.restore()
            time.sleep(0.1)  # Publishers send from threads of their own.

    def _refuse_if_stopped(self) -> None:
        """Refuses a stopped robot.

        The SDK's `enable` would reset it, which only a person may do.
        """
        if self._switch.state().stopped:
            raise RefusalError(
                "The robot is in an emergency stop. Find out why, release the button, and reset it "
                "yourself: `rosrun baxter_tools enable_robot.py -r`."
            )

    def _on_joint_states(self, message: Any) -> None:
        for arm in self._arms.values():
            arm.hear(message)

    def _note_application(self) -> None:
        """Records a sign of life from the application.

        A silence before it still stops the arms, even if this process was the one that stalled.
        """
        self._stop(self._heartbeat_fault(rospy.get_time()))
        self._heard_at = rospy.get_time()

    def _control_loop(self) -> None:
        rate = rospy.Rate(100)
        while True:
            now = rospy.get_time()
            with self._lock:
                if self._enabled and not self._fault:
                    self._stop(self._heartbeat_fault(now) or self._hardware_fault(now))
                    for arm in self._arms.values():
                        arm.stream(now)
            states = {side: arm.state() for side, arm in self._arms.items()}
            self._say({"time": now, "arms": states, "fault": self._fault})
            rate.sleep()

    def _stop(self, fault: tuple[str, str] | None) -> None:
        if fault and not self._fault:
            self._fault = fault
            for arm in self._arms.values():
                arm.hold()

    def _heartbeat_fault(self, now: float) -> tuple[str, str] | None:
        if self._streaming and now - self._heard_at > HEARTBEAT:
            return "stopped", f"The application fell silent for over {HEARTBEAT} s during a motion."
        return None

    def _hardware_fault(self, now: float) -> tuple[str, str] | None:
        state = self._switch.state()
        if state.stopped or not state.enabled:
            return "stopped", "The robot was stopped or disabled."
        if state.error and not self._had_error:
            return "stopped", "The robot reports a new error."
        for side, arm in self._arms.items():
            if arm.cuff.state:
                return "stopped", f"Someone squeezed the {side} cuff."
            if now - arm.heard_at > _MAX_READING_AGE:
                return "stopped", f"The {side} arm's joint readings stopped arriving."
            if joint := arm.blocked_joint():
                return "collision", f"Something blocks the joint {joint}; the arm stopped."
        if now - self._master.answered_at > _MASTER_SILENCE:
            return "stopped", "The ROS master no longer answers."
        return None
