import pytest

from grasp_app.app.jobs import PickPlaceJob
from grasp_app.app.run import Run


@pytest.fixture(scope="session")
def run_folder(lab, calibration, detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    Run(lab, PickPlaceJob(name="soup"), seed=2).execute(calibration, detector, folder)
    return folder
