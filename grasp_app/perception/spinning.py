"""Searches the turn of a nearly round thing. That shows only in a handle or a tab, which the
refiner misses unless it starts near."""

import numpy as np

from grasp_app.geometry import Pose
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.refiner import Level, refine
from grasp_app.perception.views import Picture

_LOOSE = 1.9  # The ratio of a pose's two widest angular errors above which the thing is round.
_STEP = np.radians(12)  # About twice the refiner's reach.
_SPINS = _STEP * np.arange(-6, 7)
_LEVEL = Level(80, 3, 3)
_MOST_ALIKE = 8  # Turns that all look the same. With more, it is wholly round.


def spun(picture: Picture, estimate: Estimate) -> list[Pose]:
    """Gives a turn of the pose that fits the picture better, if there is one."""
    known, pose, covariance = estimate.known, estimate.pose, estimate.covariance
    variances, axes = np.linalg.eigh(covariance[3:, 3:])
    if variances[2] < _LOOSE**2 * variances[1] or len(known.unseen_turns) > _MOST_ALIKE:
        return []
    # It turns about the line that leaves its outline where it is, which may miss its middle.
    axis = axes[:, 2]
    pivot = Pose.at(pose.position + np.cross(axis, covariance[:3, 3:] @ axis / variances[2]))
    turns = (pivot @ Pose.at((0, 0, 0), axis * angle) @ pivot.inverse() for angle in _SPINS)
    fits = (refine(picture, known, turn @ pose, [_LEVEL]) for turn in turns)
    best = max(fits, key=lambda fit: fit.likeness).camera_from_object
    return [best] if best.angle_to(pose) > _STEP / 3 else []
