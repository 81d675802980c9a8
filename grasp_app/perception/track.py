"""Follows one object from frame to frame, by render and compare alone."""

from dataclasses import dataclass, replace

import numpy as np

from grasp_app.geometry import Array, Pose
from grasp_app.perception.constraints import fit_depth
from grasp_app.perception.estimates import Estimate, with_size_error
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
_FIRST_SPEED = np.repeat([0.3, 1.0], 3)  # m/s and rad/s: a new object may be in a moving hand.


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
        covariance = np.diag(np.tile(_FIRST_SPEED, 2) ** 2)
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
        miss = expected.step_to(fit.camera_from_object)
        # Smooths hard while the object does what was predicted, and lets go as soon as it does not.
        for unrest in _UNRESTS:
            covariance = self._predicted(elapsed, unrest)
            spread = covariance[:6, :6] + fit.covariance
            if miss @ np.linalg.solve(spread, miss) < _SURPRISE:
                break
        gain = np.linalg.solve(spread, covariance[:6]).T
        step, covariance = gain @ miss, covariance - gain @ spread @ gain.T
        pose = expected.nudged(step[:6])
        estimate = Estimate(known, pose, with_size_error(fit.covariance, pose), fit.likeness, time)
        usual = self.usual_likeness + 0.2 * (fit.likeness - self.usual_likeness)
        sideways = np.linalg.norm(miss[:2]) + np.linalg.norm(miss[3:]) * known.radius / 2
        is_steady = bool(sideways < _STEADY * known.radius and fit.likeness > _CLEAR_LIKENESS)
        return Track(estimate, self.velocity + step[6:], covariance, usual, is_steady, self.stretch)

    def with_depth(self, picture: Picture) -> tuple["Track", Estimate]:
        """Gives the pose as corrected by this picture's depth, or else by the last that had any."""
        pose, fitted = self.estimate.pose, fit_depth(self.estimate, picture)
        if fitted is self.estimate:
            return self, replace(fitted, pose=Pose(pose.rotation, pose.position * self.stretch))
        return replace(self, stretch=float(fitted.pose.position[2] / pose.position[2])), fitted

    def _predicted(self, elapsed: float, unrest: Array) -> Array:
        motion = np.eye(12) + elapsed * np.eye(12, k=6)
        growth = np.array([[elapsed**3 / 3, elapsed**2 / 2], [elapsed**2 / 2, elapsed]])
        noise = (growth[:, None, :, None] * np.diag(unrest**2)[:, None]).reshape(12, 12)
        return np.asarray(motion @ self.covariance @ motion.T + noise)
