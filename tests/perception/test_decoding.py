import numpy as np
import pytest

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Pose, unit
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.decoding import NoPoseError, cuboid_pose, group_cuboids
from grasp_app.perception.fitting import Matches, fit_pose
from grasp_app.perception.heads import STRIDE, cells_to_pixels
from grasp_app.perception.paper_head import Thresholds, dope_peaks

LENS = Intrinsics.ideal(640, 480, 640)
SOUP = find_object("soup")
POSE = Pose.at((0.05, 0.02, 0.8), (0.5, 0.6, 0.1))


def ideal_maps(lens, poses):
    cells = np.indices((lens.width // STRIDE, lens.height // STRIDE)).T
    beliefs, fields = np.zeros((*cells.shape[:2], 9)), np.zeros((*cells.shape[:2], 8, 2))
    for pose in poses:
        points = (lens.project(pose.apply(SOUP.cuboid)) + 0.5) / STRIDE - 0.5
        bells = np.exp(-((cells[:, :, None] - points) ** 2).sum(axis=3) / 2)
        fields = np.where(
            (bells > np.maximum(beliefs, 0.1))[..., :8, None], unit(points[8] - points[:8]), fields
        )
        beliefs = np.maximum(beliefs, bells)
    return beliefs, fields


def decode(lens, beliefs, fields):
    return [
        cuboid_pose(cells_to_pixels(c), SOUP.cuboid, lens) for c in group_cuboids(beliefs, fields)
    ]


@pytest.mark.parametrize("size", [(640, 480), (533, 400)])
def test_ideal_maps_give_the_distance_at_any_scale(size):
    lens = LENS.resized(*size)
    (found,) = decode(lens, *ideal_maps(lens, [POSE]))
    assert found.distance_to(POSE) < 0.001


def test_intrinsics_for_another_size_are_refused_naming_both():
    with pytest.raises(InputError, match=r"640x480.*1280x960"):
        Frame(np.zeros((480, 640, 3), np.uint8), LENS.resized(1280, 960))


def test_the_fields_keep_two_neighbours_apart():
    poses = [POSE, POSE.shifted((-0.09, 0.01, 0))]
    found = sorted(decode(LENS, *ideal_maps(LENS, poses)), key=lambda pose: -pose.position[0])
    assert [a.distance_to(b) < 0.002 for a, b in zip(found, poses, strict=True)] == [True, True]


def test_a_partial_cuboid_gives_a_pose_or_says_why_not():
    beliefs, fields = ideal_maps(LENS, [POSE])
    beliefs[..., 6] = 0
    assert decode(LENS, beliefs, fields)[0].distance_to(POSE) < 0.002
    beliefs[..., :8] = 0
    with pytest.raises(NoPoseError, match="1 of 9 points"):
        decode(LENS, beliefs, fields)


def test_coincident_points_give_no_pose():
    with pytest.raises(NoPoseError):
        cuboid_pose(np.full((9, 2), 100.0), SOUP.cuboid, LENS)


def test_a_match_that_is_not_finite_does_not_spoil_a_fit():
    points = SOUP.cuboid.copy()
    pixels = LENS.project(POSE.apply(points))
    points[0], pixels[1] = np.inf, np.nan
    matches = Matches(points, pixels, np.tile(np.eye(2), (9, 1, 1)), np.ones(9))
    assert fit_pose(POSE.shifted((0.002, 0, 0.01)), matches, LENS)[0].distance_to(POSE) < 0.001


def bell(x, y, height, width):
    rows, columns = np.indices((50, 66))
    return height * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 2 / width**2)


def test_dopes_peaks_are_found_blurred_and_judged_raw():
    faint = bell(30, 20, 0.15, 1)  # DOPE's blur leaves a tenth of its height.
    assert np.allclose(dope_peaks(faint, Thresholds()), [[30, 20, 0.15]])
    assert not len(dope_peaks(faint, Thresholds(thresh_points=0.2)))
    assert not len(dope_peaks(faint, Thresholds(thresh_map=0.02)))
    twins = bell(28, 20, 1, 1) + bell(33, 20, 0.9, 1)
    assert len(dope_peaks(twins, Thresholds(sigma=1))) == 2
    assert len(dope_peaks(twins, Thresholds(thresh_points=0.01))) == 1


@pytest.mark.parametrize("place", [(30.3, 20.6), (3.2, 45.7), (1.7, 20)])
def test_dopes_wide_blur_does_not_move_a_peak_near_the_edge(place):
    (peak,) = dope_peaks(bell(*place, 1, 2), Thresholds())
    assert np.allclose(peak[:2], place, atol=0.15)
