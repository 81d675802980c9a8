"""Works out where an object may be set down."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from grasp_app.boxes import UNKNOWN, Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.grasping.goals import Goal, OnTable
from grasp_app.grasping.placements import poses_for
from grasp_app.grasping.support import free_poses
from grasp_app.perception.estimates import Estimate
from tasks.station import Station

_FREE_SPOT = 0.035  # m around a spot that the robot chooses itself: room for the fingers.
_MIN_TRIP = 0.12  # m, so that a move with no goal is plain to see.


class GoalUnseenError(TaskError):
    """The cameras do not show a goal to be free. With an empty hand, they may."""


def goal_poses(station: Station, target: Estimate, goal: Goal) -> list[Pose]:
    """Gives the object's poses that would each fulfil a goal."""
    others = [other for other in station.objects if other is not target]
    return poses_for(goal, target, others, station.settings.workcell, station.world.base_from_table)


def free_of_others(station: Station, target: Estimate, poses: Sequence[Pose]) -> list[Pose]:
    """Gives the poses at which it would stay put and nothing is seen to stand, or raises
    TaskError. Space that has not been seen is left to a closer look."""
    others = [other for other in station.objects if other is not target]
    unknown = [box for box in station.world.unknown if box.name == UNKNOWN]
    return free_poses(target, poses, station.world.fixed, others, unknown, station.world.taken)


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
    raise GoalUnseenError(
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
