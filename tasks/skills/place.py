"""Puts a held object down. `put_down` is the whole placement, and the rest are its steps."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from grasp_app.boxes import UNKNOWN, UNSEEN, bears
from grasp_app.errors import Reason, TaskError, unless_impossible
from grasp_app.geometry import Array, Pose, Z
from grasp_app.grasping import approaches
from grasp_app.grasping.approaches import ApproachPlan
from grasp_app.grasping.goals import Goal, Into, OnSurface, Onto
from grasp_app.grasping.pivots import Pivot
from grasp_app.grasping.placements import YAWS
from grasp_app.grasping.support import can_roll
from grasp_app.grasping.transfers import approach_goal
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.objects.catalogue import heading
from grasp_app.perception.estimates import Estimate
from grasp_app.record.events import GraspTarget
from grasp_app.world.state import Hold
from tasks.skills import finding, hand, lines, look, pick, space, touch
from tasks.skills.goals import free_of_others, free_spots, goal_poses, seen_free
from tasks.station import Station

__all__ = ["carry", "confirm", "goal_poses", "lower", "put_back", "put_down", "release"]

Tolerance = tuple[float, float]
"""An object is at its goal when it is within so many metres and radians of it."""
Goals = Sequence[Pose] | Callable[[Hold], Sequence[Pose]]
"""These are the poses that would each do for an object, or a function that gives them."""

# Each is what a user would accept, less the cameras' own error.
ON_TABLE: Tolerance = 0.012, np.radians(8)
STACKED: Tolerance = 0.008, np.radians(4)
ROUGHLY: Tolerance = 0.036, np.radians(24)

_HEIGHT_SLACK = 0.008  # m above its expected height at which a surface may be felt.
_SLID = 0.018  # The same for a thing that slips, since a wrist camera hardly sees it slide out.
_RISEN = 0.003  # m by which a load may seem to have risen, so that low fingers lack room.
_AROUND_GOAL = 0.02  # m about the object at its goal, which is looked at again.
# Seconds since the goal was seen free, at most: on setting out for it, and on lowering. The waist
# camera looks both times, so these matter only for a goal outside its picture.
_JUST_SEEN, _LATELY_SEEN = 15.0, 25.0
_COMES_TO_REST = 1.0  # s for a lying can to stop rocking.
_REPLANS = 4  # Times that a placement is planned, if the object keeps swinging in the fingers.


def put_down(
    station: Station, goals: Goals, near: Array | None = None,
    tolerance: Tolerance | None = ON_TABLE,
) -> Estimate:  # fmt: skip
    """Puts the held object at one of its goal poses, parks the arm, and gives the object there.

    The arm takes the posture nearest to the joint angles `near`. Unless `tolerance` is None, a
    camera then confirms the placement.
    """
    hold = station.held
    goal = carry(station, hold, goals, hold.arm.ready if near is None else near)
    lower(station, station.held, goal)
    return _leave(station, goal, tolerance)


def put_back(station: Station, stood: Pose, near: Array | None = None) -> Estimate:
    """Puts the held object where it stood or, failing that, on a free spot. Gives it there."""
    station.note(f"puts the {station.held.in_tool.name} back")

    def spots(hold: Hold) -> list[Pose]:
        thing = replace(hold.in_tool, pose=stood)
        turned = (
            replace(spot, yaw=heading(stood) + turn)
            for spot, turn in product(free_spots(station, thing, 0), YAWS)
        )
        return [goal_poses(station, thing, spot)[0] for spot in turned]

    if hand.is_set_down(station):
        return _leave(station, stood, None)
    held = station.held.in_tool
    with unless_impossible():
        return put_down(station, [stood, stood.shifted(Z * _RISEN)], near, None)
    return put_down(station, spots, None, None) if station.hold else replace(held, pose=stood)


def pivot(station: Station, lying: Pose, near: Array, plan: Pivot) -> None:
    """Lays the held object down, swings the hand about it to another grasp, and lifts it again.
    The fingers stay just beside it throughout, so that it cannot roll away."""
    arm, goal = station.held.arm, carry(station, station.held, [lying], near)
    lower(station, station.held, goal)
    placed = release(station, station.held, goal)
    scene, speed = station.scene(arm, touching=placed), station.settings.motion.approach_speed
    corners = [placed.pose @ pose for pose in plan.swing]
    paths = approaches.lines(arm.kinematics, station.controller.joints(arm), corners)
    station.controller.follow(scene, [(path, speed) for path in paths])
    pick.close(station, arm, plan.onward.candidate.grasp, placed)
    pick.lift(station, station.held, goal)


def tolerance_of(goal: Goal | None) -> Tolerance:
    """Gives how close an object must end to a goal of this kind."""
    if isinstance(goal, Into | OnSurface):
        return ROUGHLY
    return STACKED if isinstance(goal, Onto) else ON_TABLE


def carry(station: Station, hold: Hold, goals: Goals, near: Array) -> Pose:
    """Takes the object to above one of its goals, which it gives, once that is seen to be free.

    The object can swing in the fingers on the way, and then the placement is planned again.
    """
    here = station.controller.tool(hold.arm)
    if not station.is_high(hold.arm, station.world.low_space_between(here.position, here.position)):
        pick.lift(station, hold, here)
    for _ in range(_REPLANS):
        hold = station.held
        with pick.noting_a_miss(station, hold.arm, hold.set_down_at or here):
            goal = _carry_once(station, hold, goals(hold) if callable(goals) else goals, near)
        finding.in_hand(station, finding.RESEATED)
        if station.held.in_tool is hold.in_tool:
            break
    return goal


def lower(station: Station, hold: Hold, goal: Pose) -> None:
    """Looks at the goal once more, and goes straight down until the hand feels the surface at the
    height that it should have."""
    name, there = hold.in_tool.name, replace(hold.box, pose=goal)
    support = next((other for other in station.objects if bears(other.box, there)), None)
    if support and look.check_on(station, support, support)[1]:
        raise TaskError(Reason.TARGET_LOST, f"The {support.name} has been moved.")
    _forget_goal(station, hold, goal, _LATELY_SEEN)
    space.look_around(station, ["waist", hold.arm.name])
    scene, tool = station.scene(hold.arm), goal @ hold.in_tool.pose.inverse()
    here, corners = station.controller.joints(hold.arm), approaches.way_out(scene, tool)[::-1]
    way = np.vstack(approaches.lines(hold.arm.kinematics, here, [*corners, tool]))
    is_in_the_way = replace(scene, obstacles=scene.unknown).in_the_way(way, 0)
    if is_in_the_way or any(box.gap_to(there) < 0 for box in scene.unknown):
        _look_from_aside(station, hold, goal)
    seen_free(station, hold.in_tool, [goal])
    scene = replace(station.scene(hold.arm), resting_at=(goal,))
    height = touch.down_to_surface(station, scene, tool)
    slack = _SLID if name in station.world.slippery else _HEIGHT_SLACK
    if height > slack + 2 * hold.in_tool.error_along(tool.rotation[2]):
        raise TaskError(
            Reason.GOAL_BLOCKED, f"The {name} met something {height * 1000:.0f} mm above its goal."
        )
    station.world.felt_surface(station.controller.tool(hold.arm))


def release(station: Station, hold: Hold, goal: Pose) -> Estimate:
    """Opens the hand, but only where `lower` has set the object down. Gives the object there."""
    placed = hold.in_tool.moved(station.controller.tool(hold.arm))
    if hand.is_set_down(station):
        station.emit(GraspTarget(station.now(), "release", hold.arm.name, placed, goal))
        station.world.let_go(placed)
    hand.open_to(station, hold.arm, hold.grasp.snug(hold.arm.gripper).opening)
    if can_roll(placed):  # Between fingers that are just open, it comes to rest within millimetres.
        station.executor.wait(_COMES_TO_REST)
    return placed


def confirm(
    station: Station, hold: Hold, placed: Estimate, goal: Pose, tolerance: Tolerance
) -> Estimate:
    """Parks the arm that has let go, and checks with a camera that the object is at its goal.

    The wrist camera does that if the waist camera cannot see the goal.
    """
    by_waist = look.waist_shows(station, placed)
    seen = None if by_waist else look.from_wrist(station, hold.arm, placed)
    pick.park(station, hold.arm)
    if seen:
        station.world.saw_again(placed, seen := look.settled(station, seen, station.objects))
    seen = seen or look.still_there(station, placed)
    miss, turn = (
        seen.pose.distance_to(goal),
        seen.known.nearest_alike(seen.pose, goal).angle_to(goal),
    )
    report = f"the {seen.name} is {miss * 1000:.0f} mm and {np.degrees(turn):.0f}° from its goal"
    if miss > tolerance[0] or turn > tolerance[1]:
        raise TaskError(Reason.MISPLACED, f"The camera says that {report}.")
    station.note(report)
    return seen


def _carry_once(station: Station, hold: Hold, goals: Sequence[Pose], near: Array) -> Pose:
    def plan(scene: PlanningScene, poses: Sequence[Pose]) -> tuple[Pose, ApproachPlan]:
        how = hold.box, hold.grasp, station.world.low_space, poses, near
        with suppress(TaskError):
            return approach_goal(scene.wary(), *how)
        return approach_goal(scene, *how)

    def plan_around_unknown(ignored: Collection[str]) -> tuple[Pose, ApproachPlan]:
        poses = (free_of_others if ignored else seen_free)(station, hold.in_tool, goals)
        scene = station.scene(hold.arm).without_unknown(ignored)
        return station.compute("plan", partial(plan, scene, poses))

    hoped = plan_around_unknown([UNKNOWN, UNSEEN])
    _forget_goal(station, hold, hoped[0], _JUST_SEEN)
    space.look_around(station, ["waist"])
    goal, approach = space.until_free(
        station, hold.arm, hoped, lambda planned: [planned[1]], plan_around_unknown
    )
    low_space = lines.low_space_to(station, hold.arm, approach.at)
    lines.cross(station, hold.arm, approach.over(low_space, is_loaded=True), low_space)
    return goal


def _look_from_aside(station: Station, hold: Hold, goal: Pose) -> None:
    """Takes the load away, looks again, and comes back. It may itself have hidden the goal, or cast
    a shadow there that looked like a thing."""
    over_goal = station.controller.joints(hold.arm)
    with station.off_the_clock():
        lines.cross(station, hold.arm, lines.aside(station, hold.arm))
        space.look_around(station, ["waist"])
        _carry_once(station, hold, [goal], over_goal)


def _leave(station: Station, goal: Pose, tolerance: Tolerance | None) -> Estimate:
    hold = station.held
    pick.withdraw(station, hold.arm, hold.grasp, placed := release(station, hold, goal))
    if placed.known.spec.kind:
        placed = look.once_more(station, hold.arm, placed) or placed
    if tolerance:
        return confirm(station, hold, placed, goal, tolerance)
    pick.park(station, hold.arm)
    return placed


def _forget_goal(station: Station, hold: Hold, goal: Pose, max_age: float) -> None:
    """Makes the space at the goal unknown again, if something may have come there unseen. Nothing
    can while the waist camera watches the place, even if other things hide it."""
    box, world = replace(hold.box, pose=goal).grown(_AROUND_GOAL), station.world
    is_watched = station.lens("waist").sees(box.moved(station.base_from_camera.inverse()).corners)
    too_old = -np.inf if is_watched.all() else station.now() - max_age
    world.occupancy.forget(box, before=max(too_old, world.disturbed_at))
