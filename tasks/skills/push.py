"""Slides an object along the table with the shut fingers."""

from dataclasses import replace
from functools import partial

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import GRAVITY, Array, unit
from grasp_app.grasping.pushes import RUN_UP
from grasp_app.grasping.transfers import Transfer
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.interfaces import ArmState
from tasks.skills import lines, look, search, space
from tasks.station import Station

_DRAG = 1.2 * GRAVITY  # N for each kilogram, at more friction than packaging has on a table.
_FORCE_ERROR = 7.0  # N by which a hand's force estimate may drift during a push.
_VEER = 0.02  # m by which the object may stray from its line.
_AS_PUSHED = np.diag([0.004, 0.004, 0.001, 0.01, 0.01, 0.08]) ** 2


def slide(station: Station, thing: Estimate, plan: Transfer) -> Estimate:
    """Makes a planned push, parks the arm, and gives the object about where it then stands.

    The push is declared in the log first. It stops early if it takes more force than sliding would.
    """
    assert plan.goal
    controller, arm = station.controller, plan.candidate.arm
    step, speed = plan.goal.position - thing.pose.position, station.settings.motion.approach_speed
    way = unit(step)
    space.make_sure_of(station, [plan], partial(search.recognise, station))
    space.park_others(station, arm)
    station.executor.set_gripper(arm.name, 0.0)
    lines.cross(station, arm, plan.pick.empty_above)
    thing, has_moved = look.check_on(station, thing, thing)
    if has_moved:
        raise TaskError(Reason.TARGET_LOST, f"The {thing.name} has moved.")
    start = thing.pose @ plan.candidate.grasp.object_from_tool
    lines.go_down(station, station.scene(arm), start, speed)

    def meets_more(state: ArmState, push: Array) -> bool:
        return bool(np.linalg.norm(push) > _DRAG * thing.known.spec.mass + _FORCE_ERROR)

    ends = thing.pose.position, thing.pose.position + step
    station.publish("pushes", name=thing.name, start=ends[0].tolist(), end=ends[1].tolist())
    corners = np.vstack([thing.box.corners, thing.box.corners + step])
    station.world.began_push(Box.around(thing.name, corners).grown(_VEER))
    scene = station.scene(arm, touching=thing)
    try:
        # It may jam at any moment, and the force then rises as fast as against a wall.
        end, slowly = start.shifted(step + RUN_UP * way), station.settings.motion.contact_speed
        has_jammed = controller.straight(scene, end, slowly, meets_more)
    finally:
        gone = max((controller.tool(arm).position - start.position) @ way - RUN_UP, 0)
        there = replace(thing.touched(), pose=thing.pose.shifted(gone * way), covariance=_AS_PUSHED)
        station.world.pushed(thing, there, station.now())
    controller.straight(station.scene(arm, touching=there), start, speed)
    space.park(station, arm)
    if has_jammed:
        station.note(f"the {thing.name} does not slide")
        station.world.jammed(thing.name)
    return there
