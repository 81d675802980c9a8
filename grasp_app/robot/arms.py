"""The planner's own model of the arms: nominal, and never the simulator's."""

from dataclasses import dataclass

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array
from grasp_app.robot.description import baxter
from grasp_app.robot.gripper import Gripper
from grasp_app.robot.kinematics import Kinematics
from grasp_app.settings import ARMS, Arm, RobotSettings

TOOL = 7
"""The index of the tool among an arm's frames."""


@dataclass(frozen=True, eq=False)
class Part:
    frame: int
    box: Box


class ArmModel:
    def __init__(self, arm: Arm, settings: RobotSettings) -> None:
        self.name = arm
        self.gripper = Gripper.of(settings, arm)
        self.ready: Array = np.array(getattr(settings.ready, arm))
        self.kinematics = Kinematics(arm, self.gripper.hand_from_tool)
        self._parts = [
            Part(index, Box.around(f"{arm} arm", piece))
            for index, link in enumerate(baxter().links(arm))
            for piece in baxter().shape(link.name).pieces
        ]
        palm = baxter().shape(f"{arm}_gripper_base_link", f"{arm}_hand_link")
        palm = palm.moved(self.gripper.hand_from_tool.inverse())
        self._parts += [Part(TOOL, Box.around(f"{arm} gripper", piece)) for piece in palm.pieces]

    def boxes(self, joints: Array, opening: float) -> list[Box]:
        """In the base frame."""
        frames = self.kinematics.frames(joints)
        return [part.box.moved(frames[part.frame]) for part in self.parts(opening)]

    def parts(self, opening: float) -> list[Part]:
        fingers = self.gripper.finger_boxes(opening)
        return self._parts + [
            Part(TOOL, Box(f"{self.name} gripper", b.pose, b.size)) for b in fingers
        ]


def arm_models(settings: RobotSettings) -> dict[Arm, ArmModel]:
    return {arm: ArmModel(arm, settings) for arm in ARMS}
