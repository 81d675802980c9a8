"""Finds out which space is free, and looks from the wrist where that is not yet known."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TypeVar

import numpy as np
from scipy.spatial import KDTree

from grasp_app.boxes import UNSEEN, Box
from grasp_app.cameras.frames import Frame
from grasp_app.errors import Reason, TaskError, unless_impossible
from grasp_app.geometry import Array, unit
from grasp_app.grasping.approaches import ApproachPlan
from grasp_app.grasping.transfers import Transfer
from grasp_app.grasping.viewpoints import WristCamera, best_view, view_from
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.free_space import Silhouettes, is_too_dark
from grasp_app.perception.views import Picture
from grasp_app.record.events import Observation
from grasp_app.robot.interfaces import CameraName
from grasp_app.robot.model import ArmModel
from tasks.skills.hand import open_fully
from tasks.skills.lines import cross
from tasks.station import Station

T = TypeVar("T")

_ROBOT_SLACK = 0.015  # m by which the robot may be drawn in the wrong place.
_FINGER_SLACK = 0.005  # The same for a hand's fingers in its own camera.
_ELBOW_ROOM = 0.04  # m about a parked arm that is taken to be free, so that it can come back there.
_FURTHER_OUT = 0.035  # m: past the strip of table that an object's own outline hides.
_REPLAN_AFTER = (2, 4)  # After so many looks, it searches for another way.
_MAX_VIEWS = 7  # Looks from the wrist for one plan. More rarely show anything new.
_SPARE = 0.005  # m more than the gate asks, since a look from the wrist will shift the grasp.


def waist_picture(station: Station) -> Frame:
    if is_too_dark(frame := station.picture("waist"), is_fixed=True):
        raise TaskError(
            Reason.TOO_DARK, "It is too dark to tell what stands on the table. Add more light."
        )
    return frame


def look_around(
    station: Station, cameras: Sequence[CameraName] | None = None,
    taken: Mapping[CameraName, Picture] | None = None,
) -> list[Silhouettes]:  # fmt: skip
    """Brings the unknown space up to date with some cameras or all, from where they are.

    Some of their pictures may just have been `taken`. It gives what each picture showed.
    """
    views = []
    for camera in cameras or ["waist", *station.arms]:
        if not (picture := (taken or {}).get(camera)):
            frame = waist_picture(station) if camera == "waist" else station.picture(camera)
            if camera != "waist":
                if is_too_dark(frame, is_fixed=False):
                    continue
                station.emit(Observation(station.now(), camera, frame, []))
            picture = Picture(frame)
        views.append(silhouettes(station, camera, picture))
    known, robot = [station.world.fixed[1], *(o.box for o in station.objects)], station.body()
    for model in filter(station.controller.is_parked, station.arms.values()):
        robot += [box.grown(_ELBOW_ROOM) for box in station.controller.boxes(model)]

    def carve() -> list[Box]:
        station.world.occupancy.update(views, known, robot, station.world.furniture)
        return station.world.occupancy.boxes()

    unknown = station.compute("carve", carve)
    station.world.saw_space(unknown, next((v.time for v in views if v.camera == "waist"), None))
    station.publish(
        "obstacles",
        columns=[
            {
                "name": b.name,
                "position": b.pose.position.round(3).tolist(),
                "size": b.size.round(3).tolist(),
            }
            for b in station.world.unknown
        ],
    )
    return views


def until_free(
    station: Station,
    arm: ArmModel,
    hoped: T,
    approaches_of: Callable[[T], Sequence[ApproachPlan]],
    plan: Callable[[Collection[str]], T],
    at_a_thing: Callable[[ArmModel], None] = lambda arm: None,
) -> T:
    """Gives a plan whose way has been seen to be free.

    `hoped` ignores the unknown space. This looks from the wrists until its way is free, or until
    `plan` finds another, which heeds all of the unknown boxes but those of the names it is given.
    `at_a_thing` is called after each look that leaves an unknown thing in the way. A dry run gives
    `hoped` as it is.
    """
    eyes: list[Array] = []
    arms = sorted(station.arms.values(), key=lambda other: other is not arm)
    with station.off_the_clock():
        while station.may_move and (blocked := _blocked_ways(station, approaches_of(hoped))):
            if len(eyes) in _REPLAN_AFTER:
                with unless_impossible():
                    return plan([])
                with unless_impossible():  # No look frees a way that a thing is seen to block.
                    hoped = plan([UNSEEN])
                    blocked = _blocked_ways(station, approaches_of(hoped)) or blocked
            turn = len(eyes) % len(blocked)  # The object's place and its goal take turns.
            ways = product(blocked[turn:] + blocked[:turn], arms)
            first = approaches_of(hoped)[0]
            top = first.loaded_above if station.hold else first.empty_above
            bound_for = {arm: top} if not eyes and _blocked_ways(station, [first]) else {}
            lookers = (a for at, a in ways if look_at(station, a, at, eyes, bound_for.get(a)))
            if len(eyes) == _MAX_VIEWS or not (looker := next(lookers, None)):
                if not station.hold:  # It may be in the way of the other arm's plans.
                    park(station, arm)
                return plan([])
            if _shows_a_thing_in(station, _blocked_ways(station, approaches_of(hoped))):
                at_a_thing(looker)
            park_others(station, arm)
    return hoped


def make_sure_of(
    station: Station, plans: Sequence[Transfer], at_a_thing: Callable[[ArmModel], None]
) -> Transfer:
    """Gives the first of some plans once all their ways have been seen to be free, as `until_free`
    does. Raises TaskError if they cannot be."""

    def refuse(_: object) -> Transfer:
        raise TaskError(Reason.NO_PLAN, "The way there is not seen to be free.")

    approaches = [approach for each in plans for approach in each.approaches]
    arm = plans[0].candidate.arm
    return until_free(station, arm, plans[0], lambda _: approaches, refuse, at_a_thing)


def _shows_a_thing_in(station: Station, ways: Sequence[Array]) -> bool:
    """Says whether a camera shows something on the table under any of these points."""
    if not ways or not (patches := station.world.occupancy.footprints()):
        return False
    distances = KDTree(np.vstack(patches)[:, :2]).query(np.vstack(ways)[:, :2])[0]
    return bool(distances.min() < _FURTHER_OUT)


def _blocked_ways(station: Station, approaches: Sequence[ApproachPlan]) -> list[Array]:
    """Gives the points to look at, for each approach that unknown space blocks."""
    blockers = {each: each.blockers(station.world.unknown, _SPARE) for each in approaches}
    return [
        _nearest_points(station, boxes, each.tool.position)
        for each, boxes in blockers.items()
        if boxes
    ]


def look_into(station: Station, zone: Box, looks: int = 1) -> None:
    """Looks from each wrist, up to so many times, at what in a zone is not known to be free."""
    eyes: list[Array] = []
    with station.off_the_clock():
        for arm in station.arms.values() if station.may_move else ():
            for _ in range(looks):
                boxes = [box for box in station.world.unknown if box.gap_to(zone) < 0]
                points = _nearest_points(station, boxes, zone.pose.position) if boxes else None
                if points is None or not look_at(station, arm, points, eyes):
                    break
            park(station, arm)


def park(station: Station, arm: ArmModel) -> None:
    """Takes an arm from over the table to its ready pose, out of the camera's way."""
    if station.controller.is_parked(arm):
        return
    eyes: list[Array] = []
    for _ in range(2):  # Boxes over unseen space are redrawn at each look, and can grow into it.
        near = replace(station.scene(arm), obstacles=station.world.unknown).in_the_way(arm.ready, 0)
        if near:
            spot = arm.kinematics.forward(arm.ready).position
            look_at(station, arm, _nearest_points(station, near, spot), eyes)
    cross(station, arm, arm.ready)


def park_all(station: Station) -> None:
    for arm in station.arms.values():
        park(station, arm)


def park_others(station: Station, arm: ArmModel) -> None:
    for other in station.arms.values():
        if other is not arm:
            park(station, other)


def wrist_camera(station: Station, arm: ArmModel) -> WristCamera:
    """Gives a wrist's camera. An empty hand opens first, so that its fingers hide less."""
    if not (station.hold and station.hold.arm is arm):
        open_fully(station, arm)
    base_from_camera = station.base_from_wrist_camera(arm)
    return WristCamera(
        station.controller.tool(arm).inverse() @ base_from_camera,
        station.lens(arm.name),
        [box.moved(base_from_camera.inverse()) for box in _hand_screens(station, arm)],
    )


def from_side(
    station: Station, arm: ArmModel, spot: Array, bearing: Array, look: Callable[[], T]
) -> T | None:
    """Takes a wrist camera to one side of a spot, and gives what `look` makes of it there. It gives
    None if the arm cannot get there."""
    park_others(station, arm)
    scene, camera = _scene_for_looking(station, arm), wrist_camera(station, arm)
    work = partial(view_from, scene, station.controller.joints(arm), camera, spot, bearing)
    if (joints := station.compute("plan", work)) is not None:
        with unless_impossible():
            cross(station, arm, joints)
            return look()
    return None


def look_at(
    station: Station,
    arm: ArmModel,
    points: Array,
    eyes: list[Array],
    bound_for: Array | None = None,
) -> bool:
    """Looks at some points from a wrist, or gives False if no view in reach is worth the trip. The
    arm may be `bound_for` some joint angles anyway."""
    controller, scene = station.controller, _scene_for_looking(station, arm)
    camera = wrist_camera(station, arm)
    screens = [*station.world.furniture, *(thing.box for thing in station.objects)]
    work = partial(
        best_view, scene, controller.joints(arm), camera, points, station.world.table, screens,
        eyes, bound_for,
    )  # fmt: skip
    if (joints := controller.executor.compute("plan", work)) is None:
        return False
    station.note(f"looks from the {arm.name} wrist at space that has not been seen to be free")
    with unless_impossible():
        cross(station, arm, joints)
        eyes.append(station.base_from_wrist_camera(arm).position)
        # What the waist camera took for a thing may have been a shadow that has moved since.
        with_waist = station.hold or len(eyes) > 1
        look_around(station, ("waist", arm.name) if with_waist else (arm.name,))
        return True
    return False


def _scene_for_looking(station: Station, arm: ArmModel) -> PlanningScene:
    """Keeps a wrist camera high, and off the far side of the table while someone waits there."""
    scene, beyond = station.overhead(arm), station.settings.tasks.handoff.zone.x[1]
    far_side = Box.around("person's side", np.array([(beyond, -2, -2), (beyond + 2, 2, 2)]))
    return scene.adding(far_side) if station.world.is_person_near else scene


def _nearest_points(station: Station, boxes: Sequence[Box], to: Array) -> Array:
    """Gives the nearest point of each box, the table under it, and the table further out. What
    lies against an object cannot be seen, but goes once nothing could carry it."""
    local = [np.clip(b.pose.inverse().apply(to), -b.size / 2, b.size / 2) for b in boxes]
    points = np.array([box.pose.apply(point) for box, point in zip(boxes, local, strict=True)])
    under = points * (1, 1, 0) + (0, 0, station.world.base_from_table.position[2])
    return np.vstack([points, under, under + _FURTHER_OUT * unit((points - to) * (1, 1, 0))])


def _hand_screens(station: Station, arm: ArmModel) -> list[Box]:
    """Gives the fingers and what they hold, as their own wrist camera must allow for them."""
    boxes = [box.grown(_FINGER_SLACK) for box in station.fingers(arm)]
    if station.hold and station.hold.arm is arm:
        boxes.append(station.hold.box.moved(station.controller.tool(arm)).grown(2 * _FINGER_SLACK))
    return boxes


def silhouettes(
    station: Station, camera: CameraName, frame: Frame | Picture, without: KnownObject | None = None
) -> Silhouettes:
    """Sorts a picture's pixels. Those of the object `without` count as an unknown thing's."""
    controller = station.controller
    if camera == "waist":
        pose = station.base_from_camera
        robot = [box.grown(_ROBOT_SLACK) for box in station.body()]
    else:
        arm = controller.arms[camera]
        pose, robot = station.base_from_wrist_camera(arm), _hand_screens(station, arm)
        robot += [box.grown(_ROBOT_SLACK) for box in station.body(without=arm)]
    known = [thing for thing in station.objects if thing.known is not without]
    find = partial(station.finder.find, camera, frame, pose, known, station.world.furniture, robot)
    return controller.executor.compute("carve", find)
