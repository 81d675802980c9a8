"""Tells the bare parts of a shelf, or of another tall fixed box, from what stands on it."""

from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose, Z
from grasp_app.perception.backbone import PATCH, EncodedImage
from grasp_app.perception.background import covered
from grasp_app.perception.segmenter import TableAppearance, thing_chances
from grasp_app.perception.things import BARE, THING
from grasp_app.perception.views import Picture, View

_TAPE_ERROR = 0.012  # m inside a box's edge, where something else may show instead.
_SAME_SURFACE = 0.6  # The cosine between features. A box of the shelf's own colour gives less.
_FEWEST_PIXELS = 1500  # To learn from or to judge: about eight of the backbone's patches.
_CLOSE_UP = 16 * PATCH  # Pixels across a view that a shelf's top fills.
_RIM = np.ones((9, 9), np.uint8)  # About a thing in that view: 7 mm, for the error of a pose.
_IN_FRONT = 0.05  # m. A top with a corner that is no further before the camera fits in no view.


@dataclass(frozen=True, eq=False)
class ShelfLook:
    """What a box looks like bare. Boxes are in the frame of the camera that took the picture."""

    whole: TableAppearance
    top: TableAppearance | None

    @classmethod
    def of(cls, empty: Picture, box: Box, hidden: Array) -> "ShelfLook | None":
        """Learns from a picture of it bare, if enough shows outside the pixels `hidden`."""
        usable = empty.wide.seen & ~hidden
        inner = box.grown(-np.minimum(_TAPE_ERROR, box.size / 4))
        shown = covered([inner], empty.wide.view.intrinsics) & usable
        if shown.sum() < _FEWEST_PIXELS:
            return None
        close = _CloseUp.of(empty, box, usable)
        return cls(
            TableAppearance.of(empty.wide.encoded, shown),
            TableAppearance.of(close.image, close.is_top) if close else None,
        )

    def sort(self, picture: Picture, box: Box, shown: Array) -> tuple[Array, Array]:
        """Gives those of the pixels `shown`, in the wide view, that show nothing but the box, and
        those that show a thing on its top."""
        likeness = self.whole.likeness(picture.wide.encoded).min(axis=2)
        bare = shown & (cv2.resize(likeness, shown.shape[::-1]) > _SAME_SURFACE)
        if not (self.top and (close := _CloseUp.of(picture, box, shown))):
            return bare, np.zeros_like(bare)
        chance = thing_chances(close.image, self.top)
        wide = View(picture.wide.view.intrinsics, close.view.view_from_camera.inverse())
        clear, thing = (
            shown & _warped(close.is_top & mask, close.view, wide)
            for mask in (cv2.dilate(chance, _RIM) < BARE, chance > THING)
        )
        return (bare | clear) & ~thing, thing


@dataclass(frozen=True, eq=False)
class _CloseUp:
    """A view of a box's top alone. The segmenter takes a whole shelf for a thing, but judges this
    as it would a table."""

    view: View
    image: EncodedImage
    is_top: Array

    @classmethod
    def of(cls, picture: Picture, box: Box, usable: Array) -> "_CloseUp | None":
        face = box.pose @ Pose.at(Z * box.size[2] / 2)
        top = Box("", face, (box.size - 2 * _TAPE_ERROR).clip(0) * (1 - Z))
        if face.inverse().position[2] < 0 or top.corners[:, 2].min() < _IN_FRONT:
            return None
        view = View.around(top.corners, _CLOSE_UP, 1.0)
        image, seen = picture.cut(view)
        is_top = covered([top.moved(view.view_from_camera)], view.intrinsics) & seen
        is_top &= _warped(usable, picture.wide.view, view)
        if is_top.sum() < _FEWEST_PIXELS:
            return None
        image[~is_top] = np.median(image[is_top], axis=0)
        return cls(view, EncodedImage(image), is_top)


def _warped(mask: Array, source: View, view: View) -> Array:
    """Gives a mask of one view in another, whose rotation is given from the first."""
    x, y = source.intrinsics.pixels_of(view.intrinsics, view.view_from_camera.rotation)
    return cv2.remap(mask.view("u1"), x, y, cv2.INTER_NEAREST) > 0
