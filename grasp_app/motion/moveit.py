"""MoveIt as a Planner. Its paths are checked here, and then pass the gate like any other."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.geometry import Array, Pose, unit
from grasp_app.motion.planner import LINE_STEP, MAX_JUMP
from grasp_app.motion.planning_scene import FAR, PlanningScene, densified

_PADDINGS = (0.004, 0.015, 0.03)  # m beyond the margin, in turn. MoveIt's links are slimmer.
_CORNER = 0.01  # Radians off the straight line at which a waypoint is worth stopping at.
_COARSE_STEP = 0.03  # rad between the poses at which a path is searched for nearby boxes.
_OFF_LINE = 0.001  # m by which the tool may leave a straight line.
_SAME_JOINTS = 0.01  # rad within which a path ends where it was asked to.


class MoveItPlanner:
    def __init__(self, ask: Callable[..., Any]) -> None:
        self._ask = ask

    def plan(self, scene: PlanningScene, start: Array, goal: Array) -> Array:
        if not scene.is_free(goal):
            raise TaskError(Reason.NO_PLAN, f"At its goal, {scene.nearest(goal)}.")
        # Padding that reached the arm at either end would make MoveIt refuse to begin.
        room = scene.spare(np.array([start, goal])).min(axis=0)[: len(scene.obstacles)]
        why, far_off = "it found none", set(scene.unknown)
        path = np.array([start, goal])
        for padding in _PADDINGS:
            grown = np.clip(room - 0.001, 0, padding) + scene.settings.hand_margin * (room > 0)
            # The unknown is hundreds of boxes. MoveIt gets those that a path has come near.
            far_off -= set(scene.in_the_way(densified(path, _COARSE_STEP), 0.9 * FAR))
            pairs = zip(scene.obstacles, grown, strict=True)
            boxes = [box.grown(more) for box, more in pairs if box not in far_off]
            rows = self._request("plan", scene, start, boxes, goal=goal.tolist())
            if rows and np.abs(np.array(rows)[[0, -1]] - [start, goal]).max() < _SAME_JOINTS:
                path = _corners(np.array([start, *rows[1:-1], goal]))
                if (obstruction := scene.obstruction(path)) is None:
                    return path
                why = obstruction
        raise TaskError(Reason.NO_PLAN, f"MoveIt gave no free path: {why}.")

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
