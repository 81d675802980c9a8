"""Stops the detector early, to measure what each of its stages adds."""

from typing import Literal

import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.perception.detector import Detector
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.views import Picture

Stage = Literal["cuboid", "proposal"]


def unrefined(detector: Detector, frame: Frame, stage: Stage) -> list[Estimate]:
    """Gives each find's pose from DOPE's cuboid alone, or its best proposal of either kind. Only
    heads have these stages."""
    picture, estimates = Picture(frame), []
    for find in detector.finds(picture):
        if sighting := detector.look_closer(picture, find.head, find.rays):
            for pose in sighting.cuboid_poses() if stage == "cuboid" else sighting.proposals(1):
                estimates.append(
                    Estimate(sighting.known, pose, np.eye(6), sighting.support(pose)[0])
                )
    return estimates
