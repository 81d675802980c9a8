"""The real robots that `--backend` can name."""

from grasp_app.drivers.baxter.driver import BaxterDriver
from grasp_app.drivers.franka.driver import FrankaDriver
from grasp_app.drivers.interface import Driver

DRIVERS: dict[str, type[Driver]] = {"baxter": BaxterDriver, "franka": FrankaDriver}
