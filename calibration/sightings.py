"""Searches a folder's pictures for a board, and says what they show if it is not there."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

import numpy as np

from calibration import marker_grids, plain_grids
from calibration.board import Board, Corners, Pattern, searchable
from grasp_app.cameras.images import read_image, read_picture
from grasp_app.errors import InputError
from grasp_app.geometry import Array

log = logging.getLogger(__name__)

MIN_VIEWS = 5
"""Three views fix a lens or a mount, and two more are the least that can check them."""
_NO_BOARD = "no board was found in it"
_TRIED = 3  # Pictures that are searched for other kinds of board. Each search is slow.
_MAX_SPACING_ERROR = 0.03  # A share of a tag's side. The measurement is good to about 0.01.
_MIN_MARKERS = 6  # Fewer may be chance readings of a checkerboard's squares.
# The smaller dictionaries of each family are the first markers of these.
_FAMILIES = ("6X6_1000", "5X5_1000", "7X7_1000", "4X4_1000", "ARUCO_ORIGINAL", "APRILTAG_36H11")


@dataclass(frozen=True, eq=False)
class Sightings:
    """What a list of pictures shows of a board."""

    board: Board
    """The declared board, but with the pattern that the pictures show."""
    size: tuple[int, int]
    found: dict[int, Corners]
    """The corners in each picture that shows the board, by the picture's index in the list."""
    cut_off: list[Corners] = field(default_factory=list)
    """The views of only a part of a checkerboard, which serve for the lens alone."""
    rejected: dict[str, str] = field(default_factory=dict)

    @property
    def views(self) -> list[Corners]:
        return [*self.found.values(), *self.cut_off]


def find_in_files(
    board: Board, files: Sequence[Path], size: tuple[int, int] | None = None
) -> Sightings:
    """Finds the board, or else a grid of as many circles or tags, in at least `MIN_VIEWS` files.

    `size` is that of the camera file that will be used, if there is one.
    """
    sightings = _search(_recognised(board, _some_images(files)), files, _reader(files, size))
    if len(sightings.views) < MIN_VIEWS:
        missed = [file for file in files if sightings.rejected.get(file.name) == _NO_BOARD]
        raise InputError(
            f"A {board.columns}x{board.rows} board shows in {len(sightings.views)} of "
            f"{len(files)} pictures, and {MIN_VIEWS} are needed. {_advice(_some_images(missed))}"
        )
    if sightings.board.pattern == "apriltags":
        _refuse_other_spacing(sightings.board, sightings.views)
    return sightings


def _reader(files: Sequence[Path], size: tuple[int, int] | None) -> Callable[[Path], Array]:
    """Chooses between the pixels as stored, and the pictures as their EXIF tags turn them."""
    orientations, only_stored_fit = set(), False
    for file in files:
        with suppress(InputError):
            picture = read_picture(file)
            orientations.add(picture.orientation)
            only_stored_fit |= size == picture.sizes[0] != picture.sizes[1]
    # A phone tags each picture by how it was held, but its lens stays with its sensor.
    if len(orientations) > 1 or only_stored_fit:
        log.warning(
            "The pictures' EXIF orientation is ignored: the result is for the stored pixels."
        )
        return lambda file: read_picture(file).stored
    return read_image


def _search(board: Board, files: Sequence[Path], read: Callable[[Path], Array]) -> Sightings:
    sizes: dict[tuple[int, int], str] = {}
    found: dict[int, Corners] = {}
    cut_off: dict[int, Corners] = {}
    rejected: dict[int, str] = {}

    def search(index: int, file: Path) -> None:
        try:
            image = read(file)
        except InputError as error:
            rejected[index] = f"it cannot be read: {error}"
            return
        sizes.setdefault((image.shape[1], image.shape[0]), file.name)
        if corners := board.find(image, file.name):
            found[index] = corners
        elif corners := board.find_cut_off(image, file.name):
            cut_off[index] = corners
        else:
            rejected[index] = _NO_BOARD

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(search, range(len(files)), files))
    if not sizes:
        raise InputError(f"{files[0].name}: {rejected[0]}" if files else "There are no pictures.")
    if len(sizes) > 1:
        listing = ", ".join(f"{name} is {w}x{h}" for (w, h), name in sizes.items())
        raise InputError(f"The pictures differ in size: {listing}. Use one camera in one mode.")
    return Sightings(
        board,
        next(iter(sizes)),
        dict(sorted(found.items())),
        [cut_off[index] for index in sorted(cut_off)],
        {files[index].name: rejected[index] for index in sorted(rejected)},
    )


def _some_images(files: Sequence[Path]) -> list[Array]:
    images = []
    for file in files[:: max(len(files) // _TRIED, 1)][:_TRIED]:
        with suppress(InputError):
            images.append(read_picture(file).stored)
    return images


def _recognised(board: Board, images: Sequence[Array]) -> Board:
    """Gives the board in the pattern that the pictures show, or as it is if they show none."""
    if board.charuco:
        return board
    upright = replace(board, columns=board.rows, rows=board.columns)
    others = get_args(Pattern)[1:]
    kinds = [board, *(replace(b, pattern=other) for b in (board, upright) for other in others)]
    return next((kind for image in images for kind in kinds if kind.find(image)), board)


def _advice(images: Sequence[Array]) -> str:
    """Says what kind of board some pictures show instead of the declared one."""
    greys = [grey for image in images if (grey := searchable(image)) is not None]
    if not images:
        return "Take more."
    if not greys:
        return "The pictures are too dark, or have too little contrast."
    if any(len(marker_grids.find_kalibr_tags(grey)[0]) >= _MIN_MARKERS for grey in greys):
        return "They show an AprilTag grid, for which --board counts the tags."
    for family in _FAMILIES:
        if any(len(marker_grids.find_markers(grey, family)[0]) >= _MIN_MARKERS for grey in greys):
            return (
                f"They show ArUco markers. For a ChArUco board, give --charuco {family}, and as "
                "--board its inner corners: across, then down, as its markers are numbered."
            )
    grids = [plain_grids.find_any_checkerboard(grey) for grey in greys]
    shapes = [sorted(grid.shape[:2]) for grid in grids if grid is not None]
    shown = "Some show a {1}x{0} checkerboard. ".format(*max(shapes, key=sum)) if shapes else ""
    return (
        f"{shown}--board counts inner corners, one fewer than the squares each way. For a grid "
        "of circles, it counts the circles of a row, and the rows."
    )


def _refuse_other_spacing(board: Board, views: Sequence[Corners]) -> None:
    spacing = np.median(
        [
            marker_grids.measure_tag_spacing(v.ids, v.pixels, board.columns, board.rows)
            for v in views
        ]
    )
    if abs(spacing - board.tag_spacing) > _MAX_SPACING_ERROR:
        raise InputError(
            f"The pictures show an AprilTag grid whose gaps are about {spacing:.2f} of a tag, not "
            f"{board.tag_spacing:g}. Give its `tagSpacing` as --tag-spacing."
        )
