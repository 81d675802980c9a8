"""Describes calibration boards, draws them, and finds them in pictures."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from calibration import marker_grids, plain_grids
from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose

Pattern = Literal["checkerboard", "circles", "staggered-circles", "apriltags"]

MARGIN = 0.7
"""The width of the white border that the detector needs around the pattern, in squares."""
_MIN_CONTRAST = 24  # Grey levels. On a dark, noisy frame the detector would search for minutes.
_MIN_CORNERS = 8  # Twice the four that fix a pose, so that a wrong one shows.


@dataclass(frozen=True, eq=False)
class Corners:
    """The points of a board that one picture shows: corners, or the centres of circles."""

    name: str
    ids: Array
    """The row of `Board.points` that each pixel shows."""
    pixels: Array

    def turned_round(self) -> Corners:
        """Counts the corners from the other end, as a board looks the same after half a turn."""
        return replace(self, pixels=self.pixels[::-1].copy())


@dataclass(frozen=True)
class Board:
    """A calibration board.

    Its frame is at its middle, with x along the columns, y down the rows and z into the paper.
    """

    columns: int
    rows: int
    """`columns` and `rows` count inner corners, circles or tags."""
    square: float
    """The side of a square or a tag, or the distance between rows of circles, in metres."""
    charuco: str | None = None
    """The name of a ChArUco board's dictionary, such as 4X4_50."""
    marker_share: float = 0.75
    pattern: Pattern = "checkerboard"
    tag_spacing: float = 0.3
    """The gap between AprilTags, as a share of a tag's side. Kalibr prints 0.3 by default."""

    def __post_init__(self) -> None:
        if not 3 <= min(self.columns, self.rows) <= max(self.columns, self.rows) <= 60:
            raise InputError(
                f"A board has 3 to 60 inner corners each way, not {self.columns}x{self.rows}."
            )
        if not 0.002 <= self.square <= 0.5:
            raise InputError(
                f"A board's square is 2 to 500 mm wide, not {self.square * 1000:g} mm."
            )
        if self.charuco and self.charuco not in marker_grids.DICTIONARIES:
            raise InputError(
                f"'{self.charuco}' is not an ArUco dictionary, such as 4X4_50 or 5X5_100."
            )
        if self.charuco and self.pattern != "checkerboard":
            raise InputError(f"A ChArUco board is a checkerboard, not {self.pattern}.")
        if not 0 < self.marker_share < 1:
            raise InputError("A ChArUco marker must be smaller than the square that holds it.")
        if not 0 < self.tag_spacing <= 2:
            raise InputError(
                f"--tag-spacing is a share of a tag's side, such as 0.3, not {self.tag_spacing:g}."
            )

    @cached_property
    def points(self) -> Array:
        if self.pattern == "apriltags":
            grid = marker_grids.tag_corners(self.columns, self.rows, self.tag_spacing)
        else:
            grid = plain_grids.lattice(self.columns, self.rows, self.pattern == "staggered-circles")
        flat = grid.reshape(-1, 2)
        return np.pad((flat - flat.mean(axis=0)) * self.square, ((0, 0), (0, 1)))

    @property
    def is_symmetric(self) -> bool:
        """Whether the board looks the same after half a turn."""
        if self.pattern == "staggered-circles":
            return self.rows % 2 == 0
        return not self.charuco and self.pattern != "apriltags"

    @property
    def size(self) -> Array:
        """A checkerboard's width and height in metres, with the margin."""
        return np.multiply(np.add([self.columns, self.rows], 1 + 2 * MARGIN), self.square)

    def picture(self, pixels_per_square: int = 100) -> Array:
        """Draws a checkerboard or a ChArUco board in grey, with the margin."""
        if self.charuco:
            size = ((self.columns + 1) * pixels_per_square, (self.rows + 1) * pixels_per_square)
            pattern = marker_grids.charuco_layout(
                self.columns, self.rows, self.charuco, self.marker_share
            ).generateImage(size)
        else:
            squares = np.indices((self.rows + 1, self.columns + 1)).sum(axis=0) % 2 * 255
            pattern = np.kron(squares, np.ones((pixels_per_square,) * 2)).astype(np.uint8)
        return np.pad(pattern, round(MARGIN * pixels_per_square), constant_values=255)

    def find(self, image: Array, name: str = "") -> Corners | None:
        """Finds the board in an RGB picture. One without markers must show whole."""
        grey = searchable(image)
        if grey is None or (found := self._search(grey)) is None:
            return None
        ids, pixels = found
        if (
            len(ids) < _MIN_CORNERS
            or np.linalg.matrix_rank(self.points[ids] - self.points[ids[0]]) < 2
        ):
            return None
        return Corners(name, ids, pixels)

    def find_cut_off(self, image: Array, name: str = "") -> Corners | None:
        """Finds a checkerboard that runs out of the picture.

        Which part shows is unknown, so the corners serve for a lens, but not for the board's pose.
        """
        grey = searchable(image)
        if grey is None or self.charuco or self.pattern != "checkerboard":
            return None
        if (part := plain_grids.find_cut_checkerboard(grey, self.columns, self.rows)) is None:
            return None
        ids = np.arange(len(self.points)).reshape(self.rows, self.columns)
        return Corners(name, ids[: part.shape[0], : part.shape[1]].ravel(), part.reshape(-1, 2))

    def pose(self, corners: Corners, lens: Intrinsics) -> Pose:
        """Gives `camera_from_board` for the corners that one picture shows."""
        points, rays = self.points[corners.ids], lens.rays(corners.pixels)[:, :2].copy()
        _, turn, shift = cv2.solvePnP(
            points, rays, np.eye(3), np.zeros(5), flags=cv2.SOLVEPNP_SQPNP
        )
        turn, shift = cv2.solvePnPRefineLM(points, rays, np.eye(3), np.zeros(5), turn, shift)
        return Pose.at(shift.ravel(), turn.ravel())

    def _search(self, grey: Array) -> tuple[Array, Array] | None:
        counts = self.columns, self.rows
        if self.charuco:
            return marker_grids.find_charuco(grey, *counts, self.charuco, self.marker_share)
        if self.pattern == "apriltags":
            return marker_grids.find_apriltags(grey, *counts)
        if self.pattern == "checkerboard":
            grid = plain_grids.find_checkerboard(grey, *counts)
        else:
            grid = plain_grids.find_circles(grey, *counts, self.pattern == "staggered-circles")
        return None if grid is None else (np.arange(len(self.points)), grid.reshape(-1, 2))


def searchable(image: Array) -> Array | None:
    """Gives an RGB picture in grey, or None if it has too little contrast to hold a board."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return grey if np.ptp(cv2.blur(grey, (7, 7))) >= _MIN_CONTRAST else None
