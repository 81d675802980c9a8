"""Notices whatever comes into a fixed camera's view, or moves there, other than the robot."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Array
from grasp_app.perception.background import Background, covered

_MIN_PIXELS = 20  # About 3 cm across in the middle of the table.
_BORDER = 3  # Pixels from the edge that count as reaching it, since cleaning up nibbles a mask.


@dataclass(frozen=True)
class Intrusion:
    """A change in the fixed camera's view that is not the robot's doing."""

    is_moving: bool
    is_from_outside: bool
    """It reaches the picture's border, as a person must and a thing left on the table does not."""


class IntrusionDetector:
    """Compares each picture of a fixed camera with its first one."""

    def __init__(self, first: Frame, robot: Sequence[Box]) -> None:
        """The robot's boxes, with what it holds, are in the camera's frame."""
        self._first, self._background = Background(first), Background(first)
        self._hidden = covered(robot, self._background.lens)
        self._changed = np.zeros_like(self._hidden)

    def examine(self, frame: Frame, robot: Sequence[Box]) -> Intrusion | None:
        """Gives the intrusion in this picture, if there is one. What the robot uncovers is taken
        as it is, so a thing that it picks up or puts down is no intrusion."""
        background = self._background
        image, hidden = background.shrink(frame), covered(robot, background.lens)
        background.reference[self._hidden] = image[self._hidden]
        specks, self._hidden = background.compare(image)[0] & ~hidden, hidden
        specks &= self._first.compare(image)[0]  # What it uncovered may have been a passing arm.
        changed = cv2.morphologyEx(specks.view("u1"), cv2.MORPH_OPEN, np.ones((2, 2), "u1"))
        # A hand of the table's colour shows only in pieces.
        blobs: Array = cv2.connectedComponents(cv2.dilate(changed, np.ones((5, 5), "u1")))[1]
        areas = np.bincount(blobs[changed > 0], minlength=blobs.max() + 1)
        before, self._changed = self._changed, (changed > 0) & (areas[blobs] >= _MIN_PIXELS)
        if not (count := self._changed.sum()):
            return None
        inner = self._changed[_BORDER:-_BORDER, _BORDER:-_BORDER]
        return Intrusion(
            bool((before ^ self._changed).sum() > count / 2), bool(inner.sum() < count)
        )
