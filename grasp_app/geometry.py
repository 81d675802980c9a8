"""Rigid transforms. Names give both frames: `base_from_camera @ camera_from_object`."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from transforms3d import euler, quaternions

Array = NDArray[Any]

X, Y, Z = np.eye(3)
GRAVITY = 9.81


def unit(vectors: ArrayLike) -> Array:
    """Scales vectors, which lie along the last axis, to length one."""
    array = np.asarray(vectors)
    return np.asarray(array / np.maximum(np.linalg.norm(array, axis=-1, keepdims=True), 1e-12))


def rotation_about(rotation_vector: ArrayLike) -> Array:
    """Gives the 3x3 rotation for a rotation vector: an axis times an angle in radians."""
    return cv2.Rodrigues(np.array(rotation_vector, dtype=float))[0]


def rotation_between(start: Array, end: Array) -> Array:
    """Gives the smallest rotation that turns one direction into another, as a 3x3 matrix."""
    start, end = unit(start), unit(end)
    axis = np.cross(start, end)
    angle = np.arctan2(np.linalg.norm(axis), start @ end)
    if np.linalg.norm(axis) < 1e-9:  # Parallel or opposite: any perpendicular axis will do.
        axis = np.cross(start, np.eye(3)[np.argmin(np.abs(start))])
    return rotation_about(unit(axis) * angle)


@dataclass(frozen=True, eq=False)
class Pose:
    """A rigid transform, in metres. One named `a_from_b` maps points of frame b into frame a."""

    rotation: Array = field(default_factory=lambda: np.eye(3))
    position: Array = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def at(cls, position: ArrayLike, rotation_vector: ArrayLike = (0, 0, 0)) -> Pose:
        """Makes a pose from a position and a rotation vector (an axis times radians)."""
        return cls(rotation_about(rotation_vector), np.array(position, dtype=float))

    @classmethod
    def from_quaternion(cls, position: ArrayLike, quaternion_xyzw: ArrayLike) -> Pose:
        rotation = quaternions.quat2mat(np.roll(np.asarray(quaternion_xyzw, dtype=float), 1))
        return cls(rotation, np.array(position, dtype=float))

    @classmethod
    def from_rpy(cls, position: ArrayLike, roll_pitch_yaw: ArrayLike) -> Pose:
        """Makes a pose from radians about the fixed x, y and z axes, as in a URDF."""
        rotation = euler.euler2mat(*np.asarray(roll_pitch_yaw, dtype=float))
        return cls(rotation, np.array(position, dtype=float))

    @classmethod
    def looking_at(cls, eye: ArrayLike, target: ArrayLike, up: Array = Z) -> Pose:
        """Gives the pose of a camera at `eye` that faces `target`, with z forward and y down."""
        position = np.array(eye, dtype=float)
        forward = unit(np.asarray(target) - position)
        right = unit(np.cross(forward, up))
        return cls(np.column_stack([right, np.cross(forward, right), forward]), position)

    @property
    def quaternion_wxyz(self) -> Array:
        return np.asarray(quaternions.mat2quat(self.rotation))

    @property
    def quaternion_xyzw(self) -> Array:
        return np.roll(self.quaternion_wxyz, -1)

    @property
    def rotation_vector(self) -> Array:
        # Not by cv2.Rodrigues, which rounds small angles to zero.
        (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = self.rotation.tolist()
        skew, cosine = (zy - yz, xz - zx, yx - xy), xx + yy + zz - 1  # Each is twice its own.
        if cosine > -1.9:  # Near a half turn, the skew part no longer tells the axis.
            sine = math.hypot(*skew)
            return np.asarray(np.multiply(skew, math.atan2(sine, cosine) / (sine or 1)))
        w, *axis = self.quaternion_wxyz
        return np.asarray(unit(axis) * 2 * np.arctan2(np.linalg.norm(axis), w))

    @property
    def rows(self) -> Array:
        """The first three rows of its matrix, which is how compiled code takes a pose."""
        rows = np.empty((3, 4))
        rows[:, :3], rows[:, 3] = self.rotation, self.position
        return rows

    @property
    def matrix(self) -> Array:
        return np.vstack([self.rows, [0, 0, 0, 1]])

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.rotation @ other.rotation, self.rotation @ other.position + self.position)

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.rotation.T @ self.position)

    def apply(self, points: ArrayLike) -> Array:
        """Maps a (3,) point, or (N, 3) points, from frame b into frame a."""
        return np.asarray(np.asarray(points) @ self.rotation.T + self.position)

    def shifted(self, offset: ArrayLike) -> Pose:
        """Gives this pose moved by an offset in the outer frame (frame a of `a_from_b`)."""
        return Pose(self.rotation, self.position + np.asarray(offset))

    def nudged(self, step: Array) -> Pose:
        """Gives this pose moved by `step[:3]`, and turned in place by the vector `step[3:]`.

        Both are in the outer frame, in metres and radians.
        """
        return Pose(rotation_about(step[3:]) @ self.rotation, self.position + step[:3])

    def step_to(self, other: Pose) -> Array:
        """Gives the (6,) step for which `self.nudged(step)` is `other`."""
        turn = Pose(other.rotation @ self.rotation.T).rotation_vector
        return np.concatenate([other.position - self.position, turn])

    def distance_to(self, other: Pose) -> float:
        return float(np.linalg.norm(self.position - other.position))

    def angle_to(self, other: Pose) -> float:
        """Gives the angle of the rotation between the two poses, in radians."""
        return float(np.linalg.norm(self.step_to(other)[3:]))

    def to_json(self) -> dict[str, list[float]]:
        return {
            "position": self.position.tolist(),
            "quaternion_xyzw": self.quaternion_xyzw.tolist(),
        }


def random_rotation(rng: np.random.Generator) -> Array:
    return Pose.from_quaternion((0, 0, 0), rng.normal(size=4)).rotation


def random_error(rng: np.random.Generator, distance: float, angle: float) -> Pose:
    """Draws a transform of exactly `distance` metres and `angle` radians, in random directions."""
    return Pose.at(unit(rng.normal(size=3)) * distance, unit(rng.normal(size=3)) * angle)
