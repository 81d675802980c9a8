"""The console on the stand-in for a real Baxter, whose operator answers in the terminal."""

import json
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.record.reading import Record
from tests.ros.network import RosNetwork, for_baxter
from tests.support import ROOT, scene_of, world_of

pytestmark = pytest.mark.ros


class Console:
    def __init__(self, process):
        self._process = process
        self._address = next(line for line in process.stderr if "http://" in line).split()[-1]

    def ask(self, path, order=None):
        body = None if order is None else json.dumps(order).encode()
        with build_opener(ProxyHandler({})).open(self._address + path, body) as reply:
            return json.load(reply)

    def when(self, is_so):
        """Gives the page's state once it passes a test."""
        for _ in range(3000):
            if is_so(now := self.ask("now?since=1000000")):
                return now
            time.sleep(0.1)
        raise AssertionError(now["panel"])

    def order(self, phase, **order):
        panel = self.when(lambda now: now["panel"]["phase"] == phase)["panel"]
        self.ask("orders", order | {"panel": panel["number"]})

    def type(self, answer):
        self.when(lambda now: "question" in now["panel"])
        print(answer, file=self._process.stdin, flush=True)


@contextmanager
def started(setup, calibration, folder):
    world = world_of(
        setup, PickPlaceRequest(name="soup"), 0, scene_of({"name": "soup", "xy": [0.6, -0.15]})
    )
    for_baxter(calibration).save(file := folder / "calibration.yaml")
    with closing(RosNetwork(folder, world, baxter={"planner": "built_in"})) as ros:
        options = "--config", ros.config, "--calibration", file, "--out", folder / "runs"
        command = sys.executable, ROOT / "run_robot.py", "console", "--backend", "baxter", *options
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, **pipes, text=True) as process:
            try:
                yield ros, Console(process)
            finally:
                process.terminate()


@pytest.mark.long
def test_nothing_moves_without_a_yes_in_the_terminal_and_stop_halts_the_arm(
    setup, calibration, tmp_path
):
    with started(setup, calibration, tmp_path) as (ros, console):
        asking = console.when(lambda now: "question" in now["panel"])["panel"]
        with pytest.raises(HTTPError, match="400"):
            console.ask("orders", {"do": "confirm", "panel": asking["number"]})
        console.type("no")
        console.order("ended", do="look")
        console.order("ended", do="connect")
        console.when(lambda now: "question" in now["panel"])
        assert (ros.ask("report")["commands"], ros.ask("report")["enabled"]) == (0, False)

        console.type("yes")
        console.order("choosing", do="plan", thing=0, to=[0.6, 0.15])
        console.order("planned", do="confirm")
        tool = console.when(lambda now: now["state"] == "pick")["frames"]["right/tool"][:3]
        console.when(
            lambda now: np.abs(np.subtract(now["frames"]["right/tool"][:3], tool)).max() > 0.03
        )
        console.ask("stop", {})
        console.type("no, only a test")
        ended = console.when(lambda now: now["panel"]["phase"] == "ended")
        assert set(ended["cameras"]) == {"waist", "left", "right"}
        assert ros.ask("report")["harm"] == ""
    record = Record(tmp_path / "runs" / ended["panel"]["run"])
    assert (record.result["reason"], record.result["attempts"]) == ("stopped", 0)
