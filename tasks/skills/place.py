"""Putting a held object down."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from grasp_app.errors import Reason, TaskError, unless_impossible
from grasp_app.geometry import Array, Pose, Z
from grasp_app.grasping.approaches import ApproachPlan
from grasp_app.grasping.ranking import approach_object
from grasp_app.motion.planner import straight_path
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.record.events import GraspTarget
from tasks.skills import hand, pick, space
from tasks.skills.goals import free_of_others, free_spots, goal_poses, seen_free
from tasks.station import Hold, Station

__all__ = ["carry", "free_of_others", "goal_poses", "lower", "put_back", "put_down", "release"]

_FEEL_FROM, _FEEL_TO = 0.018, 0.015  # m above and below where the surface is expected.
_HEIGHT_SLACK = 0.008  # m above that at which it may be felt, beyond the hold's own error.
_SAME_TOUCH = 0.004  # m between two presses that meet the same surface.
_PRESSES = 4
_NUMB = 0.1  # s without a new reading that stops a press: the force builds up quickly.
_AROUND_GOAL = 0.02  # m
_JUST_SEEN, _LATELY_SEEN = 15.0, 25.0
"""Seconds since the goal was seen free, at most: on setting out for it, and on lowering. The
waist camera looks both times, so this matters only for a goal that it cannot see."""
_REPLANS = 4


def carry(station: Station, hold: Hold, goals: Sequence[Pose], near: Array) -> Pose:
    """To above one of the object's goal poses, which it gives, once that is seen to be free."""
    controller = station.controller

    def plan(around: PlanningScene, poses: Sequence[Pose]) -> tuple[Pose, ApproachPlan]:
        with suppress(TaskError):
            return approach_object(
                around.wary(), hold.box, hold.grasp, controller.low_space, poses, near
            )
        return approach_object(around, hold.box, hold.grasp, controller.low_space, poses, near)

    def plan_around_clutter() -> tuple[Pose, ApproachPlan]:
        poses = seen_free(station, hold.in_tool, goals)
        return controller.executor.compute(
            "plan", partial(plan, station.surroundings(hold.arm), poses)
        )

    poses, hopeful = free_of_others(station, hold.in_tool, goals), station.hopeful(hold.arm)
    hoped = controller.executor.compute("plan", partial(plan, hopeful, poses))
    _forget_goal(station, hold, hoped[0], _JUST_SEEN)
    space.look_around(station, ["waist"])
    goal, approach = space.until_free(
        station, hold.arm, hoped, lambda planned: [planned[1]], plan_around_clutter
    )
    controller.travel(station.overhead(hold.arm), approach.loaded_above)
    return goal


def lower(station: Station, hold: Hold, goal: Pose) -> None:
    """After a last look: straight down, and slowly at the end, until the hand feels the surface
    at the height that it should have."""
    controller, motion, name = (
        station.controller,
        station.controller.settings.motion,
        hold.in_tool.name,
    )
    _forget_goal(station, hold, goal, _LATELY_SEEN)
    space.look_around(station, ["waist", hold.arm.name])
    seen_free(station, hold.in_tool, [goal])
    around = replace(station.surroundings(hold.arm), resting_at=(goal,))
    tool = goal @ hold.in_tool.pose.inverse()
    if (
        controller.straight(
            around,
            tool.shifted(Z * _FEEL_FROM),
            1.5 * motion.approach_speed,
            lambda _, push: push[2] > 2 * motion.contact_force,
        )
        and controller.tool(hold.arm).distance_to(tool) > 2 * _FEEL_FROM
    ):
        raise TaskError(Reason.COLLISION, f"The {name} met something above its goal.")
    depth, is_at_table = _room_below(station, around, tool)
    felt_at = _feel(station, around, tool.shifted(-Z * depth))
    if felt_at is None and not is_at_table:
        raise TaskError(Reason.GOAL_BLOCKED, f"Nothing under the goal carries the {name}.")
    height = 0 if felt_at is None else felt_at - tool.position[2]
    if height > _HEIGHT_SLACK + 2 * hold.in_tool.error_along(tool.rotation[2]):
        raise TaskError(
            Reason.GOAL_BLOCKED, f"The {name} met something {height * 1000:.0f} mm above its goal."
        )
    station.hold = replace(hold, set_down_at=controller.tool(hold.arm))


def release(station: Station, hold: Hold, goal: Pose) -> Estimate:
    """Only where `lower` has set it down. Gives where the object should now be."""
    placed = hold.in_tool.moved(station.controller.tool(hold.arm))
    if _is_set_down(station):
        station.emit(GraspTarget(station.now(), "release", hold.arm.name, placed, goal))
        station.hold = None
        station.objects.append(placed)
    hand.open_fully(station, hold.arm)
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
    lower(station, station.held, goal)
    _leave(station, goal)


def put_back(station: Station, stood: Pose, near: Array | None = None) -> None:
    """Where the held object stood or, failing that, at a free spot."""
    station.note(f"puts the {station.held.in_tool.name} back")

    def spots(hold: Hold) -> list[Pose]:
        thing = replace(hold.in_tool, pose=stood)
        return [goal_poses(station, thing, spot)[0] for spot in free_spots(station, thing, 0)]

    if _is_set_down(station):
        _leave(station, stood)
        return
    with unless_impossible():
        _rise(station)
        put_down(station, lambda hold: [stood], near)
    if station.hold:
        _rise(station)
        put_down(station, spots)


def _is_set_down(station: Station) -> bool:
    rest = station.held.set_down_at
    return bool(rest and rest.distance_to(station.controller.tool(station.held.arm)) < _SAME_TOUCH)


def _leave(station: Station, goal: Pose) -> None:
    hold = station.held
    pick.withdraw(station, hold.arm, hold.grasp, release(station, hold, goal))
    pick.park(station, hold.arm)


def _rise(station: Station) -> None:
    arm = station.held.arm
    if not station.overhead(arm).with_unknown(()).is_free(station.controller.joints(arm)):
        pick.lift(station, station.held)


def _forget_goal(station: Station, hold: Hold, goal: Pose, max_age: float) -> None:
    box = replace(hold.box, pose=goal).grown(_AROUND_GOAL)
    station.occupancy.forget(box, before=max(station.now() - max_age, station.disturbed_at))


def _room_below(station: Station, around: PlanningScene, tool: Pose) -> tuple[float, bool]:
    """How far below its goal the hand may feel; and whether that is where low fingers would reach
    the table themselves, so that the object must be on it."""
    controller, kinematics, joints = (
        station.controller,
        around.arm.kinematics,
        station.controller.joints(around.arm),
    )
    fingers = around.arm.gripper.finger_boxes(around.opening)
    gap = min(box.moved(tool).gap_to(controller.table) for box in fingers)
    room = gap - around.settings.hand_margin - 0.001
    for depth in (_FEEL_TO, _FEEL_TO / 2, _FEEL_TO / 4):
        with suppress(TaskError):  # The arm may be at the end of its reach.
            path = straight_path(kinematics, joints, tool.shifted(-Z * min(depth, room)))
            if around.obstruction(path) is None:
                break
    return min(depth, room), room <= depth


def _feel(station: Station, around: PlanningScene, end: Pose) -> float | None:
    """The tool's height on meeting a surface on the way to `end`. The force drifts by as much as a
    touch, so only two presses that stop at one height count."""
    controller, motion, last = station.controller, station.controller.settings.motion, None
    around = replace(around, settings=around.settings.slowed(max_state_age=_NUMB))
    for _ in range(_PRESSES):
        if not controller.straight(
            around, end, motion.contact_speed, lambda _, push: push[2] > motion.contact_force
        ):
            is_there = last and last - controller.tool(around.arm).position[2] < _SAME_TOUCH
            return last if is_there else None
        height = float(controller.tool(around.arm).position[2])
        if last is not None and last - height < _SAME_TOUCH:
            return last
        last = height
    return None
