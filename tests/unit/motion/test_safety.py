from dataclasses import replace

import numpy as np
import pytest

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose, Z
from grasp_app.motion.servo import Servo
from grasp_app.robot.interfaces import TICK
from tests.support import unseeing_controller


def glide(start, change, seconds=4.0):
    shares = (1 - np.cos(np.linspace(0, np.pi, round(seconds / TICK)))) / 2
    return start + shares[:, None] * change


@pytest.mark.parametrize(
    ("change", "seconds", "cause"),
    [
        ([0, 0, 0, 0, 0, 0, 3.2], 8, "joint's limit"),
        ([0.6, 0, 0, 0, 0, 0, 0], 0.8, "joint speed"),
        ([0, 0, 0, 0, 0, 0, 0.05], 0.1, "acceleration"),
        ([0, 0.9, 0, 0, 0, -0.9, 0], 4, "table"),
        ([1.2, 0, 0, 0, 0, 0, 0], 8, "workspace"),
        ([np.nan] * 7, 1, "not finite"),
    ],
)
def test_the_gate_refuses_and_nothing_moves(controller, change, seconds, cause):
    arm = controller.arms["left"]
    before = controller.joints(arm).copy()
    with pytest.raises(TaskError, match=cause):
        controller.executor.run(controller.scene(arm), glide(before, change, seconds))
    assert np.allclose(controller.readings.state("left").joints, before, atol=0.001)


def test_the_gate_refuses_old_data_and_a_start_elsewhere(controller, simulation):
    arm, gate, now = controller.arms["left"], controller.executor.gate, simulation.now()
    scene, motion = controller.scene(arm), glide(controller.joints(arm), np.full(7, 0.02))
    assert gate.objection(scene, motion, now) is None
    assert "readings" in gate.objection(scene, motion, now + 0.5)
    assert "does not start" in gate.objection(scene, motion + 0.3, now)
    controller.world.declare_clear(now - 200)
    assert "last seen" in gate.objection(scene, motion, now)


def test_an_unforeseen_collision_stops_the_arm(simulation, setup, calibration):
    controller = unseeing_controller(simulation, setup, calibration, table_error=-0.3)
    arm = controller.arms["left"]
    with pytest.raises(TaskError) as failure:
        controller.straight(controller.scene(arm), controller.tool(arm).shifted(-Z * 0.42), 0.1)
    simulation.sleep(0.5)
    assert failure.value.reason is Reason.COLLISION
    assert np.linalg.norm(simulation.state("left").force) < 30


def test_after_a_slow_touch_the_arm_does_not_go_on_pressing(simulation, setup, calibration):
    controller = unseeing_controller(simulation, setup, calibration, table_error=-0.3)
    arm, floor = controller.arms["left"], setup.rig.base_from_table.apply((0.6, 0.2, 0))
    tool = Pose.at(floor + 0.02 * Z, (0, np.pi, 0))
    controller.travel(scene := controller.scene(arm), arm.kinematics.inverse(tool, arm.ready))
    for _ in range(4):
        assert controller.straight(scene, tool.shifted(-0.04 * Z), 0.012, lambda _, f: f[2] > 5)
        assert np.linalg.norm(simulation.arms["left"].true_force) < 5


def servo_for(controller, scene, goal, ticks):
    servo, sent = Servo(controller.executor, scene.arm), []
    for _ in range(ticks):
        servo.towards(scene, goal)
        sent.append(controller.joints(scene.arm))
    return servo, sent


def test_the_servo_keeps_its_limits_and_stops_in_time(controller, settings):
    arm, motion = controller.arms["left"], settings.motion.slowed(tool_speed=0.35)
    scene = replace(controller.scene(arm), settings=motion)
    servo, sent = servo_for(
        controller, scene, controller.tool(arm).nudged(np.array([0, -0.4, 0, 0, 0, 0.8])), 60
    )
    controller.executor.watchers.append(lambda: sent.append(controller.joints(arm)))
    servo.stop(scene)
    assert np.array_equal(*sent[-2:])
    steps = np.flatnonzero(np.diff(sent[59:], axis=0).any(axis=1))
    assert (steps[-1] + 1) * TICK < 0.2
    speeds = (
        np.linalg.norm(np.diff(arm.kinematics.tips(np.array(sent))[:, :, 3], axis=0), axis=1) / TICK
    )
    assert 0.25 < speeds.max() <= 0.3504
    assert np.abs(np.diff(sent, 2, axis=0)).max() <= motion.servo_acceleration * TICK**2
    assert np.abs(np.diff(sent, 3, axis=0)).max() <= motion.servo_jerk * TICK**3


@pytest.mark.parametrize(
    "goal", [(0.62, 0.1, 0.15), (2.0, 0.9, 0.3)], ids=["behind a wall", "out of reach"]
)
def test_the_servo_stops_short_of_what_it_cannot_do(controller, goal):
    arm = controller.arms["left"]
    scene = controller.scene(arm).adding(
        Box("wall", Pose.at((0.8, 0.3, 0.1)), np.array([0.6, 0.02, 0.5]))
    )
    servo, sent = servo_for(
        controller, scene, Pose(controller.tool(arm).rotation, np.array(goal)), 250
    )
    assert scene.is_free(np.array(sent))
    assert ((arm.kinematics.lower < sent) & (sent < arm.kinematics.upper)).all()
    assert servo.tool.distance_to(arm.kinematics.forward(arm.ready)) > 0.05
    assert np.linalg.norm(servo.tool.position - goal) > 0.2
