"""Turns an object's grasp templates into the grasps that a pair of fingers can make."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from grasp_app.geometry import Array, Pose, Z, unit
from grasp_app.objects.catalogue import GraspTemplate, KnownObject
from grasp_app.robot.gripper import (
    PAD_CENTRE,
    PAD_LENGTH,
    PAD_OVERHANG,
    PAD_WIDTH,
    PALM_DEPTH,
    Gripper,
)

MIN_SQUEEZE = 0.003
"""The fingers must be able to close this much further than the object's width."""
MIN_CLEARANCE = 0.004
_PALM_CLEARANCE = 0.005
_HALF_TURN = Pose.at((0, 0, 0), Z * np.pi)


@dataclass(frozen=True, eq=False)
class Grasp:
    name: str
    object_from_tool: Pose
    width: float
    """Of the object between the pads."""
    passage: float
    """Of the widest part that the fingers pass on their way in."""
    depth: float
    """How far the fingertips go past the object's nearest point."""

    @cached_property
    def lever(self) -> float:
        """From the middle of the pads to the object's centre: the arm on which its weight twists
        it."""
        return float(np.linalg.norm(self.object_from_tool.apply(PAD_CENTRE)))

    def clearance(self, gripper: Gripper) -> float:
        """On each side, with the fingers open."""
        return (gripper.open_gap - self.passage) / 2

    def fits(self, gripper: Gripper) -> bool:
        squeezes = self.width - gripper.closed_gap >= MIN_SQUEEZE
        return squeezes and self.clearance(gripper) >= MIN_CLEARANCE


@lru_cache(64)
def grasps_of(known: KnownObject) -> list[Grasp]:
    """Every template, over its ranges and the object's symmetries, with the hand either way
    round."""
    points, grasps, seen = known.mesh.dense_points[::3], [], set()
    for template, turn in product(known.spec.grasps, known.turns):
        for pose in _variants(template):
            grasp = measured(template.name, turn @ pose, points)
            pose = turn @ pose
            key = tuple(pose.matrix.round(3).ravel())
            if grasp and key not in seen:
                seen.add(key)
                flipped = grasp.object_from_tool @ _HALF_TURN
                grasps += [
                    grasp,
                    Grasp(grasp.name, flipped, grasp.width, grasp.passage, grasp.depth),
                ]
    return grasps


def _variants(template: GraspTemplate) -> Iterator[Pose]:
    z, y = unit(template.approach), unit(template.closing)
    rotation = np.column_stack([np.cross(y, z), y, z])
    for offset, tilt in product([(0, 0, 0), *template.slide], template.tilt_deg):
        yield Pose(rotation, np.add(template.position, offset)) @ Pose.at(
            (0, 0, 0), (0, np.radians(tilt), 0)
        )


def measured(name: str, object_from_tool: Pose, points: Array) -> Grasp | None:
    """Centred on what lies between the fingers; None if the palm would hit, or the pads miss."""
    x, y, z = object_from_tool.inverse().apply(points).T
    passed = (np.abs(x) < PAD_WIDTH / 2) & (z < PAD_OVERHANG)
    touched = passed & (z > PAD_OVERHANG - PAD_LENGTH)
    if not touched.any() or -z[passed].min() > PALM_DEPTH - _PALM_CLEARANCE:
        return None
    centred = object_from_tool @ Pose.at((0, (y[touched].min() + y[touched].max()) / 2, 0))
    return Grasp(
        name, centred, float(np.ptp(y[touched])), float(np.ptp(y[passed])), float(-z.min())
    )
