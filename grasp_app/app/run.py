"""One run on any backend: its stream of events, its station, its result and its files."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from grasp_app.app import own_task
from grasp_app.app.requests import Request
from grasp_app.app.setups import Setup
from grasp_app.app.watching import Watching
from grasp_app.errors import InputError, TaskError
from grasp_app.files.documents import write_json
from grasp_app.geometry import Array
from grasp_app.grasping.templates import GraspSource, template_grasps
from grasp_app.motion.controller import MotionController
from grasp_app.perception.plug_in import Examiner
from grasp_app.record import log, pictures
from grasp_app.record.events import Event, Listener, Message
from grasp_app.record.live import LiveView
from grasp_app.record.reading import Record
from grasp_app.record.recording_robot import RecordingRobot
from grasp_app.record.report import write_report
from grasp_app.record.result import Result, timeline
from grasp_app.record.world_recorder import WorldRecorder
from grasp_app.robot.calibration import CalibratedRobot, Calibration
from sim.scene import Scene
from tasks.machine import Standard, Task
from tasks.session import Session

S = TypeVar("S", bound=Session)

OUTPUTS = (
    "result.json", "camera.png", "video.mp4", "path.json", "plan.png", "report.html", log.FILE,
)  # fmt: skip
_PLAN_POINTS = 20  # Waypoints of each motion that are logged: enough to draw it.


@dataclass(frozen=True)
class Run:
    """All that says what is to happen. It can be sent to another process."""

    setup: Setup
    request: Request
    seed: int = 0
    scene: Scene | None = None
    """A simulator lays this table, or else the request's default one."""
    dry_run: bool = False
    instructions: str = ""
    """An operator is asked to lay the table like this first."""
    task_file: Path | None = None
    """A user's task carries out the request, in place of the built-in one."""

    def execute(
        self, calibration: Calibration, detector: Examiner,
        folder: Path | None = None, listeners: Sequence[Listener] = (), video: bool = False,
        view: LiveView | None = None,
    ) -> Result:  # fmt: skip
        """Runs the request's task to its end."""
        active = ActiveRun(self, calibration, detector, folder, listeners, video, view)
        with closing(active):
            station = active.station(Session)
            task = self._begin(station)
            if self.dry_run:
                failure = task.run(self.request.first_motion) or task.foreseen
            else:
                failure = task.run()
            done = self.request if self.task_file else self.request.as_done(task)
            if folder:
                with unless_disk_fails("the task's own files"):
                    done.save(task, folder)
            return active.finish(station, done, failure, task.is_success)

    def _begin(self, station: Session) -> Task:
        if not self.task_file:
            return self.request.begin(station)
        offered = {key: getattr(self.request, key, None) for key in ("goal", "near", "upright")}
        return own_task.begin(self.task_file, station, self.request.name, **offered)


class ActiveRun:
    """A run from the moment that its robot is ready until its files are written."""

    def __init__(
        self, run: Run, calibration: Calibration, detector: Examiner,
        folder: Path | None, listeners: Sequence[Listener], video: bool, view: LiveView | None,
    ) -> None:  # fmt: skip
        self._run, self._calibration, self._detector = run, calibration, detector
        self._folder, self._listeners = folder, list(listeners)
        self._transitions: list[tuple[float, dict[str, Any]]] = []
        with ExitStack() as stack:
            opening = run.setup.environment(run, calibration, self.emit, video and bool(folder))
            self._environment = stack.enter_context(opening)
            self._listeners.append(self._environment.hear)
            self._log = stack.enter_context(ExitStack())
            if folder:
                writer = self._log.enter_context(closing(log.LogWriter(folder / log.FILE)))
                self._listeners.insert(0, writer.note)
            self._watching: Watching | None = None
            if view:
                view.folder, cameras = folder, ["waist", *self._environment.settings.robot.arms]
                watching = Watching(view, self._environment.robot, cameras)
                self._watching = stack.enter_context(closing(watching))
                self._listeners.append(view.note)
                stack.callback(view.end_run)
            self.emit(Message(0.0, "run", self._header()))
            self._environment.begin()
            self.close = stack.pop_all().close

    def emit(self, event: Event) -> None:
        if isinstance(event, Message) and event.topic == "transitions":
            self._transitions.append((event.time, event.data))
        for listener in self._listeners:
            listener(event)

    def watch(self) -> None:
        """Publishes what the robot now believes, and serves any live view. Raises StopPressed
        once Stop has been pressed there."""
        self._beliefs.tick()
        if self._watching:
            self._watching.tick()

    def station(self, kind: Callable[..., S], grasp_source: GraspSource = template_grasps) -> S:
        """Wires the robot, the world state and the detector together."""
        run, environment, calibration = self._run, self._environment, self._calibration
        robot, settings = environment.robot, environment.settings
        recorded = RecordingRobot(robot, robot, settings.robot.arms, self.emit)
        table = calibration.table(settings.workcell)
        controller = MotionController(
            CalibratedRobot(recorded, calibration), robot, settings, table, environment.planner
        )
        controller.executor.on_plan = self._note_plan
        self._beliefs = WorldRecorder(controller.world, robot, self.emit)
        controller.executor.watchers.append(self.watch)
        # A dry run stops short of the motion that the operator would be asked about.
        agrees = (lambda question: True) if run.dry_run else run.setup.agrees
        parts = controller, robot, calibration, self._detector, environment.empty_table
        return kind(*parts, agrees, self.emit, grasp_source, may_move=not run.dry_run)

    def finish(
        self, station: Session, done: Request, failure: TaskError | None, standard: Standard
    ) -> Result:
        """Has the run judged, and writes its files. `failure` is the robot's own account."""
        run, folder = self._run, self._folder
        self._beliefs.tick()
        own = Result(
            task=done.task,
            robot=station.settings.robot.name,
            backend=run.setup.backend,
            seed=run.seed,
            rig=run.setup.rig_number,
            believed=failure is None,
            message="Planned; nothing moved." if run.dry_run else "Done.",
            states=timeline(self._transitions, station.now()),
            attempts=station.closings,
            dry_run=run.dry_run,
            job=done.model_dump(mode="json", exclude={"saved"}, exclude_none=True),
        )
        own = own.failed(failure) if failure else own
        time, result = self._environment.conclude(own, done, standard)
        self.emit(Message(time, "result", result.to_json()))
        self._log.close()
        if folder:
            with unless_disk_fails("result.json"):
                write_json(folder / "result.json", result.to_json())
            with unless_disk_fails("video.mp4"):
                self._environment.write_files(folder, result)
            with unless_disk_fails("camera.png and report.html"):  # Last, to link to the others.
                record = Record(folder)
                pictures.write_first_look(record, folder / "camera.png")
                write_report(record, folder / "report.html")
        return result

    def _note_plan(self, arm: str, trajectory: Array) -> None:
        rows = trajectory[:: len(trajectory) // _PLAN_POINTS + 1]
        waypoints = [{"joints": joints.round(4).tolist()} for joints in rows]
        about = {"arm": arm, "ticks": len(trajectory), "waypoints": waypoints}
        self.emit(Message(self._environment.robot.now(), "plans", about))

    def _header(self) -> dict[str, Any]:
        run = self._run
        return {
            "format_version": log.FORMAT_VERSION,
            "started": datetime.now().astimezone().isoformat(timespec="seconds"),
            "task": run.request.task,
            "backend": run.setup.backend,
            "rig": run.setup.rig_number,
            "seed": run.seed,
            "dry_run": run.dry_run,
            "job": run.request.model_dump(mode="json"),
            "settings": self._environment.settings.model_dump(mode="json"),
            "calibration": self._calibration.model_dump(mode="json"),
            "weights_sha256": self._detector.weights_sha256,
            **({"task_file": str(run.task_file)} if run.task_file else {}),
        } | self._environment.description


@contextmanager
def unless_disk_fails(files: str) -> Iterator[None]:
    """Logs a failure to write, so that a run that has happened still gives its verdict."""
    try:
        yield
    except (OSError, InputError) as error:
        logging.getLogger(__name__).error("Could not write %s: %s", files, error)
