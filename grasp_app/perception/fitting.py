"""Fits a pose to points and the pixels where they were seen, by robust least squares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.jit import compiled, inlined

_SCALES = (4.0, 2.5, 1.8, 1.5, 1.5)  # Of Cauchy's loss, in standard deviations: lenient first.
_RESTRAINT = np.diag([0.1, 0.1, 0.1, 0.6, 0.6, 0.6]) ** 2
"""The covariance of a step where nothing else is known: 0.1 m and 0.6 rad. It is wide, and only
keeps a poorly fixed direction from running away."""


@dataclass(frozen=True, eq=False)
class Matches:
    """Points of an object, each with the pixel where it was seen."""

    points: Array
    """The (N, 3) points, in the object's frame."""
    pixels: Array
    whitening: Array
    """(N, 2, 2) matrices that turn a miss in pixels into standard deviations. An edge's has rank
    one."""
    weights: Array

    def finite(self) -> list[Array]:
        """Gives the four arrays without the rows that are not finite. A patch on the very edge of
        the mesh can have no depth, and one such would spoil a whole fit."""
        arrays = [np.ascontiguousarray(array, float) for array in vars(self).values()]
        usable = np.all([np.isfinite(a).all(axis=tuple(range(1, a.ndim))) for a in arrays], axis=0)
        return [array[usable] for array in arrays]

    def __add__(self, other: Matches) -> Matches:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Matches(*(np.concatenate(pair) for pair in pairs))


def fit_pose(
    start: Pose, matches: Matches, camera: Intrinsics, prior: tuple[Pose, Array] | None = None
) -> tuple[Pose, Array]:
    """Gives the pose that fits the matches, and its covariance over the steps of `Pose.nudged`. A
    prior is such a pair too."""
    expected, covariance = prior or (start, _RESTRAINT)
    offset = start.step_to(expected) if prior else np.zeros(6)
    arrays = (np.array(array, float, order="C") for array in vars(matches).values())
    rows, covariance = _fit(start.rows, camera.matrix, offset, covariance, *arrays)
    return Pose(rows[:, :3].copy(), rows[:, 3].copy()), covariance


@compiled
def _fit(
    pose: Array, lens: Array, offset: Array, covariance: Array,
    points: Array, pixels: Array, whitening: Array, weights: Array,
) -> tuple[Array, Array]:  # fmt: skip
    stiffness, rows, step = inverse(covariance), np.empty((2, 7)), np.empty(6)
    for scale in _SCALES:
        sums = np.zeros((6, 7))
        for i in range(len(points)):
            weight = weights[i] * _match_rows(pose, lens, scale, points, pixels, whitening, i, rows)
            if np.isfinite(weight):  # A patch on the very edge of the mesh can have no depth.
                for a in range(6):
                    first, second = weight * rows[0, a], weight * rows[1, a]
                    for b in range(7):
                        sums[a, b] += first * rows[0, b] + second * rows[1, b]
        for a in range(6):
            for b in range(6):
                sums[a, b] += stiffness[a, b]
                sums[a, 6] += stiffness[a, b] * offset[b]
        covariance = inverse(sums)
        for a in range(6):
            step[a] = 0
            for b in range(6):
                step[a] += covariance[a, b] * sums[b, 6]
            offset[a] -= step[a]
        _turn(pose, step[3], step[4], step[5])
        for a in range(3):
            pose[a, 3] += step[a]
    return pose, covariance


def stretched_rows(
    pose: Pose, stretch: Array, matches: Matches, camera: Intrinsics, scale: float
) -> Array:
    """Gives two rows for each match of a model that is stretched along its axes: its slopes over
    the six steps of a pose and the three logarithms of the stretch, and then its miss. They are in
    standard deviations, and weighted by Cauchy's loss of this scale."""
    arrays = (np.array(array, float, order="C") for array in list(vars(matches).values())[1:])
    return _stretched_rows(pose.rows, camera.matrix, scale, matches.points * stretch, *arrays)


@compiled
def _stretched_rows(
    pose: Array, lens: Array, scale: float,
    points: Array, pixels: Array, whitening: Array, weights: Array,
) -> Array:  # fmt: skip
    result, rows = np.zeros((2 * len(points), 10)), np.empty((2, 7))
    for i in range(len(points)):
        trust = np.sqrt(
            weights[i] * _match_rows(pose, lens, scale, points, pixels, whitening, i, rows)
        )
        for k in range(2 * np.isfinite(trust)):
            for c in range(3):
                along = rows[k, 0] * pose[0, c] + rows[k, 1] * pose[1, c] + rows[k, 2] * pose[2, c]
                result[2 * i + k, c], result[2 * i + k, 3 + c] = (
                    trust * rows[k, c],
                    trust * rows[k, 3 + c],
                )
                result[2 * i + k, 6 + c] = trust * along * points[i, c]
            result[2 * i + k, 9] = trust * rows[k, 6]
    return result


@inlined
def _match_rows(
    pose: Array, lens: Array, scale: float,
    points: Array, pixels: Array, whitening: Array, i: int, rows: Array,
) -> float:  # fmt: skip
    """Writes two rows for match i, in standard deviations: its slopes over the six steps of a pose,
    and then its miss. It gives the match's weight under Cauchy's loss."""
    px, py, pz = points[i, 0], points[i, 1], points[i, 2]
    ax = pose[0, 0] * px + pose[0, 1] * py + pose[0, 2] * pz
    ay = pose[1, 0] * px + pose[1, 1] * py + pose[1, 2] * pz
    az = pose[2, 0] * px + pose[2, 1] * py + pose[2, 2] * pz
    near = 1 / max(az + pose[2, 3], 0.01)
    x, y = (ax + pose[0, 3]) * near, (ay + pose[1, 3]) * near
    miss_u = pixels[i, 0] - lens[0, 0] * x - lens[0, 2]
    miss_v = pixels[i, 1] - lens[1, 1] * y - lens[1, 2]
    for k in range(2):
        u, v = whitening[i, k, 0], whitening[i, k, 1]
        gx, gy = u * lens[0, 0] * near, v * lens[1, 1] * near
        gz = -gx * x - gy * y
        rows[k, 0], rows[k, 1], rows[k, 2] = gx, gy, gz
        rows[k, 3], rows[k, 4], rows[k, 5] = ay * gz - az * gy, az * gx - ax * gz, ax * gy - ay * gx
        rows[k, 6] = u * miss_u + v * miss_v
    return float(1 / (1 + (rows[0, 6] ** 2 + rows[1, 6] ** 2) / scale**2))


@compiled
def _turn(rotation: Array, x: float, y: float, z: float) -> None:
    """Turns the first three columns by a rotation vector, by Rodrigues' formula."""
    angle = np.sqrt(x * x + y * y + z * z) + 1e-30
    x, y, z, cosine, sine = x / angle, y / angle, z / angle, np.cos(angle), np.sin(angle)
    for k in range(3):
        a, b, c = rotation[0, k], rotation[1, k], rotation[2, k]
        along = (x * a + y * b + z * c) * (1 - cosine)
        rotation[0, k] = a * cosine + (y * c - z * b) * sine + x * along
        rotation[1, k] = b * cosine + (z * a - x * c) * sine + y * along
        rotation[2, k] = c * cosine + (x * b - y * a) * sine + z * along


@compiled
def inverse(matrix: Array) -> Array:
    """Inverts the positive definite square at a matrix's left, by Gauss-Jordan elimination. Numba's
    own would load SciPy, which slows every start."""
    size = len(matrix)
    result = matrix[:, :size].copy()
    for k in range(size):
        pivot, result[k, k] = 1 / result[k, k], 1.0
        for b in range(size):
            result[k, b] *= pivot
        for a in range(size):
            if a != k:
                factor, result[a, k] = result[a, k], 0.0
                for b in range(size):
                    result[a, b] -= factor * result[k, b]
    return result
