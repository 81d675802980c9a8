"""Intrinsics in ROS `camera_info` files and in OpenCV's calibration files."""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
import numpy as np
import pydantic
from pydantic import AliasChoices, BeforeValidator, Field

from grasp_app.camera import Intrinsics
from grasp_app.documents import read_bytes, read_yaml, validate, write_yaml
from grasp_app.errors import InputError

log = logging.getLogger(__name__)

_Matrix = Annotated[
    list[float], BeforeValidator(lambda m: m.get("data") if isinstance(m, dict) else m)
]


class _CameraFile(pydantic.BaseModel):
    """Other keys are other tools' business. The short names are those of a printed ROS message."""

    model_config = pydantic.ConfigDict(allow_inf_nan=False)

    width: int = Field(gt=0, validation_alias=AliasChoices("image_width", "width"))
    height: int = Field(gt=0, validation_alias=AliasChoices("image_height", "height"))
    matrix: _Matrix = Field(
        min_length=9, max_length=9, validation_alias=AliasChoices("camera_matrix", "K", "k")
    )
    distortion: _Matrix = Field(
        validation_alias=AliasChoices("distortion_coefficients", "dist_coeffs", "D", "d")
    )
    projection: _Matrix = Field([], validation_alias=AliasChoices("projection_matrix", "P", "p"))
    distortion_model: Literal["plumb_bob", "rational_polynomial", "equidistant", "fisheye"] = (
        "plumb_bob"
    )
    fisheye_model: bool = False


def read_camera(file: Path | str, rectified: bool = False) -> Intrinsics:
    """`rectified` is for pictures that ROS has already undistorted (`image_rect`)."""
    file = Path(file)
    content = read_bytes(file)
    data = _read_opencv(file, content) if b"opencv-matrix" in content else read_yaml(file)
    return lens_from(data, file, rectified)


def lens_from(data: dict[str, Any], file: Path | str, rectified: bool) -> Intrinsics:
    """`file` names the data in messages."""
    found = validate(_CameraFile, data, file)
    fisheye = found.fisheye_model or found.distortion_model in ("equidistant", "fisheye")
    distortion = np.array(found.distortion or [0.0] * 4)
    if len(distortion) not in ((4,) if fisheye else (4, 5, 8, 12, 14)):
        raise InputError(
            f"{file}: {len(distortion)} distortion coefficients do not fit its lens model."
        )
    lens = Intrinsics(
        found.width, found.height, np.reshape(found.matrix, (3, 3)), distortion, fisheye
    )
    if rectified:
        if len(found.projection) != 12:
            raise InputError(f"{file} has no 3x4 projection_matrix, which rectified pictures need.")
        lens = Intrinsics(
            found.width, found.height, np.reshape(found.projection, (3, 4))[:, :3].copy()
        )
    _check_plausible(lens, file)
    return lens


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


def _read_opencv(file: Path, content: bytes) -> dict[str, Any]:
    try:
        storage = cv2.FileStorage(
            content.decode("utf-8-sig"), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
        )
        nodes = {key: storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118 (not a dict)
        numbers = {key: node.real() for key, node in nodes.items() if node.isInt() or node.isReal()}
        return numbers | {
            key: node.mat().ravel().tolist() for key, node in nodes.items() if node.isMap()
        }
    except (cv2.error, SystemError, UnicodeDecodeError) as error:
        raise InputError(
            f"{file} is not a valid OpenCV calibration file: {error.__cause__ or error}"
        ) from error


def _check_plausible(lens: Intrinsics, file: Path | str) -> None:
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
    off_centre = np.abs(np.array([cx, cy]) / lens.size - 0.5).max()
    centre = f"{file}: the principal point ({cx:.0f}, {cy:.0f}) is far from the middle of {size}."
    if off_centre > 0.4 or np.abs(np.array([cx, cy]) / lens.size - 0.5).min() > 0.2:
        raise InputError(f"{centre} The matrix seems to belong to another image size.")
    if off_centre > 0.12:
        log.warning("%s Unless the picture is cropped, calibrate again.", centre)
    if abs(fx / fy - 1) > 0.03:
        log.warning(
            "%s: the focal lengths %.0f and %.0f differ. Unless the picture is stretched, "
            "calibrate again.",
            file,
            fx,
            fy,
        )
