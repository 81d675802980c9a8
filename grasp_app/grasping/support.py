"""Says whether an object has room where it is to be set down, and whether it would stay there."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from grasp_app.boxes import Box, bears
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z, unit
from grasp_app.jit import compiled
from grasp_app.objects.catalogue import KnownObject, standing_hull
from grasp_app.perception.constraints import top_surface
from grasp_app.perception.estimates import Estimate

ELBOW_ROOM = 0.006
"""A thing is set down this many metres from a neighbour's outline, for the error of a placement and
of the cameras. With less, it has to be lowered by feel."""
BACK = 0.011
"""A thing that was taken away goes back to within so many metres of where it stood."""
_EDGE = 0.04  # m from its centre to the edge of what was measured with a tape, such as the table.
_OBJECT_EDGE = 0.018  # The same on another object, whose pose the camera gives.
_TOUCHING = 0.025  # m between its underside and a surface that is meant to carry it.
_FLAT, _FOOT = 0.005, 0.008  # m within which points count as a top, and as an underside.
_SNUG = 0.002  # m from a neighbour's outline, where the object has stood before and so fits.
_APART = 0.03  # m between two boxes, beyond which their outlines need no closer look.
_CORE = 0.3  # Of an object's size. Its outer part may overlap what another look would free.


def free_poses(
    thing: Estimate, poses: Sequence[Pose],
    fixed: Sequence[Box], others: Sequence[Estimate], unknown: Sequence[Box],
    taken: Sequence[Estimate] = (),
) -> list[Pose]:  # fmt: skip
    """Gives those poses at which an object has room and would stay put, or raises TaskError. If
    none has the usual room, it may fit snugly where one like it has been `taken` from."""
    rooms, why = dict[Pose, float](), ""
    for pose in poses:
        there = replace(thing, pose=pose)
        box, gaps = there.box, [clearance(there, other) for other in others]
        foot = Box("", pose.shifted(Z * (box.bottom - pose.position[2])), _CORE * box.size)
        is_back = any(t.name == thing.name and t.pose.distance_to(pose) < 1.1 * BACK for t in taken)
        needed = _SNUG if is_back else ELBOW_ROOM
        blockers = [b for b in fixed if b.gap_to(box) < 0 and not bears(b, box)]
        blockers += [other.box for other, gap in zip(others, gaps, strict=True) if gap < needed]
        if blockers := blockers or [b for b in unknown if b.gap_to(foot) < 0]:
            why = why or f"The {blockers[0].name} is in the way at the goal."
        elif fall := why_it_would_fall(there, fixed, others):
            why = why or f"The {thing.name} would not stay at the goal: {fall}."
        else:
            rooms[pose] = min([*gaps, ELBOW_ROOM])
    if not rooms:
        raise TaskError(Reason.GOAL_BLOCKED, why)
    roomy = [pose for pose, room in rooms.items() if room == ELBOW_ROOM]
    return roomy or sorted(rooms, key=lambda pose: -rooms[pose])


def clearance(thing: Estimate, other: Estimate) -> float:
    """Gives the metres between two objects' outlines as seen from above, which is negative if they
    overlap. It is infinite if the first stands on the other, or on something as tall."""
    if (apart := thing.box.gap_to(other.box)) > _APART:
        return apart
    if bears(other.box, thing.box) or other.box.top < thing.box.bottom + _FLAT:
        return np.inf
    a, b = outline(thing), outline(other)
    return float(max(_beyond_an_edge(a, b), _beyond_an_edge(b, a)))


@compiled
def _beyond_an_edge(convex: Array, points: Array) -> float:
    """Gives the furthest that all the points are outside one edge of an anticlockwise outline."""
    furthest = -np.inf
    for i in range(len(convex)):
        x, y = convex[i]
        dx, dy = x - convex[i - 1, 0], y - convex[i - 1, 1]
        nearest = np.inf
        for k in range(len(points)):
            nearest = min(nearest, (points[k, 0] - x) * dy - (points[k, 1] - y) * dx)
        furthest = max(furthest, nearest / np.hypot(dx, dy))
    return furthest


def outline(thing: Estimate) -> Array:
    """Gives the (N, 2) corners of an object's convex outline from above, anticlockwise."""
    rows = tuple(thing.pose.rotation[:2].ravel().tolist())
    return np.asarray(_turned_outline(thing.known, rows) + thing.pose.position[:2])


@lru_cache(256)
def _turned_outline(known: KnownObject, rows: tuple[float, ...]) -> Array:
    points = known.mesh.hull @ np.reshape(rows, (2, 3)).T
    return np.asarray(
        points[cv2.convexHull(points.astype("f4"), returnPoints=False).ravel().astype(int)]
    )


def can_roll(thing: Estimate) -> bool:
    """Says whether an object lies on a round side."""
    return any(rise < 0.5 for rise in _round_axes(thing))


def is_round(thing: Estimate) -> bool:
    """Says whether an object is round as seen from above."""
    return any(rise > 0.5 for rise in _round_axes(thing))


def _round_axes(thing: Estimate) -> list[float]:
    """Gives how steep each axis is about which an object is round, from 0 (level) to 1."""
    axes = [unit(each.axis) for each in thing.known.spec.symmetries if each.is_round]
    return [abs(thing.pose.rotation[2] @ axis) for axis in axes]


def why_it_would_fall(
    thing: Estimate, fixed: Sequence[Box], others: Sequence[Estimate]
) -> str | None:
    """Says why an object would fall, or None if a box or another object safely carries it."""
    hull = thing.pose.apply(standing_hull(thing.known.mesh))
    supports = [(box, box.corners, _EDGE) for box in fixed] + [
        (other.box, other.pose.apply(other.known.mesh.dense_points[::4]), _OBJECT_EDGE)
        for other in others
        if other.box.gap_to(thing.box) < _TOUCHING
    ]
    why = "nothing is under it"
    for box, points, margin in supports:
        top_from_base = top_surface(box).inverse()
        underside, top = top_from_base.apply(hull), top_from_base.apply(points)
        if abs(underside[:, 2].min()) > _TOUCHING:
            continue
        plumb = _plumb(top_from_base, thing.pose.position)
        inside = _depth_in(top[top[:, 2] > top[:, 2].max() - _FLAT], plumb)
        if inside >= margin:
            foot = underside[underside[:, 2] < underside[:, 2].min() + _FOOT]
            return None if _depth_in(foot, plumb) > 0 else "it would topple"
        if inside > -thing.known.radius:
            why = (
                f"its middle must be {margin * 1000:.0f} mm inside the edge of the {box.name}'s top"
            )
    return why


def _plumb(surface_from_base: Pose, centre: Array) -> Array:
    """Gives where the vertical through a point meets the surface."""
    point, up = surface_from_base.apply(centre), surface_from_base.rotation @ Z
    return np.asarray((point - up * point[2] / up[2])[:2])


def _depth_in(points: Array, spot: Array) -> float:
    """Gives how far a spot is inside the points' outline from above, negative if outside."""
    outline = cv2.convexHull(points[:, :2].astype(np.float32) * 1000)
    return cv2.pointPolygonTest(outline, (spot * 1000).tolist(), True) / 1000
