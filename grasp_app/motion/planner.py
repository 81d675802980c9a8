"""Paths through joint space. A path is rows of joint angles, joined by straight lines."""

from typing import Any, Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.robot.kinematics import LIMIT_MARGIN, Kinematics

LINE_STEP = 0.005  # m between the poses of a straight line: finer than the margins.
_TURN_STEP = 0.02  # rad between them, which moves a held object's corner about as far.
MAX_JUMP = 0.12  # rad for one step of a line. More means a singularity or another branch.
_EXTRA_MARGIN = 0.004  # m. The search checks coarsely, so it keeps further off than the gate asks.
_BETWEEN_POINTS = 0.001  # m by which a path may bulge between the points that are checked.
_MAX_CHECKS = 60_000  # A count and not a time, so that runs repeat.


class Planner(Protocol):
    def plan(self, scene: PlanningScene, start: Array, goal: Array) -> Array:
        """Gives a collision-free path, or raises TaskError."""

    def line(self, scene: PlanningScene, start: Array, base_from_tool: Pose) -> Array:
        """Gives all of the tool's straight line in even steps, or raises TaskError."""


class BuiltInPlanner:
    """Takes the straight line in joint space if that is free, and otherwise OMPL's RRT-Connect."""

    def plan(self, scene: PlanningScene, start: Array, goal: Array) -> Array:
        if not scene.is_free(goal):
            raise TaskError(Reason.NO_PLAN, f"At its goal, {scene.nearest(goal)}.")
        # The gate checks other points of the path, so one that is only just free could be refused.
        scene = wider if (wider := scene.widened(_BETWEEN_POINTS)).is_free(goal) else scene
        direct = np.array([start, goal])
        if scene.obstruction(direct) is None:
            return direct
        for seed in (1, 2, 3):
            path = _search(scene, start, goal, seed)
            if path is None:
                break
            if scene.obstruction(path) is None:
                return path
        raise TaskError(Reason.NO_PLAN, f"No way round was found: {scene.obstruction(direct)}.")

    def line(self, scene: PlanningScene, start: Array, base_from_tool: Pose) -> Array:
        return straight_path(scene.arm.kinematics, start, base_from_tool)


def _search(scene: PlanningScene, start: Array, goal: Array, seed: int) -> Array | None:
    from ompl import base, geometric, util  # Most moves do without.

    util.setLogLevel(util.LOG_NONE)
    util.RNG.setSeed(seed)
    count = len(start)
    space, bounds = base.RealVectorStateSpace(count), base.RealVectorBounds(count)
    kinematics, ends = scene.arm.kinematics, np.array([start, goal])
    for joint in range(
        count
    ):  # Near the two ends only: wider detours are alarming to stand beside.
        low, high = ends[:, joint].min(), ends[:, joint].max()
        bounds.setLow(joint, min(low, max(low - 1, kinematics.lower[joint] + LIMIT_MARGIN)))
        bounds.setHigh(joint, max(high, min(high + 1, kinematics.upper[joint] - LIMIT_MARGIN)))
    space.setBounds(bounds)
    floor, checks = np.minimum(scene.spare(ends).min(axis=0), _EXTRA_MARGIN), 0

    def is_valid(state: Any) -> bool:
        nonlocal checks
        checks += 1
        joints = np.array(state[0:count])
        is_clear = bool((scene.spare(joints)[0] >= floor).all())
        return is_clear and not scene.leaves_workspace(np.array([start, joints]))

    problem = geometric.SimpleSetup(space)
    problem.setStateValidityChecker(is_valid)
    information = problem.getSpaceInformation()
    information.setStateValidityCheckingResolution(0.03 / seed / space.getMaximumExtent())
    first, last = space.allocState(), space.allocState()
    first[0:count], last[0:count] = start.tolist(), goal.tolist()
    problem.setStartAndGoalStates(first, last)
    problem.setPlanner(geometric.RRTConnect(information))
    problem.solve(base.PlannerTerminationCondition(lambda: checks > _MAX_CHECKS))
    if not problem.haveExactSolutionPath():
        return None
    path, simplifier = problem.getSolutionPath(), geometric.PathSimplifier(information)
    simplifier.reduceVertices(path)
    simplifier.partialShortcutPath(path, 15)
    simplifier.reduceVertices(path, 0, 0, 1.0)
    return np.array([state[0:count] for state in path.getStates()])


def straight_path(kinematics: Kinematics, start: Array, base_from_tool: Pose) -> Array:
    """Gives the path on which the tool goes straight and turns evenly, or raises TaskError."""
    origin = kinematics.forward(start)
    step = origin.step_to(base_from_tool)
    count = max(np.linalg.norm(step[:3]) / LINE_STEP, np.linalg.norm(step[3:]) / _TURN_STEP, 3.0)
    shares = np.linspace(0, 1, int(count) + 2)[1:, None]
    turns = Rotation.from_rotvec(shares * step[3:]).as_matrix() @ origin.rotation
    path = kinematics.follow(start, np.dstack([turns, origin.position + shares * step[:3]]))
    if len(path) <= len(shares) or np.abs(np.diff(path, axis=0)).max() > MAX_JUMP:
        raise TaskError(Reason.NO_PLAN, "the arm cannot follow the straight line")
    return path
