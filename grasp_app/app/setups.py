"""A set-up is one robot in one room. All that differs between a simulated one and a real one is
behind this interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from calibration.board import Board
from grasp_app.app.requests import Request
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.drivers.interface import Checks
from grasp_app.motion.planner import Planner
from grasp_app.record.events import Event, Listener
from grasp_app.record.result import Result
from grasp_app.robot.calibration import Calibration, read_calibration
from grasp_app.robot.interfaces import WholeRobot
from grasp_app.settings.layers import Settings
from sim.scene import Scene
from tasks.machine import Standard

if TYPE_CHECKING:
    from grasp_app.app.run import Run


class Environment(Protocol):
    """The robot and its surroundings for the length of one run."""

    @property
    def robot(self) -> WholeRobot: ...

    @property
    def planner(self) -> Planner | None: ...

    settings: Settings

    @property
    def empty_table(self) -> Frame | None:
        """The waist camera took this picture before the table was laid, unless it has depth."""

    description: dict[str, Any]
    """The log's header says this about the scene."""

    def begin(self) -> None:
        """Is called once the log is open."""

    def hear(self, event: Event) -> None:
        """Is given each of the run's events."""

    def conclude(self, own: Result, done: Request, standard: Standard) -> tuple[float, Result]:
        """Adds a judge's or an operator's verdict to the robot's own, and gives the end's time."""

    def write_files(self, folder: Path, result: Result) -> None:
        """Adds its own files to a run's folder, once the log is closed."""


class Setup(ABC):
    settings: Settings
    backend: str
    rig_number: int
    serial: str | None
    """This is a real robot's serial number."""
    needs_an_operator: bool
    """With one, runs take turns and ask questions, and the cameras show what the operator does."""

    @abstractmethod
    def agrees(self, question: str) -> bool:
        """Asks the operator for a yes."""

    @abstractmethod
    def lay_table(self, run: Run, scene: Scene) -> Run:
        """Gives a run on a table that is laid as a scene says, by a simulator or an operator."""

    @abstractmethod
    def refuse_impossible(self, run: Run) -> None:
        """Raises InputError, before anything slow, for a run that cannot take place here."""

    @abstractmethod
    def environment(
        self, run: Run, calibration: Calibration, emit: Listener, video: bool
    ) -> AbstractContextManager[Environment]:
        """Gets the robot ready for a run."""

    @abstractmethod
    def before_board(self, seed: int) -> AbstractContextManager[tuple[WholeRobot, Planner | None]]:
        """Gets the robot ready in front of the calibration board."""

    @property
    @abstractmethod
    def calibration_file(self) -> Path:
        """Where `calibrate` writes, and tasks look, unless they are given a file."""

    @abstractmethod
    def default_calibration(self) -> Calibration: ...

    @abstractmethod
    def refuse_foreign(self, calibration: Calibration) -> None:
        """Raises InputError for another set-up's calibration, as far as that shows unconnected."""

    @abstractmethod
    def measure_more(self, robot: WholeRobot) -> dict[str, Any]:
        """Gives the fields of a calibration that do not come from the board."""

    @abstractmethod
    def after_calibrating(self, calibration: Calibration, passed: bool) -> dict[str, Any]:
        """Finishes a calibration, and gives more lines for its summary."""

    @abstractmethod
    def checks(self, stack: ExitStack, calibration_file: Path | None) -> Checks:
        """Gives the checks of `doctor`. Whatever they open is closed with the stack."""

    @abstractmethod
    def waist_frames(self, lens: Intrinsics | None, shown: Board | None) -> Iterator[Frame]:
        """Yields the waist camera's pictures, while someone holds up the board that is `shown`."""

    @abstractmethod
    def photograph_empty_table(self) -> Path: ...

    def on_rig(self, number: int) -> Setup:
        """Gives the same set-up under another number, which in simulation draws other errors."""
        other = copy(self)
        vars(other).update(rig_number=number)
        return other

    def chosen_calibration(self, file: Path | None) -> Calibration:
        """Gives the calibration in a file or, with none, this set-up's own."""
        calibration = read_calibration(file) if file else self.default_calibration()
        self.refuse_foreign(calibration)
        return calibration
