"""Finds household objects with one camera, and has a robot arm pick them up. See docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING

from grasp_app.errors import InputError, Reason, TaskError, refuse_hidden_packages

if TYPE_CHECKING:
    from grasp_app.app.connect import Connection, connect
    from grasp_app.cameras.camera_files import read_camera
    from grasp_app.cameras.frames import Frame, Intrinsics
    from grasp_app.cameras.images import read_image
    from grasp_app.geometry import Pose
    from grasp_app.perception.detector import Detector
    from grasp_app.perception.estimates import Estimate
    from grasp_app.perception.plug_in import ObjectPose
    from grasp_app.perception.tracker import Tracker
    from grasp_app.record.result import Result

__all__ = [
    "Connection", "Detector", "Estimate", "Frame", "InputError", "Intrinsics", "ObjectPose", "Pose",
    "Reason", "Result", "TaskError", "Tracker", "connect", "read_camera", "read_image",
]  # fmt: skip

_HOMES = {
    "Connection": "app.connect",
    "Detector": "perception.detector",
    "Estimate": "perception.estimates",
    "Frame": "cameras.frames",
    "Intrinsics": "cameras.frames",
    "ObjectPose": "perception.plug_in",
    "Pose": "geometry",
    "Result": "record.result",
    "Tracker": "perception.tracker",
    "connect": "app.connect",
    "read_camera": "cameras.camera_files",
    "read_image": "cameras.images",
}


def __getattr__(name: str) -> object:
    """Imports a name on its first use, so that the command line starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'grasp_app' has no attribute '{name}'")
    if _HOMES[name] == "app.connect":
        refuse_hidden_packages()
    return getattr(import_module(f"grasp_app.{_HOMES[name]}"), name)
