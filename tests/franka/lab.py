"""A simulated Franka in a network namespace of its own, its cameras, and a settings file."""

import base64
import os
import pickle
import shlex
import sys
import time
from importlib.util import find_spec
from unittest.mock import patch

import pytest

from grasp_app.app.backends import load_setup
from grasp_app.cameras.live import Still
from grasp_app.drivers.worker import Worker
from grasp_app.files.documents import write_yaml
from tests.ros.network import need
from tests.stand_in import report_once
from tests.support import ROOT

ADDRESS = "127.0.0.1"
FRANKA = [pytest.mark.slow, pytest.mark.flaky(reruns=2, only_rerun="bridge has fallen silent")]
"""On a busy machine the link to the simulated robot has, rarely, stalled for seconds. A test that
meets that, and nothing else, is run again."""
ISOLATED = ["unshare", "--map-root-user", "--net"]


def need_franka():
    need(find_spec("franky") and find_spec("franky_sim"), "franky, or franky-sim,")


def bridge_beside(process_id):
    """Gives the command of a bridge in that process's namespace."""
    enter = ["nsenter", f"--target={process_id}", "--user", "--net", "--preserve-credentials"]
    return [*enter, sys.executable, "-m", "grasp_app.drivers.franka.bridge"]


def for_franka(calibration):
    return calibration.model_copy(update={"source": "franka", "robot": ADDRESS})


class Camera:
    """Stands in for a RealSense, and draws a picture only when one is wanted."""

    def __init__(self, lab, name):
        self._lab, self._name = lab, name
        self.lens = lab.world.rig.cameras[name].reported_lens
        self.lock = self.close = dict

    def newest(self):
        frame, age = pickle.loads(base64.b64decode(self._lab.ask("picture", name=self._name)))
        return Still(self._name, time.time() - age, frame.image, self._name, frame.depth)


class FrankaLab:
    def __init__(self, folder, world, **settings):
        need_franka()
        self.world, self.config = world, folder / "lab.yaml"
        os.mkfifo(heartbeats := folder / "heartbeats")
        (file := folder / "world.pickle").write_bytes(pickle.dumps((world, heartbeats)))
        command = [*ISOLATED, sys.executable, "-m", "tests.franka.server", file]
        self.server = Worker("The server", command, os.environ | {"PYTHONPATH": str(ROOT)})
        self.ask("report")
        # The server hears all that the bridge is sent, so that its clock can wait for the sender.
        bridge = shlex.join(bridge_beside(self.server.process.pid))
        franka = {
            "address": ADDRESS,
            "bridge": ["bash", "-c", f"exec {bridge} < <(tee {shlex.quote(str(heartbeats))})"],
            "waist_camera": "realsense:waist",
            "wrist_camera": "realsense:main",
        }
        workcell = world.settings.workcell.model_dump(mode="json")
        write_yaml(self.config, {"workcell": workcell, "franka": franka} | settings)
        if not world.settings.workcell.has_depth:
            self.ask("photograph_empty_table", file=str(self.setup().empty_table_file))
        self._cameras = patch("grasp_app.drivers.usb_camera.open_camera", self._camera)
        self._cameras.start()

    def _camera(self, source, size, depth):
        return Camera(self, source.removeprefix("realsense:"))

    def setup(self, ask=lambda question: "yes"):
        return load_setup(self.config, "franka", ask=ask)

    def ask(self, op, **arguments):
        return self.server.ask(op, 60, **arguments)

    def until(self, condition, seconds=60):
        return report_once(self.ask, condition, seconds)

    def close(self):
        self._cameras.stop()
        self.server.close()
