"""Forward and inverse kinematics of one arm."""

import numpy as np

from grasp_app.geometry import Array, Pose
from grasp_app.jit import compiled
from grasp_app.robot.description import baxter
from grasp_app.settings import Arm

LIMIT_MARGIN = 0.05
"""Radians that plans keep from a joint's limit, which a real joint has somewhere near there."""


class Kinematics:
    """From the base to the hand frame, or to `hand_from_tip` beyond it."""

    def __init__(self, arm: Arm, hand_from_tip: Pose | None = None) -> None:
        links = baxter().links(arm)
        self.wrist_from_tip = baxter().wrist_from_hand(arm) @ (hand_from_tip or Pose())
        poses = [link.parent_from_link for link in links] + [self.wrist_from_tip]
        self.chain = np.array([pose.matrix[:3] for pose in poses])
        self.lower = np.array([link.lower for link in links])
        self.upper = np.array([link.upper for link in links])
        self.speeds = np.array([link.speed for link in links])

    def frames(self, joints: Array) -> list[Pose]:
        """The seven links, then the tip, in the base frame."""
        return [Pose(f[:, :3], f[:, 3]) for f in link_frames(self.chain, np.asarray(joints, float))]

    def forward(self, joints: Array) -> Pose:
        frame = link_frames(self.chain, np.asarray(joints, float))[-1]
        return Pose(frame[:, :3], frame[:, 3])

    def tips(self, path: Array) -> Array:
        """(N, 7) joints to (N, 3, 4) poses of the tip."""
        return np.asarray(_tips(self.chain, np.ascontiguousarray(path, float)))

    def jacobian(self, joints: Array) -> Array:
        """6x7: the tip's step, as `Pose.nudged` takes it, for each joint."""
        return np.asarray(_jacobian(link_frames(self.chain, np.asarray(joints, float))))

    def inverse(
        self, base_from_tip: Pose, seed: Array, posture: Array | None = None
    ) -> Array | None:
        """The solution that the seed leads to, or None. The spare joint leans towards `posture`."""
        seed = np.array(seed, float)
        joints, solved = _inverse(
            self.chain,
            np.column_stack([base_from_tip.rotation, base_from_tip.position]),
            seed,
            seed if posture is None else np.array(posture, float),
            self.lower + LIMIT_MARGIN,
            self.upper - LIMIT_MARGIN,
        )
        return joints if solved else None


@compiled
def compose(outer: Array, inner: Array, out: Array) -> None:
    """Of poses given as their first three rows."""
    for i in range(3):
        for j in range(4):
            out[i, j] = (
                outer[i, 0] * inner[0, j] + outer[i, 1] * inner[1, j] + outer[i, 2] * inner[2, j]
            )
        out[i, 3] += outer[i, 3]


@compiled
def link_frames(chain: Array, joints: Array) -> Array:
    frames = chain.copy()
    for k in range(8):
        if k:
            compose(frames[k - 1], chain[k], frames[k])
        if k < 7:
            cos, sin = np.cos(joints[k]), np.sin(joints[k])
            for i in range(3):
                x, y = frames[k, i, 0], frames[k, i, 1]
                frames[k, i, 0], frames[k, i, 1] = cos * x + sin * y, cos * y - sin * x
    return frames


@compiled
def _tips(chain: Array, path: Array) -> Array:
    tips = np.empty((len(path), 3, 4))
    for k in range(len(path)):
        tips[k] = link_frames(chain, path[k])[7]
    return tips


@compiled
def _jacobian(frames: Array) -> Array:
    jacobian = np.empty((6, 7))
    for k in range(7):
        for i in range(3):
            p, q = (i + 1) % 3, (i + 2) % 3
            jacobian[3 + i, k] = frames[k, i, 2]
            jacobian[i, k] = frames[k, p, 2] * (frames[7, q, 3] - frames[k, q, 3])
            jacobian[i, k] -= frames[k, q, 2] * (frames[7, p, 3] - frames[k, p, 3])
    return jacobian


@compiled
def _miss(tip: Array, goal: Array) -> tuple[Array, float]:
    """The step to the goal, its turn as a sine; and that turn's cosine."""
    miss, trace = np.zeros(6), 0.0
    for i in range(3):
        p, q = (i + 1) % 3, (i + 2) % 3
        miss[i] = goal[i, 3] - tip[i, 3]
        for axis in range(3):
            miss[3 + i] += (tip[p, axis] * goal[q, axis] - tip[q, axis] * goal[p, axis]) / 2
            trace += tip[i, axis] * goal[i, axis]
    return miss, (trace - 1) / 2


@compiled
def _inverse(
    chain: Array, goal: Array, joints: Array, posture: Array, lower: Array, upper: Array
) -> tuple[Array, bool]:
    """Damped least squares."""
    joints, free = joints.copy(), np.ones(7)
    for attempt in range(80):
        frames = link_frames(chain, joints)
        miss, cosine = _miss(frames[7], goal)
        size = np.sqrt((miss * miss).sum())
        lean = 0.25 * (posture - joints) * free * (attempt < 12)
        if size < 1e-6 and cosine > 0 and (attempt >= 12 or np.abs(lean).max() < 0.01):
            return joints, True
        if cosine < 0:  # Beyond a quarter turn the sine shrinks again.
            miss[3:] /= np.sqrt((miss[3:] * miss[3:]).sum()) + 1e-9
        jacobian = _jacobian(frames) * free
        damped = jacobian @ jacobian.T + np.eye(6) * (1e-6 + 0.02 * size * size)
        step = jacobian.T @ np.linalg.solve(damped, miss - jacobian @ lean) + lean
        wanted = joints + step * min(1.0, 0.5 / (np.abs(step).max() + 1e-12))
        joints = np.minimum(np.maximum(wanted, lower), upper)
        free = (joints == wanted) * 1.0  # A joint at its limit sits out the next step.
    return joints, False
