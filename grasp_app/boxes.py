"""Oriented boxes: the one shape that planning uses for the robot and for all around it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.jit import compiled

# m by which a stacked box's underside may miss the top below, as both are estimates.
_STACKING_TOLERANCE = 0.025
_UNIT_CUBE = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
UNKNOWN, UNSEEN = "unknown object", "unseen space"
"""The names of boxes in which two cameras show something, and of those not seen to be free."""
OUT_OF_SIGHT = "unseen top of a shelf"
"""The name of boxes over a board that is too high to be seen. No plan hopes that they are free."""


@dataclass(frozen=True, eq=False)
class Box:
    name: str
    pose: Pose
    """The pose of the box's centre."""
    size: Array
    pieces: tuple[Box, ...] = ()
    """If there are any, only these boxes are solid. They are in its own frame."""

    @classmethod
    def around(cls, name: str, points: Array) -> Box:
        """Makes the smallest axis-aligned box that holds (N, 3) points."""
        size = np.ptp(points, axis=0)
        return cls(name, Pose.at(points.min(axis=0) + size / 2), size)

    @classmethod
    def between(cls, name: str, start: Array, end: Array, width: float) -> Box:
        """Makes a bar of square section, `width` wide, from one point to another."""
        pose = Pose(rotation_between(Z, end - start), (start + end) / 2)
        return cls(name, pose, np.array([width, width, np.linalg.norm(end - start)]))

    def moved(self, new_from_old: Pose) -> Box:
        return Box(self.name, new_from_old @ self.pose, self.size)

    def grown(self, margin: Array | float) -> Box:
        return Box(self.name, self.pose, self.size + 2 * margin)

    @cached_property
    def packed(self) -> Array:
        """The box as a 3x5 array for compiled code: the rotation, the centre, and half the size."""
        return np.concatenate([self.pose.rows, self.size[:, None] / 2], axis=1)

    @cached_property
    def packed_pieces(self) -> list[Array]:
        """Its solid boxes, each packed, in the frame that it is in."""
        return [piece.moved(self.pose).packed for piece in self.pieces] or [self.packed]

    @cached_property
    def corners(self) -> Array:
        return self.pose.apply(_UNIT_CUBE * self.size)

    @cached_property
    def bottom(self) -> float:
        """The z of its lowest corner."""
        return float(self.corners[:, 2].min())

    @cached_property
    def top(self) -> float:
        """The z of its highest corner."""
        return float(self.corners[:, 2].max())

    def hides(self, points: Array) -> Array:
        """Tells which of (N, 3) points the box hides from an eye at the origin."""
        return np.asarray(self.entries(points) < 1)

    def entries(self, rays: Array) -> Array:
        """Gives the multiple of each of (N, 3) rays from the origin at which it enters the box, or
        infinity if it misses."""
        eye, rays = self.pose.inverse().position, rays @ self.pose.rotation + 1e-12
        low, high = (-self.size / 2 - eye) / rays, (self.size / 2 - eye) / rays
        enters, leaves = np.minimum(low, high).max(axis=1), np.maximum(low, high).min(axis=1)
        return np.where((enters < leaves) & (leaves > 0), enters, np.inf)

    def gap_to(self, other: Box) -> float:
        """Gives a lower bound on the distance to another box, which is negative if they overlap."""
        return float(gap(self.packed, other.packed, np.inf, np.empty((2, 3, 3))))


def unhidden(screens: Sequence[Box], rays: Array, eye: ArrayLike = (0, 0, 0)) -> Array:
    """Gives 1 for each of (N, 3) rays from an eye whose end no box hides, and 0 for the rest."""
    packed = np.reshape([box.packed for box in screens], (-1, 3, 5))
    return np.asarray(_unhidden(packed, np.ascontiguousarray(rays, float), np.array(eye, float)))


@compiled
def _unhidden(boxes: Array, rays: Array, eye: Array) -> Array:
    shown = np.ones(len(rays))
    for box in boxes:
        for n, ray in enumerate(rays):
            enters, leaves = -np.inf, np.inf
            for axis in range(3):
                start, step = 0.0, 1e-12
                for i in range(3):
                    start += box[i, axis] * (eye[i] - box[i, 3])
                    step += box[i, axis] * ray[i]
                low, high = (-box[axis, 4] - start) / step, (box[axis, 4] - start) / step
                enters, leaves = max(enters, min(low, high)), min(leaves, max(low, high))
            if enters < min(leaves, 1) and leaves > 0:
                shown[n] = 0
    return shown


def bears(lower: Box, upper: Box) -> bool:
    """Tells whether `upper` could be standing on `lower`: its underside is at the other's top."""
    x, y, _ = upper.pose.position
    over_foot = np.array([x, y, upper.bottom + _STACKING_TOLERANCE])
    if not lower.bottom < over_foot[2] < lower.top + 2 * _STACKING_TOLERANCE:
        return False
    is_clear = (
        np.abs((over_foot - lower.pose.position) @ lower.pose.rotation) > lower.size / 2
    ).any()
    return bool(
        is_clear and not unhidden([lower], -2 * _STACKING_TOLERANCE * Z[None], over_foot)[0]
    )


@compiled
def gap(a: Array, b: Array, enough: float, scratch: Array) -> float:
    """Gives the widest gap between two packed boxes along any separating axis, in metres.

    It is never more than the true distance, and is negative by the depth of an overlap. The search
    may stop at any value above `enough`. `scratch` is (2, 3, 3) working space.
    """
    turn, size = scratch[0], scratch[1]
    dx, dy, dz = b[0, 3] - a[0, 3], b[1, 3] - a[1, 3], b[2, 3] - a[2, 3]
    for i in range(3):
        for j in range(3):
            turn[i, j] = a[0, i] * b[0, j] + a[1, i] * b[1, j] + a[2, i] * b[2, j]
            size[i, j] = abs(turn[i, j])
    offset = (
        a[0, 0] * dx + a[1, 0] * dy + a[2, 0] * dz,
        a[0, 1] * dx + a[1, 1] * dy + a[2, 1] * dz,
        a[0, 2] * dx + a[1, 2] * dy + a[2, 2] * dz,
    )
    widest = -1e9
    for i in range(3):
        reach = b[0, 4] * size[i, 0] + b[1, 4] * size[i, 1] + b[2, 4] * size[i, 2]
        widest = max(widest, abs(offset[i]) - a[i, 4] - reach)
        reach = a[0, 4] * size[0, i] + a[1, 4] * size[1, i] + a[2, 4] * size[2, i]
        widest = max(widest, abs(b[0, i] * dx + b[1, i] * dy + b[2, i] * dz) - b[i, 4] - reach)
    if widest > enough:
        return widest
    for i in range(3):
        p, q = (i + 1) % 3, (i + 2) % 3
        for j in range(3):
            r, s = (j + 1) % 3, (j + 2) % 3
            length = np.sqrt(turn[p, j] ** 2 + turn[q, j] ** 2)
            if length > 1e-6:  # Parallel edges give no new axis.
                apart = abs(offset[q] * turn[p, j] - offset[p] * turn[q, j])
                reach = a[p, 4] * size[q, j] + a[q, 4] * size[p, j]
                reach += b[r, 4] * size[i, s] + b[s, 4] * size[i, r]
                widest = max(widest, (apart - reach) / length)
    return widest
