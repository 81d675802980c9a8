"""What one arm may hit as it moves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from grasp_app.boxes import UNKNOWN, UNSEEN, Box, bears, gap
from grasp_app.geometry import Array, Pose
from grasp_app.jit import compiled
from grasp_app.robot.arms import TOOL, ArmModel, Part
from grasp_app.robot.description import baxter
from grasp_app.robot.kinematics import compose, link_frames
from grasp_app.settings import MotionSettings, Workspace

FAR = 0.05
"""Gaps wider than this are all alike."""
_STEP = 0.004  # Radians between checked poses: at most 5 mm at the fingertips.
_STILL = -1
_WOBBLE, _TO_SPARE = 0.001, 0.012
_SINK = 0.025  # How far the held object may be planned into what it is being set down on.
_FIRST_LINK_NEAR_BODY, _LAST_SHOULDER_LINK = 2, 2


@dataclass(frozen=True, eq=False)
class PlanningScene:
    """One arm, and all else as it stands while that arm moves."""

    arm: ArmModel
    settings: MotionSettings
    obstacles: Sequence[Box]
    """In the base frame; the other arm among them."""
    seen_at: float
    """When the oldest picture behind the obstacles was taken."""
    opening: float = 1.0
    workspace: Workspace | None = None
    """Where the fingertips must stay."""
    held: Box | None = None
    """In the tool frame."""
    resting_at: tuple[Pose, ...] = ()
    """Poses of the held object at which it is meant to touch whatever lies below it."""
    target: Box | None = None
    """The obstacle that the gripper is meant to touch. The arm still keeps off it."""
    unknown: Sequence[Box] = ()
    """Those of the obstacles that stand for whatever has not been seen to be free."""

    is_lifting: bool = False
    """The held object rises from where it stood, and so may brush past the unknown beside it."""

    def with_unknown(self, unknown: Sequence[Box]) -> PlanningScene:
        """After a new look at the table."""
        if unknown is self.unknown:
            return self
        old = set(self.unknown)
        kept = [box for box in self.obstacles if box not in old]
        return replace(self, obstacles=[*kept, *unknown], unknown=unknown)

    def in_the_way(self, path: Array, extra_margin: float) -> list[Box]:
        """The obstacles that come too near."""
        spare = self.spare(path).min(axis=(0, 1))
        return [
            self.obstacles[int(i)]
            for i in np.flatnonzero(spare[: len(self.obstacles)] < extra_margin)
        ]

    def adding(self, *obstacles: Box) -> PlanningScene:
        return replace(self, obstacles=[*self.obstacles, *obstacles])

    def wary(self) -> PlanningScene:
        """With room to spare, for a plan that a look from the wrist will shift a little."""
        margin = {"arm_margin": self.settings.arm_margin + _TO_SPARE}
        return replace(self, settings=self.settings.model_copy(update=margin))

    def spare(self, path: Array) -> Array:
        """(poses, parts, obstacles): the gap less the margin, at most FAR."""
        path = np.ascontiguousarray(np.atleast_2d(path), float)
        return np.asarray(_spare(self.arm.kinematics.chain, path, *self._packed))

    def hand_boxes(self, joints: Array) -> list[Box]:
        """The wrist, the gripper and what it holds, in the base frame."""
        frames = self.arm.kinematics.frames(joints)
        return [
            part.box.moved(frames[part.frame]) for part in self._parts if part.frame >= TOOL - 2
        ]

    def hand_clash(self, base_from_tool: Pose) -> str | None:
        """What the gripper would hit there, whatever the arm does.

        Far quicker than solving for the arm.
        """
        chain = np.tile(base_from_tool.matrix[:3], (8, 1, 1))
        chain[:TOOL] = np.eye(4)[:3]
        spare = _spare(chain, np.zeros((1, 7)), *self._packed)[0]
        spare[self._packed[0] != TOOL] = spare[:, self._packed[2] != _STILL] = FAR
        return self._describe(*np.argwhere(spare < 0)[0]) if spare.min() < 0 else None

    def is_free(self, path: Array, extra_margin: float = 0.0) -> bool:
        return bool(self.spare(path).min() >= extra_margin)

    def obstruction(self, path: Array) -> str | None:
        """What the path would hit.

        An arm that starts too near something may leave, but not close in.
        """
        path = densified(path)
        if self.leaves_workspace(path):
            return "the fingertips would leave the workspace"
        spare = self.spare(path)
        too_near = spare < np.minimum(spare[0] - _WOBBLE, 0)
        # It must end no nearer than it began, or many short motions could creep in.
        too_near[-1] = spare[-1] < np.minimum(spare[0], 0)
        hits = np.argwhere(too_near)
        if not len(hits):
            return None
        return self._describe(*hits[0, 1:])

    def leaves_workspace(self, path: Array) -> bool:
        if (space := self.workspace) is None:
            return False
        low, high = np.transpose([space.x, space.y, space.z])
        return strays(self.arm.kinematics.tips(path)[:, :, 3], low, high)

    def nearest(self, joints: Array) -> str:
        spare = self.spare(joints)[0]
        return self._describe(*np.argwhere(spare == spare.min())[0])

    def _describe(self, part: int, obstacle: int) -> str:
        return f"the {self._parts[part].box.name} would hit the {self._others[obstacle].name}"

    def _supports(self, box: Box) -> bool:
        return self.held is not None and any(
            bears(box, replace(self.held, pose=pose)) for pose in self.resting_at
        )

    @cached_property
    def _parts(self) -> list[Part]:
        return self.arm.parts(self.opening) + ([Part(TOOL, self.held)] if self.held else [])

    @cached_property
    def _shoulder(self) -> list[Part]:
        return [part for part in self._parts if part.frame <= _LAST_SHOULDER_LINK]

    @cached_property
    def _others(self) -> list[Box]:
        return [*self.obstacles, *body_boxes(), *(part.box for part in self._shoulder)]

    @cached_property
    def _packed(self) -> tuple[Array, ...]:
        frames = np.array([part.frame for part in self._parts])
        margin = np.where(frames == TOOL, self.settings.hand_margin, self.settings.arm_margin)
        margins = np.repeat(margin[:, None], len(self._others), axis=1)
        still = len(self._others) - len(self._shoulder)
        margins[frames < _FIRST_LINK_NEAR_BODY, len(self.obstacles) : still] = -np.inf
        margins[frames < TOOL - 2, still:] = -np.inf
        for column, box in enumerate(self.obstacles):
            if box is self.target:
                margins[frames == TOOL, column] = -np.inf
            elif box.name in (UNKNOWN, UNSEEN):
                if self.is_lifting and self.held:
                    margins[-1, column] = -_SINK
            elif self._supports(box):
                margins[-1, column] = -_SINK
        return (
            frames,
            np.array([part.box.packed for part in self._parts]),
            np.array([_STILL] * still + [part.frame for part in self._shoulder]),
            np.array([box.packed for box in self._others]),
            margins,
        )


@cache
def body_boxes() -> list[Box]:
    return [Box.around("robot's body", piece) for piece in baxter().body().pieces]


def strays(values: Array, low: Array, high: Array) -> bool:
    """Whether a sequence passes its bounds.

    What starts outside may come back, but go no further.
    """
    return bool(
        ((values < np.minimum(low, values[0])) | (values > np.maximum(high, values[0]))).any()
    )


def densified(path: Array, step: float = _STEP) -> Array:
    """The same polyline, with no joint moving more than `step` between poses."""
    counts = np.ceil(np.abs(np.diff(path, axis=0)).max(axis=1, initial=0) / step).astype(int)
    places = np.concatenate([[0], np.cumsum(np.maximum(counts, 1))])
    every = np.arange(places[-1] + 1)
    return np.column_stack([np.interp(every, places, joint) for joint in path.T])


@compiled
def _spare(
    chain: Array, path: Array, part_frames: Array, parts: Array,
    other_frames: Array, others: Array, margins: Array,
) -> Array:  # fmt: skip
    spare = np.full((len(path), len(parts), len(others)), FAR, np.float32)
    placed, placed_others, scratch = parts.copy(), others.copy(), np.empty((2, 3, 3))
    for k in range(len(path)):
        frames = link_frames(chain, path[k])
        for j in range(len(others)):
            if other_frames[j] != _STILL:
                compose(frames[other_frames[j]], others[j], placed_others[j])
        for i in range(len(parts)):
            a = placed[i]
            compose(frames[part_frames[i]], parts[i], a)
            radius = np.sqrt(a[0, 4] ** 2 + a[1, 4] ** 2 + a[2, 4] ** 2)
            for j in range(len(others)):
                enough = FAR + margins[i, j]
                if enough > -1 and _outside(a, placed_others, j) < radius + enough:
                    spare[k, i, j] = min(
                        gap(a, placed_others[j], enough, scratch) - margins[i, j], FAR
                    )
    return spare


@compiled
def _outside(a: Array, boxes: Array, j: int) -> float:
    """A quick lower bound on how far one box's centre is from another box."""
    dx, dy, dz = a[0, 3] - boxes[j, 0, 3], a[1, 3] - boxes[j, 1, 3], a[2, 3] - boxes[j, 2, 3]
    furthest = -1e9
    for i in range(3):
        along = boxes[j, 0, i] * dx + boxes[j, 1, i] * dy + boxes[j, 2, i] * dz
        furthest = max(furthest, abs(along) - boxes[j, i, 4])
    return furthest
