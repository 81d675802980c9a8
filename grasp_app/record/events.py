"""A run is one stream of events. The terminal, the log and the live view all listen to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Pose
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.interfaces import CameraName
from grasp_app.settings.robot import Arm

Topic = Literal[
    "run", "transitions", "notes", "objects", "world", "people", "obstacles", "grasps", "targets",
    "pushes", "plans", "commands", "joint_states", "bodies", "truth", "errors", "result",
]  # fmt: skip


@dataclass(frozen=True)
class Message:
    """An event that is plain data."""

    time: float
    topic: Topic
    data: dict[str, Any]


@dataclass(frozen=True)
class Observation:
    time: float
    camera: CameraName
    frame: Frame
    estimates: list[Estimate]
    """These are in that camera's frame."""
    searched: bool = False
    """The detector looked at the whole picture, rather than for one object in one place."""
    camera_from_table: Pose | None = None
    """The detector was told that the table is here."""


@dataclass(frozen=True)
class GraspTarget:
    """The gripper is about to close on an object, or to let one go."""

    time: float
    moment: Literal["grasp", "release"]
    arm: Arm
    believed: Estimate
    """The robot thinks that the object is here, in the base frame."""
    wanted: Pose
    """It meant the tool to be here, for a grasp; or the object, for a release."""

    def as_message(self) -> Message:
        about = {"moment": self.moment, "arm": self.arm, "wanted": self.wanted.to_json()}
        return Message(self.time, "targets", about | {"believed": self.believed.to_record()})


Event = Message | Observation | GraspTarget
Listener = Callable[[Event], None]
