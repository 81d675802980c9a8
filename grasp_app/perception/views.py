"""Cuts undistorted views from a picture, so that no later step meets a lens."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.perception.backbone import PATCH, EncodedImage

WIDE_PATCHES = 32 * 24
"""Patches in a view of the whole picture. A can at a metre is then two patches wide."""
ZOOM_PATCHES = 10
"""Patches along each side of a close look at one object: few, since each find gets one."""
ZOOM_FILL = 0.8
"""The share of a close look's width that an object takes. The rest allows for a rough find."""


@dataclass(frozen=True, eq=False)
class View:
    """An ideal camera that shares the real one's centre."""

    intrinsics: Intrinsics
    view_from_camera: Pose
    """The rotation from the real camera's frame to this one."""

    @classmethod
    def wide(cls, lens: Intrinsics, patches: int = WIDE_PATCHES) -> View:
        """Gives a view of the whole picture, by default at the size that the networks take."""
        columns = max(round(np.sqrt(patches * lens.width / lens.height)), 1)
        rows = max(round(patches / columns), 1)
        small = lens.resized(columns * PATCH, rows * PATCH)
        return cls(Intrinsics(small.width, small.height, small.matrix), Pose())

    @classmethod
    def towards(cls, direction: Array, side: int, focal: float) -> View:
        return cls(Intrinsics.ideal(side, side, focal), Pose(rotation_between(direction, Z)))

    @classmethod
    def around(cls, points: Array, side: int, fill: float) -> View:
        """Gives a square view, `fill` of whose width these points of the camera's frame take."""
        turn = rotation_between(points.mean(axis=0), Z)
        turned = points @ turn.T
        flat = turned[:, :2] / np.maximum(turned[:, 2:], 1e-3)
        low, high = flat.min(axis=0), flat.max(axis=0)
        focal = fill * side / max((high - low).max(), 1e-3)
        return cls.towards(np.append((low + high) / 2, 1) @ turn, side, focal)


@dataclass(frozen=True, eq=False)
class WideImage:
    """A whole frame, undistorted and at the size that the networks take."""

    view: View
    encoded: EncodedImage
    seen: Array
    """The mask of the pixels that the camera saw."""


class Picture:
    """A frame that views are cut from."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._halvings = {0: frame.image}

    @classmethod
    def of(cls, source: Frame | Picture) -> Picture:
        return source if isinstance(source, Picture) else cls(source)

    @cached_property
    def wide(self) -> WideImage:
        """The whole frame. Whoever is given the same Picture shares one pass of the backbone."""
        image, seen = self.cut(view := View.wide(self.frame.intrinsics))
        return WideImage(view, EncodedImage(image), seen)

    def cut(self, view: View) -> tuple[Array, Array]:
        """Gives the view's image, and the mask of its pixels that the camera saw."""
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
        """Cuts a view from a depth map or a mask, with no blending, and with zero outside."""
        x, y = self.frame.intrinsics.pixels_of(view.intrinsics, view.view_from_camera.rotation)
        return cv2.remap(channel, x, y, cv2.INTER_NEAREST)

    def _halved(self, level: int) -> Array:
        """Gives the image halved `level` times. Its pixel (x, y) is centred on the frame's pixel
        (x, y) times 2**level."""
        if level not in self._halvings:
            self._halvings[level] = cv2.pyrDown(self._halved(level - 1))
        return self._halvings[level]
