from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from grasp_app.boxes import UNKNOWN, Box
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Pose
from grasp_app.perception.free_space import Silhouettes
from grasp_app.world.occupancy import Occupancy
from grasp_app.world.voxels import VOXEL
from tests.perception.tabletop import box_depth
from tests.support import generators

LENS = Intrinsics.ideal(200, 150, 130)
SPACE = Box("space", Pose.at((0, 0, 0.23)), np.array([0.6, 0.6, 0.46]))
EYES = {"waist": (-0.7, 0, 0.6), "left": (0.1, 0.5, 0.9), "right": (0.4, -0.3, 0.9)}


def standing(x, y, size, yaw=0.0):
    return Box("thing", Pose.at((x, y, size[2] / 2), (0, 0, yaw)), np.array(size))


def view(camera, things, time=0.0, with_depth=False, furniture=()):
    """By casting rays, where the occupancy projects voxels."""
    pose = Pose.looking_at(EYES[camera], (0, 0, 0.1))
    rays = LENS.rays(np.indices(LENS.size).T)
    depth = pose.position[2] / np.maximum(-(rays @ pose.rotation[2]), 0.01)
    hits = [box.moved(pose.inverse()).hides(rays * depth[:, None]) for box in things]
    thing, depth = np.any([depth < 0, *hits], axis=0).reshape(150, 200), depth.reshape(150, 200)
    no_known = np.zeros(thing.shape, np.float32)
    to_furniture = np.min(
        [no_known + np.inf, *(box_depth(b, pose, LENS) for b in furniture)], axis=0
    )
    masks = ~thing, ~thing, thing, thing
    sight = Silhouettes(
        camera, time, pose, LENS, *masks, no_known, depth, to_furniture.astype("f4")
    )
    if not with_depth:
        return sight
    nearest = np.min([depth, *(box_depth(box, pose, LENS) for box in things)], axis=0)
    return replace(sight, depth=nearest.astype(np.float32), raised=nearest < depth)


def measured(things):
    occupancy = Occupancy(SPACE)
    occupancy.update([view("waist", things, with_depth=True)], [], [])
    return occupancy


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


def test_a_shelf_hides_what_is_behind_it_and_the_space_between_its_boards_is_free():
    shelf = standing(0, 0, (0.2, 0.3, 0.15))
    board = Box("board", Pose.at((0, 0, 0.37)), np.array([0.2, 0.3, 0.02]))
    occupancy = Occupancy(SPACE)
    occupancy.update([view("waist", [], furniture=[shelf, board])], [], [], [shelf, board])
    assert distance(occupancy, 0.16, 0, 0.04) <= 0
    assert distance(occupancy, -0.03, 0, 0.24) > 0.04


@pytest.mark.parametrize(("width", "is_kept"), [(0.002, False), (0.035, True)])
def test_a_thing_at_a_shelfs_edge_is_an_obstacle_but_a_blurred_edge_is_none(width, is_kept):
    shelf = standing(0, 0, (0.2, 0.3, 0.1))
    thing = Box("thing", Pose.at((0, 0.15 - width / 2, 0.12)), np.array([0.1, width, 0.04]))
    occupancy = Occupancy(SPACE)
    occupancy.update([view(camera, [thing], furniture=[shelf]) for camera in EYES], [], [], [shelf])
    assert (distance(occupancy, 0, 0.15 - width / 2, 0.13) <= 0) == is_kept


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


def test_one_depth_map_frees_the_space_over_a_thing_that_one_picture_must_leave():
    thing, over = standing(0, 0, (0.1, 0.1, 0.08)), (-0.1, 0, 0.16)
    assert distance(seen("waist", things=[thing]), *over) <= 0
    occupancy = measured([thing])
    assert distance(occupancy, *over) > 0.04
    assert max(distance(occupancy, *corner) for corner in thing.corners) < VOXEL
    assert distance(occupancy, 0.1, 0, 0.02) <= 0  # Behind it.
    assert UNKNOWN in {box.name for box in occupancy.boxes()}


def test_a_hole_in_the_depth_frees_nothing():
    thing, occupancy = standing(0, 0, (0.1, 0.1, 0.08)), Occupancy(SPACE)
    sight = view("waist", [thing], with_depth=True)
    holed = replace(sight, depth=sight.depth * ~sight.thing, raised=sight.raised & False)
    occupancy.update([holed], [], [])
    assert distance(occupancy, 0, 0, 0.07) <= 0 and distance(occupancy, -0.1, 0, 0.16) <= 0


def test_a_measured_thing_may_hang_and_stays_until_depth_shows_it_gone():
    hanging, occupancy = Box("lamp", Pose.at((0, 0, 0.3)), np.full(3, 0.06)), measured([])
    assert occupancy.boxes() == []
    occupancy.update([view("waist", [hanging], with_depth=True)], [], [])
    for _ in range(3):
        occupancy.update([view("left", []), view("right", [])], [], [])
    assert distance(occupancy, -0.025, 0, 0.3) <= 0
    occupancy.update([view("waist", [], with_depth=True)], [], [])
    assert occupancy.boxes() == []


def test_a_thing_that_comes_in_front_of_another_is_solid_behind_its_measured_face():
    wall, block = standing(0.15, 0, (0.04, 0.3, 0.3)), standing(-0.05, 0, (0.08, 0.08, 0.16))
    occupancy = measured([wall])
    assert distance(occupancy, -0.05, 0, 0.12) > 0.05
    occupancy.update([view("waist", [wall, block], with_depth=True)], [], [])
    assert max(distance(occupancy, *corner) for corner in block.corners) < VOXEL
    assert distance(occupancy, -0.16, 0, 0.2) > 0.03
