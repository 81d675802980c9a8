"""Prints a board to a PDF, at true scale."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from calibration.board import Board
from grasp_app.errors import InputError
from grasp_app.files.documents import read_bytes
from grasp_app.files.folders import appearing_whole, refuse_unrelated
from grasp_app.files.units import METRES

# Each paper's width and height in metres, the smallest first.
_PAPERS = {"A4": (0.297, 0.210), "A3": (0.420, 0.297), "A2": (0.594, 0.420), "A1": (0.841, 0.594)}
_RULER = 0.1  # m: the length of a printed line, by which the user can check the scale.
_CREATOR = "grasp-app calibrate board"  # By this, an earlier board is told from any other PDF.


def write_pdf(board: Board, file: Path) -> str:
    """Writes the board on the smallest paper that holds it, and gives that paper's name."""
    if file.suffix.lower() != ".pdf":
        raise InputError(f"{file} must end in .pdf: a picture file has no true scale.")
    refuse_unrelated(file, "a printed board", lambda old: _CREATOR.encode() in read_bytes(old))
    picture = board.picture() if board.columns >= board.rows else np.rot90(board.picture())
    size = np.sort(board.size)[::-1]
    paper = next((name for name, page in _PAPERS.items() if (size.round(6) <= page).all()), None)
    if paper is None:
        raise InputError(f"The board is {size[0]:.2f} by {size[1]:.2f} m, larger than A1 paper.")
    page = np.array(_PAPERS[paper])
    figure = Figure(figsize=tuple(page / METRES["in"]))
    axes = figure.add_axes((0, 0, 1, 1))
    (left, bottom), (right, top) = (page - size) / 2, (page + size) / 2
    axes.imshow(picture, cmap="gray", extent=(left, right, bottom, top), interpolation="none")
    axes.plot([0.02, 0.02 + _RULER], [0.007, 0.007], "k|-", linewidth=0.5)
    caption = (
        f"100 mm. Print at 100%. --board {board.columns}x{board.rows} --square "
        f"{board.square * 1000:g}mm"
    )
    if board.charuco:
        caption += (
            f" --charuco {board.charuco} --marker {board.marker_share * board.square * 1000:g}mm"
        )
    axes.text(
        0.025 + _RULER,
        0.007,
        caption,
        size=7,
        va="center",
    )
    axes.set(xlim=(0, page[0]), ylim=(0, page[1]))
    axes.set_axis_off()
    with appearing_whole(file) as partial:
        figure.savefig(partial, metadata={"Creator": _CREATOR})
    return paper
