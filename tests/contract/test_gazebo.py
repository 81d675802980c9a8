import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from grasp_app.app.requests import FollowRequest, GiveRequest, HandoffRequest, TidyRequest
from grasp_app.app.run import Run
from grasp_app.files.documents import write_yaml
from sim.mujoco.model import World
from tests.ros.network import ends, need_gazebo
from tests.support import layout_of, rough_calibration, scene_of, world_of

pytestmark = pytest.mark.gazebo


@pytest.fixture(scope="module")
def gazebo(setup):
    need_gazebo()
    return replace(setup, backend="gazebo")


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


def close_calibration(gazebo):
    """Gives one that is 1 mm off the rig's truth, since calibrating here takes minutes."""
    return rough_calibration(gazebo, 0.001).model_copy(update={"source": "gazebo"})


MOUSE = scene_of({"name": "mouse", "xy": (0.6, 0.18), "yaw_deg": 40})


@pytest.mark.long
@pytest.mark.parametrize(
    ("job", "seed", "scene"),
    [
        (TidyRequest(layout=layout_of(("mouse", (0.62, 0.02), 90))), 1, MOUSE),
        (HandoffRequest(name="mustard"), 0, None),
        (GiveRequest(name="meat"), 3, None),
        (FollowRequest(name="meat", leader="cracker"), 3, None),
    ],
    ids=["tidy", "handoff", "give", "follow"],
)
def test_a_task_succeeds_without_harm(gazebo, detector, job, seed, scene):
    brief = replace(
        gazebo, settings=gazebo.settings.overlaid({"tasks": {"follow": {"duration": 3}}})
    )
    result = Run(brief, job, seed, scene).execute(close_calibration(gazebo), detector)
    assert (result.backend, result.success, result.harm) == ("gazebo", True, []), result.message


@pytest.mark.long
def test_a_thing_that_was_never_taught_is_cleared(gazebo, cli, tmp_path):
    block = {"name": "block", "shape": "box", "size": [0.05, 0.07, 0.06], "xy": [0.6, -0.15]}
    write_yaml(scene := tmp_path / "scene.yaml", {"objects": [block | {"colour": [0.2, 0.3, 0.8]}]})
    close_calibration(gazebo).save(file := tmp_path / "calibration.yaml")
    where = "--backend", "gazebo", "--rig", 1, "--calibration", file, "--scene", scene
    ending = cli("--task", "clear", "--depth", *where, "--out", tmp_path, "--no-video", "--json")
    assert ending.status == 0, ending.err
    assert (ending.json["metrics"]["things_cleared"], ending.json["harm"]) == (1, [])


def test_the_person_brings_their_object_into_gazebos_picture(gazebo, detector):
    world = world_of(gazebo, HandoffRequest(name="mustard"), 3)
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
        "from grasp_app.app.backends import load_setup\n"
        "from sim.mujoco.model import World\n"
        "setup = load_setup(None, 'gazebo')\n"
        "simulation = setup.simulate(World(setup.settings, setup.rig, 0))\n"
        "print(simulation._gazebo.process.pid, flush=True)\n"
        "simulation.sleep(1000)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, env=environment
    ) as run:
        worker = int(run.stdout.readline())
        assert b"worker.py" in Path(f"/proc/{worker}/cmdline").read_bytes()
        run.kill()
    assert ends(worker)
