from contextlib import closing

import pytest

from grasp_app.motion.controller import MotionController
from grasp_app.robot.calibration import CalibratedRobot
from sim.mujoco.model import World
from sim.mujoco.simulation import Simulation


@pytest.fixture
def simulation(lab):
    with closing(Simulation(World(lab.settings, lab.rig, 0))) as running:
        yield running


@pytest.fixture
def controller(simulation, lab, calibration):
    return MotionController(
        CalibratedRobot(simulation, calibration), simulation, lab.settings, lab.rig.base_from_table
    )
