"""Each driver's own section of the settings."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from grasp_app.files.documents import Positive, Section
from grasp_app.settings.values import ForceFrame


class BaxterSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    master: Annotated[str, Field(pattern=r"^http://[\w.-]+:\d{1,5}/?$")] | None
    serial: Annotated[str, Field(pattern=r"^[\w-]{1,40}$")] | None
    python: str
    bridge: list[str]
    waist_camera: Annotated[str, Field(pattern=r"^(/[\w/]+|webcam:\d+)$")]
    waist_intrinsics: str | None
    planner: Literal["moveit", "built_in"]
    tool_speed: Positive
    joint_speed_ratio: Annotated[float, Field(gt=0, le=1)]
    grip_force_percent: Annotated[float, Field(gt=0, le=100)]
    force_frame: ForceFrame | None


class DriverSections(Section):
    baxter: BaxterSettings
