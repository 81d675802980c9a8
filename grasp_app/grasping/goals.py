"""Where an object is to be put, as a user states it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from grasp_app.errors import InputError, unknown_name
from grasp_app.geometry import Array, Pose, X, Y, Z, rotation_between
from grasp_app.objects.catalogue import find_object, heading, known_objects
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.plug_in import checked_pose
from grasp_app.settings.workcell import Workcell

Side = Literal["bottom", "top", "front", "back", "left", "right"]
DOWN: dict[Side, Array] = {"bottom": Y, "top": -Y, "front": Z, "back": -Z, "left": -X, "right": X}
"""This direction of an object's frame points down when it rests on that side."""
SAME_SIDE = np.cos(np.radians(30))
"""Two poses rest on the same side if the cosine between their ups is more than this."""


@dataclass(frozen=True, kw_only=True)
class Resting:
    rests_on: Side | None = None
    """The object is to end on this side. With None, it stays on the one that it lies on."""


@dataclass(frozen=True)
class OnTable(Resting):
    x: float
    y: float
    yaw: float | None = None
    """This is in radians. With None, the object keeps its own, or has any if it is tipped."""


@dataclass(frozen=True)
class Onto(Resting):
    """The goal of standing centred on another object's top face, long side along long side."""

    name: str
    near: tuple[float, float] | None = None
    """Of several copies, the one nearest to this x and y is meant."""


@dataclass(frozen=True)
class OnSurface(Resting):
    """The goal of standing anywhere on a surface of the workcell, such as a shelf."""

    name: str


@dataclass(frozen=True)
class Into(Resting):
    """The goal of lying in a bin of the workcell."""

    name: str
    packed: bool = False
    """It is put to one side, to leave room for more. Otherwise the middle comes first."""


Goal = OnTable | Onto | OnSurface | Into | Pose


def stood_up(goal: Goal) -> Goal:
    """Gives the same goal, for an object that is to end standing."""
    if isinstance(goal, Pose):
        raise InputError("A pose already says which way up the object ends. Leave out `upright`.")
    return replace(goal, rests_on="bottom")


def keeping_stance(goal: Goal, way: Sequence[Pose]) -> Goal:
    """Gives a goal that states the yaw and the side which the object is to keep, since a regrasp
    may change them. `way` has its pose now, and after each planned move."""
    if isinstance(goal, Pose) or goal.rests_on:
        return goal
    start = way[0]
    if any(not on_same_side(start, stop) for stop in way[1:-1]):
        return way[-1] if isinstance(goal, OnTable) else replace(goal, rests_on=side_under(start))
    if isinstance(goal, OnTable) and goal.yaw is None:
        return replace(goal, yaw=heading(start))
    return goal


def side_under(pose: Pose) -> Side:
    """Gives the side of an object that is nearest to facing down."""
    return max(DOWN, key=lambda side: float(-pose.rotation[2] @ DOWN[side]))


def on_same_side(one: Pose, other: Pose) -> bool:
    return bool(one.rotation[2] @ other.rotation[2] > SAME_SIDE)


def lying_on(down: ArrayLike) -> Pose:
    """Gives the turn after which this direction of an object's frame points down."""
    return Pose(rotation_between(np.array(down), -Z))


def goal_from(
    workcell: Workcell, to: Sequence[float] | None, yaw_deg: float | None,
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
        return onto_named(workcell, onto)
    return None if pose is None else checked_pose(pose, "`pose`")


def onto_named(workcell: Workcell, name: str) -> OnSurface | Onto:
    """Gives the goal of standing on a surface or an object that a user names."""
    if name in workcell.surfaces:
        return OnSurface(name)
    try:
        return Onto(find_object(name).name)
    except InputError:
        names = [*workcell.surfaces, *known_objects()]
        hint = "Surfaces go in `workcell.surfaces`."
        raise InputError(f"{unknown_name('surface or object', name, names)} {hint}") from None


def into_bin(workcell: Workcell, name: str) -> Into:
    """Gives the goal of lying in a bin that a user names, or raises InputError."""
    if name not in workcell.bins:
        raise InputError(f"{unknown_name('bin', name, workcell.bins)} Bins go in `workcell.bins`.")
    return Into(name)


def are_numbers(values: ArrayLike, shape: tuple[int, ...]) -> bool:
    """Says whether what a user gave is finite numbers, in an array of this shape."""
    array = np.asarray(values)
    return array.shape == shape and array.dtype.kind in "iuf" and bool(np.isfinite(array).all())
