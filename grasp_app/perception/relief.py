"""What a depth map says about a table: where its top is, what rises above it, and the holes."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, Z, rotation_between, unit
from grasp_app.perception.views import Picture

_FLAT, _FLAT_GROWTH = 0.008, 0.004
"""A bare table reads within the first of its plane (m), plus the second (1/m) times the distance
squared, since that is how a stereo or structured-light sensor's error grows."""
_MISPLACED = 0.02  # m by which a calibrated table may be off, and still be found in the depth.
_SMALLEST_HOLE = 0.02  # m across. Glossy tables are speckled with smaller ones.
_SMALLEST_THING = 0.035  # m across, for a hole to count as a thing. Specks that join stay smaller.
_LONGEST_BASELINE = 0.1  # m from projector to lens, on any common sensor. It bounds edge shadows.
_BESIDE = 11  # Pixels across the window that counts as next to a pixel: about that smallest hole.
_FAR = np.float32(1e3)  # m, which stands for no surface at all.
_FITTED_POINTS, _PLANE_DRAWS = 2000, 200  # Enough for a table that is a third of the points.
_FEWEST_POINTS = 50  # On a plane. Fewer could line up by chance.


@dataclass(frozen=True, eq=False)
class Relief:
    """A depth map against the table's plane, in the pixels of a picture's wide view."""

    depth: Array
    """Metres along z, or zero in a hole."""
    points: Array
    """Each pixel's point, (rows, columns, 3), in the table's frame, whose top is z = 0."""
    is_flat: Array
    """The pixels that were measured to lie in the table's plane."""
    is_raised: Array
    """The pixels that were measured to lie above it."""
    is_hole: Array
    """The pixels with no measurement, other than small specks."""
    is_unexplained_hole: Array
    """The holes that are neither a shadow beside something raised nor the sensor's blind border.
    Glass, black plastic and bare metal make those."""

    @classmethod
    def of(cls, picture: Picture, camera_from_table: Pose | None = None) -> Relief | None:
        """With no pose, the table is the largest plane in view. The result is None if the frame
        has no depth, or if there is then no such plane."""
        if picture.frame.depth is None:
            return None
        view = picture.wide.view
        depth = picture.cut_channel(view, picture.frame.depth.astype(np.float32))
        depth = cv2.medianBlur(np.nan_to_num(depth, posinf=0).clip(0), 3)
        rays, is_measured = pixel_rays(view.intrinsics), depth > 0
        step = max(int(is_measured.sum()) // _FITTED_POINTS, 1)
        chosen = np.flatnonzero(is_measured)[::step]
        some = rays.reshape(-1, 3)[chosen] * depth.reshape(-1, 1)[chosen]
        if not (plane := camera_from_table or _largest_plane(some)):
            return None
        eye = _fitted(plane, some).inverse()
        rays = cv2.transform(rays, eye.rotation)
        points = rays * depth[..., None] + eye.position.astype(np.float32)
        is_flat = is_measured & (np.abs(points[..., 2]) <= _tolerance(depth))
        is_raised = is_measured & ~is_flat & (points[..., 2] > 0)
        to_table = eye.position[2] / np.maximum(-rays[..., 2], 0.05)
        # A speck or a thin shadow on a raised thing is no nearer than the nearest of that thing.
        beside = cv2.erode(np.where(is_raised, depth, _FAR), np.ones((_BESIDE, _BESIDE), "u1"))
        is_hole, is_unexplained = _holes(depth, beside, to_table, view.intrinsics.focal)
        depth = np.where(~is_measured & ~is_hole & (beside < _FAR), beside, depth)
        return cls(depth, points, is_flat, is_raised, is_hole, is_unexplained)


def pixel_rays(lens: Intrinsics) -> Array:
    """Gives (rows, columns, 3): the point at z = 1 that each pixel of an ideal camera sees."""
    x, y = np.meshgrid(np.arange(lens.width, dtype="f4"), np.arange(lens.height, dtype="f4"))
    return cv2.transform(cv2.merge([x, y, np.ones_like(x)]), np.linalg.inv(lens.matrix))


def _tolerance(depth: Array) -> Array:
    return np.asarray(_FLAT + _FLAT_GROWTH * depth**2)


def _largest_plane(points: Array) -> Pose | None:
    """Finds the largest plane by RANSAC, as a frame whose z is on the camera's side."""
    if len(points) < _FEWEST_POINTS:
        return None
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, _PLANE_DRAWS))]
    normals = unit(np.cross(b - a, c - a))
    normals *= -np.sign((normals * a).sum(axis=1, keepdims=True))
    heights = points @ normals.T - (normals * a).sum(axis=1)
    # Nearer points count for more, so that the floor does not outvote the table.
    votes = points[:, 2] ** -2 @ (np.abs(heights) < _tolerance(points[:, 2:]) / 2)
    votes *= normals.any(axis=1)
    best = votes.argmax()
    return Pose(rotation_between(Z, normals[best]), a[best]) if votes[best] else None


def _fitted(camera_from_table: Pose, points: Array) -> Pose:
    """Tilts and shifts the table onto the measured points that are near its plane."""
    for reach in (_MISPLACED, _FLAT, _FLAT):
        local = camera_from_table.inverse().apply(points)
        near = local[np.abs(local[:, 2]) < reach]
        if len(near) < max(_FEWEST_POINTS, len(points) / 10):
            break
        *slope, height = np.linalg.lstsq(near * (1, 1, 0) + Z, near[:, 2])[0]
        camera_from_table @= Pose(rotation_between(Z, Z - np.append(slope, 0)), Z * height)
    return camera_from_table


def _holes(depth: Array, beside: Array, to_table: Array, focal: float) -> tuple[Array, Array]:
    """Gives masks of the holes that are more than specks, and of those that nothing explains.
    `beside` is the depth of the nearest raised surface next to each pixel."""
    is_missing = (depth == 0).view("u1")
    holes, count = ndimage.label(is_missing)
    widths = 2 * cv2.distanceTransform(is_missing, cv2.DIST_L2, 3).clip(max=1e4) / focal
    shadows = _LONGEST_BASELINE * (1 / beside - 1 / to_table)

    def most(values: Array) -> Array:
        greatest = np.zeros(count + 1)
        np.maximum.at(greatest, holes[holes > 0], values[holes > 0].astype(float))
        return greatest

    breadths = most(widths * to_table)
    is_unexplained = (breadths > _SMALLEST_THING) & (most(widths) > most(shadows))
    is_unexplained[np.concatenate([holes[0], holes[-1], holes[:, 0], holes[:, -1]])] = False
    return (breadths > _SMALLEST_HOLE)[holes], is_unexplained[holes]
