"""Tables that are not kind, run through the command line."""

import errno
import textwrap
from pathlib import Path

import numpy as np
import pytest

from grasp_app.record.reading import Record
from grasp_app.robot.model import robot_model

pytestmark = pytest.mark.slow

SUGAR = {"name": "sugar", "xy": [0.62, 0.2]}
GOAL = (0.6, -0.18)
ACROSS = "--task", "pick_place", "--object", "sugar", "--to", "{},{},0".format(*GOAL)


def solid(xy, size, shape="cylinder", **more):
    return {"name": "thing", "shape": shape, "size": size, "xy": xy, **more}


@pytest.fixture
def run(run_on):
    return lambda objects, *arguments, **scene: run_on(objects, *(arguments or ACROSS), **scene)


@pytest.fixture
def own_task(tmp_path):
    def write(states):
        (file := tmp_path / "own.py").write_text(
            "from grasp_app.geometry import Pose\n"
            "from tasks.machine import DONE, Task, state\n"
            "from tasks.skills import look, pick, place\n"
            "class Own(Task):\n" + textwrap.indent(textwrap.dedent(states), "    ")
        )
        return "--task", file, "--object", "sugar"

    return write


def ends(result):
    return {entry["name"]: np.array(entry["end"]["position"]) for entry in result["truth"]}


def test_it_goes_round_a_thing_far_taller_than_the_travel_height(run):
    result = run([SUGAR, solid([0.62, 0.01], [0.05, 0.05, 0.42], colour=[0.2, 0.3, 0.8])])
    assert result["success"], result["message"]
    assert [entry["name"] for entry in result["truth"]] == ["sugar", "thing"]


@pytest.mark.parametrize(
    ("things", "arguments", "scene", "reason"),
    [
        ([], (*ACROSS[:-1], "0.46,0"), {}, "goal_blocked"),
        ([], (*ACROSS[:-1], "0.46,0", "--dry-run"), {}, "goal_blocked"),
        (
            [{"name": "mustard", "xy": GOAL}],
            (*ACROSS[:-2], "--onto", "mustard"),
            {},
            "goal_blocked",
        ),
        ([{"name": "coffee", "xy": GOAL}], (), {"light": 0.1}, "too_dark"),
    ],
    ids=["edge", "edge, dry", "bottle's cap", "dark"],
)
def test_a_goal_that_is_unsafe_is_refused_before_any_motion(
    run, tmp_path, things, arguments, scene, reason
):
    assert run([SUGAR, *things], *arguments, **scene)["reason"] == reason
    assert Record(tmp_path)["commands"] == []


@pytest.mark.long
def test_a_thing_of_the_tables_colour_blocks_the_goal(run):
    result = run([SUGAR, solid(GOAL, [0.06, 0.06, 0.06], "box", colour="table")])
    assert (result["reason"], result["attempts"]) == ("goal_blocked", 0)


@pytest.mark.long
def test_a_thing_hidden_behind_another_blocks_the_goal(run):
    things = [{"name": "cracker", "xy": [0.57, -0.13]}, {"name": "tuna", "xy": [0.73, -0.18]}]
    result = run([SUGAR, *things], *ACROSS[:-1], "0.73,-0.18,0")
    assert (result["reason"], result["attempts"]) == ("goal_blocked", 0)


@pytest.mark.long
def test_the_hand_keeps_off_a_neighbour_that_the_object_hides(run):
    things = [{"name": "soup", "xy": [0.6, 0.0]}, solid([0.665, 0.0], [0.05, 0.05, 0.075])]
    run(things, "--task", "pick_place", "--object", "soup", "--to", "0.6,-0.2")


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("size", [[0.04, 0.04, 0.04], [0.08, 0.06, 0.1]])
def test_a_thing_of_a_shelfs_own_colour_stays_an_obstacle_on_it(
    run, own_task, tmp_path, size, seed
):
    task = own_task("""
        @state(DONE, timeout=90)
        def peer(self):
            from tasks.skills import space
            look.survey(self.station)
            space.look_into(self.station, self.station.world.furniture[-1].grown(0.05), 2)
            return DONE
    """)
    shelf = {"centre": [0.74, -0.2, -0.13], "size": [0.22, 0.34, 0.1]}
    thing = solid([0.72, -0.16], size, "box", colour=[0.5, 0.55, 0.6], on="shelf")
    result = run([SUGAR, thing], *task, "--seed", seed, surfaces={"shelf": shelf})
    top = ends(result)["thing"] + (0, 0, size[2] / 2 - 0.01)
    for _, seen in Record(tmp_path)["obstacles"]:
        gaps = [
            np.abs(top - box["position"]) - np.divide(box["size"], 2) for box in seen["columns"]
        ]
        assert np.max(gaps, axis=1).min() < 0.005


def test_a_thing_that_comes_to_the_goal_meanwhile_sends_the_object_back(run, tmp_path, settings):
    can = {"name": "coffee", "xy": [0.85, GOAL[1]], "nudge": {"at": 12.5, "by": [-0.25, 0]}}
    result = run([SUGAR, can])
    assert (result["reason"], result["attempts"]) == ("goal_blocked", 1)
    assert ends(result)["sugar"] == pytest.approx(
        result["truth"][0]["start"]["position"], abs=0.015
    )
    sent = [c["joints"] for time, c in Record(tmp_path)["commands"] if time > 13.5 and c["joints"]]
    tips = robot_model(settings.robot).arms["left"].kinematics.tips(np.array(sent))[:, :, 3]
    assert 0.1 < np.quantile(np.linalg.norm(np.diff(tips, axis=0), axis=1), 0.995) * 100 <= 0.25


def test_the_arm_keeps_still_while_a_hand_is_over_the_table_and_then_goes_on(run, tmp_path):
    reach = {"at": 4, "to": [0.72, 0.18, 0.2], "stays": 3}
    assert run([SUGAR], person={"reaches": reach})["success"]
    moved_at = np.array([time for time, sent in Record(tmp_path)["commands"] if sent["joints"]])
    assert moved_at.min() < 4 and not ((moved_at > 5.8) & (moved_at < 9)).any()


@pytest.mark.long
def test_a_goal_out_of_the_waist_cameras_view_is_confirmed_from_the_wrist(run):
    meat = {"name": "meat", "xy": [0.6, -0.15]}
    assert run([meat], "--task", "pick_place", "--object", "meat", "--to", "0.6,-0.55")["success"]


def test_sensors_that_glitch_or_pause_cost_only_time(run):
    faults = [
        {"sensor": "joints", "kind": "glitch", "state": "approach", "at": 0.5},
        {"sensor": "wrist_camera", "kind": "glitch", "state": "align"},
        {"sensor": "gripper", "kind": "glitch", "state": "lift", "at": 1},
        {"sensor": "gripper", "kind": "dropout", "state": "carry", "at": 1, "duration": 1},
        {"sensor": "waist_camera", "kind": "freeze", "state": "reach", "duration": 2},
        {"sensor": "force", "kind": "glitch", "state": "lower", "at": 1.5},
    ]
    result = run([SUGAR], faults=faults)
    assert (result["success"], result["attempts"]) == (True, 1)


@pytest.mark.parametrize(("sensor", "kind"), [("gripper", "dropout"), ("force", "freeze")])
def test_a_sensor_that_dies_stops_the_arm_and_the_hand_keeps_its_hold(run, sensor, kind):
    fault = {"sensor": sensor, "kind": kind, "state": "lift", "at": 1, "duration": 100}
    result = run([SUGAR], faults=[fault])
    assert result["reason"] == "stopped" and sensor in result["message"]
    assert ends(result)["sugar"][2] > result["truth"][0]["start"]["position"][2] + 0.05


def test_a_users_task_may_move_any_object_but_cannot_let_go_in_the_air(run, own_task):
    task = own_task("""
        @state(DONE, timeout=90)
        def work(self):
            pick.fetch(self.station, *pick.choose(self.station, "soup"))
            place.release(self.station, self.station.held, Pose())
            return DONE
    """)
    result = run([SUGAR, {"name": "soup", "xy": [0.6, -0.15]}], *task)
    assert result["reason"] == "unsafe_motion" and "would drop the soup" in result["message"]


def test_a_time_limit_ends_a_long_search_for_a_grasp(run, own_task):
    task = own_task("""
        @state("search", timeout=9)
        def see(self):
            self.target = look.survey(self.station)[0]
            return "search"

        @state(DONE, timeout=0.5)
        def search(self):
            pick.plan(self.station, self.target)
            return DONE
    """)
    result = run([{"name": "sugar", "xy": [1.3, 0]}], *task)
    last = result["states"][-1]
    assert result["reason"] == "timeout" and last["end"] - last["start"] < 0.6


def test_a_full_disk_still_gives_the_verdict(run, monkeypatch):
    def replace_unless_output(path, target, replace=Path.replace):
        if Path(target).name in ("result.json", "report.html", "camera.png"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_output)
    assert run([SUGAR], *ACROSS, "--dry-run")["success"]
