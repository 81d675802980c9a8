"""Real mugs, mice and staplers. The bounds leave room for another processor's rounding."""

import json

import numpy as np
import pytest

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import read_image
from grasp_app.perception.detector import Detector
from tests.perception.real_pictures import Desk, frames_of
from tests.support import long

pytestmark = pytest.mark.slow
KINDS = ("mug", "mouse", "stapler")
HANDLE_HIDDEN = ("webcam_frame_0012", "webcam_frame_0026")
RED_MUG = np.array([125, 130, 185, 190])  # A real one, behind the bleach bottle.
SHARES = pytest.mark.parametrize("every", [4, long(1)])


@pytest.fixture(scope="module")
def detector():
    return Detector(KINDS)


def is_in(box, estimate, lens):
    pixel = lens.project(estimate.pose.position[None])[0]
    return (box[:2] < pixel).all() and (pixel < box[2:]).all()


@pytest.mark.parametrize("every", [2, long(1)])
def test_a_desks_mice_and_staplers_are_found_and_its_cups_are_no_mugs(real_data, detector, every):
    desk, found, false = Desk(real_data), [], []
    for name in desk.names[::every]:
        estimates = detector.examine(desk.frame(name)).estimates
        for thing in desk.boxes[name]:
            if (kind := thing["name"].split("_")[0]) in KINDS:
                box = np.array(thing["box_xyxy"])
                its = [e for e in estimates if e.name == kind and is_in(box, e, desk.lens)][:1]
                estimates = [e for e in estimates if e not in its]
                found.append(bool(its))
        false += [(name, estimate.name) for estimate in estimates]
    assert len(found) > 30 / every and np.mean(found) > 0.8
    assert len(false) <= 1, false


@SHARES
def test_one_that_fills_the_picture_is_named(real_data, detector, every):
    files = sorted((real_data / "real/close_ups").glob("*/*"))
    right = []
    for file in [f for f in files if f.parent.name != "mug" or f.stem not in HANDLE_HIDDEN][
        ::every
    ]:
        height, width, _ = (image := read_image(file)).shape
        found = detector.examine(Frame(image, Intrinsics.ideal(width, height, width))).estimates
        right.append([estimate.name for estimate in found] == [file.parent.name])
    assert np.mean(right) > 0.8


@SHARES
def test_a_lidded_mug_has_its_direction_or_is_not_reported(real_data, detector, every):
    folder, right = real_data / "real/mug_on_board", []
    poses = json.loads((folder / "poses.json").read_text())
    for frame, name in zip(frames_of(folder, every), sorted(poses)[::every], strict=True):
        mug_from_camera = np.reshape(poses[name]["cam_R_m2c"], (3, 3)).T
        x, y, _ = -mug_from_camera @ poses[name]["cam_t_m2c"]
        shows_handle = abs(np.degrees(np.arctan2(y, x))) < 140
        handles = [
            mug_from_camera @ e.pose.rotation[:, 0] for e in detector.examine(frame).estimates
        ]
        errors = [abs(np.degrees(np.arctan2(handle[1], handle[0]))) for handle in handles]
        assert max(errors, default=0) < 30
        right += [bool(errors) and errors[0] < 15] * bool(shows_handle)
    assert np.mean(right) > 0.7


@pytest.mark.parametrize("every", [40, long(4)])
def test_nothing_in_a_hand_is_one(real_data, detector, every):
    for video in sorted((real_data / "real/in_hand").iterdir()):
        found = [
            estimate.name
            for frame in frames_of(video, every)
            for estimate in detector.examine(frame).estimates
            if (video.name, estimate.name) != ("bleach", "mug")
            or not is_in(RED_MUG, estimate, frame.intrinsics)
        ]
        assert not found
