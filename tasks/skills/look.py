"""Finds objects with the waist camera, and checks on them with any camera."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from grasp_app.boxes import UNKNOWN, Box, bears, unhidden
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose, Y
from grasp_app.objects.catalogue import UP
from grasp_app.perception import shape
from grasp_app.perception.constraints import rest_on, top_surface
from grasp_app.perception.detector import overlap
from grasp_app.perception.estimates import Estimate, Rejection, with_size_error
from grasp_app.perception.instances import pivot
from grasp_app.perception.refiner import COARSE, FINE, MIDDLE, SEARCH, Fit, behind, refine
from grasp_app.perception.views import Picture
from grasp_app.record.events import Observation
from grasp_app.robot.interfaces import CameraName
from grasp_app.robot.model import ArmModel
from tasks.skills import space
from tasks.station import Station

MAX_SHIFT = 0.03
"""The two cameras' estimates of one thing are at most this many metres apart."""
SLIP = np.diag([0.004, 0.002, 0.004, *np.radians([2, 6, 2])]) ** 2
"""This is the covariance of a held object in the tool frame: mostly a swing about the pads."""

_SURFACE_ERROR = 0.0025  # m by which the calibration may have a surface's height wrong.
# The covariance between where the waist camera puts a thing, and where a hand finds it.
_ARM_ERROR = np.diag([0.007] * 3 + [np.radians(1.2)] * 3) ** 2
_MOVED, _TURNED = 0.012, np.radians(10)  # m and rad: more than two looks differ by.
_MOUNT_SLACK, _MOUNT_SLACK_DEG = 0.10, 10.0  # m and degrees: a tape measure does better.
_MAX_SINK = 0.04  # m below the table's top, at which objects show that the camera has moved.
_SUNK = 0.02  # m below it, at which one object's pose is wrong.
_LEVELS = (SEARCH, COARSE, MIDDLE, FINE)
# A fit under the first likeness is not of the object. One over the second needs no rival tried.
_MIN_LIKENESS, _CONVINCING = 0.5, 0.65
_SAME_OUTLINE = 0.65  # The share of pixels along a measured outline that agree. Chance gives half.
_NEAREST = 0.05  # m from a camera, nearer than which nothing is in focus.
_SAME_OBJECT = 0.15  # m within which an object of the same name is taken for the same one.
_SAME_PLACE = 0.015  # m within which it has not been moved either.
_WELL_SEEN = 0.7  # The share of an object in view at which the waist camera reliably finds it.
_UNSURE_TURN = np.radians(12)  # With a larger error, the refiner may not reach the true turn.
# The turns that are tried about a good guess, and with none, each within the refiner's reach.
_NARROW_FAN, _FAN = np.radians([0, -12, 12]), np.radians(np.arange(0, 360, 24))
_SWINGS = np.radians([0, *(sign * angle for angle in range(15, 106, 15) for sign in (1, -1))])
_BALANCED = 0.025  # m from under the pads, within which an object's weight does not swing it.


class NewObjectError(TaskError):
    """A wrist camera has found an object that a plan did not allow for."""


def survey(station: Station, remember: bool = False, only_printed: bool = False) -> list[Estimate]:
    """Finds the known objects and the free space in the waist camera's view, in the base frame.

    With `remember`, an object that it knew of and now misses is kept if it is hidden, or if a
    closer look still finds it. With `only_printed`, plain objects count as unknown things, since
    the networks can take any solid of one colour for one.
    """
    _doubt_mount(station)
    frame, rejections, found = _detect(station, "waist", station.base_from_camera)
    found = [
        e
        for e in found
        if not (e.known.spec.plain and (only_printed or _sinking(station, e) > _MAX_SINK))
    ]
    if station.hold:
        in_hand = station.hold.box.moved(station.controller.tool(station.hold.arm))
        found = [estimate for estimate in found if estimate.pose.distance_to(in_hand.pose) > 0.05]
    for old in station.objects if remember else ():
        if old.known.is_measured:  # The networks may take it for a mug, but it has been measured.
            found = [new for new in found if not (new.known.spec.kind and overlap(old, new))]
        found = [old if _knows_better(old, new) else new for new in found]
        found += _still_likely(station, old, found, frame.intrinsics)
    objects: list[Estimate] = []
    for estimate in sorted(found, key=lambda estimate: estimate.pose.position[2]):
        objects.append(settled(station, estimate, objects))
    if objects and np.median([_sinking(station, each) for each in objects]) < _SUNK / 2:
        # The camera is right, so one that is sunk in the table was too hidden to be posed.
        objects = [each for each in objects if _sinking(station, each) < _SUNK]
    station.world.saw_objects(objects, rejections)
    station.publish("objects", objects=[estimate.to_record() for estimate in objects])
    _doubt_heights(station)
    space.look_around(station, waist=frame)
    return objects


def search_for(station: Station, name: str) -> None:
    """Looks for an object from the wrists, behind things and outside the waist camera's view,
    unless it is known already. Whatever it finds joins the known objects."""
    if not station.may_move or any(thing.name == name for thing in station.objects):
        return
    with station.off_the_clock():
        for arm in space.search(station):
            if any(thing.name == name for thing in _add_new(station, arm, name)):
                break
        space.park_all(station)


def recognise(station: Station, arm: ArmModel) -> None:
    """Looks from a wrist for objects that the waist camera has missed, as in a crowd. It raises
    NewObjectError if it finds any, since they may upset a plan."""
    if found := _add_new(station, arm):
        raise NewObjectError(Reason.NO_PLAN, f"A {found[0].name} stands in the way.")


def _add_new(station: Station, arm: ArmModel, wanted: str | None = None) -> list[Estimate]:
    """Adds the objects that a wrist camera newly shows. A plain one counts only if it is `wanted`,
    since the networks can take any solid of one colour for one."""
    seen, new = _detect(station, arm.name, station.base_from_wrist_camera(arm))[2], []
    for each in sorted(seen, key=lambda each: each.pose.position[2]):
        is_sure = each.name == wanted or not each.known.spec.plain
        is_new = not any(_collide(each, other) for other in station.objects)
        if is_sure and is_new and _sinking(station, each) < _SUNK:
            new.append(settled(station, each, station.objects))
            station.world.found(new[-1])
            station.note(f"finds the {each.name} from the {arm.name} wrist")
    if new:
        space.look_around(station, [arm.name])
    return new


def _collide(one: Estimate, other: Estimate) -> bool:
    """Says whether two estimates claim the same space, and so cannot both be right."""
    return overlap(one, other) or is_same(one, other, min(one.known.size) / 2)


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
    if found := _refind(station, "waist", [target], station.base_from_camera, screens):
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


def in_hand(station: Station) -> None:
    """Corrects for how the held object really sits in the hand, if the wrist camera can tell.

    Its weight can swing it about the pads, so other swings are tried if it is not where it was.
    """
    hold = station.held
    tool, pads = station.controller.tool(hold.arm), Pose.at(hold.arm.gripper.pad_centre)
    hangs_straight = tool.rotation[2, 2] < -0.9 and abs(hold.in_tool.pose.position[0]) < _BALANCED
    if hold.in_tool.known.is_measured or (hold.in_tool.known.spec.plain and hangs_straight):
        return  # So near, an outline alone says less about its tilt than the grasp does.
    swings = (pads @ Pose.at((0, 0, 0), Y * angle) @ pads.inverse() for angle in _SWINGS)
    guesses = [replace(hold.in_tool.moved(swing), covariance=SLIP).moved(tool) for swing in swings]
    if found := _from_wrist(station, hold.arm, guesses):
        station.world.saw_in_hand(found.moved(tool.inverse()))


def waist_shows(station: Station, target: Estimate, arms: Sequence[Box] = ()) -> bool:
    """Says whether most of an object should be in the waist camera's view, past the `arms`."""
    camera_from_base = station.base_from_camera.inverse()
    points = (camera_from_base @ target.pose).apply(target.known.mesh.rough_hull)
    others = [o.box for o in station.objects if o is not target] + [*station.world.furniture, *arms]
    others += [box for box in station.world.unknown if box.name == UNKNOWN]
    shown = unhidden([box.moved(camera_from_base) for box in others], points)
    return bool((shown * station.picture("waist").intrinsics.sees(points)).mean() > _WELL_SEEN)


def from_wrist(station: Station, arm: ArmModel, target: Estimate) -> Estimate | None:
    """Gives an object as the wrist camera finds it, if it does.

    The pose includes the arm's own error, so the hand finds it there.
    """
    guesses = [replace(target, covariance=target.covariance + _ARM_ERROR)]
    if is_unsure := target.turn_error > _UNSURE_TURN:  # From above, its direction is plain.
        # A handle is so little of an outline that the networks tell it far better.
        seen, middle = _detect_from_wrist(station, arm, target), Pose.at(pivot(target.known))
        angles = target.pose.step_to(seen.pose)[5] + _NARROW_FAN if seen else _FAN
        turns = (middle @ Pose.at((0, 0, 0), UP * angle) @ middle.inverse() for angle in angles)
        guesses = [replace(guesses[0], pose=target.pose @ turn) for turn in turns]
    return _from_wrist(station, arm, guesses, target, try_all=is_unsure)


def remeasure(station: Station, arm: ArmModel, target: Estimate) -> Estimate | None:
    """Detects an object afresh from the wrist, if its model may be too rough to refine: a mug,
    a mouse or a stapler of another size, or an added object with a blurred print."""
    is_rough = target.known.spec.kind or target.known.folder
    seen = _detect_from_wrist(station, arm, target) if is_rough else None
    return seen if seen and seen.pose.angle_to(target.pose) < 2 * _UNSURE_TURN else None


def _detect_from_wrist(station: Station, arm: ArmModel, target: Estimate) -> Estimate | None:
    found = _detect(station, arm.name, station.base_from_wrist_camera(arm))[2]
    return next((e for e in found if e.name == target.name and shift(target, e) < MAX_SHIFT), None)


def _from_wrist(
    station: Station,
    arm: ArmModel,
    guesses: Sequence[Estimate],
    same: Estimate | None = None,
    try_all: bool = False,
) -> Estimate | None:
    """Gives the best of several guesses at one object, as the wrist camera refines them.

    `same` is its entry among the objects.
    """
    screens = station.fingers(arm) + [other.box for other in station.objects if other is not same]
    return _refind(
        station, arm.name, guesses, station.base_from_wrist_camera(arm), screens, try_all
    )


def shift(before: Estimate, after: Estimate) -> float:
    """Gives how far an object has moved, not counting a mug's handle swinging round."""
    a, b = (each.pose.apply(pivot(each.known)) for each in (before, after))
    return float(np.linalg.norm(a - b))


def _detect(
    station: Station, camera: CameraName, base_from_camera: Pose
) -> tuple[Frame, list[Rejection], list[Estimate]]:
    frame = space.waist_picture(station) if camera == "waist" else station.picture(camera)
    camera_from_table = base_from_camera.inverse() @ station.world.base_from_table
    detection = station.compute(
        "detect", lambda: station.detector.examine(frame, camera_from_table)
    )
    station.emit(
        Observation(station.now(), camera, frame, detection.estimates, True, camera_from_table)
    )
    return frame, detection.rejections, [e.moved(base_from_camera) for e in detection.estimates]


def _knows_better(old: Estimate, new: Estimate) -> bool:
    """Says whether an old estimate has a turn that the new picture cannot tell, nor dispute."""
    is_surer = old.turn_error < _UNSURE_TURN < new.turn_error
    return bool(old.name == new.name and is_surer and shift(old, new) < _SAME_PLACE)


def _still_likely(
    station: Station, old: Estimate, found: list[Estimate], lens: Intrinsics
) -> list[Estimate]:
    """Gives an object that the waist camera has missed, unless that shows it to be gone."""
    if any(overlap(old, new) or is_same(old, new, old.known.radius) for new in found):
        return []
    base_from_camera = station.base_from_camera
    screens = [thing.box for thing in (*found, *station.objects) if not overlap(thing, old)]
    camera_from_base = base_from_camera.inverse()
    points = (camera_from_base @ old.pose).apply(old.known.mesh.rough_hull)
    shown = unhidden(
        [b.moved(camera_from_base) for b in (*screens, *station.world.furniture)], points
    )
    if (shown * lens.sees(points)).mean() < _WELL_SEEN:
        return [old]
    if old.known.is_measured and old.time > station.world.disturbed_at:
        return [old]  # Its outline is checked from the wrist before a grasp.
    again = _refind(station, "waist", [old], base_from_camera, screens)
    return [old] if again and again.pose.distance_to(old.pose) < old.known.radius / 2 else []


def _refind(
    station: Station,
    camera: CameraName,
    guesses: Sequence[Estimate],
    base_from_camera: Pose,
    screens: list[Box],
    try_all: bool = False,
) -> Estimate | None:
    frame, camera_from_base = station.picture(camera), base_from_camera.inverse()
    picture, known = Picture(frame), guesses[0].known
    if known.is_measured:
        return _by_outline(station, camera, frame, guesses[0])
    screens = [box.moved(camera_from_base) for box in screens]

    def fit_from(start: Estimate) -> Fit:
        # A wrist camera sees little but one face, and needs what is known. The waist camera must
        # notice change.
        prior = None if camera == "waist" else start.covariance
        return refine(
            picture, known, start.pose, _LEVELS, behind(screens, known, start.pose), prior
        )

    fits = []
    for guess in guesses:
        if (start := guess.moved(camera_from_base)).pose.position[2] > _NEAREST:
            fits.append(station.compute("refine", partial(fit_from, start)))
            if fits[-1].likeness > _CONVINCING and not try_all:
                break
    fit = max(fits, key=lambda fit: fit.likeness, default=None)
    if fit is None or fit.likeness < _MIN_LIKENESS:
        station.emit(Observation(station.now(), camera, frame, []))
        return None
    pose = fit.camera_from_object
    found = Estimate(known, pose, with_size_error(fit.covariance, pose), fit.likeness, frame.time)
    station.emit(Observation(station.now(), camera, frame, [found]))
    return found.moved(base_from_camera)


def _by_outline(
    station: Station, camera: CameraName, frame: Frame, thing: Estimate
) -> Estimate | None:
    view = space.silhouettes(station, camera, frame, without=thing.known)
    found = station.compute("refine", partial(shape.refind, view, thing))
    found = found if found and found.score > _SAME_OUTLINE else None
    seen = [found.moved(view.base_from_camera.inverse())] if found else []
    station.emit(Observation(station.now(), camera, frame, seen))
    return found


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


def _sinking(station: Station, thing: Estimate) -> float:
    """Gives how many metres of an object seem to be below the table's top."""
    return float(-thing.box.moved(station.world.base_from_table.inverse()).corners[:, 2].min())


def _doubt_heights(station: Station) -> None:
    sunk = [_sinking(station, thing) for thing in station.objects]
    if sunk and np.median(sunk) > _MAX_SINK:
        raise TaskError(
            Reason.BAD_CALIBRATION,
            f"The objects appear {np.median(sunk) * 100:.0f} cm below the table's top, so the "
            "camera or the table has moved. Calibrate again.",
        )
