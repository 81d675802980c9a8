"""Baxter's electric gripper, with long narrow fingers and paddle tips.

The tool frame lies midway between the fingertips: z leaves the hand, and the fingers close along y.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Pose
from grasp_app.settings import Arm, RobotSettings

FINGER_TRAVEL = 0.020833
FINGER_FORCE = 20.0
PAD_WIDTH, PAD_LENGTH, PAD_THICKNESS = 0.042, 0.037, 0.0065
PAD_OVERHANG = 0.0035
"""How far the pads reach beyond the tool frame."""
PAD_CENTRE = np.array([0, 0, PAD_OVERHANG - PAD_LENGTH / 2])
FINGER_LENGTH = 0.1127
PALM_DEPTH = FINGER_LENGTH - 0.0168
"""From the tool frame back to the first thing that an object would meet."""

_ROOT = 0.045  # From the hand frame to where the fingers are screwed on.
_SLOT_PITCH = 0.0095
_PAD_FACE_IN_SLOT_2 = 0.008


@dataclass(frozen=True)
class Gripper:
    slots: tuple[int, int]
    """Of the fingers on the hand's +y and -y sides."""
    measured_gaps: tuple[float, float] | None = None

    @classmethod
    def of(cls, settings: RobotSettings, arm: Arm) -> Self:
        return cls(getattr(settings.fingers, arm), settings.finger_gaps.get(arm))

    @property
    def gaps(self) -> tuple[float, float]:
        """Closed and open. In the narrowest slots the pads meet before the end of their travel."""
        span = 2 * _PAD_FACE_IN_SLOT_2 + (sum(self.slots) - 4) * _SLOT_PITCH
        return self.measured_gaps or (max(span, 0.0), span + 2 * FINGER_TRAVEL)

    @property
    def closed_gap(self) -> float:
        return self.gaps[0]

    @property
    def open_gap(self) -> float:
        return self.gaps[1]

    def gap(self, opening: float) -> float:
        return self.closed_gap + opening * (self.open_gap - self.closed_gap)

    @property
    def hand_from_tool(self) -> Pose:
        """Uneven slots move the middle sideways."""
        aside = (self.slots[0] - self.slots[1]) * _SLOT_PITCH / 2
        return Pose.at((0, aside, _ROOT + FINGER_LENGTH))

    def finger_frames(self, opening: float) -> list[Pose]:
        """`tool_from_finger` for both.

        A finger's frame is on its pad's face, y pointing outward.
        """
        at_pad = Pose.at((0, self.gap(opening) / 2, 0))
        return [at_pad, Pose.at((0, 0, 0), (0, 0, np.pi)) @ at_pad]

    def finger_boxes(self, opening: float) -> list[Box]:
        """In the tool frame."""
        return [box.moved(frame) for frame in self.finger_frames(opening) for box in FINGER]


SLOTS = ((1, 1), (1, 2), (2, 2), (2, 3), (3, 3), (3, 4), (4, 4))
"""A way to get each opening."""


def slots_for(open_gap: float) -> tuple[int, int]:
    return min(SLOTS, key=lambda slots: abs(Gripper(slots).open_gap - open_gap))


URDF_FINGER = Pose.at((0, -0.0095, -FINGER_LENGTH))
"""Where the URDF's finger link lies in a finger's frame."""
FINGER = (
    Box(
        "pad",
        Pose.at((0, PAD_THICKNESS / 2, PAD_OVERHANG - PAD_LENGTH / 2)),
        np.array([PAD_WIDTH, PAD_THICKNESS, PAD_LENGTH]),
    ),
    Box("bar", URDF_FINGER @ Pose.at((0, 0.01725, 0.0564)), np.array([0.01, 0.0135, 0.1127])),
    Box("foot", URDF_FINGER @ Pose.at((-0.005, -0.003, 0.0083)), np.array([0.01, 0.05, 0.017])),
)
