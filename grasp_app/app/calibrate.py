"""Calibrates a robot, and checks a calibration that it already has."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from calibration.board import Board
from calibration.check import measure_drift
from calibration.outcome import Outcome, solve
from calibration.procedure import Photographer
from calibration.samples import Samples, read_samples
from grasp_app.app.setups import Setup
from grasp_app.files.units import parse_counts, parse_length
from grasp_app.geometry import Pose
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planner import Planner
from grasp_app.record.run_folder import new_run_folder
from grasp_app.robot.calibration import IMPORTED, CalibratedRobot, read_calibration
from grasp_app.robot.interfaces import WholeRobot
from grasp_app.settings.layers import Settings


def configured_board(
    settings: Settings, corners: str | None = None, square: str | None = None
) -> Board:
    columns, rows = parse_counts(corners or settings.calibration.board, "9x6")
    return Board(columns, rows, parse_length(square or settings.calibration.square))


def take_samples(setup: Setup, board: Board, seed: int = 0) -> Samples:
    with setup.before_board(seed) as (robot, planner):
        return _photograph_board(setup, board, robot, planner)


def calibrate_robot(setup: Setup, board: Board, out: Path | None) -> dict[str, Any]:
    """Takes the samples, solves them, and gives a summary."""
    with setup.before_board(0) as (robot, planner):
        more = setup.measure_more(robot)
        samples = _photograph_board(setup, board, robot, planner)
        samples.save((folder := new_run_folder("calibrate", None)) / "samples")
    outcome = solve(samples, setup.settings)
    outcome = replace(outcome, calibration=outcome.calibration.model_copy(update=more))
    summary = _conclude(outcome, setup.settings, folder, out or setup.calibration_file)
    summary |= setup.after_calibrating(outcome.calibration, summary["passed"])
    return summary | {"samples": str(folder / "samples")}


def solve_again(settings: Settings, folder: Path, square: str | None, out: Path) -> dict[str, Any]:
    """Solves saved samples, perhaps with a corrected size of the board's squares."""
    samples = read_samples(folder)
    if square:
        samples = replace(samples, board=replace(samples.board, square=parse_length(square)))
    return _conclude(solve(samples, settings), settings, new_run_folder("calibrate", None), out)


def check(setup: Setup, board: Board, file: Path | None, seed: int = 1) -> dict[str, Any]:
    """Measures how far the cameras now disagree under a calibration, and gives a summary.

    An imported calibration that passes on a real robot is copied, marked as that robot's.
    """
    calibration = read_calibration(file) if file else setup.default_calibration()
    if calibration.source != IMPORTED:
        setup.refuse_foreign(calibration)
    with setup.before_board(seed) as (robot, planner):
        calibration.refuse_unless_for(setup.backend, robot.capture("waist").intrinsics)
        arms, table = (
            CalibratedRobot(robot, calibration),
            calibration.table(setup.settings.workcell),
        )
        controller = MotionController(arms, robot, setup.settings, table, planner)
        summary = measure_drift(controller, robot, board, calibration).to_json()
    if file and summary["passed"] and setup.serial not in (None, calibration.robot):
        copy = file.with_stem(f"{file.stem}-{setup.serial}")
        calibration.model_copy(update={"robot": setup.serial}).save(copy)
        summary["file_for_this_robot"] = str(copy)
    return summary


def _photograph_board(
    setup: Setup, board: Board, robot: WholeRobot, planner: Planner | None
) -> Samples:
    rough_table = Pose.at((0, 0, setup.settings.workcell.table.height))
    controller = MotionController(robot, robot, setup.settings, rough_table, planner)
    taken = Photographer(controller, robot, board).collect()
    return Samples(setup.backend, board, taken, setup.serial, setup.settings.robot.name)


def _conclude(outcome: Outcome, settings: Settings, folder: Path, out: Path) -> dict[str, Any]:
    from calibration.report import write_report  # Matplotlib is slow to import.

    write_report(outcome, settings, folder / "report.html")
    if not outcome.complaint:
        if out.is_file():
            shutil.copyfile(out, folder / f"replaced-{out.name}")
        outcome.calibration.save(out)
    return outcome.to_json() | {
        "file": None if outcome.complaint else str(out),
        "report": str(folder / "report.html"),
    }
