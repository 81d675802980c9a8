"""Things that the robot was never taught, a search, and a person who is there from the start."""

from contextlib import closing

import numpy as np
import pytest

from grasp_app.app.requests import ScriptRequest
from grasp_app.app.run import ActiveRun, Run
from grasp_app.record.reading import Record
from tasks.session import Session
from tests.support import Heard, scene_of

BLOCK = {
    "name": "block",
    "shape": "box",
    "size": [0.05, 0.07, 0.06],
    "xy": [0.6, -0.15],
    "yaw_deg": 30,
    "colour": [0.2, 0.3, 0.8],
}
TOO_WIDE = {"name": "coffee", "xy": [0.66, 0.0]}
UNKNOWN = "--task", "pick_place", "--object", "unknown"


def end_of(result, name):
    return np.array(next(e for e in result["truth"] if e["name"] == name)["end"]["position"])


@pytest.mark.slow
def test_clear_takes_what_fits_and_names_what_it_leaves(run_on, tmp_path):
    result = run_on([BLOCK, TOO_WIDE], "--task", "clear", "--depth")
    assert result["metrics"] == {"things": 2, "things_that_fit": 1, "things_cleared": 1}
    assert np.abs(end_of(result, "block")[:2] - (0.62, 0.27)).max() < 0.17
    (left,) = result["job"]["left"]
    assert left["xy"] == pytest.approx(TOO_WIDE["xy"], abs=0.01)
    assert left["reason"] == result["reason"] == "no_grasp"
    assert Record(tmp_path).result["job"]["moved"] == ["unknown thing"]


@pytest.mark.long
def test_an_unknown_thing_is_put_at_its_goal(run_on):
    result = run_on([BLOCK], *UNKNOWN, "--near", "0.62,-0.12", "--to", "0.6,0.15")
    assert result["success"], result["message"]
    assert end_of(result, "block")[:2] == pytest.approx((0.6, 0.15), abs=0.015)


@pytest.mark.long
def test_an_object_outside_the_waist_cameras_view_is_searched_for(run_on):
    soup = {"name": "soup", "xy": [0.56, 0.5]}
    result = run_on([soup], "--task", "pick_place", "--object", "soup", "--to", "0.6,0.15")
    assert result["success"], result["message"]


@pytest.mark.long
def test_it_waits_for_a_hand_that_was_over_the_table_before_it_started(
    setup, calibration, detector
):
    reach = {"at": 0, "to": [0.72, -0.05, 0.1], "stays": 7}
    scene = scene_of({"name": "sugar", "xy": [0.62, 0.2]}, person={"reaches": reach})
    run, heard = Run(setup, ScriptRequest(name="sugar"), 0, scene), Heard()
    with closing(ActiveRun(run, calibration, detector, None, [heard], False, None)) as active:
        active._environment.robot.sleep(4)
        view = active.station(Session).look()
    assert "a hand or an arm" in heard.on("notes")[0].data["text"]
    assert view.time > 7
    assert [thing.name for thing in view.objects] == ["sugar"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (UNKNOWN, "--near"),
        ((*UNKNOWN, "--near", "600,100"), "off the table"),
        ((*UNKNOWN, "--near", "0.6,0", "--to", "0.6,0.2,90"), "no front"),
        ((*UNKNOWN, "--near", "0.6,0", "--onto", "cracker"), "no front"),
        (("--task", "clear", "--dry-run"), "moving arm"),
        (("--task", "clear", "--object", "soup"), "--object does not apply"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(cli, arguments, said):
    ending = cli(*arguments)
    assert ending.status == 2
    assert said in " ".join(ending.err.split())
