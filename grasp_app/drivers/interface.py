"""What the application needs of a real robot, whoever made it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from grasp_app.geometry import Array, Pose
from grasp_app.motion.planner import Planner
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.interfaces import WholeRobot
from grasp_app.settings.layers import Settings

Checks = dict[str, Callable[[], object]]
"""Each check needs those before it. It raises InputError with the fix, or may give a remark."""
Purpose = Literal["motion", "pictures", "aiming"]
"""A connection is for moving the arms, for pictures alone, or for a camera with no known lens."""


@dataclass(frozen=True)
class Operator:
    """The person beside a real robot."""

    ask: Callable[[str], str] = lambda question: ""
    """This puts a question to them. The answer is empty if nobody is there."""

    def agrees(self, question: str) -> bool:
        return self.ask(f"{question} Type yes:").strip().lower() == "yes"


class RealRobot(WholeRobot, Protocol):
    """A connection to a robot. Nothing moves before `enable`."""

    @property
    def planner(self) -> Planner | None:
        """The robot's own motion planner, or None for the built-in one."""

    def links(self, purpose: Purpose) -> Checks:
        """Gives the steps that connect to the robot, as far as a purpose needs."""

    def inspections(self) -> Checks:
        """Gives the checks of `doctor`: the links, and those that need the operator's help."""

    def measure(self) -> dict[str, Any]:
        """Gives the fields of a calibration that this make of robot needs measured."""

    def use(self, calibration: Calibration) -> None:
        """Takes those fields from a calibration, or raises InputError if they are missing."""

    def enable(self) -> None: ...

    def restart_clock(self) -> None: ...

    def raw_pictures(self) -> Iterator[Array]:
        """Yields the waist camera's RGB images, for which no lens need be known."""

    def publish(self, base_from_camera: Pose, time: float, found: Sequence[Estimate]) -> None:
        """Tells other programs on the robot's network what the waist camera has found."""

    def close(self) -> None: ...


class Driver(Protocol):
    """Knows how to reach one robot."""

    robot: str
    """This shipped robot is the one that it drives, unless the user names another."""
    settings: Settings
    """These are the user's, with the speeds lowered to what the driver allows."""
    serial: str
    """The robot's calibrations are kept under this."""
    how_to_open_a_gripper: str

    def __init__(self, settings: Settings, operator: Operator) -> None: ...

    def open(self) -> RealRobot:
        """Gives a connection whose `links` are still to be made."""
