"""Checks that a robot's poses belong to the pictures, and tells from those how to read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from calibration import closed_form
from calibration.board import Board
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose

Mount = Literal["hand", "fixed"]

_POOR_FIT = 0.02  # A `Start.miss` of about a degree, or of 10 mm at half a metre.
# One reading of the poses beats another if its error is this many times smaller.
_CLEARLY_BETTER = 3
_MAX_SCALE = 5  # A factor. No print is that far off, and centimetres read as metres give 100.


def movers_of(base_from_hands: Sequence[Pose], mount: Mount) -> list[Pose]:
    """Gives the poses that carry the camera relative to the board, as `closed_form` names them."""
    return [pose if mount == "hand" else pose.inverse() for pose in base_from_hands]


@dataclass(frozen=True, eq=False)
class Pairing:
    """The board's pose in each picture, against which readings of the robot's poses are tried."""

    board: Board
    seen: Sequence[Pose]
    """Each picture's `camera_from_board`."""
    mount: Mount

    def start(self, base_from_hands: Sequence[Pose]) -> tuple[closed_form.Start, Array]:
        """Gives the closed form, and a mask of the views that see the board turned round."""
        movers, flips = movers_of(base_from_hands, self.mount), np.zeros(len(self.seen), bool)
        if self.board.is_symmetric:
            flips = closed_form.turned_round(movers, self.seen)
        boards = [
            pose @ closed_form.HALF_TURN if flip else pose
            for pose, flip in zip(self.seen, flips, strict=True)
        ]
        return closed_form.solve(movers, boards, closed_form.number_poses(base_from_hands)), flips

    def choose(self, readings: Mapping[str, Sequence[Pose]]) -> str:
        """Names the one convention for angles under which the poses fit the pictures."""
        if len(readings) == 1:
            return next(iter(readings))
        first = next(iter(readings.values()))
        closed_form.refuse_few_poses(closed_form.number_poses(first))
        # Inverted poses count too, so that a wrong --mount is named as such afterwards.
        misses = {
            name: min(self._miss(poses), self._miss([pose.inverse() for pose in poses]))
            for name, poses in readings.items()
        }
        best, second = sorted(misses, key=misses.__getitem__)[:2]
        if misses[best] > 5 * _POOR_FIT:
            raise InputError(
                "The poses do not fit the pictures, whether their three angles are a rotation "
                "vector or Euler angles of any kind. Check that each belongs to its picture."
            )
        if misses[second] < _CLEARLY_BETTER * misses[best] + 1e-6:
            raise InputError(
                f"The pictures do not tell what the poses' three angles mean: '{best}' and "
                f"'{second}' fit about as well. Give the robot's convention as --rotation."
            )
        return best

    def refuse_misreadings(
        self, base_from_hands: Sequence[Pose], misreadings: Mapping[str, Sequence[Pose]]
    ) -> None:
        """Refuses poses that do not fit the pictures.

        `misreadings` are other ways to read them, each under the advice to give if it fits better.
        """
        inverted = (
            f"the other way round: either --mount is not '{self.mount}', or they are the base in "
            "the hand's frame"
        )
        start = self.start(base_from_hands)[0]
        rivals = {inverted: [pose.inverse() for pose in base_from_hands], **misreadings}
        misses = {advice: self._miss(poses) for advice, poses in rivals.items()}
        advice = min(misses, key=misses.__getitem__)
        if misses[advice] < min(start.miss / _CLEARLY_BETTER, _POOR_FIT) - 1e-6:
            raise InputError(f"The poses fit the pictures only {advice}.")
        if start.miss > 5 * _POOR_FIT or start.scale <= 0:
            raise InputError(
                "The poses do not fit the pictures. Check that each line belongs to the picture "
                "with the same place in the folder's order, that it is the hand in the base frame, "
                "and that neither the camera nor the board moved."
            )
        if not 1 / _MAX_SCALE < start.scale < _MAX_SCALE:
            raise InputError(
                f"The hand moves {start.scale:.3g} times as far as the board shows. Give the "
                "positions' unit as --units mm, cm or m, or correct --square."
            )

    def _miss(self, base_from_hands: Sequence[Pose]) -> float:
        start = self.start(base_from_hands)[0]
        return start.miss if start.scale > 0 else np.inf
