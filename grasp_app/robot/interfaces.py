"""What every backend provides. Tasks and calibration know a robot only through these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Array
from grasp_app.settings.robot import Arm

T = TypeVar("T")
CameraName = str
"""The fixed camera is called "waist" on any robot, and a wrist camera goes by its arm's name."""
Work = Literal["capture", "detect", "refine", "track", "person", "carve", "grasp", "plan"]

TICK = 0.01
"""Setpoints are this many seconds apart."""


@dataclass(frozen=True, eq=False)
class ArmState:
    time: float
    joints: Array
    velocities: Array
    force: Array
    """The force on the hand is in the base frame. It is noisy, and off by a few newtons."""
    opening: float
    """The gripper's opening goes from 0 (closed) to 1 (open)."""
    gripping: bool
    """The fingers were stopped short, and are squeezing."""
    gripper_moving: bool


class Robot(Protocol):
    def state(self, arm: Arm) -> ArmState: ...

    def command(self, arm: Arm, joints: Array) -> None:
        """Sends one setpoint of a stream. The arm holds the last one."""

    def set_gripper(self, arm: Arm, opening: float, squeeze: float = 1.0) -> None:
        """Starts the fingers moving with `squeeze` times their usual force, and returns at once."""


class Cameras(Protocol):
    def capture(self, name: CameraName, binning: int = 1) -> Frame:
        """Gives the newest frame, made `binning` times smaller."""


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...

    def start(self, kind: Work, work: Callable[[], T]) -> Callable[[], list[T]]:
        """Computes while the world moves on. Gives a function that returns `[]` until the work is
        done, and then `[result]`."""


class WholeRobot(Robot, Cameras, Clock, Protocol):
    """A backend provides all three."""
