"""The Franka backend, through the real franky and libfranka, against franky-sim's server."""

import io
import signal
import subprocess
import sys
from contextlib import ExitStack, closing

import numpy as np
import pytest

from grasp_app.app import calibrate
from grasp_app.app.backends import load_setup
from grasp_app.app.requests import PickPlaceRequest
from grasp_app.app.simulated import SimulatedSetup
from grasp_app.errors import TaskError
from grasp_app.files.documents import write_yaml
from grasp_app.motion.timing import Limits, time_curve
from grasp_app.robot.calibration import read_calibration
from grasp_app.robot.interfaces import TICK
from grasp_app.settings.layers import load_settings
from tests.franka.lab import (
    ADDRESS,
    FRANKA,
    ISOLATED,
    FrankaLab,
    bridge_beside,
    for_franka,
    need_franka,
)
from tests.ros.network import ends, linked
from tests.support import ROOT, long, rough_calibration, scene_of, world_of

pytestmark = FRANKA
SOUP = scene_of({"name": "soup", "xy": [0.58, 0.08]})
PICK = ("--task", "pick_place", "--object", "soup", "--to", "0.58,-0.05")


@pytest.fixture(scope="module")
def panda():
    return SimulatedSetup(load_settings(robot="panda"), rig_number=1)


@pytest.fixture
def start(panda, tmp_path):
    with ExitStack() as stack:

        def one(world=None, **settings):
            world = world or world_of(panda, PickPlaceRequest(name="soup"), 0, SOUP)
            return stack.enter_context(closing(FrankaLab(tmp_path, world, **settings)))

        yield one


@pytest.fixture
def on(cli, panda, tmp_path, monkeypatch):
    """Runs a command on the robot, with what the operator types."""
    for_franka(rough_calibration(panda)).save(file := tmp_path / "calibration.yaml")

    def run(lab, *arguments, typed=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        return cli(*arguments, "--backend", "franka", "--config", lab.config, "--calibration", file)

    return run


@pytest.mark.parametrize("depth", [False, long(True)])
def test_a_whole_pick(start, on, panda, tmp_path, depth):
    setup = SimulatedSetup(
        panda.settings.overlaid({"workcell": {"has_depth": depth}}), rig_number=1
    )
    lab = start(world_of(setup, PickPlaceRequest(name="soup"), 0, SOUP))
    ending = on(lab, *PICK, "--out", tmp_path / "run", "--json", typed="yes\nyes\n")
    assert ending.status == 0, ending.err + ending.out
    assert (ending.json["robot"], ending.json["backend"]) == ("panda", "franka")
    report = lab.ask("report")
    assert np.allclose(report["truth"][0]["end"]["position"][:2], (0.58, -0.05), atol=0.015)
    assert (report["harm"], report["thresholds"], report["recoveries"]) == ("", [40] * 3, 0)
    assert report["top_acceleration"] < 7.5  # A Panda's second joint allows no more.


@pytest.mark.long
def test_only_the_operator_clears_a_reflex_or_homes_the_hand_and_nothing_moves_unasked(start, on):
    lab = start()
    lab.ask("inject", fault="reflex")
    lab.ask("inject", fault="unhomed")
    refused = on(lab, *PICK, typed="yes\nyes\n")
    assert refused.status == 2 and "cartesian_reflex" in refused.err and "doctor" in refused.err
    last = on(lab, "doctor", "--json", typed="no\n").json["checks"][-1]
    assert (last["link"], last["passed"], lab.ask("report")["recoveries"]) == ("robot", False, 0)
    checks = on(lab, "doctor", "--json", typed="yes\nyes\nno\n").json["checks"]
    passed = "models robot hand cameras force workcell calibration"
    assert [check["link"] for check in checks if check["passed"]] == passed.split(), checks
    assert on(lab, *PICK, "--json", typed="y\n").json["reason"] == "stopped"
    assert lab.ask("report").items() >= {"recoveries": 1, "motions": 0}.items()


CARRIER = """
import sys
from pathlib import Path
from grasp_app.app.backends import load_setup
from grasp_app.errors import TaskError
from grasp_app.geometry import Pose
from grasp_app.motion.controller import MotionController
from tests.ros.network import linked

setup = load_setup(Path(sys.argv[1]), "franka")
with linked(setup, without=["cameras"]) as robot:
    robot.enable()
    controller = MotionController(robot, robot, setup.settings, Pose.at((0, 0, -0.3)))
    controller.world.declare_clear(robot.now())
    arm = controller.arms["main"]
    controller.executor.set_gripper("main", 0)
    print(robot.bridge.process.pid, flush=True)
    try:
        controller.travel(controller.scene(arm), arm.ready - [0.7, 0, 0, 0, 0, 0, 0])
    except TaskError as error:
        print(error.reason.value, error, flush=True)
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("reflex", "collision A reflex stopped the robot: cartesian_reflex"),
        ("button", "stopped The robot's stop button"),
        ("cable", "stopped The link to the robot is lost"),
        ("hung app", "stopped The application fell silent"),
        ("dead app", ""),
        ("dead bridge", "stopped The bridge has ended"),
    ],
)
def test_a_fault_stops_the_arm_within_300_ms_and_the_hand_keeps_its_hold(start, fault, said):
    lab = start()
    lab.ask("put_in_hand")
    command = [sys.executable, "-c", CARRIER, lab.config]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as app:
        try:
            bridge = int(app.stdout.readline())
            lab.until(lambda report: report["speed"] > 0.3)
            state, _, process = fault.partition(" ")
            victim = {"app": app.pid, "bridge": bridge}.get(process)
            kill = victim and (victim, signal.SIGSTOP if state == "hung" else signal.SIGKILL)
            lab.ask("inject", fault=fault, kill=kill)
            lab.until(lambda report: report["watched"] > 0.5)
            app.send_signal(signal.SIGCONT)
            assert app.communicate(timeout=20)[0].startswith(said)
        finally:
            app.kill()
    report = lab.until(lambda report: report["watched"] > 1)
    assert report["moved_for"] <= 0.3
    assert report["gripping"] and report["truth"][0]["end"]["position"][2] > 0.1
    assert report["recoveries"] == 0
    assert ends(bridge)


@pytest.mark.long
def test_a_hand_that_falls_silent_stops_the_robot(start):
    lab = start()
    with linked(lab.setup(), without=["cameras"]) as robot:
        robot.enable()
        lab.ask("inject", fault="hand")
        with pytest.raises(TaskError, match="hand no longer answers"):
            robot.sleep(10)


@pytest.mark.long
def test_it_is_calibrated_and_three_pushes_confirm_the_sign_of_the_force(start, panda, tmp_path):
    with panda.before_board(0) as (simulation, _):
        lab = start(simulation.world, calibration={"views": 8, "pause": 0.1})
    pushes = {"up with": (0, 0, 15), "base with": (15, 0, 0), "left with": (0, 15, 0)}

    def operator(question):
        lab.ask("push", force=next((pushes[w] for w in pushes if w in question), (0, 0, 0)))
        began = lab.ask("report")["watched"]
        lab.until(lambda report: report["watched"] > began + 0.5)
        return "yes"

    real = lab.setup(operator)
    with real.connected() as robot:
        assert robot.inspections()["force"]() == "`franka.force_frame` is base_reversed"
    board = calibrate.configured_board(real.settings)
    summary = calibrate.calibrate_robot(real, board, tmp_path / "made.yaml")
    assert summary["passed"], summary
    made = read_calibration(tmp_path / "made.yaml")
    assert (made.source, made.robot) == ("franka", ADDRESS)
    assert panda.true_error(made) < 0.005


UNCHANGED_FRANKY_SIM = """
import sys
from franky_sim import SimulationServer
from franky_sim.mujoco_simulator import MujocoSimulator
from tests.franka.server import bring_loopback_up

bring_loopback_up()
with MujocoSimulator() as simulator:
    simulator.add_robot()
    with SimulationServer(simulator, ["127.0.0.1"]) as server:
        server.run_async(realtime=2)
        print(flush=True)
        sys.stdin.read()
"""


@pytest.mark.long
def test_franky_sims_own_fr3_agrees_with_our_model_and_follows_a_trajectory(cli, tmp_path):
    """It reports no forces, so no task would move it. The trajectory goes to the driver itself."""
    need_franka()
    command = [*ISOLATED, sys.executable, "-c", UNCHANGED_FRANKY_SIM]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT
    ) as server:
        server.stdout.readline()
        lab, franka = tmp_path / "lab.yaml", {"bridge": bridge_beside(server.pid)}
        write_yaml(lab, {"franka": franka | {"address": "127.0.0.2"}})
        assert "No Franka answers" in cli("doctor", "--backend", "franka", "--config", lab).out
        write_yaml(lab, {"franka": franka | {"address": ADDRESS}})
        other = "--robot", ROOT / "examples/ur5.yaml"
        assert "cannot drive" in cli("doctor", "--backend", "franka", "--config", lab, *other).err
        setup = load_setup(lab, "franka")
        with linked(setup, without=["cameras"]) as robot:
            robot.enable()
            kinematics, here = robot.arms["main"].kinematics, robot.state("main").joints
            path = np.array([here, here + 0.2])
            robot.set_gripper("main", 0.75)
            for joints in time_curve(
                kinematics, path, Limits.of(kinematics, setup.settings.motion)
            ):
                robot.command("main", joints)
                robot.sleep(TICK)
            robot.sleep(1)
            state = robot.state("main")
    assert np.abs(state.joints - path[1]).max() < 0.002
    assert state.opening == pytest.approx(0.75, abs=0.02) and not state.gripper_moving
