"""The Baxter backend, against the simulated robot behind a real ROS master."""

import io
import json
import pickle
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from grasp_app.app import calibrate
from grasp_app.app.backends import load_setup
from grasp_app.app.requests import (
    ClearRequest,
    FollowRequest,
    GiveRequest,
    HandoffRequest,
    PickPlaceRequest,
    TidyRequest,
)
from grasp_app.app.run import Run
from grasp_app.errors import InputError
from grasp_app.experiments.protocols import trials_on
from grasp_app.files.documents import read_yaml
from grasp_app.record.events import Message
from grasp_app.record.reading import Record
from grasp_app.robot.calibration import read_calibration
from tests.ros.network import SERIAL, RosNetwork, ends, for_baxter, linked
from tests.support import ROOT, layout_of, long, rough_calibration, scene_of, world_of

pytestmark = pytest.mark.ros
SOUP = scene_of({"name": "soup", "xy": [0.6, -0.15]})
PICK = ("--task", "pick_place", "--object", "soup", "--to", "0.6,0.15")
# A logged robot's right arm is about this far from the published mount: 9 mm lower, and tilted.
OWN_MOUNTS = {
    "joints": {
        f"{arm}_torso_arm_mount": {
            "origin": {
                "position": [0.025, side * 0.2194, 0.1092],
                "rpy_deg": [0.1, -0.1, side * 45.2],
            }
        }
        for arm, side in (("left", 1), ("right", -1))
    }
}


def changed(world, **settings):
    return replace(world, settings=world.settings.overlaid(settings))


def heights_above_table(frame, rig):
    """Gives them along a row of pixels that shows only the table."""
    pixels = np.array([(x, 260) for x in range(100, 300) if frame.depth[260, x]])
    points = frame.intrinsics.rays(pixels) * frame.depth[260, pixels[:, 0], None]
    return (rig.base_from_table.inverse() @ rig.cameras["waist"].mount).apply(points)[:, 2]


@pytest.fixture
def start(setup, tmp_path):
    with ExitStack() as stack:

        def one(world=None, **options):
            world = world or world_of(setup, PickPlaceRequest(name="soup"), 0, SOUP)
            return stack.enter_context(closing(RosNetwork(tmp_path, world, **options)))

        yield one


@pytest.fixture
def on(cli, calibration, tmp_path, monkeypatch):
    """Runs a command on the robot, with what the operator types."""
    for_baxter(calibration).save(file := tmp_path / "calibration.yaml")

    def run(ros, *arguments, typed=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        own = [] if arguments[0] in ("calibrate", "camera") else ["--calibration", file]
        return cli(*arguments, "--backend", "baxter", "--config", ros.config, *own)

    return run


def test_pick_and_place_with_moveit_is_recorded_published_and_replayed(
    start, on, cli, setup, calibration, tmp_path
):
    """The robot has mounts of its own, and an error that is not fatal."""
    world = changed(world_of(setup, PickPlaceRequest(name="soup"), 0, SOUP), robot=OWN_MOUNTS)
    ros, out = start(world, faults=["error"], robot=OWN_MOUNTS), tmp_path / "run"
    assert "other origins in `robot.joints`" in on(ros, *PICK).err
    origins = world.settings.robot.joint_origins
    for_baxter(calibration, joint_origins=origins).save(tmp_path / "calibration.yaml")
    for topic in ("/dope/pose_soup", "/dope/dimension_soup", "/dope/markers", "/tf", "/tf_static"):
        ros.ask("overhear", topic=topic)
    result = on(ros, *PICK, "--out", out, "--json", typed="yes\nno, it wobbled\n").json
    report = ros.ask("report")
    assert result["success"], result["message"]
    assert result["operator"] == {"success": False, "note": "it wobbled"}
    assert np.allclose(report["truth"][0]["end"]["position"][:2], (0.6, 0.15), atol=0.015)
    assert (report["modes"], report["harm"], report["speed_ratio"]) == ([1], "", 0.3)
    assert report["plans"] > 3
    assert "waist_camera_optical_frame" in report["/dope/pose_soup"][-1]
    assert report["cameras"]["left"].items() >= {"100": -1, "105": 320, "106": 200}.items()
    assert (
        "6.57" in report["/dope/dimension_soup"][-1]
        or "6.569" in report["/dope/dimension_soup"][-1]
    )
    assert all("soup" in report[topic][-1] for topic in ("/dope/markers", "/tf"))
    assert "base" in report["/tf_static"][-1]
    record = Record(out)
    assert any(
        record.state_at(look.time + 0.02) == "grasp"
        for look in record.looks()
        if look.camera != "waist"
    )
    replayed = cli("replay", out, "--samples", 2, "--json").json
    assert (replayed["success"], replayed["recurrences"]) == (True, 2)


@pytest.mark.long
def test_a_trial_with_the_built_in_planner_is_set_up_and_judged_by_a_person(
    start, on, setup, tmp_path, monkeypatch
):
    monkeypatch.setenv("GRASP_APP_DATA", str(tmp_path / "data"))
    trial = trials_on("dope", 0, setup.settings)[24]
    ros = start(
        world_of(setup, trial.request, trial.seed, trial.scene(setup.settings)),
        baxter={"planner": "built_in"},
        faults=["no_move_group"],
    )
    arguments = (
        "trials",
        "--protocol",
        "dope",
        "--every",
        24,
        "--object",
        "soup",
        "--out",
        tmp_path / "t",
        "--json",
    )
    refused = on(ros, *arguments, typed="\n")
    assert refused.status == 1 and "soup at x 0.56, y -0.16 m" in refused.err
    assert ros.ask("report")["commands"] == 0
    summary = on(ros, *arguments, typed="yes\nno it knocked the tuna\n").json
    assert (summary["trials"], summary["by_reason"]) == (1, {"operator": 1})
    assert json.loads(next(tmp_path.glob("t/*/result.json")).read_text())["success"]


@pytest.mark.long
def test_a_pick_keeps_up_with_the_walls_clock(start, on, tmp_path):
    """Not with MoveIt's stand-in, which shares the robot's process and can stall it."""
    ros = start(real_time=True, baxter={"planner": "built_in"})
    assert on(ros, *PICK, "--out", tmp_path / "run", typed="yes\nyes\n").status == 0
    end = ros.ask("report")["truth"][0]["end"]
    assert np.allclose(end["position"][:2], (0.6, 0.15), atol=0.015)


def with_pushing_operator(ros):
    pushes = {"up with": (0, 0, 15), "base with": (15, 0, 0), "left with": (0, 15, 0)}

    def operator(question):
        ros.ask("push", force=next((pushes[w] for w in pushes if w in question), (0, 0, 0)))
        began = ros.ask("report")["watched"]
        ros.until(lambda report: report["watched"] > began + 0.5)
        return "yes"

    return ros.setup(operator)


@pytest.mark.long
def test_three_pushes_tell_how_the_robot_reports_forces(start):
    real = with_pushing_operator(start())
    with linked(real, without=["cameras", "MoveIt"]) as robot:
        assert real.measure_more(robot) == {"force_frame": "hand"}


@pytest.mark.long
def test_calibration_is_made_for_that_robot(start, setup, tmp_path):
    with setup.before_board(0) as (simulation, _):
        ros = start(simulation.world, calibration={"views": 6, "tool_speed": 0.2, "pause": 0.1})
    real = with_pushing_operator(ros)
    real.empty_table_file.unlink()
    board = calibrate.configured_board(real.settings)
    summary = calibrate.calibrate_robot(real, board, tmp_path / "made.yaml")
    assert summary["passed"], summary
    made = read_calibration(tmp_path / "made.yaml")
    assert (made.source, made.robot, made.force_frame) == ("baxter", SERIAL, "hand")
    assert Path(summary["empty_table"]).is_file()
    assert setup.true_error(made) < 0.005


BLOCK = {"name": "block", "shape": "box", "size": [0.05, 0.07, 0.06], "colour": [0.2, 0.3, 0.8]}
TASKS = {
    "handoff": (HandoffRequest(name="mustard"), 0, None),
    "give": (GiveRequest(name="meat"), 3, None),
    "follow": (FollowRequest(name="meat", leader="cracker"), 3, None),
    "tidy": (
        TidyRequest(layout=layout_of(("mouse", (0.62, 0.02), 90))),
        1,
        scene_of({"name": "mouse", "xy": (0.6, 0.18), "yaw_deg": 40}),
    ),
    "clear": (ClearRequest(into="tray"), 0, scene_of(BLOCK | {"xy": (0.6, -0.15)})),
}


@pytest.mark.long
@pytest.mark.parametrize("task", TASKS)
def test_each_other_task_succeeds_without_harm(start, setup, detector, task, tmp_path):
    job, world = TASKS[task][0], world_of(setup, *TASKS[task])
    workcell = world.settings.workcell.model_dump(mode="json")
    ros = start(world, workcell=workcell, tasks={"follow": {"duration": 3}})

    def prompt(event):
        if world.person and isinstance(event, Message) and event.topic == "notes":
            ros.ask("say", text=event.data["text"])

    calibration = for_baxter(rough_calibration(setup, 0.001))
    result = Run(ros.setup(), job).execute(calibration, detector, tmp_path, [prompt])
    assert result.success, result.message
    assert ros.ask("report")["harm"] == ""
    if task != "follow":  # Its judge would need the time at which it began, on the node's clock.
        (file := tmp_path / "job.pickle").write_bytes(pickle.dumps(job))
        assert ros.ask("verdict", file=str(file)) == ""


@pytest.mark.long
def test_a_harder_squeeze_reaches_the_gripper_and_lasts_for_one_grasp(start):
    ros = start(faults=["no_move_group"])
    with linked(ros.setup(), without=["cameras", "MoveIt"]) as robot:
        robot.enable()
        for squeeze, percent in ((1.5, 90), (2, 100), (1, 60)):
            robot.set_gripper("left", 0, squeeze)
            robot.sleep(0.5)
            assert ros.ask("report")["grip_forces"] == {"left": percent, "right": 60}


CARRIER = """
import sys
from pathlib import Path
from grasp_app.app.backends import load_setup
from grasp_app.errors import TaskError
from grasp_app.geometry import Pose
from grasp_app.motion.controller import MotionController
from tests.ros.network import linked

setup = load_setup(Path(sys.argv[1]), "baxter")
with linked(setup, without=["cameras", "MoveIt"]) as robot:
    robot.enable()
    controller = MotionController(robot, robot, setup.settings, Pose.at((0, 0, -0.3)))
    controller.world.declare_clear(robot.now())
    arm = controller.arms["right"]
    controller.executor.set_gripper("right", 0)
    print(robot.bridge.process.pid, flush=True)
    try:
        controller.travel(controller.scene(arm), arm.ready + [0.7, 0, 0, 0, 0, 0, 0])
    except TaskError as error:
        print(error.reason.value, error, flush=True)
"""


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        long("stale", "stopped The left arm's joint readings"),
        long("blocked", "collision Something blocks the joint right_s0"),
        long("master", "stopped The ROS master"),
        long("cuff", "stopped Someone squeezed"),
        ("estop", "stopped The robot was stopped"),
        long("error", "stopped The robot reports a new error"),
        long("hung app", "stopped The application fell silent"),
        ("dead app", ""),
        long("dead bridge", "stopped The bridge has ended"),
    ],
)
def test_a_fault_stops_the_arm_within_300_ms_and_the_hand_keeps_its_hold(start, fault, said):
    ros = start(faults=["in_hand", "no_move_group"])
    with subprocess.Popen(
        [sys.executable, "-c", CARRIER, ros.config], stdout=subprocess.PIPE, text=True, cwd=ROOT
    ) as app:
        try:
            bridge = int(app.stdout.readline())
            ros.until(lambda report: report["speed"] > 0.2)
            kills = {
                "master": (ros.master.pid, signal.SIGKILL),
                "hung app": (app.pid, signal.SIGSTOP),
                "dead app": (app.pid, signal.SIGKILL),
                "dead bridge": (bridge, signal.SIGKILL),
            }
            ros.ask("inject", fault=fault, kill=kills.get(fault))
            ros.until(lambda report: report["watched"] > 0.5)
            app.send_signal(signal.SIGCONT)
            assert app.communicate(timeout=20)[0].startswith(said)
        finally:
            app.kill()
    report = ros.until(lambda report: report["watched"] > 1)
    assert report["moved_for"] <= 0.3
    assert report["gripping"] and report["truth"][0]["end"]["position"][2] > -0.05
    assert report["resets"] == 0
    assert ends(bridge)


@pytest.mark.parametrize(
    ("fault", "link", "fix"),
    [
        long("skew", "clocks", "NTP"),
        ("estop", "robot state", "enable_robot.py -r"),
        long("uncalibrated", "grippers", "doctor"),
        long("head_camera", "cameras", "-c head_camera"),
        long("no_move_group", "MoveIt", "workstation.launch"),
    ],
)
def test_a_broken_link_is_named_with_its_fix_before_any_motion(start, on, fault, link, fix):
    ros = start(faults=[fault])
    last = on(ros, "doctor", "--json").json["checks"][-1]
    assert (last["link"], last["passed"]) == (link, False)
    ending = on(ros, *PICK, typed="yes\n")
    assert ending.status == 2 and fix in ending.err and fix in last["message"]
    report = ros.ask("report")
    assert (report["commands"], report["resets"], report["enabled"]) == (0, 0, False)


@pytest.mark.long
def test_the_doctor_calibrates_grippers_and_doubts_the_fingers(start, on):
    ros = start(faults=["uncalibrated"])
    wrong = on(ros, "doctor", typed="yes\n16mm 58mm\n")
    assert wrong.status == 1 and "`robot.fingers.left: [2, 2]`" in wrong.out
    right = on(ros, "doctor", typed="35 mm, 77 mm\n45mm 86mm\nno\n")
    assert right.status == 0 and "calibration" in right.out
    ros.master.kill()
    ros.master.wait()
    assert "No ROS master answers" in on(ros, "doctor").out


def test_without_the_operators_word_and_in_a_dry_run_nothing_moves(
    start, on, cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("GRASP_APP_DATA", str(tmp_path / "data"))
    ros = start()
    assert on(ros, *PICK, "--json", typed="y\n").json["reason"] == "stopped"
    ros.setup().empty_table_file.unlink()
    blind = on(ros, *PICK, typed="yes\n")
    assert blind.status == 2 and "camera --empty-table" in blind.err
    assert on(ros, "camera", "--empty-table", typed="yes\n").status == 0
    unsure = read_calibration(tmp_path / "calibration.yaml").model_copy(
        update={"force_frame": None}
    )
    unsure.save(tmp_path / "unsure.yaml")
    options = (
        "--backend",
        "baxter",
        "--config",
        ros.config,
        "--calibration",
        tmp_path / "unsure.yaml",
    )
    assert "which way it feels forces" in cli(*PICK, *options).err
    result = on(ros, *PICK, "--dry-run", "--out", tmp_path / "dry", "--json").json
    assert result["success"] and [state["name"] for state in result["states"]] == ["look", "plan"]
    assert Record(tmp_path / "dry")["obstacles"]
    ros.ask("overhear", topic="/dope/pose_soup")
    assert (
        cli(
            "publish",
            "--frames",
            1,
            "--config",
            ros.config,
            "--calibration",
            tmp_path / "calibration.yaml",
        ).status
        == 0
    )
    report = ros.until(lambda report: report["/dope/pose_soup"])  # Even the very first arrives.
    assert (report["commands"], report["enabled"]) == (0, False)


def test_the_doctor_gives_the_lines_for_a_robots_own_mounts_and_depth_arrives_aligned(
    start, on, setup, tmp_path
):
    world = world_of(setup, PickPlaceRequest(name="soup"), 0, SOUP)
    world = changed(world, robot=OWN_MOUNTS, workcell={"has_depth": True})
    baxter = {"waist_depth": "/waist_camera/aligned_depth"}
    ros = start(world, faults=["no_move_group"], baxter=baxter)
    last = on(ros, "doctor", "--json").json["checks"][-1]
    assert (last["link"], last["passed"]) == ("mounts", False)
    (lines := tmp_path / "lines.yaml").write_text(last["message"].split("\n", 1)[1])
    assert read_yaml(lines) == {"robot": OWN_MOUNTS}

    with ros.config.open("a") as lab:
        lab.write(lines.read_text())
    with linked(load_setup(ros.config, "baxter", depth=True), without=["MoveIt"]) as robot:
        frame = robot.capture("waist")
        assert robot.capture("waist", 2).depth is robot.capture("left").depth is None
        ros.ask("inject", fault="unaligned", kill=None)
        with pytest.raises(InputError, match="not aligned"):
            for _ in range(100):
                robot.sleep(0.05)
                robot.capture("waist")
    assert np.abs(heights_above_table(frame, setup.rig)).mean() < 0.005


@pytest.mark.long
def test_a_slow_reader_still_gets_the_newest_picture(start):
    ros = start(real_time=False)
    with ros.setup().connected() as robot:
        robot.capture("waist")  # The topic may have been dropped while MoveIt started.
        for _ in range(8):
            robot.sleep(0.2)
            ros.ask("pause", is_paused=True)
            time.sleep(0.3)
            frame = robot.capture("waist")
            assert -0.03 < robot.now() - frame.time < 0.1
            ros.ask("pause", is_paused=False)


@pytest.mark.long
def test_another_robot_is_refused(start, on):
    ros = start(baxter={"serial": "011OTHER"})
    assert f"is for {SERIAL}, not 011OTHER" in on(ros, *PICK, typed="yes\n").err
    assert f"is {SERIAL}, not 011OTHER" in on(ros, "doctor").out
