"""Calibrates a camera's lens from pictures of a board."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from calibration.board import Board, Corners
from calibration.observation import UNKNOWN_LENS, Observation
from calibration.sightings import MIN_VIEWS, Sightings
from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose

GRID = (4, 3)
"""The columns and rows of the regions of the picture that the board should visit."""
# rad between two views. Parallel views leave the focal length open.
_MIN_TILT_SPREAD = np.radians(8)
_MAX_RMS = 1.5  # px, in a picture up to 1280 wide. More suggests a bent or a blurred board.
_MAX_FOCAL_ERROR = 0.02  # One standard deviation, as a share: 10 mm at half a metre.
_SAME_VIEW = 0.01  # A share of the board's extent. Views whose corners are this near are repeats.


@dataclass(frozen=True, eq=False)
class LensFit:
    lens: Intrinsics
    rms_px: float
    focal_error: float
    """The focal length's standard deviation, as a share of it."""
    holdout_error_mm: float
    coverage: Array
    views: int
    rejected: dict[str, str]

    @property
    def complaint(self) -> str | None:
        if self.rms_px > _MAX_RMS * max(self.lens.width / 1280, 1):
            return (
                f"The corners miss by {self.rms_px:.1f} px. Is the board flat and sharp in the "
                "pictures?"
            )
        if self.focal_error > _MAX_FOCAL_ERROR:
            return (
                f"The focal length is uncertain by {self.focal_error:.0%}. Add nearer, more "
                "tilted views."
            )
        return None


def coverage(views: Sequence[Corners], size: tuple[int, int]) -> Array:
    """Counts the views that put a corner in each region of `GRID`, as (rows, columns)."""
    counts = np.zeros(GRID[::-1], int)
    for view in views:
        x, y = np.clip(view.pixels / size * GRID, 0, np.array(GRID) - 1).astype(int).T
        counts[y, x] += 1  # Once for a view, however many of its corners fall there.
    return counts


def fit_lens(sightings: Sightings) -> LensFit:
    """Fits OpenCV's model to the distinct views. Repeats share their errors, and add nothing."""
    board, views, rejected = sightings.board, _distinct(sightings.views), dict(sightings.rejected)
    if len(views) < MIN_VIEWS:
        raise InputError(
            f"The {len(sightings.views)} pictures show only {len(views)} distinct views of the "
            f"board, and {MIN_VIEWS} are needed. Move and tilt it between pictures."
        )
    while True:
        lens, misses, poses = _solve(board, views, sightings.size)
        if misses.max() < max(3.5 * float(np.median(misses)), 0.5) or len(views) == MIN_VIEWS:
            break
        rejected[views.pop(int(misses.argmax())).name] = (
            f"its corners miss by {misses.max():.1f} px"
        )
    normals = np.array([pose.rotation[:, 2] for pose in poses])
    if np.arccos(np.clip((normals @ normals.T).min(), -1, 1)) < _MIN_TILT_SPREAD:
        raise InputError(
            "The board faces the same way in every picture, which cannot fix the focal length. "
            "Tilt it by 30° or so in different directions."
        )
    rms = float(np.sqrt((misses**2).mean()))
    holdout, focal_error = _holdout_mm(board, views, lens), _focal_error(board, views, lens)
    return LensFit(
        lens, rms, focal_error, holdout, coverage(views, sightings.size), len(views), rejected
    )


def _distinct(views: Sequence[Corners]) -> list[Corners]:
    kept: list[Corners] = []
    for view in views:
        # By the nearest corners, which does not depend on the end that they are counted from.
        nearest, near = KDTree(view.pixels), _SAME_VIEW * np.ptp(view.pixels, axis=0).max()
        if not any(np.quantile(nearest.query(other.pixels)[0], 0.95) < near for other in kept):
            kept.append(view)
    return kept


def _focal_error(board: Board, views: Sequence[Corners], lens: Intrinsics) -> float:
    rows = np.vstack([Observation.of(board, view, lens).lens_rows[:, :-1] for view in views])
    return float(np.sqrt(np.linalg.inv(rows.T @ rows + np.diag(UNKNOWN_LENS**-2))[0, 0]))


def _solve(
    board: Board, views: Sequence[Corners], size: tuple[int, int]
) -> tuple[Intrinsics, Array, list[Pose]]:
    points = [board.points[view.ids].astype(np.float32) for view in views]
    pixels = [view.pixels.astype(np.float32) for view in views]
    _, matrix, distortion, turns, shifts, _, _, misses = cv2.calibrateCameraExtended(
        points, pixels, size, np.eye(3), np.zeros(5)
    )
    poses = [
        Pose.at(shift.ravel(), turn.ravel()) for turn, shift in zip(turns, shifts, strict=True)
    ]
    lens = Intrinsics(*size, matrix, distortion.ravel())
    return lens, misses.ravel(), poses


def _holdout_mm(board: Board, views: list[Corners], lens: Intrinsics, folds: int = 4) -> float:
    """Gives the mean error, in millimetres at the board, of views left out of the fit."""
    misses = []
    for fold in range(folds):
        without = _solve(board, [v for i, v in enumerate(views) if i % folds != fold], lens.size)[0]
        for view in views[fold::folds]:
            points = board.pose(view, without).apply(board.points[view.ids])
            misses.append(
                np.linalg.norm(without.rays(view.pixels) * points[:, 2:] - points, axis=1).mean()
            )
    return float(np.mean(misses) * 1000)
