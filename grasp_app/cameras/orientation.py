"""Handles pictures that carry a tag which says how to turn them for showing.

A camera file describes either the pixels as stored or the picture as shown, and does not say
which. Taking the wrong one gives poses that look sound and are turned about the lens's axis.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from grasp_app.errors import InputError
from grasp_app.geometry import Array

Pixels = Literal["stored", "shown"]


class Orientation(NamedTuple):
    """The steps that lead from the stored pixels to the shown picture, in their order."""

    swap_axes: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, value: object) -> "Orientation":
        """Reads EXIF's orientation tag. An undefined value turns nothing, as in picture viewers."""
        return next((each for number, each in _EXIF.items() if number == value), cls())

    @classmethod
    def from_display_matrix(cls, matrix: Array) -> "Orientation":
        """Reads a video's 3x3 matrix, which takes the stored pixel (x, y) to (ax + cy, bx + dy)."""
        (a, b), (c, d) = np.reshape(matrix, (3, 3))[:2, :2].tolist()
        return cls(abs(b) > abs(a), a + c < 0, b + d < 0)

    def apply(self, stored: Array) -> Array:
        return np.ascontiguousarray(self._flip(self._swap(stored)))

    def undo(self, shown: Array) -> Array:
        return np.ascontiguousarray(self._swap(self._flip(shown)))

    def _swap(self, image: Array) -> Array:
        return image.swapaxes(0, 1) if self.swap_axes else image

    def _flip(self, image: Array) -> Array:
        return image[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]


_EXIF = {
    2: Orientation(flip_x=True),
    3: Orientation(flip_x=True, flip_y=True),
    4: Orientation(flip_y=True),
    5: Orientation(swap_axes=True),
    6: Orientation(swap_axes=True, flip_x=True),
    7: Orientation(swap_axes=True, flip_x=True, flip_y=True),
    8: Orientation(swap_axes=True, flip_y=True),
}


@dataclass(frozen=True, eq=False)
class Picture:
    """A picture or a video's frame, before it is decided which way round to take it."""

    source: str
    """The file that it came from."""
    stored: Array
    orientation: Orientation
    tag: str
    """The tag as messages name it, such as "EXIF orientation 3"."""

    @property
    def shown(self) -> Array:
        return self.orientation.apply(self.stored)

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """The width and height as stored, and then as shown."""
        height, width = self.stored.shape[:2]
        return [(width, height), (height, width) if self.orientation.swap_axes else (width, height)]

    @property
    def is_ambiguous(self) -> bool:
        """Whether the tag changes the picture but not its size, as a half turn does."""
        stored, shown = self.sizes
        return any(self.orientation) and stored == shown

    def fitting(self, size: tuple[int, int] | None, chosen: Pixels | None = None) -> Array:
        """Gives the `chosen` pixels, or else those that have a camera file's `size`.

        With no camera file, it gives the picture as shown.
        """
        if chosen:
            return self.stored if chosen == "stored" else self.shown
        if size == self.sizes[0] and self.is_ambiguous:
            raise InputError(
                f"{self.source} is turned or mirrored by its tag ({self.tag}), and fits the camera "
                "file either way. Say which pixels that file is for: put `stored:` before the "
                "path for the sensor's own, or `shown:` for the picture as a viewer shows it."
            )
        return self.stored if size == self.sizes[0] else self.shown
