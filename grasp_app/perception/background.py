"""What has changed in a fixed camera's view since a reference picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.camera import Frame, Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.perception.views import Picture, View

_CHANGED, _NOISE = 16.0, 4.0  # Grey levels.
_SHADOW = 0.4  # A shadow keeps the colour, and at least this much of the light.
_NEAR = 0.05
_SHADOW_DRIFT = 0.01  # Of the width. An arm never comes back to quite the same place.


class Background:
    """Works on a small, undistorted copy of the picture."""

    def __init__(self, empty: Frame, width: int = 160) -> None:
        lens = empty.intrinsics
        small = lens.resized(width, round(width * lens.height / lens.width))
        self.lens = Intrinsics(*small.size, small.matrix)
        self.rays = self.lens.rays(np.indices(small.size).T).reshape(small.height, small.width, 3)
        self._reference = self.shrink(empty)
        grey, side = self._reference.mean(axis=2) + 1, 2 * int(_SHADOW_DRIFT * width) + 1
        self._most_light = (cv2.dilate(grey, np.ones((side, side), np.uint8)) + _NOISE) / grey

    def shrink(self, frame: Frame) -> Array:
        return Picture(frame).cut(View(self.lens, Pose()))[0].astype(np.float32)

    def changed(self, image: Array) -> Array:
        """Other than by the exposure, or by a shadow that came or whose edge moved a little."""
        gain = np.median((image[::4, ::4] + 1) / (self._reference[::4, ::4] + 1), axis=(0, 1))
        reference = np.minimum(self._reference * gain, 255)
        light = (image * reference).sum(axis=2) / ((reference**2).sum(axis=2) + 1)
        tinted = np.linalg.norm(image - light[..., None] * reference, axis=2)
        differs = np.linalg.norm(image - reference, axis=2) > _CHANGED
        is_only_light = (light >= _SHADOW) & (light <= self._most_light)
        return np.asarray(differs & ((tinted > 0.4 * _CHANGED) | ~is_only_light))

    def covered(self, boxes: Sequence[Box]) -> Array:
        """The pixels of boxes in the camera's frame."""
        mask = np.zeros(self.rays.shape[:2], np.uint8)
        for box in boxes:
            if (corners := box.corners)[:, 2].max() > _NEAR:
                pixels = self.lens.project(np.maximum(corners, [-np.inf, -np.inf, _NEAR]))
                cv2.fillConvexPoly(mask, cv2.convexHull(pixels.round().astype(np.int32)), 1)
        return mask > 0
