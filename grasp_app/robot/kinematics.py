"""Forward and inverse kinematics of one arm."""

import math
from collections.abc import Sequence

import numpy as np

from grasp_app.geometry import Array, Pose, Z
from grasp_app.jit import compiled
from grasp_app.robot.urdf import Link

LIMIT_MARGIN = 0.05
"""Plans keep this many radians from a joint's limit, since a real joint stops about there."""
_OFF_CENTRE = 0.1  # m from the base's x axis, beyond which an arm is a left or a right one.


class Kinematics:
    """Relates the joint angles of an arm to the pose of a frame on its last link, the tip."""

    def __init__(self, mount: Pose, links: Sequence[Link], last_link_from_tip: Pose) -> None:
        first, *rest = (link.parent_from_link for link in links)
        poses = [mount @ first, *rest, last_link_from_tip]
        self.chain = np.array([pose.rows for pose in poses])
        self.lower = np.array([link.lower for link in links])
        self.upper = np.array([link.upper for link in links])
        self.speeds = np.array([link.speed for link in links])
        self._range = self.lower + LIMIT_MARGIN, self.upper - LIMIT_MARGIN
        self.middle = (self.lower + self.upper) / 2
        self.spans = np.minimum(self.upper - self.lower, 2 * np.pi)
        self.shoulder = poses[0].position
        self.side = int(np.sign(self.shoulder[1]) * (abs(self.shoulder[1]) > _OFF_CENTRE))
        """This is 1 for a left arm, -1 for a right one, and 0 for one in the middle."""
        # No turn of the first or the last joint moves a point on its axis.
        out, *between, back = *(p.position for p in poses[1:-2]), poses[-2].inverse().position
        self._base_point = poses[0].apply(out * Z)
        self._wrist_point = last_link_from_tip.inverse().apply(back * Z)
        self._reach = np.linalg.norm([out * (1 - Z), *between, back * (1 - Z)], axis=1).sum()

    def may_reach(self, base_from_tip: Pose) -> bool:
        """Rules out a pose whose wrist is further away than the links are long."""
        wrist = base_from_tip.rotation @ self._wrist_point + base_from_tip.position
        return math.dist(wrist, self._base_point) <= float(self._reach)

    def frames(self, joints: Array) -> list[Pose]:
        """Gives the pose of each link and then of the tip, in the base frame."""
        return [Pose(f[:, :3], f[:, 3]) for f in link_frames(self.chain, np.asarray(joints, float))]

    def forward(self, joints: Array) -> Pose:
        frame = link_frames(self.chain, np.asarray(joints, float))[-1]
        return Pose(frame[:, :3], frame[:, 3])

    def tips(self, path: Array) -> Array:
        """Gives the tip's poses, as (N, 3, 4) matrices, for N rows of joint angles."""
        return np.asarray(_tips(self.chain, np.ascontiguousarray(path, float)))

    def jacobian(self, joints: Array) -> Array:
        """Gives a column for each joint: the tip's step, as `Pose.nudged` takes it."""
        return np.asarray(_jacobian(link_frames(self.chain, np.asarray(joints, float))))

    def inverse(
        self, base_from_tip: Pose, seed: Array, posture: Array | None = None
    ) -> Array | None:
        """Gives the solution that the seed leads to, or None.

        An arm with a spare joint leans towards `posture`.
        """
        seed = np.array(seed, float)
        posture = seed if posture is None else np.array(posture, float)
        joints, solved = _inverse(self.chain, base_from_tip.rows, seed, posture, *self._range)
        return joints if solved else None

    def follow(self, start: Array, step: Pose, count: int) -> Array:
        """Gives `start`, and then the joint angles after each of some equal steps of the tip, as
        far as it gets. A step shifts the tip and turns it in place, in the base frame."""
        return np.asarray(
            _follow(self.chain, np.array(start, float), step.rows, count, *self._range)
        )


@compiled
def compose(outer: Array, inner: Array, out: Array) -> None:
    """Multiplies two poses, each given as the first three rows of its matrix."""
    for i in range(3):
        for j in range(4):
            out[i, j] = (
                outer[i, 0] * inner[0, j] + outer[i, 1] * inner[1, j] + outer[i, 2] * inner[2, j]
            )
        out[i, 3] += outer[i, 3]


@compiled
def link_frames(chain: Array, joints: Array) -> Array:
    frames = chain.copy()
    for k in range(len(chain)):
        if k:
            compose(frames[k - 1], chain[k], frames[k])
        if k < len(joints):
            cos, sin = np.cos(joints[k]), np.sin(joints[k])
            for i in range(3):
                x, y = frames[k, i, 0], frames[k, i, 1]
                frames[k, i, 0], frames[k, i, 1] = cos * x + sin * y, cos * y - sin * x
    return frames


@compiled
def _tips(chain: Array, path: Array) -> Array:
    tips = np.empty((len(path), 3, 4))
    for k in range(len(path)):
        tips[k] = link_frames(chain, path[k])[-1]
    return tips


@compiled
def _jacobian(frames: Array) -> Array:
    jacobian = np.empty((6, len(frames) - 1))
    for k in range(len(frames) - 1):
        for i in range(3):
            p, q = (i + 1) % 3, (i + 2) % 3
            jacobian[3 + i, k] = frames[k, i, 2]
            jacobian[i, k] = frames[k, p, 2] * (frames[-1, q, 3] - frames[k, q, 3])
            jacobian[i, k] -= frames[k, q, 2] * (frames[-1, p, 3] - frames[k, p, 3])
    return jacobian


@compiled
def _miss(tip: Array, goal: Array) -> tuple[Array, float]:
    """Gives the step to the goal, in which the turn has the length of its sine; and the cosine."""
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
    """Solves by damped least squares, and says whether it converged."""
    count = len(joints)
    joints, free, lean = joints.copy(), np.ones(count), np.zeros(count)
    for attempt in range(80):
        frames = link_frames(chain, joints)
        miss, cosine = _miss(frames[-1], goal)
        size, most_lean = np.sqrt((miss * miss).sum()), 0.0
        for k in range(count):
            lean[k] = 0.25 * (posture[k] - joints[k]) * free[k] * (attempt < 12)
            most_lean = max(most_lean, abs(lean[k]))
        if size < 1e-6 and cosine > 0 and most_lean < 0.01:
            return joints, True
        if cosine < 0:  # Beyond a quarter turn the sine shrinks again.
            miss[3:] /= np.sqrt((miss[3:] * miss[3:]).sum()) + 1e-9
        step = _damped_step(_jacobian(frames) * free, miss, lean, 1e-6 + 0.02 * size * size)
        share = min(1.0, 0.5 / (np.abs(step).max() + 1e-12))
        for k in range(count):
            wanted = joints[k] + share * step[k]
            joints[k] = min(max(wanted, lower[k]), upper[k])
            free[k] = lower[k] <= wanted <= upper[k]  # A joint at its limit sits out the next step.
    return joints, False


@compiled
def _damped_step(jacobian: Array, miss: Array, lean: Array, damping: float) -> Array:
    """Gives the step nearest to `lean` that makes up for `miss`. At this size, Gauss-Jordan
    elimination is several times quicker than a call to LAPACK."""
    system = np.zeros((6, 7))
    for i in range(6):
        system[i, i], system[i, 6] = damping, miss[i]
        for k in range(len(lean)):
            system[i, 6] -= jacobian[i, k] * lean[k]
            for j in range(6):
                system[i, j] += jacobian[i, k] * jacobian[j, k]
    for pivot in range(6):
        for i in range(6):
            factor = (i != pivot) * system[i, pivot] / system[pivot, pivot]
            for j in range(pivot, 7):
                system[i, j] -= factor * system[pivot, j]
    step = lean.copy()
    for i in range(6):
        for k in range(len(lean)):
            step[k] += jacobian[i, k] * system[i, 6] / system[i, i]
    return step


@compiled
def _follow(
    chain: Array, start: Array, step: Array, count: int, lower: Array, upper: Array
) -> Array:
    path, goal = np.empty((count + 1, len(start))), link_frames(chain, start)[-1]
    path[0] = start
    for k in range(count):
        before = goal.copy()
        compose(step, before, goal)
        goal[:, 3] = before[:, 3] + step[:, 3]
        # From the last step carried on, one iteration is usually enough.
        seed = 2 * path[k] - path[max(k - 1, 0)]
        path[k + 1], is_solved = _inverse(chain, goal, seed, path[k], lower, upper)
        if not is_solved:
            return path[: k + 1]
    return path
