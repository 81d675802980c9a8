"""Finding out which space is free, and looking from the wrist where that is not yet known."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame
from grasp_app.errors import Reason, TaskError, unless_impossible
from grasp_app.geometry import Array, unit
from grasp_app.grasping.approaches import ApproachPlan
from grasp_app.grasping.viewpoints import WristCamera, best_view
from grasp_app.perception.free_space import Silhouettes, is_too_dark
from grasp_app.record.events import Observation
from grasp_app.robot.arms import ArmModel
from grasp_app.robot.interfaces import CameraName
from grasp_app.settings import ARMS
from tasks.station import Station

T = TypeVar("T")

_ROBOT_SLACK = 0.015  # m by which the robot may be drawn in the wrong place.
_FINGER_SLACK = 0.005  # The same for a hand's fingers in its own camera.
_ELBOW_ROOM = 0.04  # m about a parked arm that is taken to be free, so that it can come back there.
_FURTHER_OUT = 0.035  # m: past the strip of table that an object's own outline hides.
_MAX_VIEWS = 6
_SPARE = 0.005  # m more than the gate asks, since a look from the wrist will shift the grasp.


def waist_picture(station: Station) -> Frame:
    if is_too_dark(frame := station.picture("waist"), is_fixed=True):
        raise TaskError(
            Reason.TOO_DARK, "It is too dark to tell what stands on the table. Add more light."
        )
    return frame


def look_around(
    station: Station, cameras: Sequence[CameraName] = ("waist", *ARMS), waist: Frame | None = None
) -> None:
    """Brings `station.clutter` up to date, from where the cameras are. `waist` is a picture that
    has just been taken."""
    frames = {"waist": waist or waist_picture(station)} if "waist" in cameras else {}
    views = [_silhouettes(station, "waist", frame) for frame in frames.values()]
    for arm in ARMS:
        if arm in cameras and not is_too_dark(frame := station.picture(arm), is_fixed=False):
            station.emit(Observation(station.now(), arm, frame, []))
            views.append(_silhouettes(station, arm, frame))
    known, robot = (
        [*station.controller.fixed[1:], *(o.box for o in station.objects)],
        station.body(),
    )
    for model in filter(partial(is_parked, station), station.controller.arms.values()):
        robot += [box.grown(_ELBOW_ROOM) for box in station.controller.boxes(model)]

    def carve() -> list[Box]:
        station.occupancy.update(views, known, robot)
        return station.occupancy.boxes()

    station.clutter = station.controller.executor.compute("carve", carve)
    station.seen_at = max([station.seen_at, *(frame.time for frame in frames.values())])
    station.tell(
        "obstacles",
        columns=[
            {"position": b.pose.position.round(3).tolist(), "size": b.size.round(3).tolist()}
            for b in station.clutter
        ],
    )


def until_free(
    station: Station,
    arm: ArmModel,
    hoped: T,
    approaches_of: Callable[[T], Sequence[ApproachPlan]],
    plan: Callable[[], T],
) -> T:
    """`hoped` is a plan that ignores the clutter. This looks from the wrist until its way is seen
    to be free, or until `plan`, which heeds the clutter, finds another. A dry run only hopes."""
    eyes: list[Array] = []
    with station.off_the_clock():
        while station.may_move:
            blocked = {v: v.blockers(station.clutter, _SPARE) for v in approaches_of(hoped)}
            approach = max(blocked, key=lambda approach: len(blocked[approach]))
            if not blocked[approach]:
                break
            if len(eyes) in (2, 4):
                with unless_impossible():
                    return plan()
            points = _nearest_points(
                station, blocked[approach], arm.kinematics.forward(approach.at).position
            )
            arms = sorted(station.controller.arms.values(), key=lambda other: other is not arm)
            if len(eyes) == _MAX_VIEWS or not any(_look_at(station, a, points, eyes) for a in arms):
                if not station.hold:  # It may be in the way of the other arm's plans.
                    park(station, arm)
                return plan()
            park(station, arms[1])
    return hoped


def look_into(station: Station, zone: Box) -> None:
    """Takes a look from each wrist at what is not known to be free there, if anything is."""
    eyes: list[Array] = []
    with station.off_the_clock():
        for arm in station.controller.arms.values() if station.may_move else ():
            if boxes := [box for box in station.clutter if box.gap_to(zone) < 0]:
                _look_at(station, arm, _nearest_points(station, boxes, zone.pose.position), eyes)
                park(station, arm)


def is_parked(station: Station, arm: ArmModel) -> bool:
    return bool(np.abs(station.controller.joints(arm) - arm.ready).max() < 0.02)


def park(station: Station, arm: ArmModel) -> None:
    """From the travel height to the ready pose, out of the camera's way."""
    if not is_parked(station, arm):
        station.controller.travel(station.overhead(arm), arm.ready)


def _look_at(station: Station, arm: ArmModel, points: Array, eyes: list[Array]) -> bool:
    """False if the arm can reach no view that is worth it."""
    controller, around = station.controller, station.overhead(arm)
    base_from_camera = station.base_from_wrist_camera(arm)
    camera = WristCamera(
        controller.tool(arm).inverse() @ base_from_camera,
        station.picture(arm.name).intrinsics,
        [box.moved(base_from_camera.inverse()) for box in _blinkers(station, arm)],
    )
    screens = [*controller.fixed[2:], *(thing.box for thing in station.objects)]
    work = partial(
        best_view, around, controller.joints(arm), camera, points, controller.table, screens, eyes
    )
    if (joints := controller.executor.compute("plan", work)) is None:
        return False
    station.note(f"looks from the {arm.name} wrist at space that has not been seen to be free")
    with unless_impossible():
        controller.travel(around, joints)
        eyes.append(station.base_from_wrist_camera(arm).position)
        # What the waist camera took for a thing may have been a shadow that has moved since.
        with_waist = station.hold or len(eyes) > 1
        look_around(station, ("waist", arm.name) if with_waist else (arm.name,))
        return True
    return False


def _nearest_points(station: Station, boxes: Sequence[Box], to: Array) -> Array:
    """The nearest point of each box, the table under it, and the table a little further out: what
    lies against an object cannot be seen, but goes once nothing could carry it."""
    local = [np.clip(b.pose.inverse().apply(to), -b.size / 2, b.size / 2) for b in boxes]
    points = np.array([box.pose.apply(point) for box, point in zip(boxes, local, strict=True)])
    under = points * (1, 1, 0) + (0, 0, station.controller.base_from_table.position[2])
    return np.vstack([points, under, under + _FURTHER_OUT * unit((points - to) * (1, 1, 0))])


def _blinkers(station: Station, arm: ArmModel) -> list[Box]:
    """The fingers and what they hold, as their own wrist camera must allow for them."""
    boxes = [box.grown(_FINGER_SLACK) for box in station.fingers(arm)]
    if station.hold and station.hold.arm is arm:
        boxes.append(station.hold.box.moved(station.controller.tool(arm)).grown(2 * _FINGER_SLACK))
    return boxes


def _silhouettes(station: Station, camera: CameraName, frame: Frame) -> Silhouettes:
    controller = station.controller
    if camera == "waist":
        pose = station.calibration.base_from_camera.pose
        robot = [box.grown(_ROBOT_SLACK) for box in station.body()]
    else:
        arm = controller.arms[camera]
        pose, robot = station.base_from_wrist_camera(arm), _blinkers(station, arm)
        robot += [box.grown(_ROBOT_SLACK) for box in station.body(without=arm)]
    find = partial(
        station.finder.find, camera, frame, pose, station.objects, controller.fixed[2:], robot
    )
    return controller.executor.compute("carve", find)
