"""One run of one task in a simulator, under the judge's eye."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from grasp_app.app.backends import Lab
from grasp_app.app.jobs import Job
from grasp_app.app.performance import Ending, Performance, result_of, unless_disk_fails
from grasp_app.errors import Reason
from grasp_app.perception.detector import Detector
from grasp_app.record import pictures
from grasp_app.record.events import Listener
from grasp_app.record.reading import Record
from grasp_app.record.result import Result
from grasp_app.robot.calibration import Calibration
from sim.default_scenes import with_fitting_fingers
from sim.judge import Judge, Verdict
from sim.mujoco import film
from sim.mujoco.model import World, with_person
from sim.scene import Scene, make_bodies
from sim.truth_recorder import TruthRecorder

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
        if scene.light:
            settings = settings.overlaid({"simulation": {"seed": {"light": [scene.light] * 2}}})
        bodies = make_bodies(scene, settings, rig.base_from_table, self.seed)
        world = World(
            settings, rig, self.seed, bodies, reach=scene.person.reaches, faults=scene.faults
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
        with closing(lab.simulate(world)) as simulation:
            footage = film.Film(simulation) if folder and video and not self.dry_run else None
            judge, witness = (
                self.job.judge(simulation),
                TruthRecorder(simulation, calibration, show.emit),
            )
            show.listeners += [simulation.hear, witness.note]
            with show.recording(self._scene.model_dump(mode="json"), bodies):
                witness.tell_poses()
                ending = show.perform(simulation, simulation.empty_table())
                simulation.sleep(LAST_WORD)
                result = show.conclude(simulation.now(), self.judged(ending, judge))
            if folder and footage and result.reason != Reason.STOPPED:
                file = folder / "video.mp4"
                with unless_disk_fails(file.name):
                    pictures.write_video(Record(folder), file, footage.pictures(), film.RATE)
        return result

    def judged(self, ending: Ending, judge: Judge) -> Result:
        """A success does no harm, reaches its goal, and is one by the robot's own account too."""
        verdict, harms = (
            Verdict(None) if self.dry_run else ending.job.verdict(judge),
            judge.watch.harms,
        )
        return result_of(
            self.lab,
            self.seed,
            self.dry_run,
            ending,
            harms[0].failure if harms else ending.failure or verdict.failure,
            truth=judge.truth(),
            metrics={name: value and round(value, 3) for name, value in verdict.metrics.items()},
            harm=[asdict(harm) for harm in harms],
        )
