"""Recognises people by their hands and arms in a single picture, in any skin, sleeve or glove."""

from collections.abc import Sequence

import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame
from grasp_app.perception.background import covered
from grasp_app.perception.outliner import mark
from grasp_app.perception.regions import Region, parts_with
from grasp_app.perception.views import Picture

_PERSON = 0.5  # The outliner's chance above which a pixel belongs to a person who is found.
_SURELY_ARM = 0.9  # Its chance of an arm that finds one: the least with no false find on renders.
_FEWEST_PIXELS = 150  # Of the wide view that must be so sure: about one patch, or half a far hand.


def find_people(frame: Frame | Picture, robot: Sequence[Box] = ()) -> list[Region]:
    """Each hand or arm in view, with as much of its owner as joins on to it. Whatever the robot's
    boxes cover is left out; they are in the camera's frame."""
    picture = Picture.of(frame)
    wide = picture.wide
    marks = mark(wide.encoded)
    is_person = np.maximum(marks.person, marks.arm) > _PERSON
    is_person &= wide.seen & ~covered(robot, wide.view.intrinsics)
    return [
        Region.of(picture, mask, float(marks.arm[mask].max()))
        for mask in parts_with(is_person, marks.arm > _SURELY_ARM, _FEWEST_PIXELS)
    ]
