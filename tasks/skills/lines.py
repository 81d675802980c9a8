"""Takes a hand along straight lines, down among the objects and up again, and across the table."""

from dataclasses import replace
from itertools import chain

from grasp_app.boxes import Box
from grasp_app.errors import REFUSALS, TaskError
from grasp_app.geometry import Array, Pose, Z
from grasp_app.grasping.approaches import way_out, way_up
from grasp_app.motion.executor import Until
from grasp_app.motion.planner import straight_path
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.robot.model import ArmModel
from tasks.skills import hand
from tasks.station import Station

_RISES = (0.05, 0.1, 0.15, 0.2)  # m. No load hangs lower than the last.


def go_down(
    station: Station, scene: PlanningScene, tool: Pose, speed: float, until: Until | None = None,
    settle: bool = True,
) -> bool:  # fmt: skip
    """Goes to a pose from above, or level where a board is over it. Says whether `until` cut the
    motion short."""
    is_inside = way_out(scene, station.controller.tool(scene.arm))
    corners = [] if is_inside else way_out(scene, tool)[1:]
    corners = [corner.shifted(Z * (tool.position[2] - corner.position[2])) for corner in corners]
    straight = station.controller.straight
    return any(straight(scene, pose, speed, until, settle) for pose in (*corners, tool))


def go_up(
    station: Station, scene: PlanningScene, low_space: Box, back_to: Pose | None = None
) -> None:
    """Rises above a low space or, where the arm cannot, goes `aside` by any way. It first takes
    the tool straight `back_to` a pose, if one is given."""
    controller, speed = station.controller, station.settings.motion.approach_speed
    joints, legs = controller.joints(scene.arm), list[tuple[Array, float]]()
    if back_to:
        legs.append((straight_path(scene.arm.kinematics, joints, back_to), 1.5 * speed))
    try:
        for path in way_up(scene, legs[0][0][-1] if legs else joints, low_space):
            controller.follow(scene, [*legs, (path, 2 * speed)], settle=scene.held is not None)
            scene, legs = replace(scene, is_lifting=False), []
    except TaskError as error:
        # An object that still stands on its surface must not be dragged off it.
        if error.reason not in REFUSALS or hand.is_set_down(station):
            raise
        if back_to and legs:
            back_off(station, scene, back_to, 1.5 * speed)
        controller.travel(station.scene(scene.arm), aside(station, scene.arm), 2 * speed)


def back_off(station: Station, scene: PlanningScene, tool: Pose, speed: float) -> None:
    """Takes the hand straight towards a pose, as far as that is free."""
    here = scene.arm.kinematics.forward(station.controller.joints(scene.arm))
    for share in (1, 0.6, 0.3):
        try:
            station.controller.straight(scene, here.nudged(share * here.step_to(tool)), speed)
        except TaskError as error:
            if error.reason not in REFUSALS:
                raise
        else:
            return


def aside(station: Station, arm: ArmModel) -> Array:
    """Gives the ready pose, or the lowest above it at which the hand's load has room too."""
    scene, tool = station.overhead(arm), arm.kinematics.forward(arm.ready)
    higher = (arm.kinematics.inverse(tool.shifted(Z * rise), arm.ready) for rise in _RISES)
    poses = (joints for joints in chain([arm.ready], higher) if joints is not None)
    return next(filter(scene.is_free, poses), arm.ready)


def low_space_to(station: Station, arm: ArmModel, joints: Array) -> Box:
    """Gives the space that a hand must keep above, on its way to these joint angles."""
    here, there = (
        arm.kinematics.forward(each) for each in (station.controller.joints(arm), joints)
    )
    return station.world.low_space_between(here.position, there.position)


def cross(station: Station, arm: ArmModel, joints: Array, low_space: Box | None = None) -> None:
    """Goes to joint angles over all that stands on the way, and rises first if it must. An empty
    hand may not yet be at rest when it returns."""
    low_space = low_space or low_space_to(station, arm, joints)
    if not station.is_high(arm, low_space):
        go_up(station, station.scene(arm), low_space)
    scene = station.scene(arm).adding(low_space)
    station.controller.travel(scene, joints, settle=scene.held is not None)
