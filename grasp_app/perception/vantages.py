"""Keeps count of how well a mug, a mouse or a stapler has been seen, and from where."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from grasp_app.geometry import Array, Pose, unit
from grasp_app.objects.catalogue import UP

_HALF_TRUSTED = 0.1  # A detection whose score is this far under 1 counts half.
_SAME_BEARING = np.cos(np.radians(10))  # Two pictures from within this angle share their errors.
_AT_LEAST = 0.05  # Of a whole view: what the worst bearing still tells of a side's length.


@dataclass(frozen=True, eq=False)
class Vantages:
    """What is known of each quantity, in units of one clear picture from the best side for it."""

    bearings: tuple[Array, ...] = ()
    """Unit vectors to the cameras that have seen it where it now stands, in its own frame."""
    place: float = 0.0
    turn: float = 0.0
    ends: float = 0.0
    """Which end is which, less what speaks for the other way round."""
    size: Array = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def of(cls, camera_from_object: Pose, score: float, shows_turn: bool) -> Vantages:
        """One picture shows the sides that lie across its line of sight, and not those along it.
        From above, the two ends of a mouse or a stapler look alike."""
        bearing, trust = unit(camera_from_object.inverse().position), _trust(score)
        across = trust * np.maximum(1 - bearing**2, _AT_LEAST)
        return cls((bearing,), trust, trust * shows_turn, float(across @ np.abs(UP)), across)

    def __add__(self, other: Vantages) -> Vantages:
        return Vantages(
            self.bearings + other.bearings,
            self.place + other.place,
            self.turn + other.turn,
            self.ends + other.ends,
            self.size + other.size,
        )

    def has_seen_from(self, bearing: Array) -> bool:
        return any(bearing @ each > _SAME_BEARING for each in self.bearings)

    def turned(self, rotation: Array) -> Vantages:
        """Gives them for a frame that is turned by this much in the object's own."""
        bearings = tuple(bearing @ rotation for bearing in self.bearings)
        return replace(self, bearings=bearings, ends=self.ends * np.sign(rotation[0, 0]))

    def once_touched(self) -> Vantages:
        """The robot's hand tells where it leaves a thing about as well as one picture does."""
        return replace(self, bearings=(), place=min(self.place, 1), turn=min(self.turn, 1))


def _trust(score: float) -> float:
    return _HALF_TRUSTED / (_HALF_TRUSTED + 1 - score)
