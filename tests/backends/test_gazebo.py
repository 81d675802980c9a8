import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from grasp_app.app.requests import HandoffRequest
from grasp_app.app.run import Run
from sim.mujoco.model import World
from tests.ros.lab import need_gazebo

pytestmark = pytest.mark.gazebo


@pytest.fixture(scope="module")
def gazebo(lab):
    need_gazebo()
    return replace(lab, backend="gazebo")


@pytest.mark.long
def test_it_calibrates_picks_from_its_own_pictures_and_replays_in_mujoco(gazebo, cli, tmp_path):
    (config := tmp_path / "few.yaml").write_text("calibration: {views: 6}")
    file, run = tmp_path / "calibration.yaml", tmp_path / "run"
    made = cli("calibrate", "--backend", "gazebo", "--config", config, "--out", file, "--json")
    assert made.json["true_error_mm"] < 5
    picked = cli(
        "--task",
        "pick_place",
        "--backend",
        "gazebo",
        "--calibration",
        file,
        "--out",
        run,
        "--no-video",
        "--json",
    )
    assert (picked.json["backend"], picked.json["success"]) == ("gazebo", True)
    replayed = cli("replay", run, "--samples", 1, "--json").json
    assert (replayed["backend"], replayed["success"], replayed["from_estimates"]) == (
        "mujoco",
        True,
        True,
    )
    assert cli("--task", "pick_place", "--calibration", file).status == 2


def test_the_person_brings_their_object_into_gazebos_picture(gazebo, detector):
    world = Run(gazebo, HandoffRequest(name="mustard"), 3).world
    with closing(gazebo.simulate(world)) as simulation:
        simulation.actor.cue("come")
        simulation.sleep(2.2)
        assert simulation.object_poses()[0].distance_to(world.person.pose) < 0.01
        (found,) = detector.examine(simulation.capture("waist")).estimates
    assert (gazebo.rig.cameras["waist"].mount @ found.pose).distance_to(world.person.pose) < 0.03


def test_it_has_a_network_of_its_own_with_only_a_loopback(gazebo):
    with closing(gazebo.simulate(World(gazebo.settings, gazebo.rig, 0))) as simulation:
        process = Path(f"/proc/{simulation._gazebo.process.pid}")
        assert (process / "ns/net").readlink() != Path("/proc/self/ns/net").readlink()
        assert len((process / "net/route").read_text().splitlines()) <= 1
    assert not process.exists()


def test_it_does_not_outlive_a_killed_run(gazebo, tmp_path):
    program = (
        "from grasp_app.app.backends import Lab, World\n"
        "lab = Lab.load(None, 'gazebo')\n"
        "simulation = lab.simulate(World(lab.settings, lab.rig, 0))\n"
        "print(simulation._gazebo.process.pid, flush=True)\n"
        "simulation.sleep(1000)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, env=environment
    ) as run:
        command = Path(f"/proc/{int(run.stdout.readline())}/cmdline")
        assert b"worker.py" in command.read_bytes()
        run.kill()
    time.sleep(1)
    assert not command.exists() or not command.read_bytes()
