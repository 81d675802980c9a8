"""Pictures of one mug, mouse or stapler with known errors, joined."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given

from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import find_object, heading, upright
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.fusion import joined
from grasp_app.perception.vantages import Vantages
from tests.support import generators

SIDE, BACK, FRONT, ABOVE = (-0.5, 0, 0.4), (0, 0.5, 0.4), (0, -0.5, 0.4), (0.03, 0, 0.4)


def seen(name, eye, yaw_deg=0, xy=(0, 0), score=0.99, stretch=1, shows_turn=True):
    known = find_object(name).resized(find_object(name).size * stretch)
    pose = upright((*xy, known.size[1] / 2), np.radians(yaw_deg))
    vantages = Vantages.of(Pose.at(eye).inverse() @ pose, score, shows_turn)
    return Estimate(known, pose, np.eye(6) * 1e-6, score, 0, vantages)


def yaw_of(thing):
    return np.degrees(heading(thing.pose))


@given(generators)
def test_views_from_all_round_give_their_mean_and_it_still_stands_on_the_table(rng):
    yaws, places = rng.uniform(-8, 8, 3), rng.uniform(-0.005, 0.005, (3, 2))
    views = zip((SIDE, BACK, FRONT), yaws, places, strict=True)
    both = reduce(joined, (seen("mouse", *view, stretch=rng.uniform(0.9, 1.1)) for view in views))
    assert yaw_of(both) == pytest.approx(yaws.mean(), abs=0.01)
    assert np.allclose(both.pose.position[:2], places.mean(axis=0), atol=1e-5)
    assert both.box.bottom == pytest.approx(0, abs=1e-6)


def test_the_same_picture_again_tells_nothing_new_until_the_hand_has_touched_it():
    known = joined(seen("mug", ABOVE, 0), seen("mug", SIDE, 8))
    assert yaw_of(reduce(joined, [seen("mug", SIDE, 8)] * 5, known)) == pytest.approx(4)
    assert yaw_of(joined(known.touched(), seen("mug", SIDE, 8))) > 5.5


def test_the_side_tells_the_height_and_which_end_is_which():
    views = [seen("stapler", ABOVE, 180, stretch=(1, 1.4, 1)), seen("stapler", SIDE, 0, score=0.9)]
    for both in (joined(*views), joined(*views[::-1])):
        assert abs(yaw_of(both)) < 0.01
        assert both.known.size[1] < 1.06 * find_object("stapler").size[1]


def test_a_view_that_hides_the_handle_leaves_a_mugs_turn_alone():
    views = [seen("mug", ABOVE, 30), seen("mug", SIDE, 55, shows_turn=False)]
    assert [yaw_of(joined(*views[::way])) for way in (1, -1)] == pytest.approx([30, 30])


@pytest.mark.parametrize(("score", "x"), [(0.99, 0.04), (0.7, 0)])
def test_only_a_clear_picture_shows_that_it_has_moved(score, x):
    both = joined(seen("mouse", SIDE), seen("mouse", SIDE, xy=(0.04, 0), score=score))
    assert both.pose.position[0] == pytest.approx(x)


@pytest.mark.parametrize("truth", [0, 35])
def test_a_turn_that_a_clear_picture_disputes_is_in_doubt_until_the_next_decides(truth):
    disputed = joined(seen("mug", SIDE, 0).touched(), seen("mug", ABOVE, 35, score=0.97))
    assert disputed.turn_error > np.radians(12)
    assert yaw_of(joined(disputed, seen("mug", BACK, truth, score=0.7))) == pytest.approx(truth)
