"""The calibration file, and a robot whose joints it corrects."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError
from grasp_app.files.documents import (
    PoseSection,
    Section,
    Vector,
    read_yaml,
    refuse_newer,
    validate,
    write_yaml,
)  # fmt: skip
from grasp_app.geometry import Array, Pose
from grasp_app.robot.interfaces import ArmState, Robot
from grasp_app.robot.model import ArmModel, robot_model
from grasp_app.settings.robot import Arm, Joints, Placement, RobotSettings
from grasp_app.settings.values import ForceFrame
from grasp_app.settings.workcell import Workcell

FORMAT_VERSION = 1
IMPORTED = "imported"
"""This is the `source` of a calibration that another program made."""


class Lens(Section):
    width: int
    height: int
    camera_matrix: tuple[Vector, Vector, Vector]
    distortion: list[float]
    fisheye: bool = False

    @classmethod
    def of(cls, lens: Intrinsics) -> Self:
        return cls(
            width=lens.width,
            height=lens.height,
            camera_matrix=lens.matrix.tolist(),
            distortion=lens.distortion.tolist(),
            fisheye=lens.fisheye,
        )

    @property
    def intrinsics(self) -> Intrinsics:
        matrix, distortion = np.array(self.camera_matrix), np.array(self.distortion)
        return Intrinsics(self.width, self.height, matrix, distortion, self.fisheye)


class ArmCalibration(Section):
    hand_from_camera: PoseSection
    joint_offsets: Joints
    """These radians are added to what the joints report."""


class Calibration(Section):
    format_version: Literal[1]
    source: str
    """This is the backend that it was made on, or IMPORTED."""
    model: str | None = None
    """This names the kind of robot. Files of 0.2.0 and imported ones do not say."""
    robot: str | None = None
    """This is the serial number of the real robot that it was made or checked on."""
    base_from_camera: PoseSection
    intrinsics: Lens | None = None
    """The waist camera had this lens when the calibration was made."""
    arms: dict[Arm, ArmCalibration] = {}
    joint_origins: dict[str, Placement] = {}
    """It was made with these origins from `robot.joints`."""
    base_from_table: PoseSection | None = None
    force_frame: ForceFrame | None = None
    """This is measured on a real robot, from pushes on its hand."""
    errors: dict[str, float] = {}

    def hand_from_camera(self, arm: ArmModel) -> Pose:
        """Gives the wrist camera's mount: as measured, or else as designed."""
        measured = self.arms.get(arm.name)
        return measured.hand_from_camera.pose if measured else arm.hand_from_camera

    def joint_offsets(self, arm: Arm) -> Array:
        """Gives the radians to add to an arm's joint readings, or a single zero if unmeasured."""
        return np.array(self.arms[arm].joint_offsets if arm in self.arms else [0.0])

    @property
    def accuracy(self) -> str:
        """Its error in words, or nothing if that was never measured."""
        error = self.errors.get("error_mm")
        return "" if error is None else f"about {error:.1f} mm at the fingertips"

    def table(self, workcell: Workcell) -> Pose:
        """Gives `base_from_table`, whose z = 0 is the top: as measured, or else the workcell's."""
        return (
            self.base_from_table.pose
            if self.base_from_table
            else Pose.at((0, 0, workcell.table.height))
        )

    def refuse_other_robot(self, robot: RobotSettings) -> None:
        joints = {name: arm.tool_frame for name, arm in robot_model(robot).arms.items()}
        made = {name: len(arm.joint_offsets) for name, arm in self.arms.items()}
        if self.model not in (None, robot.name) or not made.items() <= joints.items():
            whose = self.model or f"a robot with the arms {' and '.join(made)}"
            raise InputError(
                f"The calibration is for {whose}, and not for this {robot.name}. Run `calibrate`."
            )
        if self.source != IMPORTED and self.joint_origins != robot.joint_origins:
            raise InputError(
                "The calibration was made with other origins in `robot.joints`. Run `calibrate`."
            )

    def refuse_unless_for(self, backend: str, lens: Intrinsics | None) -> None:
        fix = "Run `calibrate` again."
        if self.source not in (backend, IMPORTED):
            raise InputError(f"The calibration was made on {self.source}, not {backend}. {fix}")
        if (made := self.intrinsics) is None or lens is None:
            return
        if (made.width, made.height) != lens.size:
            raise InputError(
                f"The calibration is for {made.width}x{made.height} pictures, and the camera gives "
                f"{lens.width}x{lens.height}. {fix}"
            )
        if np.abs(made.camera_matrix - lens.matrix).max() > 0.002 * lens.focal:
            raise InputError(
                f"The calibration is for another camera: its focal length and centre are "
                f"{_summary(np.array(made.camera_matrix))}, not {_summary(lens.matrix)}. {fix}"
            )

    def save(self, file: Path) -> None:
        write_yaml(file, self.model_dump(mode="json", exclude_none=True))


def _summary(matrix: Array) -> str:
    return f"{matrix[0, 0]:.1f} and ({matrix[0, 2]:.1f}, {matrix[1, 2]:.1f}) px"


def read_calibration(file: Path) -> Calibration:
    data = read_yaml(file)
    refuse_newer(data.get("format_version"), FORMAT_VERSION, file)
    return validate(Calibration, data, file)


class CalibratedRobot:
    """A Robot whose joint angles are the true ones, as far as the calibration knows them."""

    def __init__(self, robot: Robot, calibration: Calibration) -> None:
        self._robot, self._offsets = robot, calibration.joint_offsets

    def state(self, arm: Arm) -> ArmState:
        state = self._robot.state(arm)
        return replace(state, joints=state.joints + self._offsets(arm))

    def command(self, arm: Arm, joints: Array) -> None:
        self._robot.command(arm, joints - self._offsets(arm))

    def set_gripper(self, arm: Arm, opening: float, squeeze: float = 1.0) -> None:
        self._robot.set_gripper(arm, opening, squeeze)
