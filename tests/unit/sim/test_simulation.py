from contextlib import closing

import numpy as np
import pytest

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.errors import InputError, Reason
from grasp_app.geometry import Pose, Z
from grasp_app.grasping.goals import OnTable
from grasp_app.objects.catalogue import known_objects
from grasp_app.robot.model import robot_model
from sim.judge import Judge
from sim.mujoco.simulation import Simulation
from sim.props import PROPS
from sim.rig import Rig
from tests.support import scene_of, unseeing_controller, world_of


def simulate(setup, *objects):
    return closing(
        Simulation(world_of(setup, PickPlaceRequest(name="meat"), 0, scene_of(*objects)))
    )


@pytest.mark.parametrize(
    ("friction", "miss", "is_held"), [(0.8, 0, True), (0.01, 0, False), (0.8, 0.08, False)]
)
def test_only_friction_holds_an_object(setup, calibration, friction, miss, is_held):
    with simulate(
        setup, {"name": "meat", "xy": [0.6, 0.3], "yaw_deg": 90, "friction": friction}
    ) as simulation:
        controller = unseeing_controller(simulation, setup, calibration)
        arm, start = controller.arms["left"], simulation.object_poses()[0]
        grasp = Pose.at(np.add(start.position, (miss, 0, 0)), (0, np.pi, 0))
        for goal in (grasp.shifted(Z * 0.1), grasp):
            controller.straight(controller.scene(arm), goal, 0.3)
        controller.executor.set_gripper("left", 0)
        controller.straight(controller.scene(arm), grasp.shifted(Z * 0.12), 0.3)
        lifted = simulation.object_poses()[0]
        simulation.sleep(30)
        assert (lifted.position[2] > start.position[2] + 0.1) == is_held
        assert simulation.state("left").gripping == is_held
        assert simulation.object_poses()[0].distance_to(lifted) < 0.002 or not is_held


def test_every_object_stands_upright_and_differs_from_its_model(setup):
    names = [*known_objects(), *PROPS]
    with simulate(
        setup,
        *(
            {"name": n, "xy": [0.6 + 0.2 * (i % 3), 0.2 * (i // 3 - 1)]}
            for i, n in enumerate(names)
        ),
    ) as simulation:
        simulation.sleep(2)
        for body, pose in zip(simulation.world.bodies, simulation.object_poses(), strict=True):
            assert pose.angle_to(body.start) < np.radians(1), body.name
            if known := known_objects().get(body.name):
                assert 0 < np.abs(body.mesh.size / known.size - 1).max() <= 0.0201


def test_the_joint_offsets_are_worth_about_5_mm(settings):
    arm = robot_model(settings.robot).arms["left"]
    joints = arm.kinematics.inverse(Pose.at((0.62, 0, -0.1), (0, np.pi, 0)), arm.ready)
    tips = arm.kinematics.tips(
        np.array([joints + Rig.draw(k, settings).joint_offsets["left"] for k in range(200)])
    )
    assert 0.0045 < np.sqrt(tips[:, :, 3].var(axis=0).sum()) < 0.006


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([{"name": "soup", "xy": [620, 100]}], "off the table"),
        ([{"name": "soup", "xy": [0.6, 0]}, {"name": "meat", "xy": [0.61, 0]}], "overlap"),
        ([{"name": "soup", "on": "meat"}, {"name": "meat", "on": "soup"}], "circle"),
    ],
)
def test_an_impossible_scene_is_refused(setup, objects, cause):
    with pytest.raises(InputError, match=cause):
        simulate(setup, *objects)


@pytest.mark.parametrize(
    ("by", "turn_deg", "reason"),
    [((0.1, 0.01), 5, None), ((0.1, 0.017), 0, Reason.MISPLACED), ((0.1, 0), 12, Reason.MISPLACED)],
)
def test_the_judge_holds_to_15_mm_and_10_degrees(setup, by, turn_deg, reason):
    with simulate(
        setup,
        {"name": "meat", "xy": [0.6, 0], "nudge": {"at": 0.1, "by": by, "turn_deg": turn_deg}},
    ) as simulation:
        judge = Judge(simulation)
        simulation.sleep(0.5)
        failure = judge.placement("meat", OnTable(0.7, 0, 0)).failure
        assert (failure and failure.reason) == reason


def test_the_judge_fails_a_run_that_knocks_something_else(setup):
    with simulate(
        setup, {"name": "meat", "xy": [0.6, 0]}, {"name": "tuna", "xy": [0.8, 0]}
    ) as simulation:
        judge = Judge(simulation)
        simulation.sleep(0.6)
        simulation.data.qpos[-7] += 0.012
        simulation.sleep(0.1)
        (harm,) = judge.watch.harms
        assert (harm.kind, harm.failure.reason) == ("moved", Reason.COLLISION)
        assert "tuna" in harm.what
