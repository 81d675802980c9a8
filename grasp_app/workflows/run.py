"""One run of one task in a simulator, under the judge's eye."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from grasp_app.errors import Reason, TaskError
from grasp_app.perception.detector import Detector
from grasp_app.record import pictures
from grasp_app.record.events import Event, Listener, Message
from grasp_app.record.reading import Record
from grasp_app.record.result import Result
from grasp_app.robot.calibration import Calibration
from grasp_app.workflows.backends import Lab
from grasp_app.workflows.jobs import Job
from grasp_app.workflows.performance import Ending, Performance, result_of
from sim.default_scenes import with_fitting_fingers
from sim.judge import Judge, Verdict
from sim.mujoco import film
from sim.mujoco.model import World, with_person
from sim.mujoco.simulation import Simulation
from sim.scene import Scene, make_bodies
from sim.witness import Witness

LAST_WORD = 0.5
"""Seconds for things to come to rest before the judge looks."""


@dataclass(frozen=True)
class Run:
    lab: Lab
    job: Job
    seed: int = 0
    scene: Scene | None = None
    """None for the job's default."""
    dry_run: bool = False

    @cached_property
    def _scene(self) -> Scene:
        scene = self.scene or self.job.default_scene(self.lab.settings, self.seed)
        return with_fitting_fingers(scene, self.job.handled, self.lab.settings)

    @cached_property
    def world(self) -> World:
        """Raises InputError for a scene that cannot be."""
        rig, scene = self.lab.rig, self._scene
        settings = self.lab.settings.overlaid({"robot": {"fingers": scene.fingers}})
        world = World(
            settings, rig, self.seed, make_bodies(scene, settings, rig.base_from_table, self.seed)
        )
        role = self.job.role()
        return with_person(world, *role, scene.person) if role else world

    def execute(
        self, calibration: Calibration, detector: Detector,
        folder: Path | None = None, listeners: Sequence[Listener] = (), video: bool = False,
    ) -> Result:  # fmt: skip
        world, lab = self.world, replace(self.lab, settings=self.world.settings)
        show = Performance(
            lab, self.job, self.seed, self.dry_run, calibration, detector, folder, [*listeners]
        )
        bodies = [{"name": body.name, "size": body.mesh.size.tolist()} for body in world.bodies]
        with closing(lab.simulate(world, shadows=world.person is None)) as simulation:
            footage = film.Film(simulation) if folder and video and not self.dry_run else None
            judge, witness = self.job.judge(simulation), Witness(simulation, calibration, show.emit)

            def prompt(event: Event) -> None:
                if isinstance(event, Message) and event.topic == "transitions":
                    self.cue(simulation, event.data["state"])

            show.listeners += [prompt, witness.note]
            with show.recording(self._scene.model_dump(mode="json"), bodies):
                witness.tell_poses()
                ending = show.perform(simulation, simulation.empty_table())
                simulation.sleep(LAST_WORD)
                result = show.conclude(simulation.now(), self.judged(ending, judge))
            if folder and footage and result.reason != Reason.STOPPED:
                file = folder / "video.mp4"
                pictures.write_video(Record(folder), file, footage.pictures(), film.RATE)
        return result

    def cue(self, simulation: Simulation, state: str) -> None:
        if simulation.actor and state in self.job.cues:
            simulation.actor.cue(self.job.cues[state])

    def judged(self, ending: Ending, judge: Judge) -> Result:
        job, own = ending.job, ending.failure
        verdict = Verdict(own) if self.dry_run else job.verdict(judge)
        failure = _cause(own, verdict.failure if job.is_judged else verdict.failure or own)
        metrics = {name: round(value, 3) for name, value in verdict.metrics.items()}
        return result_of(
            self.lab, self.seed, self.dry_run, ending, failure, truth=judge.truth(), metrics=metrics
        )


def _cause(own: TaskError | None, judged: TaskError | None) -> TaskError | None:
    """The judge decides whether it failed.

    The robot usually knows better why, unless it did harm.
    """
    if own and own.reason is Reason.STOPPED:
        return own
    return own if judged and own and judged.reason is not Reason.COLLISION else judged
