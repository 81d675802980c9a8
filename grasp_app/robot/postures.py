"""The different sets of joint angles with which an arm can hold its tool in one pose."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, product

import numpy as np

from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose
from grasp_app.robot.kinematics import Kinematics

HANDS_DOWN = (0, np.pi, 0), (np.pi, 0, 0)
"""These rotation vectors point the tool down, with its x axis towards and away from the robot."""
_WRIST_TURNS = (-2.0, 2.0)  # rad from the middle of the last joint's range: a third of a turn.
_LEVEL_SEEDS, _LEVEL_POSTURES = 12, 6  # More seeds for a level hand, and the most that it yields.
_OUTWARD, _EITHER_WAY = (0.5, 1.0), (0.6, -0.6, 1.2, -1.2)  # rad by which an elbow is swung.
_DISTINCT = 0.25  # rad by which a joint must differ, for a posture to count as another.


def solutions(kinematics: Kinematics, base_from_tool: Pose, near: Array) -> Iterator[Array]:
    """Yields distinct joint angles for a pose: first those that `near` leads to, and then those
    with the wrist turned or the elbow swung."""
    return _distinct(kinematics, base_from_tool, _seeds(kinematics, near))


def level_solutions(kinematics: Kinematics, base_from_tool: Pose, near: Array) -> Iterator[Array]:
    """Yields joint angles for a pose with the hand near level, which may lie far from `near`."""
    seeds = chain(_seeds(kinematics, near), scattered(kinematics, near, _LEVEL_SEEDS)[1:])
    return islice(_distinct(kinematics, base_from_tool, seeds), _LEVEL_POSTURES)


def _seeds(kinematics: Kinematics, near: Array) -> Iterator[Array]:
    wrists = near[-1], *(kinematics.middle[-1] + turn for turn in _WRIST_TURNS)
    for swing in _elbow_swings(kinematics, near):
        yield from (np.append(near[:-1], wrist) + swing for wrist in wrists)


def _distinct(kinematics: Kinematics, tool: Pose, seeds: Iterable[Array]) -> Iterator[Array]:
    found: list[Array] = []
    for seed in seeds if kinematics.may_reach(tool) else ():
        joints = kinematics.inverse(tool, seed, seed)
        if joints is not None and all(np.abs(joints - other).max() > _DISTINCT for other in found):
            found.append(joints)
            yield joints


def scattered(kinematics: Kinematics, around: Array, count: int) -> Array:
    """Gives seeds for inverse kinematics: `around` itself, and then others ever further from it."""
    spread = kinematics.spans * np.linspace(0.12, 0.21, len(around))  # The wrist turns most.
    steps = np.random.default_rng(0).normal(0, spread, (count, len(around)))
    return np.asarray(around + steps * np.linspace(0, 1.5, count)[:, None])


def waiting_posture(kinematics: Kinematics, position: Array) -> Array:
    """Gives the joint angles that hold the hand down at a position with the elbow and wrist high,
    and with each joint near the middle of its range."""

    def cost(joints: Array) -> float:
        heights = [frame.position[2] for frame in kinematics.frames(joints)]
        return float(np.linalg.norm(joints - kinematics.middle) - 5 * sum(heights))

    found = (
        kinematics.inverse(Pose.at(position, down), seed, kinematics.middle)
        for down, seed in product(HANDS_DOWN, scattered(kinematics, kinematics.middle, 150))
    )
    best = min((joints for joints in found if joints is not None), key=cost, default=None)
    if best is None:
        raise InputError(
            f"The arm cannot point its hand down at `robot.ready_position`, {position.tolist()}. "
            "Change that or `robot.mount`, or give `robot.ready`."
        )
    return best


def _elbow_swings(kinematics: Kinematics, joints: Array) -> Iterator[Array]:
    """Yields joint steps that leave the tool about where it is, starting with none.

    Only a seventh joint allows them. An arm that is mounted to one side swings only outward.
    """
    yield np.zeros(len(joints))
    if len(joints) > 6:
        swing = np.linalg.svd(kinematics.jacobian(joints))[2][-1]
        swing /= np.abs(swing).max()
        sideways = kinematics.frames(joints + 0.1 * swing)[3].position[1]
        swing *= np.sign(sideways - kinematics.frames(joints)[3].position[1])
        for angle in np.multiply(_OUTWARD, kinematics.side) if kinematics.side else _EITHER_WAY:
            yield angle * swing
