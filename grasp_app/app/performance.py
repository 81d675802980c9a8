"""What a run does on every backend: its stream of events, its task, and its files."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from grasp_app.app.backends import Lab
from grasp_app.app.jobs import Job
from grasp_app.cameras.frames import Frame
from grasp_app.errors import InputError, TaskError
from grasp_app.files.documents import write_json
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planner import Planner
from grasp_app.perception.detector import Detector
from grasp_app.perception.free_space import SilhouetteFinder
from grasp_app.record import log, pictures
from grasp_app.record.events import Event, Listener, Message
from grasp_app.record.reading import Record
from grasp_app.record.recording_robot import RecordingRobot
from grasp_app.record.report import write_report
from grasp_app.record.result import Result, timeline
from grasp_app.robot.calibration import CalibratedRobot, Calibration
from grasp_app.robot.interfaces import WholeRobot
from grasp_app.world.occupancy import Occupancy
from grasp_app.world.workcell import occupiable_space
from tasks.station import Station

OUTPUTS = (
    "result.json",
    "camera.png",
    "video.mp4",
    "path.json",
    "plan.png",
    "report.html",
    log.FILE,
)
_PLAN_POINTS = 20


@contextmanager
def unless_disk_fails(files: str) -> Iterator[None]:
    """A run that has happened gives its verdict, even if a full disk takes none of its files."""
    try:
        yield
    except (OSError, InputError) as error:
        logging.getLogger(__name__).error("Could not write %s: %s", files, error)


@dataclass(frozen=True)
class Ending:
    """How the task itself thinks it went."""

    job: Job
    failure: TaskError | None
    states: list[dict[str, Any]]
    attempts: int


@dataclass
class Performance:
    lab: Lab
    job: Job
    seed: int
    dry_run: bool
    calibration: Calibration
    detector: Detector
    folder: Path | None
    listeners: list[Listener] = field(default_factory=list)
    _transitions: list[tuple[float, dict[str, Any]]] = field(default_factory=list)

    @contextmanager
    def recording(self, scene: dict[str, Any], bodies: Sequence[object]) -> Iterator[None]:
        """The picture and the report follow, from the log."""
        with ExitStack() as stack:
            if self.folder:
                writer = stack.enter_context(closing(log.LogWriter(self.folder / log.FILE)))
                self.listeners.insert(0, writer.note)
            self.emit(Message(0.0, "run", self._header() | {"scene": scene, "bodies": bodies}))
            yield
        if self.folder:
            with unless_disk_fails("camera.png and report.html"):
                record = Record(self.folder)
                pictures.write_first_look(record, self.folder / "camera.png")
                write_report(record, self.folder / "report.html")

    def emit(self, event: Event) -> None:
        if isinstance(event, Message) and event.topic == "transitions":
            self._transitions.append((event.time, event.data))
        for listener in self.listeners:
            listener(event)

    def perform(
        self, robot: WholeRobot, empty_table: Frame, planner: Planner | None = None
    ) -> Ending:
        settings, calibration = self.lab.settings, self.calibration
        arms = CalibratedRobot(RecordingRobot(robot, robot, self.emit), calibration)
        controller = MotionController(
            arms, robot, settings, calibration.table(settings.workcell), planner
        )
        # A dry run stops short of the motion that the operator would be asked about.
        agrees = (lambda question: True) if self.dry_run else self.lab.agrees
        finder = SilhouetteFinder(empty_table, calibration.base_from_camera.pose, controller.table)
        occupancy = Occupancy(occupiable_space(settings.workcell, controller.base_from_table))
        station = Station(
            controller, robot, calibration, self.detector, agrees, self.emit, finder, occupancy,
            may_move=not self.dry_run,
        )  # fmt: skip
        controller.executor.on_plan = lambda arm, trajectory: station.tell(
            "plans",
            arm=arm,
            ticks=len(trajectory),
            waypoints=[
                {"joints": j.round(4).tolist()}
                for j in trajectory[:: len(trajectory) // _PLAN_POINTS + 1]
            ],
        )
        task = self.job.begin(station)
        failure = (task.run(self.job.first_motion) or task.foreseen) if self.dry_run else task.run()
        job = self.job.as_done(task)
        if self.folder:
            with unless_disk_fails("the task's own files"):
                job.save(task, self.folder)
        return Ending(job, failure, timeline(self._transitions, robot.now()), station.closings)

    def conclude(self, time: float, result: Result) -> Result:
        self.emit(Message(time, "result", result.to_json()))
        if self.folder:
            with unless_disk_fails("result.json"):
                write_json(self.folder / "result.json", result.to_json())
        return result

    def _header(self) -> dict[str, Any]:
        return {
            "format_version": log.FORMAT_VERSION,
            "task": self.job.task,
            "backend": self.lab.backend,
            "rig": self.lab.rig_number,
            "seed": self.seed,
            "dry_run": self.dry_run,
            "job": self.job.model_dump(mode="json"),
            "settings": self.lab.settings.model_dump(mode="json"),
            "calibration": self.calibration.model_dump(mode="json"),
            "weights_sha256": self.detector.weights_sha256,
        }


def result_of(
    lab: Lab, seed: int, dry_run: bool, ending: Ending, failure: TaskError | None, **more: Any
) -> Result:
    """`failure` is the last word, which may not be the task's own."""
    return Result(
        task=ending.job.task,
        backend=lab.backend,
        seed=seed,
        rig=lab.rig_number,
        success=failure is None,
        believed=ending.failure is None,
        reason=failure.reason.value if failure else None,
        message=str(failure or ("Planned; nothing moved." if dry_run else "Done.")),
        states=ending.states,
        attempts=ending.attempts,
        dry_run=dry_run,
        job=ending.job.model_dump(mode="json", exclude={"saved"}, exclude_none=True),
        **more,
    )
