"""What guards a real robot, and needs no ROS to test."""

import base64
from xml.etree import ElementTree

import numpy as np
import pytest

from grasp_app.drivers.baxter import images
from grasp_app.errors import TaskError
from grasp_app.files.documents import write_yaml
from grasp_app.geometry import Z
from grasp_app.motion.moveit import MoveItPlanner
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.robot.model import robot_model
from tests.ros.network import SERIAL, for_baxter, measured_workcell


@pytest.mark.parametrize(
    ("left_out", "cause"),
    [
        ("baxter", "`baxter.master`"),
        ("workcell", "`workcell.table.height`"),
        ("calibration", "Run `calibrate --backend baxter`"),
        ("real calibration", "made on mujoco"),
        ("own calibration", "no robot in particular"),
    ],
)
def test_a_task_is_refused_without_starting_the_bridge(cli, calibration, tmp_path, left_out, cause):
    bridge = ["touch", str(tmp_path / "started")]
    given = measured_workcell()
    given["baxter"] = {"master": "http://127.0.0.1:1", "serial": SERIAL, "bridge": bridge}
    write_yaml(
        tmp_path / "lab.yaml", {key: value for key, value in given.items() if key != left_out}
    )
    imported = calibration.model_copy(update={"source": "imported"})
    chosen = {"real calibration": calibration, "own calibration": imported}
    chosen.get(left_out, for_baxter(calibration)).save(file := tmp_path / "calibration.yaml")
    options = [] if left_out == "calibration" else ["--calibration", file]
    ending = cli(
        "--task", "pick_place", "--backend", "baxter", "--config", tmp_path / "lab.yaml", *options
    )
    assert ending.status == 2 and cause in ending.err
    assert not (tmp_path / "started").exists()


def test_a_replay_never_drives_the_robot(cli, tmp_path):
    assert "never drives" in cli("replay", tmp_path, "--backend", "baxter").err


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "`franka.address`"),
        ({"robot": {"model": "baxter"}}, "cannot drive a baxter"),
        ({"franka": {"wrist_camera": "/a/topic"}}, "wrist_camera"),
        ({"robot": {"joints": {"panda_joint_1": {"range": [-1, 1]}}}}, "panda_joint1"),
    ],
)
def test_a_franka_is_refused_without_its_settings(cli, tmp_path, given, cause):
    write_yaml(tmp_path / "lab.yaml", given)
    ending = cli("doctor", "--backend", "franka", "--config", tmp_path / "lab.yaml")
    assert ending.status == 2 and cause in ending.err


def test_a_joint_of_the_urdf_can_be_moved_and_limited(settings):
    lower = {"origin": {"position": [0.024645, 0.219645, 0.108588], "rpy_deg": [0, 0, 45]}}
    joints = {"left_torso_arm_mount": lower, "left_s0": {"range": [-1, 0.5]}}
    own = settings.overlaid({"robot": {"joints": joints}})
    before, after = (robot_model(each.robot).arms["left"] for each in (settings, own))
    shift = after.hand_pose(after.ready).position - before.hand_pose(after.ready).position
    assert np.allclose(shift, (0, 0, -0.01), atol=1e-5)
    assert (after.kinematics.lower[0], after.kinematics.upper[0]) == (-1, 0.5)


@pytest.mark.parametrize(
    ("encoding", "kind", "unit"), [("16UC1", ">u2", 1000), ("32FC1", "<f4", 1)]
)
def test_a_depth_topic_gives_metres_with_zero_where_there_is_none(encoding, kind, unit):
    nothing = 0 if unit > 1 else np.nan
    padded = np.array([[0.5 * unit, nothing, 7], [1.25 * unit, 2 * unit, 7]], kind)
    image = {"width": 2, "height": 2, "encoding": encoding, "is_bigendian": kind[0] == ">"}
    found = images.depths(image | {"data": base64.b64encode(padded.tobytes())})
    assert np.allclose(found, [[0.5, 0], [1.25, 2]])


def test_a_line_on_which_moveit_changes_the_elbow_is_refused(settings):
    arm = robot_model(settings.robot).arms["left"]
    goal = arm.kinematics.forward(arm.ready).shifted(Z * 0.02)
    seed = arm.ready + np.array([0.6, 0, -1, 0, 0.6, 0, 0])
    answer = {
        "path": [arm.ready.tolist(), arm.kinematics.inverse(goal, seed).tolist()],
        "fraction": 1.0,
    }
    planner = MoveItPlanner(lambda op, **request: answer)
    with pytest.raises(TaskError, match="swing"):
        planner.line(PlanningScene(arm, settings.motion, []), arm.ready, goal)


def test_the_bridge_can_be_copied_with_launch_files_that_find_each_other(cli, tmp_path):
    assert cli("setup", "--bridge", tmp_path).status == 0
    assert (tmp_path / "run_bridge.py").is_file()
    assert not any(
        "grasp_app import" in f.read_text() or "from grasp_app" in f.read_text()
        for f in tmp_path.rglob("*.py")
    )
    includes = ElementTree.parse(tmp_path / "launch/workstation.launch").findall("include")
    for include in includes:
        ElementTree.parse(include.attrib["file"].replace("$(dirname)", str(tmp_path / "launch")))
    assert len(includes) == 2


def test_the_doctor_passes_the_simulator(cli, calibration_file):
    ending = cli("doctor", "--rig", 1, "--calibration", calibration_file, "--json")
    assert [check["link"] for check in ending.json["checks"]] == [
        "models",
        "simulator",
        "calibration",
    ]
    assert ending.status == 0
