"""Ideal cameras that share the real one's centre, so that no later step meets a lens."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.perception.backbone import PATCH

WIDE_PATCHES = 32 * 24
ZOOM_PATCHES = 10
"""Along each side."""
ZOOM_FILL = 0.8
"""How much of the zoomed view's width an object takes."""


@dataclass(frozen=True, eq=False)
class View:
    intrinsics: Intrinsics
    view_from_camera: Pose
    """A pure rotation."""

    @classmethod
    def wide(cls, lens: Intrinsics, patches: int = WIDE_PATCHES) -> View:
        """The whole picture, by default at the size that the network's shared pass takes."""
        columns = max(round(np.sqrt(patches * lens.width / lens.height)), 1)
        rows = max(round(patches / columns), 1)
        small = lens.resized(columns * PATCH, rows * PATCH)
        return cls(Intrinsics(small.width, small.height, small.matrix), Pose())

    @classmethod
    def towards(cls, direction: Array, side: int, focal: float) -> View:
        return cls(Intrinsics.ideal(side, side, focal), Pose(rotation_between(direction, Z)))

    @classmethod
    def around(cls, points: Array, side: int, fill: float) -> View:
        """A square view, `fill` of whose width is taken by these points of the camera's frame."""
        turn = rotation_between(points.mean(axis=0), Z)
        turned = points @ turn.T
        flat = turned[:, :2] / np.maximum(turned[:, 2:], 1e-3)
        low, high = flat.min(axis=0), flat.max(axis=0)
        focal = fill * side / max((high - low).max(), 1e-3)
        return cls.towards(np.append((low + high) / 2, 1) @ turn, side, focal)


class Picture:
    """A frame that views are cut from."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._halvings = {0: frame.image}

    def cut(self, view: View) -> tuple[Array, Array]:
        """The view's image, and which of its pixels the camera saw."""
        lens = self.frame.intrinsics
        x, y = lens.pixels_of(view.intrinsics, view.view_from_camera.rotation)
        seen = (x >= 0) & (y >= 0) & (x <= lens.width - 1) & (y <= lens.height - 1)
        level = int(np.clip(np.log2(lens.focal / view.intrinsics.focal) + 0.2, 0, 5))
        scale = 0.5**level
        source = self._halved(level)
        image = cv2.remap(
            source, x * scale, y * scale, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        return image, seen

    def cut_channel(self, view: View, channel: Array) -> Array:
        """The same for a depth map or mask, whose values must not be blended; zero outside."""
        x, y = self.frame.intrinsics.pixels_of(view.intrinsics, view.view_from_camera.rotation)
        return cv2.remap(channel, x, y, cv2.INTER_NEAREST)

    def _halved(self, level: int) -> Array:
        """Pixel (x, y) of the result is centred on pixel (x, y) times 2**level of the frame."""
        if level not in self._halvings:
            self._halvings[level] = cv2.pyrDown(self._halved(level - 1))
        return self._halvings[level]
