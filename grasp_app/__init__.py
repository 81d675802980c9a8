"""Finds household objects with one camera, and has a Baxter pick them up.

from grasp_app import Detector, read_camera, read_image
found = Detector().detect(read_image("table.jpg"), read_camera("camera_info.yaml"))
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from grasp_app.cameras.camera_files import read_camera
    from grasp_app.cameras.frames import Frame, Intrinsics
    from grasp_app.cameras.images import read_image
    from grasp_app.geometry import Pose
    from grasp_app.perception.detector import Detector
    from grasp_app.perception.tracker import Tracker

__all__ = ["Detector", "Frame", "Intrinsics", "Pose", "Tracker", "read_camera", "read_image"]

_HOMES = {
    "Detector": "perception.detector",
    "Frame": "cameras.frames",
    "Intrinsics": "cameras.frames",
    "Pose": "geometry",
    "Tracker": "perception.tracker",
    "read_camera": "cameras.camera_files",
    "read_image": "cameras.images",
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that the command line starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'grasp_app' has no attribute '{name}'")
    return getattr(import_module(f"grasp_app.{_HOMES[name]}"), name)
