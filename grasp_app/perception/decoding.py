"""Decodes as DOPE does: it finds the belief maps' peaks, and groups them into cuboids."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import GraspAppError
from grasp_app.geometry import Array, Pose

MIN_POINTS = 4  # Of the nine. Three points fit up to four poses.
_MIN_BELIEF = 0.1  # At a peak, from 0 to 1. It is DOPE's own threshold.
_MAX_FIELD_MISS = 0.5  # Between unit vectors, which is 29 degrees. It is DOPE's own too.


class NoPoseError(GraspAppError):
    """These points determine no pose."""


def find_peaks(belief: Array) -> Array:
    """Gives a belief map's peaks, strongest first, as (N, 3): x and y in cells, and the belief."""
    belief = np.ascontiguousarray(belief, np.float32)
    is_peak = (belief >= cv2.dilate(belief, np.ones((5, 5), np.uint8))) & (belief > _MIN_BELIEF)
    peaks: list[list[float]] = []
    for y, x in sorted(zip(*np.nonzero(is_peak), strict=True), key=lambda cell: -belief[cell]):
        if all(abs(x - other[0]) + abs(y - other[1]) > 2 for other in peaks):  # Not a tie's twin.
            peaks.append([*summit(belief, x, y), belief[y, x]])
    return np.array(peaks, float).reshape(-1, 3)


def summit(belief: Array, x: int, y: int) -> tuple[float, float]:
    """Places the peak at this cell to a fraction of a cell. It is exact for a Gaussian."""
    return x + _vertex(belief[y], x), y + _vertex(belief[:, x], y)


def _vertex(line: Array, at: int) -> float:
    """Gives the offset from a cell to the top of the parabola through three logarithms."""
    if not 0 < at < len(line) - 1:
        return 0.0
    before, middle, after = (
        math.log(max(value, 0) + 1e-9) for value in line[at - 1 : at + 2].tolist()
    )
    return min(max((after - before) / 2 / max(2 * middle - before - after, 1e-6), -1), 1)


def group_cuboids(beliefs: Array, fields: Array) -> Array:
    """Gives each instance's nine points as (instances, 9, 2) cells, with NaN for a missing one."""
    peaks = [find_peaks(beliefs[..., point]) for point in range(9)]
    return group_peaks(peaks, fields, _MAX_FIELD_MISS)


def group_peaks(peaks: Sequence[Array], fields: Array, max_field_miss: float) -> Array:
    """Makes a cuboid of each centre. A corner joins the nearest one that its field points to."""
    centres = [complex(x, y) for x, y, _ in peaks[8].tolist()]
    cuboids = np.full((len(centres), 9, 2), np.nan)
    cuboids[:, 8] = peaks[8][:, :2]
    for corner in range(8):
        free = set(range(len(centres)))
        for x, y, _ in peaks[corner].tolist():
            field = _direction(complex(*fields[round(y), round(x), corner]))
            offsets = {k: centres[k] - complex(x, y) for k in free}
            fitting = [
                (abs(to), k)
                for k, to in offsets.items()
                if abs(_direction(to) - field) < max_field_miss
            ]
            if fitting:
                free.remove(nearest := min(fitting)[1])
                cuboids[nearest, corner] = x, y
    return cuboids


def _direction(offset: complex) -> complex:
    return offset / max(abs(offset), 1e-12)


def cuboid_pose(pixels: Array, cuboid: Array, intrinsics: Intrinsics) -> Pose:
    """Solves for `camera_from_object` from those of a cuboid's nine pixels that are not NaN."""
    found = ~np.isnan(pixels[:, 0])
    if found.sum() < MIN_POINTS:
        raise NoPoseError(f"{found.sum()} of 9 points")
    rays = np.ascontiguousarray(intrinsics.rays(pixels[found])[:, :2])
    points, lens, none = cuboid[found], np.eye(3), np.zeros(5)
    try:
        solved, turn, shift = cv2.solvePnP(points, rays, lens, none, flags=cv2.SOLVEPNP_SQPNP)
    except cv2.error as error:
        raise NoPoseError("the points nearly coincide") from error
    if not solved or shift.ravel()[2] <= 0:
        raise NoPoseError("the points fit no pose")
    return Pose.at(shift.ravel(), turn.ravel())
