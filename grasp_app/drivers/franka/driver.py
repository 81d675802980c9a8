"""Connects to a Franka link by link."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from grasp_app.drivers.bridged import SPEED_HEADROOM, BridgedRobot
from grasp_app.drivers.franka import PROTOCOL
from grasp_app.drivers.interface import Checks, Operator, Purpose
from grasp_app.drivers.pushes import check_force_frame
from grasp_app.errors import InputError, TaskError
from grasp_app.geometry import Pose
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import Settings

# rad, from Franka's specification. A Panda has the same links, and some wider ranges.
_FR3_RANGES = (
    (-2.7437, 2.7437), (-1.7837, 1.7837), (-2.9007, 2.9007), (-3.0421, -0.1518),
    (-2.8065, 2.8065), (0.5445, 4.5169), (-3.0159, 3.0159),
)  # fmt: skip
_MAX_ACCELERATION = 6.0  # rad/s². The bridge allows 7, and a Panda's second joint 7.5.
_CONTACT_SPEED = 0.006  # m/s. The arm is stiff: at twice that, setting a can down pressed 26 N.
_SAME_FLANGE = 0.005  # m between where the robot and the model put the flange.


class FrankaDriver:
    robot = "panda"
    how_to_open_a_gripper = "use the hand's controls in Desk"

    def __init__(self, settings: Settings, operator: Operator) -> None:
        own, (arm, *others) = settings.franka, robot_model(settings.robot).arms.values()
        if others or len(arm.links) != len(_FR3_RANGES):
            raise InputError(f"--backend franka cannot drive a {settings.robot.name}.")
        if not own.address:
            raise InputError(
                "Say which robot: give a file with --config that has `franka.address`. See "
                "docs/franka.md."
            )
        shared = {
            link.joint: {"range": (max(link.lower, lower), min(link.upper, upper))}
            for link, (lower, upper) in zip(arm.links, _FR3_RANGES, strict=True)
        }
        slow = settings.motion.slowed(
            tool_speed=own.tool_speed,
            joint_speed_ratio=own.joint_speed_ratio,
            contact_speed=_CONTACT_SPEED,
            joint_acceleration=_MAX_ACCELERATION,
            servo_acceleration=_MAX_ACCELERATION,
        )
        self.settings = settings.overlaid({"robot": {"joints": shared}, "motion": dict(slow)})
        self.serial, self._operator = own.serial or own.address, operator

    def open(self) -> "Franka":
        return Franka(self.settings, self._operator)


class Franka(BridgedRobot):
    planner = None

    def __init__(self, settings: Settings, operator: Operator) -> None:
        self._own, self._robot, self._operator = settings.franka, settings.robot, operator
        command = self._own.bridge or [sys.executable, "-P", "-m", f"{__package__}.bridge"]
        super().__init__(settings, command, self._own.force_frame)
        (self._arm,) = self.arms.values()

    def links(self, purpose: Purpose) -> Checks:
        links: Checks = {"robot": lambda: self._connect(may_recover=False)}
        if purpose == "motion":
            links["hand"] = lambda: self.ask("check_hand")
        return links | {"cameras": lambda: self._open_cameras(purpose)}

    def inspections(self) -> Checks:
        operator, frame = self._operator, self.force_frame
        return self.links("motion") | {
            "robot": lambda: self._connect(may_recover=True),
            "hand": self._offer_homing,
            "force": lambda: check_force_frame(self, operator, "franka.force_frame", frame),
        }

    def force_readings(self, arm: str) -> Any:
        """The robot's own base frame may be turned in ours."""
        readings = super().force_readings(arm)
        turned = self._robot.mount.pose.rotation @ readings["base"]
        return readings | {"base": turned, "base_reversed": -turned}

    def measure(self) -> dict[str, Any]:
        return {}

    def use(self, calibration: Calibration) -> None:
        """A Franka needs nothing measured beyond its cameras."""

    def publish(self, base_from_camera: Pose, time: float, found: Sequence[Estimate]) -> None:
        """There is no network of other programs to tell."""

    def _connect(self, may_recover: bool) -> str:
        own, arm = self._own, self._arm
        ratio = min(own.joint_speed_ratio + SPEED_HEADROOM, 1)
        about = own.model_dump() | {
            "arm": arm.name,
            "speeds": (ratio * arm.kinematics.speeds).tolist(),
            "hand": arm.gripper.spec.model_dump(include={"force", "speed"})
            | {"width": arm.gripper.open_gap - arm.gripper.closed_gap},
        }
        try:
            told = self.ask("connect", protocol=PROTOCOL, settings=about)
        except TaskError as error:
            raise InputError(f"{error} Check `franka.bridge`.") from error
        question = f"A reflex has stopped the robot: {told['reflex']}. Is its cause gone? Clear it?"
        if told["reflex"] and may_recover and self._operator.agrees(question):
            self.ask("recover")
        self.ask("check_robot")
        flange = self._robot.mount.pose.inverse() @ arm.hand_pose(np.array(told["joints"]))
        if (off := np.linalg.norm(flange.position - told["flange"])) > _SAME_FLANGE:
            raise InputError(
                f"The robot's flange is {off * 1000:.0f} mm from where the model of the "
                f"{self._robot.name} puts it. Use `--robot panda`, or correct `robot.urdf`."
            )
        self.restart_clock()
        return "" if told["real_time"] else "no real-time kernel, so it may stop by itself"

    def _offer_homing(self) -> None:
        try:
            self.ask("check_hand")
        except InputError as error:
            if not self._operator.agrees(
                f"{error} Is it empty, so that it may open and close now?"
            ):
                raise
            self.ask("home_hand")
            self.ask("check_hand")

    def _open_cameras(self, purpose: Purpose) -> None:
        names = {"waist": "waist"} | ({"wrist": self._arm.name} if purpose == "motion" else {})
        for place, name in names.items():
            if not (source := getattr(self._own, f"{place}_camera")):
                raise InputError(f"Set `franka.{place}_camera` to realsense:SERIAL or webcam:N.")
            file, key = getattr(self._own, f"{place}_intrinsics"), f"franka.{place}_intrinsics"
            self._open_usb(name, source, file, None if purpose == "aiming" else key)
        for name in names.values() if purpose != "aiming" else ():
            self.capture(name)
