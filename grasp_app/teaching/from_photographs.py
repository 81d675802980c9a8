"""Builds a textured model, at true size, from photographs of a thing on a ChArUco board."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from calibration.board import Board
from calibration.marker_grids import charuco_layout
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import images_in, read_image
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose, X, Z, unit
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.modelling.carving import HIDDEN, Photograph, carve
from grasp_app.objects.modelling.texturing import textured
from grasp_app.perception.views import Picture, View

_FEWEST, _MOST = 8, 200  # Photographs. Fewer leave corners that are not there; more only cost time.
_PATCHES = 2400  # A photograph is shrunk to about 850x550 pixels.
_CELLS = 32  # Along a square's side, in the board as seen from above: four to a marker's bit.
_TALLEST, _OVERHANG = 0.3, 0.08  # m above the board, and beyond the thing's foot.
_WIDEST_GAP = 120  # Degrees round the thing with no photograph, beyond which its back is a guess.
_BOARD_FROM_GROUND = Pose.at((0, 0, 0), X * np.pi)  # The board's z runs into the paper.
_ROOM, _BLACK, _WHITE = range(3)


def model_on_board(folder: Path, board: Board, lens: Intrinsics) -> tuple[Mesh, list[str]]:
    """Gives the model and notes for the user. Its frame is at the middle of its base, with z up
    and x along the board's rows of squares."""
    if not board.charuco:
        raise InputError(
            "The thing hides part of the board, so it must be a ChArUco board: give --charuco. "
            "`run-robot calibrate board --charuco 4X4_50` makes one."
        )
    files = images_in(folder)
    if len(files) > _MOST:
        raise InputError(f"{folder} has {len(files)} pictures. Choose {_MOST} or fewer.")
    found = {file.name: _photograph(file, board, lens) for file in files}
    photographs = [each for each in found.values() if each]
    if len(photographs) < _FEWEST:
        raise InputError(
            f"The board shows in {len(photographs)} of the {len(files)} pictures in {folder}, and "
            f"{_FEWEST} are needed. Check --board, --charuco and --marker."
        )
    foot, photographs = _foot_and_backdrops(photographs, board)
    middle = foot.mean(axis=0)
    outward = unit(foot - middle)
    shape = carve(
        photographs,
        core=_column(middle + (foot - middle) / 2, 0.01),
        near=_column(foot + outward * _OVERHANG / 3, _TALLEST),
        bounds=_column(foot + outward * _OVERHANG, _TALLEST),
    )
    notes = _coverage_notes(photographs, middle)
    if unused := [name for name, each in found.items() if not each]:
        notes.append(f"Too little of the board shows in {', '.join(unused)}.")
    return on_its_base(textured(shape, photographs)), notes


def on_its_base(mesh: Mesh) -> Mesh:
    return mesh.moved(Pose.at(-mesh.centre * (1, 1, 0)))


def _photograph(file: Path, board: Board, lens: Intrinsics) -> Photograph | None:
    try:
        picture = Picture(Frame(read_image(file), lens))
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from error
    if (corners := board.find(picture.frame.image)) is None:
        return None
    image, seen = picture.cut(view := View.wide(lens, _PATCHES))
    pose = board.pose(corners, lens) @ _BOARD_FROM_GROUND
    return Photograph(image, view.intrinsics, pose, np.where(seen, _ROOM, HIDDEN).astype(np.int8))


def _foot_and_backdrops(
    photographs: Sequence[Photograph], board: Board
) -> tuple[Array, list[Photograph]]:
    """Gives the outline of the part of the board that no photograph shows, and the photographs with
    the board's black and white marked."""
    assert board.charuco
    size, cell = (np.array([board.columns, board.rows]) + 1) * _CELLS, board.square / _CELLS
    left, top = (size - 1) / 2 * cell
    ground_from_plan = np.array([[cell, 0, -left], [0, -cell, top], [0, 0, 1]])
    warps = [
        each.lens.matrix @ each.camera_from_ground.matrix[:3, [0, 1, 3]] @ ground_from_plan
        for each in photographs
    ]
    plans = np.array([
        cv2.warpPerspective(each.image, warp, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
        for each, warp in zip(photographs, warps, strict=True)
    ]).astype(np.float32)  # fmt: skip
    layouts = (
        charuco_layout(board.columns, board.rows, board.charuco, board.marker_share, legacy)
        for legacy in (False, True)
    )
    usual = plans.mean(axis=(0, 3))
    white = max((each.generateImage(size) > 0 for each in layouts), key=lambda w: usual[w].mean())
    shows = np.mean([_is_pattern(plan, white) for plan in plans], axis=0)
    unseen = ndimage.binary_opening(shows < 0.1, iterations=2)
    # A black or a white thing passes for half of the squares.
    parts, count = ndimage.label(ndimage.binary_dilation(unseen, iterations=_CELLS // 4))
    if not count:
        raise InputError("Nothing stands on the board in these pictures, or it moved among them.")
    rows, columns = np.nonzero(unseen & (parts == np.bincount(parts[unseen]).argmax()))
    outline = cv2.convexHull(np.column_stack([columns, rows]).astype(np.int32))[:, 0]
    marked = []
    for each, warp in zip(photographs, warps, strict=True):
        kinds = np.where(white, _WHITE, _BLACK).astype(np.uint8)
        backdrop = cv2.warpPerspective(kinds, warp, each.lens.size, flags=cv2.INTER_NEAREST)
        marked.append(
            replace(
                each, backdrop=np.where(each.backdrop == HIDDEN, HIDDEN, backdrop.astype(np.int8))
            )
        )
    return outline * (cell, -cell) + (-left, top), marked


def _is_pattern(plan: Array, white: Array) -> Array:
    """Says where a view from above has the board's black or white, in any shade."""
    paper, ink = np.median(plan[white], axis=0), np.median(plan[~white], axis=0)
    shares = plan / (paper + 1)
    level, middle = shares.mean(axis=2), (1 + (ink / (paper + 1)).mean()) / 2
    is_grey = np.ptp(shares, axis=2) < 0.08 + 0.15 * level
    return np.asarray(is_grey & np.where(white, level > 0.8 * middle, level < 0.8 * middle))


def _column(outline: Array, height: float) -> Array:
    base = np.pad(outline, ((0, 0), (0, 1)))
    return np.vstack([base, base + Z * height])


def _coverage_notes(photographs: Sequence[Photograph], middle: Array) -> list[str]:
    x, y = np.array([p.camera_from_ground.inverse().position[:2] - middle for p in photographs]).T
    bearings = np.sort(np.degrees(np.arctan2(y, x)))
    gap = np.diff(bearings, append=bearings[0] + 360).max()
    note = f"The pictures leave a gap of {gap:.0f}° around it. On that side the model is a guess."
    return [note] * bool(gap > _WIDEST_GAP)
