"""The work that would otherwise slow the first run."""

import logging

import numpy as np

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.app.run import Run
from grasp_app.app.simulated import SimulatedSetup
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.descriptors import portrait
from grasp_app.perception.detector import Detector
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.track import Track
from grasp_app.perception.views import Picture
from grasp_app.settings.layers import load_settings

log = logging.getLogger(__name__)


def warm_up() -> None:
    """A dry run converts the meshes and compiles the inner loops, and both are then cached."""
    log.info("Preparing the models and compiling; the first time, this takes a minute or two")
    setup = SimulatedSetup(load_settings())
    run = Run(setup, PickPlaceRequest(name=setup.settings.tasks.pick_place.object), dry_run=True)
    run.execute(setup.default_calibration(), Detector())
    _track_once()


def _track_once() -> None:
    known, lens = find_object("sugar"), Intrinsics.ideal(168, 168, 400)
    pose = Pose.at((0, 0, 0.6))
    picture = Picture(Frame(portrait(known.mesh, pose, lens)[0], lens))
    Track.start(Estimate(known, pose, np.eye(6) * 1e-6, 1)).follow(picture)
