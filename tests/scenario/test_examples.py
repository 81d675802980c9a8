"""Every file of `examples/` runs as its docstring says, and is held to the simulator's truth."""

import json
import runpy
import shutil
import sys

import numpy as np
import pytest

import grasp_app
from grasp_app.app.simulated import SimulatedSetup
from grasp_app.objects.catalogue import heading
from tests.robot_files import UR5, XARM7
from tests.support import ROOT, long, rough_calibration

EXAMPLES = ROOT / "examples"
FILES = {"result.json", "run.mcap", "report.html", "camera.png"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_script(monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run


def sugars_end(folder, robot, xy):
    """Checks that a run moved the sugar to a place and did nothing else, and gives its pose."""
    result = json.loads((folder / "result.json").read_text())
    assert result["success"], result["message"]
    assert (result["robot"], result["believed"], result["harm"]) == (robot, True, [])
    assert {file.name for file in folder.iterdir()} >= FILES
    assert [each["name"] for each in result["truth"] if each["max_lift"] > 0.01] == ["sugar"]
    (sugar,) = (each for each in result["truth"] if each["name"] == "sugar")
    end = grasp_app.Pose.from_quaternion(**sugar["end"])
    assert np.linalg.norm(end.position[:2] - xy) < 0.015
    return end


def test_every_example_has_its_test():
    tested = {name.removeprefix("test_example_") for name in globals() if "test_example_" in name}
    assert tested == {file.stem for file in EXAMPLES.glob("*.py")}


@pytest.mark.long
def test_example_own_detector(run_script, tmp_path, capsys):
    """The Panda calibrates itself first."""
    run_script("own_detector.py")
    sugars_end(tmp_path / "run", "panda", (0.6, -0.15))
    assert capsys.readouterr().out.count("A grasp") == 2


@pytest.mark.slow
def test_example_pick_and_place(run_script, tmp_path):
    run_script("pick_and_place.py", "panda")
    assert (tmp_path / "run/video.mp4").stat().st_size > 10_000
    end = sugars_end(tmp_path / "run", "panda", (0.6, -0.15))
    assert np.degrees(heading(end)) == pytest.approx(90, abs=10)


@pytest.mark.long
def test_example_own_task(cli, calibration_file, tmp_path):
    files = "--scene", EXAMPLES / "scene.yaml", "--calibration", calibration_file, "--out", "run"
    assert cli("--task", EXAMPLES / "own_task.py", "--rig", 1, "--no-video", *files).status == 0
    sugars_end(tmp_path / "run", "baxter", (0.6, -0.15))


@pytest.mark.long
def test_the_manuals_first_script_to_the_letter(cli, settings, tmp_path, monkeypatch):
    monkeypatch.setenv("GRASP_APP_DATA", str(tmp_path / "data"))
    setup = SimulatedSetup(settings)
    earlier = rough_calibration(setup).model_copy(update={"errors": {"error_mm": 3.0}})
    earlier.save(setup.calibration_file)
    shutil.copy(EXAMPLES / "scene.yaml", tmp_path)

    with grasp_app.connect(
        robot="baxter", backend="mujoco", scene="scene.yaml", seed=0, out="run"
    ) as station:
        sugar = next(each for each in station.look().objects if each.name == "sugar")
        station.pick(sugar)
        station.place(to=(0.6, -0.15), yaw_deg=90)

    end = sugars_end(tmp_path / "run", "baxter", (0.6, -0.15))
    assert np.degrees(heading(end)) == pytest.approx(90, abs=10)
    assert (tmp_path / "run/video.mp4").stat().st_size > 10_000
    assert cli("replay", "run", "--json").json["matches_original"]


@pytest.mark.slow
@pytest.mark.parametrize("robot", [UR5, long("xarm7.yaml")], ids=["ur5", "xarm7"])
def test_an_arm_that_is_only_a_file_calibrates_itself_picks_and_replays(cli, tmp_path, robot):
    (tmp_path / "xarm7.yaml").write_text(XARM7)
    cli(
        "--task", "pick_place", "--robot", robot, "--to", "0.58,-0.17", "--out", "run", "--no-video"
    )
    sugars_end(tmp_path / "run", (tmp_path / robot).stem, (0.58, -0.17))
    assert cli("replay", "run", "--json").json["matches_original"]
