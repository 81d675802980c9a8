"""Fits a prism to a thing's outlines. Most packages are one, and its widths are then known far
better than carving tells them.

The prism stands on the table. Its section is anything from an ellipse to a rectangle, and it may
taper as a cup does.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares

from grasp_app.geometry import Array, Pose, Z, rotation_about
from grasp_app.perception.free_space import Silhouettes

_CORNERS = np.radians(np.arange(7.5, 360, 15))  # Round its section. None lies on an axis.
_NORMALS = np.array([f(np.radians(np.arange(0, 360, 4))) for f in (np.cos, np.sin)])
_NEAR_OUTLINE = 0.012  # m from the carved shape's outline, within which an edge is the thing's.
_STEEP = 0.1  # The least squared slope of the blurred masks at an edge between them.
_POINTS, _FEWEST_POINTS = 48, 12  # Of each view's outline.
_EDGE_ERROR, _VIEW_ERROR = 0.0012, 0.0006  # m: of one point, and of a whole view against the rest.
_TAPER_ERROR = 0.015  # Few things taper, and from above a taper is hard to tell from height.
_ON_OUTLINE, _EXPLAINED = 0.002, 0.7  # So great a share of the points must be within so many m.
_JUTTING, _MOST_JUTTING = 0.005, 0.1  # A handle puts more of most views further outside than this.


@dataclass(frozen=True, eq=False)
class _Outline:
    camera_from_table: Pose
    edge: Array
    """These (N, 2) points part the thing from bare table, on the camera's plane z = 1."""
    distance: float

    def misses(self, points: Array, shift: Array) -> Array:
        """Gives how many metres each edge point lies outside the outline of a convex shape."""
        local = self.camera_from_table.apply(points)
        reach = (local[:, :2] / local[:, 2:] @ _NORMALS).max(axis=0)
        edge = self.edge + shift / self.distance
        return np.asarray((edge @ _NORMALS - reach).max(axis=1) * self.distance)


def fit_prism(views: Sequence[Silhouettes], base_from_table: Pose, carved: Array) -> Array | None:
    """Gives the corners of the prism that explains the outlines about a carved shape, or None if
    the thing is no prism. Both are (N, 3) points in the table's frame."""
    outlines = [o for view in views if (o := _outline(view, base_from_table, carved))]
    if len(outlines) < 3:
        return None

    def residuals(values: Array) -> Array:
        corners, shifts = _corners(*values[:8]), values[8:].reshape(-1, 2)
        misses = [each.misses(corners, shift) for each, shift in zip(outlines, shifts, strict=True)]
        # The robust loss is for the edges alone, of which some are a shadow's or a neighbour's.
        edges = np.concatenate(misses) / _EDGE_ERROR
        edges = np.sign(edges) * np.sqrt(np.log1p(edges**2))
        return np.concatenate([edges, values[8:] / _VIEW_ERROR, [values[7] / _TAPER_ERROR]])

    middle, sides, turn = cv2.minAreaRect(carved[:, :2].astype(np.float32) * 1000)
    box = [*np.divide(middle, 1000), np.radians(turn), *np.divide(sides, 2000), carved[:, 2].max()]
    start = np.array([*box, 0.5, 0] + [0] * 2 * len(outlines))
    scale, bounds = np.full(len(start), 0.002), np.full((2, len(start)), np.inf) * [[-1], [1]]
    scale[[2, 6, 7]], bounds[:, 6] = (0.05, 0.2, 0.05), (0, 1)
    fit = least_squares(residuals, start, bounds=bounds, x_scale=scale, ftol=1e-3, max_nfev=30)
    corners, shifts = _corners(*fit.x[:8]), fit.x[8:].reshape(-1, 2)
    misses = [each.misses(corners, shift) for each, shift in zip(outlines, shifts, strict=True)]
    juts = np.median([(each > _JUTTING).mean() for each in misses]) > _MOST_JUTTING
    is_explained = (np.abs(np.concatenate(misses)) < _ON_OUTLINE).mean() > _EXPLAINED
    return corners if is_explained and not juts else None


def _corners(
    x: float, y: float, yaw: float, half_width: float, half_length: float,
    height: float, squareness: float, taper: float,
) -> Array:  # fmt: skip
    circle = np.column_stack([np.cos(_CORNERS), np.sin(_CORNERS), 0 * _CORNERS])
    section = squareness * np.sign(circle) + (1 - squareness) * circle / circle.max()
    section = section * (half_width, half_length, 0) @ rotation_about(Z * yaw).T
    ends = section * (1 - taper), section * (1 + taper) + Z * height
    return np.asarray(np.vstack(ends) + np.array([x, y, 0]))


def _outline(view: Silhouettes, base_from_table: Pose, carved: Array) -> _Outline | None:
    """Gives the edge between a thing and bare table that runs near a shape's own outline."""
    camera_from_table = view.base_from_camera.inverse() @ base_from_table
    distance = float(camera_from_table.apply(carved)[:, 2].mean())
    chance = cv2.GaussianBlur(view.thing.astype(np.float32) - view.bare, (0, 0), 1.0)
    is_judged = cv2.blur((view.maybe_thing | view.bare).astype(np.float32), (5, 5)) > 0.9
    rows, columns = np.nonzero((np.abs(chance) < 0.45) & is_judged)
    slopes = np.column_stack([each[rows, columns] for each in np.gradient(chance)[::-1]])
    steepness = (slopes**2).sum(axis=1, keepdims=True)
    to_edge = -slopes * chance[rows, columns, None] / (steepness + 1e-3)
    pixels = (np.column_stack([columns, rows]) + to_edge)[steepness[:, 0] > _STEEP]
    edge = (pixels - view.lens.matrix[:2, 2]) / view.lens.focal
    misses = _Outline(camera_from_table, edge, distance).misses(carved, np.zeros(2))
    edge = edge[np.abs(misses) < _NEAR_OUTLINE]
    if len(edge) < _FEWEST_POINTS:
        return None
    return _Outline(camera_from_table, edge[:: len(edge) // _POINTS + 1], distance)
