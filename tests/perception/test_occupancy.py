import cv2
import numpy as np
import pytest
from hypothesis import given, settings

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Intrinsics
from grasp_app.cameras.images import read_image
from grasp_app.geometry import Pose
from grasp_app.perception.free_space import Silhouettes
from grasp_app.perception.segmenter import Segmenter
from grasp_app.world.occupancy import VOXEL, Occupancy
from tests.support import generators

LENS = Intrinsics.ideal(200, 150, 130)
SPACE = Box("space", Pose.at((0, 0, 0.23)), np.array([0.6, 0.6, 0.46]))
EYES = {"waist": (-0.7, 0, 0.6), "left": (0.1, 0.5, 0.9), "right": (0.4, -0.3, 0.9)}


def standing(x, y, size, yaw=0.0):
    return Box("thing", Pose.at((x, y, size[2] / 2), (0, 0, yaw)), np.array(size))


def view(camera, things, time=0.0):
    """By casting rays, where the occupancy projects voxels."""
    pose = Pose.looking_at(EYES[camera], (0, 0, 0.1))
    rays = LENS.rays(np.indices(LENS.size).T)
    depth = pose.position[2] / np.maximum(-(rays @ pose.rotation[2]), 0.01)
    hits = [box.moved(pose.inverse()).hides(rays * depth[:, None]) for box in things]
    thing, depth = np.any([depth < 0, *hits], axis=0).reshape(150, 200), depth.reshape(150, 200)
    no_known = np.zeros(thing.shape, np.float32)
    return Silhouettes(camera, time, pose, LENS, ~thing, ~thing, thing, thing, no_known, depth)


def seen(*cameras, things):
    occupancy = Occupancy(SPACE)
    occupancy.update([view(camera, things) for camera in cameras], [], [])
    return occupancy


def distance(occupancy, *point):
    dot = Box("", Pose.at(point), np.zeros(3))
    return min((box.gap_to(dot) for box in occupancy.boxes()), default=np.inf)


@settings(max_examples=12)
@given(generators)
def test_a_thing_of_any_height_stays_an_obstacle_to_within_a_voxel(rng):
    size = rng.uniform((0.025, 0.025, 0.02), (0.15, 0.15, 0.45))
    thing = standing(*rng.uniform(-0.15, 0.15, 2), size, rng.uniform(0, 3))
    occupancy = seen(*EYES, things=[thing])
    assert max(distance(occupancy, *corner) for corner in thing.corners) < VOXEL


def test_the_space_behind_a_thing_is_an_obstacle_until_another_camera_sees_it():
    things, behind = [standing(0, 0, (0.05, 0.15, 0.2))], (0.14, 0, 0.03)
    occupancy = seen("waist", things=things)
    assert distance(occupancy, *behind) <= 0
    assert distance(occupancy, -0.15, 0, 0.3) > 0.05
    occupancy.update([view("right", things)], [], [])
    assert distance(occupancy, *behind) > 0.02


def test_a_thing_that_comes_later_or_that_one_camera_misses_is_an_obstacle():
    things = [standing(0, 0, (0.06, 0.06, 0.1))]
    occupancy = seen(*EYES, things=[])
    assert occupancy.boxes() == []
    occupancy.update([view("waist", things), view("left", [])], [], [])
    assert distance(occupancy, 0, 0, 0.09) <= 0


def test_only_what_was_seen_too_long_ago_is_forgotten():
    goal, occupancy = standing(0, 0, (0.1, 0.1, 0.1)), seen(*EYES, things=[])
    for before, is_free in ((-1, True), (1, False)):
        occupancy.forget(goal, before)
        occupancy.update([], [], [])
        assert (distance(occupancy, 0, 0, 0.05) > 0) == is_free


@pytest.mark.parametrize("relit", [False, True])
def test_the_segmenter_tells_things_from_a_real_desk(real_data, relit):
    folder, size = real_data / "real/desk", (448, 336)
    desk = np.zeros((480, 640), np.uint8)
    desk[40:440, 70:570] = 1
    empty = cv2.resize(read_image(folder / "empty_table.jpg"), size, interpolation=cv2.INTER_AREA)
    segmenter = Segmenter(empty, cv2.resize(desk, size) > 0)
    counts = np.zeros((2, 2))
    for file in sorted(folder.glob("rgb/kitchen*"))[::2]:
        image = read_image(file).astype(float)
        if relit:  # A tint, a gradient and a hard shadow.
            image *= np.linspace(0.6, 1, 640)[:, None] * (1, 0.85, 0.7)
            image[np.tri(480, 640, dtype=bool)] *= 0.55
        small = cv2.resize(image.astype(np.uint8), size, interpolation=cv2.INTER_AREA)
        flagged = cv2.resize(segmenter(small)[0], (640, 480)) > 0.3
        labels = cv2.imread(str(folder / "class_mask" / f"{file.stem}.png")).any(axis=2)
        bare = (desk > 0) & (cv2.dilate(labels.view("u1"), np.ones((31, 31), "u1")) == 0)
        counts += [(flagged[mask].sum(), mask.sum()) for mask in (labels & (desk > 0), bare)]
    covered, false = counts[:, 0] / counts[:, 1]
    assert covered > 0.9 and false < 0.05
