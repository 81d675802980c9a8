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
from grasp_app.geometry import Pose
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import Settings, load_settings
from grasp_app.world.workcell import over_table
from sim.gazebo import installation


def load_setup(
    config: Path | None = None,
    backend: str = "mujoco",
    rig: int = 0,
    robot: str | None = None,
    ask: Callable[[str], str] = Operator.ask,
    depth: bool = False,
) -> Setup:
    """`ask` puts a question to a real robot's operator. `depth` sets `workcell.has_depth`."""
    if backend not in (*SIMULATORS, *DRIVERS):
        raise InputError(unknown_name("backend", backend, [*SIMULATORS, *DRIVERS]))
    settings = load_settings(config, robot, DRIVERS[backend].robot if backend in DRIVERS else None)
    settings = settings.overlaid({"workcell": {"has_depth": True}}) if depth else settings
    _refuse_arm_on_table(settings)  # This also shows any fault in the robot's files at once.
    if backend in DRIVERS:
        operator, given = Operator(ask), read_yaml(config) if config else {}
        return RealSetup(backend, DRIVERS[backend](settings, operator), operator, given)
    if backend == "gazebo":
        installation.require()
    return SimulatedSetup(settings, backend, rig)


def _refuse_arm_on_table(settings: Settings) -> None:
    """Raises InputError if an arm's own shoulder is in the space that arms must travel above."""
    workcell = settings.workcell
    table = Pose.at((0, 0, workcell.table.height))
    low_space = over_table("", workcell, table, workcell.travel_height)
    for arm in robot_model(settings.robot).arms.values():
        if arm.boxes(arm.ready, 1.0)[0].gap_to(low_space) < 0:
            raise InputError(
                f"The {arm.name} arm stands on the table. Set `workcell.table.bare_to` to an x "
                "about 0.3 m in front of it, and keep the table bare up to there."
            )
