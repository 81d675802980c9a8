"""A simulated person: where their hand is on an object, and where they want the object to be."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from grasp_app.files.documents import NonNegative, Section, Vector
from grasp_app.geometry import Array, Pose, X, Y, Z, random_rotation, unit
from grasp_app.objects.catalogue import upright
from grasp_app.objects.meshes import Mesh
from grasp_app.settings.layers import Settings

Role = Literal["offer", "lead", "take"]
Whim = Literal["withdraws", "pulls_back", "holds_on"]

AWAY = np.array([0.4, 0.0, 0.5])
"""The offset, in metres, from the handoff zone to a place that the camera does not see."""
# A leading person moves the object this fast at the peak.
MAX_SPEED = 0.15  # m/s.
MAX_TURN_RATE = np.radians(30)  # rad/s.
_GRIP_DEPTH = 0.022  # m of the object's end that their fingertips cover.
_FINGER_RADIUS = 0.009  # m, for a hand of the usual size.
# m. An object is offered only along an axis that leaves the robot room to grasp.
_MIN_LENGTH = 0.08


class Reach(Section):
    """Someone reaches over the table unasked, and leaves again."""

    at: NonNegative
    to: Vector
    """Where their fingertips go, in metres: x and y in the base frame, z above the table."""
    stays: NonNegative = 3.0
    from_deg: Annotated[float, Field(ge=-60, le=60)] = 0
    """The direction that they come from: 0 is straight across the table, more is the robot's left.
    """


@dataclass(frozen=True)
class Build:
    """The proportions in which one person differs from another."""

    hand: float
    """The size of the hand, as a multiple of the usual one."""
    arm: float
    """The thickness of the arm, as a multiple of the usual one."""
    bare: float
    """The length of forearm that the sleeve leaves bare, in metres."""

    @classmethod
    def draw(cls, seed: int) -> Build:
        return cls(*np.random.default_rng([26, seed]).uniform((0.85, 0.8, 0.03), (1.15, 1.25, 0.3)))

    def forearm(self, wrist: Array, along: Array, length: float) -> list[Limb]:
        cuff = wrist + self.bare * along
        return [
            Limb(wrist, cuff, 0.03 * self.arm),
            Limb(cuff, wrist + length * along, 0.043 * self.arm, True),
        ]


@dataclass(frozen=True, eq=False)
class Limb:
    """A part of a body, as a capsule between two points."""

    start: Array
    end: Array
    radius: float
    is_sleeve: bool = False


@dataclass(frozen=True, eq=False)
class Person:
    role: Role
    whim: Whim | None
    body: int
    """The index of the object that they hold or take."""
    pose: Pose
    """The pose, in the base frame, at which they hold the object out."""
    end: Array
    """The direction, in the object's frame, of the end that they hold it by."""
    limbs: list[Limb]
    """The capsules of their hand and forearm, in the object's frame."""
    seed: int

    @classmethod
    def holding(
        cls,
        role: Role,
        whim: Whim | None,
        body: int,
        mesh: Mesh,
        pose: Pose,
        floor: float,
        seed: int,
    ) -> Person:
        """Makes a person who holds an object by the end that is nearest to them.

        Ends that would put their wrist in the table, whose height is `floor`, are left out. One who
        takes the object holds it by its bottom.
        """
        rng = np.random.default_rng([9, seed])
        towards_them = unit([1, rng.uniform(-0.4, 0.4), rng.uniform(0, 0.35)]) @ pose.rotation
        ends = [end for end in (X, -X, Y, -Y) if np.abs(end) @ mesh.size > _MIN_LENGTH]
        ends = [end for end in ends if pose.apply(end * (mesh.size / 2 + 0.1))[2] > floor + 0.05]
        end = Y if role == "take" else max(ends, key=lambda end: float(end @ towards_them))
        return cls(
            role,
            whim,
            body,
            pose,
            end,
            _hand(mesh, end, unit(towards_them + 0.5 * end * (role != "take")), Build.draw(seed)),
            seed,
        )

    def tremble(self, time: float) -> Array:
        """Gives their hand's sway and tremor at a time, as a (6,) step for `Pose.nudged`."""
        rng = np.random.default_rng([10, self.seed])
        rates = 2 * np.pi * rng.uniform([[0.2], [0.8], [7.0]], [[0.5], [2.0], [10.0]], (3, 6))
        sizes = np.outer([1, 0.4, 0.12], np.repeat([0.002, np.radians(0.8)], 3))
        return np.asarray((sizes * np.sin(rates * time + rng.uniform(0, 7, (3, 6)))).sum(axis=0))

    def wandering(self, duration: float) -> Array:
        """Gives the path along which they lead, as (N, 6) steps from `pose`, 10 ms apart.

        It is smooth, starts from rest, and peaks at `MAX_SPEED` and `MAX_TURN_RATE`.
        """
        rng = np.random.default_rng([11, self.seed])
        times = np.arange(0, duration + 0.02, 0.01)[:, None, None]
        rates, phases = rng.uniform(0.7, 2.1, (2, 6)), rng.uniform(0, 7, (2, 6))
        sizes = np.array([0.05, 0.08, 0.03, 0.18, 0.18, 0.3])
        steps = (
            np.sin(rates * times + phases).mean(axis=1) * sizes * ease(times[:, 0] / 2)
        ).reshape(-1, 2, 3)
        peaks = np.linalg.norm(np.diff(steps, axis=0), axis=2).max(axis=0) / 0.01
        return np.asarray((steps * ([MAX_SPEED, MAX_TURN_RATE] / peaks)[:, None]).reshape(-1, 6))


def ease(share: Array | float) -> Array:
    """Maps progress from 0 to 1 on to the minimum-jerk profile, by which people move."""
    s = np.clip(share, 0, 1)
    return np.asarray(s**3 * (10 - 15 * s + 6 * s**2))


def offered_pose(role: Role, settings: Settings, seed: int) -> Pose:
    """Draws the pose, in the base frame, at which a person holds an object out.

    An offer is anywhere in the handoff zone, at any orientation. In the other roles the object is
    upright, near the zone's middle.
    """
    rng = np.random.default_rng([12, seed])
    zone = settings.tasks.handoff.zone
    floor = settings.workcell.table.height
    low, high = np.transpose([zone.x, zone.y, zone.z])
    if role == "offer":
        return Pose(random_rotation(rng), rng.uniform(low, high) + Z * floor)
    return upright(
        (low + high) / 2 + Z * floor + rng.uniform(-0.015, 0.015, 3), rng.uniform(-np.pi, np.pi)
    )


def reaching_arm(seed: int) -> list[Limb]:
    """Builds an open hand with its fingertips at the origin, its arm along +x, and a trunk."""
    build, along = Build.draw(seed), unit([1, 0, 0.2])
    knuckles, wrist = 0.085 * build.hand * along, 0.18 * build.hand * along
    limbs = []
    for aside in np.array([-0.033, -0.011, 0.011, 0.033]) * build.hand:
        limbs += [
            Limb(1.3 * aside * Y, knuckles + aside * Y, _FINGER_RADIUS * build.hand),
            Limb(knuckles + aside * Y, wrist + 0.5 * aside * Y, 0.014 * build.hand),
        ]
    shoulder = wrist + 0.6 * along
    trunk = Limb(shoulder + 0.1 * X - 0.1 * Z, shoulder - 0.1 * X + 0.5 * Z, 0.14 * build.arm, True)
    return [*limbs, *build.forearm(wrist, along, 0.6), trunk]


def _hand(mesh: Mesh, end: Array, along_arm: Array, build: Build) -> list[Limb]:
    """Builds a hand with four fingers on one face of the object's end, and the thumb opposite."""
    tip, across = end * mesh.size / 2, np.cross(end, Z) * build.hand
    gripped = mesh.vertices[(mesh.vertices - tip) @ end > -_GRIP_DEPTH]
    finger = _FINGER_RADIUS * build.hand
    face = Z * (np.abs(gripped[:, 2]).max() + finger)
    wrist, limbs = tip + 0.085 * build.hand * end, []
    for side, aside in [(1, offset) for offset in (-0.028, -0.009, 0.009, 0.028)] + [(-1, 0.0)]:
        knuckle = tip + 0.018 * end + aside * across + side * face
        limbs += [
            Limb(knuckle - (0.018 + _GRIP_DEPTH) * end, knuckle, finger),
            Limb(knuckle, wrist + 0.5 * aside * across, 0.013 * build.hand),
        ]
    palm = Limb(wrist - 0.025 * end, wrist, 0.028 * build.hand)
    return [*limbs, palm, *build.forearm(wrist, along_arm, 0.45)]
