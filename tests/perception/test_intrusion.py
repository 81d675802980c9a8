import cv2
import numpy as np
import pytest

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Pose
from grasp_app.perception.intrusion import Intrusion, IntrusionDetector
from tests.support import LENS


def table(shadow_from):
    image = np.full((480, 640, 3), (160, 140, 120), np.uint8)
    image[:, shadow_from:] = (96, 84, 72)
    return cv2.GaussianBlur(image, (0, 0), 1)


def with_patch(image, rows, columns, colour):
    image = image.copy()
    image[rows, columns] = colour
    return Frame(image, LENS)


@pytest.mark.parametrize("drift", [-200, -4, 4, 200])
def test_a_shadow_that_comes_or_goes_is_no_intrusion_but_a_thing_in_it_is(drift):
    detector, image = IntrusionDetector(Frame(table(320), LENS), []), table(320 + drift)
    assert detector.examine(Frame(image, LENS), []) is None
    thing = with_patch(image, slice(200, 240), slice(400, 440), (60, 90, 140))
    assert detector.examine(thing, []) == Intrusion(is_moving=True, is_from_outside=False)
    assert detector.examine(thing, []) == Intrusion(is_moving=False, is_from_outside=False)


@pytest.mark.parametrize("pale_green", [(260, 283, 280), (272, 303, 256)])
def test_a_shadow_on_a_burnt_out_thing_is_no_intrusion_but_a_pale_hand_over_it_is(pale_green):
    def showing(colour):
        return with_patch(table(320), slice(200, 240), slice(100, 180), np.minimum(colour, 255))

    detector = IntrusionDetector(showing(pale_green), [])
    assert detector.examine(showing(0.7 * np.array(pale_green)), []) is None
    assert detector.examine(showing((235, 212, 200)), [])


def test_an_arm_that_keeps_still_is_told_from_a_thing_by_reaching_the_border():
    detector = IntrusionDetector(Frame(table(320), LENS), [])
    arm = with_patch(table(320), slice(0, 240), slice(100, 140), (200, 130, 110))
    detector.examine(arm, [])
    assert detector.examine(arm, []) == Intrusion(is_moving=False, is_from_outside=True)


def test_what_the_robot_hides_or_leaves_behind_is_no_intrusion():
    detector = IntrusionDetector(Frame(table(320), LENS), [])
    hand = Box("hand", Pose.at((0, 0, 1)), np.full(3, 0.12))
    can = with_patch(table(320), slice(215, 265), slice(295, 345), (200, 30, 30))
    assert detector.examine(can, [hand]) is None
    assert detector.examine(can, []) is None
