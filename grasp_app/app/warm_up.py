"""The work that would otherwise slow the first run."""

import logging

from grasp_app.app.backends import Lab
from grasp_app.app.calibrate import default_calibration
from grasp_app.app.jobs import PickPlaceJob
from grasp_app.app.run import Run
from grasp_app.perception.detector import Detector
from grasp_app.settings import load_settings

log = logging.getLogger(__name__)


def warm_up() -> None:
    """A dry run converts the meshes and compiles the inner loops, and both are then cached."""
    log.info("Preparing the models and compiling; the first time, this takes a minute or two")
    lab = Lab(load_settings())
    run = Run(lab, PickPlaceJob(name=lab.settings.tasks.pick_place.object), dry_run=True)
    run.execute(default_calibration(lab), Detector())
