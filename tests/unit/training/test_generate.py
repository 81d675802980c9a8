import pytest

from grasp_app.files.folders import files_in

OPTIONS = ("generate", "--images", 50, "--close-ups", "--object", "soup", "--format", "dope")


@pytest.mark.long
def test_a_cluster_makes_the_same_pictures_and_a_second_run_resumes(cli, tmp_path):
    from distributed import LocalCluster

    assert cli(*OPTIONS, "--jobs", 1, "--out", tmp_path / "local").status == 0
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        address = cluster.scheduler_address
        assert cli(*OPTIONS, "--cluster", address, "--out", tmp_path / "cluster").status == 0
    made = files_in(tmp_path / "local")
    assert len(made) == 102 and made == files_in(tmp_path / "cluster")
    (kept := tmp_path / "local/000000/untouched").touch()
    assert cli(*OPTIONS, "--out", tmp_path / "local").status == 0 and kept.exists()
    assert cli(*OPTIONS, "--seed", 1, "--out", tmp_path / "local").status == 2
