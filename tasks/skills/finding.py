"""Finds an object in one new picture from any camera: afresh, or by refining a guess."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Pose, Y, Z, unit
from grasp_app.perception import shape
from grasp_app.perception.estimates import Estimate, Rejection, with_size_error
from grasp_app.perception.fusion import joined, shift, turn_between, turned
from grasp_app.perception.refiner import COARSE, FINE, MIDDLE, SEARCH, Fit, behind, refine
from grasp_app.perception.views import Picture
from grasp_app.record.events import Observation
from grasp_app.robot.gripper import BALANCED
from grasp_app.robot.interfaces import CameraName
from grasp_app.robot.model import ArmModel
from tasks.skills import space
from tasks.station import Station

MAX_SHIFT = 0.03
"""The two cameras' estimates of one thing are at most this many metres apart."""
RESEATED = 0.006
"""A load that seems to have shifted by fewer metres than this on its way has not."""
SLIP = np.diag([0.004, 0.002, 0.004, *np.radians([2, 6, 2])]) ** 2
"""This is the covariance of a held object in the tool frame: mostly a swing about the pads."""

# The covariance between where the waist camera puts a thing, and where a hand finds it.
_ARM_ERROR = np.diag([0.007] * 3 + [np.radians(1.2)] * 3) ** 2
_LEVELS = (SEARCH, COARSE, MIDDLE, FINE)
# A fit under the first likeness is not of the object. One over the second needs no rival tried.
_MIN_LIKENESS, _CONVINCING = 0.5, 0.65
_SAME_OUTLINE = 0.65  # The share of pixels along a measured outline that agree. Chance gives half.
_NEAREST = 0.05  # m from a camera, nearer than which nothing is in focus.
_UNSURE_TURN = np.radians(12)  # With a larger error, the refiner may not reach the true turn.
_LOST_TURN = np.radians(22)  # With more, its direction may be any.
_SURER = 0.15  # A detection whose score is so much higher overrules an earlier one.
_FAN = np.radians(np.arange(0, 360, 24))  # The turns that are then tried, each within that reach.
_SWINGS = np.radians([0, *(sign * angle for angle in range(15, 106, 15) for sign in (1, -1))])
_STEEP = -0.5  # The z of a line of sight that is steep enough for a height to fix its length.
_SLIPPED = np.radians(8)  # A smaller swing may be the cameras' error.


def detect(
    station: Station, camera: CameraName, base_from_camera: Pose
) -> tuple[Picture, list[Rejection], list[Estimate]]:
    """Searches a new picture. Gives it, what was turned down, and the objects in the base frame."""
    frame = space.waist_picture(station) if camera == "waist" else station.picture(camera)
    picture = Picture(frame)
    camera_from_table = base_from_camera.inverse() @ station.world.base_from_table
    detection = station.compute(
        "detect", lambda: station.detector.examine(picture, camera_from_table)
    )
    station.emit(
        Observation(station.now(), camera, frame, detection.estimates, True, camera_from_table)
    )
    return picture, detection.rejections, [e.moved(base_from_camera) for e in detection.estimates]


def refind(
    station: Station,
    camera: CameraName,
    guesses: Sequence[Estimate],
    base_from_camera: Pose,
    screens: list[Box],
    try_all: bool = False,
) -> Estimate | None:
    """Refines guesses at one object in a new picture, and gives the best if it convinces."""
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
    covariance = with_size_error(fit.covariance, pose)
    found = Estimate(known, pose, covariance, fit.likeness, frame.time, guesses[0].vantages)
    station.emit(Observation(station.now(), camera, frame, [found]))
    return found.moved(base_from_camera)


def from_wrist(station: Station, arm: ArmModel, target: Estimate) -> Estimate | None:
    """Gives an object as the wrist camera finds it, if it does.

    The pose includes the arm's own error, so the hand finds it there.
    """
    guess = replace(target, covariance=target.covariance + _ARM_ERROR)
    if target.turn_error > _LOST_TURN:  # From above, its direction is plain.
        guesses = [turned(guess, angle) for angle in _FAN]
        return _from_wrist(station, arm, guesses, target, try_all=True)
    found = _from_wrist(station, arm, [guess], target)
    if found and target.known.spec.kind == "mug":
        # The networks tell its turn better than the outline does, of which a handle is so little.
        return turned(found, turn_between(found, target))
    return found


def in_hand(station: Station, least: float = 0.0) -> None:
    """Corrects for how the held object really sits in the hand, if a camera can tell.

    Its weight can swing it about the pads, so other swings are tried if it is not where it was.
    It counts as unmoved unless one of its corners has moved by `least` metres.
    """
    hold = station.held
    tool, pads = station.controller.tool(hold.arm), Pose.at(hold.arm.gripper.pad_centre)
    hangs_straight = tool.rotation[2, 2] < -0.9 and abs(hold.in_tool.pose.position[0]) < BALANCED
    if hold.in_tool.known.is_measured or (hold.in_tool.known.lacks_print and hangs_straight):
        return  # So near, an outline alone says less about its tilt than the grasp does.
    swings = (pads @ Pose.at((0, 0, 0), Y * angle) @ pads.inverse() for angle in _SWINGS)
    guesses = [replace(hold.in_tool.moved(swing), covariance=SLIP).moved(tool) for swing in swings]
    found = _from_wrist(station, hold.arm, guesses) or _from_waist_in_hand(station, guesses[0])
    # Nothing turns a balanced object, but shadows on it mislead a fit, and a little more each time.
    is_unlikely = found and hangs_straight and found.pose.angle_to(guesses[0].pose) > _SLIPPED
    if found is None or (is_unlikely and found.score < _CONVINCING):
        station.world.lost_sight_in_hand()
    elif not hold.is_seen or _furthest_shift(guesses[0], found) >= least:
        station.world.saw_in_hand(found.moved(tool.inverse()))
        if station.held.in_tool.pose.angle_to(hold.in_tool.pose) > _SLIPPED:
            station.note(f"the {found.name} has slipped, so the fingers squeeze harder")
            station.world.slipped(found.name)
            station.executor.set_gripper(hold.arm.name, 0.0, hold.arm.gripper.spec.most_squeeze)


def _from_waist_in_hand(station: Station, believed: Estimate) -> Estimate | None:
    """Detects the held object afresh, since it may have swung about anything that it touches."""
    seen = (
        [] if believed.known.spec.plain else detect(station, "waist", station.base_from_camera)[2]
    )
    arm = station.held.arm
    pads = station.controller.tool(arm) @ Pose.at(arm.gripper.pad_centre)
    for each in seen:
        if each.name == believed.name and each.pose.distance_to(pads) < believed.known.radius:
            pose = each.known.nearest_alike(each.pose, believed.pose)
            guess = replace(each, pose=pose, covariance=believed.covariance + _ARM_ERROR)
            return _from_wrist(station, arm, [guess]) or guess
    return None


def _furthest_shift(before: Estimate, after: Estimate) -> float:
    return float(np.linalg.norm(after.box.corners - before.box.corners, axis=1).max())


def detect_again(station: Station, arm: ArmModel, target: Estimate) -> Estimate | None:
    """Detects an object afresh from the wrist, since its model may be too rough to refine. What
    that shows of a mug, a mouse or a stapler is joined to what was known."""
    found = detect(station, arm.name, station.base_from_wrist_camera(arm))[2]
    seen = next((e for e in found if e.name == target.name and shift(target, e) < MAX_SHIFT), None)
    if seen and target.known.spec.kind:
        return joined(target, seen)
    is_alike = seen and seen.pose.angle_to(target.pose) < 2 * _UNSURE_TURN
    return seen if seen and (is_alike or seen.score > target.score + _SURER) else None


def roughly(station: Station, arm: ArmModel, target: Estimate) -> Estimate | None:
    """Finds from the wrist what its model does not fit: an added object with a blurred print, or
    a stapler that is only a bar from above."""
    if target.known.spec.kind and target.turn_error < _UNSURE_TURN:
        return _by_outline(station, arm.name, station.picture(arm.name), target)
    return detect_again(station, arm, target) if target.known.folder else None


def at_its_height(station: Station, arm: ArmModel, found: Estimate, before: Estimate) -> Estimate:
    """From above, a mug, a mouse or a stapler may be smaller or further off. So it keeps the size
    and the height that it had, and slides along the line of sight to there."""
    if not before.known.spec.kind:
        return found
    ray = found.pose.position - station.base_from_wrist_camera(arm).position
    rise = before.pose.position[2] - found.pose.position[2]
    step = ray * rise / ray[2] if unit(ray)[2] < _STEEP else Z * rise
    return replace(found, known=before.known, pose=found.pose.shifted(step))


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
    base_from_camera = station.base_from_wrist_camera(arm)
    screens = station.fingers(arm) + [other.box for other in station.objects if other is not same]
    return refind(station, arm.name, guesses, base_from_camera, screens, try_all)


def _by_outline(
    station: Station, camera: CameraName, frame: Frame, thing: Estimate
) -> Estimate | None:
    view = space.silhouettes(station, camera, frame, without=thing.known)
    found = station.compute("refine", partial(shape.refind, view, thing))
    found = found if found and found.score > _SAME_OUTLINE else None
    seen = [found.moved(view.base_from_camera.inverse())] if found else []
    station.emit(Observation(station.now(), camera, frame, seen))
    return found
