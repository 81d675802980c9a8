"""Imports and exports calibrations: easy_handeye's (ROS 1 and 2), and a static transform."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import numpy as np

from grasp_app.errors import InputError
from grasp_app.files.documents import (
    PoseSection,
    read_bytes,
    read_yaml,
    refuse_newer,
    validate,
    write_yaml,
)
from grasp_app.files.folders import appearing_whole, refuse_unrelated
from grasp_app.geometry import Pose
from grasp_app.robot.calibration import Calibration

log = logging.getLogger(__name__)

Format = Literal["easy_handeye", "easy_handeye2", "launch"]
Axes = Literal["optical", "body"]

_BODY_FROM_OPTICAL = Pose.looking_at((0, 0, 0), (1, 0, 0))
"""The optical frame in a camera's link, which by ROS's REP 103 has x forward and z up."""
_MAX_LENS_OFFSET = 0.3  # m. No camera's body is larger, so a larger number is in millimetres.
_BASE_LINKS = ("base_link", "link_base", "link0")  # How the usual URDFs name their roots.
_NODE = {"pkg": "tf2_ros", "type": "static_transform_publisher", "name": "camera_pose"}


def frame_from_optical(frame: str, axes: Axes | None, lens_offset: Sequence[float] | None) -> Pose:
    """Gives the lens's optical frame in another tool's camera frame.

    `axes` are that frame's. By default its name must tell. `lens_offset` is the lens's place in it.
    """
    if axes is None and "optical" not in frame:
        raise InputError(
            f"The name '{frame}' does not say which way its axes point. Give --axes optical (z "
            "forward, y down), or --axes body (x forward, z up) with --lens-offset."
        )
    if axes == "body" and "optical" in frame:
        raise InputError(f"'{frame}' is an optical frame, by its name. Leave out --axes body.")
    if lens_offset is None and axes == "body":
        log.warning(
            "No --lens-offset is given, so the lens is taken to be at the origin of '%s'. A "
            "RealSense D435's colour lens is 15 mm from it: --lens-offset 0,0.015,0. For yours, "
            "see `tf_echo %s OPTICAL_FRAME`.", frame, frame,
        )  # fmt: skip
    offset = np.array(lens_offset or (0.0, 0.0, 0.0))
    if np.linalg.norm(offset) > _MAX_LENS_OFFSET:
        raise InputError(
            f"--lens-offset is in metres, and {np.linalg.norm(offset):g} m is too far."
        )
    return (_BODY_FROM_OPTICAL if axes == "body" else Pose()).shifted(offset)


def import_easy_handeye(
    file: Path, axes: Axes | None = None, lens_offset: Sequence[float] | None = None
) -> Calibration:
    """Reads an eye-on-base calibration. The options are as for `frame_from_optical`."""
    data = read_yaml(file)
    try:
        about = data.get("parameters", data)  # The oldest files are flat.
        on_hand = (
            about["calibration_type"] == "eye_in_hand"
            if "calibration_type" in about
            else about["eye_on_hand"]
        )
        camera, base = str(about["tracking_base_frame"]), str(about["robot_base_frame"]).strip("/")
        if "transform" in data:
            position = [data["transform"]["translation"][key] for key in "xyz"]
            quaternion = [data["transform"]["rotation"][key] for key in "xyzw"]
        else:
            position = [data["transformation"][key] for key in "xyz"]
            quaternion = [data["transformation"][f"q{key}"] for key in "xyzw"]
    except (KeyError, TypeError) as error:
        raise InputError(f"{file} is not an easy_handeye calibration: it lacks {error}.") from error
    if on_hand:
        raise InputError(
            f"{file} is for a camera on the hand. Tasks need the fixed waist camera's (eye "
            "on base)."
        )
    if base not in ("base", "torso", "world") and not base.endswith(_BASE_LINKS):
        raise InputError(f"{file} places the camera in the frame '{base}', not in a robot's base.")
    pose = validate(PoseSection, {"position": position, "quaternion_xyzw": quaternion}, file).pose
    pose = pose @ frame_from_optical(camera, axes, lens_offset)
    return Calibration(format_version=1, source="imported", base_from_camera=PoseSection.of(pose))


class RosNames(NamedTuple):
    """What ROS calls the robot's frames, and MoveIt its arm."""

    camera: str
    hand: str
    base: str
    move_group: str


def export(
    source: Path,
    target: Path,
    form: Format,
    names: RosNames,
    axes: Axes | None = None,
    lens_offset: Sequence[float] | None = None,
) -> None:
    """Writes the camera's pose, from a calibration or what `calibrate hand-eye` wrote."""
    refuse_unrelated(target, "an earlier export", _is_export)
    data = read_yaml(source)
    refuse_newer(data.get("format_version"), 1, source)
    on_hand = "hand_from_camera" in data
    key = "hand_from_camera" if on_hand else "base_from_camera"
    optical = validate(PoseSection, data.get(key), f"{source}: {key}").pose
    pose = PoseSection.of(optical @ frame_from_optical(names.camera, axes, lens_offset).inverse())
    position = dict(zip("xyz", pose.position, strict=True))
    rotation = dict(zip("xyzw", pose.quaternion_xyzw, strict=True))
    frames = {
        "robot_base_frame": names.base,
        "robot_effector_frame": names.hand,
        "tracking_base_frame": names.camera,
        "tracking_marker_frame": "board",
        "freehand_robot_movement": False,
        "move_group_namespace": "/",
        "move_group": names.move_group,
    }
    if form == "easy_handeye":
        about = {"eye_on_hand": on_hand, "namespace": f"/{target.stem}/", **frames}
        write_yaml(
            target,
            {
                "parameters": about,
                "transformation": position | {f"q{k}": v for k, v in rotation.items()},
            },
        )
    elif form == "easy_handeye2":
        about = {
            "name": target.stem,
            "calibration_type": "eye_in_hand" if on_hand else "eye_on_base",
            **frames,
        }
        write_yaml(
            target,
            {"parameters": about, "transform": {"translation": position, "rotation": rotation}},
        )
    else:
        words = [
            *map(repr, (*pose.position, *pose.quaternion_xyzw)),
            names.hand if on_hand else names.base,
            names.camera,
        ]
        launch = ElementTree.Element("launch")
        ElementTree.SubElement(launch, "node", _NODE, args=" ".join(words))
        ElementTree.indent(launch)
        with appearing_whole(target) as partial:
            ElementTree.ElementTree(launch).write(partial, encoding="unicode")


def _is_export(file: Path) -> bool:
    try:
        launch = ElementTree.fromstring(read_bytes(file))
    except (ElementTree.ParseError, LookupError, ValueError):  # The last two are bad encodings.
        return set(read_yaml(file)) in (
            {"parameters", "transformation"},
            {"parameters", "transform"},
        )
    return len(launch) == 1 and _NODE.items() <= launch[0].attrib.items()
