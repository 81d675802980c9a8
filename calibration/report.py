"""A calibration's report: one HTML file that opens offline."""

import io
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from calibration.outcome import Outcome
from calibration.samples import Sample
from grasp_app.cameras.images import decode_image
from grasp_app.geometry import Array
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.raster import draw
from grasp_app.perception.overlay import draw_line
from grasp_app.record.pages import picture_uri, write_page
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.model import ArmModel, robot_model
from grasp_app.settings.layers import Settings


def write_report(outcome: Outcome, settings: Settings, file: Path) -> None:
    arms = robot_model(settings.robot).arms
    with_robot = [sample for sample in outcome.samples.taken if sample.name.startswith("robot")]
    overlays = [
        _robot_over(sample, list(arms.values()), outcome.calibration) for sample in with_robot
    ]
    write_page(
        file,
        "calibration.html",
        outcome=outcome,
        errors=outcome.calibration.errors,
        offsets={arm: np.degrees(outcome.calibration.joint_offsets(arm)) for arm in arms},
        coverage=_figure_uri(_coverage(outcome)),
        residuals=_figure_uri(_residuals(outcome)),
        overlays=[picture_uri(image) for image in overlays],
    )


def _coverage(outcome: Outcome) -> Figure:
    figure = Figure(figsize=(10, 2.7), layout="constrained")
    cameras = "waist", *outcome.calibration.arms
    for camera, axes in zip(cameras, figure.subplots(1, len(cameras)), strict=True):
        for sample, corners in outcome.problem.corners.items():
            if sample.camera == camera:
                axes.plot(*corners.pixels.T, ".", markersize=2)
                width, height = sample.frame.intrinsics.size
                axes.set(
                    title=f"{camera} camera", xlim=(0, width), ylim=(height, 0), aspect="equal"
                )
    return figure


def _residuals(outcome: Outcome) -> Figure:
    figure, fit = Figure(figsize=(10, 3), layout="constrained"), outcome.problem.fit
    bars, cloud = figure.subplots(1, 2, width_ratios=(3, 1))
    names = [view.observation.name for view in fit.views]
    bars.bar(names, fit.view_rms, color=np.where(fit.kept, "steelblue", "crimson"))
    bars.set(ylabel="rms miss (px)", title="Each view; rejected ones in red")
    bars.tick_params(axis="x", labelrotation=90, labelsize=7)
    cloud.plot(
        *np.concatenate([fit.misses[i] for i in np.flatnonzero(fit.kept)]).T, ".", markersize=1
    )
    cloud.set(title="Each corner (px)", aspect="equal")
    return figure


def _robot_over(sample: Sample, arms: list[ArmModel], calibration: Calibration) -> Array:
    """Draws the outline of each arm where the calibration says it is."""
    image, lens = sample.frame.image.copy(), sample.frame.intrinsics
    camera_from_base = calibration.base_from_camera.pose.inverse()
    for arm in arms:
        joints = sample.joints[arm.name] + calibration.joint_offsets(arm.name)
        *links, tool = arm.kinematics.frames(joints)
        parts = [(pose, link.shape) for pose, link in zip(links, arm.links, strict=True)]
        parts.append((arm.hand_pose(joints), arm.palm_shape))
        parts += [(tool @ frame, arm.finger_shape) for frame in arm.gripper.finger_frames(1)]
        mask = np.zeros(image.shape[:2], bool)
        for pose, shape in parts:
            for skin in shape.skins:
                mesh = Mesh(skin.vertices, skin.faces.astype(np.int32), np.empty(0), np.empty(0))
                mask |= draw(mesh, camera_from_base @ pose, lens).mask
        for contour in cv2.findContours(
            mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )[0]:
            ideal = np.pad(contour.reshape(-1, 2), ((0, 0), (0, 1)), constant_values=1)
            draw_line(image, lens.project(ideal @ np.linalg.inv(lens.matrix).T), (0, 255, 140))
    return image


def _figure_uri(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return picture_uri(decode_image(content.getvalue(), "a plot"), "png")
