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
from grasp_app.settings import Settings

Role = Literal["offer", "lead", "take"]
Whim = Literal["withdraws", "pulls_back", "holds_on"]

AWAY = np.array([0.4, 0.0, 0.5])
"""From the handoff zone to where the camera does not see."""
MAX_SPEED, MAX_TURN_RATE = 0.15, np.radians(30)
_GRIP_DEPTH, _FINGER_RADIUS = 0.022, 0.009
_MIN_LENGTH = 0.08  # Of an object along the axis that it is offered by.


class Reach(Section):
    """Someone reaches over the table unasked, and leaves again."""

    at: NonNegative
    to: Vector
    """Where their fingertips go: x and y in the base frame, z above the table."""
    stays: NonNegative = 3.0
    from_deg: Annotated[float, Field(ge=-60, le=60)] = 0
    """Zero is from straight across the table, and more is from the robot's left."""


@dataclass(frozen=True)
class Build:
    """How one person differs from another."""

    hand: float
    arm: float
    """Each a size, where the usual one is 1."""
    bare: float
    """Metres of forearm that the sleeve leaves bare."""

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
    """A capsule."""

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
    """Where they hold it out."""
    end: Array
    """The direction, in the object's frame, of the end that they hold it by."""
    limbs: list[Limb]
    """In the object's frame."""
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
        """By the end that is nearest to them, unless their wrist would then be in the table."""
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
        """A sway and a tremor, as a step of `Pose.nudged`."""
        rng = np.random.default_rng([10, self.seed])
        rates = 2 * np.pi * rng.uniform([[0.2], [0.8], [7.0]], [[0.5], [2.0], [10.0]], (3, 6))
        sizes = np.outer([1, 0.4, 0.12], np.repeat([0.002, np.radians(0.8)], 3))
        return np.asarray((sizes * np.sin(rates * time + rng.uniform(0, 7, (3, 6)))).sum(axis=0))

    def wandering(self, duration: float) -> Array:
        """Steps from `pose`, one each 10 ms: smooth, from rest, and peaking at the top speeds."""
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
    """0 to 1 with the least jerk, as people move."""
    s = np.clip(share, 0, 1)
    return np.asarray(s**3 * (10 - 15 * s + 6 * s**2))


def offered_pose(role: Role, settings: Settings, seed: int) -> Pose:
    """Anywhere in the zone at any orientation; a leader starts about upright, in the middle."""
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
    """An open hand with its fingertips at the origin, its arm along +x, and the body beyond."""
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
    """Four fingers on one face of the object's end, the thumb on the other."""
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
