"""The simulated side of a request: the table that it finds, its people, and how it is judged."""

import logging
from dataclasses import asdict, replace

import numpy as np

from grasp_app.app import requests
from grasp_app.app.requests import Request
from grasp_app.errors import Reason, TaskError
from grasp_app.grasping import layouts
from grasp_app.objects.catalogue import find_object, known_objects
from grasp_app.record.result import Result
from grasp_app.settings.layers import Settings
from sim import default_scenes, odds_and_ends
from sim.judge import Judge, Verdict
from sim.mujoco.model import World, with_person
from sim.mujoco.simulation import Simulation
from sim.person import Role
from sim.person_judge import PersonJudge
from sim.rig import Rig
from sim.scene import Scene, make_bodies
from tasks.machine import Standard

log = logging.getLogger(__name__)


class Scenario:
    def __init__(
        self, request: Request, settings: Settings, rig: Rig, seed: int, scene: Scene | None
    ) -> None:
        """With no scene, it lays the request's default one. Raises InputError if it cannot be."""
        self._request, settings = (
            request,
            _with_bin(request, scene.laid_over(settings) if scene else settings),
        )
        scene = scene or default_scene(request, settings, seed)
        self.scene = scene = default_scenes.with_fitting_fingers(
            scene, _handled(request, scene), settings
        )
        if scene.fingers:
            said = ", ".join(f"{arm} {slots}" for arm, slots in scene.fingers.items())
            log.info("The simulated operator sets the fingers: %s", said)
        settings = scene.laid_over(settings)
        if scene.light:
            settings = settings.overlaid({"simulation": {"seed": {"light": [scene.light] * 2}}})
        bodies = make_bodies(scene, settings, rig.base_from_table, seed)
        world = World(settings, rig, seed, bodies, reach=scene.person.reaches, faults=scene.faults)
        role = _role(request)
        self.world = with_person(world, *role, scene.person) if role else world

    def judge(self, simulation: Simulation) -> Judge:
        """Starts the judge that watches this kind of run."""
        with_people = requests.HandoffRequest | requests.GiveRequest | requests.FollowRequest
        return (PersonJudge if isinstance(self._request, with_people) else Judge)(simulation)

    def judged(self, own: Result, done: Request, judge: Judge, standard: Standard) -> Result:
        """Adds the judge's verdict to the robot's `own`.

        A success does no harm, reaches its goal, and is one by the robot's own account too.
        """
        verdict = Verdict(None) if own.dry_run else verdict_on(done, judge)
        failure, harms = verdict.failure, judge.watch.harms
        if not (failure or own.dry_run or standard(judge.true_objects())):
            failure = TaskError(Reason.MISPLACED, OWN_STANDARD_MISSED)
        failure = harms[0].failure if harms else failure if own.success else None
        return replace(
            own.failed(failure) if failure else own,
            truth=judge.truth(),
            metrics={name: value and round(value, 3) for name, value in verdict.metrics.items()},
            harm=[asdict(harm) for harm in harms],
        )


OWN_STANDARD_MISSED = "The objects did not truly end as its own test of success asks."


def default_scene(request: Request, settings: Settings, seed: int) -> Scene:
    spot = settings.tasks.pick_place.spots[0]
    match request:
        case requests.ClearRequest():
            return odds_and_ends.to_clear(_with_bin(request, settings), request.into, seed)
        case requests.UnknownRequest(near=near):
            return odds_and_ends.one_at(near, seed)
        case requests.PickPlaceRequest(onto=str(onto)):
            return default_scenes.stacking_table(find_object(request.name), find_object(onto), seed)
        case requests.PickPlaceRequest(into=str(into)):
            spot = settings.workcell.bins[into].xy
        case requests.PickPlaceRequest(surface=str(surface)):
            spot = settings.workcell.surfaces[surface].centre[:2]
        case requests.PickPlaceRequest(to=to) if to:
            spot = to.x, to.y
        case requests.PickPlaceRequest(pose=pose) if pose:
            spot = pose.position[:2]
        case requests.HandoffRequest():
            return default_scenes.held_out(settings, seed)
        case requests.GiveRequest() | requests.FollowRequest():
            return default_scenes.alone(find_object(request.name), seed)
        case requests.TidyRequest():
            return default_scenes.messy_table(request.layout, settings, seed)
        case requests.RememberRequest():
            layout = layouts.read_layout(layouts.DEFAULT, settings)
            return default_scenes.messy_table(layout, settings, seed)
    return default_scenes.cluttered_table(request.name, spot, settings, seed)


def _with_bin(request: Request, settings: Settings) -> Settings:
    """Gives a workcell that has no bin a tray to clear the table into, as an operator would."""
    if isinstance(request, requests.ClearRequest) and not settings.workcell.bins:
        return settings.overlaid({"workcell": {"bins": {request.into: odds_and_ends.TRAY}}})
    return settings


def _handled(request: Request, scene: Scene) -> list[str]:
    """Gives the names of the objects that the fingers should be set for."""
    match request:
        case requests.TidyRequest():
            return [home.name for home in request.layout.objects]
        case requests.RememberRequest() | requests.UnknownRequest() | requests.ClearRequest():
            return []
        case requests.ScriptRequest():
            return [entry.name for entry in scene.objects if entry.name in known_objects()]
    return [request.name]


def _role(request: Request) -> tuple[Role, str] | None:
    """Gives what a person does in the run, and with which object."""
    match request:
        case requests.HandoffRequest():
            return "offer", request.name
        case requests.GiveRequest():
            return "take", request.name
        case requests.FollowRequest(saved=None):
            return "lead", request.leader
    return None


def verdict_on(done: Request, judge: Judge) -> Verdict:
    match done, judge:
        case requests.PickPlaceRequest() as asked, _:
            return judge.placement(asked.name, asked.goal)
        case requests.UnknownRequest() as unknown, _:
            return judge.unknown_placement(unknown.near, unknown.goal)
        case requests.ClearRequest() as clear, _:
            return judge.clearance(clear.into)
        case requests.TidyRequest() as tidy, _:
            return judge.tidiness(tidy.layout)
        case requests.ScriptRequest() as script, _:
            return judge.placements([(p.name, p.pose.pose, p.in_bin) for p in script.placements])
        case requests.FollowRequest() as f, PersonJudge() as watcher:
            path = f.saved.pose if f.saved else None
            return watcher.following(f.name, np.array(f.offset), path, f.began, f.duration)
        case _, PersonJudge() as watcher:
            return watcher.handoff()
    return Verdict(None)
