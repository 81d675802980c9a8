from dataclasses import replace

import mujoco
import numpy as np
import pytest
from hypothesis import given

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose, Z, random_rotation
from grasp_app.motion.planner import BuiltInPlanner, straight_path
from grasp_app.motion.planning_scene import PlanningScene, densified
from grasp_app.motion.timing import Limits, time_corners, time_curve
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import load_settings
from sim.mujoco.robot import Kind
from tests.support import generators

LEFT = robot_model(load_settings().robot).arms["left"]
DOWN = (0, np.pi, 0)


def joints_at(x, y, z):
    return LEFT.kinematics.inverse(Pose.at((x, y, z), DOWN), LEFT.ready)


def pose_arm(simulation, joints):
    simulation.data.qpos[:7] = joints
    mujoco.mj_fwdPosition(simulation.model, simulation.data)


def test_kinematics_agree_with_mujoco(simulation):
    for joints in np.random.default_rng(0).uniform(
        LEFT.kinematics.lower, LEFT.kinematics.upper, (20, 7)
    ):
        pose_arm(simulation, joints)
        assert np.allclose(
            LEFT.kinematics.forward(joints).matrix, simulation.tool_pose("left").matrix, atol=1e-7
        )


@pytest.mark.parametrize("robot", ["baxter", "panda"])
def test_only_poses_beyond_the_links_length_are_ruled_out(robot):
    for arm in robot_model(load_settings(robot=robot).robot).arms.values():
        kinematics = arm.kinematics
        rows = np.random.default_rng(0).uniform(
            kinematics.lower, kinematics.upper, (1000, arm.tool_frame)
        )
        poses = [kinematics.forward(joints) for joints in rows]
        assert all(map(kinematics.may_reach, poses))
        furthest = max(poses, key=lambda pose: pose.position[0])
        assert not kinematics.may_reach(furthest.shifted((0.4, 0, 0)))


def test_the_stretched_arm_is_as_long_as_baxters(settings):
    # Rethink's link lengths: 69 + 364.35 + 374.29 + 229.525 mm from the first joint to the hand.
    arm = robot_model(settings.robot).arms["right"]
    shoulder, hand = arm.kinematics.frames(np.zeros(7))[0], arm.hand_pose(np.zeros(7))
    assert np.linalg.norm((hand.position - shoulder.position)[:2]) == pytest.approx(
        1.03717, abs=2e-4
    )


@given(generators)
def test_the_jacobian_is_the_derivative_and_the_inverse_inverts(rng):
    kinematics, joints = LEFT.kinematics, LEFT.ready + rng.uniform(-0.5, 0.5, 7)
    pose = kinematics.forward(joints)
    differences = [
        pose.step_to(kinematics.forward(joints + step)) / 1e-6 for step in np.eye(7) * 1e-6
    ]
    assert np.allclose(kinematics.jacobian(joints), np.transpose(differences), atol=1e-4)
    assert np.allclose(
        kinematics.forward(kinematics.inverse(pose, LEFT.ready)).matrix, pose.matrix, atol=1e-5
    )


def test_whatever_the_planner_calls_free_touches_nothing_in_mujoco(simulation, controller):
    scene, touching = controller.scene(controller.arms["left"]), 0
    for joints in np.random.default_rng(1).uniform(
        LEFT.kinematics.lower, LEFT.kinematics.upper, (1500, 7)
    ):
        pose_arm(simulation, joints)
        if simulation.touching(Kind.FIRST_ARM, ~Kind.FIRST_ARM):
            touching += 1
            assert not scene.is_free(joints)
    assert touching > 100


def test_a_plan_repeats_and_its_timing_keeps_it_free(controller):
    start, goal = joints_at(0.62, 0.35, -0.05), joints_at(0.62, -0.1, -0.05)
    wall = Box("wall", Pose.at((0.7, 0.12, -0.08)), np.array([0.5, 0.02, 0.2]))
    scene = controller.scene(controller.arms["left"]).adding(wall)
    path = BuiltInPlanner().plan(scene, start, goal)
    trajectory = time_corners(scene, path, Limits.of(LEFT.kinematics, scene.settings))
    assert len(path) > 2 and np.allclose(trajectory[[0, -1]], [start, goal])
    assert scene.is_free(trajectory)
    assert np.array_equal(path, BuiltInPlanner().plan(scene, start, goal))


def test_a_rounded_corner_saves_time_and_keeps_to_the_limits(controller):
    scene = controller.scene(controller.arms["left"])
    path = np.array([LEFT.ready, joints_at(0.7, 0.3, 0.2), joints_at(0.62, 0, 0.1)])
    limits = Limits.of(LEFT.kinematics, scene.settings)
    stopping = sum(len(time_curve(LEFT.kinematics, path[n : n + 2], limits)) for n in (0, 1))
    trajectory = time_corners(scene, path, limits)
    assert len(trajectory) < stopping - 10 and np.allclose(trajectory[[0, -1]], path[[0, -1]])
    assert np.abs(np.diff(trajectory, 2, axis=0)).max() <= 2.5 * 0.01**2
    steps = np.diff(LEFT.kinematics.tips(trajectory)[:, :, 3], axis=0)
    assert np.linalg.norm(steps, axis=1).max() <= 0.5 * 0.01


@given(generators)
def test_a_sweep_that_skips_poses_finds_what_checking_each_one_finds(rng):
    boxes = [
        Box("box", Pose(random_rotation(rng), rng.uniform((0.3, 0, -0.1), (0.9, 0.7, 0.6))), size)
        for size in rng.uniform(0.005, 0.1, (12, 3))
    ]
    scene = PlanningScene(LEFT, load_settings().motion, boxes)
    path = densified(LEFT.ready + rng.uniform(-0.7, 0.7, (2, 7)), 0.02)
    each = np.array([scene.spare(joints, 0.0).min() for joints in path])
    # The gaps are lower bounds, which may dip a little while the true distance does not.
    assert scene.spare(path, 0.0).min() == pytest.approx(each.min(), abs=0.001)
    first, surely = scene.first_too_near(path), np.flatnonzero(each < -0.001)
    assert (first is None or each[first] < 0) and (not len(surely) or first <= surely[0])


def test_a_can_estimated_inside_the_table_lifts_but_fingers_may_not_enter_it(controller):
    arm, floor = controller.arms["left"], controller.world.base_from_table.apply([0.6, 0.1, 0])[2]
    start = joints_at(0.6, 0.1, floor + 0.048)
    scene = replace(
        controller.scene(arm),
        held=Box("held can", Pose(), np.array([0.06, 0.06, 0.1])),
    )
    tool = arm.kinematics.forward(start)
    assert scene.obstruction(straight_path(arm.kinematics, start, tool.shifted(Z * 0.1))) is None
    scene = replace(scene, held=None)
    assert "gripper would hit the table" in scene.obstruction(
        straight_path(arm.kinematics, start, tool.shifted(-Z * 0.05))
    )


@given(generators)
def test_a_straight_move_keeps_to_its_line_and_limits_or_is_refused_whole(rng):
    kinematics = LEFT.kinematics
    start = LEFT.ready + rng.uniform(-1, 1, 7) * [1, 1, 1, 1, 1, 0.9, 1]
    origin, step = kinematics.forward(start), rng.normal(0, 0.06, 3)
    try:
        path = straight_path(kinematics, start, origin.shifted(step))
    except TaskError as error:
        assert error.reason is Reason.NO_PLAN
        return
    limits = Limits(kinematics.speeds / 2, 2.5, 0.12)
    trajectory = time_curve(kinematics, path, limits)
    offsets = kinematics.tips(densified(trajectory))[:, :, 3] - origin.position
    assert np.linalg.norm(np.cross(offsets, step), axis=1).max() < 0.001 * np.linalg.norm(step)
    assert np.allclose(offsets[-1], step, atol=1e-5)
    assert (
        np.linalg.norm(np.diff(kinematics.tips(trajectory)[:, :, 3], axis=0), axis=1).max()
        <= 0.12 * 0.01
    )
    assert np.abs(np.diff(trajectory, 2, axis=0)).max() <= 2.5 * 0.01**2


@pytest.mark.parametrize("no_margin", [0, 0.0])
def test_a_box_that_the_hand_is_in_is_in_its_way(settings, no_margin):
    near, far = (Box("box", Pose.at((0.65, y, 0)), np.full(3, 0.1)) for y in (0.2, -0.4))
    scene = PlanningScene(LEFT, settings.motion, [far, near])
    assert scene.in_the_way(joints_at(0.65, 0.2, 0), no_margin) == [near]
