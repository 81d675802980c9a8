"""What earlier releases stored, and what their manuals showed, keeps working."""

import ast
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from grasp_app.app.backends import load_setup
from grasp_app.files.documents import write_yaml
from grasp_app.geometry import Pose
from grasp_app.motion.recorded_path import read_path
from grasp_app.record.reading import Record
from grasp_app.robot.calibration import read_calibration
from sim.scene import make_bodies, read_scene
from tests.support import ROOT, VERSION_1, rough_calibration


def test_what_the_first_release_stored_still_opens(cli):
    summary = cli("replay", VERSION_1, "--json").json
    assert summary["success"]
    assert summary["max_deviation_mm"] < 10
    assert next(Record(VERSION_1).looks()).decode().estimates[0].name == "sugar"
    assert read_calibration(VERSION_1 / "calibration.yaml").joint_offsets("left").any()
    assert read_path(VERSION_1 / "path.json").duration > 0.5


@pytest.mark.slow
def test_the_task_of_the_first_manual_runs_and_its_record_runs_no_code(
    cli, calibration_file, tmp_path
):
    file = Path(shutil.copy(VERSION_1 / "turn.py", tmp_path))
    common = "--rig", 1, "--calibration", calibration_file, "--no-video", "--json"
    result = cli("--task", file, "--out", tmp_path, *common).json
    start, end = (Pose.from_quaternion(**result["truth"][0][when]) for when in ("start", "end"))
    assert result["success"]
    assert start.distance_to(end) < 0.01
    assert start.angle_to(end) == pytest.approx(np.pi / 2, abs=0.1)
    file.write_text("raise SystemExit('ran')")
    assert cli("replay", tmp_path, "--json").json["matches_original"]
    (tmp_path / "none.yaml").write_text("{}")
    assert cli("replay", tmp_path, "--config", tmp_path / "none.yaml").status == 2


def classes_in(source):
    return {ast.dump(node) for node in ast.parse(source).body if isinstance(node, ast.ClassDef)}


def test_each_task_in_the_manual_is_one_that_a_test_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tasks.md").read_text(), re.DOTALL)
    shown = set().union(*(classes_in(block) for block in blocks if "@state" in block))
    files = VERSION_1 / "turn.py", ROOT / "examples/own_task.py"
    assert shown and shown <= set().union(*(classes_in(file.read_text()) for file in files))


@pytest.fixture
def released(real_data, tmp_path, monkeypatch):
    """A copy of what 0.2.0 stored is the working folder, and its `data` the user's data folder."""
    copy = shutil.copytree(real_data / "released/0.2.0", tmp_path / "0.2.0")
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o700)
    monkeypatch.chdir(copy)
    monkeypatch.setenv("GRASP_APP_DATA", str(copy / "data"))
    return copy


def test_its_task_is_the_one_that_is_run_here(released):
    assert (released / "turn.py").read_text().strip() == (VERSION_1 / "turn.py").read_text().strip()


@pytest.mark.slow
def test_its_calibration_scene_and_layout_agree_that_the_table_is_tidy(cli, released):
    files = "--calibration", "calibration.yaml", "--scene", "scene.yaml", "--layout", "layout.yaml"
    result = cli("--task", "tidy", *files, "--no-video", "--json").json
    assert (result["success"], result["attempts"], result["job"]["moves"]) == (True, 0, [])


@pytest.mark.slow
def test_its_data_folder_gives_the_default_calibration_and_the_added_object(cli, released):
    (stored,) = (released / "data/calibrations").iterdir()
    before = stored.read_bytes()
    assert load_setup().calibration_file == stored
    assert "macaroni" in [row["name"] for row in cli("objects", "--json").json]
    write_yaml(released / "own.yaml", {"objects": [{"name": "macaroni", "xy": [0.62, 0.1]}]})
    own = "--object", "macaroni", "--scene", "own.yaml"
    result = cli("--task", "pick_place", *own, "--dry-run", "--json").json
    assert result["success"], result["message"]
    assert stored.read_bytes() == before


@pytest.mark.slow
def test_its_settings_change_what_they_name_and_a_run_takes_them(cli, released, settings):
    setup = load_setup(released / "lab.yaml")
    robot, workcell = setup.settings.robot, setup.settings.workcell
    assert robot.fingers == {"left": (2, 3), "right": settings.robot.fingers["right"]}
    assert (workcell.table.height, workcell.keep_out[0].name) == (-0.2, "monitor")
    assert workcell.camera == settings.workcell.camera
    rough_calibration(setup).save(released / "own.yaml")
    files = "--config", "lab.yaml", "--calibration", "own.yaml"
    result = cli("--task", "pick_place", "--into", "tray", *files, "--dry-run", "--json").json
    assert result["success"], result["message"]


def test_its_scene_is_laid_in_its_workcell_though_the_meat_overlaps_the_tray(released):
    setup = load_setup(released / "lab.yaml")
    scene = read_scene(released / "scene.yaml")
    _, meat = make_bodies(scene, setup.settings, setup.rig.base_from_table, 0)
    assert meat.start.position[:2] == pytest.approx((0.66, 0.12), abs=0.051)
    assert meat.box.corners[:, 1].max() < 0.14 - 0.008


def test_its_trials_resume_with_the_finished_one_kept(cli, released):
    result = released / "trials/rig0-cracker-seed0/result.json"
    before, resumed = result.read_bytes(), ("--every", 1000, "--out", "trials", "--json")
    assert cli("trials", "--protocol", "stack", *resumed).status == 2
    summary = cli("trials", "--protocol", "pick_place", *resumed).json
    assert (summary["trials"], summary["successes"], result.read_bytes()) == (1, 1, before)


@pytest.mark.parametrize("record", ["run", "trials/rig0-cracker-seed0"])
@pytest.mark.slow
def test_its_records_replay_to_the_same_end(cli, released, record):
    original = json.loads((released / record / "result.json").read_text())
    summary = cli("replay", record, "--reperceive", "--out", "again", "--json").json
    assert (summary["success"], summary["harm"], summary["states"]) == (
        True,
        [],
        original["states"],
    )
    assert summary["matches_original"], summary["max_deviation_mm"]
    assert summary["reperceived_pictures"] >= 1
    assert (released / "again/report.html").is_file()
