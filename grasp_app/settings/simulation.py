"""The simulated cameras, and the sizes of the simulated errors."""

from typing import Annotated

from pydantic import Field

from grasp_app.files.documents import NonNegative, Section
from grasp_app.settings.values import NonNegativeRange, PositiveRange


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
