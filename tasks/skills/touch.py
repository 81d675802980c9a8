"""Lowers a held object until the hand feels a surface under it."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

from grasp_app.boxes import bears
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose, Z
from grasp_app.grasping.support import ELBOW_ROOM, clearance
from grasp_app.motion.planner import straight_path
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.world.state import Hold
from tasks.skills.hand import SAME_TOUCH
from tasks.skills.lines import go_down
from tasks.station import Station

_FEEL_FROM, _FEEL_TO = 0.018, 0.015  # m above and below where the surface is expected.
_FEEL_FROM_SAME = (
    0.011  # m above the height that the object was picked from, which is known better.
)
_PRESSES = 4  # The force drifts by as much as a touch, so a press can stop early.
# The share of the usual speed for a thing that may be rigid or fragile. It also holds for a hand
# whose z is over _LEANING: that wedges its load against the surface, and the force rises fast.
_GENTLER, _LEANING = 0.5, -0.85
_RIM = 0.007  # m by which a neighbour's top may be higher or lower, against the load's underside.
_ON_RIM = 1.5  # Times the contact force, since the force drifts and there is no second press.
_SLIDING = 0.03  # m/s at which a load may brush a neighbour, or turn in the fingers, harmlessly.
_EASE_OFF = 0.006  # m: more than an arm gives way under a bump.
_UNSURE = 0.001  # m by which a gap changes between two looks.
_NUMB = 0.1  # s without a new reading that stops a press, since the force builds up quickly.


def down_to_surface(station: Station, scene: PlanningScene, tool: Pose) -> float:
    """Goes straight to a tool pose, slowly at the end, and gives how many metres above that pose
    the surface was felt. Raises TaskError if there is none, or something is in the way."""
    controller, motion = station.controller, station.settings.motion
    name = station.held.in_tool.name
    feel_from = _highest_touch(station.held, tool)
    is_snug = _past_near_rims(station, scene, tool, feel_from)
    stages = [(feel_from, _SLIDING if is_snug else 1.5 * motion.approach_speed)]
    if station.held.in_tool.known.lacks_print or name in station.world.slippery:
        # No camera tells for sure how far it has swung.
        swung = min(_touch_if_swung(station.held, tool), _height_over(station, scene, tool))
        stages = [(max(swung, feel_from), stages[0][1]), (feel_from, _SLIDING)]
    hanging = station.executor.force(scene.arm.name)[2]
    has_touched = any(
        go_down(
            station,
            scene,
            tool.shifted(Z * height),
            speed,
            lambda _, push: push[2] > 2 * motion.contact_force,
        )
        for height, speed in stages
    )
    if has_touched and controller.tool(scene.arm).distance_to(tool) > feel_from + _FEEL_FROM:
        raise TaskError(Reason.COLLISION, f"The {name} met something above its goal.")
    if station.executor.force(scene.arm.name)[2] - hanging > 2 * motion.contact_force:
        # It has come down hard, and feeling for the surface would add to that force.
        here = scene.arm.kinematics.forward(controller.joints(scene.arm))
        controller.straight(scene, here.shifted(Z * _EASE_OFF), _SLIDING)
    depth, is_at_table = _room_below(station, scene, tool)
    felt_at = _feel(station, scene, tool.shifted(-Z * depth))
    if felt_at is None and not is_at_table:
        raise TaskError(Reason.GOAL_BLOCKED, f"Nothing under the goal carries the {name}.")
    return 0.0 if felt_at is None else float(felt_at - tool.position[2])


def _past_near_rims(station: Station, scene: PlanningScene, tool: Pose, feel_from: float) -> bool:
    """Feels its way past the top of each neighbour that the load will stand close to, and says
    whether there is any. Raises TaskError if the load comes down on one."""
    there, motion = station.held.in_tool.moved(tool), station.settings.motion
    near = [other for other in station.objects if clearance(there, other) < ELBOW_ROOM - _UNSURE]
    speed = motion.approach_speed
    for other in sorted(near, key=lambda other: -other.box.top):
        rim = other.box.top - there.box.bottom
        for height, pace in ((rim + _RIM, speed), (rim - _RIM, _GENTLER * motion.contact_speed)):
            aim = tool.shifted(Z * max(height, feel_from))
            is_above = _height_over(station, scene, aim) > 0
            if is_above and go_down(
                station, scene, aim, pace, lambda _, push: push[2] > _ON_RIM * motion.contact_force
            ):
                raise TaskError(
                    Reason.GOAL_BLOCKED, f"The {there.name} came down on the {other.name}."
                )
        speed = _SLIDING
    return bool(near)


def _highest_touch(hold: Hold, tool: Pose) -> float:
    """Gives how many metres above its goal the tool may be when the object first touches."""
    if not hold.is_seen:
        return _touch_if_swung(hold, tool)
    picked_at = hold.set_down_at
    is_as_picked = picked_at and abs(picked_at.position[2] - tool.position[2]) < SAME_TOUCH
    return _FEEL_FROM_SAME if is_as_picked else _FEEL_FROM


def _touch_if_swung(hold: Hold, tool: Pose) -> float:
    """Gives the same for an object that hangs as low as it can."""
    longest = hold.in_tool.known.radius + hold.grasp.lever
    pads = tool.apply(hold.arm.gripper.pad_centre)
    return _FEEL_FROM + max(hold.box.moved(tool).bottom - float(pads[2] - longest), 0)


def _height_over(station: Station, scene: PlanningScene, tool: Pose) -> float:
    return float(station.controller.tool(scene.arm).position[2] - tool.position[2])


def _room_below(station: Station, scene: PlanningScene, tool: Pose) -> tuple[float, bool]:
    """Gives how far below its goal the hand may feel; and whether the fingers or the arm would
    reach the surface there themselves, so that the object must be on it."""
    kinematics, joints = scene.arm.kinematics, station.controller.joints(scene.arm)
    fingers = scene.arm.gripper.finger_boxes(scene.opening)
    resting = station.held.box.moved(tool)
    surfaces = [station.world.table, *(b for b in station.world.furniture if bears(b, resting))]
    gap = min(box.moved(tool).gap_to(surface) for box, surface in product(fingers, surfaces))
    room = gap - scene.settings.hand_margin - 0.001
    for depth in (_FEEL_TO, _FEEL_TO / 2, _FEEL_TO / 4):
        with suppress(TaskError):  # The arm may be at the end of its reach.
            path = straight_path(kinematics, joints, tool.shifted(-Z * min(depth, room)))
            if scene.obstruction(path) is None:
                return min(depth, room), room <= depth
    return 0.0, True


def _feel(station: Station, scene: PlanningScene, end: Pose) -> float | None:
    """Gives the tool's height on meeting a surface on the way to `end`.

    Only two presses that stop at one height count.
    """
    controller, motion, last = station.controller, station.settings.motion, None
    scene = replace(scene, settings=scene.settings.slowed(max_state_age=_NUMB))
    is_stiff = station.held.in_tool.known.is_measured or end.rotation[2, 2] > _LEANING
    speed = motion.contact_speed * (_GENTLER if is_stiff else 1)
    for _ in range(_PRESSES):
        has_touched = controller.straight(
            scene, end, speed, lambda _, push: push[2] > motion.contact_force
        )
        height = float(controller.tool(scene.arm).position[2])
        if last is not None and last - height < SAME_TOUCH:
            return last
        if not has_touched:
            return None
        last = height
    return None
