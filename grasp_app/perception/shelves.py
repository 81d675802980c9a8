"""Tells the bare parts of a shelf, or of another tall fixed box, from what stands on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose
from grasp_app.perception.backbone import PATCH, EncodedImage
from grasp_app.perception.background import covered
from grasp_app.perception.segmenter import TableAppearance, thing_chances
from grasp_app.perception.things import SURELY_BARE, THING
from grasp_app.perception.views import Picture

TAPE_ERROR = 0.012
"""So many metres inside the edge of what was measured with a tape, something else may show."""
_SAME_SURFACE = 0.6  # The cosine between features. A box of the shelf's own colour gives less.
_FEWEST_PIXELS = 1500  # To learn from or to judge: about eight of the backbone's patches.
_PATCHES = 15  # Along each side of a close-up of a square top.
_RIM = np.ones((9, 9), np.uint8)  # About a thing in a close-up: 5 mm, for the error of a pose.
_NARROWEST = 0.05  # m. A narrower top, such as a wall's, gets no close-up.


@dataclass(frozen=True, eq=False)
class _CloseUp:
    """A box's top, stretched to fill an image. The segmenter takes a whole shelf for a thing, but
    judges this as it would a table."""

    to_wide: Array
    """The homography from its pixels to those of the picture's wide view."""
    image: Array
    is_shown: Array

    @classmethod
    def of(
        cls, picture: Picture, box: Box, usable: Array, empty: "_CloseUp | None" = None
    ) -> "_CloseUp | None":
        """What is not `usable` is filled in from the `empty` top, lest it look like a thing."""
        size = box.size[:2] - 2 * TAPE_ERROR
        corner = box.pose @ Pose.at((*(-size / 2), box.size[2] / 2))
        if size.min() < _NARROWEST or corner.inverse().position[2] < 0:
            return None
        pixels = PATCH * np.rint(size / np.sqrt(size.prod()) * _PATCHES).clip(1).astype(int)
        plane = corner.rows[:, [0, 1, 3]] * (*(size / pixels), 1)
        to_wide, sides = picture.wide.view.intrinsics.matrix @ plane, pixels.tolist()
        is_shown = _warped(usable, np.linalg.inv(to_wide), sides)
        if is_shown.sum() < _FEWEST_PIXELS:
            return None
        image = cv2.warpPerspective(picture.wide.encoded.image, np.linalg.inv(to_wide), sides)
        grain = empty.image / (np.median(empty.image, axis=(0, 1)) + 1) if empty else 1
        filling = np.minimum(grain * np.median(image[is_shown], axis=0), 255)
        return cls(to_wide, np.where(is_shown[..., None], image, filling).astype("u1"), is_shown)


class ShelfLook:
    """What a box looks like bare. Boxes are in the frame of the camera that took the picture."""

    def __init__(self, empty: Picture, box: Box, hidden: Array) -> None:
        """It learns from a picture of the bare box, but for the pixels `hidden`."""
        usable = empty.wide.seen & ~hidden
        inner = box.grown(-np.minimum(TAPE_ERROR, box.size / 4))
        shown = covered([inner], empty.wide.view.intrinsics) & usable
        is_enough = shown.sum() > _FEWEST_PIXELS
        self._whole = TableAppearance.of(empty.wide.encoded, shown) if is_enough else None
        self._empty = top = _CloseUp.of(empty, box, usable) if is_enough else None
        self._top = TableAppearance.of(EncodedImage(top.image), top.is_shown) if top else None

    def sort(self, picture: Picture, box: Box, shown: Array) -> tuple[Array, Array]:
        """Gives those of the pixels `shown`, in the wide view, that show nothing but the box, and
        those that show a thing on its top."""
        bare = thing = np.zeros_like(shown)
        if self._top and (top := _CloseUp.of(picture, box, shown, self._empty)):
            chance = thing_chances(EncodedImage(top.image), self._top)
            bare, thing = (
                _warped(top.is_shown & mask, top.to_wide, shown.shape[::-1])
                for mask in (cv2.dilate(chance, _RIM) < SURELY_BARE, chance > THING)
            )
        if self._whole:
            likeness = self._whole.likeness(picture.wide.encoded).min(axis=2)
            bare = bare | (cv2.resize(likeness, shown.shape[::-1]) > _SAME_SURFACE)
        return shown & bare & ~thing, shown & thing


def _warped(mask: Array, homography: Array, size: Sequence[int]) -> Array:
    return cv2.warpPerspective(mask.view("u1"), homography, size, flags=cv2.INTER_NEAREST) > 0
