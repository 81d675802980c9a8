"""Crowds, things lying down, shelves and kits, judged by where everything truly ends."""

import json

import numpy as np
import pytest

import grasp_app
from grasp_app.files.documents import write_yaml
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import UP
from sim.hard_tables import lying
from tests.support import long

pytestmark = pytest.mark.slow

CROWD = [
    {"name": "soup", "xy": [0.62, -0.035]},
    {"name": "meat", "xy": [0.625, 0.052]},
    {"name": "sugar", "xy": [0.6785, -0.0475]},
    {"name": "mustard", "xy": [0.685, 0.049]},
]
SHELF = {"centre": [0.78, -0.24, -0.12], "size": [0.22, 0.34, 0.12]}
BOARD = {"centre": [0.78, -0.24, 0.26], "size": [0.22, 0.34, 0.02]}
PICK = "--task", "pick_place", "--object"


def poses(result, moment="end"):
    return [Pose.from_quaternion(**entry[moment]) for entry in result["truth"]]


def shifts(result):
    return [a.distance_to(b) for a, b in zip(poses(result, "start"), poses(result), strict=True)]


def test_a_neighbour_is_parked_and_put_back(run_on):
    result = run_on(CROWD, *PICK, "soup", "--to", "0.58,0.2")
    assert result["success"], result["message"]
    lifts = [entry["max_lift"] for entry in result["truth"]]
    assert max(lifts[1:]) > 0.05 and max(shifts(result)[1:]) < 0.015


def test_a_dry_run_in_a_crowd_moves_nothing(run_on):
    result = run_on(CROWD, *PICK, "soup", "--dry-run")
    assert result["success"] and max(shifts(result)) < 0.001


@pytest.mark.long
def test_a_lying_can_that_rests_against_a_finger_is_not_batted_away(cli, tmp_path):
    only = "--rig", 37, "--object", "lying_soup", "--every", 71
    cli("trials", "--protocol", "dope", *only, "--out", tmp_path)
    (file,) = tmp_path.glob("*/result.json")
    assert json.loads(file.read_text())["harm"] == []


@pytest.mark.long
def test_a_lying_can_ends_standing(run_on):
    result = run_on(
        [{"name": "soup", "xy": [0.65, -0.12], "lying": True}], *PICK, "soup", "--upright"
    )
    assert result["success"], result["message"]
    assert (poses(result)[0].rotation @ UP)[2] > 0.99


@pytest.mark.long
def test_an_upturned_can_ends_standing(run_on, settings):
    (can,) = lying("soup", "top", settings, np.random.default_rng(1)).objects
    result = run_on(
        [can.model_dump(mode="json", exclude_defaults=True)], *PICK, "soup", "--upright"
    )
    assert result["success"], result["message"]
    assert (poses(result)[0].rotation @ UP)[2] > 0.99


@pytest.mark.long
def test_a_can_is_pushed_clear_of_its_twin(run_on):
    twins = [{"name": "meat", "xy": [x, 0.05]} for x in (0.62, 0.678)]
    result = run_on(twins, *PICK, "meat", "--near", "0.62,0.05", "--to", "0.6,-0.25")
    assert result["success"], result["message"]
    assert result["attempts"] == 1 and shifts(result)[1] < 0.01


@pytest.mark.long
def test_an_object_is_taken_across_the_table_by_both_arms(run_on):
    result = run_on([{"name": "meat", "xy": [0.8, 0.36]}], *PICK, "meat", "--to", "0.7,-0.55")
    assert result["success"], result["message"]


@pytest.mark.parametrize(
    "surfaces", [long({"shelf": SHELF}), long({"shelf": SHELF, "board": BOARD})]
)
def test_an_object_is_put_on_a_shelf(run_on, surfaces):
    sugar = {"name": "sugar", "xy": [0.62, 0.13], "yaw_deg": 40}
    result = run_on([sugar], *PICK, "sugar", "--onto", "shelf", surfaces=surfaces)
    assert result["success"], result["message"]
    assert poses(result)[0].position[2] == pytest.approx(-0.06 + 0.087, abs=0.005)


@pytest.mark.long
def test_an_object_is_taken_from_under_a_board(run_on):
    soup = {"name": "soup", "xy": [0.73, -0.14], "on": "shelf"}
    surfaces = {"shelf": SHELF, "board": BOARD}
    result = run_on([soup], *PICK, "soup", "--to", "0.58,0.1", surfaces=surfaces)
    assert result["success"], result["message"]


@pytest.mark.long
def test_a_kit_is_packed_in_order(run_on, tmp_path):
    kit = [{"name": "soup", "into": "tray"}, {"name": "meat", "into": "tray"}]
    write_yaml(layout := tmp_path / "kit.yaml", {"objects": kit, "ordered": True})
    things = [{"name": "meat", "xy": [0.6, -0.2]}, {"name": "soup", "xy": [0.62, -0.02]}]
    tray = {"xy": [0.62, 0.25], "size": [0.24, 0.26, 0.04]}
    result = run_on(things, "--task", "tidy", "--layout", layout, bins={"tray": tray})
    assert result["success"], result["message"]
    assert [move["name"] for move in result["job"]["moves"]] == ["soup", "meat"]


@pytest.mark.long
def test_a_script_moves_what_stands_on_its_object(calibration_file, detector, tmp_path):
    stack = [{"name": "meat", "xy": [0.62, 0.1]}, {"name": "soup", "on": "meat"}]
    write_yaml(scene := tmp_path / "scene.yaml", {"objects": stack})
    options = {"rig": 1, "calibration": calibration_file, "detector": detector, "video": False}
    with grasp_app.connect(scene=scene, out=tmp_path / "run", **options) as station:
        plan = station.plan("meat", to=(0.6, -0.2))
        assert [(move.thing.name, move.purpose) for move in plan.first] == [("soup", "park")]
        station.pick(plan)
        station.place()
    assert station.result.success, station.result.message
    soup = poses(station.result.to_json())[1].position
    assert np.hypot(*(soup[:2] - (0.62, 0.1))) < 0.02 and soup[2] < -0.11


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("soup", "--onto", "shelf"), "Unknown surface or object 'shelf'"),
        (("soup", "--upright", "--pose", "0.6,0,0,0,0,0,1"), "--upright needs"),
        (("unknown", "--near", "0.6,0", "--upright"), "no front or top"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(cli, arguments, said):
    ending = cli(*PICK, *arguments)
    assert ending.status == 2 and said in ending.err
