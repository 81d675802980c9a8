"""The settings: the files in `config/`, with the user's own laid over them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field

from grasp_app.files.documents import NonNegative, Positive, Section, Vector, read_yaml, validate
from grasp_app.files.folders import CONFIG
from grasp_app.geometry import Pose


def _in_order(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"a range is [low, high], not {list(ends)}")
    return ends


def _in_metres(length: float) -> float:
    if abs(length) > _FURTHEST:
        raise ValueError(
            f"{length:g} m is beyond any workcell. Lengths are in metres, not mm or cm"
        )
    return length


def _bin_in_metres(size: Vector) -> Vector:
    if max(size) > _LARGEST_BIN:
        raise ValueError(f"a bin of {max(size):g} m fits no table. Lengths are in metres")
    return size


_FURTHEST, _LARGEST_BIN = 10.0, 1.5  # m

Metres = Annotated[float, AfterValidator(_in_metres)]
Side = Annotated[Metres, Field(gt=0)]
Place = tuple[Metres, Metres, Metres]
Extent = tuple[Side, Side, Side]
Arm = Literal["left", "right"]
ARMS: tuple[Arm, Arm] = ("left", "right")

ForceFrame = Literal["base", "hand", "base_reversed", "hand_reversed"]
"""How a robot reports the force at its hand: in which frame, and as felt or as exerted."""

Range = Annotated[tuple[Metres, Metres], AfterValidator(_in_order)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_in_order)]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], AfterValidator(_in_order)]
Slot = Annotated[int, Field(ge=1, le=4)]
Slots = tuple[Slot, Slot]
Joints = Annotated[list[float], Field(min_length=7, max_length=7)]


class Fingers(Section):
    left: Slots
    right: Slots


class ReadyPoses(Section):
    left: Joints
    right: Joints


class RobotSettings(Section):
    fingers: Fingers
    finger_gaps: dict[Arm, Range]
    ready: ReadyPoses


class MotionSettings(Section):
    joint_speed_ratio: Annotated[float, Field(gt=0, le=1)]
    joint_acceleration: Annotated[float, Field(gt=0, le=10)]
    servo_acceleration: Annotated[float, Field(gt=0, le=15)]
    servo_jerk: Positive
    arm_lag: Annotated[float, Field(ge=0, le=0.3)]
    tool_speed: Annotated[float, Field(gt=0, le=1)]
    approach_speed: Annotated[float, Field(gt=0, le=1)]
    contact_speed: Annotated[float, Field(gt=0, le=0.1)]
    contact_force: Positive
    collision_force: Positive
    max_joint_error: Positive
    arm_margin: NonNegative
    hand_margin: NonNegative
    max_scene_age: Positive
    max_state_age: Positive

    def slowed(self, **limits: float) -> Self:
        """With these limits where they are lower."""
        return self.model_copy(update={k: min(v, getattr(self, k)) for k, v in limits.items()})


class Table(Section):
    height: Annotated[float, Field(ge=-1, le=1)]
    x: Range
    y: Range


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


class KeepOut(Section):
    name: str
    centre: Place
    size: Extent
    yaw_deg: float = 0

    @property
    def pose(self) -> Pose:
        return Pose.at(self.centre, (0, 0, np.radians(self.yaw_deg)))


class Bin(Section):
    """An open box that stands on the table."""

    xy: tuple[Metres, Metres]
    size: Annotated[Extent, AfterValidator(_bin_in_metres)]
    """Inside."""
    yaw_deg: float = 0


class Workspace(Section):
    x: Range
    y: Range
    z: Range


class Workcell(Section):
    table: Table
    camera: CameraMount
    keep_out: list[KeepOut]
    bins: dict[str, Bin]
    workspace: Workspace
    travel_height: Annotated[float, Field(ge=0, le=0.6)]
    tallest_thing: Annotated[float, Field(ge=0.05, le=1)]


class PickPlaceSettings(Section):
    object: str
    spots: Annotated[list[tuple[Metres, Metres]], Field(min_length=1)]


class HandoffSettings(Section):
    object: str
    zone: Workspace
    tool_speed: Annotated[float, Field(gt=0, le=0.25)]
    max_force: Positive
    pull_force: Positive
    patience: Positive


class FollowSettings(Section):
    object: str
    leader: str
    offset: Place
    duration: Annotated[float, Field(gt=0, le=3600)]
    tool_speed: Positive


class TaskSettings(Section):
    attempts: Annotated[int, Field(ge=1)]
    pick_place: PickPlaceSettings
    handoff: HandoffSettings
    follow: FollowSettings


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


class SimulatedCamera(Section):
    width: Annotated[int, Field(ge=160, le=1920)]
    height: Annotated[int, Field(ge=120, le=1440)]
    field_of_view_deg: Annotated[float, Field(ge=20, le=100)]


class RigErrors(Section):
    joint_offset: NonNegative
    waist_mount: NonNegative
    waist_mount_deg: NonNegative
    wrist_mount: NonNegative
    wrist_mount_deg: NonNegative
    focal_length: NonNegative
    radial_distortion: NonNegative
    lens_calibration: NonNegative
    table_height: NonNegative
    table_tilt_deg: NonNegative


class SeedErrors(Section):
    size: Annotated[float, Field(ge=0, le=0.5)]
    mass: Annotated[float, Field(ge=0, le=0.9)]
    friction: PositiveRange
    joint_lag: PositiveRange
    force_bias: NonNegative
    force_noise: NonNegative
    force_drift: NonNegative
    force_inertia: NonNegative
    joint_noise: NonNegative
    speed_noise: NonNegative
    light: PositiveRange
    image_noise: NonNegativeRange
    wrist_gain: PositiveRange
    vignette: Annotated[float, Field(ge=0, le=1)]
    frame_delay: NonNegativeRange
    dropped_frames: Annotated[float, Field(ge=0, le=0.9)]


class Latency(Section):
    capture: NonNegative
    detect: NonNegative
    refine: NonNegative
    track: NonNegative
    person: NonNegative
    carve: NonNegative
    grasp: NonNegative
    plan: NonNegative


class SimulationSettings(Section):
    waist_camera: SimulatedCamera
    wrist_camera: SimulatedCamera
    rig: RigErrors
    seed: SeedErrors
    latency: Latency


class Settings(Section):
    format_version: Literal[1] = 1
    robot: RobotSettings
    motion: MotionSettings
    workcell: Workcell
    tasks: TaskSettings
    calibration: CalibrationSettings
    baxter: BaxterSettings
    simulation: SimulationSettings

    def overlaid(self, changes: dict[str, Any], source: Path | str = "settings") -> "Settings":
        return validate(Settings, _merged(self.model_dump(), changes), source)


def load_settings(user_file: Path | None = None) -> Settings:
    defaults = {k: v for file in sorted(CONFIG.glob("*.yaml")) for k, v in read_yaml(file).items()}
    settings = validate(Settings, defaults, CONFIG)
    return settings.overlaid(read_yaml(user_file), user_file) if user_file else settings


def _merged(base: Any, over: Any) -> Any:
    # An emptied section reads as None.
    if isinstance(base, dict) and isinstance(over, dict | None):
        return base | {key: _merged(base.get(key), value) for key, value in (over or {}).items()}
    return over
