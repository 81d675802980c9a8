"""The results of looking for known objects: estimates of their poses, and rejections."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject, find_object
from grasp_app.objects.measured import measured_object
from grasp_app.perception.vantages import Vantages

SIZE_ERROR = 0.015
"""One standard deviation of a real object's size about its model's, as a share. It is about the
millimetre by which a scan is off."""


def turned(covariance: Array, pose: Pose) -> Array:
    """Turns a covariance of pose steps into the frame that `pose` maps to."""
    turn = np.zeros((6, 6))
    turn[:3, :3] = turn[3:, 3:] = pose.rotation
    return np.asarray(turn @ covariance @ turn.T)


def with_size_error(covariance: Array, camera_from_object: Pose) -> Array:
    """Widens a covariance along the line of sight, since one picture cannot tell a large object
    from a near one."""
    along_ray, widened = camera_from_object.position * SIZE_ERROR, covariance.copy()
    widened[:3, :3] += along_ray[:, None] * along_ray
    return widened


@dataclass(frozen=True, eq=False)
class Estimate:
    """The pose of one known object, and how well it is known."""

    known: KnownObject
    pose: Pose
    """The object's pose in the camera's frame, or in the frame that `moved` took it to."""
    covariance: Array
    """The pose's 6x6 covariance, over the steps of `Pose.nudged`: position, then rotation."""
    score: float
    """How far the pose can be trusted, from 0 to 1."""
    time: float = 0.0
    """When the picture was captured."""
    vantages: Vantages = field(default_factory=Vantages, repr=False)
    """For a mug, a mouse or a stapler, this says how well it has been seen."""

    @property
    def name(self) -> str:
        return self.known.name

    @property
    def own_pose(self) -> Pose:
        """The pose that users see. For an object that they added, it is of their mesh's frame."""
        return self.pose @ self.known.object_from_own

    @cached_property
    def box(self) -> Box:
        return Box(self.name, self.pose, self.known.size)

    def moved(self, new_from_old: Pose) -> Estimate:
        covariance = turned(self.covariance, new_from_old)
        return replace(self, pose=new_from_old @ self.pose, covariance=covariance)

    def touched(self) -> Estimate:
        """Gives it as it is known once the robot's hand may have moved it."""
        return replace(self, vantages=self.vantages.once_touched())

    def error_along(self, direction: Array) -> float:
        """Gives one standard deviation of the position along a unit vector, in metres."""
        return float(np.sqrt(direction @ self.covariance[:3, :3] @ direction))

    @property
    def turn_error(self) -> float:
        """One standard deviation of the object's turn about z, in radians."""
        return float(np.sqrt(self.covariance[5, 5]))

    def corrected(self, jacobian: Array, miss: Array, noise: Array) -> Estimate:
        """Applies Kalman's update for a measurement that says `jacobian @ step == miss`."""
        spread = jacobian @ self.covariance @ jacobian.T + noise
        gain = np.linalg.solve(spread, jacobian @ self.covariance).T
        covariance = self.covariance - gain @ spread @ gain.T
        return replace(self, pose=self.pose.nudged(gain @ miss), covariance=covariance)

    def projected_cuboid(self, intrinsics: Intrinsics) -> Array:
        return intrinsics.project(self.pose.apply(self.known.cuboid))

    def to_json(self, intrinsics: Intrinsics) -> dict[str, object]:
        variances = np.diag(self.covariance)
        return {
            "name": self.name,
            "score": round(self.score, 3),
            **self.own_pose.to_json(),
            "size": self.known.size.round(4).tolist(),
            "projected_cuboid": self.projected_cuboid(intrinsics).round(2).tolist(),
            "position_error_mm": round(float(np.sqrt(variances[:3].sum()) * 1000), 2),
            "rotation_error_deg": round(float(np.degrees(np.sqrt(variances[3:].sum()))), 2),
        }

    def to_record(self) -> dict[str, Any]:
        """Gives the whole estimate as plain data, which `from_record` reads back."""
        about = {"name": self.name, "score": self.score, "time": self.time}
        about |= {"size": self.known.size.tolist()} if self.known.spec.kind else {}
        about |= (
            {"hull": self.known.mesh.vertices.round(4).tolist()} if self.known.is_measured else {}
        )
        return about | self.pose.to_json() | {"covariance": self.covariance.ravel().tolist()}

    @classmethod
    def from_record(cls, data: dict[str, Any]) -> Estimate:
        pose = Pose.from_quaternion(data["position"], data["quaternion_xyzw"])
        known = (
            measured_object(np.array(data["hull"])) if "hull" in data else find_object(data["name"])
        )
        return cls(
            known.resized(data["size"]) if "size" in data else known,
            pose,
            np.reshape(data["covariance"], (6, 6)),
            data["score"],
            data["time"],
        )


@dataclass(frozen=True)
class Rejection:
    """Why an object, or something like it, was not reported."""

    name: str
    reason: str
