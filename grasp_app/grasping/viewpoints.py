"""Chooses where a wrist camera should look from, to see into space that is in the way."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from grasp_app.boxes import Box, unhidden
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, X, Z, unit
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.robot.postures import solutions

_RINGS = (0.0, 0.1, 0.2, 0.3)  # m from the spot that it looks at, along the table.
_HEIGHTS = (0.38, 0.46, 0.58)  # m above the table. Only a short hand can look from the lowest.
_AIMS = np.radians([(10, 0), (10, 25), (10, -25)])
"""The spot is this far down the picture and to one side, past the fingers and what they hold."""
_NEW_VIEW = 0.2  # m from an earlier viewpoint, at which a view counts in full.
_MIN_GAIN = 0.05  # The share of the points that makes a view worth the trip.
_ENOUGH_ON_THE_WAY = 0.15  # The same for a view from where the arm is going anyway.
_RISES = (0, 0.05, 0.1, 0.15)  # m above that place, from which it may look.
_TRIP_COST = 0.5  # A view counts for this much less with each metre of the way there.
_MAX_TRIED = 60  # Views whose joint angles are solved for, best first.


@dataclass(frozen=True, eq=False)
class WristCamera:
    tool_from_camera: Pose
    lens: Intrinsics
    screens: Sequence[Box]
    """These are the fingers and what they hold, in the camera's frame."""


def best_view(
    scene: PlanningScene, joints: Array, camera: WristCamera, points: Array,
    table: Box, screens: Sequence[Box], earlier: Sequence[Array], bound_for: Array | None = None,
) -> Array | None:  # fmt: skip
    """Gives free joint angles from which most of the points have bare table behind them, or the
    top of the thing that they are above.

    `earlier` are the places that a camera has looked from. The arm may be `bound_for` some joint
    angles anyway, and the view from there then costs no trip.
    """
    arm, floor = scene.arm, table.corners[:, 2].max()
    here = (arm.kinematics.forward(joints) @ camera.tool_from_camera).position
    top = _picture_top(scene, camera)
    spot = np.append(np.median(points[:, :2], axis=0), floor)
    grounds = _grounds(points, screens, floor)

    def sight(eye: Array) -> tuple[Array, Array]:
        """Gives the rays through the points to the ground, and what it is worth to see each."""
        rays = points - eye
        rays *= (grounds - eye[2]) / np.minimum(rays[:, 2:], -1e-3)
        is_on_table = np.abs(table.pose.inverse().apply(eye + rays)) < table.size / 2
        shown = is_on_table[:, :2].all(axis=1) * unhidden(screens, rays, eye)
        novelty = min([1, *(np.linalg.norm(eye - other) / _NEW_VIEW for other in earlier)])
        return rays, shown * novelty

    def in_picture(pose: Pose, rays: Array) -> Array:
        ground = rays @ pose.rotation
        return np.asarray(camera.lens.sees(ground, margin=20) * unhidden(camera.screens, ground))

    for end, rise in product([] if bound_for is None else [bound_for], _RISES):
        tool = arm.kinematics.forward(end).shifted(Z * rise)
        rays, worth = sight((pose := tool @ camera.tool_from_camera).position)
        if (worth * in_picture(pose, rays)).mean() > _ENOUGH_ON_THE_WAY:
            there = arm.kinematics.inverse(tool, end)
            if there is not None and scene.is_free(there, 0.005):
                return there
    merits: dict[Pose, float] = {}
    for eye in _places(spot):
        rays, worth = sight(eye)
        worth /= 1 + _TRIP_COST * np.linalg.norm(eye - here)
        for pose in _aims(eye, spot, top) if worth.mean() > _MIN_GAIN else ():
            merits[pose] = float((worth * (seen := in_picture(pose, rays))).mean())
            if seen.mean() > 0.8:
                break
    worthy = sorted((pose for pose in merits if merits[pose] > _MIN_GAIN), key=merits.__getitem__)
    return _first_in_reach(scene, joints, camera, reversed(worthy))


def view_from(
    scene: PlanningScene, joints: Array, camera: WristCamera, spot: Array, bearing: Array
) -> Array | None:
    """Gives free joint angles that show a spot on the table from one side, as low as can be."""
    eyes = [
        spot + radius * bearing + Z * height for radius, height in product(_RINGS[1:], _HEIGHTS)
    ]
    eyes.sort(key=lambda eye: unit(eye - spot)[2])
    top = _picture_top(scene, camera)
    return _first_in_reach(scene, joints, camera, (next(_aims(eye, spot, top)) for eye in eyes))


def _picture_top(scene: PlanningScene, camera: WristCamera) -> Array:
    """Gives the way that the picture's top points at the ready pose. Keeping it spares a turn."""
    at_rest = scene.arm.kinematics.forward(scene.arm.ready) @ camera.tool_from_camera
    return np.asarray(-X * np.sign(at_rest.rotation[0, 1]))


def _first_in_reach(
    scene: PlanningScene, joints: Array, camera: WristCamera, poses: Iterable[Pose]
) -> Array | None:
    """Gives joint angles for the first of the camera's poses with a straight way there, or else
    for the first that is free."""
    arm, detour = scene.arm, None
    tools = (pose @ camera.tool_from_camera.inverse() for pose in poses)
    with_room = (tool for tool in tools if scene.hand_spare(tool.rows[None]).min() >= 0)
    for tool in islice(with_room, _MAX_TRIED):
        for there in islice(solutions(arm.kinematics, tool, arm.ready), 3):
            if scene.is_free(there, 0.005) and not scene.leaves_workspace(
                np.array([joints, there])
            ):
                if scene.is_free(np.linspace(joints, there, 30)[1:]):
                    return there
                detour = there if detour is None else detour
    return detour


def _grounds(points: Array, screens: Sequence[Box], floor: float) -> Array:
    """Gives, as a column, the height of the surface that is under each point."""
    grounds = np.full((len(points), 1), floor)
    for box in screens:
        top = box.corners[:, 2].max() + 0.002
        beside = np.column_stack([points[:, :2], np.full(len(points), box.pose.position[2])])
        is_over = (np.abs(box.pose.inverse().apply(beside)) < box.size / 2).all(axis=1)
        grounds[is_over & (points[:, 2] > top - 0.01)] = top
    return grounds


def _places(spot: Array) -> Iterator[Array]:
    for radius, height in product(_RINGS, _HEIGHTS):
        for angle in np.radians(np.arange(0, 360, 45) if radius else [0]):
            yield spot + radius * np.array([np.cos(angle), np.sin(angle), 0]) + Z * height


def _aims(eye: Array, spot: Array, top: Array) -> Iterator[Pose]:
    """Yields poses of a camera that has the spot in view, with its picture's top towards `top`."""
    forward = unit(spot - eye)
    right = unit(np.cross(forward, top))
    straight = Pose(np.column_stack([right, np.cross(forward, right), forward]), eye)
    for turn in _AIMS:
        yield straight @ Pose.at((0, 0, 0), np.append(turn, 0))
