"""Finds what has changed in a fixed camera's view since a reference picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Array, Pose, unit
from grasp_app.perception.views import Picture, View

WIDTH = 160
"""Pixels across the copy that is compared. A finger on the table is then two pixels wide."""
_CHANGED, _TINTED = 16.0, 6.4
"""Distances between colours, in grey levels, that are clear of a sensor's noise: for any change,
and for a change of hue."""
_SHADOW = 0.4  # A shadow keeps the colour, and at least this much of the light.
_BURNT = 200  # A pixel this white may be burnt out in part, and show a faint hue only in shadow.
_CLIPPED, _LOST_HUE = 245, 18.0  # One this white has lost all of its hue: up to so many levels.
_HIGHLIGHT = 0.3  # The share of a colour's distance from grey that a highlight may wash out.
_TABLE_HUE = np.cos(np.radians(8))  # A colour this near the usual one is taken for the table's.
_NEAR = 0.03  # m from the lens, at which a box is cut off.
_EDGES = np.array([(a, b) for a in range(8) for b in (a | 1, a | 2, a | 4) if a != b])


class Background:
    """Compares small, undistorted copies of a camera's pictures with its first one."""

    def __init__(self, first: Frame) -> None:
        lens = first.intrinsics
        small = lens.resized(WIDTH, round(WIDTH * lens.height / lens.width))
        self.lens = Intrinsics(*small.size, small.matrix)
        self.rays = self.lens.rays(np.indices(small.size).T).reshape(small.height, small.width, 3)
        self.reference = self.shrink(first)

    def shrink(self, frame: Frame) -> Array:
        return Picture(frame).cut(View(self.lens, Pose()))[0].astype(np.float32)

    def compare(self, image: Array) -> tuple[Array, Array]:
        """Gives two masks: of the changes that no shadow explains, and of all changes. A change of
        exposure does not count."""
        gain = np.median((image[::4, ::4] + 1) / (self.reference[::4, ::4] + 1), axis=(0, 1))
        reference = np.minimum(self.reference * np.clip(gain, 0.5, 2), 255)
        light = _dot(image, reference) / (_dot(reference, reference) + 1)
        tint = _length(image - light[..., None] * reference) / np.maximum(light, 1)
        differs = _length(image - reference) > _CHANGED
        is_burnt = np.maximum(image, reference).min(axis=2) > _BURNT
        same_hue = tint < _TINTED * (1 + is_burnt) + _gloss(reference) + _lost(reference, image)
        is_shadow = same_hue & (light >= _SHADOW) & (light <= 1 / _SHADOW)
        return differs & ~is_shadow, differs


def _dot(one: Array, other: Array) -> Array:
    return np.asarray((one * other) @ np.ones(3, np.float32))


def _length(colours: Array) -> Array:
    return np.asarray(np.sqrt(_dot(colours, colours)))


def _gloss(image: Array) -> Array:
    """Gives the grey levels by which a white highlight may change each pixel's hue.
    The table gets no such allowance, or a hand on wood would go unnoticed."""
    usual = unit(np.median(image[::4, ::4], axis=(0, 1)) + 1)
    is_table = image @ usual > _TABLE_HUE * _length(image)
    from_grey = _length(image @ (np.eye(3, dtype=np.float32) - np.float32(1 / 3)))
    return np.where(is_table, 0, _HIGHLIGHT * from_grey)


def _lost(reference: Array, image: Array) -> Array:
    """Gives the grey levels of hue that a wholly burnt-out thing may show once it is in shadow. A
    reddish hue gets no such allowance, since it may be skin."""
    was_clipped = cv2.dilate(reference.min(axis=2), np.ones((3, 3), "u1")) > _CLIPPED
    return np.asarray(_LOST_HUE * (was_clipped & (image[..., 0] < image[..., 1:].max(axis=2))))


def covered(boxes: Sequence[Box], lens: Intrinsics) -> Array:
    """Gives the mask of an ideal camera's pixels that these boxes, in its frame, cover."""
    mask = np.zeros((lens.height, lens.width), np.uint8)
    for box in boxes:
        corners = box.corners
        if not (is_ahead := corners[:, 2] > _NEAR).any():
            continue
        if not is_ahead.all():
            a, b = corners[_EDGES[is_ahead[_EDGES].sum(axis=1) == 1].T]
            cuts = a + (b - a) * (_NEAR - a[:, 2:]) / (b - a)[:, 2:]
            corners = np.vstack([corners[is_ahead], cuts])
        pixels = np.rint(corners @ lens.matrix[:2].T / corners[:, 2:]).astype(np.int32)
        cv2.fillConvexPoly(mask, cv2.convexHull(pixels), 1)
    return mask > 0
