"""A real rosmaster, the simulated Baxter's node, and a settings file for both. All on loopback.

Under `make test-workspace`, the SDK and MoveIt of the sourced workspace replace the stand-ins.
"""

import os
import pickle
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from grasp_app.app.backends import load_setup
from grasp_app.drivers.baxter.files import FOLDER
from grasp_app.drivers.worker import Worker
from grasp_app.files.documents import write_yaml
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import load_settings
from sim.gazebo import installation
from sim.judge import Judge
from sim.person_judge import PersonJudge
from tests.stand_in import report_once
from tests.support import ROOT

PYTHON_38 = ROOT / ".venv/python3.8/bin/python"
SERIAL = "011TEST"
WORKSPACE = os.environ.get("GRASP_APP_TEST_WORKSPACE")
"""This is the workspace's PYTHONPATH, which would hide our own packages if left in place."""
ON_WALL = os.environ.get("GRASP_APP_TEST_CLOCK") == "wall"
_DEBIAN = Path("/usr/lib/python3/dist-packages")
_PURE_PYTHON = (
    "ros*",
    "gen*",
    "catkin*",
    "*_msgs",
    "defusedxml",
    "dateutil",
    "six.py",
    "distro",
    "pyparsing",
    "docutils",
)


def need(is_there, what):
    """`make test-all` installs everything, and there a skip would hide a failure."""
    if not is_there:
        (pytest.fail if os.environ.get("GRASP_APP_TEST_ALL") else pytest.skip)(
            f"{what} is not installed: run `make test-all`"
        )


def need_gazebo():
    need(installation.is_installed(), "Gazebo")


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RosNetwork:
    def __init__(self, folder, world, faults=(), real_time=ON_WALL, moveit="1.1.16", **settings):
        has_ros = (_DEBIAN / "rospy").is_dir() and PYTHON_38.is_file()
        need(WORKSPACE or has_ros, "ROS, or Python 3.8,")
        (packages := folder / "ros").mkdir()
        for package in {p for name in _PURE_PYTHON for p in _DEBIAN.glob(name)}:
            (packages / package.name).symlink_to(package)
        port, self.moveit = _free_port(), None
        python = "/usr/bin/python3" if WORKSPACE else PYTHON_38
        libraries = WORKSPACE or ROOT / "tests/ros/stand_ins"
        self.environment = {
            "ROS_IP": "127.0.0.1",
            "ROS_HOME": str(folder),
            "ROS_MASTER_URI": f"http://127.0.0.1:{port}",
            "PYTHONPATH": f"{libraries}:{packages}",
            "PYTHONDONTWRITEBYTECODE": "1",
            "STAND_IN_MOVEIT": moveit,
        }
        self.master = subprocess.Popen(
            ["/usr/bin/python3", shutil.which("rosmaster"), "--core", "-p", str(port)],
            env=self.environment,
        )
        self.node = Worker(
            "The node",
            [sys.executable, "-m", "tests.ros.node"],
            os.environ
            | self.environment
            | {"PYTHONPATH": f"{ROOT}:{self.environment['PYTHONPATH']}"},
        )
        judge = PersonJudge if world.person else Judge
        (file := folder / "world.pickle").write_bytes(
            pickle.dumps((world, judge, faults, real_time, _urdf(world.settings)))
        )
        self._await_master(port)
        self.ask("start", file=str(file))
        if "no_move_group" not in faults:
            self._start_moveit(folder)
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        baxter = {
            "master": self.environment["ROS_MASTER_URI"],
            "serial": SERIAL,
            "bridge": ["env", *variables, str(python), str(FOLDER / "run_bridge.py")],
        }
        self.config = folder / "lab.yaml"
        write_yaml(
            self.config,
            measured_workcell() | settings | {"baxter": baxter | settings.get("baxter", {})},
        )
        self.ask("photograph_empty_table", file=str(self.setup().empty_table_file))

    def _start_moveit(self, folder):
        if not WORKSPACE:
            self.ask("serve_moveit")
            return
        command = ["roslaunch", FOLDER / "launch/workstation.launch", "rviz:=false"]
        with (log := folder / "moveit.log").open("w") as out:
            environment = os.environ | self.environment
            self.moveit = subprocess.Popen(command, env=environment, stdout=out, stderr=out)
        self.until(lambda _: "You can start planning" in log.read_text(), 120)

    @staticmethod
    def _await_master(port):
        for _ in range(500):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return
            time.sleep(0.02)

    def setup(self, ask=lambda question: "yes"):
        return load_setup(self.config, "baxter", ask=ask)

    def ask(self, op, **arguments):
        return self.node.ask(op, 60, **arguments)

    def until(self, condition, seconds=30):
        return report_once(self.ask, condition, seconds)

    def close(self):
        if self.moveit:
            self.moveit.terminate()
            self.moveit.wait()
        self.node.close()
        self.master.kill()
        self.master.wait()


def _urdf(settings):
    if not WORKSPACE:
        return robot_model(settings.robot).urdf.file.read_text()
    command = "xacro $(rospack find baxter_description)/urdf/baxter.urdf.xacro"
    environment = os.environ | {"PYTHONPATH": WORKSPACE}
    return subprocess.check_output(command, shell=True, text=True, env=environment)


def for_baxter(calibration, **more):
    return calibration.model_copy(
        update={"source": "baxter", "robot": SERIAL, "force_frame": "hand"} | more
    )


def measured_workcell():
    """Gives the section that a user must write for a real robot: here, the simulated room's."""
    return {"workcell": load_settings().workcell.model_dump(mode="json")}


@contextmanager
def linked(real, *, without):
    """Gives a RealSetup's robot, with some of the slower links left unmade."""
    with closing(real._driver.open()) as robot:
        for name, link in robot.links("motion").items():
            if name not in without:
                link()
        yield robot


def ends(process_id, patience=30):
    """Says whether a process is gone, or goes within a time that no busy machine needs."""
    deadline = time.monotonic() + patience
    with suppress(FileNotFoundError, ProcessLookupError):
        while Path(f"/proc/{process_id}/cmdline").read_bytes():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    return True
