"""What one arm may hit as it moves."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from grasp_app.boxes import UNKNOWN, UNSEEN, Box, bears
from grasp_app.geometry import Array, Pose
from grasp_app.motion.collisions import STILL, hand_gaps, sweep
from grasp_app.robot.kinematics import link_frames
from grasp_app.robot.model import ArmModel, Part
from grasp_app.settings.motion import MotionSettings
from grasp_app.settings.workcell import Workspace

FAR = 0.05
"""Gaps wider than this many metres are all treated alike."""
_STEP = 0.004  # rad between checked poses: at most 5 mm at the fingertips.
_WOBBLE = 0.001  # m by which an arm that starts too near something may get nearer while leaving.
_TO_SPARE = 0.012  # m by which a look from the wrist may shift a plan.
_SINK = 0.025  # m by which the held object may be planned into what it is being set down on.
_BRUSH = 0.002  # m by which a held object strays sideways as it is lifted or lowered.
_SHOULDER_LINKS = 2  # So many links stay against the robot's body, and are not checked against it.
_WRIST_LINKS = 2  # So many links come down among the objects with the hand.


@dataclass(frozen=True, eq=False)
class PlanningScene:
    """One arm, and all else as it stands while that arm moves."""

    arm: ArmModel
    settings: MotionSettings
    obstacles: Sequence[Box]
    """These are in the base frame, and include the other arm."""
    opening: float = 1.0
    workspace: Workspace | None = None
    """The fingertips must stay inside this."""
    held: Box | None = None
    """The hand holds this box, which is in the tool frame."""
    resting_at: tuple[Pose, ...] = ()
    """At these poses, the held object is meant to touch whatever lies below it. It may also come
    as near to an object's box as it is there, since their true outlines have been compared."""
    target: Box | None = None
    """The gripper is meant to touch this obstacle. The rest of the arm still keeps off it."""
    is_lifting: bool = False
    """The held object rises from where it stood, and so may brush past the unknown beside it."""
    unknown: Sequence[Box] = ()
    """These are the obstacles that stand for whatever has not been seen to be free."""
    objects: Sequence[Box] = ()
    """These are the obstacles that stand for known objects."""
    furniture: Sequence[Box] = ()
    """These are the obstacles that a hand may have to come out from under, such as shelves."""
    added: Sequence[Box] = ()
    """These are the obstacles that the caller added to the world's own."""
    version: int = -1
    """It was made from this version of the world state."""

    def without_unknown(self, names: Collection[str] = (UNKNOWN, UNSEEN)) -> PlanningScene:
        """Gives the scene as it would be if the unknown boxes of these names were free, to plan in
        hope."""
        kept = [box for box in self.obstacles if box.name not in names]
        unknown = [box for box in self.unknown if box.name not in names]
        return replace(self, obstacles=kept, unknown=unknown)

    def in_the_way(self, path: Array, extra_margin: float) -> list[Box]:
        """Gives the obstacles that a path comes within the margin of, plus an extra one."""
        spare = self.spare(path, extra_margin).min(axis=0)
        return [
            self.obstacles[int(i)]
            for i in np.flatnonzero(spare[: len(self.obstacles)] < extra_margin)
        ]

    def adding(self, *obstacles: Box) -> PlanningScene:
        return replace(
            self, obstacles=[*self.obstacles, *obstacles], added=[*self.added, *obstacles]
        )

    def wary(self) -> PlanningScene:
        """Gives the scene with a wider margin, for a plan that a wrist camera will correct."""
        return self.widened(_TO_SPARE, ["arm_margin"])

    def widened(
        self, by: float, margins: Collection[str] = ("arm_margin", "hand_margin")
    ) -> PlanningScene:
        wider = {name: getattr(self.settings, name) + by for name in margins}
        return replace(self, settings=self.settings.model_copy(update=wider))

    def spare(self, path: Array, within: float = FAR) -> Array:
        """Gives each narrowest gap on a path, less its margin and at most `within`, indexed by part
        and obstacle."""
        least = np.full(self._packed[-1].shape, within, float)
        self._sweep(path, least, False)
        return least

    def first_too_near(self, path: Array, floor: Array | float = 0.0) -> int | None:
        """Gives the index of the first pose at which a gap, less its margin, is under a floor."""
        index = self._sweep(path, np.full(self._packed[-1].shape, floor, float), True)
        return None if index < 0 else index

    def hand_boxes(self, joints: Array) -> list[Box]:
        """Gives the wrist, the gripper and what it holds, in the base frame."""
        frames = self.arm.kinematics.frames(joints)
        first = self.arm.tool_frame - _WRIST_LINKS
        return [part.box.moved(frames[part.frame]) for part in self._parts if part.frame >= first]

    def hand_bottom(self, joints: Array) -> float:
        """Gives the z of the lowest corner of `hand_boxes`."""
        frames, parts = self._packed[:2]
        on_hand = frames >= self.arm.tool_frame - _WRIST_LINKS
        ups = link_frames(self.arm.kinematics.chain, joints)[frames[on_hand], 2]
        rises = np.einsum("ni,nij->nj", ups[:, :3], parts[on_hand, :, :4])
        reaches = (np.abs(rises[:, :3]) * parts[on_hand, :, 4]).sum(axis=1)
        return float((ups[:, 3] + rises[:, 3] - reaches).min())

    def hand_spare(self, tools: Array, within: float = FAR) -> Array:
        """Gives the gaps, less their margins, of all that turns with the tool, indexed by pose and
        obstacle. The poses are (N, 3, 4). This is far quicker than solving for the arm."""
        return np.asarray(hand_gaps(np.ascontiguousarray(tools, float), within, *self._packed_hand))

    def hand_clashes(self, tools: Array) -> Array:
        """Names what the gripper would hit at each of (N, 3, 4) poses, or "" for nothing."""
        spare = self.hand_spare(tools, 0.0)
        names = np.array([*(box.name for box in self._others), ""], object)
        return np.asarray(names[np.where(spare.min(axis=1) < 0, spare.argmin(axis=1), -1)])

    def is_free(self, path: Array, extra_margin: float = 0.0) -> bool:
        return self.first_too_near(path, extra_margin) is None

    def obstruction(self, path: Array) -> str | None:
        """Says what the path would hit, if anything.

        An arm that starts too near something may leave, but not close in.
        """
        path = densified(path)
        if self.leaves_workspace(path):
            return "the fingertips would leave the workspace"
        at_start = self.spare(path[0])
        # It must end no nearer than it began, or many short motions could creep in.
        for poses, floor in ((path, at_start - _WOBBLE), (path[-1], at_start)):
            least = (floor := np.minimum(floor, 0)).copy()
            if self._sweep(poses, least, True) >= 0:
                return self._describe(*np.argwhere(least < floor)[0])
        return None

    def leaves_workspace(self, path: Array) -> bool:
        if (space := self.workspace) is None:
            return False
        low, high = np.transpose([space.x, space.y, space.z])
        return strays(self.arm.kinematics.tips(path)[:, :, 3], low, high)

    def nearest(self, path: Array) -> str:
        """Says which part comes nearest to which obstacle, as a clause."""
        spare = self.spare(path)
        return self._describe(*np.argwhere(spare == spare.min())[0])

    def _sweep(self, path: Array, least: Array, stop_early: bool) -> int:
        path = np.ascontiguousarray(np.atleast_2d(path), float)
        return int(sweep(self.arm.kinematics.chain, path, least, stop_early, *self._packed))

    def _describe(self, part: int, obstacle: int) -> str:
        return f"the {self._parts[part].box.name} would hit the {self._others[obstacle].name}"

    def _held_margin(self, box: Box, resting: Sequence[Box]) -> float:
        """Gives how far the held object must keep from an obstacle, near its resting places."""
        margin = self.settings.hand_margin
        if box.name in (UNKNOWN, UNSEEN):
            return -_SINK if self.is_lifting else margin
        for there in resting:
            if (room := box.gap_to(there)) > FAR:
                continue
            if bears(box, there):
                return -_SINK
            if box in self.objects:
                margin = min(margin, max(room - _BRUSH, -_SINK))
        return margin

    @cached_property
    def _parts(self) -> list[Part]:
        held = [Part(self.arm.tool_frame, self.held)] if self.held else []
        return self._own.parts + held

    @cached_property
    def _own(self) -> _ArmBoxes:
        return _arm_boxes(self.arm, self.opening)

    @cached_property
    def _others(self) -> list[Box]:
        return [*self.obstacles, *self._own.others]

    @cached_property
    def _packed(self) -> tuple[Array, ...]:
        """The arguments of `sweep`. Each piece of an obstacle has that as its owner, and a margin
        of minus infinity leaves a pair unchecked."""
        own, count = self._own, len(self.obstacles)
        frames, parts = own.frames, own.packed
        if self.held:
            frames = np.append(frames, self.arm.tool_frame)
            parts = np.concatenate([parts, self.held.packed[None]])
        on_tool = frames == self.arm.tool_frame
        margins = np.empty((len(frames), count + len(own.others)))
        margins.T[:] = np.where(on_tool, self.settings.hand_margin, self.settings.arm_margin)
        margins[: len(own.frames), count:][own.unchecked] = -np.inf
        if self.held and (self.resting_at or self.is_lifting):
            resting = [replace(self.held, pose=pose) for pose in self.resting_at]
            margins[-1, :count] = [self._held_margin(box, resting) for box in self.obstacles]
        if self.target in self.obstacles:
            margins[on_tool, self.obstacles.index(self.target)] = -np.inf
        pieces, owners = _pieces(tuple(self._others))
        other_frames = np.concatenate([np.full(count, STILL), own.other_frames])[owners]
        return frames, parts, other_frames, pieces, owners, margins

    @cached_property
    def _packed_hand(self) -> tuple[Array, ...]:
        """The arguments of `hand_gaps`: the gripper, what it holds, and the arm's last link."""
        frames, parts, other_frames, others, owners, margins = self._packed
        on_hand, is_still = frames >= self.arm.tool_frame - 1, other_frames == STILL
        parts = np.concatenate([self._own.in_tool, parts[len(self._own.parts) :]])[on_hand]
        margins = np.ascontiguousarray(margins[on_hand, : owners[is_still].max(initial=0) + 1])
        return parts, others[is_still], owners[is_still], margins


class _ArmBoxes:
    """An arm's boxes at one opening of its hand, and those of the robot that they may hit."""

    def __init__(self, arm: ArmModel, opening: float) -> None:
        self.parts = parts = arm.parts(opening)
        self.frames = np.array([part.frame for part in parts])
        self.packed = np.array([part.box.packed for part in parts])
        tool_from_last = (arm.wrist_from_hand @ arm.gripper.hand_from_tool).inverse()
        self.in_tool = self.packed.copy()
        """This is as `packed`, but with the last link's boxes in the tool frame."""
        for index in np.flatnonzero(self.frames == arm.tool_frame - 1).tolist():
            self.in_tool[index] = parts[index].box.moved(tool_from_last).packed
        inner = [part for part in arm.rigid_parts if part.frame <= arm.tool_frame - 3]
        self.others = [*arm.body, *(part.box for part in inner)]
        self.other_frames = np.array([STILL] * len(arm.body) + [part.frame for part in inner], int)
        self.unchecked = np.zeros((len(parts), len(self.others)), bool)
        self.unchecked[self.frames < _SHOULDER_LINKS, : len(arm.body)] = True
        checked = arm.self_collisions[:, : len(inner)]
        self.unchecked[: len(checked), len(arm.body) :] = ~checked


_arm_boxes = lru_cache(64)(_ArmBoxes)


@lru_cache(64)
def _pieces(boxes: tuple[Box, ...]) -> tuple[Array, Array]:
    """Gives the boxes' solid pieces, packed, and the index of the box that owns each."""
    owners = np.repeat(np.arange(len(boxes)), [len(box.packed_pieces) for box in boxes])
    return np.array([piece for box in boxes for piece in box.packed_pieces]), owners


def strays(values: Array, low: Array, high: Array) -> bool:
    """Says whether a sequence passes its bounds.

    What starts outside may come back, but go no further.
    """
    return bool(
        ((values < np.minimum(low, values[0])) | (values > np.maximum(high, values[0]))).any()
    )


def densified(path: Array, step: float = _STEP) -> Array:
    """Gives the same polyline, with no joint moving more than `step` between poses."""
    counts = np.ceil(np.abs(np.diff(path, axis=0)).max(axis=1, initial=0) / step).astype(int)
    places = np.concatenate([[0], np.cumsum(np.maximum(counts, 1))])
    every = np.arange(places[-1] + 1)
    return np.column_stack([np.interp(every, places, joint) for joint in path.T])
