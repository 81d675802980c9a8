"""Fits a pose to points and the pixels where they were seen, by robust least squares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.jit import compiled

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
    stiffness = np.linalg.inv(covariance)
    arrays = matches.finite()
    pose, offset = start, start.step_to(expected) if prior else np.zeros(6)
    for scale in _SCALES:
        information, pull = _normal_equations(pose.matrix, camera.matrix, scale, *arrays)
        step = np.linalg.solve(information + stiffness, pull + stiffness @ offset)
        pose, offset = pose.nudged(step), offset - step
    return pose, np.linalg.inv(information + stiffness)


@compiled
def _normal_equations(
    pose: Array, lens: Array, scale: float,
    points: Array, pixels: Array, whitening: Array, weights: Array,
) -> tuple[Array, Array]:  # fmt: skip
    information, pull, rows = np.zeros((6, 6)), np.zeros(6), np.empty((2, 7))
    for i in range(len(points)):
        px, py, pz = points[i]
        ax = pose[0, 0] * px + pose[0, 1] * py + pose[0, 2] * pz
        ay = pose[1, 0] * px + pose[1, 1] * py + pose[1, 2] * pz
        az = pose[2, 0] * px + pose[2, 1] * py + pose[2, 2] * pz
        z = max(az + pose[2, 3], 0.01)
        x, y = (ax + pose[0, 3]) / z, (ay + pose[1, 3]) / z
        miss_u = pixels[i, 0] - lens[0, 0] * x - lens[0, 2]
        miss_v = pixels[i, 1] - lens[1, 1] * y - lens[1, 2]
        for k in range(2):
            u, v = whitening[i, k]
            gx, gy = u * lens[0, 0] / z, v * lens[1, 1] / z
            gz = -gx * x - gy * y
            turn = ay * gz - az * gy, az * gx - ax * gz, ax * gy - ay * gx
            rows[k] = gx, gy, gz, turn[0], turn[1], turn[2], u * miss_u + v * miss_v
        weight = weights[i] / (1 + (rows[0, 6] ** 2 + rows[1, 6] ** 2) / scale**2)
        for k in range(2):
            for a in range(6):
                pull[a] += weight * rows[k, a] * rows[k, 6]
                for b in range(6):
                    information[a, b] += weight * rows[k, a] * rows[k, b]
    return information, pull
