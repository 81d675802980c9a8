"""Sorts a picture's pixels into bare table, known objects, the robot, and other things."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.objects.raster import Drawing, draw
from grasp_app.perception.background import covered
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.segmenter import Segmenter
from grasp_app.perception.views import Picture, View

_BARE, _THING = 0.3, 0.7  # The segmenter's chance below and above which a pixel is decided.
_SURELY_BARE = 0.1
_QUICK_PATCHES = 16 * 12
_TAPE_ERROR = 0.012  # m inside the table's edge, where the floor may show instead.
_POSE_ERROR = 0.012  # m by which a known object may be drawn in the wrong place.
_OTHER_HUE, _OTHER_SHADE = 0.3, 1.0  # In the logarithm of a colour, beyond what its print has.
_TOO_DARK = {True: 50, False: 12}
"""Grey levels that a picture's brightest hundredth must reach, by whether it is the fixed
camera's. That one shows the whole scene; a wrist's may show only a dark table."""


@dataclass(frozen=True, eq=False)
class Silhouettes:
    """Masks of one picture, undistorted."""

    camera: str
    time: float
    base_from_camera: Pose
    lens: Intrinsics
    bare: Array
    """The bare table, or the room beyond it."""
    surely_bare: Array
    thing: Array
    """Surely something that is neither known nor the robot."""
    maybe_thing: Array
    known_depth: Array
    """How far each line of sight runs to a known object, or zero."""
    table_depth: Array
    """How far it runs to the table, or zero if it misses the table."""


def is_too_dark(frame: Frame, is_fixed: bool) -> bool:
    return bool(np.percentile(frame.binned(8).image.max(axis=2), 99) < _TOO_DARK[is_fixed])


class SilhouetteFinder:
    def __init__(self, empty_table: Frame, base_from_camera: Pose, table: Box) -> None:
        self._table = table.grown(np.array([-_TAPE_ERROR, -_TAPE_ERROR, 0]))
        view = View.wide(empty_table.intrinsics)
        image, seen = Picture(empty_table).cut(view)
        on_table = self._table_depth(view.intrinsics, base_from_camera) > 0
        self._segmenter = Segmenter(image, on_table & seen)

    def find(
        self, camera: str, frame: Frame, base_from_camera: Pose,
        known: Sequence[Estimate], fixed: Sequence[Box], robot: Sequence[Box],
    ) -> Silhouettes:  # fmt: skip
        """All is in the base frame. `fixed` are the workcell's own boxes."""
        view, camera_from_base = View.wide(frame.intrinsics), base_from_camera.inverse()
        (image, seen), lens = Picture(frame).cut(view), view.intrinsics
        chance, is_as_before = self._segmenter(image, from_same_place=camera == "waist")
        chance[is_as_before] = 0  # Such as a knot in the wood.
        table_depth = self._table_depth(lens, base_from_camera)
        judged = seen & ~covered([box.moved(camera_from_base) for box in robot], lens)
        known_depth = np.full(chance.shape, np.inf, np.float32)
        for estimate in known:
            pose = camera_from_base @ estimate.pose
            depth = _depth_where_shown(estimate, draw(estimate.known.mesh, pose, lens), image)
            known_depth = np.minimum(known_depth, depth)
        is_known = np.isfinite(known_depth)
        explained = is_known | covered([box.moved(camera_from_base) for box in fixed], lens)
        on_table = judged & (table_depth > 0)
        return Silhouettes(
            camera,
            frame.time,
            base_from_camera,
            lens,
            bare=np.where(on_table, chance < _BARE, judged & is_as_before & ~explained),
            surely_bare=on_table & (chance < _SURELY_BARE),
            thing=on_table & (chance > _THING) & ~explained,
            maybe_thing=on_table & (chance >= _BARE) & ~explained,
            known_depth=np.where(is_known & judged, known_depth, np.float32(0)),
            table_depth=table_depth,
        )

    def things(self, frame: Frame, base_from_camera: Pose) -> Array:
        """A quick, coarse mask of all that hides the table, known or not."""
        view = View.wide(frame.intrinsics, _QUICK_PATCHES)
        is_thing = self._segmenter(Picture(frame).cut(view)[0])[0] > _THING
        return np.asarray(is_thing & (self._table_depth(view.intrinsics, base_from_camera) > 0))

    def _table_depth(self, lens: Intrinsics, base_from_camera: Pose) -> Array:
        eye, half = self._table.pose.inverse() @ base_from_camera, self._table.size / 2
        pixels = np.dstack([np.indices(lens.size).T, np.ones(lens.size[::-1])])
        rays = pixels @ (eye.rotation @ np.linalg.inv(lens.matrix)).T
        depth = (eye.position[2] - half[2]) / np.maximum(-rays[..., 2], 1e-6)
        spots = eye.position[:2] + rays[..., :2] * depth[..., None]
        return np.asarray(depth * (np.abs(spots) < half[:2]).all(axis=2), np.float32)


def _depth_where_shown(estimate: Estimate, drawing: Drawing, image: Array) -> Array:
    """The object's depth, a little beyond its outline too. It is infinite elsewhere, and wherever
    the picture has a colour that the print has nowhere near: there something lies on it."""
    if not (mask := drawing.mask).any():
        return drawing.depth
    reach = int(np.clip(_POSE_ERROR / drawing.pixel_size, 2, 30))
    window = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    depth = cv2.erode(np.minimum(drawing.depth, 9), window)
    depth[depth == 9] = np.inf
    if estimate.known.spec.plain:
        return depth
    x, y, width, height = cv2.boundingRect(mask.view("u1"))
    part = np.s_[y : y + height, x : x + width]
    seen, printed, mask = _tones(image[part]), _tones(drawing.colours()[part]), mask[part]
    seen -= np.median((seen - printed)[mask], axis=0)
    lowest = cv2.erode(np.where(mask[..., None], printed, np.float32(9)), window)
    highest = cv2.dilate(np.where(mask[..., None], printed, np.float32(-9)), window)
    beyond = np.maximum(lowest - seen, seen - highest) > (_OTHER_HUE, _OTHER_HUE, _OTHER_SHADE)
    is_foreign = cv2.morphologyEx(
        (beyond.any(axis=2) & mask).view("u1"), cv2.MORPH_OPEN, window[: reach + 2, : reach + 2]
    )
    depth[part][is_foreign > 0] = np.inf
    return depth


def _tones(image: Array) -> Array:
    """Red and blue against green, and the brightness, as logarithms."""
    levels = np.log(cv2.blur(image, (3, 3)) + np.float32(20))
    return cv2.transform(levels, np.array([[1, -1, 0], [0, -1, 1], [1 / 3, 1 / 3, 1 / 3]]))
