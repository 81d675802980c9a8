"""The poses that would each fulfil a goal."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from grasp_app.boxes import Box, bears
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z, rotation_about, rotation_between
from grasp_app.grasping.goals import DOWN, Goal, Into, OnSurface, OnTable, Onto, lying_on
from grasp_app.objects.catalogue import KnownObject, heading
from grasp_app.perception.constraints import resting_face, top_surface
from grasp_app.perception.estimates import Estimate
from grasp_app.settings.workcell import Workcell
from grasp_app.world.workcell import bin_interior, surface_box

YAWS = np.radians([0, 45, -45, 90, -90, 135, -135, 180])
"""An object that may end at any yaw is tried at these, from its own."""
_FINGER_ROOM = 0.03  # m beside a packed thing, for a finger that opens only as far as needed.
_PACKING_GAP = 0.015  # m between packed things: a placement's error, and the cameras'.
_PACKING_STEP = 0.015  # m: half of the distance between the places that are tried.
_PLACES = 16  # So many places in a bin or on a surface are offered to the planner.
_SHELF_EDGE = 0.05  # m from the middle of a thing to the edge of a surface, at least.
_MAX_DROP = 0.5  # m: more than any object is tall.
_UPRIGHT = np.cos(np.radians(10))  # A thing that leans by less rests on that side.


def poses_for(
    goal: Goal, thing: Estimate, others: Sequence[Estimate],
    workcell: Workcell, base_from_table: Pose,
) -> list[Pose]:  # fmt: skip
    """Gives an object's poses that would each fulfil a goal, best first, or raises TaskError."""
    if isinstance(goal, Pose):
        return [goal]
    yaw, boxes = heading(thing.pose), [other.box for other in others]
    if goal.rests_on:
        thing = replace(thing, pose=lying_on(DOWN[goal.rests_on]))
    match goal:
        case OnTable(x, y):
            table = workcell.table
            if not (table.x[0] < x < table.x[1] and table.y[0] < y < table.y[1]):
                raise TaskError(Reason.UNREACHABLE, f"The goal ({x:g}, {y:g}) is off the table.")
            yaws = yaw + YAWS if goal.rests_on and goal.yaw is None else [goal.yaw]
            return [
                on_table(OnTable(x, y, each), thing.known, thing.pose, base_from_table)
                for each in yaws
            ]
        case Onto(name, near):
            copies = sorted((e for e in others if e.name == name), key=lambda e: -e.score)
            if near:
                copies.sort(key=lambda e: float(np.hypot(*(e.pose.position[:2] - near))))
            if not copies:
                second = "second " * (name == thing.name)
                raise TaskError(
                    Reason.NOT_DETECTED, f"The camera shows no {second}{name} to stack on."
                )
            return on_surface(top_surface(copies[0].box), thing.box)
        case OnSurface(name):
            poses = on_shelf(surface_box(name, workcell), thing.box, boxes)
        case Into(name, packed):
            interior = bin_interior(name, workcell, base_from_table)
            poses = [] if packed else in_bin(interior, thing.box)
            poses += packed_in_bin(interior, thing.box, boxes)
    if not poses:
        where = "in" if isinstance(goal, Into) else "on"
        raise TaskError(Reason.GOAL_BLOCKED, f"The {thing.name} does not fit {where} the {name}.")
    return poses


def is_within(
    goal: Into | OnSurface, thing: Box, workcell: Workcell, base_from_table: Pose
) -> bool:
    """Says whether an object is in a bin or on a surface, and on the side that the goal asks."""
    if goal.rests_on and -thing.pose.rotation[2] @ DOWN[goal.rests_on] < _UPRIGHT:
        return False
    if isinstance(goal, OnSurface):
        return bears(surface_box(goal.name, workcell), thing)
    interior = bin_interior(goal.name, workcell, base_from_table)
    return lies_within(Box("", thing.pose, thing.size / 2), interior) and thing.gap_to(interior) < 0


def on_table(goal: OnTable, known: KnownObject, start: Pose, base_from_table: Pose) -> Pose:
    """Gives the object's pose at a goal on the table, on the face that it rests on at the start."""
    face, height = resting_face(known, -start.rotation[2])
    level = Pose(rotation_between(start.rotation @ face, -Z) @ start.rotation)
    turn = (heading(start) if goal.yaw is None else goal.yaw) - heading(level)
    return base_from_table @ Pose.at((goal.x, goal.y, height), Z * turn) @ level


def standing_poses(known: KnownObject, spot: Pose, turns: int = 8) -> list[Pose]:
    """Gives an object's poses at a spot: on each face that it can stand on, at several yaws."""
    things = [Box("", lying_on(down), known.size) for down in known.spec.stands_on]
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
        room[extent[:2].argmin()] = _FINGER_ROOM
        if ((spare := half - extent[:2] / 2 - room[:2]) < 0).any():
            continue
        for offset in product(*(np.linspace(-1, 1, int(s / _PACKING_STEP) + 2) * s for s in spare)):
            spot = floor @ Pose.at((*offset, 0))
            needed = Box("", spot @ Pose.at(Z * extent[2] / 2), extent + 2 * room)
            if all(needed.gap_to(other) > 0 for other in others):
                found.append((float(np.linalg.norm(spare - np.abs(offset))), spot, turn))
    return _spread(found, thing)


def on_shelf(shelf: Box, thing: Box, others: Sequence[Box]) -> list[Pose]:
    """Gives a box's poses on a surface among others, those nearest to the robot's base first."""
    top = shelf.pose @ Pose.at(Z * shelf.size[2] / 2)
    found = []
    for turn in np.arange(4) * np.pi / 4:
        (middle,) = on_surface(top, thing, [turn])
        extent = np.ptp(top.inverse().apply(Box("", middle, thing.size).corners), axis=0)
        spare = shelf.size[:2] / 2 - np.maximum(extent[:2] / 2 + _PACKING_GAP, _SHELF_EDGE)
        # On a surface that is too small for that, only the middle may do.
        for offset in product(
            *(np.linspace(-s, s, int(s / _PACKING_STEP) + 2) for s in spare.clip(0))
        ):
            spot = top @ Pose.at((*offset, 0))
            needed = Box("", spot @ Pose.at(Z * extent[2] / 2), extent + 2 * _FINGER_ROOM * (1 - Z))
            if all(needed.gap_to(other) > 0 for other in others):
                found.append((np.hypot(*spot.position[:2]), spot, turn))
    return _spread(found, thing)


def _spread(found: Sequence[tuple[float, Pose, float]], thing: Box) -> list[Pose]:
    """Gives a box's poses at some of the places that were found, each a cost, a spot and a turn.
    They are the cheapest that lie well apart, and the box is either way round."""
    chosen: list[tuple[Pose, float]] = []
    for _, spot, turn in sorted(found, key=lambda each: each[0]):
        if all(turn != t or spot.distance_to(other) > 3 * _PACKING_STEP for other, t in chosen):
            chosen.append((spot, turn))
    return [p for spot, t in chosen[:_PLACES] for p in on_surface(spot, thing, [t, t + np.pi])]


def back_near(stood: Box, solids: Sequence[Box], within: float) -> list[Pose]:
    """Gives poses on what is now under the place where a box stood, up to some metres from it."""
    for drop in np.arange(0, _MAX_DROP, 0.02):
        lowered = stood.moved(Pose.at(-Z * drop))
        if under := [solid for solid in solids if bears(solid, lowered)]:
            break
    top = max((solid.top for solid in under), default=stood.bottom) if drop else stood.bottom
    pose = stood.pose.shifted(Z * (top - stood.bottom))
    ways = [rotation_about(Z * angle)[0] for angle in np.radians(np.arange(0, 360, 30))]
    rings = within * np.array([0.35, 0.7, 1])
    return [pose, *(pose.shifted(radius * way) for radius, way in product(rings, ways))]


def lies_within(thing: Box, interior: Box) -> bool:
    """Says whether a box is inside another, as seen from above."""
    corners = interior.pose.inverse().apply(thing.corners)
    return bool((np.abs(corners[:, :2]) <= interior.size[:2] / 2).all())
