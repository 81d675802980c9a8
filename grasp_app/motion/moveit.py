"""MoveIt as a Planner. Its paths are checked here, and then pass the gate like any other."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.geometry import Array, Pose, unit
from grasp_app.motion.planner import LINE_STEP, MAX_JUMP, BuiltInPlanner, with_room_to_spare
from grasp_app.motion.planning_scene import FAR, PlanningScene, densified

_PADDING = 0.004  # m beyond the margin, since MoveIt's links are slimmer than ours.
_ROUNDABOUT = 1.2  # Times the length of our own way. Those of MoveIt can sweep the whole table.
_CORNER = 0.01  # Radians off the straight line at which a waypoint is worth stopping at.
_COARSE_STEP = 0.03  # rad between the poses at which a path is searched for nearby boxes.
_OFF_LINE = 0.001  # m by which the tool may leave a straight line.
_SAME_JOINTS = 0.01  # rad within which a path ends where it was asked to.


class MoveItPlanner:
    def __init__(self, ask: Callable[..., Any]) -> None:
        self._ask = ask

    def plan(self, scene: PlanningScene, start: Array, goal: Array) -> Array:
        """Takes MoveIt's own way round what is in the way, unless that is too near or roundabout.
        MoveIt is then led along our way, but still plans each leg, since its scene may hold
        obstacles that others have added."""
        corners = BuiltInPlanner().plan(scene, start, goal)
        if len(corners) > 2:
            with suppress(TaskError):
                path = self._way(scene, np.array([start, goal]))
                is_short = _length(scene, path) < _ROUNDABOUT * _length(scene, corners)
                if is_short and with_room_to_spare(scene, goal).obstruction(path) is None:
                    return path
        legs = (densified(np.array(leg), _COARSE_STEP) for leg in pairwise(corners))
        path = np.vstack([start, *(self._way(scene, leg)[1:] for leg in legs)])
        if obstruction := scene.obstruction(path):
            raise TaskError(Reason.NO_PLAN, f"MoveIt gave no free path: {obstruction}.")
        return path

    def line(self, scene: PlanningScene, start: Array, base_from_tool: Pose) -> Array:
        kinematics = scene.arm.kinematics
        base_from_hand = base_from_tool @ scene.arm.gripper.hand_from_tool.inverse()
        hand = scene.arm.hand_pose(start).inverse() @ base_from_hand
        # MoveIt would refuse the contacts that are meant. The gate tells them from the others.
        boxes = [box for box in scene.without_unknown().obstacles if box is not scene.target]
        scene = replace(scene, held=None) if scene.resting_at else scene
        answer = self._request("line", scene, start, boxes, hand=hand.to_json(), step=LINE_STEP)
        if answer["fraction"] < 1 - 1e-6 or not answer["path"]:
            share = max(answer["fraction"], 0)
            raise TaskError(Reason.NO_PLAN, f"MoveIt can follow only {share:.0%} of the line")
        path = np.array([start, *(answer["path"][1:] or answer["path"])])
        tips = kinematics.tips(densified(path))[:, :, 3]
        astray = max(
            _off_segment(tips, tips[0], base_from_tool.position).max(),
            np.linalg.norm(tips[-1] - base_from_tool.position),
        )
        if np.abs(np.diff(path, axis=0)).max() > MAX_JUMP or astray > _OFF_LINE:
            raise TaskError(Reason.NO_PLAN, "on MoveIt's straight line the arm would swing")
        return path

    def _way(self, scene: PlanningScene, poses: Array) -> Array:
        """Gives MoveIt's path from the first of some poses to the last. The obstacles are padded,
        but not so far as to reach the arm at any of them."""
        start, goal = poses[[0, -1]]
        room = scene.spare(poses).min(axis=0)[: len(scene.obstacles)]
        grown = np.clip(room - 0.001, 0, _PADDING) + scene.settings.hand_margin * (room > 0)
        # The unknown is hundreds of boxes. MoveIt gets those near the straight way.
        near = scene.in_the_way(densified(np.array([start, goal]), _COARSE_STEP), 0.9 * FAR)
        far_off = set(scene.unknown) - set(near)
        pairs = zip(scene.obstacles, grown, strict=True)
        boxes = [box.grown(more) for box, more in pairs if box not in far_off]
        rows = self._request("plan", scene, start, boxes, goal=goal.tolist())
        if not rows or np.abs(np.array(rows)[[0, -1]] - [start, goal]).max() > _SAME_JOINTS:
            raise TaskError(Reason.NO_PLAN, "MoveIt found no path.")
        return _corners(np.array([start, *rows[1:-1], goal]))

    def _request(
        self, op: str, scene: PlanningScene, start: Array, boxes: list[Box], **goal: object
    ) -> Any:
        held = scene.held and scene.held.moved(scene.arm.gripper.hand_from_tool)
        try:
            return self._ask(
                op,
                arm=scene.arm.name,
                start=start.tolist(),
                boxes=[_plain(box) for box in boxes],
                held=held and _plain(held),
                **goal,
            )
        except InputError as error:
            raise TaskError(Reason.NO_PLAN, str(error)) from error


def _length(scene: PlanningScene, path: Array) -> float:
    """Gives how many metres the tool travels."""
    tips = scene.arm.kinematics.tips(densified(path, _COARSE_STEP))[:, :, 3]
    return float(np.linalg.norm(np.diff(tips, axis=0), axis=1).sum())


def _plain(box: Box) -> dict[str, Any]:
    return box.pose.to_json() | {"size": box.size.tolist()}


def _off_segment(points: Array, start: Array, end: Array) -> Array:
    direction = unit(end - start)
    along = np.clip((points - start) @ direction, 0, np.linalg.norm(end - start))
    return np.asarray(np.linalg.norm(points - start - np.outer(along, direction), axis=1))


def _corners(path: Array) -> Array:
    """Simplifies a path by Douglas and Peucker's method. MoveIt fills its legs with waypoints,
    and the arm would stop at each."""
    gaps = _off_segment(path, path[0], path[-1])
    if gaps.max() < _CORNER:
        return path[[0, -1]]
    corner = int(gaps.argmax())
    return np.vstack([_corners(path[: corner + 1])[:-1], _corners(path[corner:])])
