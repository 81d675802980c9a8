"""Follows one object from frame to frame, by render and compare alone."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from grasp_app.geometry import Array, Pose
from grasp_app.jit import compiled
from grasp_app.perception.constraints import fit_depth
from grasp_app.perception.estimates import Estimate, with_size_error
from grasp_app.perception.fitting import inverse
from grasp_app.perception.refiner import Level, Visibility, confirm, refine
from grasp_app.perception.views import Picture

_LEVELS = (Level(56, 7, 2), Level(128, 3, 2))  # The first reaches an eighth of the object's width.
_MIN_LIKENESS = 0.35  # A drawing matches about this well by chance.
_MAX_DROP = 0.6  # Of the likeness that the track has had so far. Less means that it has slid off.
_CLEAR_LIKENESS, _SMALL_DROP = 0.55, 0.9
"""A prediction that looks this alike, and keeps this share of the track's likeness, is right."""
_STEADY = 0.02  # The share of an object's radius by which such a prediction misses: about a pixel.
MAX_GAP = 0.5  # s between frames, after which a prediction is beyond the refiner's reach.
_UNRESTS = np.geomspace((0.01, 0.1), (0.5, 3.0), 5).repeat(3, axis=1)
"""The random change of velocity in one second (m/s, rad/s), from at rest to in a quick hand."""
_SURPRISE = 9.0  # Squared standard deviations over six dimensions, of which 6 is the mean.
_FIRST_COVARIANCE = np.diag(np.repeat([0, 0, 0.3, 1.0], 3) ** 2)
"""A new object may be in a hand that moves at 0.3 m/s and 1 rad/s."""


@dataclass(frozen=True, eq=False)
class Track:
    """A constant-velocity Kalman filter in the camera's frame."""

    estimate: Estimate
    velocity: Array
    """The velocity, as a step of `Pose.nudged` each second."""
    covariance: Array
    """The 12x12 covariance of the pose, then the velocity."""
    usual_likeness: float = 0.0
    is_steady: bool = True
    """Whether the last prediction was so near that the coarse search was not needed."""
    stretch: float = 1.0
    """The distance by the last depth map, over that by the picture. It stays, since it comes from
    the object's size or the lens."""

    @classmethod
    def start(cls, estimate: Estimate) -> "Track":
        covariance = _FIRST_COVARIANCE.copy()
        covariance[:6, :6] = estimate.covariance
        return cls(estimate, np.zeros(6), covariance)

    @classmethod
    def settled(cls, estimate: Estimate, picture: Picture) -> "Track":
        """Starts where tracking would hold a detected object, so the next frame has no jump."""
        pose = estimate.pose
        for _ in range(2):
            fit = refine(picture, estimate.known, pose, _LEVELS[-1:])
            pose = fit.camera_from_object if fit.likeness > _MIN_LIKENESS else pose
        return cls.start(replace(estimate, pose=pose))

    def pose_at(self, time: float) -> Pose:
        return self.estimate.pose.nudged(self.velocity * (time - self.estimate.time))

    def follow(self, picture: Picture, visibility: Visibility | None = None) -> "Track | None":
        """Follows the object into the next picture, or gives None if it is lost."""
        time, known = picture.frame.time, self.estimate.known
        elapsed, expected = time - self.estimate.time, self.pose_at(time)
        if not 0 <= elapsed <= MAX_GAP or expected.position[2] < known.radius:
            return None
        fit = confirm(picture, known, expected, _LEVELS[-1], visibility) if self.is_steady else None
        if not fit or fit.likeness < max(_CLEAR_LIKENESS, _SMALL_DROP * self.usual_likeness):
            fit = refine(picture, known, expected, _LEVELS, visibility)
        if (
            fit.likeness < max(_MIN_LIKENESS, _MAX_DROP * self.usual_likeness)
            or fit.in_picture < 0.3
        ):
            return None
        found = fit.camera_from_object
        turn = cv2.Rodrigues(found.rotation @ expected.rotation.T)[0]  # Quicker than `step_to`.
        miss = np.append(found.position - expected.position, turn)
        step, covariance = _filtered(self.covariance, elapsed, miss, fit.covariance)
        pose = expected.nudged(step[:6])
        estimate = Estimate(known, pose, with_size_error(fit.covariance, pose), fit.likeness, time)
        usual = self.usual_likeness + 0.2 * (fit.likeness - self.usual_likeness)
        sideways = math.hypot(*miss[:2]) + math.hypot(*miss[3:]) * known.radius / 2
        is_steady = bool(sideways < _STEADY * known.radius and fit.likeness > _CLEAR_LIKENESS)
        return Track(estimate, self.velocity + step[6:], covariance, usual, is_steady, self.stretch)

    def with_depth(self, picture: Picture) -> tuple["Track", Estimate]:
        """Gives the pose as corrected by this picture's depth, or else by the last that had any."""
        pose, fitted = self.estimate.pose, fit_depth(self.estimate, picture)
        if fitted is self.estimate:
            return self, replace(fitted, pose=Pose(pose.rotation, pose.position * self.stretch))
        return replace(self, stretch=float(fitted.pose.position[2] / pose.position[2])), fitted


@compiled
def _filtered(before: Array, elapsed: float, miss: Array, noise: Array) -> tuple[Array, Array]:
    """Gives Kalman's step for the pose and the velocity, and their new covariance. It smooths hard
    while the object does what was predicted, and lets go as soon as it does not."""
    for unrest in _UNRESTS:
        predicted = before.copy()
        for a in range(6):
            for b in range(12):
                predicted[a, b] += elapsed * predicted[a + 6, b]
        for a in range(6):
            for b in range(12):
                predicted[b, a] += elapsed * predicted[b, a + 6]
        for a in range(6):
            growth = unrest[a] ** 2 * elapsed
            predicted[a, a] += growth * elapsed**2 / 3
            predicted[a, a + 6] += growth * elapsed / 2
            predicted[a + 6, a] += growth * elapsed / 2
            predicted[a + 6, a + 6] += growth
        spread = noise.copy()
        for a in range(6):
            for b in range(6):
                spread[a, b] += predicted[a, b]
        weights, surprise = inverse(spread), 0.0
        for a in range(6):
            for b in range(6):
                surprise += miss[a] * weights[a, b] * miss[b]
        if surprise < _SURPRISE:
            break
    step, after = np.zeros(12), predicted.copy()
    for a in range(12):
        for b in range(6):
            gain = 0.0
            for k in range(6):
                gain += predicted[a, k] * weights[k, b]
            step[a] += gain * miss[b]
            for k in range(12):
                after[a, k] -= gain * predicted[b, k]
    for a in range(12):  # Rounding would otherwise make it more lopsided with each frame.
        for b in range(a):
            after[a, b] = after[b, a]
    return step, after
