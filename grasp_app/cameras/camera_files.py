"""Reads a lens from any common camera file, and writes one as ROS's `camera_info`."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.cameras.camera_keys import CameraKeys, off_centre
from grasp_app.cameras.camera_syntax import cameras_in
from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError, unknown_name
from grasp_app.files.documents import validate, write_yaml

log = logging.getLogger(__name__)


def read_camera(
    file: Path | str, rectified: bool = False, sizes: Iterable[tuple[int, int]] = ()
) -> Intrinsics:
    """Reads a camera file. `camchain.yaml#cam1` picks one camera of a file that holds several.

    `rectified` is for pictures that ROS has already undistorted (`image_rect`). `sizes` are the
    widths and heights that the pictures may have, for a file that does not give its own.
    """
    path, name = Path(file), ""
    if "#" in path.name and not path.exists():
        stem, _, name = path.name.rpartition("#")
        path = path.parent / stem
    cameras = cameras_in(path)
    if name:
        if name not in cameras:
            raise InputError(f"{path}: {unknown_name('camera', name, filter(None, cameras))}")
        cameras = {name: cameras[name]}
    first, *others = (validate(CameraKeys, keys, file) for keys in cameras.values())
    if any(other != first for other in others):
        names = list(cameras)
        raise InputError(
            f"{path} holds {len(names)} cameras, and they differ: {', '.join(names[:6])}"
            f"{'…' * (len(names) > 6)}. Name yours, as in {path}#{names[0]}"
        )
    return _checked_lens(first, file, rectified, sizes)


def lens_from(data: dict[str, Any], source: Path | str, rectified: bool) -> Intrinsics:
    """Gives the lens that the keys of a file or a message describe. Errors name `source`."""
    return _checked_lens(validate(CameraKeys, data, source), source, rectified, ())


def write_camera(file: Path, lens: Intrinsics, name: str = "camera") -> None:
    def matrix(values: Any) -> dict[str, Any]:
        rows, columns = np.shape(values)
        return {"rows": rows, "cols": columns, "data": np.ravel(values).tolist()}

    model = "plumb_bob" if len(lens.distortion) <= 5 else "rational_polynomial"
    write_yaml(
        file,
        {
            "image_width": lens.width,
            "image_height": lens.height,
            "camera_name": name,
            "camera_matrix": matrix(lens.matrix),
            "distortion_model": "equidistant" if lens.fisheye else model,
            "distortion_coefficients": matrix([lens.distortion]),
            "rectification_matrix": matrix(np.eye(3)),
            "projection_matrix": matrix(np.column_stack([lens.matrix, np.zeros(3)])),
        },
    )


def _checked_lens(
    keys: CameraKeys, source: Path | str, rectified: bool, sizes: Iterable[tuple[int, int]]
) -> Intrinsics:
    try:
        lens = keys.lens(rectified, sizes)
    except ValueError as error:
        raise InputError(f"{source}: {error}") from error
    _check_plausible(lens, source, size_is_known=keys.has_size)
    if keys.may_be_fisheye:
        log.warning(
            "%s names no lens model, so its four coefficients are taken as k1, k2, p1, p2. If "
            "they are a fisheye's, add `distortion_model: fisheye`.",
            source,
        )
    return lens


def _check_plausible(lens: Intrinsics, file: Path | str, size_is_known: bool) -> None:
    (fx, _, cx), (_, fy, cy), bottom = lens.matrix
    size = f"{lens.width}x{lens.height}"
    if not np.allclose(bottom, [0, 0, 1]):
        raise InputError(
            f"{file}: the camera matrix must end 0, 0, 1. Is it transposed, or uncalibrated?"
        )
    if min(fx, fy) < 0.1 * lens.width:
        raise InputError(
            f"{file}: a focal length of {min(fx, fy):g} is impossible at {size}. It must be "
            "in pixels."
        )
    offsets = off_centre(lens.matrix, lens.size)
    centre = f"{file}: the principal point ({cx:.0f}, {cy:.0f}) is far from the middle of {size}."
    # Where the file gives no size, the principal point is all that ties it to the pictures.
    if offsets.max() > (0.4 if size_is_known else 0.1) or offsets.min() > 0.2:
        raise InputError(f"{centre} The matrix seems to belong to another image size.")
    if offsets.max() > 0.12:
        log.warning("%s Unless the picture is cropped, calibrate again.", centre)
    if abs(fx / fy - 1) > 0.03:
        log.warning(
            "%s: the focal lengths %.0f and %.0f differ. Unless the picture is stretched, "
            "calibrate again.",
            file,
            fx,
            fy,
        )
