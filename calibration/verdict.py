"""Checks that apply to any robot's fit. Each gives a message if it fails, or else None."""

from calibration.adjustment import Adjustment
from calibration.board import Board
from calibration.sightings import MIN_VIEWS

_MAX_REJECTED = 0.34  # The share of the poses. With more rejected, the rest may agree by chance.
_MAX_SQUARE_ERROR = 0.02  # As a share. Printers keep within 1%, and "fit to page" takes off more.


def agreement_complaint(fit: Adjustment) -> str | None:
    poses = len(set(fit.poses))
    if fit.pose_count >= max((1 - _MAX_REJECTED) * poses, MIN_VIEWS):
        return None
    return (
        f"Only {fit.pose_count} of {poses} distinct poses agree with each other. Was the arm still "
        "for each picture, and did the camera and the board stay fixed?"
    )


def square_complaint(fit: Adjustment, board: Board) -> str | None:
    if not fit.posterior.surely_exceeds(fit.scale_index, _MAX_SQUARE_ERROR):
        return None
    return (
        f"The board's squares were declared as {board.square * 1000:g} mm, but the arm's motion "
        f"fits {board.square * fit.scale * 1000:.1f} mm. Measure the print for --square."
    )
