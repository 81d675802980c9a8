"""Decodes ROS's images and `camera_info`, as the bridge passes them on."""

from typing import Any

import numpy as np

from grasp_app.cameras.camera_files import lens_from
from grasp_app.cameras.frames import Intrinsics
from grasp_app.drivers.worker import pixels_of
from grasp_app.errors import InputError
from grasp_app.geometry import Array

_CHANNELS = {
    "rgb8": (3, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "rgba8": (4, [0, 1, 2]),
    "bgra8": (4, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
}
_DEPTHS = {"16UC1": ("u2", 0.001), "32FC1": ("f4", 1.0)}  # The type, and its metres: REP 118.


def colours(image: dict[str, Any]) -> Array:
    count, order = _CHANNELS[_encoding(image, _CHANNELS)]
    pixels = pixels_of(image)[:, : image["width"] * count].reshape(-1, image["width"], count)
    return np.ascontiguousarray(pixels[..., order])


def depths(image: dict[str, Any]) -> Array:
    """Gives metres, with zero where nothing was measured."""
    kind, unit = _DEPTHS[_encoding(image, _DEPTHS)]
    number = np.dtype((">" if image["is_bigendian"] else "<") + kind)
    steps = pixels_of(image)[:, : image["width"] * number.itemsize].copy().view(number)
    return np.asarray(np.nan_to_num(steps * np.float32(unit), posinf=0, neginf=0))


def lens_of(info: dict[str, Any], name: str, rectified: bool) -> Intrinsics:
    """Reads a camera_info. Baxter's smaller modes are windows of the sensor, whose principal point
    it gives for the whole sensor. Other drivers move the point to suit their window."""
    matrix, size = np.reshape(info["K"], (3, 3)), np.array([info["width"], info["height"]])
    centres = matrix[:2, 2].copy(), matrix[:2, 2] - info["window"]
    matrix[:2, 2] = min(centres, key=lambda centre: float(np.abs(centre - size / 2).sum()))
    return lens_from(info | {"K": matrix.ravel().tolist()}, f"The {name} camera_info", rectified)


def _encoding(image: dict[str, Any], known: dict[str, Any]) -> str:
    if image["encoding"] not in known:
        raise InputError(
            f"{image['topic']} carries {image['encoding']}. Set its driver to one of "
            f"{', '.join(known)}."
        )
    return str(image["encoding"])
