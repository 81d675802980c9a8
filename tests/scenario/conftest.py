import pytest

from grasp_app.files.documents import write_yaml


@pytest.fixture
def run_on(cli, calibration_file, tmp_path):
    """Runs a command on a table. It must do no harm, and be believed only if it succeeds."""

    def one(objects, *arguments, **scene):
        write_yaml(file := tmp_path / "scene.yaml", {"objects": objects, **scene})
        common = "--rig", 1, "--calibration", calibration_file, "--no-video", "--json"
        result = cli(*arguments, "--scene", file, "--out", tmp_path, *common).json
        assert result["harm"] == []
        assert result["believed"] == result["success"]
        return result

    return one
