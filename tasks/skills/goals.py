"""Works out where an object may be set down."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from grasp_app.boxes import UNKNOWN, Box, bears
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.grasping import placements
from grasp_app.grasping.placements import Goal, Into, OnTable, Onto
from grasp_app.grasping.support import why_it_would_fall
from grasp_app.perception.constraints import top_surface
from grasp_app.perception.estimates import Estimate
from grasp_app.world.workcell import bin_interior
from tasks.skills import look
from tasks.station import Station

_FREE_SPOT = 0.035  # m around a spot that the robot chooses itself: room for the fingers.
_MIN_TRIP = 0.12  # m, so that a move with no goal is plain to see.
_CORE = 0.3  # Of an object's size. Its outer part may overlap what another look would free.


def goal_poses(station: Station, target: Estimate, goal: Goal) -> list[Pose]:
    """Gives the object's poses that would each fulfil a goal."""
    controller = station.controller
    match goal:
        case OnTable():
            table = controller.settings.workcell.table
            if not (table.x[0] < goal.x < table.x[1] and table.y[0] < goal.y < table.y[1]):
                raise TaskError(
                    Reason.UNREACHABLE, f"The goal ({goal.x:g}, {goal.y:g}) is off the table."
                )
            return [
                placements.on_table(goal, target.known, target.pose, station.world.base_from_table)
            ]
        case Onto():
            others = [e for e in look.instances(station, goal.name) if e is not target]
            if goal.near:
                others.sort(key=lambda e: float(np.hypot(*(e.pose.position[:2] - goal.near))))
            if not others:
                raise TaskError(
                    Reason.NOT_DETECTED, f"The camera shows no second {goal.name} to stack on."
                )
            return placements.on_surface(top_surface(others[0].box), target.box)
        case Into():
            interior = bin_interior(
                goal.name, controller.settings.workcell, station.world.base_from_table
            )
            boxes = [other.box for other in station.objects if other is not target]
            if goal.packed and (poses := placements.packed_in_bin(interior, target.box, boxes)):
                return poses
            if not goal.packed and (poses := placements.in_bin(interior, target.box)):
                return poses
            raise TaskError(
                Reason.GOAL_BLOCKED, f"The {target.name} does not fit in the {goal.name}."
            )
        case Pose():
            return [goal]


def free_of_others(station: Station, target: Estimate, poses: Sequence[Pose]) -> list[Pose]:
    """Gives the poses at which it would stay put and nothing is seen to stand, or raises
    TaskError. Space that has not been seen is left to a closer look."""
    others = [other for other in station.objects if other is not target]
    solids = [*station.world.fixed, *(other.box for other in others)]
    unknown = [box for box in station.world.unknown if box.name == UNKNOWN]
    free, why = [], ""
    for pose in poses:
        there = replace(target, pose=pose)
        box, core = there.box, replace(there.box, size=_CORE * target.known.size)
        foot = core.moved(Pose.at((0, 0, box.corners[:, 2].min() - pose.position[2])))
        blockers = [b for b in solids if b.gap_to(box) < 0 and not bears(b, box)]
        if blockers := blockers or [b for b in unknown if b.gap_to(foot) < 0]:
            why = f"The {blockers[0].name} is in the way at the goal."
        elif fall := why_it_would_fall(there, station.world.fixed, others):
            why = f"The {target.name} would not stay at the goal: {fall}."
        else:
            free.append(pose)
    if not free:
        raise TaskError(Reason.GOAL_BLOCKED, why)
    return free


def seen_free(station: Station, target: Estimate, poses: Sequence[Pose]) -> list[Pose]:
    """Gives those poses of `free_of_others` that have also been seen to be free."""
    poses = free_of_others(station, target, poses)
    blockers = {
        pose: next((b for b in station.world.unknown if b.gap_to(there) < 0), None)
        for pose in poses
        for there in [replace(target.box, pose=pose)]
    }
    if free := [pose for pose, blocker in blockers.items() if not blocker]:
        return free
    raise TaskError(
        Reason.GOAL_BLOCKED, "Something stands at the goal, or hides it from all sides."
    )


def free_spots(station: Station, target: Estimate, min_trip: float = _MIN_TRIP) -> list[OnTable]:
    """Gives the configured spots that may be free, and are far enough away to be worth the
    trip. The ones that have been seen to be free come first."""
    is_unseen: dict[OnTable, bool] = {}
    others = [*station.world.fixed[1:], *(o.box for o in station.objects if o is not target)]
    for x, y in station.settings.tasks.pick_place.spots:
        with suppress(TaskError):
            spot = OnTable(x, y, 0.0)
            (pose,) = free_of_others(station, target, goal_poses(station, target, spot))
            there = replace(target.box, pose=pose)
            is_far = np.hypot(*(target.pose.position[:2] - (x, y))) >= min_trip
            if is_far and all(box.gap_to(there) >= _FREE_SPOT for box in others):
                is_unseen[spot] = any(
                    box.gap_to(there) < _FREE_SPOT for box in station.world.unknown
                )
    if not is_unseen:
        raise TaskError(
            Reason.GOAL_BLOCKED, "None of `tasks.pick_place.spots` is free. Give a goal with --to."
        )
    return sorted(is_unseen, key=is_unseen.__getitem__)


def clear_spots(station: Station, room: float) -> list[Pose]:
    """Gives the configured spots on the table where nothing is seen within `room`."""
    spots = [
        station.world.base_from_table @ Pose.at((x, y, 0))
        for x, y in station.settings.tasks.pick_place.spots
    ]
    boxes = [thing.box for thing in station.objects]
    boxes += [box for box in station.world.unknown if box.name == UNKNOWN]
    clear = [s for s in spots if all(Box("", s, np.zeros(3)).gap_to(box) > room for box in boxes)]
    if not clear:
        raise TaskError(Reason.GOAL_BLOCKED, "None of `tasks.pick_place.spots` is free.")
    return clear
