"""Works out what one picture of a board says about its pose and the lens, and how surely."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import approx_fprime

from calibration.board import Board, Corners
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose

LENS_TERMS = 9
"""A change of a lens has the focal length, the aspect ratio, the principal point's x and y (all as
shares of the focal length), and OpenCV's first five distortion coefficients."""
UNKNOWN_LENS = np.array([0.3, 0.05, 0.1, 0.1, 1, 3, 0.05, 0.05, 10])
"""Each lens term's prior standard deviation, which is wider than among real lenses."""
KNOWN_LENS = np.array([1, 0.25, 0.5, 0.5, 1, 1, 0.1, 0.1, 1])
"""The error of each term of a calibrated lens, as a multiple of its focal length's error."""

_MIN_NOISE = 0.05  # Pixels. Blur and print bias corners by this much, without showing as scatter.
_INDEPENDENT_CORNERS = 25  # A bent board moves neighbours alike, so more corners add little.


def changed_lens(lens: Intrinsics, change: Array) -> Intrinsics:
    """Gives a lens with a small change applied, whose terms are described at `LENS_TERMS`."""
    matrix = lens.matrix.copy()
    matrix[[0, 1], [0, 1]] *= 1 + change[0] + change[1] * np.array([0.5, -0.5])
    matrix[:2, 2] += change[2:4] * lens.focal
    count = 4 if lens.fisheye else 5
    distortion = np.pad(lens.distortion.astype(float), (0, max(count - len(lens.distortion), 0)))
    distortion[:count] += change[4 : 4 + count]
    return replace(lens, matrix=matrix, distortion=distortion)


@dataclass(frozen=True, eq=False)
class Observation:
    corners: Corners
    points: Array
    """The corners' (N, 3) places in the board's frame, in metres."""
    lens: Intrinsics
    camera_from_board: Pose
    """The board's pose, as estimated from this picture alone."""
    covariance: Array
    """That pose's 6x6 covariance, over the steps of `Pose.nudged`, if the lens is right."""
    lens_response: Array
    """The (6, `LENS_TERMS`) Jacobian of the estimated pose with respect to the lens."""
    lens_rows: Array
    """The picture's evidence on the lens, as rows `[a, b]` of `a @ change == b` at unit noise."""

    @classmethod
    def of(cls, board: Board, corners: Corners, lens: Intrinsics) -> Observation:
        points, pose = board.points[corners.ids], board.pose(corners, lens)

        def projected(change: Array) -> Array:
            moved = pose.nudged(change[:6]).apply(points)
            return changed_lens(lens, change[6:]).project(moved).ravel()

        jacobian = approx_fprime(np.zeros(6 + LENS_TERMS), projected, 1e-6)
        by_pose, by_lens = jacobian[:, :6], jacobian[:, 6:]
        misses = (corners.pixels - lens.project(pose.apply(points))).ravel()
        noise = max(np.sqrt(misses @ misses / (len(misses) - 6)), _MIN_NOISE)
        noise *= np.sqrt(max(len(points) / _INDEPENDENT_CORNERS, 1))
        inverse = np.linalg.pinv(by_pose)
        # What no change of the pose can explain is evidence about the lens.
        rows = np.column_stack([by_lens, misses])
        rows = np.linalg.qr(rows - by_pose @ (inverse @ rows), mode="r")[:LENS_TERMS] / noise
        return cls(
            corners, points, lens, pose, inverse @ inverse.T * noise**2, -inverse @ by_lens, rows
        )

    @property
    def name(self) -> str:
        return self.corners.name
