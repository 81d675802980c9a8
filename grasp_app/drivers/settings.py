"""Each driver's own section of the settings."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from grasp_app.files.documents import Positive, Section
from grasp_app.settings.values import ForceFrame

_TOPIC, _USB = r"/[\w/]+", r"webcam:\d+|realsense:\w+"
Serial = Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]
UsbSource = Annotated[str, Field(pattern=f"^({_USB})$")]
Threshold = Annotated[float, Field(gt=0, le=100)]


class BaxterSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    master: Annotated[str, Field(pattern=r"^http://[\w.-]+:\d{1,5}/?$")] | None
    serial: Serial | None
    python: str
    bridge: list[str]
    waist_camera: Annotated[str, Field(pattern=f"^({_TOPIC}|{_USB})$")]
    waist_depth: Annotated[str, Field(pattern=f"^{_TOPIC}$")] | None
    waist_intrinsics: str | None
    wrist_exposure: Annotated[int, Field(ge=0, le=100)] | None
    wrist_gain: Annotated[int, Field(ge=0, le=79)] | None
    planner: Literal["moveit", "built_in"]
    tool_speed: Positive
    joint_speed_ratio: Annotated[float, Field(gt=0, le=1)]
    grip_force_percent: Annotated[float, Field(gt=0, le=100)]
    force_frame: ForceFrame | None


class FrankaSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    address: Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")] | None
    serial: Serial | None
    bridge: list[str]
    waist_camera: UsbSource | None
    waist_intrinsics: str | None
    wrist_camera: UsbSource | None
    wrist_intrinsics: str | None
    tool_speed: Positive
    joint_speed_ratio: Annotated[float, Field(gt=0, le=1)]
    reflex_force: Threshold
    reflex_torques: Annotated[list[Threshold], Field(min_length=7, max_length=7)]
    force_frame: ForceFrame


class DriverSections(Section):
    baxter: BaxterSettings
    franka: FrankaSettings
