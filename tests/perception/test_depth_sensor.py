import numpy as np
import pytest

from sim.depth_sensor import sense_depth

GREY = np.full((240, 320, 3), 128, np.uint8)


def sensed(depth, image=GREY, seed=0):
    return sense_depth(depth, image, np.random.default_rng(seed), focal=300)


def wall(distance):
    return np.full(GREY.shape[:2], distance)


def test_noise_grows_faster_than_distance_and_follows_the_seed():
    near, far = (sensed(wall(distance))[:, 40:] for distance in (0.7, 2.1))
    assert (near > 0).mean() > 0.98
    assert np.median(near) == pytest.approx(0.7, abs=0.005)
    assert 0.0005 < near[near > 0].std() < 0.004 < far[far > 0].std() / 2
    assert np.array_equal(sensed(wall(1.0)), sensed(wall(1.0)))
    assert not np.array_equal(sensed(wall(1.0)), sensed(wall(1.0), seed=1))


def test_a_near_thing_casts_a_shadow_as_wide_as_its_disparity_on_one_side():
    depth = wall(1.0)
    depth[:, 150:200] = 0.5  # 300 pixels times 5 cm, times 1/0.5 - 1/1, is 15 pixels.
    holes = (sensed(depth) == 0).mean(axis=0)
    assert holes[136:150].min() == 1
    assert holes[100:133].max() < 0.1 and holes[152:198].max() < 0.1 and holes[202:].max() < 0.1


@pytest.mark.parametrize("level", [5, 255])
def test_black_and_glaring_surfaces_have_holes(level):
    image = GREY.copy()
    image[:, 160:] = level
    holes = sensed(wall(1.0), image) == 0
    assert holes[:, 165:].mean() > 0.45 and holes[:, 40:155].mean() < 0.02


@pytest.mark.parametrize("distance", [0.0, 0.1, 20.0, np.inf])
def test_nothing_is_measured_out_of_range(distance):
    assert not sensed(wall(distance)).any()
