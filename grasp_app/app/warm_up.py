"""The work that would otherwise slow the first run."""

import logging

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.app.run import Run
from grasp_app.app.simulated import SimulatedSetup
from grasp_app.perception.detector import Detector
from grasp_app.settings.layers import load_settings

log = logging.getLogger(__name__)


def warm_up() -> None:
    """A dry run converts the meshes and compiles the inner loops, and both are then cached."""
    log.info("Preparing the models and compiling; the first time, this takes a minute or two")
    setup = SimulatedSetup(load_settings())
    run = Run(setup, PickPlaceRequest(name=setup.settings.tasks.pick_place.object), dry_run=True)
    run.execute(setup.default_calibration(), Detector())
