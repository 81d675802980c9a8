"""A parallel gripper, and a grasp that it can make.

The tool frame lies midway between the fingertips: z leaves the hand, and the fingers close along y.
A finger's frame is the tool frame moved onto its pad's face, with y pointing outward.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose, Y
from grasp_app.settings.robot import Arm, HandSettings, RobotSettings, Slots

PAD_OVERHANG = 0.0035
"""The pads reach this many metres beyond the tool frame."""
MIN_SQUEEZE = 0.003  # m that the fingers must be able to close beyond an object's width.
MIN_CLEARANCE = 0.004  # m beside each open finger: about the error of a pose seen from the wrist.
BALANCED = 0.025  # m from the pads to an object's centre, within which it does not swing.
_FRICTION = 0.6  # The least that rubber has on packaging.
_GAP_STEP = 0.002  # m between the openings that are used. Each costs the planner a scene.
_SNUG_CLEARANCE = 0.005  # m beside each finger, where neighbours leave no room to open fully.
_SLOTS = ((1, 1), (1, 2), (2, 2), (2, 3), (3, 3), (3, 4), (4, 4))  # One way to get each opening.


@dataclass(frozen=True)
class Gripper:
    spec: HandSettings
    slots: Slots = (1, 1)
    """The fingers on the hand's +y and -y sides are screwed into these, if the hand has slots."""
    measured_gaps: tuple[float, float] | None = None

    @classmethod
    def of(cls, settings: RobotSettings, arm: Arm) -> Gripper:
        slots = settings.fingers.get(arm, (1, 1))
        return cls(settings.arms[arm].hand, slots, settings.finger_gaps.get(arm))

    @property
    def adjustments(self) -> list[Gripper]:
        """Gives the gripper with its fingers in each pair of slots, from narrow to wide."""
        return [Gripper(self.spec, slots) for slots in _SLOTS] if self.spec.slot_pitch else [self]

    @cached_property
    def gaps(self) -> tuple[float, float]:
        """The pads are this many metres apart when closed, and when open."""
        closed, wide = np.add(self.spec.gaps, (sum(self.slots) - 2) * (self.spec.slot_pitch or 0))
        return self.measured_gaps or (max(float(closed), 0.0), float(wide))

    @property
    def closed_gap(self) -> float:
        return self.gaps[0]

    @property
    def open_gap(self) -> float:
        return self.gaps[1]

    def gap(self, opening: float) -> float:
        """Gives the metres between the pads, for an opening from 0 (closed) to 1 (open)."""
        return self.closed_gap + opening * (self.open_gap - self.closed_gap)

    @property
    def hand_from_tool(self) -> Pose:
        """Uneven slots move the tool frame sideways."""
        aside = (self.slots[0] - self.slots[1]) * (self.spec.slot_pitch or 0) / 2
        return Pose.at((0, aside, self.spec.length - PAD_OVERHANG))

    @property
    def pad_centre(self) -> Array:
        """The point midway between the middles of the pads, in the tool frame."""
        return np.array([0, 0, PAD_OVERHANG - self.spec.pad[2] / 2])

    @property
    def hold(self) -> float:
        """An object begins to slide between the pads at this many newtons."""
        return 2 * self.spec.force * _FRICTION

    @property
    def twist_hold(self) -> float:
        """It begins to turn between them at this torque, in N m, if they are about square."""
        width, _, length = self.spec.pad
        return self.hold * 0.38 * (width + length) / 2

    @property
    def palm_depth(self) -> float:
        """An object can go this many metres past the tool frame before it meets the hand."""
        return (self.spec.depth or self.spec.length - self.spec.palm[2]) - PAD_OVERHANG

    @property
    def palm(self) -> Box:
        """The palm, in the hand's frame."""
        return Box("palm", Pose.at((0, 0, self.spec.palm[2] / 2)), np.array(self.spec.palm))

    @cached_property
    def finger(self) -> list[Box]:
        """One finger's boxes, with the pad first, in the finger's frame."""
        (width, thickness, length), spec = self.spec.pad, self.spec
        pad = Box("pad", Pose.at(self.pad_centre + Y * thickness / 2), np.array(spec.pad))
        # The bar stands a millimetre back from the pad's face, so that only the pad grips.
        ends = (-width / 2, 0.001, -self.palm_depth), (width / 2, 2 * thickness, -length / 2)
        given = [Box("bar", Pose.at(block.centre), np.array(block.size)) for block in spec.finger]
        return [pad, *(given or [Box.around("bar", np.array(ends))])]

    def finger_frames(self, opening: float) -> list[Pose]:
        """Gives `tool_from_finger` for each of the two fingers."""
        at_pad = Pose.at((0, self.gap(opening) / 2, 0))
        return [at_pad, Pose.at((0, 0, 0), (0, 0, np.pi)) @ at_pad]

    def finger_boxes(self, opening: float) -> list[Box]:
        """Gives both fingers' boxes, in the tool frame."""
        return [box.moved(frame) for frame in self.finger_frames(opening) for box in self.finger]


@dataclass(frozen=True, eq=False)
class Grasp:
    """One way to hold an object. Lengths are in metres."""

    name: str
    object_from_tool: Pose
    width: float
    """The object is this wide between the pads."""
    passage: float
    """The widest part that the fingers pass on their way in is this wide."""
    depth: float
    """The fingertips go this far past the object's nearest point."""
    lever: float
    """The pads are this far from the object's centre, whose weight twists it about them."""
    cost: float = 0.0
    """Whoever proposed the grasp holds this against it, in the units of a candidate's merit."""
    opening: float = 1.0
    """The fingers open this far, from 0 to 1, to take the object."""
    squeeze: float = 1.0
    """They press with this many times their usual force."""

    def clearance(self, gripper: Gripper) -> float:
        """Gives the room on each side of the object, with the fingers open."""
        return (gripper.gap(self.opening) - self.passage) / 2

    def least_opening(self, gripper: Gripper) -> float:
        """Gives the opening that leaves just enough room beside the object."""
        gap = self.passage + 2 * _SNUG_CLEARANCE - gripper.closed_gap
        return min(
            math.ceil(gap / _GAP_STEP) * _GAP_STEP / (gripper.open_gap - gripper.closed_gap), 1.0
        )

    def snug(self, gripper: Gripper) -> Grasp:
        """Gives the grasp with its least opening. That always does for letting go, since closing
        has centred the object."""
        return replace(self, opening=min(self.least_opening(gripper), self.opening))

    def fits(self, gripper: Gripper) -> bool:
        """Says whether the fingers both pass the object and squeeze it."""
        squeezes = self.width - gripper.closed_gap >= MIN_SQUEEZE
        return squeezes and self.clearance(gripper) >= MIN_CLEARANCE
