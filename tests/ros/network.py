"""A real rosmaster, the simulated Baxter's node, and a settings file for both. All on loopback."""

import os
import pickle
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from grasp_app.app.backends import load_setup
from grasp_app.drivers.baxter.robot import FOLDER
from grasp_app.drivers.worker import Worker
from grasp_app.files.documents import write_yaml
from grasp_app.settings.layers import load_settings
from sim.gazebo import installation
from sim.judge import Judge
from tests.support import ROOT

PYTHON_38 = ROOT / ".venv/python3.8/bin/python"
SERIAL = "011TEST"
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
    def __init__(self, folder, world, faults=(), real_time=False, moveit="1.1.16", **settings):
        need((_DEBIAN / "rospy").is_dir() and PYTHON_38.is_file(), "ROS, or Python 3.8,")
        (packages := folder / "ros").mkdir()
        for package in {p for name in _PURE_PYTHON for p in _DEBIAN.glob(name)}:
            (packages / package.name).symlink_to(package)
        port = _free_port()
        self.environment = {
            "ROS_IP": "127.0.0.1",
            "ROS_HOME": str(folder),
            "ROS_MASTER_URI": f"http://127.0.0.1:{port}",
            "PYTHONPATH": f"{ROOT}/tests/ros/stand_ins:{packages}",
            "PYTHONDONTWRITEBYTECODE": "1",
            "STAND_IN_MOVEIT": moveit,
        }
        self.master = subprocess.Popen(
            ["/usr/bin/python3", "/usr/bin/rosmaster", "--core", "-p", str(port)],
            env=self.environment,
        )
        self.node = Worker(
            "The node",
            [sys.executable, "-m", "tests.ros.node"],
            os.environ
            | self.environment
            | {"PYTHONPATH": f"{ROOT}:{self.environment['PYTHONPATH']}"},
        )
        (file := folder / "world.pickle").write_bytes(
            pickle.dumps((world, Judge, faults, real_time))
        )
        self._await_master(port)
        self.ask("start", file=str(file))
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        baxter = {
            "master": self.environment["ROS_MASTER_URI"],
            "serial": SERIAL,
            "bridge": ["env", *variables, str(PYTHON_38), str(FOLDER / "run_bridge.py")],
        }
        self.config = folder / "lab.yaml"
        write_yaml(
            self.config,
            measured_workcell() | settings | {"baxter": baxter | settings.get("baxter", {})},
        )
        self.ask("photograph_empty_table", file=str(self.setup().empty_table_file))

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
        deadline = time.monotonic() + seconds
        while not condition(report := self.ask("report")):
            assert time.monotonic() < deadline, report
            time.sleep(0.02)
        return report

    def close(self):
        self.node.close()
        self.master.kill()
        self.master.wait()


def for_baxter(calibration):
    return calibration.model_copy(
        update={"source": "baxter", "robot": SERIAL, "force_frame": "hand"}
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
