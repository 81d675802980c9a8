"""Lets a user's own detector take the place of the built-in one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.detector import Detection
from grasp_app.perception.estimates import Estimate, with_size_error
from grasp_app.perception.views import Picture

# The error that is assumed of a pose from elsewhere, in metres and radians. The wrist corrects it.
_COVARIANCE = np.diag([0.004] * 3 + [np.radians(2)] * 3) ** 2


@dataclass(frozen=True)
class ObjectPose:
    """An object that a detector has found."""

    name: str
    """This is one of the names that `run-robot objects` lists."""
    pose: Pose
    """This is `camera_from_object`, in the camera's optical frame."""
    score: float = 1.0
    """Of several copies, the one with the highest score is taken first."""


class ObjectDetector(Protocol):
    """What `connect(detector=…)` takes. The built-in Detector is one."""

    def detect(self, image: Array, camera: Intrinsics, /) -> Iterable[ObjectPose | Estimate]:
        """Gives the known objects in an RGB image of shape (height, width, 3)."""


class Examiner(Protocol):
    """What the skills need of a detector."""

    @property
    def weights_sha256(self) -> dict[str, str]: ...

    def examine(
        self, picture: Picture, /, camera_from_table: Pose | None = None, only: str | None = None
    ) -> Detection: ...


class OwnDetector:
    """Makes an Examiner of a user's ObjectDetector."""

    def __init__(self, detector: ObjectDetector) -> None:
        if not callable(getattr(detector, "detect", None)):
            raise InputError("A detector needs a method `detect(image, camera)`.")
        self._detector, self.weights_sha256 = detector, dict[str, str]()

    def examine(
        self, picture: Picture, /, camera_from_table: Pose | None = None, only: str | None = None
    ) -> Detection:
        frame = picture.frame
        found = self._detector.detect(frame.image, frame.intrinsics)
        estimates = (replace(_estimate(each), time=frame.time) for each in found)
        return Detection([each for each in estimates if only in (None, each.name)], [])


def _estimate(found: ObjectPose | Estimate) -> Estimate:
    if isinstance(found, Estimate):
        return found
    if not isinstance(found, ObjectPose):
        raise InputError(f"The detector gave a {type(found).__name__}, not an ObjectPose.")
    known = find_object(found.name)
    pose = checked_pose(found.pose, "The detector") @ known.object_from_own.inverse()
    return Estimate(known, pose, with_size_error(_COVARIANCE, pose), found.score)


def checked_pose(pose: Pose, whose: str) -> Pose:
    """Gives a pose from a user's code, or raises InputError if it is none."""
    if not isinstance(pose, Pose):
        raise InputError(f"{whose} gave a {type(pose).__name__}, not a Pose.")
    is_rotation = np.allclose(pose.rotation @ pose.rotation.T, np.eye(3), atol=1e-3)
    if not (is_rotation and np.linalg.det(pose.rotation) > 0 and np.isfinite(pose.position).all()):
        raise InputError(f"{whose} gave a Pose that is no rigid transform.")
    return pose
