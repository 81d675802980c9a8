"""Where an object may be set down on the way to its goal, to be taken with another grasp."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose, Z, rotation_about
from grasp_app.grasping.goals import lying_on, on_same_side
from grasp_app.grasping.spots import Table
from grasp_app.grasping.support import can_roll
from grasp_app.objects.catalogue import heading
from grasp_app.perception.estimates import Estimate

_ELBOW_ROOM = 0.05  # m more than usual about a stop, so that a hand can come there at a slant.
_YAWS = np.radians([0, 90, -90, 180, 45, -135, -45, 135])
_ASKEW = np.radians([0, 20, -20])  # From facing an arm just as the goal does.
_NEAREST, _APART = 50, 0.1  # Of so many spots about the middle, those so many metres apart.


def turned(pose: Pose, yaw: float) -> Pose:
    return pose.nudged(np.append(np.zeros(3), Z * yaw))


def is_reversed(one: Pose, other: Pose) -> bool:
    """Says whether two poses differ only by half a turn about the vertical."""
    return bool(np.allclose(turned(one, np.pi).rows, other.rows, atol=1e-3))


def on_each_side(
    table: Table, thing: Estimate, goal: Pose, others: Sequence[Estimate]
) -> Iterator[list[Pose]]:
    """Yields poses near the table's middle for each side that the object can rest on: first its
    present one, and then the goal's."""
    sides = [lying_on(down) for down in thing.known.spec.stands_on]
    yaws = heading(thing.pose) + thing.pose.step_to(goal)[5] / 2 + _YAWS
    tried: list[Pose] = []
    for side in (thing.pose, goal, *sides):
        lying = replace(thing, pose=side)
        # A can is never quite round. Laid down at any spin but its own, it rolls off.
        rolls_off = can_roll(lying) and side is not thing.pose
        if not rolls_off and not any(on_same_side(side, other) for other in tried):
            tried.append(side)
            yield list(islice(table.spots(lying, yaws, table.middle, _taken(others)), len(yaws)))


def facing(
    table: Table, at_goal: Estimate, shoulder: Array, others: Sequence[Estimate]
) -> list[Pose]:
    """Gives poses over the table that face an arm about as the goal does. An awkward grasp that
    reaches the goal is likely to reach some of them, by a turn of the arm's first joint."""

    def bearing(pose: Pose) -> float:
        x, y, _ = pose.position - shoulder
        return float(np.arctan2(y, x))

    places: list[Pose] = []
    spots = table.spots(at_goal, [heading(at_goal.pose)], table.middle, _taken(others))
    for spot in islice(spots, _NEAREST):
        places += [spot] * all(spot.distance_to(other) > _APART for other in places)
    return [
        turned(place, bearing(place) - bearing(at_goal.pose) + turn)
        for turn, place in product(_ASKEW, places)
    ]


def for_turning_over(
    table: Table, can: Estimate, others: Sequence[Estimate]
) -> Iterator[list[list[Pose]]]:
    """Yields, for each line along which a can may be tipped, its poses as it lies and as it then
    stands on its other end, about where it lay."""
    for yaw in _YAWS:
        tipped = Pose.at((0, 0, 0), rotation_about(Z * yaw)[1] * np.pi / 2)
        stages = (replace(can, pose=turn @ can.pose) for turn in (tipped, tipped @ tipped))
        yield [
            list(islice(table.spots(each, [heading(each.pose)], table.middle, _taken(others)), 2))
            for each in stages
        ]


def _taken(others: Sequence[Estimate]) -> list[Box]:
    return [other.box.grown(_ELBOW_ROOM) for other in others]
