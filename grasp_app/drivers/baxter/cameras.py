"""Baxter's wrist cameras, and the waist camera from a topic or a USB device. In ROS time."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from grasp_app.cameras.camera_files import lens_from, read_camera
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.sources import Webcam, is_webcam, webcam_number
from grasp_app.drivers.settings import BaxterSettings
from grasp_app.drivers.worker import Worker, pixels_of
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.geometry import Array
from grasp_app.robot.interfaces import CameraName

ARMS = ("left", "right")
_CHANNELS = {
    "rgb8": (3, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "rgba8": (4, [0, 1, 2]),
    "bgra8": (4, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
}
_PATIENCE = 30.0  # s for the bridge to answer.
_MAX_AGE = 1.0  # s. An older picture means that the camera has stopped.


class RosCameras:
    def __init__(self, bridge: Worker, settings: BaxterSettings, now: Callable[[], float]) -> None:
        self._bridge, self._settings, self._now = bridge, settings, now
        self.waist_topic = None if is_webcam(settings.waist_camera) else settings.waist_camera
        self._lenses: dict[str, Intrinsics] = {}
        self._webcam: Webcam | None = None

    def open(self, need_waist_lens: bool = True) -> None:
        """Without the lens, only `picture` works for the waist."""
        file, topic = self._settings.waist_intrinsics, self.waist_topic
        described = [*ARMS, *(["waist"] if topic and not file and need_waist_lens else [])]
        rectified = "image_rect" in (topic or "")
        for name, info in self._bridge.ask("check_cameras", _PATIENCE, described=described).items():
            self._lenses[name] = _lens(info, name, rectified and name == "waist")
        if file:
            self._lenses["waist"] = read_camera(file, rectified)
        elif not topic and need_waist_lens:
            raise InputError(
                "A USB camera needs `baxter.waist_intrinsics`. Make that file with `camera "
                "--capture` and `calibrate intrinsics`."
            )
        if not topic:
            size = self._lenses["waist"].size if file else None
            self._webcam = Webcam.open(webcam_number(self._settings.waist_camera), size)
            self._webcam.lock()

    def newest(self, name: CameraName) -> Frame:
        image, captured = self.picture(name)
        if abs(age := self._now() - captured) > _MAX_AGE:
            raise TaskError(
                Reason.STOPPED,
                f"The {name} camera's newest picture is {age:.1f} s old: it has stopped, or its "
                "computer's clock is wrong.",
            )
        return Frame(image, self._lenses[name], captured)

    def picture(self, name: CameraName) -> tuple[Array, float]:
        """Gives the newest RGB image, and when it was taken."""
        if name == "waist" and self._webcam:
            still = self._webcam.newest()
            return still.image, self._now() - (time.time() - still.time)
        picture = self._bridge.ask("picture", _PATIENCE, name=name)
        if picture["encoding"] not in _CHANNELS:
            raise InputError(
                f"The {name} camera sends {picture['encoding']}. Set its driver to one of "
                f"{', '.join(_CHANNELS)}."
            )
        (depth, order), width = _CHANNELS[picture["encoding"]], picture["width"]
        pixels = pixels_of(picture)[:, : width * depth].reshape(-1, width, depth)
        return np.ascontiguousarray(pixels[..., order]), picture["time"]

    def close(self) -> None:
        if self._webcam:
            self._webcam.close()


def _lens(info: dict[str, Any], name: str, rectified: bool) -> Intrinsics:
    """Reads a camera_info. Baxter's smaller modes are windows of the sensor, and a driver may or
    may not have moved the principal point to suit."""
    matrix, size = np.reshape(info["K"], (3, 3)), np.array([info["width"], info["height"]])
    centres = matrix[:2, 2].copy(), matrix[:2, 2] - info["window"]
    matrix[:2, 2] = min(centres, key=lambda centre: float(np.abs(centre - size / 2).sum()))
    return lens_from(info | {"K": matrix.ravel().tolist()}, f"The {name} camera_info", rectified)
