"""The gate takes obstacles, people, limits and ages from the world, whatever a task hands it."""

from dataclasses import FrozenInstanceError, fields, replace

import numpy as np
import pytest

from grasp_app.boxes import UNKNOWN, Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose, Z
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.motion.servo import Servo
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Grasp
from grasp_app.robot.interfaces import TICK
from grasp_app.world.state import Hold, WorldState

ACROSS = np.array([0, -0.3, 0])


@pytest.fixture
def arm(controller):
    return controller.arms["left"]


@pytest.fixture
def sent(simulation, monkeypatch):
    """The setpoints and gripper commands that reach the robot."""
    commands = []

    def noted(obey):
        return lambda side, value, *more: (commands.append(value), obey(side, value, *more))

    for name in ("command", "set_gripper"):
        monkeypatch.setattr(simulation, name, noted(getattr(simulation, name)))
    return commands


def stripped(controller, arm):
    """Gives a scene with no obstacles, margins or workspace, and with limits that bind nothing."""
    loose = {key: 0.0 if "margin" in key else 1000.0 for key, _ in controller.settings.motion}
    motion = controller.settings.motion.model_copy(update=loose | {"joint_acceleration": 2.5})
    return PlanningScene(arm, motion, [], version=controller.world.version)


def soup_at(pose):
    return Estimate(find_object("soup"), pose, np.eye(6) * 1e-6, 1)


def put_in_the_way(controller, arm, kind):
    pose, world = Pose.at(controller.tool(arm).position + 0.8 * ACROSS), controller.world
    if kind == "soup":
        world.saw_objects([soup_at(pose)], [])
    elif kind == "person":
        world.saw_people([Box(kind, pose, np.full(3, 0.08))], controller.clock.now())
    else:
        world.saw_space([Box(kind, pose, np.full(3, 0.08))], controller.clock.now())


def refusal(move):
    with pytest.raises(TaskError) as failure:
        move()
    assert failure.value.reason in (Reason.UNSAFE_MOTION, Reason.NO_PLAN)
    return str(failure.value)


def across(controller, scene, speed=0.1):
    return lambda: controller.straight(scene, controller.tool(scene.arm).shifted(ACROSS), speed)


def test_a_stripped_scene_moves_where_the_way_is_free(controller, arm):
    goal = controller.tool(arm).shifted(ACROSS)
    across(controller, stripped(controller, arm))()
    assert controller.tool(arm).distance_to(goal) < 0.003


@pytest.mark.parametrize("kind", ["soup", "person", UNKNOWN])
def test_a_stripped_scene_cannot_pass_what_the_world_holds(controller, arm, sent, kind):
    put_in_the_way(controller, arm, kind)
    assert f"would hit the {kind}" in refusal(across(controller, stripped(controller, arm)))
    assert not sent


@pytest.mark.parametrize("kind", ["soup", "person", UNKNOWN])
def test_a_scene_that_passed_before_something_came_passes_no_more(controller, arm, sent, kind):
    scene = controller.scene(arm)
    controller.straight(scene, controller.tool(arm).shifted(0.02 * ACROSS), 0.1)
    sent.clear()
    put_in_the_way(controller, arm, kind)
    assert f"would hit the {kind}" in refusal(across(controller, scene))
    assert not sent


@pytest.mark.parametrize("kind", ["person", UNKNOWN])
def test_only_an_object_can_be_named_as_meant_to_be_touched(controller, arm, sent, kind):
    put_in_the_way(controller, arm, kind)
    scene = controller.scene(arm)
    assert kind in refusal(across(controller, replace(scene, target=scene.obstacles[-1])))
    assert not sent


def test_a_stripped_scene_cannot_enter_the_table_or_leave_the_workspace(controller, arm, sent):
    scene, tool = stripped(controller, arm), controller.tool(arm)
    assert "table" in refusal(lambda: controller.straight(scene, tool.shifted(-Z * 0.42), 0.1))
    swing = controller.joints(arm) + np.outer([0, 1.2], np.eye(7)[0])
    assert "workspace" in refusal(lambda: controller.follow(scene, [(swing, 0.1)]))
    assert not sent


def test_a_servo_in_a_stripped_scene_stops_short_of_a_person(controller, arm, sent):
    put_in_the_way(controller, arm, "person")
    scene, servo = stripped(controller, arm), Servo(controller.executor, arm)
    scene = replace(scene, settings=controller.settings.motion.slowed(tool_speed=0.2))
    start, (person,) = servo.tool, controller.world.people
    for _ in range(200):
        servo.towards(scene, start.shifted(ACROSS))
    assert "person" in servo.objection and servo.tool.distance_to(start) > 0.05
    assert min(box.gap_to(person) for joints in sent[::5] for box in arm.boxes(joints, 1)) > 0


def test_a_scene_cannot_raise_the_speed_limit(controller, arm, sent):
    scene, limit = stripped(controller, arm), controller.settings.motion.tool_speed
    scene = replace(scene, settings=scene.settings.model_copy(update={"joint_acceleration": 7}))
    assert "of the allowed" in refusal(across(controller, scene, 2 * limit))
    assert not sent


@pytest.mark.parametrize("how", ["seen", "expected"])
def test_beside_a_person_no_scene_moves_faster_than_250_mm_a_second(controller, arm, sent, how):
    if how == "seen":
        far_off = Box("person", Pose.at((1.4, -0.6, 0.2)), np.full(3, 0.1))
        controller.world.saw_people([far_off], controller.clock.now())
    else:
        controller.world.expect_person()
    scene = stripped(controller, arm)
    assert "tool speed" in refusal(across(controller, scene, 0.3))
    controller.travel(scene, arm.ready - 0.6 * np.eye(7)[0])
    steps = np.diff(arm.kinematics.tips(np.array(sent))[:, :, 3], axis=0)
    assert 0.2 < np.linalg.norm(steps, axis=1).max() / TICK <= 0.25


def test_nothing_moves_before_the_first_look(simulation, setup, sent):
    controller = MotionController(simulation, simulation, setup.settings, setup.rig.base_from_table)
    controller.world.watched(simulation.now())
    arm = controller.arms["left"]
    for scene in (
        stripped(controller, arm),
        controller.scene(arm).adding(controller.world.low_space),
    ):
        assert "not been looked at" in refusal(across(controller, scene))
    assert not sent


def test_after_too_old_a_look_only_a_watched_table_may_be_crossed_and_only_high(
    controller, arm, sent
):
    world, now = controller.world, controller.clock.now()
    world.declare_clear(now - controller.settings.motion.max_scene_age - 1)
    world.saw_space([], None)  # A wrist camera's look shows only a part of the table.
    high = controller.scene(arm).adding(world.low_space)
    assert "last seen" in refusal(across(controller, high))
    world.watched(now)
    assert "last seen" in refusal(across(controller, stripped(controller, arm)))
    assert not sent
    across(controller, high)()
    assert sent


@pytest.fixture
def holding(controller, arm):
    """The world takes the left hand to hold a can that sticks out 10 cm past the fingertips."""
    can = soup_at(Pose.at(Z * 0.05, (np.pi / 2, 0, 0)))
    grasp = Grasp("top", can.pose.inverse(), 0.066, 0.066, 0.02, 0.05)
    controller.world.grasped(can, Hold(arm, grasp, can), controller.clock.now())


@pytest.mark.usefixtures("holding")
def test_a_hand_opens_only_once_it_holds_nothing(controller, sent):
    set_gripper = controller.executor.set_gripper
    assert "would drop the soup" in refusal(lambda: set_gripper("left", 1.0))
    assert "would drop the soup" in refusal(lambda: set_gripper("left", 0.8))
    assert not sent
    set_gripper("left", 0.0)
    set_gripper("right", 1.0)
    controller.world.let_go()
    assert set_gripper("left", 1.0).opening > 0.95


@pytest.mark.usefixtures("holding")
def test_a_scene_cannot_leave_out_what_the_hand_holds(controller, arm, sent):
    tool, table = controller.tool(arm), controller.world.base_from_table.position[2]
    low = tool.shifted(Z * (table + 0.05 - tool.position[2]))
    said = refusal(lambda: controller.straight(stripped(controller, arm), low, 0.1))
    assert "held soup would hit the table" in said and not sent


@pytest.mark.parametrize("name", [each.name for each in fields(WorldState)])
def test_the_world_state_cannot_be_assigned_to(settings, name):
    world = WorldState(settings.workcell, Pose())
    with pytest.raises(FrozenInstanceError):
        setattr(world, name, ())
    assert not isinstance(getattr(world, name), list | dict | set)


def test_a_plan_imagines_the_other_arm_parked_and_the_gate_does_not(controller, arm):
    other = controller.arms["right"]
    controller.straight(
        controller.scene(other), controller.tool(other).shifted((0, 0.15, 0)), np.inf
    )

    def is_at_its_hand(scene):
        fingertips = Box("", controller.tool(other), np.full(3, 0.1))
        return any(box.gap_to(fingertips) < 0 for box in scene.obstacles)

    ahead = controller.scene(arm, objects=[])
    assert not is_at_its_hand(ahead) and is_at_its_hand(controller.executor.gate.enforced(ahead))
