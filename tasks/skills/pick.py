"""Picks up an object that rests on something. `fetch` is the whole pick, and the rest its steps."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from grasp_app.boxes import bears
from grasp_app.errors import IMPOSSIBLE, REFUSALS, Reason, TaskError, unless_impossible
from grasp_app.geometry import Array, Pose, Y, Z
from grasp_app.grasping.approaches import is_slanted, pre_grasp
from grasp_app.grasping.candidates import Candidate
from grasp_app.grasping.support import can_roll
from grasp_app.grasping.transfers import QUICK, THOROUGH, Effort, Transfer, plan_transfer
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.fusion import shift
from grasp_app.record.events import GraspTarget, Observation
from grasp_app.robot.gripper import MIN_CLEARANCE, Grasp
from grasp_app.robot.interfaces import ArmState
from grasp_app.robot.model import ArmModel
from grasp_app.world.state import Hold
from tasks.skills import finding, hand, lines, look, search, space
from tasks.skills.goals import free_of_others, seen_free
from tasks.skills.space import park
from tasks.station import Station

__all__ = [
    "align",
    "approach",
    "choose",
    "clear_off",
    "close",
    "fetch",
    "lift",
    "line_up",
    "park",
    "plan",
    "reach",
    "withdraw",
]  # fmt: skip

MISSES = Reason.GRASP_MISSED, Reason.DROPPED, Reason.TARGET_LOST
"""After a pick has failed for one of these reasons, another try may work."""
_BUMP = 12.0  # N: a fingertip has landed on the object. The force drifts by half of that.
_LEEWAY = 0.005  # m by which a grasp may slide along the object, or be shallower.
_SURELY_PASSES = 0.0065  # m beside each finger: the error of a pose, and of a measured width.
_EDGE = 0.008  # m by which an object's top may be higher or lower.
_ARM_ERROR = 0.005  # m by which the wrist camera may put an object off the surface under it.
_AROUND_OBJECT = 0.02  # m from an object, within which the hand backs off before it rises.
_PAST_A_CAN, _CREEP = 0.03, 0.025
"""A hand leaves a lying can so many metres at so many m/s. The can often rests against a finger,
and an arm that sets off quickly swerves enough to bat it away."""


class MovedError(TaskError):
    """Someone moved the object after its grasp was planned."""


def choose(station: Station, name: str, free_end: float = 0.0) -> tuple[Estimate, Transfer]:
    """Looks at the table, and plans how to pick up the surest copy of an object.

    If it can, the grasp leaves `free_end` metres of the object below the fingers.
    """
    look.survey(station)
    search.search_for(station, name)
    target = look.instances(station, name)[0]
    return target, plan(station, target, free_end=free_end)


def fetch(
    station: Station, target: Estimate, transfer: Transfer,
    unless: Callable[[Estimate], bool] = lambda seen_from_above: False,
) -> Estimate:  # fmt: skip
    """Makes a planned pick, lifts the object, and gives it as it stood.

    It leaves the object alone if `unless` is true of the wrist camera's view of it. After a miss,
    the arm is parked.
    """
    arm, grasp = transfer.candidate.arm, transfer.candidate.grasp
    reach(station, transfer)
    try:
        target = align(station, arm, grasp, target)
        if unless(target):
            clear_off(station, arm, grasp)
            return target
        approach(station, arm, grasp, target)
        close(station, arm, grasp, target)
        lift(station, station.held, transfer.goal)
    except TaskError as error:
        if not station.hold and error.reason in (*MISSES, *REFUSALS):
            clear_off(station, arm, grasp)
        raise
    return target


def plan(
    station: Station, target: Estimate, goals: Sequence[Pose] = (), free_end: float = 0.0
) -> Transfer:
    """Chooses the arm, and a grasp that can also put the object at one of `goals`.

    It may move a wrist camera, to see whether the way is free.
    """
    transfer = None
    while transfer is None:
        with suppress(search.NewObjectError):
            hoped = _hope(station, target, goals, free_end)
            transfer = _make_sure(station, target, goals, hoped, free_end)
    reporter(station, target)(transfer.candidate, "")
    arm, grasp = transfer.candidate.arm, transfer.candidate.grasp
    room = grasp.clearance(arm.gripper) * 1000
    station.note(f"{arm.name} arm, {grasp.name} grasp, {room:.0f} mm to spare on each side")
    return transfer


def _hope(station: Station, target: Estimate, goals: Sequence[Pose], free_end: float) -> Transfer:
    """Plans as if all unknown space were free."""
    if above := next((o for o in station.objects if bears(target.box, o.box)), None):
        raise TaskError(Reason.NO_GRASP, f"The {above.name} stands on the {target.name}.")
    goals, report = goals and free_of_others(station, target, goals), reporter(station, target)
    scenes = [scene.without_unknown() for scene in _scenes_without(station, target)]
    with unless_impossible():
        return _search(station, target, goals, [s.wary() for s in scenes], report, free_end, QUICK)
    return _search(station, target, goals, scenes, report, free_end)


def _scenes_without(station: Station, target: Estimate) -> list[PlanningScene]:
    """Gives a scene for each arm, with the object that it is to pick left out."""
    return station.scenes([other for other in station.objects if other is not target])


def _search(
    station: Station,
    target: Estimate,
    goals: Sequence[Pose],
    scenes: Sequence[PlanningScene],
    report: Callable[[Candidate, str], None] = lambda candidate, why: None,
    free_end: float = 0.0,
    effort: Effort = THOROUGH,
) -> Transfer:
    """Tries grasps in the scenes. Each takes time on the clock, so a time limit can end it."""
    run, world, source = partial(station.compute, "grasp"), station.world, station.grasp_source
    return plan_transfer(
        target, goals, scenes, world.low_space, report, free_end, run, source, effort, world.missed
    )


def _make_sure(
    station: Station, target: Estimate, goals: Sequence[Pose], hoped: Transfer, free_end: float = 0
) -> Transfer:
    """Gives `hoped` once its way has been seen to be free, or else another transfer that is."""

    def plan_around_unknown(ignored: Collection[str]) -> Transfer:
        poses = goals and (free_of_others if ignored else seen_free)(station, target, goals)
        scenes = [scene.without_unknown(ignored) for scene in _scenes_without(station, target)]
        return _search(station, target, poses, scenes, free_end=free_end)

    try:
        return space.until_free(
            station, hoped.candidate.arm, hoped, lambda plan: plan.approaches,
            plan_around_unknown, partial(search.recognise, station),
        )  # fmt: skip
    except search.NewObjectError:
        raise
    except TaskError as error:
        if error.reason in IMPOSSIBLE:
            space.park_all(station)
        raise


def reporter(station: Station, target: Estimate) -> Callable[[Candidate, str], None]:
    """Gives a function that logs a candidate and why it was rejected: "" for the chosen one."""
    return lambda chosen, why: station.publish("grasps", **chosen.to_json(target), rejected=why)


def reach(station: Station, transfer: Transfer) -> None:
    """Takes the open hand to above the object, with any other arm out of the way."""
    arm = transfer.candidate.arm
    space.park_others(station, arm)
    hand.open_to(station, arm, transfer.candidate.grasp.opening)
    low_space = lines.low_space_to(station, arm, transfer.pick.at)
    with noting_a_miss(station, arm, transfer.pick.tool):
        lines.cross(station, arm, transfer.pick.over(low_space, is_loaded=False), low_space)


def align(station: Station, arm: ArmModel, grasp: Grasp, target: Estimate) -> Estimate:
    """Looks with both cameras from above, and again from the pre-grasp pose.

    Gives the object as the wrist camera finds it. Raises MovedError if someone has moved it.
    """
    planned, by_wrist = target, None
    if is_slanted(target.pose @ grasp.object_from_tool):
        _go_before(station, arm, grasp, target)
    for _ in range(2):
        target, has_moved = look.check_on(station, target, planned)
        if has_moved:
            raise MovedError(Reason.TARGET_LOST, f"The {target.name} has moved.")
        target = by_wrist = line_up(station, arm, grasp, target, by_wrist)
    return target


def line_up(
    station: Station, arm: ArmModel, grasp: Grasp, target: Estimate, earlier: Estimate | None = None
) -> Estimate:
    """Corrects the object's place from the wrist camera, and moves to the pre-grasp pose.

    `earlier` is what that camera found before. It stands if the hand's shadow now spoils the view.
    """
    if target.known.spec.kind and not earlier and (seen := look.once_more(station, arm, target)):
        target = earlier = seen
    found = look.from_wrist(station, arm, target) or earlier
    found = found or finding.roughly(station, arm, target)
    if found is None or shift(target, found) > finding.MAX_SHIFT:
        raise TaskError(
            Reason.TARGET_LOST, f"The {arm.name} wrist camera does not find the {target.name}."
        )
    found = finding.at_its_height(station, arm, found, target)
    others = [other for other in station.objects if other is not target]
    station.world.saw_again(target, found := look.settled(station, found, others, _ARM_ERROR))
    _go_before(station, arm, grasp, found)
    return found


def _go_before(station: Station, arm: ArmModel, grasp: Grasp, target: Estimate) -> None:
    tool, speed = target.pose @ grasp.object_from_tool, 2 * station.settings.motion.approach_speed
    with noting_a_miss(station, arm, tool):
        lines.go_down(station, station.scene(arm), pre_grasp(tool, grasp), speed, settle=False)


@contextmanager
def noting_a_miss(station: Station, arm: ArmModel, tool: Pose) -> Iterator[None]:
    """Has the next plan prefer another grasp, if this one fails."""
    try:
        yield
    except TaskError as error:
        if error.reason in (Reason.GRASP_MISSED, Reason.DROPPED, Reason.UNREACHABLE, *REFUSALS):
            station.world.grasp_missed(arm, tool, was_refused=error.reason not in MISSES)
        raise


def approach(station: Station, arm: ArmModel, grasp: Grasp, target: Estimate) -> None:
    """Goes straight from the pre-grasp pose to the grasp, and stops if a finger bumps."""
    scene = station.scene(arm, touching=target)

    def must_stop(state: ArmState, push: Array) -> bool:
        if station.world.disturbed_at > target.time:
            raise TaskError(Reason.TARGET_LOST, f"Someone may have moved the {target.name}.")
        return bool(np.linalg.norm(push) > _BUMP)

    tool = target.pose @ grasp.object_from_tool
    # The look from the wrist may have moved the grasp a little too near to a neighbour.
    aside = min(grasp.clearance(arm.gripper) - MIN_CLEARANCE, _LEEWAY / 2)
    shifts = product((0, _LEEWAY, -_LEEWAY), (0, aside, -aside), (0, -_LEEWAY))
    tools = [tool @ Pose.at(shift) for shift in sorted(shifts, key=np.linalg.norm)]
    has_room = scene.hand_spare(np.array([each.rows for each in tools])).min(axis=1) > 0
    with noting_a_miss(station, arm, tool):
        for pose, speed in _way_in(station, arm, grasp, tools[int(has_room.argmax())]):
            if station.controller.straight(scene, pose, speed, must_stop):
                bumped = f"A finger bumped the {target.name} on the way in."
                raise TaskError(Reason.GRASP_MISSED, bumped)


def _way_in(station: Station, arm: ArmModel, grasp: Grasp, tool: Pose) -> list[tuple[Pose, float]]:
    """Gives the stages of an approach, each with its speed. With little to spare, the fingertips
    feel their way past the object's edge."""
    motion = station.settings.motion
    if grasp.clearance(arm.gripper) > _SURELY_PASSES:
        return [(tool, motion.approach_speed)]
    before, past = (tool @ Pose.at(-Z * max(grasp.depth + way * _EDGE, 0)) for way in (1, -1))
    return [
        (before, motion.approach_speed),
        (past, motion.contact_speed),
        (tool, motion.approach_speed),
    ]


def close(station: Station, arm: ArmModel, grasp: Grasp, target: Estimate) -> None:
    """Closes the fingers, and checks that they hold something of the object's width."""
    station.closings += 1
    wanted = target.pose @ grasp.object_from_tool
    station.emit(GraspTarget(station.now(), "grasp", arm.name, target, wanted))
    station.emit(Observation(station.now(), arm.name, station.picture(arm.name), []))
    if target.name in station.world.slippery:
        grasp = replace(grasp, squeeze=arm.gripper.spec.most_squeeze)
    if not (felt := _close_on(station, arm, grasp, target)):
        station.world.grasp_missed(arm, wanted)
        gap = arm.gripper.gap(station.readings.state(arm.name).opening) * 1000
        if target in station.objects:  # What a person holds out is not on the table.
            station.world.saw_again(target, target.touched())
        raise TaskError(
            Reason.GRASP_MISSED,
            f"The fingers closed to {gap:.0f} mm; the {target.name} is "
            f"{grasp.width * 1000:.0f} mm wide.",
        )
    # Closing centres the object between the pads, and squares it to them.
    tool = station.controller.tool(arm)
    in_tool = target.touched().moved(tool.inverse())
    step = in_tool.pose.step_to(grasp.object_from_tool.inverse()) * np.concatenate([Y, 1 - Y])
    in_tool = replace(in_tool, pose=in_tool.pose.nudged(step), covariance=finding.SLIP)
    hold = Hold(arm, felt, in_tool, tool if target in station.objects else None)
    station.world.grasped(target, hold, station.now())


def _close_on(station: Station, arm: ArmModel, grasp: Grasp, target: Estimate) -> Grasp | None:
    """Gives the grasp with the width that the fingers find, or None if they lack the object."""
    if target.known.is_sized_by_sight:
        return hand.close_on_measured(station, arm, grasp)
    if target in station.objects:
        return grasp if hand.close_on(station, arm, grasp) else None
    across = target.known.mesh.rough_hull @ grasp.object_from_tool.rotation[:, 1]
    return hand.close_on_offered(station, arm, grasp, float(np.ptp(across)))


def lift(station: Station, hold: Hold, goal: Pose | None = None) -> None:
    """Raises the held object, and sees how it then sits in the hand.

    It goes to the travel height, or only as high as the way to a `goal` needs.
    """
    stands_at = station.controller.tool(hold.arm) @ hold.in_tool.pose
    low_space = station.world.low_space
    if goal:
        low_space = station.world.low_space_between(stands_at.position, goal.position)
    scene = replace(station.scene(hold.arm), resting_at=(stands_at,), is_lifting=True)
    with noting_a_miss(station, hold.arm, station.controller.tool(hold.arm)):
        lines.go_up(station, scene, low_space)
    finding.in_hand(station)


def withdraw(station: Station, arm: ArmModel, grasp: Grasp, target: Estimate | None) -> None:
    """Opens the hand as far as needed, backs it off the object, and rises over what stands near.

    It refuses while the hand holds something.
    """
    controller, snug = station.controller, grasp.snug(arm.gripper).opening
    if station.hold or station.readings.state(arm.name).opening < snug:
        hand.open_to(station, arm, snug)
    back_to = None
    if target and min(box.gap_to(target.box) for box in controller.boxes(arm)) < _AROUND_OBJECT:
        back_to = pre_grasp(tool := arm.kinematics.forward(controller.joints(arm)), grasp)
        if can_roll(target):
            scene = station.scene(arm, touching=target)
            lines.back_off(station, scene, tool @ Pose.at(-Z * _PAST_A_CAN), _CREEP)
    low_space = lines.low_space_to(station, arm, arm.ready)
    lines.go_up(station, station.scene(arm, touching=target), low_space, back_to)


def clear_off(station: Station, arm: ArmModel, grasp: Grasp) -> None:
    """Takes an empty hand from wherever it is to the ready pose."""
    if not station.controller.is_parked(arm) and not station.is_high(arm):
        tool = station.controller.tool(arm)
        nearest = min(station.objects, key=lambda thing: thing.pose.distance_to(tool), default=None)
        hand.open_to(station, arm, grasp.opening)
        withdraw(station, arm, grasp, nearest)
    park(station, arm)
