"""Tables on which one pick and place is not enough: crowds, things lying down, shelves and kits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from grasp_app.files.documents import PoseSection
from grasp_app.geometry import Pose, Y, Z, rotation_about, rotation_between
from grasp_app.grasping.goals import DOWN, Side
from grasp_app.grasping.support import clearance
from grasp_app.objects.catalogue import find_object, heading, standing_hull, upright
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import MIN_CLEARANCE, MIN_SQUEEZE, Gripper
from grasp_app.settings.layers import Settings
from grasp_app.settings.workcell import Bin, Solid
from sim.scene import Scene, SceneObject

_CANS, _TALL = ("soup", "meat"), ("sugar", "mustard")
_WIDEST_GAP = 0.01  # m between neighbours in a crowd.
_CROWD_AREA = (
    (0.53, -0.12),
    (0.78, 0.24),
)  # The lowest and highest x and y, for a crowd on the left.
_LYING: dict[str, tuple[Side, ...]] = {
    "cracker": ("left", "right", "top", "back"),
    "sugar": ("left", "right", "top", "back"),
    "soup": ("left", "front", "top"),
    "mustard": ("front", "back"),
    "meat": ("left", "right", "top", "front"),
}
"""Each object stays put on these sides, besides its bottom."""


def crowd(target: str, count: int, is_stacked: bool, side: int, rng: np.random.Generator) -> Scene:
    """Lays an object amid others, each 0 to 10 mm from the last, on one side of the table.

    The first three stand against the object itself. With `is_stacked`, one stands on a can.
    """
    names = [name for name in (*_CANS, *_CANS, *_TALL) if name != target]
    things = [_standing(target, (0.64, side * 0.08), rng.uniform(-np.pi, np.pi))]
    while len(things) < count - is_stacked:
        beside = things[0] if len(things) < 4 else things[rng.integers(len(things))]
        # Half are square to their neighbour, as things from a shelf or a box are.
        is_square = rng.random() < 0.5
        yaw, bearing = heading(beside.pose) + (
            rng.integers(4, size=2) * np.pi / 2 if is_square else rng.uniform(0, 7, 2)
        )
        way, gap = rotation_about(Z * bearing)[:, 0], rng.uniform(0, _WIDEST_GAP)
        new = _standing(str(rng.choice(names)), beside.pose.position[:2].tolist(), yaw)
        while min(_gap(new, other) for other in things) < gap:
            new = replace(new, pose=new.pose.shifted(0.001 * way))
        x, y = new.pose.position[:2] * (1, side)
        (left, near), (right, far) = _CROWD_AREA
        things += [new] * bool(left < x < right and near < y < far)
    entries = [
        SceneObject(name=t.name, xy=tuple(t.pose.position[:2]), yaw_deg=np.degrees(heading(t.pose)))
        for t in things
    ]
    if not is_stacked:
        return Scene(objects=entries)
    for under, name in product(entries, (name for name in _CANS if name != target)):
        assert under.xy
        top = _standing(name, under.xy, np.radians(under.yaw_deg))
        rest = [thing for thing, entry in zip(things, entries, strict=True) if entry is not under]
        taller = [thing for thing in rest if thing.box.top >= find_object(under.name).size @ Y]
        if under.name in _CANS and all(_gap(top, other) > 0 for other in taller):
            return Scene(
                objects=[*entries, under.model_copy(update={"name": name, "on": under.name})]
            )
    return crowd(target, count, is_stacked, side, rng)  # No can has room over it.


def lying_objects(settings: Settings) -> Iterator[tuple[str, Side, bool]]:
    """Yields each object and side that it can lie on, and whether some hand then spans it."""
    grippers = [Gripper.of(settings.robot, arm) for arm in settings.robot.arms]
    for name, sides in _LYING.items():
        for side in sides:
            widths = find_object(name).size[DOWN[side] == 0]
            spans = (
                hand.closed_gap + MIN_SQUEEZE <= width <= hand.open_gap - 2 * MIN_CLEARANCE
                for hand, width in product(grippers, widths)
            )
            yield name, side, any(spans)


def lying(name: str, side: Side, settings: Settings, rng: np.random.Generator) -> Scene:
    """Lays one object on a side, anywhere in reach and at any yaw."""
    x, y, yaw = rng.uniform((0.56, -0.18, -np.pi), (0.7, 0.18, np.pi))
    pose = Pose(rotation_about(Z * yaw) @ rotation_between(DOWN[side], -Z))
    depth = pose.apply(standing_hull(find_object(name).mesh))[:, 2].min()
    # A scene lifts a thing out of the table, but lets one fall that starts above it.
    pose = pose.shifted((x, y, settings.workcell.table.height - depth - 0.009))
    return Scene(objects=[SceneObject(name=name, pose=PoseSection.of(pose))])


def with_shelf(name: str, has_board: bool, settings: Settings, rng: np.random.Generator) -> Scene:
    """Lays one object, and a shelf to its side. A board may leave 12 to 16 cm over the object."""
    side, floor = rng.choice([-1, 1]), settings.workcell.table.height
    x, y, height, spare = rng.uniform((0.76, 0.2, 0.08, 0.12), (0.8, 0.26, 0.14, 0.16))
    surfaces = {"shelf": Solid(centre=(x, side * y, floor + height / 2), size=(0.22, 0.34, height))}
    if has_board:
        level = floor + height + find_object(name).size @ Y + spare
        surfaces["board"] = Solid(centre=(x, side * y, level + 0.01), size=(0.22, 0.34, 0.02))
    x, y, yaw_deg = rng.uniform((0.58, 0.08, -180), (0.7, 0.2, 180))
    thing = SceneObject(name=name, xy=(x, -side * y), yaw_deg=yaw_deg)
    return Scene(objects=[thing], surfaces=surfaces)


def with_tray(names: Sequence[str], rng: np.random.Generator) -> Scene:
    """Lays four objects in two rows, beside a tray."""
    places = np.array([(0.56, -0.02), (0.57, -0.2), (0.72, 0.0), (0.72, -0.19)])
    places += rng.uniform(-0.012, 0.012, places.shape)
    # The tall ones stand at the back, so that the camera shows all four.
    by_height = sorted(names, key=lambda name: find_object(name).size @ Y)
    things = [
        SceneObject(name=name, xy=tuple(xy), yaw_deg=rng.uniform(-180, 180))
        for name, xy in zip(by_height, places, strict=True)
    ]
    return Scene(objects=things, bins={"tray": Bin(xy=(0.62, 0.27), size=(0.28, 0.32, 0.04))})


def _gap(one: Estimate, other: Estimate) -> float:
    """Gives the gap between two outlines, but no room to boxes that a scene would refuse."""
    return min(clearance(one, other), one.box.gap_to(other.box) + 0.017)


def _standing(name: str, xy: Sequence[float], yaw: float) -> Estimate:
    known = find_object(name)
    return Estimate(known, upright((*xy, known.size[1] / 2), yaw), np.zeros((6, 6)), 1)
