from contextlib import closing

import numpy as np
import pytest

from grasp_app.app.requests import TidyRequest
from grasp_app.app.run import Run
from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.files.documents import read_yaml, write_yaml
from grasp_app.geometry import Pose
from grasp_app.grasping.layouts import Home, Layout
from grasp_app.grasping.rearranging import whole_plan
from grasp_app.grasping.spots import Table
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.estimates import Estimate
from sim.judge import Judge
from tests.support import LENS, scene_of, state_names, truth_of

TABLE = Pose.at((0, 0, -0.18))
A, B, C = (0.6, -0.18), (0.6, 0.18), (0.72, 0.0)


def layout_of(*homes):
    return Layout(objects=[Home(name=name, xy=xy, yaw_deg=yaw) for name, xy, yaw in homes])


def plan(settings, start, wanted, arm=lambda thing, goal, others: None, doubt=1e-3):
    """With an arm that can do anything that `arm` does not refuse."""
    things = [
        Estimate(k := find_object(h.name), h.pose(k, TABLE), np.eye(6) * doubt**2, 1)
        for h in layout_of(*start).objects
    ]

    def transfer(thing, goal, others, wary):
        assert all(other.box.gap_to(Box("", goal, thing.known.size)) > 0 for other in others)
        return arm(thing, goal, others)

    table = Table(
        TABLE,
        settings.workcell.camera.base_from_camera,
        LENS,
        [],
        settings.calibration.grasping_space,
    )
    moves, end = whole_plan(table, transfer, things, layout_of(*wanted))
    return [(move.thing.name, move.purpose) for move in moves], end


def test_a_ring_of_three_takes_one_parking_and_what_is_home_stays(settings):
    start = [("mug", A, 0), ("mouse", B, 0), ("stapler", C, 0), ("soup", (0.52, 0), 0)]
    moves, end = plan(
        settings, start, [("mug", B, 0), ("mouse", C, 0), ("stapler", A, 0), start[3]]
    )
    assert [purpose for _, purpose in moves] == ["park", "home", "home", "home"]
    assert "soup" not in dict(moves) and not end.astray


def test_a_stranger_on_a_home_is_parked_and_copies_take_their_nearest_homes(settings):
    start = [("meat", A, 0), ("mug", (0.72, -0.1), 0), ("mug", B, 0)]
    assert plan(settings, start, [("mug", B, 0), ("mug", A, 0)])[0] == [
        ("meat", "park"),
        ("mug", "home"),
    ]


def test_a_turn_that_no_grasp_makes_is_made_in_two(settings):
    def stiff_wrist(thing, goal, others):
        if thing.pose.angle_to(goal) > np.radians(100):
            raise TaskError(Reason.UNREACHABLE, "the goal is out of reach")

    moves, end = plan(settings, [("stapler", A, 0)], [("stapler", A, 180)], stiff_wrist)
    assert moves == [("stapler", "regrasp"), ("stapler", "home")] and not end.astray


def test_a_neighbour_in_the_arms_way_leaves_its_home_for_a_while(settings):
    def wide_hand(thing, goal, others):
        if thing.name == "mouse" and any(o.pose.distance_to(thing.pose) < 0.2 for o in others):
            raise TaskError(Reason.NO_PLAN, "the arm would hit it")

    sugar = ("sugar", (0.6, 0.05), 0)
    moves, end = plan(settings, [sugar, ("mouse", B, 0)], [sugar, ("mouse", A, 0)], wide_hand)
    assert moves == [("sugar", "park"), ("mouse", "home"), ("sugar", "home")] and not end.astray


def test_a_mug_whose_direction_is_in_doubt_is_planned_once(settings):
    assert plan(settings, [("mug", A, 0)], [("mug", B, 0)], doubt=0.4)[0] == [("mug", "home")]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (
            {"name": "mouse", "xy": [0.63, 0.02]},
            "entry 2, the mouse at (0.63, 0.02), overlaps entry 1, the mug",
        ),
        (
            {"name": "mouse", "xy": [1.4, 0]},
            "entry 2, the mouse at (1.4, 0), is out of the arms' reach",
        ),
        ({"name": "mouse", "xy": [600, 0]}, "entry 2, the mouse at (600, 0), is off the table"),
        ({"name": "mose", "xy": [0.6, 0.2]}, "Unknown object 'mose'. Did you mean 'mouse'?"),
    ],
)
def test_a_bad_layout_is_refused_naming_its_entry(cli, tmp_path, entry, cause):
    write_yaml(
        file := tmp_path / "layout.yaml", {"objects": [{"name": "mug", "xy": [0.6, 0]}, entry]}
    )
    ending = cli("--task", "tidy", "--layout", file, "--out", tmp_path / "run")
    assert ending.status == 2 and cause in ending.err
    assert not (tmp_path / "run").exists()


def test_two_swap_and_one_is_half_turned_by_the_robot(lab, calibration, detector):
    scene = scene_of(
        {"name": "mug", "xy": A},
        {"name": "mouse", "xy": B, "yaw_deg": 40},
        {"name": "stapler", "xy": C},
    )
    job = TidyRequest(layout=layout_of(("mug", B, 180), ("mouse", A, 90), ("stapler", C, 0)))
    result = Run(lab, job, 1, scene).execute(calibration, detector)
    assert result.success, result.message
    assert np.allclose(truth_of(result, "mug")[1].position[:2], B, atol=0.015)
    assert truth_of(result, "stapler")[2] < 0.001


def test_a_hidden_handle_is_found_from_above(lab, calibration, detector):
    scene = scene_of({"name": "mug", "xy": (0.748, -0.009), "yaw_deg": -48.5})
    job = TidyRequest(layout=layout_of(("mug", B, 0)))
    result = Run(lab, job, 2014, scene).execute(calibration, detector)
    assert (result.success, result.attempts) == (True, 1) and "recover" not in state_names(result)


def test_what_the_fingers_do_not_fit_is_named_and_the_rest_is_tidied(lab, calibration, detector):
    scene = scene_of({"name": "mug", "xy": A}, {"name": "soup", "xy": B}, fingers={"left": [3, 3]})
    job = TidyRequest(layout=layout_of(("mug", C, 0), ("soup", (0.55, 0.05), 30)))
    for dry_run in (True, False):
        result = Run(lab, job, 1, scene, dry_run).execute(calibration, detector)
        assert result.reason == "no_grasp"
        assert "The mug is not home. No hand's fingers fit" in result.message
    assert np.allclose(truth_of(result, "soup")[1].position[:2], (0.55, 0.05), atol=0.015)


def test_a_taught_layout_is_the_table_and_a_dry_run_gives_the_way_back_to_it(
    cli, tmp_path, calibration_file
):
    def run(xy, yaw, *options):
        write_yaml(
            scene := tmp_path / "scene.yaml",
            {"objects": [{"name": "stapler", "instance": 3, "xy": xy, "yaw_deg": yaw}]},
        )
        return cli(
            "--task",
            "tidy",
            "--scene",
            scene,
            "--rig",
            1,
            "--calibration",
            calibration_file,
            *options,
        )

    layout = tmp_path / "layout.yaml"
    assert run(A, 30, "--remember", layout, "--no-video").status == 0
    (home,) = read_yaml(layout)["objects"]
    assert np.allclose(home["xy"], A, atol=0.012) and home["yaw_deg"] == pytest.approx(30, abs=5)
    assert run(A, 30, "--remember", layout).status == 2
    result = run(B, 120, "--layout", layout, "--dry-run", "--out", tmp_path / "dry", "--json").json
    (move,), (truth,) = result["job"]["moves"], result["truth"]
    transform = Pose.from_quaternion(**move["transform"])
    assert np.allclose(transform.apply(truth["start"]["position"])[:2], A, atol=0.02)
    assert np.degrees(transform.rotation_vector[2]) == pytest.approx(-90, abs=8)
    assert truth["max_lift"] < 0.001 and (tmp_path / "dry/plan.png").is_file()
    again = cli("replay", tmp_path / "dry", "--reperceive", "--json").json
    assert (again["reperceived_pictures"], again["perception_changes"]) == (1, [])


@pytest.mark.parametrize(
    ("xy", "yaw", "is_tidy"), [((0.61, -0.17), 8, True), ((0.617, -0.18), 0, False), (A, 12, False)]
)
def test_the_judge_holds_every_object_to_15_mm_and_10_degrees(lab, xy, yaw, is_tidy):
    layout = layout_of(("mug", A, 0), ("mouse", B, 0))
    scene = scene_of({"name": "mug", "xy": xy, "yaw_deg": yaw}, {"name": "mouse", "xy": B})
    with closing(lab.simulate(Run(lab, TidyRequest(layout=layout), 0, scene).world)) as simulation:
        assert (Judge(simulation).tidiness(layout).failure is None) == is_tidy
