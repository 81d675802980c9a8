"""A robot in a simulator, under a judge's eye."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from calibration.accuracy import GraspingSpace
from calibration.board import Board
from calibration.outcome import solve
from grasp_app.app.calibrate import configured_board, take_samples
from grasp_app.app.requests import Request
from grasp_app.app.scenario import Scenario
from grasp_app.app.setups import Setup
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.drivers.interface import Checks
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.files.folders import data_folder
from grasp_app.record import pictures
from grasp_app.record.events import Event, Listener
from grasp_app.record.reading import Record
from grasp_app.record.result import Result
from grasp_app.robot.calibration import Calibration, read_calibration
from grasp_app.robot.interfaces import WholeRobot
from grasp_app.settings.layers import Settings, load_settings
from sim.board import lay_board, shown_to_camera
from sim.mujoco import film
from sim.mujoco.model import World
from sim.mujoco.simulation import Simulation
from sim.rig import Rig
from sim.scene import Scene
from sim.truth_recorder import TruthRecorder
from tasks.machine import Standard

if TYPE_CHECKING:
    from grasp_app.app.run import Run

log = logging.getLogger(__name__)

SIMULATORS = ("mujoco", "gazebo")
_SETTLING_TIME = 0.5  # s for things to come to rest, before the judge looks.


@dataclass(frozen=True)
class SimulatedSetup(Setup):
    settings: Settings
    backend: str = "mujoco"
    rig_number: int = 0

    serial = None
    needs_an_operator = False

    @property
    def rig(self) -> Rig:
        return Rig.draw(self.rig_number, self.settings)

    def simulate(self, world: World) -> Simulation:
        if self.backend == "gazebo":
            from sim.gazebo.simulation import GazeboSimulation  # trimesh is slow to import.

            return GazeboSimulation(world)
        return Simulation(world)

    def scenario(self, run: Run) -> Scenario:
        return Scenario(run.request, self.settings, self.rig, run.seed, run.scene)

    def agrees(self, question: str) -> bool:
        """Says yes, since nobody can be hurt in a simulation."""
        return True

    def lay_table(self, run: Run, scene: Scene) -> Run:
        return replace(run, scene=scene)

    def refuse_impossible(self, run: Run) -> None:
        self.scenario(run)

    @contextmanager
    def environment(
        self, run: Run, calibration: Calibration, emit: Listener, video: bool
    ) -> Iterator[_Environment]:
        scenario = self.scenario(run)
        with closing(self.simulate(scenario.world)) as simulation:
            yield _Environment(scenario, simulation, calibration, emit, video and not run.dry_run)

    @contextmanager
    def before_board(self, seed: int) -> Iterator[tuple[Simulation, None]]:
        """The simulated print is always the configured board, whatever a command declares."""
        board, settings = configured_board(self.settings), self.settings
        sheet = lay_board(board.picture(), board.size, self.rig, settings, seed)
        with closing(self.simulate(World(settings, self.rig, seed, sheets=[sheet]))) as simulation:
            yield simulation, None

    @property
    def calibration_file(self) -> Path:
        """Settings that change the simulated rig give it another file."""
        robot, simulation, workcell = (
            self.settings.robot,
            self.settings.simulation,
            self.settings.workcell,
        )
        cameras = simulation.waist_camera, simulation.wrist_camera, workcell.camera
        parts = simulation.rig, *cameras, workcell.table
        about = "".join(part.model_dump_json(exclude={"bare_to"}) for part in parts)
        geometry = {"model", "urdf", "mount", "arms"}
        if robot.model_dump(include=geometry) != load_settings().robot.model_dump(include=geometry):
            about += robot.model_dump_json(include=geometry)
        key = hashlib.sha256(about.encode()).hexdigest()[:8]
        return data_folder() / "calibrations" / f"{self.backend}-rig{self.rig_number}-{key}.yaml"

    def default_calibration(self) -> Calibration:
        """The simulated robot calibrates itself the first time."""
        file = self.calibration_file
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            if not _is_readable(file):
                log.info("Calibrating simulated rig %d, once", self.rig_number)
                outcome = solve(take_samples(self, configured_board(self.settings)), self.settings)
                if complaint := outcome.complaint:
                    raise TaskError(Reason.BAD_CALIBRATION, f"The calibration failed. {complaint}")
                outcome.calibration.save(file)
        return read_calibration(file)

    def refuse_foreign(self, calibration: Calibration) -> None:
        calibration.refuse_other_robot(self.settings.robot)
        calibration.refuse_unless_for(self.backend, self.rig.cameras["waist"].reported_lens)

    def measure_more(self, robot: WholeRobot) -> dict[str, Any]:
        return {}

    def after_calibrating(self, calibration: Calibration, passed: bool) -> dict[str, Any]:
        return {"true_error_mm": round(self.true_error(calibration) * 1000, 2)}

    def true_error(self, calibration: Calibration) -> float:
        """Gives how far the fingertips truly land, at worst, from a point seen exactly."""
        rig, space = self.rig, GraspingSpace(self.settings)
        waist, camera = rig.cameras["waist"], calibration.base_from_camera.pose
        aimed_at = space.as_seen(waist.mount, waist.lens, camera, waist.reported_lens)
        errors = {a: true - calibration.joint_offsets(a) for a, true in rig.joint_offsets.items()}
        return space.worst_miss(aimed_at, errors)

    def checks(self, stack: ExitStack, calibration_file: Path | None) -> Checks:
        def simulator() -> None:
            with closing(self.simulate(World(self.settings, self.rig, 0))) as simulation:
                simulation.capture("waist")

        return {
            "simulator": simulator,
            "calibration": lambda: self.chosen_calibration(calibration_file).accuracy,
        }

    def waist_frames(self, lens: Intrinsics | None, shown: Board | None) -> Iterator[Frame]:
        if shown:
            picture = shown.picture()
            yield from shown_to_camera(picture, shown.size, self.rig, self.settings, self.simulate)
        else:
            with self.before_board(0) as (simulation, _):
                yield simulation.capture("waist")

    def photograph_empty_table(self) -> Path:
        raise InputError("--empty-table is for a real robot. A simulator takes its own.")


class _Environment:
    planner = None

    def __init__(
        self, scenario: Scenario, simulation: Simulation, calibration: Calibration,
        emit: Listener, video: bool,
    ) -> None:  # fmt: skip
        self.robot, self.settings, self._scenario = simulation, scenario.world.settings, scenario
        self.empty_table = None if self.settings.workcell.has_depth else simulation.empty_table()
        bodies = [{"name": b.name, "size": b.mesh.size.tolist()} for b in scenario.world.bodies]
        self.description = {"scene": scenario.scene.model_dump(mode="json"), "bodies": bodies}
        self._film = film.Film(simulation) if video else None
        self._judge = scenario.judge(simulation)
        self._truth = TruthRecorder(simulation, calibration, emit)

    def begin(self) -> None:
        self._truth.publish_poses()

    def hear(self, event: Event) -> None:
        self.robot.hear(event)
        self._judge.hear(event)
        self._truth.note(event)

    def conclude(self, own: Result, done: Request, standard: Standard) -> tuple[float, Result]:
        self.robot.sleep(_SETTLING_TIME)
        return self.robot.now(), self._scenario.judged(own, done, self._judge, standard)

    def write_files(self, folder: Path, result: Result) -> None:
        if self._film and result.reason != Reason.STOPPED:
            pictures.write_video(
                Record(folder), folder / "video.mp4", self._film.pictures(), film.RATE
            )


def _is_readable(file: Path) -> bool:
    """Says whether a calibration is whole. One that is not is set aside, to be made again."""
    with suppress(InputError):
        if read_calibration(file).errors:  # They come last in the file.
            return True
    if file.is_file():
        file.replace(file.with_suffix(".damaged"))
    return False
