"""Finds ChArUco boards and AprilTag grids, whose markers name their corners even in a part.

Each search gives the ids of the corners that it found, and their (N, 2) pixels.
"""

from itertools import product

import cv2
import numpy as np
from scipy.spatial.distance import cdist, pdist

from calibration.plain_grids import lattice
from calibration.subpixel import refine_corners
from grasp_app.errors import InputError
from grasp_app.geometry import Array

DICTIONARIES = {
    name.removeprefix("DICT_").upper(): number
    for name, number in vars(cv2.aruco).items()
    if name.startswith("DICT_")
}
_KALIBR_FAMILY, _KALIBR_BORDER = "APRILTAG_36H11", 2  # Kalibr's tags have a border of two bits.
_TAG_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_MIN_TAGS = 6  # Four fix the grid's perspective, and the others check it.
# A share of the grid's pitch. A false outline, inside a tag's border, is off by over 0.1.
_MAX_TAG_MISS = 0.07
# Grey levels under the surroundings that count as black. The first parts a tag from the squares
# that touch its corners, and the second, OpenCV's default, suits dark pictures.
_DARKNESSES = (25, 7)
_MAX_ENLARGED = 1400  # Pixels. In larger pictures, tags are large enough as they are.


def charuco_layout(
    columns: int, rows: int, dictionary: str, marker_share: float, legacy: bool = False
) -> cv2.aruco.CharucoBoard:
    """Describes a ChArUco board to OpenCV. `legacy` is its pattern before 4.6, and calib.io's."""
    markers = cv2.aruco.getPredefinedDictionary(DICTIONARIES[dictionary])
    if (columns + 1) * (rows + 1) // 2 > len(markers.bytesList):
        raise InputError(f"The dictionary {dictionary} has too few markers for this board.")
    layout = cv2.aruco.CharucoBoard((columns + 1, rows + 1), 1.0, marker_share, markers)
    layout.setLegacyPattern(legacy)
    return layout


def find_charuco(
    grey: Array, columns: int, rows: int, dictionary: str, marker_share: float
) -> tuple[Array, Array] | None:
    """Finds a ChArUco board's inner corners, in whichever of OpenCV's two patterns it has."""
    for legacy in (False, True):
        layout = charuco_layout(columns, rows, dictionary, marker_share, legacy)
        pixels, ids, _, _ = cv2.aruco.CharucoDetector(layout).detectBoard(grey)
        if ids is not None and len(ids) > 1:
            # OpenCV's own window takes in the markers, which pull corners by a fifth of a pixel.
            white = pdist(pixels.reshape(-1, 2)).min() * (1 - marker_share) / 2
            return np.ravel(ids).astype(int), refine_corners(grey, pixels, 0.6 * white)
    return None


def find_markers(
    grey: Array, dictionary: str, border_bits: int = 1, darkness: int = 7
) -> tuple[Array, Array]:
    """Gives the ids of a dictionary's markers that show, and their (N, 4, 2) corners."""
    options = cv2.aruco.DetectorParameters()
    options.markerBorderBits = border_bits
    options.adaptiveThreshConstant, options.adaptiveThreshWinSizeMax = darkness, 43
    options.minMarkerDistanceRate = 0.02  # By default, a grid's neighbours count as duplicates.
    markers = cv2.aruco.getPredefinedDictionary(DICTIONARIES[dictionary])
    corners, ids, _ = cv2.aruco.ArucoDetector(markers, options).detectMarkers(grey)
    return np.array([] if ids is None else ids, int).ravel(), np.reshape(corners, (-1, 4, 2))


def tag_corners(columns: int, rows: int, spacing: float) -> Array:
    """Gives an AprilTag grid's (tags, 4, 2) corners in tag widths. Tag 0 is at the bottom left."""
    return np.asarray(lattice(columns, rows)[::-1].reshape(-1, 1, 2) * (1 + spacing) + _TAG_CORNERS)


def find_apriltags(grey: Array, columns: int, rows: int) -> tuple[Array, Array] | None:
    """Finds the corners of the tags of Kalibr's grid, numbered as in `tag_corners`."""
    ids, quads = find_kalibr_tags(grey)
    if len(ids) < _MIN_TAGS or ids.max() >= columns * rows:
        return None
    centres = tag_corners(columns, rows, 0).mean(axis=1)[ids]
    grid_from_picture = cv2.findHomography(quads.mean(axis=1), centres)[0]
    if grid_from_picture is None:
        return None
    flat = cv2.perspectiveTransform(quads, grid_from_picture)
    if np.abs(flat.mean(axis=1) - centres).max() > 0.5:
        return None  # The tags are not in rows of this length.
    side = np.median(np.linalg.norm(quads - np.roll(quads, 1, axis=1), axis=2))
    quads = refine_corners(grey, quads, 0.15 * side).reshape(-1, 4, 2)
    flat = cv2.perspectiveTransform(quads, grid_from_picture)
    flat -= flat.mean(axis=1, keepdims=True)
    # Generators print tags in different turns, so corners are told apart by where they lie.
    places = np.array([cdist(quad, _TAG_CORNERS).argmin(axis=1) for quad in flat])
    usual = _TAG_CORNERS[places] * 2 * np.median(np.abs(flat))
    sound = np.abs(flat - usual).max(axis=(1, 2)) < _MAX_TAG_MISS
    if sound.sum() < _MIN_TAGS:
        return None
    return (4 * ids[:, None] + places)[sound].ravel(), quads[sound].reshape(-1, 2)


def measure_tag_spacing(ids: Array, pixels: Array, columns: int, rows: int) -> float:
    """Measures the gap between the tags that `find_apriltags` found, as a share of a tag."""
    touching = tag_corners(columns, rows, 0).reshape(-1, 2)[ids]
    flat = cv2.perspectiveTransform(pixels[None], cv2.findHomography(pixels, touching)[0])[0]
    quads, centres = flat.reshape(-1, 4, 2), touching.reshape(-1, 4, 2).mean(axis=1)
    pitch = pdist(quads.mean(axis=1)).sum() / pdist(centres).sum()
    return float(pitch / np.linalg.norm(quads - np.roll(quads, 1, axis=1), axis=2).mean() - 1)


def find_kalibr_tags(grey: Array) -> tuple[Array, Array]:
    """Gives the ids of the tags in Kalibr's style that show, and their rough (N, 4, 2) corners."""
    quads: dict[int, Array] = {}
    scales = (2, 1) if max(grey.shape) <= _MAX_ENLARGED else (1,)
    for scale, darkness in product(scales, _DARKNESSES):
        image = cv2.resize(grey, None, None, scale, scale, cv2.INTER_CUBIC)
        for tag, quad in zip(
            *find_markers(image, _KALIBR_FAMILY, _KALIBR_BORDER, darkness), strict=True
        ):
            quads.setdefault(tag, (quad.astype(float) + 0.5) / scale - 0.5)
    return np.array(list(quads), int), np.reshape(list(quads.values()), (-1, 4, 2))
