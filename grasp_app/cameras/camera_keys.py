"""Interprets the keys of a camera file, under the names that each tool gives them."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, TypeGuard

import numpy as np
import pydantic
from pydantic import AliasChoices, BeforeValidator, Field

from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import unknown_name
from grasp_app.geometry import Array

_MATRIX_KEYS = ("camera_matrix", "K", "k", "cam_K", "cameraMatrix", "mtx")
_DISTORTION_KEYS = (
    "distortion_coefficients", "D", "d", "distortion_coeffs", "dist_coeffs", "dist_coeff",
    "distCoeffs", "coeffs", "distortion", "dist",
)  # fmt: skip
_COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")  # In OpenCV's order.
_FISHEYE_COEFFICIENTS = ("k1", "k2", "k3", "k4")
_FISHEYE_MODELS = ("equidistant", "equi", "fisheye", "opencv_fisheye", "kannala_brandt4")
_PINHOLE_MODELS = (
    "plumb_bob", "rational_polynomial", "radtan", "radial_tangential", "opencv", "pinhole", "none",
    # librealsense projects with all three as OpenCV does, to within k1 times p1.
    "brown_conrady", "modified_brown_conrady", "inverse_brown_conrady",
)  # fmt: skip
_REALSENSE_MODELS = (
    "none", "modified_brown_conrady", "inverse_brown_conrady", "ftheta", "brown_conrady",
    "kannala_brandt4",
)  # fmt: skip
"""librealsense's `rs2_distortion`, in the order of its numbers."""
# Above this, p1 and p2 are likely a fisheye's k3 and k4: a real lens's are nearer 0.001.
_MAX_TANGENTIAL = 0.01


def is_camera(data: object) -> TypeGuard[dict[str, Any]]:
    return isinstance(data, dict) and (
        any(key in data for key in (*_MATRIX_KEYS, "intrinsic_matrix", "fx"))
        or isinstance(data.get("intrinsics"), list)
    )


def off_centre(matrix: Array, size: tuple[int, int]) -> Array:
    """Gives how far the principal point is from the picture's middle, as shares of each side."""
    return np.asarray(np.abs(matrix[:2, 2] / size - 0.5))


def _flattened(matrix: object) -> object:
    """Flattens a matrix that comes as a flat list, a list of rows, or a mapping with `data`."""
    rows = matrix.get("data") if isinstance(matrix, dict) else matrix
    if isinstance(rows, list) and len(rows) <= 14 and all(isinstance(row, list) for row in rows):
        return [number for row in rows for number in row]
    return rows


def _model_name(model: object) -> str | None:
    """Spells a lens model as ROS does, whether it came as "distortion.brown_conrady" or as 4."""
    if not model:
        return None
    if isinstance(model, int) and model in range(len(_REALSENSE_MODELS)):
        model = _REALSENSE_MODELS[model]
    if not isinstance(model, str):
        raise ValueError("must be the name of a lens model")
    name = re.sub(r"^(rs2_)?distortion_", "", re.sub(r"\W+", "_", model.strip().lower()))
    if name not in (known := _PINHOLE_MODELS + _FISHEYE_MODELS):
        raise ValueError(unknown_name("lens model", model, known))
    return name


_Numbers = Annotated[list[float], BeforeValidator(_flattened)]
_Side = Annotated[int, Field(gt=0, lt=10**6)]
_Count = Annotated[int, Field(ge=0, lt=10**6)]


class _Window(pydantic.BaseModel):
    """ROS's region of interest: the part of the sensor that the pictures show."""

    x_offset: _Count = 0
    y_offset: _Count = 0
    width: _Count = 0
    height: _Count = 0


class CameraKeys(pydantic.BaseModel):
    """The keys that describe one camera. Any others are ignored, since other tools may own them."""

    model_config = pydantic.ConfigDict(allow_inf_nan=False)

    width: _Side | None = Field(None, validation_alias=AliasChoices("image_width", "width", "w"))
    height: _Side | None = Field(None, validation_alias=AliasChoices("image_height", "height", "h"))
    resolution: tuple[_Side, _Side] | None = Field(
        None, validation_alias=AliasChoices("resolution", "image_size", "imageSize", "im_size")
    )
    matrix: _Numbers = Field(
        min_length=9, max_length=9, validation_alias=AliasChoices(*_MATRIX_KEYS)
    )
    distortion: _Numbers = Field([], validation_alias=AliasChoices(*_DISTORTION_KEYS))
    projection: _Numbers = Field([], validation_alias=AliasChoices("projection_matrix", "P", "p"))
    model: Annotated[str | None, BeforeValidator(_model_name)] = Field(
        None, validation_alias=AliasChoices("distortion_model", "model", "camera_model")
    )
    fisheye: bool = Field(False, validation_alias=AliasChoices("fisheye_model", "fisheye"))
    roi: _Window = _Window()
    binning_x: _Count = 0
    binning_y: _Count = 0

    @pydantic.model_validator(mode="before")
    @classmethod
    def _gather(cls, keys: dict[str, Any]) -> dict[str, Any]:
        return _matrix_from_parts(keys) | _distortion_from_parts(keys) | keys

    @property
    def has_size(self) -> bool:
        return bool(self.width or self.height or self.resolution)

    @property
    def is_fisheye(self) -> bool:
        return self.fisheye or self.model in _FISHEYE_MODELS

    @property
    def may_be_fisheye(self) -> bool:
        """Whether there are four coefficients and no model is named: both of OpenCV's would fit."""
        is_named = self.model or "fisheye" in self.model_fields_set
        return not is_named and len(self.distortion) == 4 and any(self.distortion)

    def lens(self, rectified: bool, sizes: Iterable[tuple[int, int]]) -> Intrinsics:
        """Gives the lens of the pictures, or raises ValueError. See `read_camera`."""
        matrix = np.reshape(self.matrix, (3, 3))
        size, distortion = self._size(matrix, sizes), self._distortion()
        if not rectified:
            return self._windowed(Intrinsics(*size, matrix, distortion, self.is_fisheye))
        if len(self.projection) != 12:
            raise ValueError("it has no 3x4 projection_matrix, which rectified pictures need.")
        return self._windowed(Intrinsics(*size, np.reshape(self.projection, (3, 4))[:, :3]))

    def _size(self, matrix: Array, sizes: Iterable[tuple[int, int]]) -> tuple[int, int]:
        if self.width and self.height:
            return self.width, self.height
        if self.width or self.height:
            raise ValueError("it must give both the picture's width and its height.")
        if self.resolution:  # Kalibr puts the width first, and MegaPose the height.
            sizes = self.resolution, self.resolution[::-1]
        if size := min(sizes, key=lambda each: off_centre(matrix, each).max(), default=None):
            return size
        raise ValueError(
            "it does not give the picture's size, and no picture file tells it. Use a camera file "
            "that has `width` and `height`."
        )

    def _distortion(self) -> Array:
        values = self.distortion if self.distortion and self.model != "none" else [0.0] * 4
        if self.is_fisheye and values[4:] == [0]:  # RealSense pads every model to five.
            values = values[:4]
        if len(values) not in ((4,) if self.is_fisheye else (4, 5, 8, 12, 14)):
            raise ValueError(f"{len(values)} distortion coefficients do not fit its lens model.")
        if self.may_be_fisheye and np.abs(values[2:]).max() > _MAX_TANGENTIAL:
            raise ValueError(
                "it names no lens model, and its four coefficients look like a fisheye's. Add "
                "`distortion_model: fisheye`, or `distortion_model: plumb_bob`."
            )
        return np.array(values)

    def _windowed(self, sensor: Intrinsics) -> Intrinsics:
        """Applies ROS's window and binning to the lens of the whole sensor."""
        width, height = self.roi.width or sensor.width, self.roi.height or sensor.height
        matrix = sensor.matrix.copy()
        matrix[:2, 2] -= self.roi.x_offset, self.roi.y_offset
        if (width, height) == sensor.size:
            # Baxter gives the window's size as the sensor's, and may have moved the centre itself.
            matrix = min(
                matrix, sensor.matrix.copy(), key=lambda m: off_centre(m, sensor.size).sum()
            )
        x, y = min(self.binning_x or 1, width), min(self.binning_y or 1, height)
        window = Intrinsics(
            width // x * x, height // y * y, matrix, sensor.distortion, sensor.fisheye
        )
        return window.resized(width // x, height // y)


def _matrix_from_parts(keys: dict[str, Any]) -> dict[str, object]:
    """Builds the matrix of a file that gives only the focal lengths and the principal point."""
    if any(key in keys for key in _MATRIX_KEYS):
        return {}
    if isinstance(listed := _flattened(keys.get("intrinsic_matrix")), list):
        is_by_columns = listed[2:6:3] == [0, 0]  # As Open3D and its RealSense recorder write it.
        return {"K": listed[::3] + listed[1::3] + listed[2::3] if is_by_columns else listed}
    if isinstance(parts := keys.get("intrinsics"), list):
        if len(parts) == 3:  # Three rows.
            return {"K": parts}
        if len(parts) != 4:
            raise ValueError(
                "`intrinsics` must be a pinhole's fx, fy, cx, cy. In Kalibr, calibrate as "
                "pinhole-radtan or pinhole-equi: omni, ds and eucm are not supported"
            )
    else:
        names = ("fx", "fy", "ppx", "ppy") if "ppx" in keys else ("fx", "fy", "cx", "cy")
        if missing := [name for name in names if name not in keys]:
            raise ValueError(f"`{missing[0]}` is missing")
        parts = [keys[name] for name in names]
    fx, fy, cx, cy = parts
    return {"K": [fx, 0, cx, 0, fy, cy, 0, 0, 1]}


def _distortion_from_parts(keys: dict[str, Any]) -> dict[str, object]:
    """Collects coefficients that have a key each, and makes sure that none go unread."""
    if any(key in keys for key in _DISTORTION_KEYS):
        return {}
    model = _model_name(
        keys.get("distortion_model") or keys.get("model") or keys.get("camera_model")
    )
    if "k1" in keys:
        is_fisheye = model in _FISHEYE_MODELS or ("k4" in keys and "p1" not in keys)
        names = _FISHEYE_COEFFICIENTS if is_fisheye else _COEFFICIENTS[: 8 if "k4" in keys else 5]
        return {"D": [keys.get(name, 0) for name in names], "fisheye": is_fisheye}
    unread = [
        key for key in map(str, keys) if re.search("dist(?!ance|ortion_model)|coef", key.lower())
    ]
    if unread:
        raise ValueError(f"`{unread[0]}` is not understood. Call it `distortion_coefficients`")
    # BOP's and MegaPose's pictures have no distortion. ROS's and OpenCV's files always give it.
    if "camera_matrix" in keys or model not in (None, "none", "pinhole"):
        raise ValueError("`distortion_coefficients` is missing. Give [] if there is no distortion")
    return {}
