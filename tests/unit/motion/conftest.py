from contextlib import closing

import pytest

from sim.mujoco.model import World
from sim.mujoco.simulation import Simulation
from tests.support import unseeing_controller


@pytest.fixture
def simulation(setup):
    with closing(Simulation(World(setup.settings, setup.rig, 0))) as running:
        yield running


@pytest.fixture
def controller(simulation, setup, calibration):
    return unseeing_controller(simulation, setup, calibration)
