"""A camera's lens, and the pictures that it takes."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike

from grasp_app.errors import InputError
from grasp_app.geometry import Array, unit


@dataclass(frozen=True, eq=False)
class Intrinsics:
    """OpenCV's camera model. Whole pixel coordinates are the centres of pixels."""

    width: int
    height: int
    matrix: Array
    distortion: Array = field(default_factory=lambda: np.zeros(5))
    fisheye: bool = False
    """Whether `distortion` holds the coefficients of the equidistant (fisheye) model."""

    @classmethod
    def ideal(cls, width: int, height: int, focal: float) -> Intrinsics:
        """Makes a centred pinhole lens with no distortion. `focal` is in pixels."""
        matrix = [[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]]
        return cls(width, height, np.array(matrix, dtype=float))

    @classmethod
    def with_field_of_view(cls, width: int, height: int, horizontal: float) -> Intrinsics:
        """Makes an ideal lens whose `horizontal` field of view is given in radians."""
        return cls.ideal(width, height, width / 2 / np.tan(horizontal / 2))

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def focal(self) -> float:
        return math.sqrt(self.matrix[0, 0] * self.matrix[1, 1])

    def resized(self, width: int, height: int) -> Intrinsics:
        """Gives the lens of the picture after `cv2.resize`."""
        x, y = width / self.width, height / self.height
        scaling = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return Intrinsics(width, height, scaling @ self.matrix, self.distortion, self.fisheye)

    def binned(self, factor: int) -> Intrinsics:
        """Gives the lens of the picture after each square of `factor` pixels a side is merged."""
        return self.resized(self.width // factor, self.height // factor) if factor > 1 else self

    def project(self, points: ArrayLike) -> Array:
        """Projects (N, 3) points in the camera's frame to (N, 2) pixels."""
        points = np.asarray(points, dtype=float)
        if not (self.fisheye or self.distortion.any()):
            return np.asarray(points @ self.matrix[:2].T / points[:, 2:])
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        zero = np.zeros(3)
        pixels = project(points.reshape(-1, 1, 3), zero, zero, self.matrix, self.distortion)[0]
        return np.asarray(pixels).reshape(-1, 2)

    def rays(self, pixels: ArrayLike) -> Array:
        """Gives the ray through each of (N, 2) pixels, as (N, 3) points at z = 1."""
        pixels = np.ascontiguousarray(pixels, dtype=float).reshape(-1, 1, 2)
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-8)
        flat = undistort(pixels, self.matrix, self.distortion, criteria=stop).reshape(-1, 2)
        return np.column_stack([flat, np.ones(len(flat))])

    def sees(self, points: Array, margin: float = 0.0) -> Array:
        """Tells which points of the camera's frame are at least `margin` pixels inside the view."""
        # Far outside the view, a lens polynomial folds points back into the picture.
        corners = self.rays([[0, 0], [self.width, self.height]])
        ahead = unit(points)[:, 2] > 0.9 * unit(corners)[:, 2].min()
        pixels = self.project(np.where(ahead[:, None], points, [0, 0, 1]))
        inside = (pixels >= margin) & (pixels <= np.array(self.size) - 1 - margin)
        return np.asarray(ahead & inside.all(axis=1))

    def pixels_of(self, view: Intrinsics, view_from_camera: Array) -> tuple[Array, Array]:
        """Gives the x and y maps with which `cv2.remap` turns this camera's picture into `view`'s.

        `view` is an ideal camera at the same place, turned by the 3x3 `view_from_camera`.
        """
        build = cv2.fisheye.initUndistortRectifyMap if self.fisheye else cv2.initUndistortRectifyMap
        x, y = build(
            self.matrix, self.distortion, view_from_camera, view.matrix, view.size, cv2.CV_32FC1
        )
        return x, y


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture, with the lens that took it."""

    image: Array
    """The pixels, as (height, width, 3) 8-bit RGB."""
    intrinsics: Intrinsics
    time: float = 0.0
    """When the picture was captured, in seconds."""
    depth: Array | None = None
    """Each pixel's distance along z, in metres, or zero where it is unknown."""

    def __post_init__(self) -> None:
        if self.image.dtype != np.uint8 or self.image.shape[2:] != (3,):
            raise InputError(
                f"An image must be 8-bit RGB, not {self.image.dtype} of shape {self.image.shape}. "
                "`read_image` converts a file."
            )
        height, width = self.image.shape[:2]
        if (width, height) != self.intrinsics.size:
            raise InputError(
                f"The picture is {width}x{height}, but the intrinsics are for "
                f"{self.intrinsics.width}x{self.intrinsics.height}, so every distance would be "
                "wrong. Calibrate the camera at the size that you use."
            )
        if self.depth is not None and self.depth.shape != (height, width):
            found = "x".join(map(str, self.depth.shape[1::-1]))
            raise InputError(f"The picture is {width}x{height}, but its depth map is {found}.")

    def binned(self, factor: int) -> Frame:
        """Gives the frame shrunk `factor` times along each side, without its depth."""
        lens = self.intrinsics.binned(factor)
        return Frame(
            cv2.resize(self.image, lens.size, interpolation=cv2.INTER_AREA), lens, self.time
        )
