import numpy as np
import pytest

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.grasping.candidates import candidates
from grasp_app.grasping.fingers import best_adjustment
from grasp_app.grasping.goals import DOWN, OnTable, lying_on
from grasp_app.grasping.placements import on_table
from grasp_app.grasping.templates import grasps_of
from grasp_app.grasping.transfers import plan_transfer
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.objects.catalogue import find_object, known_objects, upright
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Gripper
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import load_settings
from grasp_app.world.state import Miss
from grasp_app.world.workcell import fixed_obstacles, over_table

HAND = load_settings().robot.arms["left"].hand
TABLE = Pose.at((0, 0, -0.18))


def standing(name, x, y, covariance=None):
    known = find_object(name)
    return Estimate(
        known,
        TABLE @ upright((x, y, known.size[1] / 2), 0),
        np.eye(6) * 1e-6 if covariance is None else covariance,
        1,
    )


def plan(settings, target, obstacles=(), report=lambda candidate, why: None, goals=(), missed=()):
    boxes = [*fixed_obstacles(settings.workcell, TABLE), *obstacles]
    scenes = [
        PlanningScene(arm, settings.motion, boxes)
        for arm in robot_model(settings.robot).arms.values()
    ]
    low_space = over_table("low", settings.workcell, TABLE, 0.24)
    return plan_transfer(target, goals, scenes, low_space, report, missed=missed)


@pytest.mark.parametrize(
    ("slots", "gaps"),
    [
        ((1, 1), (0, 39)),
        ((2, 2), (16, 58)),
        ((3, 3), (35, 77)),
        ((4, 4), (54, 96)),
        ((3, 4), (44, 86)),
    ],
)
def test_finger_gaps_are_rethinks(slots, gaps):
    assert np.allclose(Gripper(HAND, slots).gaps, np.array(gaps) / 1000, atol=0.0006)


@pytest.mark.parametrize("known", known_objects().values(), ids=known_objects())
def test_no_open_finger_enters_the_mesh(known):
    (gripper,) = best_adjustment([Gripper(HAND)], [known])
    fitting = [grasp for grasp in grasps_of(known, HAND) if grasp.fits(gripper)]
    assert len(fitting) >= 10
    for grasp in fitting[::7]:
        for box in gripper.finger_boxes(grasp.opening):
            inside = (
                np.abs((grasp.object_from_tool @ box.pose).inverse().apply(known.mesh.vertices))
                < box.size / 2
            )
            assert not inside.all(axis=1).any()


@pytest.mark.parametrize(
    ("name", "y", "arm"), [("sugar", -0.15, "left"), ("cracker", 0.15, "right")]
)
def test_the_arm_whose_fingers_fit_is_chosen_even_across_the_body(settings, name, y, arm):
    assert plan(settings, standing(name, 0.6, y)).candidate.arm.name == arm


def test_fingers_that_fit_nothing_are_named(settings):
    narrow = settings.overlaid({"robot": {"fingers": {"left": [1, 1], "right": [1, 1]}}})
    with pytest.raises(TaskError, match="slots") as failure:
        plan(narrow, standing("cracker", 0.6, 0))
    assert failure.value.reason is Reason.NO_GRASP


def test_a_can_is_reachable_nearby_and_far_off_each_candidate_says_why_not(settings):
    transfer = plan(settings, target := standing("soup", 0.7, 0.2))
    tool = transfer.candidate.arm.kinematics.forward(transfer.pick.at)
    assert tool.distance_to(target.pose) < 0.03
    assert tool.rotation[2, 2] < -0.99
    reasons = []
    with pytest.raises(TaskError) as failure:
        plan(
            settings, standing("soup", 2.0, 0.2), report=lambda candidate, why: reasons.append(why)
        )
    assert failure.value.reason is Reason.UNREACHABLE
    assert set(reasons) == {"it is out of reach"}


def test_a_mug_that_is_too_wide_is_taken_by_its_rim_with_one_finger_inside():
    mug = standing("mug", 0.6, 0)
    transfer = plan(load_settings(robot="panda"), mug)
    grasp, gripper = transfer.candidate.grasp, transfer.candidate.arm.gripper
    pads = [grasp.object_from_tool @ frame for frame in gripper.finger_frames(grasp.opening)]
    inner, outer = sorted(np.hypot(pad.position[0] + 0.017, pad.position[2]) for pad in pads)
    assert grasp.name == "rim" and inner < 0.03 and outer > 0.05


def test_the_fingers_squeeze_harder_for_what_they_will_tip_over(settings):
    sugar = standing("sugar", 0.62, 0.1)
    lying = on_table(OnTable(0.62, 0.1), sugar.known, lying_on(DOWN["left"]), TABLE)
    level, tipped = (plan(settings, sugar, goals=[goal]) for goal in (sugar.pose, lying))
    assert level.candidate.grasp.squeeze == 1 < tipped.candidate.grasp.squeeze


def test_a_grasp_whose_motion_was_refused_is_not_planned_again(settings):
    sugar, refused = standing("sugar", 0.62, 0.1), []
    for _ in range(12):
        transfer = plan(settings, sugar, missed=refused)
        tool = transfer.pick.tool
        assert all(
            tool.distance_to(old.base_from_tool) > 0.005 or tool.angle_to(old.base_from_tool) > 0.2
            for old in refused
        )
        refused.append(Miss(transfer.candidate.arm, tool, was_refused=True))


def test_the_fingers_go_where_there_is_room(settings):
    target = standing("soup", 0.62, 0)
    posts = [
        Box("post", Pose.at((0.62, y, -0.13)), np.array([0.03, 0.03, 0.1])) for y in (-0.06, 0.06)
    ]
    closing = (
        target.pose @ plan(settings, target, posts).candidate.grasp.object_from_tool
    ).rotation[:, 1]
    assert abs(closing[1]) < 0.55


@pytest.mark.parametrize("unsure", [0, 1])
def test_the_fingers_close_across_the_surer_direction(settings, unsure):
    covariance = np.eye(6) * 1e-6
    covariance[unsure, unsure] = 0.008**2
    best = candidates(
        target := standing("soup", 0.62, 0, covariance), robot_model(settings.robot).arms.values()
    )[0]
    assert abs((target.pose @ best.grasp.object_from_tool).rotation[unsure, 1]) < 0.1
