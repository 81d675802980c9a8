"""Chooses from where a wrist camera looks at the board."""

import numpy as np

from calibration.board import Board
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, Z, rotation_between, unit
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.robot.kinematics import Kinematics

_MAX_TILT = np.radians(42)  # From straight down. Beyond that, the board's corners are found poorly.
_SLACK_PX = 14  # The rough mount can put the board this far from where it is.
_POSTURE_SPREAD = 0.1  # Share of each joint's range: varied postures tell the offsets apart.
_MAX_TURN = 1.6  # rad from the ready pose, for all joints but the last, so that moves stay short.


def candidate_views(
    scene: PlanningScene, board: Board, base_from_board: Pose, lens: Intrinsics, count: int
) -> Array:
    """Gives rows of free joint angles from which the whole board shows, clear of the fingers."""
    arm, rng = scene.arm, np.random.default_rng(0)
    tool_from_camera = arm.gripper.hand_from_tool.inverse() @ arm.hand_from_camera
    fingers = [
        box.grown(0.003).moved(tool_from_camera.inverse())
        for box in arm.gripper.finger_boxes(scene.opening)
    ]
    outline = base_from_board.apply(
        board.points * (1 + 2.4 / np.array([board.columns - 1, board.rows - 1, 1]))
    )
    nearest = lens.focal * board.size.min() / (0.65 * lens.height)
    spread = np.append(_POSTURE_SPREAD * arm.kinematics.spans[:-1], 1.5)
    found: list[Array] = []
    for _ in range(40 * count):
        if len(found) == count:
            break
        tilt, azimuth = _MAX_TILT * np.sqrt(rng.random()), rng.uniform(0, 2 * np.pi)
        outward = unit([np.cos(azimuth) * np.tan(tilt), np.sin(azimuth) * np.tan(tilt), 1])
        aim = unit(lens.rays(np.array(lens.size) * rng.uniform((0.3, 0.55), (0.7, 0.75)))[0])
        roll = Pose.at((0, 0, 0), outward * rng.uniform(-np.pi, np.pi)).rotation
        position = base_from_board.position + outward * max(nearest, 0.3) * rng.uniform(1, 1.7)
        camera = Pose(
            roll @ rotation_between(-Z, -outward) @ np.diag([1, -1, -1]) @ rotation_between(aim, Z),
            position,
        )
        points = camera.inverse().apply(outline)
        if not lens.sees(points, _SLACK_PX).all() or any(
            box.hides(points).any() for box in fingers
        ):
            continue
        posture = arm.ready + rng.normal(0, spread)
        joints = arm.kinematics.inverse(camera @ tool_from_camera.inverse(), posture)
        if (
            joints is not None
            and np.abs(joints - arm.ready)[:-1].max() < _MAX_TURN
            and scene.is_free(joints, 0.01)
        ):
            found.append(joints)
    return np.reshape(found, (-1, arm.tool_frame))


def most_varied(kinematics: Kinematics, candidates: Array, start: Array, count: int) -> list[Array]:
    """Gives the views that are furthest apart in joint space, which is what tells the joints'
    offsets apart. They are in an order that keeps the moves short."""
    chosen: list[Array] = []
    weights = np.append(2 * np.pi / kinematics.spans[:-1], 0.5)  # The last only rolls the picture.
    gaps = np.linalg.norm((candidates - candidates.mean(axis=0)) * weights, axis=1)
    for _ in range(min(count, len(candidates))):
        chosen.append(candidates[gaps.argmax()])
        gaps = np.minimum(gaps, np.linalg.norm((candidates - chosen[-1]) * weights, axis=1))
    route = [start]
    while chosen:
        route.append(chosen.pop(int(np.abs(np.array(chosen) - route[-1]).max(axis=1).argmin())))
    return route[1:]
