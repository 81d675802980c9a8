"""A campaign of whole runs."""

import shutil

import pytest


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
