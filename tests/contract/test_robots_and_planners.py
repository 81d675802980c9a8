"""What tasks rely on, of every robot and of every planner."""

from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.app.simulated import SimulatedSetup
from grasp_app.boxes import Box
from grasp_app.drivers.choices import DRIVERS
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose, Z
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planner import BuiltInPlanner
from grasp_app.motion.planning_scene import densified
from grasp_app.robot.calibration import CalibratedRobot
from grasp_app.settings.layers import load_settings
from tests.franka.lab import FRANKA, FrankaLab
from tests.ros.network import RosNetwork, for_baxter, linked, need_gazebo
from tests.support import rough_calibration, scene_of, world_of

DOWN = (0, np.pi, 0)
GAZEBO, ROS = pytest.mark.gazebo, pytest.mark.ros


def table_with_meat(setup):
    scene = scene_of({"name": "meat", "xy": [0.6, 0.2], "yaw_deg": 90})
    return world_of(setup, PickPlaceRequest(name="meat"), 0, scene)


@pytest.fixture(
    scope="module",
    params=[
        "mujoco",
        pytest.param("gazebo", marks=GAZEBO),
        pytest.param("baxter", marks=ROS),
        pytest.param("franka", marks=FRANKA),
    ],
)
def room(request, setup, tmp_path_factory):
    """Gives a backend's robot with its settings, and the simulated world that is behind it."""
    backend, folder = request.param, tmp_path_factory.mktemp(request.param)
    if backend == "franka":
        setup = SimulatedSetup(load_settings(robot="panda"), rig_number=1)
    world, calibration = table_with_meat(setup), rough_calibration(setup)
    with ExitStack() as stack:
        if backend in DRIVERS:
            lab = {"baxter": RosNetwork, "franka": FrankaLab}[backend](folder, world)
            setup = stack.enter_context(closing(lab)).setup()
            robot, _ = stack.enter_context(setup.before_board(0))
            robot.use(for_baxter(calibration))
        else:
            if backend == "gazebo":
                need_gazebo()
            robot = stack.enter_context(closing(replace(setup, backend=backend).simulate(world)))
        yield SimpleNamespace(
            robot=robot, settings=setup.settings, world=world, calibration=calibration
        )


@pytest.fixture
def controller(room):
    settings = room.settings.overlaid({"motion": {"joint_speed_ratio": 0.3}})
    arms, table = CalibratedRobot(room.robot, room.calibration), room.world.rig.base_from_table
    return MotionController(arms, room.robot, settings, table)


def scene(controller):
    """Gives the first arm's, with nothing on the table."""
    controller.world.declare_clear(controller.clock.now())
    return controller.scene(next(iter(controller.arms.values())))


def test_time_passes_readings_are_fresh_and_work_comes_back(room):
    robot, settings = room.robot, room.settings
    robot.sleep(0.1)
    began, poll = robot.now(), robot.start("plan", lambda: 42)
    robot.sleep(0.5)
    assert robot.now() - began == pytest.approx(0.5, abs=0.1)
    assert poll() == [42]
    assert all(-0.03 < robot.now() - robot.state(arm).time < 0.1 for arm in settings.robot.arms)


def test_the_cameras_show_the_world_through_the_lenses_that_they_report(room, detector):
    robot, world = room.robot, room.world
    for name, camera in world.rig.cameras.items():
        asked, frame = robot.now(), robot.capture(name)
        assert np.allclose(frame.intrinsics.matrix, camera.reported_lens.matrix)
        assert asked - 0.15 < frame.time < robot.now() + 0.03
        assert frame.image.std() > 5
    (found,) = detector.examine(robot.capture("waist")).estimates
    seen = world.rig.cameras["waist"].mount @ found.pose
    assert seen.distance_to(world.bodies[0].start) < 0.02


def test_an_arm_arrives_grips_feels_the_table_and_lets_go(controller, room):
    robot, world, arm, executor = room.robot, room.world, scene(controller).arm, controller.executor
    others = {name: robot.state(name).joints for name in controller.arms if name != arm.name}
    ways = (Pose.at(world.bodies[0].start.position, turn) for turn in (DOWN, (np.pi, 0, 0)))
    grasp = min(ways, key=controller.tool(arm).angle_to)
    assert not executor.set_gripper(arm.name, 0).gripping
    assert executor.set_gripper(arm.name, 0.6).opening == pytest.approx(0.6, abs=0.03)
    assert executor.set_gripper(arm.name, 1).opening > 0.95
    for goal in (grasp.shifted(Z * 0.1), grasp):
        controller.straight(scene(controller), goal, 0.3)
    assert controller.tool(arm).distance_to(grasp) < 0.002
    assert all(np.abs(robot.state(name).joints - was).max() < 0.002 for name, was in others.items())
    state = executor.set_gripper(arm.name, 0)
    assert state.gripping
    assert arm.gripper.gap(state.opening) == pytest.approx(world.bodies[0].mesh.size[2], abs=0.004)
    controller.straight(scene(controller), grasp.shifted(Z * 0.02), 0.1)
    assert controller.straight(
        scene(controller),
        grasp.shifted(-Z * 0.015),
        controller.settings.motion.contact_speed,
        lambda _, push: push[2] > 5,
    )
    assert controller.tool(arm).distance_to(grasp) < 0.006
    assert not executor.set_gripper(arm.name, 1).gripping


@pytest.fixture(scope="module")
def world(setup):
    return table_with_meat(setup)


@pytest.fixture(
    scope="module",
    params=["built_in", *(pytest.param(v, marks=ROS) for v in ("1.1.14", "1.1.16"))],
)
def planner(request, world, tmp_path_factory):
    if request.param == "built_in":
        yield BuiltInPlanner()
        return
    with (
        closing(RosNetwork(tmp_path_factory.mktemp("ros"), world, moveit=request.param)) as ros,
        linked(ros.setup(), without=["cameras"]) as baxter,
    ):
        yield baxter.planner


@pytest.fixture(scope="module")
def free(setup, world):
    with closing(setup.simulate(world)) as simulation:
        return scene(
            MotionController(simulation, simulation, setup.settings, setup.rig.base_from_table)
        )


def joints_at(free, *position):
    return free.arm.kinematics.inverse(Pose.at(position, DOWN), free.arm.ready)


def test_the_very_first_plan_avoids_a_new_wall_with_what_it_holds(planner, free):
    start, goal = joints_at(free, 0.62, 0.35, -0.03), joints_at(free, 0.62, -0.1, -0.03)
    wall = Box("wall", Pose.at((0.7, 0.12, -0.08)), np.array([0.5, 0.02, 0.2]))
    for held in (None, Box("held can", Pose.at(Z * 0.03), np.array([0.06, 0.06, 0.1]))):
        walled = replace(free.adding(wall), held=held)
        assert "wall" in walled.obstruction(np.array([start, goal]))
        path = planner.plan(walled, start, goal)
        assert np.allclose(path[[0, -1]], [start, goal])
        assert walled.is_free(densified(path))
    assert len(planner.plan(free, start, goal)) == 2  # The wall is gone again.


def test_a_way_round_keeps_to_a_workspace_that_moveit_is_not_told_of(planner, free):
    start, goal = joints_at(free, 0.62, 0.35, 0.05), joints_at(free, 0.62, -0.1, 0.05)
    post = Box("post", Pose.at((0.67, 0.12, -0.05)), np.array([0.1, 0.04, 0.26]))
    slot = free.workspace.model_copy(update={"z": (0.03, 0.07)})
    narrow = replace(free.adding(post), workspace=slot)
    assert narrow.obstruction(np.array([start, goal]))
    path = planner.plan(narrow, start, goal)
    heights = free.arm.kinematics.tips(densified(path))[:, 2, 3]
    assert 0.03 <= heights.min() <= heights.max() <= 0.07 and narrow.is_free(densified(path))


def test_a_goal_inside_something_is_refused(planner, free):
    with pytest.raises(TaskError, match="table") as refusal:
        planner.plan(free, free.arm.ready, joints_at(free, 0.62, 0.3, -0.2))
    assert refusal.value.reason is Reason.NO_PLAN


def test_a_can_estimated_inside_the_table_lifts_along_a_line(planner, free, setup):
    floor = setup.rig.base_from_table.apply([0.6, 0.1, 0])[2]
    start = joints_at(free, 0.6, 0.1, floor + 0.048)
    tool = free.arm.kinematics.forward(start)
    can = Box("held can", Pose(), np.array([0.06, 0.06, 0.1]))
    holding = replace(free, held=can, resting_at=(tool,))
    path = planner.line(holding, start, tool.shifted(Z * 0.1))
    offsets = free.arm.kinematics.tips(densified(path))[:, :, 3] - tool.position
    assert np.abs(offsets[:, :2]).max() < 0.001
    assert offsets[-1, 2] == pytest.approx(0.1, abs=1e-4)
    assert holding.obstruction(path) is None


def test_part_of_a_line_is_never_given(planner, free):
    with pytest.raises(TaskError, match="line"):
        ready = free.arm.ready
        planner.line(free, ready, free.arm.kinematics.forward(ready).shifted((1, 0, 0)))
