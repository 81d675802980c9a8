"""A campaign of whole runs."""

import shutil

import pytest

from grasp_app.errors import InputError
from grasp_app.experiments.compare import compare
from grasp_app.experiments.experiment import Experiment
from grasp_app.experiments.trials import Campaign

IDLE = """
from tasks.machine import DONE, Task, state

class Idle(Task):
    def __init__(self, station, name, goal):
        super().__init__(station, name)
        self.goal = goal

    @state(DONE, timeout=1)
    def wait(self):
        assert self.goal.x == 0.6
        return DONE
"""
TRIALS = """
trials:
  - {name: there, object: soup, to: [0.6, 0.1], scene: {objects: [{name: soup, xy: [0.6, 0.1]}]}}
  - {name: away, object: soup, to: [0.6, 0.1], scene: {objects: [{name: soup, xy: [0.6, -0.1]}]}}
"""


@pytest.mark.slow
def test_a_users_task_is_judged_on_their_trials_and_a_part_adds_to_the_summary(
    setup, calibration, tmp_path
):
    (task := tmp_path / "idle.py").write_text(IDLE)

    def run(text, group, out):
        (file := tmp_path / "mine.yaml").write_text(text)
        experiment = Experiment(str(file), task)
        campaign = Campaign(experiment, [setup], 1, [group], calibration, None, tmp_path / out)
        list(campaign.run(map))
        return campaign.summarise()

    assert run(TRIALS, "there", "a")["successes"] == 1
    summary = run(TRIALS, "away", "a")
    assert (summary["trials"], summary["by_reason"]) == (2, {"misplaced": 1})
    assert compare(tmp_path / "a", tmp_path / "a")["pairs"] == 2
    with pytest.raises(InputError, match="another protocol"):
        run(moved := TRIALS.replace("-0.1", "0.1"), "away", "a")
    run(moved, "away", "b")
    with pytest.raises(InputError, match="no scene in common"):
        compare(tmp_path / "a", tmp_path / "b")


@pytest.mark.long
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
