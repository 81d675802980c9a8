"""What has changed in a fixed camera's view since a reference picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Array, Pose, unit
from grasp_app.perception.views import Picture, View

WIDTH = 160
"""Pixels across the copy that is compared. A finger on the table is then two pixels wide."""
_CHANGED, _TINTED = 16.0, 6.4  # Grey levels, as a distance between colours.
_SHADOW = 0.4  # A shadow keeps the colour, and at least this much of the light.
_HIGHLIGHT = 0.3  # Of how far a colour is from grey.
_TABLE_HUE = np.cos(np.radians(8))
_NEAR = 0.03  # m from the lens, at which a box is cut off.
_EDGES = np.array([(a, b) for a in range(8) for b in (a | 1, a | 2, a | 4) if a != b])


class Background:
    """Works on a small, undistorted copy of the picture."""

    def __init__(self, first: Frame) -> None:
        lens = first.intrinsics
        small = lens.resized(WIDTH, round(WIDTH * lens.height / lens.width))
        self.lens = Intrinsics(*small.size, small.matrix)
        self.rays = self.lens.rays(np.indices(small.size).T).reshape(small.height, small.width, 3)
        self.reference = self.shrink(first)

    def shrink(self, frame: Frame) -> Array:
        return Picture(frame).cut(View(self.lens, Pose()))[0].astype(np.float32)

    def compare(self, image: Array) -> tuple[Array, Array]:
        """Masks of what no shadow, coming or going, could have changed so; and of all that has
        changed. A change of exposure does not count."""
        gain = np.median((image[::4, ::4] + 1) / (self.reference[::4, ::4] + 1), axis=(0, 1))
        reference = np.minimum(self.reference * np.clip(gain, 0.5, 2), 255)
        light = (image * reference).sum(axis=2) / ((reference**2).sum(axis=2) + 1)
        tint = np.linalg.norm(image - light[..., None] * reference, axis=2) / np.maximum(light, 1)
        differs = np.linalg.norm(image - reference, axis=2) > _CHANGED
        is_shadow = (
            (tint < _TINTED + _gloss(reference)) & (light >= _SHADOW) & (light <= 1 / _SHADOW)
        )
        return differs & ~is_shadow, differs


def _gloss(image: Array) -> Array:
    """By how much a highlight, which is white, may change each pixel's hue as it comes and goes.
    The table gets no such allowance, or a hand on wood would go unnoticed."""
    usual = unit(np.median(image[::4, ::4], axis=(0, 1)) + 1)
    is_table = image @ usual > _TABLE_HUE * np.linalg.norm(image, axis=2)
    return np.where(is_table, 0, _HIGHLIGHT * np.sqrt(3) * image.std(axis=2))


def covered(boxes: Sequence[Box], lens: Intrinsics) -> Array:
    """The pixels of an ideal camera that boxes in its frame cover."""
    mask = np.zeros((lens.height, lens.width), np.uint8)
    for box in boxes:
        corners = box.corners
        if not (is_ahead := corners[:, 2] > _NEAR).any():
            continue
        if not is_ahead.all():
            a, b = corners[_EDGES[is_ahead[_EDGES].sum(axis=1) == 1].T]
            cuts = a + (b - a) * (_NEAR - a[:, 2:]) / (b - a)[:, 2:]
            corners = np.vstack([corners[is_ahead], cuts])
        cv2.fillConvexPoly(mask, cv2.convexHull(lens.project(corners).round().astype(np.int32)), 1)
    return mask > 0
