"""What stands around the robot, and how the robot is calibrated there."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from grasp_app.files.documents import NonNegative, Positive, Section, Vector
from grasp_app.geometry import Pose
from grasp_app.settings.values import Extent, Metres, Place, Range

_LARGEST_BIN = 1.5  # m. A larger size was typed in cm.


def _bin_in_metres(size: Vector) -> Vector:
    if max(size) > _LARGEST_BIN:
        raise ValueError(f"a bin of {max(size):g} m fits no table. Lengths are in metres")
    return size


class Table(Section):
    height: Annotated[float, Field(ge=-1, le=1)]
    x: Range
    y: Range
    bare_to: Metres | None
    """The x up to which the operator keeps it bare, around an arm that stands on it."""


class CameraMount(Section):
    position: Place
    pitch_deg: Annotated[float, Field(gt=-90, lt=90)]
    yaw_deg: float
    size: Extent

    @property
    def base_from_camera(self) -> Pose:
        pitch, yaw = np.radians([self.pitch_deg, self.yaw_deg])
        forward = np.array([np.cos(yaw), np.sin(yaw), -np.tan(pitch)])
        return Pose.looking_at(self.position, self.position + forward)


class Solid(Section):
    centre: Place
    size: Extent
    yaw_deg: float = 0

    @property
    def pose(self) -> Pose:
        return Pose.at(self.centre, (0, 0, np.radians(self.yaw_deg)))


class KeepOut(Solid):
    name: str


class Bin(Section):
    """An open box that stands on the table."""

    xy: tuple[Metres, Metres]
    size: Annotated[Extent, AfterValidator(_bin_in_metres)]
    """The size is measured inside the walls."""
    yaw_deg: float = 0


class Workspace(Section):
    x: Range
    y: Range
    z: Range


class Workcell(Section):
    table: Table
    camera: CameraMount
    has_depth: bool
    keep_out: list[KeepOut]
    bins: dict[str, Bin]
    surfaces: dict[str, Solid] = {}
    workspace: Workspace
    load_clearance: Annotated[float, Field(ge=0.03, le=0.6)] = 0.1
    travel_height: Annotated[float, Field(ge=0, le=0.6)]
    tallest_thing: Annotated[float, Field(ge=0.05, le=1)]


class CalibrationSettings(Section):
    board: str
    square: str
    board_thickness: Annotated[float, Field(ge=0, le=0.05)]
    views: Annotated[int, Field(ge=6, le=100)]
    clearance: Annotated[float, Field(ge=0.05, le=0.5)]
    tool_speed: Positive
    pause: NonNegative
    lens_error: NonNegative
    grasping_space: Workspace
