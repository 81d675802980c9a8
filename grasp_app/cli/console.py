"""`run_robot.py console`"""

import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grasp_app.cli.common import (
    Backend,
    CalibrationFile,
    Config,
    Depth,
    RigNumber,
    Robot,
    SceneFile,
    Seed,
    Weights,
    ask,
    stderr,
)
from grasp_app.errors import InputError

if TYPE_CHECKING:
    from grasp_app.app.connect import Connection
    from grasp_app.record.live import LiveView


def console(
    robot: Robot = None,
    backend: Backend = "mujoco",
    depth: Depth = False,
    scene: SceneFile = None,
    seed: Seed = 0,
    rig: RigNumber = 0,
    calibration: CalibrationFile = None,
    weights: Weights = None,
    config: Config = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Each run gets a folder here. Default: among your data."),
    ] = None,
) -> None:
    """Move objects by clicking in the browser, and browse earlier runs."""
    from grasp_app.app.backends import load_setup
    from grasp_app.app.connect import script_run
    from grasp_app.app.console import serve
    from grasp_app.files.folders import data_folder, refuse_file
    from grasp_app.perception.detector import Detector
    from grasp_app.record.console_view import ConsoleView

    def ask_in_terminal(question: str) -> str:
        """The page shows the question, and cannot answer it: the operator is beside the robot."""
        view.offer("busy", "Answer in the terminal", question=question)
        return ask(question)

    refuse_file(runs := out or data_folder() / "runs")
    setup = load_setup(config, backend, rig, robot, ask_in_terminal, depth)
    if setup.needs_an_operator and (seed or rig):
        raise InputError("--seed and --rig are for a simulator, not for a real robot.")
    run = script_run(setup, scene, seed)
    detector, chosen = Detector(weights=weights), setup.chosen_calibration(calibration)
    with closing(view := ConsoleView(runs)), suppress(KeyboardInterrupt):
        stderr.print(f"The console is at {view.address}\nCtrl-C stops the arms, and ends it.")
        _open_in_browser(view.address)
        serve(view, run, chosen, detector, runs, _announce)


@contextmanager
def live_view(is_wanted: bool) -> Iterator["LiveView | None"]:
    """Serves the page of `--view`."""
    if not is_wanted:
        yield None
        return
    from grasp_app.record.live import LiveView

    with closing(LiveView()) as view:
        stderr.print(f"Watch at {view.address}")
        _open_in_browser(view.address)
        yield view


def _open_in_browser(address: str) -> None:
    if stderr.is_terminal:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


def _announce(station: "Connection") -> None:
    stderr.print(f"The run has ended. Its files: {station.folder}")
