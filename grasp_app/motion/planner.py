"""Paths through joint space. A path is rows of joint angles, joined by straight lines."""

import math
from typing import Protocol

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.motion.search import search
from grasp_app.robot.kinematics import LIMIT_MARGIN, Kinematics

LINE_STEP = 0.005  # m between the poses of a straight line: finer than the margins.
_TURN_STEP = 0.02  # rad between them, which moves a held object's corner about as far.
MAX_JUMP = 0.12  # rad for one step of a line. More means a singularity or another branch.
_EXTRA_MARGIN = 0.004  # m. The search checks coarsely, so it keeps further off than the gate asks.
_BETWEEN_POINTS = 0.001  # m by which a path may bulge between the points that are checked.
_SEARCH_STEP = 0.024  # rad between the poses that the first search checks.


class Planner(Protocol):
    def plan(self, scene: PlanningScene, start: Array, goal: Array) -> Array:
        """Gives a collision-free path, or raises TaskError."""

    def line(self, scene: PlanningScene, start: Array, base_from_tool: Pose) -> Array:
        """Gives all of the tool's straight line in even steps, or raises TaskError."""


class BuiltInPlanner:
    """Takes the straight line in joint space if that is free, or else searches for a way round."""

    def plan(self, scene: PlanningScene, start: Array, goal: Array) -> Array:
        if not scene.is_free(goal):
            raise TaskError(Reason.NO_PLAN, f"At its goal, {scene.nearest(goal)}.")
        scene = with_room_to_spare(scene, goal)
        direct = np.array([start, goal])
        if scene.obstruction(direct) is None:
            return direct
        for attempt in (1, 2, 3, 4):
            path = _search(scene, start, goal, attempt)
            if path is None:
                break
            if scene.obstruction(path) is None:
                return path
        raise TaskError(Reason.NO_PLAN, f"No way round was found: {scene.obstruction(direct)}.")

    def line(self, scene: PlanningScene, start: Array, base_from_tool: Pose) -> Array:
        return straight_path(scene.arm.kinematics, start, base_from_tool)


def with_room_to_spare(scene: PlanningScene, goal: Array) -> PlanningScene:
    """Widens the margins a little, if the goal allows. The gate checks other points of a path than
    a planner does, and so could refuse one that is only just free."""
    wider = scene.widened(_BETWEEN_POINTS)
    return wider if wider.is_free(goal) else scene


def _search(scene: PlanningScene, start: Array, goal: Array, attempt: int) -> Array | None:
    """Searches at a finer step with each attempt."""
    kinematics, ends = scene.arm.kinematics, np.array([start, goal])
    floor = scene.spare(ends, _EXTRA_MARGIN)

    def reach(first: Array, last: Array) -> float:
        count = int(np.abs(last - first).max() * attempt / _SEARCH_STEP) + 1
        poses = first + np.arange(count + 1)[:, None] * ((last - first) / count)
        if (blocked := scene.first_too_near(poses[1:], floor)) is not None:
            poses = poses[: blocked + 1]
        return 0.0 if scene.leaves_workspace(poses) else (len(poses) - 1) / count

    lower = np.minimum(kinematics.lower + LIMIT_MARGIN, ends.min(axis=0))
    upper = np.maximum(kinematics.upper - LIMIT_MARGIN, ends.max(axis=0))
    return search(start, goal, lower, upper, reach, attempt)


def straight_path(kinematics: Kinematics, start: Array, base_from_tool: Pose) -> Array:
    """Gives the path on which the tool goes straight and turns evenly, or raises TaskError."""
    origin = kinematics.forward(start)
    step = origin.step_to(base_from_tool)
    count = int(max(math.hypot(*step[:3]) / LINE_STEP, math.hypot(*step[3:]) / _TURN_STEP, 3)) + 1
    path = kinematics.follow(start, Pose.at(step[:3] / count, step[3:] / count), count)
    if len(path) <= count or np.abs(path[1:] - path[:-1]).max() > MAX_JUMP:
        raise TaskError(Reason.NO_PLAN, "the arm cannot follow the straight line")
    return path
