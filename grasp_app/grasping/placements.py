"""Where an object is to be put, and the poses that count as there."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.objects.catalogue import KnownObject, heading
from grasp_app.perception.constraints import resting_face, top_surface


@dataclass(frozen=True)
class OnTable:
    x: float
    y: float
    yaw: float | None = None
    """None keeps the object's own."""


@dataclass(frozen=True)
class Onto:
    """Centred on another object's top face, long side along long side."""

    name: str


@dataclass(frozen=True)
class Into:
    """A bin of the workcell."""

    name: str


Goal = OnTable | Onto | Into | Pose


def on_table(goal: OnTable, known: KnownObject, start: Pose, base_from_table: Pose) -> Pose:
    """The object keeps the face that it rests on."""
    face, height = resting_face(known, -start.rotation[2])
    level = Pose(rotation_between(start.rotation @ face, -Z) @ start.rotation)
    turn = (heading(start) if goal.yaw is None else goal.yaw) - heading(level)
    return base_from_table @ Pose.at((goal.x, goal.y, height), Z * turn) @ level


def standing_poses(known: KnownObject, spot: Pose, turns: int = 8) -> list[Pose]:
    """On each face that it can stand on, at several yaws, at a frame's origin."""
    things = [
        Box("", Pose(rotation_between(np.array(down), -Z)), known.size)
        for down in known.spec.stands_on
    ]
    return [
        pose
        for thing in things
        for pose in on_surface(spot, thing, np.arange(turns) * 2 * np.pi / turns)
    ]


def on_surface(surface: Pose, thing: Box, turns: Iterable[float] = (0, np.pi)) -> list[Pose]:
    """A box set down at a frame's origin, on its present bottom, long side along the frame's x."""
    top_from_thing = top_surface(thing).inverse() @ thing.pose
    height = -2 * top_from_thing.position[2]
    return [surface @ Pose.at(Z * height, Z * turn) @ top_from_thing for turn in turns]


def in_bin(interior: Box, thing: Box) -> list[Pose]:
    """The middle first, then towards the corners."""
    floor = interior.pose @ Pose.at(-Z * interior.size[2] / 2)
    offsets: Array = np.array(
        [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)]
    )
    poses = [
        pose
        for offset in offsets * interior.size[:2] / 4
        for pose in on_surface(floor @ Pose.at((*offset, 0)), thing, np.arange(4) * np.pi / 2)
    ]
    return [pose for pose in poses if lies_within(Box("", pose, thing.size), interior)]


def lies_within(thing: Box, interior: Box) -> bool:
    """Seen from above."""
    corners = interior.pose.inverse().apply(thing.corners)
    return bool((np.abs(corners[:, :2]) <= interior.size[:2] / 2).all())
