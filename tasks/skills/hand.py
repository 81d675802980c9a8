"""Tells what a hand holds, and opens and closes it."""

from dataclasses import replace

from grasp_app.errors import Reason, TaskError
from grasp_app.robot.gripper import Grasp
from grasp_app.robot.model import ArmModel
from tasks.station import Station

SAME_TOUCH = 0.004
"""Two presses on one surface stop within this many metres of each other."""
_WIDTH_SLACK = 0.008  # m between the fingers' gap and the width that the grasp should have.
_THINNEST = 0.6  # Of a measured width. With less, the fingers have only an edge of the thing.
_WIDER = 0.015  # m over a measured width, as where a stapler's base is wider than its arm.
_SHUT = 0.02  # Of the fingers' travel: the gripper's dead zone.
_OPENING_SLACK = 0.1  # Of the travel. A real gripper reads 0.97 when it is open.
_PATIENCE = 2.0  # s for a reading to come right again.
_STEADY = 0.1  # s: two readings of a gripper that gives only 20 a second.


def has_width(station: Station, arm: ArmModel, grasp: Grasp) -> bool:
    """Says whether the fingers' gap fits a grasp. Unlike `gripping`, the gap does not flicker."""
    opening = station.readings.state(arm.name).opening
    return abs(arm.gripper.gap(opening) - grasp.width) < _WIDTH_SLACK and opening > _SHUT


def is_set_down(station: Station) -> bool:
    """Says whether the hand holds an object that a surface carries."""
    if not (hold := station.hold) or not hold.set_down_at:
        return False
    return hold.set_down_at.distance_to(station.controller.tool(hold.arm)) < SAME_TOUCH


def is_in_doubt(station: Station) -> bool:
    """Says whether the fingers' gap no longer fits the object that they should hold."""
    return station.hold is not None and not has_width(station, station.hold.arm, station.hold.grasp)


def settle_doubt(station: Station) -> None:
    """Waits, with the arm at rest, for the gap to fit the held object again, or raises TaskError.

    The object counts as lost only if the hand is shown to be empty.
    """
    if not (hold := station.hold) or station.comes_true(
        lambda: not is_in_doubt(station), _PATIENCE
    ):
        return
    if is_empty(station, hold.arm, hold.grasp):
        station.world.slipped(hold.in_tool.name)
        station.world.let_go()
        raise TaskError(Reason.DROPPED, f"The {hold.in_tool.name} slipped out of the fingers.")
    raise TaskError(
        Reason.STOPPED,
        f"The {hold.arm.name} gripper's readings do not fit the {hold.in_tool.name}, and do not "
        "show an empty hand either, so it stays closed.",
    )


def is_empty(station: Station, arm: ArmModel, grasp: Grasp) -> bool:
    """Sends the fingers to half the object's width, and shuts them again. An object would stay
    gripped throughout; only an empty hand with a working sensor follows both commands."""
    executor, gripper = station.executor, arm.gripper
    half = (grasp.width - gripper.closed_gap) / (gripper.open_gap - gripper.closed_gap) / 2

    def follows(opening: float) -> bool:
        executor.set_gripper(arm.name, opening, grasp.squeeze)
        executor.wait(_STEADY)
        state = executor.readings.state(arm.name)
        return abs(state.opening - opening) < 1.5 * _SHUT and not state.gripping

    # It shuts again whatever it read half open, and does not open at all on something narrower.
    return follows(0.0) and all([follows(max(half, 3 * _SHUT)), follows(0.0)])


def close_on(station: Station, arm: ArmModel, grasp: Grasp) -> bool:
    """Closes the fingers, and says whether they then squeeze something of the right width."""
    executor = station.executor
    executor.set_gripper(arm.name, 0.0, grasp.squeeze)

    def is_gripping() -> bool:
        return executor.readings.state(arm.name).gripping

    return bool(
        station.comes_true(is_gripping, _PATIENCE)
        and station.comes_true(lambda: has_width(station, arm, grasp), _STEADY)
    )


def close_on_measured(station: Station, arm: ArmModel, grasp: Grasp) -> Grasp | None:
    """Closes on a measured thing, and gives the grasp with the width that the fingers find, if
    that may be the thing's. A silhouette hides hollows, so it may be narrower than it looked."""
    if _closes_on(station, arm, grasp):
        return grasp
    opening = station.readings.state(arm.name).opening
    width = arm.gripper.gap(opening)
    felt = _with_width(grasp, width)
    has_closed = opening < grasp.opening - _OPENING_SLACK
    if not _THINNEST * grasp.width < width < grasp.width + (_WIDER if has_closed else _WIDTH_SLACK):
        return None
    # So near the end of their travel the fingers press less, and do not report that they grip.
    is_nearly_shut = 2 * _SHUT < opening < _OPENING_SLACK
    return felt if is_nearly_shut or _closes_on(station, arm, felt) else None


def close_on_offered(
    station: Station, arm: ArmModel, grasp: Grasp, thickest: float
) -> Grasp | None:
    """Closes on what a person holds out, and gives the grasp with the width that the fingers find.
    The person lets go of what they feel gripped, so any width up to its `thickest` must do."""
    if close_on(station, arm, grasp):
        return grasp
    state = station.readings.state(arm.name)
    width = arm.gripper.gap(state.opening)
    return _with_width(grasp, width) if state.gripping and grasp.width < width < thickest else None


def _with_width(grasp: Grasp, width: float) -> Grasp:
    return replace(grasp, width=width, passage=max(grasp.passage, width))


def _closes_on(station: Station, arm: ArmModel, grasp: Grasp) -> bool:
    """Is as `close_on`, but gives False where the fingers never report that they have stopped."""
    try:
        return close_on(station, arm, grasp)
    except TaskError as error:
        if error.reason is not Reason.TIMEOUT:
            raise
        return False


def open_fully(station: Station, arm: ArmModel) -> None:
    """Opens a hand, and waits until it reads open. The gate refuses while it holds something."""
    open_to(station, arm, 1.0)


def open_to(station: Station, arm: ArmModel, opening: float) -> None:
    """Moves the fingers to an opening from 0 to 1, and waits until they read so."""
    station.executor.set_gripper(arm.name, opening)
    station.wait_for(
        lambda: abs(station.readings.state(arm.name).opening - opening) < _OPENING_SLACK,
        _PATIENCE,
        TaskError(Reason.STOPPED, f"The {arm.name} gripper does not report that it is open."),
    )
