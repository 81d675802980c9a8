"""Calibrating a robot, checking a calibration, and finding the one that a task uses."""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from calibration.accuracy import GraspingSpace
from calibration.board import Board
from calibration.check import Drift, measure_drift
from calibration.outcome import Outcome, solve
from calibration.procedure import Photographer
from calibration.samples import Samples, read_samples
from grasp_app.app import real_robot
from grasp_app.app.backends import Lab
from grasp_app.drivers.baxter.robot import Baxter
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.files.folders import data_folder
from grasp_app.files.units import parse_counts, parse_length
from grasp_app.geometry import Pose
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planner import Planner
from grasp_app.record.run_folder import new_run_folder
from grasp_app.robot.calibration import CalibratedRobot, Calibration, read_calibration
from grasp_app.robot.interfaces import WholeRobot
from grasp_app.settings import ARMS, Settings
from sim.board import lay_board
from sim.mujoco.model import World
from sim.mujoco.simulation import Simulation

log = logging.getLogger(__name__)


def configured_board(
    settings: Settings, corners: str | None = None, square: str | None = None
) -> Board:
    columns, rows = parse_counts(corners or settings.calibration.board, "9x6")
    return Board(columns, rows, parse_length(square or settings.calibration.square))


def board_on_table(lab: Lab, seed: int) -> Simulation:
    """The simulated print is always the configured board, whatever a command declares."""
    board, settings = configured_board(lab.settings), lab.settings
    sheet = lay_board(board.picture(), board.size, lab.rig, settings, seed)
    return lab.simulate(World(settings, lab.rig, seed, sheets=[sheet]))


@contextmanager
def _before_board(lab: Lab, seed: int) -> Iterator[tuple[WholeRobot, Planner | None]]:
    if lab.is_real:
        lab.refuse_unmeasured()
        with real_robot.connected(lab) as robot:
            real_robot.enable(lab, robot, "The board must lie flat on an otherwise empty table.")
            yield robot, real_robot.planner_for(robot)
    else:
        with closing(board_on_table(lab, seed)) as simulation:
            yield simulation, None


def take_samples(lab: Lab, board: Board, seed: int = 0) -> Samples:
    with _before_board(lab, seed) as (robot, planner):
        return _photograph_board(lab, board, robot, planner)


def _photograph_board(
    lab: Lab, board: Board, robot: WholeRobot, planner: Planner | None
) -> Samples:
    rough_table = Pose.at((0, 0, lab.settings.workcell.table.height))
    controller = MotionController(robot, robot, lab.settings, rough_table, planner)
    serial = lab.settings.baxter.serial if lab.is_real else None
    return Samples(lab.backend, board, Photographer(controller, robot, board).collect(), serial)


def calibrate_robot(lab: Lab, board: Board, out: Path | None) -> dict[str, Any]:
    """On a real robot it also settles how forces are felt, and what the empty table looks like."""
    force_frame = lab.settings.baxter.force_frame if lab.is_real else None
    with _before_board(lab, 0) as (robot, planner):
        if isinstance(robot, Baxter):
            force_frame = force_frame or real_robot.measure_force_frame(lab, robot)
            if not lab.agrees("Is everyone clear of the arms again?"):
                raise TaskError(Reason.STOPPED, "The operator did not confirm, so nothing moved.")
        samples, folder = (
            _photograph_board(lab, board, robot, planner),
            new_run_folder("calibrate", None),
        )
        samples.save(folder / "samples")
    outcome = solve(samples, lab.settings)
    calibration = outcome.calibration.model_copy(update={"force_frame": force_frame})
    outcome = replace(outcome, calibration=calibration)
    summary = _conclude(outcome, lab.settings, folder, out or default_file(lab))
    if lab.is_real and not outcome.complaint:
        summary["empty_table"] = _take_empty_table(lab)
    if not lab.is_real:
        summary["true_error_mm"] = round(true_error(lab, outcome.calibration) * 1000, 2)
    return summary | {"samples": str(folder / "samples")}


def _take_empty_table(lab: Lab) -> str | None:
    if not lab.agrees("Take the board away. Is the table empty, with nobody in the camera's view?"):
        log.warning("No task will move until `camera --empty-table` has been run.")
        return None
    return str(real_robot.photograph_empty_table(lab))


def solve_again(settings: Settings, folder: Path, square: str | None, out: Path) -> dict[str, Any]:
    samples = read_samples(folder)
    if square:
        samples = replace(samples, board=replace(samples.board, square=parse_length(square)))
    return _conclude(solve(samples, settings), settings, new_run_folder("calibrate", None), out)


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


def check(lab: Lab, board: Board, calibration: Calibration, seed: int = 1) -> Drift:
    if calibration.source != "imported":
        lab.refuse_foreign(calibration)
    with _before_board(lab, seed) as (robot, planner):
        calibration.refuse_unless_for(lab.backend, robot.capture("waist").intrinsics)
        table = calibration.table(lab.settings.workcell)
        controller = MotionController(
            CalibratedRobot(robot, calibration), robot, lab.settings, table, planner
        )
        return measure_drift(controller, robot, board, calibration)


def adopt(lab: Lab, file: Path) -> Path:
    """A copy of an imported calibration that has passed `check`, for tasks on this robot."""
    serial = lab.settings.baxter.serial
    copy = file.with_stem(f"{file.stem}-{serial}")
    read_calibration(file).model_copy(update={"robot": serial}).save(copy)
    return copy


def true_error(lab: Lab, calibration: Calibration) -> float:
    """How far the fingertips really land from a point that the camera saw exactly, at worst."""
    rig, space = lab.rig, GraspingSpace(lab.settings)
    waist = rig.cameras["waist"]
    aimed_at = space.as_seen(
        waist.mount, waist.lens, calibration.base_from_camera.pose, waist.reported_lens
    )
    return space.worst_miss(
        aimed_at, {arm: rig.joint_offsets[arm] - calibration.joint_offsets(arm) for arm in ARMS}
    )


def default_file(lab: Lab) -> Path:
    """Settings that change the simulated rig give it another file."""
    if lab.is_real:
        return data_folder() / "calibrations" / f"baxter-{lab.settings.baxter.serial}.yaml"
    simulation, workcell = lab.settings.simulation, lab.settings.workcell
    rig = (
        simulation.rig,
        simulation.waist_camera,
        simulation.wrist_camera,
        workcell.camera,
        workcell.table,
    )
    key = hashlib.sha256("".join(part.model_dump_json() for part in rig).encode()).hexdigest()[:8]
    return data_folder() / "calibrations" / f"{lab.backend}-rig{lab.rig_number}-{key}.yaml"


def default_calibration(lab: Lab) -> Calibration:
    """The simulated robot calibrates itself the first time."""
    file = default_file(lab)
    if lab.is_real and not file.is_file():
        raise InputError("This robot has no calibration. Run `calibrate --backend baxter`.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        if not lab.is_real and not _is_readable(file):
            log.info("Calibrating simulated rig %d, once", lab.rig_number)
            _passed(solve(take_samples(lab, configured_board(lab.settings)), lab.settings)).save(
                file
            )
    return read_calibration(file)


def _is_readable(file: Path) -> bool:
    """A cut-off one is set aside, since a simulated robot can simply calibrate again."""
    with suppress(InputError):
        if read_calibration(file).errors:  # They come last in the file.
            return True
    if file.is_file():
        file.replace(file.with_suffix(".damaged"))
    return False


def chosen_calibration(lab: Lab, file: Path | None) -> Calibration:
    calibration = read_calibration(file) if file else default_calibration(lab)
    lab.refuse_foreign(calibration)
    return calibration


def _passed(outcome: Outcome) -> Calibration:
    if outcome.complaint:
        raise TaskError(Reason.BAD_CALIBRATION, f"The calibration failed. {outcome.complaint}")
    return outcome.calibration
