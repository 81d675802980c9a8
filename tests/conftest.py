import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", LP_NUM_THREADS="0")

import cv2
import pytest
from hypothesis import settings as property_settings

from grasp_app.app.simulated import SimulatedSetup
from grasp_app.cli.main import main
from grasp_app.perception.detector import Detector
from grasp_app.settings.layers import load_settings
from tests.support import rough_calibration

cv2.setNumThreads(1)
property_settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
property_settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_data_folder(tmp_path_factory):
    os.environ["GRASP_APP_DATA"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def settings():
    return load_settings()


@pytest.fixture(scope="session")
def setup(settings):
    return SimulatedSetup(settings, rig_number=1)


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture(scope="session")
def calibration(setup):
    return rough_calibration(setup)


@pytest.fixture(scope="session")
def calibration_file(calibration, tmp_path_factory):
    file = tmp_path_factory.mktemp("calibration") / "rig1.yaml"
    calibration.save(file)
    return file


@pytest.fixture(scope="session")
def real_data():
    """Other people's photographs, which the project does not hold."""
    folder = Path(os.environ.get("GRASP_APP_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip(
            "set GRASP_APP_TEST_DATA to a folder of real test data; see docs/architecture.md"
        )
    return folder


@dataclass
class Ending:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(monkeypatch, capfd):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["run-robot", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Ending(ending.value.code, *capfd.readouterr())

    return run
