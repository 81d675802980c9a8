"""Plans of several moves, for the real arms, checked against the objects' meshes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as property_settings
from scipy.spatial import KDTree

from grasp_app.boxes import Box, bears
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.grasping.goals import OnSurface, OnTable
from grasp_app.grasping.imagined import Arms
from grasp_app.grasping.sequences import MovePlanner
from grasp_app.grasping.support import clearance
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.objects.catalogue import UP, find_object, upright
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import load_settings
from grasp_app.world.obstacles import as_obstacle
from grasp_app.world.state import WorldState
from sim import hard_tables
from sim.default_scenes import with_fitting_fingers
from sim.scene import make_bodies
from tests.support import generators, scene_of, table_of

GOAL = OnTable(0.6, -0.25)


def arms_of(settings, table):
    world = WorldState(settings.workcell, table.base_from_table)

    def scenes(others):
        boxes = [as_obstacle(other) for other in others]
        more = {"objects": boxes, "furniture": world.furniture}
        arms = robot_model(settings.robot).arms.values()
        return [PlanningScene(a, settings.motion, [*world.fixed, *boxes], **more) for a in arms]

    return Arms(world, scenes)


def planned(settings, scene, goal):
    """Plans for the scene's first object, and checks that no hand passes through anything else."""
    settings = scene.laid_over(settings)
    table = table_of(settings)
    things = [
        Estimate(find_object(body.name), body.start, np.eye(6) * 0.002**2, 1)
        for body in make_bodies(scene, settings, table.base_from_table, 0)
    ]
    target, *others = things
    moves = MovePlanner(table, arms_of(settings, table)).moves(
        target, table.poses_for(goal, target, others), others
    )
    for move in moves:
        things = [thing for thing in things if thing.pose is not move.thing.pose]
        points = np.vstack([np.empty((0, 3)), *map(surface, things)])
        for scene, path in (s for each in move.transfer.approaches for s in each.sweeps):
            for box in (
                b for joints in path[::6] for b in replace(scene, held=None).hand_boxes(joints)
            ):
                assert (np.abs(box.pose.inverse().apply(points)) > box.size / 2).any(axis=1).all()
                assert all(box.gap_to(solid) > 0 for solid in table.fixed)
        things.append(move.result)
    return moves


def surface(thing):
    return thing.pose.apply(thing.known.mesh.dense_points[::20])


def steps(moves):
    return [(move.thing.name, move.purpose) for move in moves]


def test_only_the_neighbour_that_matters_is_parked(settings):
    crowd = scene_of(
        {"name": "soup", "xy": [0.62, -0.035]},
        {"name": "meat", "xy": [0.625, 0.052]},
        {"name": "sugar", "xy": [0.6785, -0.0475]},
        {"name": "mustard", "xy": [0.685, 0.049]},
    )
    assert steps(planned(settings, crowd, GOAL)) == [("sugar", "park"), ("soup", "home")]


def test_what_stands_on_the_object_is_parked_first(settings):
    stack = scene_of({"name": "meat", "xy": [0.62, 0.1]}, {"name": "soup", "on": "meat"})
    assert steps(planned(settings, stack, GOAL)) == [("soup", "park"), ("meat", "home")]


@pytest.mark.parametrize("robot", ["baxter", "panda"])
def test_a_bottle_that_stands_against_a_carton_is_lifted_out_by_its_cap(robot):
    pair = scene_of({"name": "mustard", "xy": [0.62, 0.1]}, {"name": "sugar", "xy": [0.673, 0.1]})
    (move,) = planned(load_settings(robot=robot), pair, GOAL)
    assert move.transfer.candidate.grasp.width == pytest.approx(0.04, abs=0.003)
    assert move.thing.box.top - move.transfer.pick.tool.position[2] < 0.035


def test_a_thing_that_has_jammed_is_not_pushed_again(settings):
    arms = arms_of(settings, table := table_of(settings))
    meat = find_object("meat")
    pose = table.base_from_table @ upright((0.62, 0.05, meat.size[1] / 2), 0)
    thing = Estimate(meat, pose, np.eye(6) * 0.002**2, 1)
    assert arms.push(thing, [], lambda _: True).goal
    arms._world.jammed("meat")
    with pytest.raises(TaskError, match="does not slide"):
        arms.push(thing, [], lambda _: True)


def test_a_thing_fits_snugly_only_where_it_has_stood(settings):
    table, soup = table_of(settings), find_object("soup")
    pitch, height = soup.size[0] + 0.004, soup.size[1] / 2
    middle, *ends = (
        Estimate(soup, table.base_from_table @ upright((0.65, y, height), 0), np.eye(6), 1)
        for y in (0, -pitch, pitch)
    )
    with pytest.raises(TaskError, match="in the way"):
        table.back_near(middle, ends, 0.004)
    best = replace(table, taken=[middle]).back_near(middle, ends, 0.004)[0]
    assert abs(best.position[1]) < 0.001


def test_the_fingers_open_only_part_way_between_close_neighbours():
    settings = load_settings().overlaid({"robot": {"fingers": {"left": [3, 3], "right": [3, 3]}}})
    row = [{"name": "sugar", "xy": [0.64 + x, 0.05]} for x in (0, -0.073, 0.073)]
    (move,) = planned(settings, scene_of(*row), GOAL)
    grasp, gripper = move.transfer.candidate.grasp, move.transfer.candidate.arm.gripper
    assert grasp.passage + 0.01 <= gripper.gap(grasp.opening) < gripper.open_gap - 0.015


def test_an_upturned_can_is_turned_over_without_being_left_on_its_side(settings):
    scene = hard_tables.lying("soup", "top", settings, np.random.default_rng(1))
    moves = planned(settings, scene, OnTable(0.58, 0.17, rests_on="bottom"))
    assert moves[0].pivot and all((move.goal.rotation @ UP)[2] > 0.99 for move in moves)


def test_cans_that_stand_face_to_face_are_pushed_apart_low_down(settings):
    pair = scene_of(*({"name": "meat", "xy": [x, 0.05]} for x in (0.62, 0.678)))
    push, home = planned(settings, pair, GOAL)
    assert (push.purpose, home.purpose) == ("push", "home")
    x, y, z = push.goal.position - push.thing.pose.position
    assert abs(x) + abs(z) < 1e-6 and 0.03 < abs(y) < 0.15
    assert push.transfer.pick.tool.position[2] - push.thing.box.bottom < 0.03


@pytest.mark.parametrize(
    ("name", "side", "count"), [("soup", "front", 1), ("sugar", "left", 1), ("meat", "top", 2)]
)
def test_a_lying_object_is_stood_up_and_an_upturned_one_is_regrasped(settings, name, side, count):
    scene = hard_tables.lying(name, side, settings, np.random.default_rng(1))
    moves = planned(settings, scene, OnTable(0.58, 0.17, rests_on="bottom"))
    assert count <= len(moves) <= count + 1
    assert (moves[-1].goal.rotation @ UP)[2] > 0.99


def test_an_object_crosses_the_table_by_way_of_both_arms(settings):
    far = scene_of({"name": "meat", "xy": [0.8, 0.36]})
    moves = planned(settings, far, OnTable(0.7, -0.55))
    assert [move.transfer.candidate.arm.name for move in moves] == ["left", "right"]


def test_the_hand_goes_in_level_under_a_board(settings):
    scene = hard_tables.with_shelf("soup", True, settings, np.random.default_rng(0))
    move = planned(settings, scene, OnSurface("shelf"))[-1]
    shelf, board = (Box(n, s.pose, np.array(s.size)) for n, s in scene.surfaces.items())
    assert move.result.box.bottom == pytest.approx(shelf.top, abs=0.002)
    loaded, path = move.transfer.place.sweeps[1]
    held = [loaded.hand_boxes(joints)[-1] for joints in path]
    assert min(box.gap_to(board) for box in held) > 0 and held[-1].bottom > held[0].bottom + 0.05


def test_a_carton_is_turned_on_the_table_until_its_only_arm_can_take_it_under_a_board(settings):
    scene = hard_tables.with_shelf("sugar", True, settings, np.random.default_rng([36, 33001]))
    scene = with_fitting_fingers(scene, ["sugar"], settings)
    stop, home = planned(settings, scene, OnSurface("shelf"))
    shelf = scene.surfaces["shelf"]
    assert stop.purpose == "regrasp"
    assert bears(Box("", shelf.pose, np.array(shelf.size)), home.result.box)


def test_a_board_that_is_too_low_is_named(settings):
    size = [0.22, 0.34, 0.02]
    surfaces = {
        name: {"centre": [0.8, 0.2, z], "size": size}
        for name, z in (("shelf", -0.17), ("board", -0.04))
    }
    scene = scene_of({"name": "soup", "xy": [0.6, -0.15]}, surfaces=surfaces)
    with pytest.raises(TaskError, match="more room under the board"):
        planned(settings, scene, OnSurface("shelf"))


@pytest.mark.parametrize(
    ("objects", "goal", "reason", "advice"),
    [
        ([{"name": "soup", "xy": [1.3, 0]}], GOAL, Reason.UNREACHABLE, "nearer to the robot"),
        ([{"name": "cracker", "xy": [0.65, 0.1], "lying": True}], GOAL, Reason.NO_GRASP, "Turn it"),
    ],
)
def test_a_refusal_says_what_would_help(settings, objects, goal, reason, advice):
    with pytest.raises(TaskError, match=advice) as refusal:
        planned(settings, scene_of(*objects), goal)
    assert refusal.value.reason is reason


@property_settings(max_examples=15)
@given(generators)
def test_the_clearance_of_two_outlines_is_never_more_than_their_meshes_leave(rng):
    one, other = (
        Estimate(
            known,
            upright((*rng.uniform(0, 0.12, 2), known.size[1] / 2), rng.uniform(0, 7)),
            np.eye(6),
            1,
        )
        for known in map(find_object, rng.choice(["soup", "meat", "sugar"], 2))
    )
    flat = [thing.pose.apply(thing.known.mesh.vertices)[:, :2] for thing in (one, other)]
    nearest = KDTree(flat[0]).query(flat[1][::3])[0].min()
    assert clearance(one, other) <= nearest + 0.0005  # The hull leaves out the smallest bumps.
    assert nearest < 0.01 or clearance(one, other) > nearest / 2


@pytest.mark.parametrize("name", ["soup", "mustard"])
def test_an_obstacles_pieces_hold_all_of_the_object_and_less_than_its_box(name):
    known = find_object(name)
    pieces = as_obstacle(Estimate(known, Pose(), np.eye(6) * 0.0005**2, 1)).pieces

    def is_covered(points):
        return np.any(
            [(np.abs(p.pose.inverse().apply(points)) <= p.size / 2).all(axis=1) for p in pieces],
            axis=0,
        )

    assert is_covered(known.mesh.vertices).all()
    assert not is_covered(known.cuboid[:2] * 0.95).any()


def test_a_thin_board_bears_what_stands_on_it_and_not_what_is_under_it():
    board = Box("board", Pose.at((0, 0, 0.3)), np.array([0.3, 0.3, 0.01]))
    on, under = (Box("can", Pose.at((0, 0, z)), np.full(3, 0.1)) for z in (0.355, 0.24))
    assert bears(board, on) and not bears(board, under)


def test_a_load_is_carried_just_over_the_tallest_thing_on_its_way(settings):
    table = table_of(settings).base_from_table
    world, start, end = (
        WorldState(settings.workcell, table),
        np.array([0.6, -0.2, 0]),
        np.array([0.6, 0.2, 0]),
    )

    def height(name, x):
        known = find_object(name)
        world.saw_objects(
            [Estimate(known, table @ upright((x, 0, known.size[1] / 2), 0), np.eye(6), 1)], []
        )
        return world.low_space_between(start, end).top - table.position[2]

    assert height("soup", 1.0) == pytest.approx(0.1)
    assert height("soup", 0.65) == pytest.approx(0.2, abs=0.001)
    assert height("cracker", 0.65) == pytest.approx(settings.workcell.travel_height)
