"""Putting a held object down."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from grasp_app.boxes import Box, bears
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z
from grasp_app.grasping import placements
from grasp_app.grasping.placements import Goal, Into, OnTable, Onto
from grasp_app.grasping.ranking import visit_object
from grasp_app.grasping.visits import Visit
from grasp_app.motion.planner import straight_path
from grasp_app.motion.workcell import bin_interior
from grasp_app.perception.constraints import top_surface
from grasp_app.perception.estimates import Estimate
from grasp_app.record.events import Aimed
from tasks.skills import look, pick
from tasks.station import Hold, Station

_FEEL_FROM, _FEEL_TO = 0.012, 0.015  # Above and below where the surface is expected.
_FREE_SPOT = 0.035
_REPLANS = 4
_MIN_TRIP = 0.12


def goal_poses(station: Station, target: Estimate, goal: Goal) -> list[Pose]:
    """The object's poses that would each fulfil the goal."""
    cell = station.cell
    match goal:
        case OnTable():
            table = cell.settings.workcell.table
            if not (table.x[0] < goal.x < table.x[1] and table.y[0] < goal.y < table.y[1]):
                raise TaskError(
                    Reason.UNREACHABLE, f"The goal ({goal.x:g}, {goal.y:g}) is off the table."
                )
            return [placements.on_table(goal, target.known, target.pose, cell.base_from_table)]
        case Onto():
            others = [e for e in look.instances(station, goal.name) if e is not target]
            if not others:
                raise TaskError(
                    Reason.NOT_DETECTED, f"The camera shows no second {goal.name} to stack on."
                )
            return placements.on_surface(top_surface(others[0].box), target.box)
        case Into():
            interior = bin_interior(goal.name, cell.settings.workcell, cell.base_from_table)
            if poses := placements.in_bin(interior, target.box):
                return poses
            raise TaskError(
                Reason.GOAL_BLOCKED, f"The {target.name} does not fit in the {goal.name}."
            )
        case Pose():
            return [goal]


def free_of_others(
    station: Station, target: Estimate, poses: Sequence[Pose], room: float = 0.0
) -> list[Pose]:
    """Raises if something stands at every one of them."""
    others = [
        *station.cell.fixed,
        *station.clutter,
        *(o.box for o in station.objects if o is not target),
    ]
    free, name = [], ""
    for pose in poses:
        there = replace(target.box, pose=pose)
        if blocker := next(
            (b for b in others if b.gap_to(there) < room and not bears(b, there)), None
        ):
            name = blocker.name
        else:
            free.append(pose)
    if not free:
        raise TaskError(Reason.GOAL_BLOCKED, f"The {name} is in the way at the goal.")
    return free


def free_spots(station: Station, target: Estimate) -> list[OnTable]:
    """Those of the configured spots that are free, and far enough away to be worth the trip."""
    spots = []
    for x, y in station.cell.settings.tasks.pick_place.spots:
        if np.hypot(*(target.pose.position[:2] - (x, y))) >= _MIN_TRIP:
            with suppress(TaskError):
                free_of_others(
                    station, target, goal_poses(station, target, OnTable(x, y, 0.0)), _FREE_SPOT
                )
                spots.append(OnTable(x, y, 0.0))
    if not spots:
        raise TaskError(
            Reason.GOAL_BLOCKED, "None of `tasks.pick_place.spots` is free. Give a goal with --to."
        )
    return spots


def carry(station: Station, hold: Hold, goals: Sequence[Pose], near: Array) -> Pose:
    """To above one of the object's goal poses, which it gives."""
    cell, around = station.cell, station.surroundings(hold.arm)

    def plan() -> tuple[Pose, Visit]:
        with suppress(TaskError):
            return visit_object(around.wary(), hold.box, hold.grasp, cell.low_space, goals, near)
        return visit_object(around, hold.box, hold.grasp, cell.low_space, goals, near)

    goal, visit = cell.executor.compute("plan", plan)
    cell.travel(station.overhead(hold.arm), visit.loaded_above)
    return goal


def lower(station: Station, hold: Hold, goal: Pose) -> None:
    """Straight down, and slowly for the last part, until the hand feels the surface."""
    cell, motion = station.cell, station.cell.settings.motion
    around = replace(station.surroundings(hold.arm), resting_at=(goal,))
    tool = goal @ hold.in_tool.pose.inverse()
    touched = cell.straight(
        around,
        tool.shifted(Z * _FEEL_FROM),
        1.5 * motion.approach_speed,
        lambda _, push: push[2] > 2 * motion.contact_force,
    )
    if touched and cell.tool(hold.arm).distance_to(tool) > 2.5 * _FEEL_FROM:
        raise TaskError(Reason.COLLISION, f"The {hold.in_tool.name} met something above its goal.")
    if touched:
        return
    # Low fingers may leave less room than that before they would reach the surface themselves.
    is_at_table = False
    for depth in (_FEEL_TO, _FEEL_TO / 2, _FEEL_TO / 4):
        with suppress(TaskError):  # Or the arm may be at the end of its reach.
            end = tool.shifted(-Z * depth)
            path = straight_path(hold.arm.kinematics, cell.joints(hold.arm), end)
            if (obstruction := around.obstruction(path)) is None:
                break
            is_at_table |= obstruction.endswith("gripper would hit the table")
    touched = cell.straight(
        around,
        tool.shifted(-Z * depth),
        motion.contact_speed,
        lambda _, push: push[2] > motion.contact_force,
    )
    if not touched and not is_at_table:
        raise TaskError(
            Reason.GOAL_BLOCKED,
            f"There is nothing under the goal to set the {hold.in_tool.name} on; it is still held.",
        )


def release(station: Station, hold: Hold, goal: Pose) -> Estimate:
    """Gives where the object should now be."""
    placed = hold.in_tool.moved(station.cell.tool(hold.arm))
    station.emit(Aimed(station.now(), "release", hold.arm.name, placed, goal))
    station.hold = None
    station.objects.append(placed)
    station.cell.executor.set_gripper(hold.arm.name, 1.0)
    return placed


def put_down(
    station: Station, goals: Callable[[Hold], Sequence[Pose]], near: Array | None = None
) -> None:
    """A whole placement at one of the object's poses, ending in the ready pose.

    Turning the object over can swing it in the fingers, and then the placement is planned again.
    """
    for _ in range(_REPLANS):
        hold = station.held
        goal = carry(station, hold, goals(hold), hold.arm.ready if near is None else near)
        pick.look_at_hold(station, hold)
        if not pick.has_moved(hold.in_tool, station.held.in_tool):
            break
    hold = station.held
    lower(station, hold, goal)
    pick.withdraw(station, hold.arm, hold.grasp, release(station, hold, goal))
    pick.park(station, hold.arm)


def clear_spots(station: Station, room: float) -> list[Pose]:
    """The configured spots on the table that have nothing within `room`."""
    spots = [
        station.cell.base_from_table @ Pose.at((x, y, 0))
        for x, y in station.cell.settings.tasks.pick_place.spots
    ]
    clear = [
        s
        for s in spots
        if all(Box("", s, np.zeros(3)).gap_to(o.box) > room for o in station.objects)
    ]
    clear = [
        s
        for s in clear
        if all(Box("", s, np.zeros(3)).gap_to(box) > room for box in station.clutter)
    ]
    if not clear:
        raise TaskError(Reason.GOAL_BLOCKED, "None of `tasks.pick_place.spots` is free.")
    return clear
