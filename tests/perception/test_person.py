import numpy as np
import pytest

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Pose
from grasp_app.perception.person import PersonFinder

LENS = Intrinsics.ideal(640, 480, 500)
WOOD = np.full((480, 640, 3), (150, 110, 70), np.uint8)
SHADED, BLUE = (90, 66, 42), (40, 60, 160)


@pytest.mark.parametrize(
    ("rows", "colour", "is_found"),
    [(np.s_[200:260], SHADED, False), (np.s_[:260], SHADED, True), (np.s_[200:260], BLUE, True)],
)
def test_a_patch_of_a_shadows_colour_is_a_person_only_if_it_comes_from_outside(
    rows, colour, is_found
):
    image = WOOD.copy()
    image[rows, 300:360] = colour
    finder = PersonFinder(Frame(WOOD, LENS, 0), [], lambda frame: (frame.image != WOOD).any(axis=2))
    assert bool(finder.anywhere(Frame(image, LENS, 1), [], 0.6).boxes) == is_found


@pytest.mark.parametrize(("rows", "may_come_nearer"), [(60, True), (300, False)])
def test_an_arm_that_leaves_the_picture_is_taken_to_go_on_above_it(rows, may_come_nearer):
    image = WOOD.copy()
    image[:rows, 300:360] = BLUE
    finder = PersonFinder(Frame(WOOD, LENS, 0), [], lambda frame: (frame.image != WOOD).any(axis=2))
    boxes = finder.anywhere(Frame(image, LENS, 1), [], 0.6).out_of_view

    def holds(*point):
        return any(box.gap_to(Box("", Pose.at(point), np.full(3, 0.001))) < 0 for box in boxes)

    # The picture's top is 0.29 m up at that distance.
    assert holds(0, -0.32, 0.6) and holds(0, -0.55, 0.6) and holds(0.15, -0.45, 0.8)
    assert not holds(0, -0.25, 0.6) and not holds(0.15, -0.3, 0.48)
    assert holds(0, -0.3, 0.48) == may_come_nearer
