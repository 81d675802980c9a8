"""Makes the set-up that a command or a script names."""

from collections.abc import Callable
from pathlib import Path

from grasp_app.app.real import RealSetup
from grasp_app.app.setups import Setup
from grasp_app.app.simulated import SIMULATORS, SimulatedSetup
from grasp_app.drivers.choices import DRIVERS
from grasp_app.drivers.interface import Operator
from grasp_app.errors import InputError, unknown_name
from grasp_app.files.documents import read_yaml
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import load_settings
from sim.gazebo import installation


def load_setup(
    config: Path | None = None,
    backend: str = "mujoco",
    rig: int = 0,
    robot: str | None = None,
    ask: Callable[[str], str] = Operator.ask,
) -> Setup:
    """`ask` puts a question to the operator of a real robot."""
    if backend not in (*SIMULATORS, *DRIVERS):
        raise InputError(unknown_name("backend", backend, [*SIMULATORS, *DRIVERS]))
    settings = load_settings(config, robot)
    robot_model(settings.robot)  # A fault in the robot's files shows before anything slow.
    if backend in DRIVERS:
        operator, given = Operator(ask), read_yaml(config) if config else {}
        return RealSetup(backend, DRIVERS[backend](settings, operator), operator, given)
    if backend == "gazebo":
        installation.require()
    return SimulatedSetup(settings, backend, rig)
