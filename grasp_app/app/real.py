"""A real robot, with a person beside it who allows each run and says how it went."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from calibration.board import Board
from grasp_app.app.camera import with_any_lens
from grasp_app.app.requests import ClearRequest, Request
from grasp_app.app.setups import Setup
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import read_image, write_image
from grasp_app.drivers.interface import Checks, Driver, Operator, Purpose, RealRobot
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.files.folders import data_folder
from grasp_app.geometry import Pose
from grasp_app.grasping.goals import into_bin
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planner import Planner
from grasp_app.record.events import Event, Listener, Observation
from grasp_app.record.result import Result
from grasp_app.robot.calibration import Calibration, read_calibration
from grasp_app.robot.interfaces import WholeRobot
from grasp_app.settings.layers import Settings
from sim.scene import Scene
from tasks.machine import Standard

if TYPE_CHECKING:
    from grasp_app.app.run import Run

log = logging.getLogger(__name__)

_MEASURED = (("table", "height"), ("table", "x"), ("table", "y"), ("camera", "position"))
_STOWING_SPEED = 0.1  # m/s: the robot has not yet looked at its table.


class RealSetup(Setup):
    rig_number = 0
    needs_an_operator = True

    def __init__(
        self, backend: str, driver: Driver, operator: Operator, own_settings: dict[str, Any]
    ) -> None:
        """`own_settings` are what the user's file holds, which must describe their workcell."""
        self.backend, self.settings, self.serial = backend, driver.settings, driver.serial
        self._driver, self._operator = driver, operator
        workcell = own_settings.get("workcell") or {}
        self._unmeasured = [f"{a}.{b}" for a, b in _MEASURED if b not in (workcell.get(a) or {})]

    def agrees(self, question: str) -> bool:
        return self._operator.agrees(question)

    @contextmanager
    def connected(self, purpose: Purpose = "motion") -> Iterator[RealRobot]:
        """Gives the robot, which cannot move yet."""
        with closing(self._driver.open()) as robot:
            for link in robot.links(purpose).values():
                link()
            yield robot

    def lay_table(self, run: Run, scene: Scene) -> Run:
        self._refuse_unmeasured()
        places = "".join(f"\n  {entry.in_words()}" for entry in scene.objects)
        whim = f"\n  (then the person {scene.person.whim})" if scene.person.whim else ""
        told = f"{run.instructions} Lay the table so:{places or ' empty.'}{whim}\n"
        return replace(run, instructions=told)

    def refuse_impossible(self, run: Run) -> None:
        if run.scene:
            raise InputError("A scene is for a simulator, not for a real robot.")
        self._refuse_unmeasured()
        if isinstance(run.request, ClearRequest):  # Only a simulator brings its own tray.
            into_bin(self.settings.workcell, run.request.into)

    @contextmanager
    def environment(
        self, run: Run, calibration: Calibration, emit: Listener, video: bool
    ) -> Iterator[_Environment]:
        self.refuse_impossible(run)
        self.refuse_foreign(calibration)
        moves = run.request.moves_arms and not run.dry_run
        with self.connected() as robot:
            empty_table = self._empty_table(robot, calibration)
            if moves:
                robot.use(calibration)
                about = f"{run.instructions} The robot is about to run {run.request.task}."
                self._enable(robot, about.strip())
            camera, operator = calibration.base_from_camera.pose, self._operator
            yield _Environment(
                robot, self.settings, empty_table, camera, operator if moves else None
            )

    @contextmanager
    def before_board(self, seed: int) -> Iterator[tuple[RealRobot, Planner | None]]:
        self._refuse_unmeasured()
        with self.connected() as robot:
            self._enable(robot, "The board must lie flat on an otherwise empty table.")
            yield robot, robot.planner

    @property
    def calibration_file(self) -> Path:
        return data_folder() / "calibrations" / f"{self.backend}-{self.serial}.yaml"

    def default_calibration(self) -> Calibration:
        if not self.calibration_file.is_file():
            raise InputError(
                f"This robot has no calibration. Run `calibrate --backend {self.backend}`."
            )
        return read_calibration(self.calibration_file)

    def refuse_foreign(self, calibration: Calibration) -> None:
        calibration.refuse_other_robot(self.settings.robot)
        calibration.refuse_unless_for(self.backend, None)
        if calibration.robot != self.serial:
            raise InputError(
                f"The calibration is for {calibration.robot or 'no robot in particular'}, not "
                f"{self.serial}. Run `calibrate`, or `calibrate check` on an imported one."
            )

    def measure_more(self, robot: WholeRobot) -> dict[str, Any]:
        return cast("RealRobot", robot).measure()

    def after_calibrating(self, calibration: Calibration, passed: bool) -> dict[str, Any]:
        if not passed or self.settings.workcell.has_depth:
            return {}
        if self.agrees(
            "Take the board away. Is the table empty, with nobody in the camera's view?"
        ):
            return {"empty_table": str(self._photograph_empty_table())}
        log.warning("No task will move until `camera --empty-table` has been run.")
        return {"empty_table": None}

    def checks(self, stack: ExitStack, calibration_file: Path | None) -> Checks:
        robot = stack.enter_context(closing(self._driver.open()))

        def calibration() -> str:
            self._empty_table(robot, chosen := self.chosen_calibration(calibration_file))
            robot.use(chosen)
            return chosen.accuracy

        last: Checks = {"workcell": self._refuse_unmeasured, "calibration": calibration}
        return robot.inspections() | last

    def waist_frames(self, lens: Intrinsics | None, shown: Board | None) -> Iterator[Frame]:
        with self.connected("aiming") as robot:
            yield from (with_any_lens(image, lens) for image in robot.raw_pictures())

    def photograph_empty_table(self) -> Path:
        if not self.agrees("Is the table empty, with nobody and no arm in the camera's view?"):
            raise InputError("Clear the table first.")
        return self._photograph_empty_table()

    @property
    def empty_table_file(self) -> Path:
        return data_folder() / "empty_tables" / f"{self.serial}.png"

    def _photograph_empty_table(self) -> Path:
        with self.connected("pictures") as robot:
            write_image(self.empty_table_file, robot.capture("waist").image)
        return self.empty_table_file

    def _empty_table(self, robot: RealRobot, calibration: Calibration) -> Frame | None:
        """Gives the stored picture, once it and the calibration are found to fit the camera. With
        depth, none is needed."""
        file, lens = self.empty_table_file, robot.capture("waist").intrinsics
        calibration.refuse_unless_for(self.backend, lens)
        if self.settings.workcell.has_depth:
            return None
        if not file.is_file():
            raise InputError(
                "The robot cannot see unknown things without a picture of the empty table. Run "
                "`calibrate`, or `camera --empty-table`."
            )
        if (image := read_image(file)).shape[1::-1] != lens.size:
            raise InputError(f"{file} is from another camera. Run `camera --empty-table` again.")
        return Frame(image, lens)

    def _refuse_unmeasured(self) -> None:
        if self._unmeasured:
            raise InputError(
                "A real robot needs your own workcell. Measure it, and give a file with --config "
                f"that has `workcell.{'`, `workcell.'.join(self._unmeasured)}`."
            )

    def _enable(self, robot: RealRobot, what: str) -> None:
        """Enables the robot with the operator's word, and takes the arms slowly to `ready`."""
        for name in self.settings.robot.arms:
            if robot.state(name).gripping:
                raise InputError(
                    f"The {name} gripper holds something, and would drop it. Take hold of it, and "
                    f"open the gripper: {self._driver.how_to_open_a_gripper}."
                )
        if not self.agrees(f"{what} Is everyone clear of the arms, and the e-stop in your hand?"):
            raise TaskError(Reason.STOPPED, "The operator did not confirm, so nothing moved.")
        robot.enable()
        table = Pose.at((0, 0, self.settings.workcell.table.height))
        controller = MotionController(robot, robot, self.settings, table, robot.planner)
        for arm in controller.arms.values():
            if not controller.is_parked(arm):
                controller.world.declare_clear(robot.now())
                scene = controller.scene(arm).adding(controller.world.low_space)
                if not scene.is_free(controller.joints(arm)):
                    raise TaskError(
                        Reason.NO_PLAN,
                        f"Where it is, {scene.nearest(controller.joints(arm))}. Guide it clear by "
                        "hand, and start again.",
                    )
                controller.travel(scene, arm.ready, _STOWING_SPEED)
            controller.executor.set_gripper(arm.name, 1.0)
        robot.restart_clock()


@dataclass
class _Environment:
    robot: RealRobot
    settings: Settings
    empty_table: Frame | None
    base_from_camera: Pose
    operator: Operator | None
    """They are asked for their verdict, if the arms were to move."""
    description: dict[str, Any] = field(default_factory=lambda: {"scene": {}, "bodies": []})

    @property
    def planner(self) -> Planner | None:
        return self.robot.planner

    def begin(self) -> None:
        pass

    def hear(self, event: Event) -> None:
        if isinstance(event, Observation) and event.camera == "waist":
            self.robot.publish(self.base_from_camera, event.frame.time, event.estimates)

    def conclude(self, own: Result, done: Request, standard: Standard) -> tuple[float, Result]:
        ended = self.robot.now()
        self.robot.close()  # Before anyone is asked to come and look.
        return ended, replace(own, operator=_verdict(self.operator, own) if self.operator else None)

    def write_files(self, folder: Path, result: Result) -> None:
        pass


def _verdict(operator: Operator, result: Result) -> dict[str, Any] | None:
    try:
        answer = operator.ask(f"{result.message} Did it succeed? yes or no, and any note:")
    except KeyboardInterrupt:
        return None
    word, _, note = answer.strip().replace(",", " ", 1).partition(" ")
    verdict = {"yes": True, "y": True, "no": False, "n": False}.get(word.lower().rstrip("."))
    if verdict is None:
        return {"success": None, "note": answer.strip()} if word else None
    return {"success": verdict, "note": note.strip()}
