"""Drives a robot from a script or a notebook."""

from os import PathLike
from pathlib import Path
from types import TracebackType
from typing import Self

from grasp_app.app.backends import load_setup
from grasp_app.app.requests import ScriptRequest
from grasp_app.app.run import OUTPUTS, ActiveRun, Run
from grasp_app.app.setups import Setup
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.grasping.plug_in import GraspPlanner, grasp_source
from grasp_app.grasping.templates import GraspSource, template_grasps
from grasp_app.perception.detector import Detector
from grasp_app.perception.plug_in import Examiner, ObjectDetector, OwnDetector
from grasp_app.record.live import LiveView
from grasp_app.record.result import Result
from grasp_app.record.run_folder import new_run_folder
from grasp_app.robot.calibration import Calibration
from sim.scene import read_scene
from tasks.machine import Standard, shortfall
from tasks.session import Session

File = str | PathLike[str]


class Connection(Session):
    """The station that `connect` gives. Close it, or use it in a `with` block."""

    folder: Path
    """The run's files are written here."""
    result: Result | None = None
    """This is what `result.json` holds, once the connection is closed."""
    _active: ActiveRun
    _request: ScriptRequest
    _standard: Standard

    def close(self) -> Result:
        """Stops the arms, which keep hold of what they have, and writes the run's folder."""
        return self._finish(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None or isinstance(error, TaskError):
            self._finish(error)
        else:
            self._finish(TaskError(Reason.STOPPED, f"The script ended with {error!r}."))

    def _finish(self, failure: TaskError | None) -> Result:
        if self.result is None:
            self.is_closed = True
            try:
                self.executor.halt_all()
                failure = failure or shortfall(self._standard, self.objects)
                done = self._request.as_scripted(self.placements)
                self.result = self._active.finish(self, done, failure, self._standard)
            finally:
                self._active.close()
        return self.result


def connect(
    robot: File | None = None,
    backend: str = "mujoco",
    scene: File | None = None,
    seed: int = 0,
    out: File | None = None,
    *,
    rig: int = 0,
    depth: bool = False,
    config: File | None = None,
    calibration: File | None = None,
    detector: ObjectDetector | None = None,
    grasp_planner: GraspPlanner | None = None,
    is_success: Standard = lambda objects: True,
    video: bool = True,
) -> Connection:
    """Connects to a simulated or a real robot, and gives its station.

    `robot`, `backend`, `scene`, `seed`, `out`, `rig`, `depth`, `config`, `calibration` and `video`
    mean what the command line's options do. A real robot asks on the terminal before it
    moves. `detector` and `grasp_planner` replace the built-in ones. `is_success` is given the
    objects at the end, as a task's method of that name is.
    """
    if not all(isinstance(number, int) and number >= 0 for number in (seed, rig)):
        raise InputError(f"`seed` and `rig` are whole numbers from 0, not {seed!r} and {rig!r}.")
    if not callable(is_success) or not (grasp_planner is None or callable(grasp_planner)):
        raise InputError("`is_success` and `grasp_planner` are functions.")
    name = None if robot is None else str(robot)
    setup = load_setup(
        _path(config), backend, rig, name, lambda question: input(f"{question} "), depth
    )
    run = script_run(setup, _path(scene), seed)
    examiner, chosen = _examiner(detector), setup.chosen_calibration(_path(calibration))
    folder = new_run_folder(run.request.task, _path(out), OUTPUTS)
    source = grasp_source(grasp_planner) if grasp_planner else template_grasps
    return open_station(run, chosen, examiner, folder, source, is_success, video)


def script_run(setup: Setup, scene: Path | None, seed: int) -> Run:
    """Gives the run of a station that is driven call by call, or raises InputError."""
    request = ScriptRequest(name=setup.settings.tasks.pick_place.object)
    run = Run(setup, request, seed, None if scene is None else read_scene(scene))
    setup.refuse_impossible(run)
    return run


def open_station(
    run: Run, calibration: Calibration, examiner: Examiner, folder: Path,
    source: GraspSource = template_grasps, is_success: Standard = lambda objects: True,
    video: bool = False, view: LiveView | None = None,
) -> Connection:  # fmt: skip
    """Connects for a `script_run`. A real robot's operator is asked before it moves."""
    assert isinstance(run.request, ScriptRequest)
    active = ActiveRun(run, calibration, examiner, folder, (), video, view)
    try:
        station = active.station(Connection, source)
    except BaseException:
        active.close()
        raise
    station.folder, station._active = folder, active
    station._request, station._standard = run.request, is_success
    return station


def keep_watch(station: Connection) -> None:
    """Serves a station's live view between calls. Raises StopPressed if Stop has been pressed."""
    station._active.watch()


def _examiner(detector: ObjectDetector | None) -> Examiner:
    if detector is None:
        return Detector()
    # A subclass of ours may have replaced `detect`, and so goes the way of any other detector.
    return detector if type(detector) is Detector else OwnDetector(detector)


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)
