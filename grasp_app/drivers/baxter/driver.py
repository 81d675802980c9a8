"""Connects to a Baxter link by link, and measures what Rethink's documents leave open."""

from collections.abc import Sequence
from typing import Any

from grasp_app.cameras.camera_files import read_camera
from grasp_app.cameras.live import is_live
from grasp_app.drivers.baxter import images
from grasp_app.drivers.baxter.bridge import ARMS, PROTOCOL
from grasp_app.drivers.baxter.files import FOLDER
from grasp_app.drivers.baxter.inspections import check_fingers, check_mounts
from grasp_app.drivers.bridged import SPEED_HEADROOM, BridgedRobot, Picture
from grasp_app.drivers.interface import Checks, Operator, Purpose
from grasp_app.drivers.pushes import check_force_frame, measure_force_frame
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.motion.moveit import MoveItPlanner
from grasp_app.motion.planner import Planner
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.interfaces import CameraName
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import Settings


class BaxterDriver:
    robot = "baxter"
    how_to_open_a_gripper = "`rosrun baxter_examples gripper_keyboard.py`"

    def __init__(self, settings: Settings, operator: Operator) -> None:
        own = settings.baxter
        if tuple(settings.robot.arms) != ARMS:
            raise InputError(f"--backend baxter cannot drive a {settings.robot.name}.")
        if not (own.master and own.serial):
            raise InputError(
                "Say which robot: give a file with --config that has `baxter.master` and "
                "`baxter.serial`. See docs/baxter.md."
            )
        if settings.workcell.has_depth and not (is_live(own.waist_camera) or own.waist_depth):
            raise InputError("`--depth` needs `baxter.waist_depth`, the topic of the depth maps.")
        slow = settings.motion.slowed(
            tool_speed=own.tool_speed, joint_speed_ratio=own.joint_speed_ratio
        )
        self.settings, self.serial = settings.model_copy(update={"motion": slow}), own.serial
        self._operator = operator

    def open(self) -> "Baxter":
        return Baxter(self.settings, self._operator)


class Baxter(BridgedRobot):
    def __init__(self, settings: Settings, operator: Operator) -> None:
        self._own = own = settings.baxter
        self._model, self._operator = robot_model(settings.robot), operator
        command = own.bridge or [own.python, str(FOLDER / "run_bridge.py")]
        # Until the frame is measured, only the size of a change in the force can be trusted.
        super().__init__(settings, command, own.force_frame or "base")

    @property
    def planner(self) -> Planner | None:
        return MoveItPlanner(self.ask) if self._own.planner == "moveit" else None

    def links(self, purpose: Purpose) -> Checks:
        links: Checks = {"master": self._connect, "clocks": lambda: self.ask("check_clocks")}
        links["robot state"] = self._check_state
        if purpose == "motion":
            links["mounts"] = lambda: check_mounts(self._model, self.ask("mounts"))
            links["grippers"] = lambda: self.ask("check_grippers")
        links["cameras"] = lambda: self._open_cameras(need_lens=purpose != "aiming")
        if purpose == "motion" and self.planner:
            links["MoveIt"] = lambda: self.ask("check_moveit")
        return links

    def inspections(self) -> Checks:
        operator, frame = self._operator, self._own.force_frame
        return self.links("motion") | {
            "grippers": self._offer_to_calibrate_grippers,
            "fingers": lambda: check_fingers(self._model, operator),
            "force": lambda: check_force_frame(self, operator, "baxter.force_frame", frame),
        }

    def measure(self) -> dict[str, Any]:
        frame = self._own.force_frame or measure_force_frame(self, self._operator)
        if not self._operator.agrees("Is everyone clear of the arms again?"):
            raise TaskError(Reason.STOPPED, "The operator did not confirm, so nothing moved.")
        return {"force_frame": frame}

    def use(self, calibration: Calibration) -> None:
        if not (frame := self._own.force_frame or calibration.force_frame):
            raise InputError(
                "The robot does not know which way it feels forces. Run `calibrate`; or run "
                "`doctor`, and set the `baxter.force_frame` that it finds."
            )
        self.force_frame = frame

    def publish(self, base_from_camera: Pose, time: float, found: Sequence[Estimate]) -> None:
        objects = [
            {"name": e.name, "size": e.known.size.tolist(), "box": e.pose.to_json()}
            | e.own_pose.to_json()
            for e in found
        ]
        camera = base_from_camera.to_json()
        self.bridge.send("publish", time=self.epoch + time, camera=camera, objects=objects)

    def _connect(self) -> None:
        own = self._own
        about = own.model_dump() | {
            "waist_camera": None if is_live(own.waist_camera) else own.waist_camera,
            "speed_ratio": min(own.joint_speed_ratio + SPEED_HEADROOM, 1),
        }
        try:
            serial = self.ask("connect", protocol=PROTOCOL, master=own.master, settings=about)
        except TaskError as error:
            raise InputError(f"{error} Check `baxter.python` and `baxter.bridge`.") from error
        if serial not in (None, own.serial):
            raise InputError(
                f"The robot at {own.master} is {serial}, not {own.serial}. Correct "
                "`baxter.master` or `baxter.serial`."
            )

    def _check_state(self) -> object:
        remark = self.ask("check_state")
        self.restart_clock()
        return remark

    def _open_cameras(self, need_lens: bool) -> None:
        source, file = self._own.waist_camera, self._own.waist_intrinsics
        rectified, described = "image_rect" in source, list(ARMS)
        if is_live(source):
            self._open_usb("waist", source, file, "baxter.waist_intrinsics" if need_lens else None)
        elif file:
            self.lenses["waist"] = read_camera(file, rectified)
        elif need_lens:
            described.append("waist")
        for name, info in self.ask("check_cameras", described=described).items():
            self.lenses[name] = images.lens_of(info, name, rectified and name == "waist")
        for camera in ("waist", *ARMS) if need_lens else ():
            self.capture(camera)

    def _picture(self, name: CameraName, with_depth: bool) -> Picture:
        if name in self._usb:
            return super()._picture(name, with_depth)
        colour, depth = self.ask("picture", name=name, with_depth=with_depth)
        return images.colours(colour), depth and images.depths(depth), colour["time"]

    def _offer_to_calibrate_grippers(self) -> None:
        try:
            self.ask("check_grippers")
        except InputError as error:
            question = f"{error} Are both empty, so that they may open and close now?"
            if not self._operator.agrees(question):
                raise
            self.ask("calibrate_grippers")
            self.ask("check_grippers")
