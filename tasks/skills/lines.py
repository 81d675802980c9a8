"""Takes a hand along straight lines, down among the objects and up again."""

from dataclasses import replace

from grasp_app.boxes import Box
from grasp_app.errors import REFUSALS, TaskError
from grasp_app.geometry import Pose, Z
from grasp_app.grasping.approaches import way_out, way_up
from grasp_app.motion.executor import Until
from grasp_app.motion.planning_scene import PlanningScene
from tasks.skills import hand
from tasks.station import Station


def go_down(
    station: Station, scene: PlanningScene, tool: Pose, speed: float, until: Until | None = None
) -> bool:
    """Goes to a pose from above, or level where a board is over it. Says whether `until` cut the
    motion short."""
    is_inside = way_out(scene, station.controller.tool(scene.arm))
    corners = [] if is_inside else way_out(scene, tool)[1:]
    corners = [corner.shifted(Z * (tool.position[2] - corner.position[2])) for corner in corners]
    return any(station.controller.straight(scene, pose, speed, until) for pose in (*corners, tool))


def go_up(station: Station, scene: PlanningScene, low_space: Box) -> None:
    """Rises above a low space or, where the arm cannot, goes by any way to `ready`."""
    controller, speed = station.controller, 2 * station.settings.motion.approach_speed
    try:
        for path in way_up(scene, controller.joints(scene.arm), low_space):
            controller.follow(scene, path, speed)
            scene = replace(scene, is_lifting=False)
    except TaskError as error:
        # An object that still stands on its surface must not be dragged off it.
        if error.reason not in REFUSALS or hand.is_set_down(station):
            raise
        controller.travel(station.scene(scene.arm), scene.arm.ready, speed)
