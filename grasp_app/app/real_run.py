"""One run of one task on a real Baxter, with a person to confirm it and to say how it went."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from grasp_app.app import real_robot
from grasp_app.app.backends import Lab
from grasp_app.app.jobs import Job
from grasp_app.app.performance import Performance, result_of
from grasp_app.perception.detector import Detector
from grasp_app.record.events import Event, Listener, Observation
from grasp_app.record.result import Result
from grasp_app.robot.calibration import Calibration


@dataclass(frozen=True)
class RealRun:
    lab: Lab
    job: Job
    seed: int = 0
    dry_run: bool = False
    instructions: str = ""
    """How the operator is to lay the table first."""

    def execute(
        self,
        calibration: Calibration,
        detector: Detector,
        folder: Path | None = None,
        listeners: Sequence[Listener] = (),
    ) -> Result:
        lab = self.lab
        lab.refuse_unmeasured()
        lab.refuse_foreign(calibration)
        moves = self.job.moves_arms and not self.dry_run
        with real_robot.connected(lab) as robot:
            lens = robot.capture("waist").intrinsics
            calibration.refuse_unless_for(lab.backend, lens)
            empty_table = real_robot.empty_table(lab, lens)
            if moves:
                robot.force_frame = real_robot.force_frame(lab, calibration)
                about = f"{self.instructions} The robot is about to run {self.job.task}."
                real_robot.enable(lab, robot, about.strip())

            def publish(event: Event) -> None:
                if isinstance(event, Observation) and event.camera == "waist":
                    camera = calibration.base_from_camera.pose
                    real_robot.publish(robot, camera, event.frame.time, event.estimates)

            show = Performance(
                lab, self.job, self.seed, self.dry_run, calibration, detector, folder,
                [*listeners, publish],
            )  # fmt: skip
            with show.recording({}, []):
                ending = show.perform(robot, empty_table, real_robot.planner_for(robot))
                ended = robot.now()
                robot.close()  # Before anyone is asked to come and look.
                result = result_of(lab, self.seed, self.dry_run, ending, ending.failure)
                if moves:
                    result = replace(result, operator=self._operators_verdict(result))
                return show.conclude(ended, result)

    def _operators_verdict(self, result: Result) -> dict[str, Any] | None:
        try:
            answer = self.lab.ask(f"{result.message} Did it succeed? yes or no, and any note:")
        except KeyboardInterrupt:
            return None
        word, _, note = answer.strip().replace(",", " ", 1).partition(" ")
        verdict = {"yes": True, "y": True, "no": False, "n": False}.get(word.lower().rstrip("."))
        if verdict is None:
            return {"success": None, "note": answer.strip()} if word else None
        return {"success": verdict, "note": note.strip()}
