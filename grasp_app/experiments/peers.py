"""Other motion planners, set up on the same robot and obstacles as ours, for `bench`."""

from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import distributions
from itertools import combinations

import numpy as np
from transforms3d import euler

from grasp_app.boxes import Box
from grasp_app.errors import TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.motion.planner import BuiltInPlanner
from grasp_app.motion.planning_scene import PlanningScene

Solver = Callable[[Array, Array], Array | None]
"""Gives a shortened path between two sets of joint angles, or None."""
_PATIENCE = 5.0  # s for a peer to solve one problem.


def solvers(scene: PlanningScene, robot: str) -> dict[str, Solver]:
    """Gives ours, and each peer that is installed. Setting one up is not part of its time."""
    installed = {"ours": _ours(scene)}
    if any(distributions(name="roboplan-rrt")):
        installed["roboplan"] = _roboplan(scene)
    if any(distributions(name="vamp-planner")):
        installed["vamp"] = _vamp(scene, robot)
    return installed


def _ours(scene: PlanningScene) -> Solver:
    def solve(start: Array, goal: Array) -> Array | None:
        with suppress(TaskError):
            return BuiltInPlanner().plan(scene, start, goal)
        return None

    return solve


def _roboplan(scene: PlanningScene) -> Solver:
    """Gives its RRT-Connect and its shortcutter, at their defaults, on our own boxes."""
    from roboplan import core, rrt

    names = [f"joint{index}" for index in range(scene.arm.tool_frame)]
    world = core.Scene("bench", core.loadUrdfSceneDescriptionFromXml(_urdf(scene)))
    world.addGroup("arm", names)
    world.setCollisions(list(_unchecked_links(scene)), False)
    options = rrt.RRTOptions("arm", 100_000, max_planning_time=_PATIENCE, rrt_connect=True)
    planner = rrt.RRT(world, options)
    shortcutter = core.PathShortcutter(world, core.PathShortcuttingOptions("arm"))
    planner.setRngSeed(0)

    def solve(start: Array, goal: Array) -> Array | None:
        with suppress(RuntimeError):
            path = planner.plan(*(core.JointConfiguration(names, each) for each in (start, goal)))
            return np.array(shortcutter.shortcut(path).positions)
        return None

    return solve


def _vamp(scene: PlanningScene, robot: str) -> Solver:
    """Gives its RRT-Connect and its simplifier, at their defaults. Its robots are compiled in, so
    it plans for its own model of that name, made of spheres."""
    import vamp

    arm, search, settings, simplifying = vamp.configure_robot_and_planner_with_kwargs(robot, "rrtc")
    world, draws = vamp.Environment(), arm.halton()
    for box in _solids(scene):
        turn = euler.mat2euler(box.pose.rotation)
        world.add_cuboid(vamp.Cuboid(box.pose.position, turn, box.size / 2))

    def solve(start: Array, goal: Array) -> Array | None:
        found = search(start.tolist(), goal.tolist(), world, settings, draws)
        if not found.solved:
            return None
        return np.array(arm.simplify(found.path, world, simplifying, draws).path.numpy(), float)

    return solve


def _solids(scene: PlanningScene) -> list[Box]:
    """Gives the obstacles' pieces, grown by the least margin that ours keeps."""
    pieces = ([piece.moved(box.pose) for piece in box.pieces] or [box] for box in scene.obstacles)
    return [piece.grown(scene.settings.hand_margin) for some in pieces for piece in some]


def _unchecked_links(scene: PlanningScene) -> list[tuple[str, str]]:
    """Gives the pairs of links between which ours leaves any two boxes unchecked."""
    arm = scene.arm
    frames = np.array([min(part.frame, arm.tool_frame - 1) for part in arm.rigid_parts])
    return [
        (f"link{inner}", f"link{outer}")
        for inner, outer in combinations(range(arm.tool_frame), 2)
        if not arm.self_collisions[np.ix_(frames == outer, frames == inner)].all()
    ]


def _urdf(scene: PlanningScene) -> str:
    """Describes the arm's boxes, with the obstacles as its base."""
    arm, kinematics = scene.arm, scene.arm.kinematics
    *joints, last_from_tool = (Pose(rows[:, :3], rows[:, 3]) for rows in kinematics.chain)
    boxes: list[list[Box]] = [[] for _ in joints]
    for part in arm.parts(scene.opening):
        is_tool = part.frame == arm.tool_frame
        boxes[part.frame - is_tool].append(part.box.moved(last_from_tool) if is_tool else part.box)
    text = _link("base", _solids(scene))
    for index, pose in enumerate(joints):
        parent = f"link{index - 1}" if index else "base"
        text += _link(f"link{index}", boxes[index]) + (
            f'<joint name="joint{index}" type="revolute">{_origin(pose)}<axis xyz="0 0 1"/>'
            f'<parent link="{parent}"/><child link="link{index}"/>'
            f'<limit lower="{kinematics.lower[index]}" upper="{kinematics.upper[index]}" '
            'effort="1" velocity="1"/></joint>'
        )
    return f'<robot name="bench">{text}</robot>'


def _link(name: str, boxes: list[Box]) -> str:
    shapes = (
        f'<collision>{_origin(box.pose)}<geometry><box size="{_numbers(box.size)}"/></geometry>'
        "</collision>"
        for box in boxes
    )
    return f'<link name="{name}">{"".join(shapes)}</link>'


def _origin(pose: Pose) -> str:
    turn = np.array(euler.mat2euler(pose.rotation))
    return f'<origin xyz="{_numbers(pose.position)}" rpy="{_numbers(turn)}"/>'


def _numbers(values: Array) -> str:
    return " ".join(map(str, values.tolist()))
