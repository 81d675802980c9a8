import cv2
import numpy as np
import pytest

from grasp_app.camera import Frame
from grasp_app.perception.background import Background
from tests.support import LENS


def table(shadow_from):
    image = np.full((480, 640, 3), (160, 140, 120), np.uint8)
    image[:, shadow_from:] = (96, 84, 72)
    return cv2.GaussianBlur(image, (0, 0), 1)


@pytest.mark.parametrize("drift", [-30, -4, 4])
def test_a_shadow_that_grows_or_drifts_is_no_object_but_a_pale_thing_in_it_is(drift):
    background, image = Background(Frame(table(320), LENS), 320), table(320 + drift)
    assert not background.changed(background.shrink(Frame(image, LENS))).any()
    image[200:240, 400:440] = (160, 140, 120)
    assert background.changed(background.shrink(Frame(image, LENS)))[102:118, 202:218].all()
