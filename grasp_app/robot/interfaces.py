"""What every backend provides. Tasks and calibration know a robot only through these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Array
from grasp_app.settings import Arm

T = TypeVar("T")
CameraName = Literal["waist", "left", "right"]
Work = Literal["capture", "detect", "refine", "track", "person", "carve", "grasp", "plan"]

TICK = 0.01
"""Seconds between setpoints: Baxter's SDK streams at 100 Hz."""


@dataclass(frozen=True, eq=False)
class ArmState:
    time: float
    joints: Array
    velocities: Array
    force: Array
    """On the hand, in the base frame. Rough: biased by a few newtons, and noisy."""
    opening: float
    """Of the gripper: 0 is closed, 1 is open."""
    gripping: bool
    """The fingers were stopped short, and are squeezing."""
    gripper_moving: bool


class Robot(Protocol):
    def state(self, arm: Arm) -> ArmState: ...

    def command(self, arm: Arm, joints: Array) -> None:
        """One setpoint of a stream. The arm holds the last one."""

    def set_gripper(self, arm: Arm, opening: float) -> None:
        """Returns at once."""


class Cameras(Protocol):
    def capture(self, name: CameraName, binning: int = 1) -> Frame:
        """The newest frame, made `binning` times smaller. A wrist camera goes by its arm's name."""


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...

    def start(self, kind: Work, work: Callable[[], T]) -> Callable[[], list[T]]:
        """Computes while the world moves on. The result is a poll: empty, then `[result]`."""


class WholeRobot(Robot, Cameras, Clock, Protocol):
    """A backend."""
