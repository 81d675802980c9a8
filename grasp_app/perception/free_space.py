"""Sorts a picture's pixels into bare table, known objects, the robot, and other things."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Array, Pose, Z
from grasp_app.perception.backbone import EncodedImage
from grasp_app.perception.background import covered
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.known_pixels import known_depth
from grasp_app.perception.people import find_people
from grasp_app.perception.relief import Relief, pixel_rays
from grasp_app.perception.segmenter import thing_chances
from grasp_app.perception.shelves import TAPE_ERROR, ShelfLook
from grasp_app.perception.things import BARE, SURELY_BARE, THING, TableModel
from grasp_app.perception.views import Picture, View

FIXED_CAMERA = "waist"
"""The name of the camera that does not move, and that took the first picture of the table."""
_QUICK_PATCHES = 16 * 12  # A quarter of the wide view's, so that it keeps up with a moving hand.
_BOX_ERROR = 0.02  # m between a fixed box and its measured surface: the tape's and the sensor's.
_LOW = 0.07  # m. A box that is no taller, such as a tray's wall, hides nothing that a hand meets.
_MORE_THAN_SPECKS, _FINGERS = 0.25, 75  # A share of a person's pixels, and a count of them.
_TOO_DARK = {True: 50, False: 12}
"""Grey levels that a picture's brightest hundredth must reach, by whether it is the fixed
camera's. That one shows the whole scene; a wrist's may show only a dark table."""


@dataclass(frozen=True, eq=False)
class Silhouettes:
    """What each pixel of one undistorted picture shows, as masks and depths."""

    camera: str
    time: float
    base_from_camera: Pose
    lens: Intrinsics
    bare: Array
    """The pixels that show the bare table, or the unchanged room beyond it."""
    surely_bare: Array
    """The pixels that show the bare table beyond doubt."""
    thing: Array
    """The pixels that surely show something that is neither known nor the robot."""
    maybe_thing: Array
    """The pixels that may show such a thing, those of `thing` included."""
    known_depth: Array
    """How far each line of sight runs to a known object, or zero."""
    table_depth: Array
    """How far each line of sight runs to the table, or zero if it misses the table."""
    furniture_depth: Array
    """How far each line of sight runs to a shelf or the like, or infinity."""
    depth: Array | None = None
    """How far each line of sight was measured to run, or zero in a hole; None without a sensor."""
    raised: Array | None = None
    """The pixels of `thing` that the sensor measured to be above the table."""


def is_too_dark(frame: Frame, is_fixed: bool) -> bool:
    """Whether a picture has too little light for things to be told from the table."""
    return bool(np.percentile(frame.binned(8).image.max(axis=2), 99) < _TOO_DARK[is_fixed])


class SilhouetteFinder:
    """Sorts the pixels of calibrated cameras, for the occupancy model."""

    def __init__(self, empty_table: Frame | None, base_from_camera: Pose, table: Box) -> None:
        """It learns the table's look from the fixed camera's picture of it. With None, it learns
        from the first picture that it sorts, which needs depth to tell the table from things."""
        self._table = table.grown(np.array([-TAPE_ERROR, -TAPE_ERROR, 0]))
        self._base_from_top = table.pose @ Pose.at(Z * table.size[2] / 2)
        self._looks: dict[Box, ShelfLook] = {}
        self._model = empty_table and self._learnt(Picture(empty_table), base_from_camera, True)

    def find(
        self, camera: str, frame: Frame | Picture, base_from_camera: Pose,
        known: Sequence[Estimate], fixed: Sequence[Box], robot: Sequence[Box],
    ) -> Silhouettes:  # fmt: skip
        """Sorts one picture's pixels, with its depth if it has any. The known objects, the
        workcell's `fixed` boxes and the robot's boxes are in the base frame."""
        picture, camera_from_base = Picture.of(frame), base_from_camera.inverse()
        lens, relief = picture.wide.view.intrinsics, self._relief(picture, base_from_camera)
        self._model = self._model or self._learnt(picture, base_from_camera, is_empty=False)
        chance, is_as_before = self._model.judge(picture, relief, camera == FIXED_CAMERA)
        table_depth = self._table_depth(lens, base_from_camera)
        judged = picture.wide.seen & ~covered([box.moved(camera_from_base) for box in robot], lens)
        to_known = known_depth(picture, [each.moved(camera_from_base) for each in known], relief)
        is_known = np.isfinite(to_known)
        explained = is_known | covered([box.moved(camera_from_base) for box in fixed], lens)
        tall = [box for box in fixed if box.top - self._base_from_top.position[2] > _LOW]
        on_table = judged & (table_depth > 0)
        bare = np.where(on_table, chance < BARE, judged & is_as_before & ~is_known)
        depths = _depths_to(tall, camera_from_base, lens)
        to_furniture = np.min([np.full_like(table_depth, np.inf), *depths.values()], axis=0)
        on_shelves = np.zeros_like(bare)
        for box, depth in depths.items():
            shown = judged & np.isfinite(depth) & (depth == to_furniture)
            if shown.any() and (look := self._look_of(box, tall)):
                clear, thing = look.sort(picture, box.moved(camera_from_base), shown)
                bare |= clear & ~is_known
                # From above, a shadow looks like a thing.
                on_shelves |= thing & ~is_known & ~is_as_before & (camera == FIXED_CAMERA)
        raised = None
        if relief:
            bare &= ~relief.is_hole & ~relief.is_raised
            raised = self._is_raised_over_table(relief) & judged & ~is_known
            # Depth tells a thing from the bin that it lies in, which an outline cannot.
            raised &= ~_on_boxes(relief, raised & explained, fixed, self._base_from_top)
        sure = on_shelves if raised is None else raised | on_shelves
        return Silhouettes(
            camera,
            picture.frame.time,
            base_from_camera,
            lens,
            bare=bare,
            surely_bare=bare & on_table & (chance < SURELY_BARE),
            thing=on_table & (chance > THING) & ~explained | sure,
            maybe_thing=on_table & (chance >= BARE) & ~explained | sure,
            known_depth=np.where(is_known & judged, to_known, np.float32(0)),
            table_depth=table_depth,
            furniture_depth=to_furniture,
            depth=relief.depth if relief else None,
            raised=raised,
        )

    def things(self, frame: Frame, base_from_camera: Pose) -> Array:
        """A quick, coarse mask of all that hides the table, known or not."""
        self._model = self._model or self._learnt(Picture(frame), base_from_camera, is_empty=False)
        view = View.wide(frame.intrinsics, _QUICK_PATCHES)
        chance = thing_chances(EncodedImage(Picture(frame).cut(view)[0]), self._model.appearance)
        on_table = self._table_depth(view.intrinsics, base_from_camera) > 0
        return np.asarray((chance > THING) & on_table)

    def shows_person(self, frame: Frame, base_from_camera: Pose, robot: Sequence[Box]) -> bool:
        """Says whether a hand or an arm hides any of the table, or is measured to be over it. The
        boxes are in the base frame."""
        picture, camera_from_base = Picture(frame), base_from_camera.inverse()
        on_table = self._table_depth(picture.wide.view.intrinsics, base_from_camera) > 0
        if relief := self._relief(picture, base_from_camera):
            # What lies flat on the table is an arm's shadow, or a picture of one.
            on_table = on_table & ~relief.is_flat | self._is_raised_over_table(relief)
        people = find_people(picture, [box.moved(camera_from_base) for box in robot])
        parts = [part for person in people if (part := person.mask & on_table).any()]
        if not (parts and self._model) or relief:
            return bool(parts)
        # The segmenter is not fooled by an arm's shadow, but for a few specks.
        chance = thing_chances(picture.wide.encoded, self._model.appearance)
        return any(
            (chance[part] > SURELY_BARE).mean() > _MORE_THAN_SPECKS
            or (chance[part] > THING).sum() > _FINGERS
            for part in parts
        )

    def _learnt(self, picture: Picture, base_from_camera: Pose, is_empty: bool) -> TableModel:
        self._first = picture, base_from_camera, is_empty
        may_be_bare = self._table_depth(picture.wide.view.intrinsics, base_from_camera) > 0
        if relief := self._relief(picture, base_from_camera):
            may_be_bare &= ~relief.is_raised & (is_empty | ~relief.is_hole)
        return TableModel(picture, may_be_bare, is_empty)

    def _look_of(self, box: Box, furniture: Sequence[Box]) -> ShelfLook | None:
        """Gives what a shelf or the like looks like bare, if the first picture had it so."""
        picture, base_from_camera, is_empty = self._first
        if is_empty and box not in self._looks:
            camera_from_base, lens = base_from_camera.inverse(), picture.wide.view.intrinsics
            depths = _depths_to(furniture, camera_from_base, lens)
            hidden = np.min(list(depths.values()), axis=0) < depths[box]
            self._looks[box] = ShelfLook(picture, box.moved(camera_from_base), hidden)
        return self._looks.get(box)

    def _is_raised_over_table(self, relief: Relief) -> Array:
        is_over = (np.abs(relief.points[..., :2]) < self._table.size[:2] / 2).all(axis=2)
        return np.asarray(relief.is_raised & is_over)

    def _relief(self, picture: Picture, base_from_camera: Pose) -> Relief | None:
        return Relief.of(picture, base_from_camera.inverse() @ self._base_from_top)

    def _table_depth(self, lens: Intrinsics, base_from_camera: Pose) -> Array:
        eye, half = self._base_from_top.inverse() @ base_from_camera, self._table.size / 2
        rays = cv2.transform(pixel_rays(lens), eye.rotation)
        depth = eye.position[2] / np.maximum(-rays[..., 2], 1e-6)
        spots = eye.position[:2] + rays[..., :2] * depth[..., None]
        return np.asarray(depth * (np.abs(spots) < half[:2]).all(axis=2), np.float32)


def _depths_to(boxes: Sequence[Box], camera_from_base: Pose, lens: Intrinsics) -> dict[Box, Array]:
    """Gives, for each box, every pixel's depth to it, or infinity."""
    depths = {box: np.full((lens.height, lens.width), np.inf, np.float32) for box in boxes}
    for box, depth in depths.items():
        shown = covered([seen := box.moved(camera_from_base)], lens)
        depth[shown] = seen.entries(pixel_rays(lens)[shown])
    return depths


def _on_boxes(relief: Relief, among: Array, boxes: Sequence[Box], base_from_top: Pose) -> Array:
    """The mask of those pixels whose measured points lie on one of the boxes."""
    points, mask = base_from_top.apply(relief.points[among]), np.zeros_like(among)
    for box in boxes:
        offsets = np.abs(box.pose.inverse().apply(points)) - box.size / 2
        mask[among] |= offsets.max(axis=1) < _BOX_ERROR
    return mask
