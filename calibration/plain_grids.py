"""Finds checkerboards and grids of circles, whose points are known only by their order.

A grid is an array of pixels, of shape (rows, columns, 2).
"""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial.distance import cdist, pdist

from calibration.subpixel import refine_corners
from grasp_app.geometry import Array

_SEARCH_SIDE = 1400  # Pixels. Larger pictures are searched scaled down first, for speed.
_SEARCHES = (  # Each is an enlargement, and OpenCV's flags.
    (1, 0),
    (1, cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_EXHAUSTIVE),  # Dark or unevenly lit boards.
    (2, 0),  # Small or blurred ones. It finds smaller squares than CALIB_CB_ACCURACY does.
)
_SMALLEST_PART = (4, 4)  # Corners. Fewer say next to nothing about a lens.
_MAX_KINK = 0.1  # Squares. True grids stay under 0.07, and a misplaced corner gives over 0.2.
_MIN_ALTERNATION = 0.8  # From 0 by chance to 1 if perfect. The slack is for glare and dirt.


def find_checkerboard(grey: Array, columns: int, rows: int) -> Array | None:
    """Finds the grid of a whole checkerboard with exactly this many inner corners."""
    for grid in _checkered_grids(grey, (columns, rows)):
        for turned in (grid, grid.swapaxes(0, 1)):
            if turned.shape[:2] == (rows, columns):
                return _refined(grey, _from_the_front(turned))
    return None


def find_any_checkerboard(grey: Array) -> Array | None:
    """Finds the inner corners that show of a checkerboard, however many they are."""
    grid = next(_checkered_grids(grey, _SMALLEST_PART), None)
    return None if grid is None else _refined(grey, _from_the_front(grid))


def find_cut_checkerboard(grey: Array, columns: int, rows: int) -> Array | None:
    """Finds the part that shows of a checkerboard that runs out of the picture."""
    grid = find_any_checkerboard(grey)
    for part in () if grid is None else (grid, np.rot90(grid)):
        sides = zip((part, np.rot90(part)), (rows, columns), strict=True)
        if all(len(s) == count or (len(s) < count and _runs_out(s, grey)) for s, count in sides):
            return part
    return None


def find_circles(grey: Array, columns: int, rows: int, staggered: bool) -> Array | None:
    """Finds the centres of a whole grid of dark circles."""
    scale = min(_SEARCH_SIDE / max(grey.shape), 1.0)
    small = cv2.normalize(_scaled(grey, scale), grey.copy(), 0, 255, cv2.NORM_MINMAX)
    shapes = cv2.SimpleBlobDetector.Params()
    shapes.minArea, shapes.maxArea = 12, small.size / (columns * rows)
    shapes.minDistBetweenBlobs = 4
    blobs = cv2.SimpleBlobDetector.create(shapes)
    spots = _unscaled(np.array([spot.pt for spot in blobs.detect(small)]), scale)
    if not columns * rows <= len(spots) <= 3 * columns * rows + 100:
        return None  # Among thousands of blobs, the search would take minutes.
    layout = cv2.CALIB_CB_ASYMMETRIC_GRID if staggered else cv2.CALIB_CB_SYMMETRIC_GRID
    for method in (0, cv2.CALIB_CB_CLUSTERING):  # The second bears more tilt, but less clutter.
        found, centres = cv2.findCirclesGrid(small, (columns, rows), None, layout | method, blobs)
        if found:
            grid = _unscaled(centres, scale).reshape(rows, columns, 2)
            if _is_regular(grid, staggered) and not _goes_on(grid, spots):
                # With an even number of staggered rows, the mirror image is another pattern.
                return grid if staggered and rows % 2 == 0 else _from_the_front(grid)
    return None


def lattice(columns: int, rows: int, staggered: bool = False) -> Array:
    """Gives a grid's points as OpenCV lays them out, in units of the distance between rows."""
    x, y = np.meshgrid(np.arange(columns), np.arange(rows))
    return np.stack([2 * x + y % 2 if staggered else x, y], axis=-1).astype(float)


def _checkered_grids(grey: Array, at_least: tuple[int, int]) -> Iterator[Array]:
    """Yields what ever slower searches find. Each grid is grown as far as the board goes."""
    for enlargement, flags in _SEARCHES:
        scale = enlargement * min(_SEARCH_SIDE / max(grey.shape), 1.0)
        found, pixels, meta = cv2.findChessboardCornersSBWithMeta(
            _scaled(grey, scale), at_least, flags | cv2.CALIB_CB_LARGER
        )
        if found:
            grid = _unscaled(pixels, scale).reshape(*meta.shape, 2)
            if _is_regular(grid) and _is_checkered(grid, grey):
                yield grid


def _is_checkered(grid: Array, grey: Array) -> bool:
    """Tells whether dark and light squares alternate: OpenCV's grids sometimes skip rows."""
    signs = (-1) ** np.indices((len(grid) - 1, grid.shape[1] - 1)).sum(axis=0)
    steps = []
    for down, across in product((0.15, 0.5, 0.85), repeat=2):
        between = (1 - down) * grid[:-1] + down * grid[1:]
        x, y = ((1 - across) * between[:, :-1] + across * between[:, 1:]).transpose(2, 0, 1)
        shades = map_coordinates(grey, [y, x], float, order=1)
        steps += [
            (np.diff(shades) * signs[:, 1:]).ravel(),
            (np.diff(shades, axis=0) * signs[1:]).ravel(),
        ]
    agreeing = np.sign(np.concatenate(steps))
    return bool(abs(agreeing.sum()) > _MIN_ALTERNATION * np.count_nonzero(agreeing))


def _is_regular(grid: Array, staggered: bool = False) -> bool:
    """Tells whether each 3x3 patch is a flat grid in perspective, as it is through any lens."""
    rows, columns = grid.shape[:2]
    ideal = lattice(columns, rows, staggered)
    for row, column in product(range(rows - 2), range(columns - 2)):
        seen, flat = (g[row : row + 3, column : column + 3].reshape(1, 9, 2) for g in (grid, ideal))
        homography = cv2.findHomography(seen, flat)[0]
        if homography is None:
            return False
        if np.abs(cv2.perspectiveTransform(seen, homography) - flat).max() > _MAX_KINK:
            return False
    return True


def _goes_on(grid: Array, spots: Array) -> bool:
    """Tells whether there are circles beyond a side of the grid, which is then only a part."""
    for side in (grid, grid[::-1], grid.swapaxes(0, 1), grid.swapaxes(0, 1)[::-1]):
        step = side[0] - side[2]  # Two rows, so that staggered ones line up.
        gaps = cdist(side[1] + step, spots).min(axis=1) / np.linalg.norm(step, axis=1)
        if np.median(gaps) < 0.15:
            return True
    return False


def _runs_out(grid: Array, grey: Array) -> bool:
    """Tells whether the squares of a further row, at either end, would leave the picture."""
    beyond = np.concatenate([3 * grid[0] - 2 * grid[1], 3 * grid[-1] - 2 * grid[-2]])
    return bool(((beyond < 0) | (beyond > grey.shape[::-1])).any())


def _from_the_front(grid: Array) -> Array:
    """Reverses the grid's rows if need be, so that the board is not mirrored."""
    along, down = grid[0, -1] - grid[0, 0], grid[-1, 0] - grid[0, 0]
    return grid[::-1] if along[0] * down[1] < along[1] * down[0] else grid


def _refined(grey: Array, grid: Array) -> Array:
    square = pdist(grid.reshape(-1, 2)).min()
    refined = refine_corners(grey, grid, 0.35 * square).reshape(grid.shape)
    return refined if _is_regular(refined) else grid  # In tiny squares, corners can wander off.


def _scaled(grey: Array, scale: float) -> Array:
    return cv2.resize(
        grey, None, None, scale, scale, cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
    )


def _unscaled(pixels: Array, scale: float) -> Array:
    return np.asarray((pixels.astype(float) + 0.5) / scale - 0.5)
