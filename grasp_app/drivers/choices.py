"""The real robots that `--backend` can name."""

from collections.abc import Callable

from grasp_app.drivers.baxter.driver import BaxterDriver
from grasp_app.drivers.interface import Driver, Operator
from grasp_app.settings.layers import Settings

DRIVERS: dict[str, Callable[[Settings, Operator], Driver]] = {"baxter": BaxterDriver}
