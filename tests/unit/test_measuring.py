"""Shapes from silhouettes that are cast exactly, and packing a bin."""

import numpy as np
import pytest
from hypothesis import given, settings

from grasp_app.boxes import Box
from grasp_app.geometry import Pose, Z
from grasp_app.grasping.candidates import candidates
from grasp_app.grasping.placements import lies_within, packed_in_bin
from grasp_app.perception import shape
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.free_space import Silhouettes
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import load_settings
from tests.perception.tabletop import LENS, box_depth
from tests.support import generators

EYES = [(-0.5, 0, 0.42), (0.25, 0, 0.4), (0, 0.25, 0.4), (0, -0.25, 0.4)]


def block(x, y, size, yaw=0.0):
    return Box("", Pose.at((x, y, size[2] / 2), Z * yaw), np.array(size))


def view_of(boxes, eye):
    camera = Pose.looking_at(eye, (0, 0, 0))
    thing = np.isfinite(np.min([box_depth(box, camera, LENS) for box in boxes], axis=0))
    zeros = np.zeros(thing.shape, np.float32)
    return Silhouettes(
        "", 1.0, camera, LENS, ~thing, ~thing, thing, thing, zeros, zeros, zeros + np.inf
    )


def measured(boxes, near=(0, 0)):
    views = [view_of(boxes, eye) for eye in EYES]
    return shape.measure(views, Pose(), near, lambda points: np.ones(len(points), bool))


@settings(max_examples=4)
@given(generators)
def test_a_box_is_measured_without_the_roof_of_its_visual_hull(rng):
    size = rng.uniform((0.03, 0.07, 0.03), (0.06, 0.1, 0.12))
    box = block(*rng.uniform(-0.03, 0.03, 2), size, rng.uniform(0, np.pi))
    thing = measured([box, block(0.02, 0.17, (0.05, 0.05, 0.05))])
    width, height, length = thing.known.size
    assert [*sorted([width, length]), height] == pytest.approx(size, abs=0.003)
    assert thing.pose.distance_to(box.pose) < 0.002

    arms = robot_model(load_settings(robot="panda").robot).arms.values()
    best = candidates(thing, arms)[0].grasp
    closing = (thing.pose @ best.object_from_tool).rotation[:, 1]
    assert abs(closing @ box.pose.rotation[:, 0]) > np.cos(np.radians(8))


def test_a_thing_with_a_handle_is_not_taken_for_a_prism():
    body, handle = block(0, 0, (0.06, 0.06, 0.08)), block(0, 0.045, (0.012, 0.03, 0.06))
    corners = measured([body, handle]).box.corners
    assert corners[:, 1].max() > 0.05 and corners[:, 1].min() < -0.027


@pytest.mark.parametrize(
    "box",
    [
        block(0, 0, (0.1, 0.1, 0.001)),
        block(0.12, 0.12, (0.03, 0.03, 0.05)),
        block(0, 0.2, (0.06, 0.5, 0.06)),
        block(0, 0, (0.04, 0.04, 0.33)),
    ],
    ids=["a sheet", "elsewhere", "a forearm", "too tall"],
)
def test_what_cannot_be_measured_whole_is_not_measured(box):
    assert measured([box]) is None


def test_a_long_thing_is_measured_whole_from_one_end():
    thing = measured([block(0, 0, (0.04, 0.17, 0.04))], near=(0, -0.08))
    assert thing.known.size.max() == pytest.approx(0.17, abs=0.008)


def test_a_measured_thing_is_found_where_it_has_moved_to_and_not_when_it_has_gone():
    size = 0.05, 0.08, 0.06
    thing, moved = measured([block(0, 0, size)]), block(0.012, -0.009, size)
    found = shape.refind(view_of([moved], EYES[1]), thing)
    assert found.pose.distance_to(moved.pose) < 0.004
    assert shape.refind(view_of([block(0.2, 0.2, size)], EYES[1]), thing) is None

    stored = Estimate.from_record(found.to_record())
    assert stored.known.size == pytest.approx(found.known.size, abs=2e-4)
    assert stored.known.is_measured


@settings(max_examples=10)
@given(generators)
def test_packed_things_stay_in_the_bin_and_apart(rng):
    interior, packed = block(0.6, 0.2, (0.3, 0.34, 0.03), rng.uniform(0, np.pi)), []
    for size in rng.uniform(0.03, (0.06, 0.08, 0.1), (4, 3)):
        poses = packed_in_bin(interior, block(0, 0, size), packed)
        for box in (Box("", pose, size) for pose in poses):
            assert lies_within(box, interior)
            assert box.corners[:, 2].min() == pytest.approx(0, abs=1e-9)
            assert all(box.gap_to(other) > 0.015 for other in packed)
        packed.append(Box("", poses[0], size))
