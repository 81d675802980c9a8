import pytest

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.app.run import Run


@pytest.fixture(scope="session")
def run_folder(lab, calibration, detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    Run(lab, PickPlaceRequest(name="soup"), seed=2).execute(calibration, detector, folder)
    return folder
