"""Finding things with the waist camera, and checking on them with either camera."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from grasp_app.boxes import UNKNOWN, Box, bears, unhidden
from grasp_app.cameras.frames import Frame
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import UP
from grasp_app.perception.constraints import rest_on, top_surface
from grasp_app.perception.detector import overlap
from grasp_app.perception.estimates import Estimate, Rejection, with_size_error
from grasp_app.perception.instances import pivot
from grasp_app.perception.refiner import COARSE, FINE, MIDDLE, SEARCH, Fit, behind, refine
from grasp_app.perception.views import Picture
from grasp_app.record.events import Observation
from grasp_app.robot.arms import ArmModel
from grasp_app.robot.interfaces import CameraName
from tasks.skills import space
from tasks.station import Station

_SURFACE_ERROR = 0.0025
_ARM_ERROR = np.diag([0.007] * 3 + [np.radians(1.2)] * 3) ** 2
"""Between where the waist camera puts a thing and where a hand finds it."""
_MOUNT_SLACK, _MOUNT_SLACK_DEG = 0.10, 10.0
_MAX_SINK = 0.04
_LEVELS = (SEARCH, COARSE, MIDDLE, FINE)
_MIN_LIKENESS, _CONVINCING = 0.5, 0.65
_NEAREST = 0.05
_SAME_OBJECT = 0.15
_WELL_SEEN = 0.7
_UNSURE_TURN, _FAN = np.radians(12), np.radians(np.arange(0, 360, 24))
_NARROW_FAN = np.radians([0, -12, 12])
_SAME_PLACE = 0.015
MAX_SHIFT = 0.03
"""Between the two cameras' estimates of one thing."""


def survey(station: Station, remember: bool = False) -> list[Estimate]:
    """Finds everything in the waist camera's view, in the base frame. If it is to `remember`, a
    thing that it knew of and misses now is kept where it is hidden, or still seems to be."""
    _doubt_mount(station)
    frame, rejections, found = _detect(station, "waist", station.calibration.base_from_camera.pose)
    if station.hold:
        in_hand = station.hold.box.moved(station.controller.tool(station.hold.arm))
        found = [estimate for estimate in found if estimate.pose.distance_to(in_hand.pose) > 0.05]
    for old in station.objects if remember else ():
        found = [old if _knows_better(old, new) else new for new in found]
        found += _still_likely(station, old, found)
    station.objects, station.rejections, station.seen_at = [], rejections, frame.time
    for estimate in sorted(found, key=lambda estimate: estimate.pose.position[2]):
        station.objects.append(settled(station, estimate))
    station.tell("objects", objects=[estimate.to_record() for estimate in station.objects])
    _doubt_heights(station)
    space.look_around(station, waist=frame)
    return station.objects


def instances(station: Station, name: str, near: Sequence[float] | None = None) -> list[Estimate]:
    """Of one object, from the last survey: the surest first, or only the nearest to an x and y."""
    found = sorted((e for e in station.objects if e.name == name), key=lambda e: -e.score)
    if not found:
        why = next((f": {r.reason}" for r in station.rejections if r.name == name), "")
        raise TaskError(Reason.NOT_DETECTED, f"The camera does not show the {name}{why}.")
    if near is None:
        return found
    return [min(found, key=lambda e: float(np.linalg.norm(e.pose.position[:2] - near[:2])))]


def settled(station: Station, estimate: Estimate, error: float = _SURFACE_ERROR) -> Estimate:
    """Rested on the table or on another object, where it could be."""
    below = [other.box for other in station.objects if bears(other.box, estimate.box)]
    for surface in (*map(top_surface, below), station.controller.base_from_table):
        if rested := rest_on(estimate, surface, error):
            return rested
    return estimate


def still_there(station: Station, target: Estimate) -> Estimate:
    """Where the waist camera has it now, in case someone moved it."""
    base_from_camera = station.calibration.base_from_camera.pose
    screens = [
        box for arm in station.controller.arms.values() for box in station.controller.boxes(arm)
    ]
    screens += [other.box for other in station.objects if other is not target]
    if found := _refind(station, "waist", [target], base_from_camera, screens):
        station.update(target, now := settled(station, found))
        return now
    survey(station)
    nearby = [
        e
        for e in station.objects
        if e.name == target.name and e.pose.distance_to(target.pose) < _SAME_OBJECT
    ]
    if not nearby:
        raise TaskError(Reason.TARGET_LOST, f"The {target.name} is no longer where it was.")
    return min(nearby, key=lambda estimate: estimate.pose.distance_to(target.pose))


def waist_shows(station: Station, target: Estimate) -> bool:
    """Whether most of it should be in the waist camera's view, once the arms are out of the way."""
    camera_from_base = station.calibration.base_from_camera.pose.inverse()
    points = (camera_from_base @ target.pose).apply(target.known.mesh.rough_hull)
    others = [o.box for o in station.objects if o is not target] + station.controller.fixed[2:]
    others += [box for box in station.clutter if box.name == UNKNOWN]
    shown = unhidden([box.moved(camera_from_base) for box in others], points)
    return bool((shown * station.picture("waist").intrinsics.sees(points)).mean() > _WELL_SEEN)


def from_wrist(station: Station, arm: ArmModel, target: Estimate) -> Estimate | None:
    """Where the wrist camera has it.

    That includes the arm's own error, so the hand finds it there.
    """
    guesses = [replace(target, covariance=target.covariance + _ARM_ERROR)]
    if is_unsure := target.turn_error > _UNSURE_TURN:  # From above, its direction is plain.
        # A handle is so little of an outline that the networks tell it far better.
        seen, middle = _detect_from_wrist(station, arm, target), Pose.at(pivot(target.known))
        angles = target.pose.step_to(seen.pose)[5] + _NARROW_FAN if seen else _FAN
        turns = (middle @ Pose.at((0, 0, 0), UP * angle) @ middle.inverse() for angle in angles)
        guesses = [replace(guesses[0], pose=target.pose @ turn) for turn in turns]
    return among(station, arm, guesses, target, try_all=is_unsure)


def remeasure(station: Station, arm: ArmModel, target: Estimate) -> Estimate | None:
    """A mug, mouse or stapler that was half hidden may be of another size than it seemed."""
    seen = _detect_from_wrist(station, arm, target) if target.known.spec.kind else None
    return seen if seen and seen.pose.angle_to(target.pose) < 2 * _UNSURE_TURN else None


def _detect_from_wrist(station: Station, arm: ArmModel, target: Estimate) -> Estimate | None:
    found = _detect(station, arm.name, station.base_from_wrist_camera(arm))[2]
    return next((e for e in found if e.name == target.name and shift(target, e) < MAX_SHIFT), None)


def among(
    station: Station,
    arm: ArmModel,
    guesses: Sequence[Estimate],
    same: Estimate | None = None,
    try_all: bool = False,
) -> Estimate | None:
    """The best of several guesses at one object, by the wrist camera.

    `same` is its entry among the objects.
    """
    screens = station.fingers(arm) + [other.box for other in station.objects if other is not same]
    return _refind(
        station, arm.name, guesses, station.base_from_wrist_camera(arm), screens, try_all
    )


def shift(before: Estimate, after: Estimate) -> float:
    """How far it has moved, not counting a mug's handle swinging round."""
    a, b = (each.pose.apply(pivot(each.known)) for each in (before, after))
    return float(np.linalg.norm(a - b))


def _detect(
    station: Station, camera: CameraName, base_from_camera: Pose
) -> tuple[Frame, list[Rejection], list[Estimate]]:
    frame = space.waist_picture(station) if camera == "waist" else station.picture(camera)
    camera_from_table = base_from_camera.inverse() @ station.controller.base_from_table
    detection = station.controller.executor.compute(
        "detect", lambda: station.detector.examine(frame, camera_from_table)
    )
    station.emit(
        Observation(station.now(), camera, frame, detection.estimates, True, camera_from_table)
    )
    return frame, detection.rejections, [e.moved(base_from_camera) for e in detection.estimates]


def _knows_better(old: Estimate, new: Estimate) -> bool:
    """Which way a thing is turned, if the new picture cannot tell and does not disagree."""
    is_surer = old.turn_error < _UNSURE_TURN < new.turn_error
    return bool(old.name == new.name and is_surer and shift(old, new) < _SAME_PLACE)


def _still_likely(station: Station, old: Estimate, found: list[Estimate]) -> list[Estimate]:
    if any(
        overlap(old, new)
        or (new.name == old.name and new.pose.distance_to(old.pose) < old.known.radius)
        for new in found
    ):
        return []
    base_from_camera = station.calibration.base_from_camera.pose
    screens = [thing.box for thing in (*found, *station.objects) if not overlap(thing, old)]
    camera_from_base = base_from_camera.inverse()
    points = (camera_from_base @ old.pose).apply(old.known.mesh.rough_hull)
    if unhidden([box.moved(camera_from_base) for box in screens], points).mean() < _WELL_SEEN:
        return [old]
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
            fits.append(station.controller.executor.compute("refine", partial(fit_from, start)))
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


def _doubt_mount(station: Station) -> None:
    rough = station.controller.settings.workcell.camera.base_from_camera
    calibrated = station.calibration.base_from_camera.pose
    distance, angle = rough.distance_to(calibrated), np.degrees(rough.angle_to(calibrated))
    if distance > _MOUNT_SLACK or angle > _MOUNT_SLACK_DEG:
        raise TaskError(
            Reason.BAD_CALIBRATION,
            f"The calibration puts the camera {distance * 100:.0f} cm and {angle:.0f}° from where "
            "`workcell.camera` says it is. Calibrate again, or correct the workcell.",
        )


def _doubt_heights(station: Station) -> None:
    table_from_base = station.controller.base_from_table.inverse()
    sunk = [-e.box.moved(table_from_base).corners[:, 2].min() for e in station.objects]
    if sunk and np.median(sunk) > _MAX_SINK:
        raise TaskError(
            Reason.BAD_CALIBRATION,
            f"The objects appear {np.median(sunk) * 100:.0f} cm below the table's top, so the "
            "camera or the table has moved. Calibrate again.",
        )
