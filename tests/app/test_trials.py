import os
import shutil
import signal
from collections import Counter
from functools import partial

import pytest

from grasp_app.app.run import Run
from grasp_app.app.workers import in_parallel
from grasp_app.errors import InputError
from grasp_app.experiments.protocols import trials_on
from grasp_app.record.summary import summarise


def square_but_die_once(marker, number):
    if number == 3 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


def test_a_workers_death_loses_nothing(tmp_path):
    assert sorted(in_parallel(partial(square_but_die_once, tmp_path / "died"), range(6), 2)) == [
        0,
        1,
        4,
        9,
        16,
        25,
    ]
    assert (tmp_path / "died").exists()


def test_workers_that_always_die_are_given_up_on():
    with pytest.raises(InputError, match="keep dying"):
        list(in_parallel(os._exit, [1], 1))


def test_the_papers_protocol_has_12_grasps_of_each_object_amid_unknown_clutter(settings):
    trials = trials_on("dope", 0)
    assert Counter(trial.group for trial in trials) == dict.fromkeys(
        ("cracker", "sugar", "soup", "mustard", "meat", "lying_soup"), 12
    )
    names = {entry.name for entry in trials[30].scene(settings).objects}
    assert len(names & {"coffee", "tuna", "pudding", "gelatin"}) == 2
    assert len(names) >= 5


def test_three_rigs_meet_every_fault_of_every_sensor_in_every_state():
    trials = [trial for rig in (4, 5, 6) for trial in trials_on("faults", rig)]
    faults = {(f.sensor, f.kind, f.state) for trial in trials for f in trial.table.faults}
    assert len(faults) == len(trials) == 5 * 3 * 12


def test_every_hazard_is_a_possible_table_and_most_have_a_safe_way(lab):
    for rig in (0, 5):
        trials = trials_on("hazards", rig)
        assert (len(trials), sum(trial.is_solvable for trial in trials)) == (63, 42)
        for trial in trials:
            assert Run(lab, trial.request, trial.seed, trial.table).world.bodies


def test_a_summary_counts_harm_and_false_beliefs(tmp_path):
    def row(success, believed, harm, solvable):
        about = {"trial": "t", "group": "g", "backend": "mujoco", "attempts": 1, "metrics": {}}
        said = {"success": success, "believed": believed, "reason": None if success else "dropped"}
        return about | said | {"harm": [{"what": "It fell."}] * harm, "solvable": solvable}

    rows = [row(True, True, 0, True), row(False, True, 2, True), row(False, False, 1, False)]
    summary = summarise("hazards", rows, [], tmp_path)
    assert [summary[key] for key in ("harmed", "false_beliefs", "solvable", "solved")] == [
        2,
        1,
        2,
        1,
    ]


def test_trials_resume_and_give_the_same_results_on_a_cluster(cli, calibration_file, tmp_path):
    from distributed import LocalCluster

    common = (
        "trials",
        "--protocol",
        "dope",
        "--every",
        40,
        "--rig",
        1,
        "--calibration",
        calibration_file,
        "--json",
    )
    local = cli(*common, "--jobs", 1, "--out", tmp_path / "local").json
    assert (local["trials"], local["successes"]) == (2, 2)
    assert (local["harmed"], local["false_beliefs"]) == (0, 0)
    shutil.copytree(tmp_path / "local", tmp_path / "cluster")
    kept, redone = sorted(folder for folder in (tmp_path / "cluster").iterdir() if folder.is_dir())
    for file in (redone / "result.json", tmp_path / "cluster/trials.yaml"):  # As a power cut does.
        file.write_bytes(file.read_bytes()[:40])
    (kept / "untouched").touch()
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert (
            cli(*common, "--cluster", cluster.scheduler_address, "--out", tmp_path / "cluster").json
            == local
        )
    assert (kept / "untouched").exists()
    assert (redone / "result.json").read_text() == (
        tmp_path / "local" / redone.name / "result.json"
    ).read_text()
    assert cli("trials", "--protocol", "stack", "--out", tmp_path / "local").status == 2
