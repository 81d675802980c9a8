"""Cuts undistorted views from a picture, so that no later step meets a lens."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.jit import compiled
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
        return cls(Intrinsics.ideal(side, side, focal), Pose(_facing(*map(float, direction))))

    @classmethod
    def around(cls, points: Array, side: int, fill: float) -> View:
        """Gives a square view, `fill` of whose width these points of the camera's frame take."""
        turn, extent = _framing(np.ascontiguousarray(points, float))
        return cls(Intrinsics.ideal(side, side, fill * side / extent), Pose(turn))


@compiled
def _facing(x: float, y: float, z: float) -> Array:
    """Gives the smallest rotation that turns a direction into the z axis."""
    length = max(np.sqrt(x * x + y * y + z * z), 1e-12)
    x, y, z = x / length, y / length, z / length
    if z < 1e-9 - 1:
        return np.array(((1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, -1.0)))
    k = 1 / (1 + z)
    return np.array(((1 - k * x * x, -k * x * y, -x), (-k * x * y, 1 - k * y * y, -y), (x, y, z)))


@compiled
def _framing(points: Array) -> tuple[Array, float]:
    """Gives the rotation to a view that is centred on the points, and their extent at z = 1."""
    x = y = z = 0.0
    for i in range(len(points)):
        x, y, z = x + points[i, 0], y + points[i, 1], z + points[i, 2]
    turn = _facing(x, y, z)
    left = top = np.inf
    right = bottom = -np.inf
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        depth = max(turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z, 1e-3)
        u = (turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * z) / depth
        v = (turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * z) / depth
        left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
    u, v = (left + right) / 2, (top + bottom) / 2
    x, y, z = [u * turn[0, k] + v * turn[1, k] + turn[2, k] for k in range(3)]
    return _facing(x, y, z), max(right - left, bottom - top, 1e-3)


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
        level = int(min(max(np.log2(lens.focal / view.intrinsics.focal) + 0.2, 0), 5))
        source = self.frame.image
        if level:  # Only the part that is needed is halved, with room for the filter.
            step = 2**level
            left, right = _span(x, step, lens.width)
            top, bottom = _span(y, step, lens.height)
            source, x, y = source[top:bottom, left:right], (x - left) / step, (y - top) / step
            for _ in range(level):
                source = cv2.pyrDown(source)
        return cv2.remap(source, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE), seen

    def cut_channel(self, view: View, channel: Array) -> Array:
        """Cuts a view from a depth map or a mask, with no blending, and with zero outside."""
        x, y = self.frame.intrinsics.pixels_of(view.intrinsics, view.view_from_camera.rotation)
        return cv2.remap(channel, x, y, cv2.INTER_NEAREST)


def _span(places: Array, step: int, length: int) -> tuple[int, int]:
    """Gives the pixels that a few steps about these places take, from a multiple of the step."""
    low, high = (
        int(min(end, length - 1)) if end > 0 else 0 for end in (places.min(), places.max())
    )
    return max(low // step - 3, 0) * step, high + 4 * step
