import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from grasp_app.boxes import Box, bears
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Pose, rotation_between, unit
from grasp_app.objects.catalogue import CUBOID_EDGES, cuboid, find_object, heading, upright
from grasp_app.objects.raster import draw
from tests.support import generators, random_pose


@given(generators)
def test_poses_agree_with_scipy_and_with_matrices(rng):
    a, b = random_pose(rng), random_pose(rng)
    assert np.allclose(Rotation.from_quat(a.quaternion_xyzw).as_matrix(), a.rotation)
    assert np.allclose((a @ b.inverse()).matrix, a.matrix @ np.linalg.inv(b.matrix))
    assert np.allclose(a.nudged(a.step_to(b)).matrix, b.matrix)


@pytest.mark.parametrize("angle", [0, 1e-7, 1, np.pi])
def test_the_angle_between_poses_is_exact_at_both_ends(angle):
    turned = Pose(Rotation.from_rotvec(unit([1, 1, 0]) * angle).as_matrix())
    assert Pose().angle_to(turned) == pytest.approx(angle, abs=1e-9)


@given(generators)
def test_rotation_between_handles_any_pair_and_opposites(rng):
    a, b = unit(rng.normal(size=(2, 3)))
    for end in (b, a, -a):
        assert np.allclose(rotation_between(a, end) @ a, end)


@pytest.mark.parametrize(
    ("distortion", "fisheye"), [([-0.2, 0.05, 0.001, 0.002, 0], False), ([0.05, -0.01, 0, 0], True)]
)
def test_rays_undo_projection(distortion, fisheye):
    lens = Intrinsics(
        640, 480, Intrinsics.ideal(640, 480, 500).matrix, np.array(distortion, float), fisheye
    )
    pixels = np.random.default_rng(0).uniform(0, (640, 480), (50, 2))
    assert np.allclose(lens.project(lens.rays(pixels) * 0.7), pixels, atol=1e-3)


def test_the_cuboid_is_in_dopes_order():
    corners = cuboid(np.array([2, 4, 6]))
    assert corners[0].tolist() == [1, -2, 3]
    assert corners[6].tolist() == [-1, 2, -3]
    assert len(CUBOID_EDGES) == 12
    assert all(np.count_nonzero(corners[a] - corners[b]) == 1 for a, b in CUBOID_EDGES)


def test_a_scan_maps_into_dopes_frame():
    frame = find_object("003_Cracker_Box").object_from_scan
    assert np.allclose(frame.apply([-0.012885, -0.014142, 0.103475]), 0, atol=1e-6)
    assert np.allclose(frame.rotation @ [0, 0, 1], [0, -1, 0])


@given(generators)
def test_heading_is_the_yaw_that_it_stands_at(rng):
    yaw = rng.uniform(-3.1, 3.1)
    assert heading(upright((0, 0, 0), yaw)) == pytest.approx(yaw)


@given(generators)
def test_the_gap_between_boxes_never_exceeds_their_distance(rng):
    a, b = (Box("", random_pose(rng, 0.15), rng.uniform(0.02, 0.3, 3)) for _ in range(2))

    def squared_distance(shares):
        return (
            (a.pose.apply(shares[:3] * a.size) - b.pose.apply(shares[3:] * b.size)) ** 2
        ).sum() * 1e4

    distance = np.sqrt(
        minimize(squared_distance, np.zeros(6), bounds=[(-0.5, 0.5)] * 6, tol=1e-12).fun / 1e4
    )
    assert a.gap_to(b) <= distance + 1e-5
    assert a.gap_to(b) > 0.5 * distance or distance < 1e-4


def test_a_box_bears_what_stands_on_it_and_not_its_neighbour():
    lower = Box("", Pose.at((0, 0, 0.05)), np.full(3, 0.1))
    assert bears(lower, Box("", Pose.at((0.02, 0, 0.14)), np.full(3, 0.08)))
    assert not bears(lower, Box("", Pose.at((0.1, 0, 0.04)), np.full(3, 0.08)))


def test_a_drawn_surface_point_projects_back_to_its_pixel():
    mesh, lens = find_object("mustard").mesh, Intrinsics.ideal(120, 100, 250)
    pose = Pose.at((0.01, 0, 0.5), (0.4, 2.0, 0.3))
    drawing = draw(mesh, pose, lens)
    points = pose.apply(drawing.spread(mesh.vertices)[drawing.mask])
    assert len(points) > 1000
    assert np.allclose(lens.project(points), np.argwhere(drawing.mask)[:, ::-1], atol=0.01)
    assert np.allclose(points[:, 2], drawing.depth[drawing.mask], atol=1e-5)
