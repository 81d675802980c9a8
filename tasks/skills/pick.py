"""Picking up an object that rests on something."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from grasp_app.boxes import bears
from grasp_app.errors import IMPOSSIBLE, REFUSALS, Reason, TaskError, unless_impossible
from grasp_app.geometry import Array, Pose, Y
from grasp_app.grasping.approaches import pre_grasp, rise
from grasp_app.grasping.ranking import Candidate, Transfer, plan_transfer
from grasp_app.grasping.templates import Grasp
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.record.events import GraspTarget, Observation
from grasp_app.robot.arms import ArmModel
from grasp_app.robot.gripper import PAD_CENTRE
from grasp_app.robot.interfaces import ArmState
from tasks.skills import hand, look, space
from tasks.skills.goals import free_of_others, seen_free
from tasks.skills.space import park
from tasks.station import Hold, Station

__all__ = [
    "approach", "choose", "clear_off", "close", "fetch", "has_moved", "lift", "line_up",
    "look_at_hold", "make_sure", "park", "plan", "reach", "reporter", "search", "withdraw",
]  # fmt: skip

_MOVED, _TURNED = 0.012, np.radians(10)
# Mostly a swing about the pads.
_SLIP = np.diag([0.004, 0.002, 0.004, *np.radians([2, 6, 2])]) ** 2
_SWINGS = np.radians([0, *(sign * angle for angle in range(15, 106, 15) for sign in (1, -1))])
_BALANCED = 0.025
_BUMP = 12.0  # Newtons: a fingertip has landed on the object.


def plan(
    station: Station, target: Estimate, goals: Sequence[Pose] = (), free_end: float = 0.0
) -> Transfer:
    """Chooses the arm and a grasp that can also put the object at one of `goals`."""
    if above := next((o for o in station.objects if bears(target.box, o.box)), None):
        raise TaskError(
            Reason.NO_GRASP, f"The {above.name} stands on the {target.name}. Move it first."
        )
    report = reporter(station, target)

    def wary(arm: ArmModel, without: Estimate) -> PlanningScene:
        return station.hopeful(arm, without).wary()

    hoped = None
    with unless_impossible():
        hoped = search(station, target, goals, wary, report, free_end)
    hoped = hoped or search(station, target, goals, station.hopeful, report, free_end)
    transfer = make_sure(station, target, goals, hoped, free_end)
    report(transfer.candidate, "")
    arm, grasp = transfer.candidate.arm, transfer.candidate.grasp
    room = grasp.clearance(arm.gripper) * 1000
    station.note(f"{arm.name} arm, {grasp.name} grasp, {room:.0f} mm to spare on each side")
    return transfer


def search(
    station: Station,
    target: Estimate,
    goals: Sequence[Pose],
    surroundings: Callable[..., PlanningScene],
    report: Callable[[Candidate, str], None] = lambda candidate, why: None,
    free_end: float = 0.0,
) -> Transfer:
    """Each candidate takes its time on the clock, so a state's time limit can end a long search."""
    controller = station.controller
    arounds = [surroundings(arm, without=target) for arm in controller.arms.values()]
    run = partial(controller.executor.compute, "grasp")
    return plan_transfer(target, goals, arounds, controller.low_space, report, free_end, run)


def make_sure(
    station: Station, target: Estimate, goals: Sequence[Pose], hoped: Transfer, free_end: float = 0
) -> Transfer:
    """`hoped`, once its way has been seen to be free; or else another that is."""

    def plan_around_clutter() -> Transfer:
        poses = goals and seen_free(station, target, goals)
        return search(station, target, poses, station.surroundings, free_end=free_end)

    if goals:
        free_of_others(station, target, goals)
    try:
        return space.until_free(
            station, hoped.candidate.arm, hoped, lambda plan: plan.approaches, plan_around_clutter
        )
    except TaskError as error:
        for arm in station.controller.arms.values() if error.reason in IMPOSSIBLE else ():
            park(station, arm)
        raise


def reporter(station: Station, target: Estimate) -> Callable[[Candidate, str], None]:
    """Logs a candidate with why it was rejected, which is empty for the chosen one."""
    return lambda candidate, why: station.tell("grasps", **candidate.to_json(target), rejected=why)


def reach(station: Station, transfer: Transfer) -> None:
    """To above the object, with the other arm out of the way."""
    arm = transfer.candidate.arm
    for other in station.controller.arms.values():
        if other is not arm:
            park(station, other)
    hand.open_fully(station, arm)
    station.controller.travel(station.overhead(arm), transfer.pick.empty_above)


def has_moved(before: Estimate, after: Estimate) -> bool:
    return (
        before.pose.distance_to(after.pose) > _MOVED or before.pose.angle_to(after.pose) > _TURNED
    )


def line_up(
    station: Station, arm: ArmModel, grasp: Grasp, target: Estimate, earlier: Estimate | None = None
) -> Estimate:
    """Corrects the object's place from the wrist camera, and moves to the pre-grasp pose.

    `earlier` is what that camera found before. It stands if the hand's shadow now spoils the view.
    """
    found = look.from_wrist(station, arm, target) or earlier or look.remeasure(station, arm, target)
    if found is None or look.shift(target, found) > look.MAX_SHIFT:
        raise TaskError(
            Reason.TARGET_LOST, f"The {arm.name} wrist camera does not find the {target.name}."
        )
    station.update(target, None)
    station.objects.append(found := look.settled(station, found, 0.005))
    goal = pre_grasp(found.pose @ grasp.object_from_tool, grasp)
    station.controller.straight(
        station.surroundings(arm), goal, 2 * station.controller.settings.motion.approach_speed
    )
    return found


def approach(station: Station, arm: ArmModel, grasp: Grasp, target: Estimate) -> None:
    around = station.surroundings(arm, touching=target)
    speed = station.controller.settings.motion.approach_speed

    def must_stop(state: ArmState, push: Array) -> bool:
        if station.disturbed_at > target.time:
            raise TaskError(Reason.TARGET_LOST, f"Someone may have moved the {target.name}.")
        return bool(np.linalg.norm(push) > _BUMP)

    if station.controller.straight(around, target.pose @ grasp.object_from_tool, speed, must_stop):
        raise TaskError(Reason.GRASP_MISSED, f"A finger bumped the {target.name} on the way in.")


def close(station: Station, arm: ArmModel, grasp: Grasp, target: Estimate) -> None:
    station.closings += 1
    station.emit(
        GraspTarget(station.now(), "grasp", arm.name, target, target.pose @ grasp.object_from_tool)
    )
    # For the record.
    station.emit(Observation(station.now(), arm.name, station.picture(arm.name), []))
    if not hand.close_on(station, arm, grasp):
        gap = arm.gripper.gap(station.controller.robot.state(arm.name).opening) * 1000
        raise TaskError(
            Reason.GRASP_MISSED,
            f"The fingers closed to {gap:.0f} mm; the {target.name} is "
            f"{grasp.width * 1000:.0f} mm wide.",
        )
    # Closing centres the object between the pads, and squares it to them.
    in_tool = target.moved(station.controller.tool(arm).inverse())
    step = in_tool.pose.step_to(grasp.object_from_tool.inverse()) * np.concatenate([Y, 1 - Y])
    in_tool = replace(in_tool, pose=in_tool.pose.nudged(step), covariance=_SLIP)
    rests_at = station.controller.tool(arm) if target in station.objects else None
    station.update(target, None)
    station.occupancy.vacate(target.box, station.now())
    station.hold = Hold(arm, grasp, in_tool, rests_at)


def lift(station: Station, hold: Hold) -> None:
    controller = station.controller
    around = station.surroundings(hold.arm)
    around = replace(
        around, resting_at=(controller.tool(hold.arm) @ hold.in_tool.pose,), is_lifting=True
    )
    path = rise(around, controller.joints(hold.arm), controller.low_space)
    controller.follow(around, path, 2 * controller.settings.motion.approach_speed)


def look_at_hold(station: Station, hold: Hold) -> None:
    """Corrects for how the object really sits in the hand, if the wrist camera can tell.

    Its weight can swing it about the pads, so other swings are tried if it is not where it was.
    """
    tool, pads = station.controller.tool(hold.arm), Pose.at(PAD_CENTRE)
    hangs_straight = tool.rotation[2, 2] < -0.9 and abs(hold.in_tool.pose.position[0]) < _BALANCED
    if hold.in_tool.known.spec.plain and hangs_straight:
        return  # So near, an outline alone says less about its tilt than the grasp does.
    swings = (pads @ Pose.at((0, 0, 0), Y * angle) @ pads.inverse() for angle in _SWINGS)
    guesses = [replace(hold.in_tool.moved(swing), covariance=_SLIP).moved(tool) for swing in swings]
    if found := look.among(station, hold.arm, guesses):
        station.hold = replace(hold, in_tool=found.moved(tool.inverse()))


def withdraw(station: Station, arm: ArmModel, grasp: Grasp, target: Estimate | None) -> None:
    """Opens the hand, backs it off the object, and rises to the travel height.

    It refuses while the hand holds something.
    """
    controller = station.controller
    hand.open_fully(station, arm)
    around, speed = (
        station.surroundings(arm, touching=target),
        controller.settings.motion.approach_speed,
    )
    tool = arm.kinematics.forward(controller.joints(arm))
    if target and min(box.gap_to(target.box) for box in controller.boxes(arm)) < 0.02:
        controller.straight(around, pre_grasp(tool, grasp), 1.5 * speed)
    try:
        controller.follow(
            around, rise(around, controller.joints(arm), controller.low_space), 2 * speed
        )
    except TaskError as error:
        if error.reason not in REFUSALS:
            raise
        controller.travel(station.surroundings(arm), arm.ready, 2 * speed)


def clear_off(station: Station, arm: ArmModel, grasp: Grasp, target: Estimate | None) -> None:
    """With an empty hand, from wherever it is to the ready pose."""
    if not space.is_parked(station, arm):
        if not station.overhead(arm).with_unknown(()).is_free(station.controller.joints(arm)):
            withdraw(station, arm, grasp, target)
        park(station, arm)


def choose(station: Station, name: str, free_end: float = 0.0) -> tuple[Estimate, Transfer]:
    """Looks at the table, and plans how to pick up the surest copy of an object."""
    look.survey(station)
    target = look.instances(station, name)[0]
    return target, plan(station, target, free_end=free_end)


def fetch(
    station: Station, target: Estimate, transfer: Transfer,
    unless: Callable[[Estimate], bool] = lambda seen_from_above: False,
) -> Estimate:  # fmt: skip
    """A whole pick, up to the travel height. Gives where the object stood."""
    arm, grasp = transfer.candidate.arm, transfer.candidate.grasp
    reach(station, transfer)
    try:
        target = line_up(station, arm, grasp, target)
        target = line_up(station, arm, grasp, target, earlier=target)
        if unless(target):
            clear_off(station, arm, grasp, target)
            return target
        approach(station, arm, grasp, target)
        close(station, arm, grasp, target)
        lift(station, station.held)
    except TaskError as error:
        lost = Reason.GRASP_MISSED, Reason.DROPPED, Reason.TARGET_LOST
        if not station.hold and error.reason in (*lost, *REFUSALS):
            clear_off(station, arm, grasp, target)
        raise
    look_at_hold(station, station.held)
    return target
