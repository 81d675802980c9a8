"""Compiled loops over a grid of voxels: what a camera shows of them, and boxes that hold them.

A `projection` is the 3x4 matrix from a voxel's indices to its pixel times its depth.
"""

import numpy as np

from grasp_app.geometry import Array
from grasp_app.jit import compiled

VOXEL = 0.01
"""The side of one cell of the grid, in metres: about a gripper's clearance."""
OVERHANG = 5
"""A thing may reach so many voxels sideways from what it stands on, as a handle does."""
_MARGIN = 0.007  # m from a thing's outline to the middle of a voxel that counts as free.
_DEPTH_MARGIN, _DEPTH_GROWTH = 0.01, 0.005
"""A free voxel is in front of the measured depth by the first (m), plus the second (1/m) times the
distance squared: its own size, and the sensor's error."""
_ROUGHNESS = 2  # Voxels of height that a box may add, so that few boxes are needed.


@compiled
def _pixel(projection: Array, x: int, y: int, z: int) -> tuple[int, int, float]:
    """Gives the row, the column and the depth of a voxel."""
    p = projection
    depth = p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3]
    if depth < 0.05:
        return -1000, -1000, 1.0
    column = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) / depth
    row = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) / depth
    return int(np.floor(row + 0.5)), int(np.floor(column + 0.5)), depth


@compiled
def in_front(
    projection: Array, room: Array, bare_to: Array, known_depth: Array, over_known: Array
) -> Array:
    """Gives the voxels in front of bare table, or over and in front of a known object. `room` is
    each pixel's angle from the nearest thing, and `bare_to` is the depth to which it is clear."""
    freed = np.zeros(over_known.shape, np.bool_)
    for x, y, z in np.ndindex(over_known.shape):
        row, column, depth = _pixel(projection, x, y, z)
        if 0 <= row < room.shape[0] and 0 <= column < room.shape[1]:
            is_clear = depth < bare_to[row, column] or (
                over_known[x, y, z] and depth < known_depth[row, column]
            )
            freed[x, y, z] = is_clear and room[row, column] * depth > _MARGIN
    return freed


@compiled
def nearer_than(projection: Array, nearest: Array, focal: float, grid: Array) -> Array:
    """The voxels of the grid that are nearer than every depth that they cover. `nearest[k]` holds
    the least depth within k + 1 pixels of each pixel."""
    freed = np.zeros(grid.shape, np.bool_)
    for x, y, z in np.ndindex(grid.shape):
        row, column, depth = _pixel(projection, x, y, z)
        if 0 <= row < nearest.shape[1] and 0 <= column < nearest.shape[2]:
            reach = min(int(_MARGIN * focal / depth), len(nearest) - 1)
            margin = _DEPTH_MARGIN + _DEPTH_GROWTH * depth**2
            freed[x, y, z] = depth + margin < nearest[reach, row, column]
    return freed


@compiled
def shown_by(projection: Array, pixels: Array, among: Array) -> Array:
    """Gives the voxels of `among` whose middles fall on this mask of pixels."""
    shown = np.zeros(among.shape, np.bool_)
    for x, y, z in np.ndindex(among.shape):
        if among[x, y, z]:
            row, column, _ = _pixel(projection, x, y, z)
            if 0 <= row < pixels.shape[0] and 0 <= column < pixels.shape[1]:
                shown[x, y, z] = pixels[row, column]
    return shown


@compiled
def outline(projection: Array, voxels: Array, focal: float, rows: int, columns: int) -> Array:
    """Gives the pixels that these voxels cover, each drawn a little too large."""
    mask = np.zeros((rows, columns), np.bool_)
    for x, y, z in np.ndindex(voxels.shape):
        if voxels[x, y, z]:
            row, column, depth = _pixel(projection, x, y, z)
            reach = int(focal * VOXEL / depth) + 1
            if row + reach >= 0 and column + reach >= 0:
                top, left = max(row - reach, 0), max(column - reach, 0)
                mask[top : row + reach + 1, left : column + reach + 1] = True
    return mask


@compiled
def supported(voxels: Array, bases: Array) -> Array:
    """Gives the voxels that a path reaches from a base, going up, and aside by up to OVERHANG."""
    width, length, height = voxels.shape
    slack = np.full((width + 2, length + 2), -1.0)
    kept = np.zeros(voxels.shape, np.bool_)
    for z in range(height):
        below = slack.copy()
        for x, y in np.ndindex(width, length):
            if not voxels[x, y, z]:
                slack[x + 1, y + 1] = -1.0
            elif bases[x, y, z]:
                slack[x + 1, y + 1] = OVERHANG
        for source in (below, slack, slack):  # A step up may be a step aside too.
            for x, y in np.ndindex(width, length):
                if voxels[x, y, z]:
                    straight = max(source[x, y + 1], source[x + 2, y + 1])
                    straight = max(straight, source[x + 1, y], source[x + 1, y + 2])
                    slack[x + 1, y + 1] = max(slack[x + 1, y + 1], straight - 1)
        kept[:, :, z] = slack[1:-1, 1:-1] >= 0
    return kept


@compiled
def cover(voxels: Array) -> Array:
    """Gives (N, 2, 3): the low corners and the ends of boxes that together hold every voxel.
    Columns of about the same bottom and top share a box."""
    width, length, height = voxels.shape
    bottom, top = np.full((width, length), height), np.zeros((width, length), np.int64)
    for x, y, z in np.ndindex(voxels.shape):
        if voxels[x, y, z]:
            bottom[x, y], top[x, y] = min(bottom[x, y], z), z + 1
    boxes, count = np.empty((width * length, 2, 3), np.int64), 0
    is_covered = top == 0
    for index in np.argsort((bottom - top).ravel(), kind="mergesort"):
        x, y = divmod(index, length)
        if is_covered[x, y]:
            continue
        low, high = max(bottom[x, y] - _ROUGHNESS, 0), top[x, y] + 1
        fits = (top >= top[x, y] - _ROUGHNESS) & (top > 0) & (bottom <= bottom[x, y] + _ROUGHNESS)
        x0, x1, y0, y1, area = x, x + 1, y, y + 1, 0
        while area < (x1 - x0) * (y1 - y0):
            area = (x1 - x0) * (y1 - y0)
            x0 -= x0 > 0 and fits[x0 - 1, y0:y1].all()
            x1 += x1 < width and fits[x1, y0:y1].all()
            y0 -= y0 > 0 and fits[x0:x1, y0 - 1].all()
            y1 += y1 < length and fits[x0:x1, y1].all()
        window = slice(x0, x1), slice(y0, y1)
        is_covered[window] |= (top[window] <= high) & (bottom[window] >= low)
        boxes[count, 0] = x0, y0, max(low, bottom[window].min())
        boxes[count, 1] = x1, y1, min(high, top[window].max())
        count += 1
    return boxes[:count]
