"""One simulated lab's fixed errors."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.robot.interfaces import CameraName
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import Settings
from grasp_app.settings.robot import Arm
from grasp_app.settings.simulation import RigErrors, SimulatedCamera


@dataclass(frozen=True, eq=False)
class RigCamera:
    mount: Pose
    """This is `base_from_camera` for the waist camera, and `hand_from_camera` for a wrist."""
    lens: Intrinsics
    reported_lens: Intrinsics
    """This is what its camera_info says."""


@dataclass(frozen=True, eq=False)
class Rig:
    cameras: dict[CameraName, RigCamera]
    joint_offsets: dict[Arm, Array]
    """Each is the true angle less the reported one."""
    base_from_table: Pose

    @classmethod
    def draw(cls, number: int, settings: Settings) -> Rig:
        rng, simulation = np.random.default_rng([1, number]), settings.simulation
        errors, workcell = simulation.rig, settings.workcell

        def wrong(distance: float, degrees: float) -> Pose:
            return Pose.at(rng.normal(0, distance, 3), np.radians(rng.normal(0, degrees, 3)))

        mount = workcell.camera.base_from_camera @ wrong(errors.waist_mount, errors.waist_mount_deg)
        cameras: dict[CameraName, RigCamera] = {
            "waist": _camera(rng, mount, simulation.waist_camera, errors)
        }
        arms = robot_model(settings.robot).arms
        for name, arm in arms.items():
            mount = arm.hand_from_camera @ wrong(errors.wrist_mount, errors.wrist_mount_deg)
            cameras[name] = _camera(rng, mount, simulation.wrist_camera, errors)
        offsets = {n: rng.normal(0, errors.joint_offset, arm.tool_frame) for n, arm in arms.items()}
        pivot = Pose.at((workcell.table.x[0] + 0.2, 0, 0))
        height = workcell.table.height + rng.normal(0, errors.table_height)
        tilt = np.radians(rng.normal(0, errors.table_tilt_deg, 3) * [1, 1, 0])
        return cls(cameras, offsets, pivot @ Pose.at((0, 0, height), tilt) @ pivot.inverse())


def _camera(
    rng: np.random.Generator, mount: Pose, model: SimulatedCamera, errors: RigErrors
) -> RigCamera:
    def varied(lens: Intrinsics, share: float, radial: float) -> Intrinsics:
        matrix = lens.matrix.copy()
        matrix[:2, :2] *= 1 + rng.normal(0, share)
        matrix[:2, 2] += rng.normal(0, share / 2, 2) * lens.focal
        # A webcam's second term works against its first, which keeps the corners from folding.
        bend = np.clip(rng.normal(0, radial), -0.12, 0.12) * np.array([1, -0.3, 0, 0, 0])
        return replace(lens, matrix=matrix, distortion=lens.distortion + bend)

    nominal = Intrinsics.with_field_of_view(
        model.width, model.height, np.radians(model.field_of_view_deg)
    )
    lens = varied(nominal, errors.focal_length, errors.radial_distortion)
    return RigCamera(mount, lens, varied(lens, errors.lens_calibration, errors.lens_calibration))
