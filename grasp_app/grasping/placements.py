"""Where an object is to be put, and the poses that count as there."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from grasp_app.boxes import Box
from grasp_app.errors import InputError, unknown_name
from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.objects.catalogue import KnownObject, find_object, heading
from grasp_app.perception.constraints import resting_face, top_surface
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.plug_in import checked_pose
from grasp_app.settings.workcell import Workcell

_OPEN_HAND = 0.14  # m across open fingers, with their margins, which need room in a bin.
_PACKING_GAP = 0.02  # m between packed things: a placement's error, and the cameras'.
_PACKING_STEP = 0.015  # m: half of the distance between the places that are tried.


@dataclass(frozen=True)
class OnTable:
    x: float
    y: float
    yaw: float | None = None
    """This is in radians. With None, the object keeps its own."""


@dataclass(frozen=True)
class Onto:
    """The goal of standing centred on another object's top face, long side along long side."""

    name: str
    near: tuple[float, float] | None = None
    """Of several copies, the one nearest to this x and y is meant."""


@dataclass(frozen=True)
class Into:
    """The goal of lying in a bin of the workcell."""

    name: str
    packed: bool = False
    """It is put to one side, to leave room for more. Otherwise the middle comes first."""


Goal = OnTable | Onto | Into | Pose


def goal_from(
    workcell: Workcell, known: KnownObject, to: Sequence[float] | None, yaw_deg: float | None,
    onto: Estimate | str | None, into: str | None, pose: Pose | None,
) -> Goal | None:  # fmt: skip
    """Checks a goal for an object as a user states it, in one of four ways or none."""
    if sum(each is not None for each in (to, onto, into, pose)) > 1:
        raise InputError("Give only one of `to`, `onto`, `into` and `pose`.")
    if yaw_deg is not None and (to is None or not are_numbers(yaw_deg, ())):
        raise InputError("`yaw_deg` is a number of degrees, and goes with `to`.")
    if to is not None:
        table = workcell.table
        if not are_numbers(to, (2,)):
            raise InputError(f"`to` needs an x and a y in metres, not {to!r}.")
        if not (table.x[0] < to[0] < table.x[1] and table.y[0] < to[1] < table.y[1]):
            raise InputError(
                f"The goal ({to[0]:g}, {to[1]:g}) is off the table, which spans x "
                f"{list(table.x)} and y {list(table.y)} metres."
            )
        return OnTable(float(to[0]), float(to[1]), yaw_deg and float(np.radians(yaw_deg)))
    if into is not None:
        return into_bin(workcell, into)
    if isinstance(onto, Estimate):
        return Onto(onto.name, (float(onto.pose.position[0]), float(onto.pose.position[1])))
    if onto is not None:
        return Onto(find_object(onto).name)
    if pose is None:
        return None
    return checked_pose(pose, "`pose`") @ known.object_from_own.inverse()


def into_bin(workcell: Workcell, name: str) -> Into:
    """Gives the goal of lying in a bin that a user names, or raises InputError."""
    if name not in workcell.bins:
        raise InputError(f"{unknown_name('bin', name, workcell.bins)} Bins go in `workcell.bins`.")
    return Into(name)


def are_numbers(values: ArrayLike, shape: tuple[int, ...]) -> bool:
    """Says whether what a user gave is finite numbers, in an array of this shape."""
    array = np.asarray(values)
    return array.shape == shape and array.dtype.kind in "iuf" and bool(np.isfinite(array).all())


def on_table(goal: OnTable, known: KnownObject, start: Pose, base_from_table: Pose) -> Pose:
    """Gives the object's pose at a goal on the table, on the face that it rests on at the start."""
    face, height = resting_face(known, -start.rotation[2])
    level = Pose(rotation_between(start.rotation @ face, -Z) @ start.rotation)
    turn = (heading(start) if goal.yaw is None else goal.yaw) - heading(level)
    return base_from_table @ Pose.at((goal.x, goal.y, height), Z * turn) @ level


def standing_poses(known: KnownObject, spot: Pose, turns: int = 8) -> list[Pose]:
    """Gives an object's poses at a spot: on each face that it can stand on, at several yaws."""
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
    """Gives a box's poses at a frame's origin, on its present bottom, long side along x."""
    top_from_thing = top_surface(thing).inverse() @ thing.pose
    height = -2 * top_from_thing.position[2]
    return [surface @ Pose.at(Z * height, Z * turn) @ top_from_thing for turn in turns]


def in_bin(interior: Box, thing: Box) -> list[Pose]:
    """Gives a box's poses in a bin: in the middle first, and then towards the corners."""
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


def packed_in_bin(interior: Box, thing: Box, others: Sequence[Box]) -> list[Pose]:
    """Gives a box's poses in a bin among others, which leave room for fingers on two opposite
    sides. Those nearest to a corner come first, and they are spread over the bin."""
    floor, half = interior.pose @ Pose.at(-Z * interior.size[2] / 2), interior.size[:2] / 2
    found = []
    for turn in (0, np.pi / 2):
        (middle,) = on_surface(floor, thing, [turn])
        extent = np.ptp(floor.inverse().apply(Box("", middle, thing.size).corners), axis=0)
        room = np.array([_PACKING_GAP, _PACKING_GAP, 0])
        room[extent[:2].argmin()] = max((_OPEN_HAND - extent[:2].min()) / 2, _PACKING_GAP)
        if ((spare := half - extent[:2] / 2 - room[:2]) < 0).any():
            continue
        for offset in product(*(np.linspace(-1, 1, int(s / _PACKING_STEP) + 2) * s for s in spare)):
            spot = floor @ Pose.at((*offset, 0))
            needed = Box("", spot @ Pose.at(Z * extent[2] / 2), extent + 2 * room)
            if all(needed.gap_to(other) > 0 for other in others):
                found.append((np.linalg.norm(spare - np.abs(offset)), spot, turn))
    chosen: list[tuple[Pose, float]] = []
    for _, spot, turn in sorted(found, key=lambda each: float(each[0])):
        if all(turn != t or spot.distance_to(other) > 4 * _PACKING_STEP for other, t in chosen):
            chosen.append((spot, turn))
    return [p for spot, turn in chosen[:8] for p in on_surface(spot, thing, [turn, turn + np.pi])]


def lies_within(thing: Box, interior: Box) -> bool:
    """Says whether a box is inside another, as seen from above."""
    corners = interior.pose.inverse().apply(thing.corners)
    return bool((np.abs(corners[:, :2]) <= interior.size[:2] / 2).all())
