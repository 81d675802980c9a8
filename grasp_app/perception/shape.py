"""Measures the shape of an unknown thing from its silhouettes, and finds it again by its outline.

Carving a fine grid with each silhouette leaves the visual hull, which holds the thing. Seen only
from above, that hull also has a roof and bulging sides that are not there. The shape is the
smallest part of it that still reaches every outline, or else a prism that explains them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import upright
from grasp_app.objects.measured import measured_object
from grasp_app.objects.raster import draw
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.free_space import Silhouettes
from grasp_app.perception.prisms import fit_prism

_CELL = 0.003  # m: about two pixels of a wrist camera's view.
_HALF_WIDTH, _TALLEST = 0.135, 0.27  # m: the grid, about the spot that is asked for.
_FOOT = 3  # Cells above the table in which a thing's footprint is taken.
_SMALLEST_FOOT = 25  # Cells: 15 mm square. Less is a speck, or too small to grasp.
_NEAR = 0.08  # m from the spot that is asked for to the footprint, at most.
_OVERHANGS = (0, 1, 2, 3, 5, 7, 10, 15)  # Cells by which the shape may reach past its footprint.
_EXPLAINED = 0.93  # The share of each outline that the shape must reach. The rest is noise.
_LEAST_OUTLINE = 20  # Pixels. A shorter outline says nothing.
_DEPTH_SLACK = 0.008  # m in front of a measured surface at which a cell is free.
_FLATTEST = 0.012  # m. A flatter thing is a shadow or a sheet of paper, which no hand can take.
_NOTHING = 999  # Higher than any level of the grid.
_ERROR = np.diag([0.002] * 3 + [np.radians(2)] * 3) ** 2
_SEARCHED, _RIM = 0.02, 0.008  # m: how far a thing is sought, and how much table about it counts.


def measure(
    views: Sequence[Silhouettes], base_from_table: Pose, near: Sequence[float],
    may_be_full: Callable[[Array], Array],
) -> Estimate | None:  # fmt: skip
    """Gives the thing that stands nearest to an x and y, in the base frame. It gives None if
    there is none, or if it is too flat or too large.

    `may_be_full` says which of (N, 3) points earlier pictures have not ruled out.
    """
    for _ in range(2):
        corner = near[0] - _HALF_WIDTH, near[1] - _HALF_WIDTH, 0
        base_from_grid = base_from_table @ Pose.at(np.add(corner, _CELL / 2))
        solid = _visual_hull(views, base_from_grid, may_be_full)
        if (foot := _footprint(solid)) is None:
            return None
        if foot.sum() == foot[1:-1, 1:-1].sum():
            break
        near = (corner[:2] + np.argwhere(foot).mean(axis=0) * _CELL).tolist()
    else:
        return None  # It runs on out of the grid, as a cable or someone's arm would.
    if solid[foot].all(axis=1).any():
        return None  # No picture shows where it ends at the top.
    outside = ndimage.distance_transform_edt(~foot)
    parts = ndimage.label(solid & (outside <= _OVERHANGS[-1])[..., None])[0]
    cells = np.argwhere(parts == np.bincount(parts[..., 1][foot & solid[..., 1]]).argmax())
    neighbours = np.argwhere(solid & (solid[..., 1] & (outside > _FOOT))[..., None])
    points, others = (base_from_grid.apply(each * _CELL) for each in (cells, neighbours))
    cells = cells[
        _least_that_explains(views, points, others, cells[:, 2], outside[*cells[:, :2].T])
    ]
    if (cells[:, 2].max() + 1) * _CELL < _FLATTEST:
        return None
    carved = _corners_of(cells) + np.array(corner)
    prism, time = fit_prism(views, base_from_table, carved), max(view.time for view in views)
    return _as_object(carved if prism is None else prism, base_from_table, time)


def refind(view: Silhouettes, thing: Estimate) -> Estimate | None:
    """Slides a measured thing along the table to where its outline best fits a picture, or gives
    None if it is not near there. Its score is then the share of the outline's pixels that agree."""
    camera_from_thing = view.base_from_camera.inverse() @ thing.pose
    drawing = draw(thing.known.mesh, camera_from_thing, view.lens)
    if not drawing.mask.any():
        return None
    reach, rim = (int(length / drawing.pixel_size) + 1 for length in (_SEARCHED, _RIM))
    window, mask = np.ones((2 * rim + 1, 2 * rim + 1), "u1"), drawing.mask.view("u1")
    inner, outer = mask - cv2.erode(mask, window), cv2.dilate(mask, window) - mask
    x, y, width, height = cv2.boundingRect(outer)
    expected = (inner.astype(np.float32) - outer)[y : y + height, x : x + width]
    shown = np.pad(view.thing.astype(np.float32) - view.bare, reach)
    shown = shown[y : y + height + 2 * reach, x : x + width + 2 * reach]
    agreement = cv2.matchTemplate(shown, expected, cv2.TM_CCORR)
    # Where a side is hidden or the shape is a little off, many shifts are about as good.
    rows, columns = np.nonzero(agreement >= agreement.max() - 0.03 * np.abs(expected).sum())
    judged = cv2.matchTemplate(np.abs(shown), np.abs(expected), cv2.TM_CCORR)[rows, columns].mean()
    score = float(0.5 + 0.5 * agreement[rows, columns].mean() / max(judged, 1))
    inside = np.roll(
        drawing.mask, (round(rows.mean()) - reach, round(columns.mean()) - reach), (0, 1)
    )
    if judged < 0.4 * np.abs(expected).sum() or view.bare[inside].mean() > 0.3:
        return None
    pixel = view.lens.project(camera_from_thing.position[None])[0] - reach
    ray = view.lens.rays([np.add(pixel, (columns.mean(), rows.mean()))])[0]
    eye, ray = view.base_from_camera.position, view.base_from_camera.rotation @ ray
    position = eye + ray * (thing.pose.position[2] - eye[2]) / ray[2]
    return replace(thing, pose=Pose(thing.pose.rotation, position), score=score, time=view.time)


def _visual_hull(
    views: Sequence[Silhouettes], base_from_grid: Pose, may_be_full: Callable[[Array], Array]
) -> Array:
    side, height = round(2 * _HALF_WIDTH / _CELL), round(_TALLEST / _CELL)
    cells = np.indices((side, side, height)).reshape(3, -1).T
    cells = cells[may_be_full(base_from_grid.apply(cells * _CELL))]
    for view in views:
        cells = cells[~_seen_through(view, base_from_grid.apply(cells * _CELL))]
    solid = np.zeros((side, side, height), bool)
    solid[tuple(cells.T)] = True
    return solid


def _pixels(view: Silhouettes, points: Array) -> tuple[Array, Array, Array]:
    """Gives each point's flat pixel index, whether it is in the picture, and its depth."""
    local = view.base_from_camera.inverse().apply(points)
    depth = np.maximum(local[:, 2], 1e-3)
    columns, rows = np.rint(view.lens.matrix[:2] @ local.T / depth).astype(int)
    height, width = view.bare.shape
    is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return (rows * width + columns) * is_inside, is_inside, depth


def _seen_through(view: Silhouettes, points: Array) -> Array:
    pixels, is_inside, depth = _pixels(view, points)
    is_free = view.bare.flat[pixels]
    if view.depth is not None:
        nearest = cv2.erode(view.depth, np.ones((3, 3), "u1"))
        is_free |= depth + _DEPTH_SLACK < nearest.flat[pixels]
    return np.asarray(is_free & is_inside)


def _footprint(solid: Array) -> Array | None:
    """Gives the mask of the columns that the thing nearest to the grid's middle stands on."""
    standing = solid[..., :_FOOT].all(axis=2)
    labels, count = ndimage.label(ndimage.binary_opening(standing, np.ones((4, 4))))
    feet = [
        foot for foot in (labels == n + 1 for n in range(count)) if foot.sum() >= _SMALLEST_FOOT
    ]

    def distance(foot: Array) -> float:
        return float(np.linalg.norm(np.argwhere(foot) - len(foot) / 2, axis=1).min() * _CELL)

    nearest = min(feet, key=distance, default=None)
    if nearest is None or distance(nearest) > _NEAR:
        return None
    return np.asarray(ndimage.binary_dilation(nearest, mask=standing))  # The corners come back.


def _least_that_explains(
    views: Sequence[Silhouettes], points: Array, neighbours: Array, levels: Array, overhangs: Array
) -> Array:
    """Says which points to keep: those up to the level, and out to the overhang, that give the
    least volume and still reach each view's outline. Both are counted in cells."""
    heights = np.zeros(len(_OVERHANGS))
    for view in views:
        lowest = [
            _least_at(view, points[overhangs <= most], levels[overhangs <= most])
            for most in _OVERHANGS
        ]
        # A neighbour's outline is not this thing's to explain, however near it passes.
        blobs = cv2.connectedComponents(view.thing.view("u1"))[1]
        is_own = np.isin(blobs, blobs[lowest[0] < _FOOT]) & view.thing
        is_own &= _least_at(view, neighbours, np.zeros(len(neighbours))) == _NOTHING
        window = np.ones((5, 5), "u1")
        is_own &= cv2.erode((lowest[-1] < _NOTHING).view("u1"), window[2:, 2:]) > 0
        outline = is_own & (cv2.dilate(view.bare.view("u1"), window) > 0)
        if outline.sum() >= _LEAST_OUTLINE:
            needed = np.quantile(np.array([each[outline] for each in lowest]), _EXPLAINED, axis=1)
            heights = np.maximum(heights, needed + 2)  # An outline grazes the top a little low.
    kept = [
        (overhangs <= most) & (levels <= height)
        for most, height in zip(_OVERHANGS, heights, strict=True)
        if 0 < height < _NOTHING
    ]
    return min(kept, key=np.count_nonzero, default=np.ones(len(points), bool))


def _least_at(view: Silhouettes, points: Array, values: Array) -> Array:
    """Gives, for each pixel, the least value of the cells that it shows, or else _NOTHING."""
    image = np.full(view.bare.shape, _NOTHING, np.float32)
    pixels, is_inside, depth = _pixels(view, points)
    if not is_inside.any():
        return image
    np.minimum.at(image.reshape(-1), pixels[is_inside], values[is_inside].astype(np.float32))
    reach = int(_CELL * view.lens.focal / np.median(depth[is_inside])) + 1
    return cv2.erode(image, np.ones((2 * reach + 1,) * 2, "u1"))


def _corners_of(cells: Array) -> Array:
    """Gives the corners of the cells' convex hull, in metres from the grid's own corner."""
    points = (cells + 0.5) * _CELL
    top = points[:, 2].max()
    points[:, 2] = np.interp(points[:, 2], (_CELL / 2, top), (0, top + _CELL / 2))
    return np.asarray(points[ConvexHull(points).vertices])


def _as_object(points: Array, base_from_table: Pose, time: float) -> Estimate:
    """Gives points in the table's frame as an upright object, in the tightest box."""
    (x, y), _, turn = cv2.minAreaRect(points[:, :2].astype(np.float32) * 1000)
    table_from_thing = upright((x / 1000, y / 1000, points[:, 2].max() / 2), np.radians(turn))
    known = measured_object(table_from_thing.inverse().apply(points))
    return Estimate(known, base_from_table @ table_from_thing, _ERROR, 1.0, time)
