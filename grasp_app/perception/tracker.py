"""Follows objects from frame to frame by render and compare alone, and detects only when lost."""

from dataclasses import dataclass, replace

import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Array, Pose
from grasp_app.perception.constraints import fit_depth
from grasp_app.perception.detector import Detection, Detector, overlap
from grasp_app.perception.estimates import Estimate, Rejection, with_size_error
from grasp_app.perception.refiner import Level, Visibility, refine
from grasp_app.perception.views import Picture

_LEVELS = (Level(56, 7, 2), Level(128, 3, 2))  # The first reaches an eighth of the object's width.
_MIN_LIKENESS = 0.35  # A drawing matches about this well by chance.
_MAX_DROP = 0.6  # Of the likeness that the track has had so far. Less means that it has slid off.
_MAX_GAP = 0.5  # s between frames, after which a prediction is beyond the refiner's reach.
_SEARCH_INTERVAL, _LOST_SEARCH_INTERVAL = 2.0, 0.3
"""Seconds between runs of the slow detector: as a rule, and while an object is missing."""
_CALM, _LIVELY = np.repeat([0.01, 0.1], 3), np.repeat([0.5, 3.0], 3)
"""The random change of velocity in one second (m/s, rad/s), at rest and in a quick hand."""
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

    @classmethod
    def start(cls, estimate: Estimate) -> "Track":
        covariance = np.diag(np.tile(_FIRST_SPEED, 2) ** 2)
        covariance[:6, :6] = estimate.covariance
        return cls(estimate, np.zeros(6), covariance)

    def pose_at(self, time: float) -> Pose:
        return self.estimate.pose.nudged(self.velocity * (time - self.estimate.time))

    def follow(self, picture: Picture, visibility: Visibility | None = None) -> "Track | None":
        """Follows the object into the next picture, or gives None if it is lost."""
        time, known = picture.frame.time, self.estimate.known
        elapsed, expected = time - self.estimate.time, self.pose_at(time)
        if not 0 <= elapsed <= _MAX_GAP or expected.position[2] < known.radius:
            return None
        fit = refine(picture, known, expected, _LEVELS, visibility)
        if (
            fit.likeness < max(_MIN_LIKENESS, _MAX_DROP * self.usual_likeness)
            or fit.in_picture < 0.3
        ):
            return None
        miss = expected.step_to(fit.camera_from_object)
        # Smooths hard while the object does what was predicted, and lets go as soon as it does not.
        for unrest in np.geomspace(_CALM, _LIVELY, 5):
            covariance = self._predicted(elapsed, unrest)
            spread = covariance[:6, :6] + fit.covariance
            if miss @ np.linalg.solve(spread, miss) < _SURPRISE:
                break
        gain = np.linalg.solve(spread, covariance[:6]).T
        step, covariance = gain @ miss, covariance - gain @ spread @ gain.T
        pose = expected.nudged(step[:6])
        estimate = Estimate(known, pose, with_size_error(fit.covariance, pose), fit.likeness, time)
        usual = self.usual_likeness + 0.2 * (fit.likeness - self.usual_likeness)
        return Track(estimate, self.velocity + step[6:], covariance, usual)

    def _predicted(self, elapsed: float, unrest: Array) -> Array:
        motion = np.kron([[1, elapsed], [0, 1]], np.eye(6))
        noise = np.kron(
            [[elapsed**3 / 3, elapsed**2 / 2], [elapsed**2 / 2, elapsed]], np.diag(unrest**2)
        )
        return np.asarray(motion @ self.covariance @ motion.T + noise)


class Tracker:
    """Follows all known objects through frames that are given in order.

    It looks for new objects now and then, and sooner after losing one.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.tracks: list[Track] = []
        self._rejections: list[Rejection] = []
        self._searched_at, self._missing = -np.inf, 0

    def update(self, frame: Frame) -> Detection:
        picture = Picture(frame)
        followed = [track.follow(picture) for track in self.tracks]
        lost = [
            old.estimate.name for old, new in zip(self.tracks, followed, strict=True) if not new
        ]
        self.tracks = [track for track in followed if track]
        self._missing += len(lost)
        interval = _LOST_SEARCH_INTERVAL if self._missing or not self.tracks else _SEARCH_INTERVAL
        if lost or not 0 <= frame.time - self._searched_at < interval:
            self._search(frame)
        estimates = [fit_depth(track.estimate, picture) for track in self.tracks]
        names = {estimate.name for estimate in estimates}
        return Detection(estimates, [r for r in self._rejections if r.name not in names])

    def _search(self, frame: Frame) -> None:
        self._searched_at = frame.time
        detection = self._detector.examine(replace(frame, depth=None))
        self._rejections = detection.rejections
        for found in detection.estimates:
            rivals = [track for track in self.tracks if overlap(track.estimate, found)]
            if not rivals:
                self._missing = max(self._missing - 1, 0)
            elif any(_same(track.estimate, found) for track in rivals):
                continue
            self.tracks = [track for track in self.tracks if track not in rivals] + [
                Track.start(found)
            ]


def _same(a: Estimate, b: Estimate) -> bool:
    return a.name == b.name and a.pose.angle_to(b.pose) < np.radians(15)
