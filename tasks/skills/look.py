"""Keeps the world state's objects up to date: surveys the table, and checks on single objects."""

from collections.abc import Sequence

import numpy as np

from grasp_app.boxes import UNKNOWN, Box, bears, unhidden
from grasp_app.errors import Reason, TaskError
from grasp_app.perception.constraints import rest_on, top_surface
from grasp_app.perception.detector import overlap
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.fusion import joined, shift
from grasp_app.robot.model import ArmModel
from tasks.skills import space
from tasks.skills.finding import detect, detect_again, from_wrist, refind
from tasks.station import Station

__all__ = ["from_wrist", "instances", "still_there", "survey"]

_SURFACE_ERROR = 0.0025  # m by which the calibration may have a surface's height wrong.
_MOVED, _TURNED = 0.012, np.radians(10)  # m and rad: more than two looks differ by.
_MOUNT_SLACK, _MOUNT_SLACK_DEG = 0.10, 10.0  # m and degrees: a tape measure does better.
_MAX_SINK = 0.04  # m below the table's top, at which objects show that the camera has moved.
SUNK = 0.02
"""An object that seems so many metres below the table's top has a wrong pose."""
_SAME_OBJECT = 0.15  # m within which an object of the same name is taken for the same one.
_WELL_SEEN = 0.7  # The share of an object in view at which the waist camera reliably finds it.


def survey(station: Station, remember: bool = False, only_printed: bool = False) -> list[Estimate]:
    """Finds the known objects and the free space in the waist camera's view, in the base frame.

    With `remember`, an object that it knew of and now misses is kept if it is hidden, or if a
    closer look still finds it. With `only_printed`, plain objects count as unknown things, since
    the networks can take any solid of one colour for one.
    """
    _doubt_mount(station)
    picture, rejections, found = detect(station, "waist", station.base_from_camera)
    found = [
        e
        for e in found
        if not (e.known.spec.plain and (only_printed or sinking(station, e) > _MAX_SINK))
    ]
    if station.hold:
        in_hand = station.hold.box.moved(station.controller.tool(station.hold.arm))
        found = [estimate for estimate in found if estimate.pose.distance_to(in_hand.pose) > 0.05]
    for old in station.objects if remember else ():
        if old.known.is_measured:  # The networks may take it for a mug, but it has been measured.
            found = [new for new in found if not (new.known.spec.kind and overlap(old, new))]
        if old.known.spec.kind and old.time > station.world.disturbed_at:
            found = [joined(old, new) if _is_of(new, old, station) else new for new in found]
        found += _still_likely(station, old, found)
    objects: list[Estimate] = []
    for estimate in sorted(found, key=lambda estimate: estimate.pose.position[2]):
        objects.append(settled(station, estimate, objects))
    if objects and np.median([sinking(station, each) for each in objects]) < SUNK / 2:
        # The camera is right, so one that is sunk in the table was too hidden to be posed.
        objects = [each for each in objects if sinking(station, each) < SUNK]
    station.world.saw_objects(objects, rejections)
    station.publish("objects", objects=[estimate.to_record() for estimate in objects])
    _doubt_heights(station)
    space.look_around(station, taken={"waist": picture})
    return objects


def once_more(station: Station, arm: ArmModel, thing: Estimate) -> Estimate | None:
    """Adds a wrist camera's detection to what is known of an object, if it finds it."""
    if seen := detect_again(station, arm, thing):
        others = [other for other in station.objects if other is not thing]
        station.world.saw_again(thing, seen := settled(station, seen, others))
    return seen


def say_what_is_seen(station: Station, found: Sequence[Estimate]) -> None:
    station.note("sees " + (", ".join(sorted(thing.name for thing in found)) or "nothing"))


def instances(station: Station, name: str, near: Sequence[float] | None = None) -> list[Estimate]:
    """Gives an object's copies from the last survey, surest first; or the one nearest an x, y."""
    found = sorted((e for e in station.objects if e.name == name), key=lambda e: -e.score)
    if not found:
        why = next((f": {r.reason}" for r in station.world.rejections if r.name == name), "")
        raise TaskError(Reason.NOT_DETECTED, f"The camera does not show the {name}{why}.")
    if near is None:
        return found
    return [min(found, key=lambda e: float(np.linalg.norm(e.pose.position[:2] - near[:2])))]


def same_as(station: Station, earlier: Estimate) -> Estimate:
    """Gives the known object that an earlier estimate was of, or raises TaskError."""
    nearby = [thing for thing in station.objects if is_same(thing, earlier, _SAME_OBJECT)]
    if not nearby:
        raise TaskError(Reason.TARGET_LOST, f"The {earlier.name} is no longer where it was.")
    return min(nearby, key=lambda estimate: estimate.pose.distance_to(earlier.pose))


def is_same(one: Estimate, other: Estimate, within: float) -> bool:
    is_alike = one.known is other.known if one.known.is_measured else one.name == other.name
    return is_alike and shift(one, other) < within


def has_moved(before: Estimate, after: Estimate) -> bool:
    """Says whether two estimates differ by more than the cameras' error."""
    return (
        before.pose.distance_to(after.pose) > _MOVED or before.pose.angle_to(after.pose) > _TURNED
    )


def settled(
    station: Station, estimate: Estimate, others: Sequence[Estimate], error: float = _SURFACE_ERROR
) -> Estimate:
    """Gives the estimate rested on one of the others, a surface or the table, if it could be."""
    solids = [*(other.box for other in others), *station.world.furniture]
    below = [box for box in solids if bears(box, estimate.box)]
    for surface in (*map(top_surface, below), station.world.base_from_table):
        if rested := rest_on(estimate, surface, error):
            return rested
    return estimate


def still_there(station: Station, target: Estimate) -> Estimate:
    """Gives an object as the waist camera has it now, in case someone has moved it."""
    others = [other for other in station.objects if other is not target]
    screens = station.body() + [other.box for other in others]
    if found := refind(station, "waist", [target], station.base_from_camera, screens):
        station.world.saw_again(target, now := settled(station, found, others))
        return now
    survey(station, remember=bool(station.hold))
    return same_as(station, target)


def check_on(station: Station, target: Estimate, planned: Estimate) -> tuple[Estimate, bool]:
    """Gives the best estimate of an object, and whether it has left where it was `planned` to be.

    The waist camera does not judge an object that is mostly hidden from it, nor a plain one, whose
    turn it cannot tell. A wrist camera finds those when it comes near.
    """
    if target.known.spec.plain or not waist_shows(station, target, station.body()):
        return target, False
    now = still_there(station, target)
    return now, has_moved(planned, now)


def waist_shows(station: Station, target: Estimate, arms: Sequence[Box] = ()) -> bool:
    """Says whether most of an object should be in the waist camera's view, past the `arms`."""
    camera_from_base = station.base_from_camera.inverse()
    points = (camera_from_base @ target.pose).apply(target.known.mesh.rough_hull)
    others = [o.box for o in station.objects if o is not target] + [*station.world.furniture, *arms]
    others += [box for box in station.world.unknown if box.name == UNKNOWN]
    shown = unhidden([box.moved(camera_from_base) for box in others], points)
    return bool((shown * station.lens("waist").sees(points)).mean() > _WELL_SEEN)


def _is_of(new: Estimate, old: Estimate, station: Station) -> bool:
    return new.name == old.name and replaces(new, old, station.objects)


def replaces(new: Estimate, old: Estimate, known: Sequence[Estimate]) -> bool:
    """Says whether a new estimate is of one `known` object, and not of a copy that stands close."""
    copies = (each for each in known if is_same(each, new, old.known.radius))
    return overlap(old, new) or min(copies, key=lambda each: shift(each, new), default=None) is old


def _still_likely(station: Station, old: Estimate, found: list[Estimate]) -> list[Estimate]:
    """Gives an object that the waist camera has missed, unless that shows it to be gone."""
    if any(replaces(new, old, station.objects) for new in found):
        return []
    base_from_camera = station.base_from_camera
    screens = [thing.box for thing in (*found, *station.objects) if not overlap(thing, old)]
    camera_from_base = base_from_camera.inverse()
    points = (camera_from_base @ old.pose).apply(old.known.mesh.rough_hull)
    shown = unhidden(
        [b.moved(camera_from_base) for b in (*screens, *station.world.furniture)], points
    )
    if (shown * station.lens("waist").sees(points)).mean() < _WELL_SEEN:
        return [old]
    if old.known.is_sized_by_sight and old.time > station.world.disturbed_at:
        return [old]  # It may be too small to find from here. The wrist checks before a grasp.
    again = refind(station, "waist", [old], base_from_camera, screens)
    return [old] if again and again.pose.distance_to(old.pose) < old.known.radius / 2 else []


def _doubt_mount(station: Station) -> None:
    rough = station.settings.workcell.camera.base_from_camera
    calibrated = station.base_from_camera
    distance, angle = rough.distance_to(calibrated), np.degrees(rough.angle_to(calibrated))
    if distance > _MOUNT_SLACK or angle > _MOUNT_SLACK_DEG:
        raise TaskError(
            Reason.BAD_CALIBRATION,
            f"The calibration puts the camera {distance * 100:.0f} cm and {angle:.0f}° from where "
            "`workcell.camera` says it is. Calibrate again, or correct the workcell.",
        )


def sinking(station: Station, thing: Estimate) -> float:
    """Gives how many metres of an object seem to be below the table's top."""
    return float(-thing.box.moved(station.world.base_from_table.inverse()).corners[:, 2].min())


def _doubt_heights(station: Station) -> None:
    sunk = [sinking(station, thing) for thing in station.objects]
    if sunk and np.median(sunk) > _MAX_SINK:
        raise TaskError(
            Reason.BAD_CALIBRATION,
            f"The objects appear {np.median(sunk) * 100:.0f} cm below the table's top, so the "
            "camera or the table has moved. Calibrate again.",
        )
