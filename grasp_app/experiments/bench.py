"""Speeds, all from one run on the same cores, so that their ratios mean something."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.app.run import Run
from grasp_app.app.simulated import SimulatedSetup
from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Pose
from grasp_app.grasping.goals import OnTable
from grasp_app.grasping.placements import on_table
from grasp_app.grasping.transfers import plan_transfer
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planner import BuiltInPlanner
from grasp_app.motion.timing import Limits, time_corners
from grasp_app.perception.detector import Detector
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.people import find_people
from grasp_app.perception.runtime import has_cuda, thread_count
from grasp_app.perception.things import ThingFinder
from grasp_app.perception.tracker import Track
from grasp_app.perception.views import Picture
from grasp_app.settings.layers import load_settings
from grasp_app.training.paper_network import PaperNetwork
from sim.mujoco.simulation import Simulation

Work = Callable[[], object]
_REPEATS = 4
_IN_VIEW = ("cracker", "sugar", "soup", "mustard", "meat")


def measure(weights: Path | None, stages: int) -> dict[str, object]:
    setup = SimulatedSetup(load_settings())
    detector, of_five = Detector(weights=weights), Detector(_IN_VIEW, weights)
    frames = []
    trackings: list[Work] = []
    plans: list[Work] = []
    counts = []
    for seed, name in enumerate(_IN_VIEW):
        with closing(
            Simulation(setup.scenario(Run(setup, PickPlaceRequest(name=name), seed)).world)
        ) as simulation:
            frame = simulation.capture("waist")
            simulation.sleep(0.1)
            later = replace(simulation.capture("waist"), time=frame.time + 1 / 30)
            controller = MotionController(
                simulation, simulation, setup.settings, setup.rig.base_from_table
            )
        found = detector.examine(frame).estimates
        counts.append(len(found))
        frames.append(frame)
        trackings += [partial(_track, estimate, later) for estimate in found]
        plans.append(partial(_plan, controller, name, found, setup.rig.cameras["waist"].mount))
    paper = _paper_network_ms(stages)
    detect, detect_five = (
        _median_ms([partial(each.examine, frame) for frame in frames] * _REPEATS)
        for each in (detector, of_five)
    )
    with_things = np.median([_things_ratio(detector, frame) for frame in frames * _REPEATS])
    track, plan = (_median_ms(work * _REPEATS) for work in (trackings, plans))
    return {
        "paper_network_ms": paper,
        "detect_ms": detect,
        "track_ms": track,
        "plan_ms": plan,
        "detect_speedup": round(5 * paper / detect, 1),
        "track_speedup": round(paper / track, 1),
        "objects_registered": len(detector.weights_sha256),
        "against_five_registered": round(detect / detect_five, 2),
        "with_things_and_people": round(float(with_things), 2),
        "objects_found": float(np.mean(counts)),
        "stages": stages,
        "threads": thread_count(),
        "device": "cuda" if has_cuda() else "cpu",
    }


def _things_ratio(detector: Detector, frame: Frame) -> float:
    """Times finding objects, people and things in one frame, over the objects alone. It takes the
    slowest way, with no picture of the empty table."""
    began, picture = time.perf_counter(), Picture(frame)
    objects = detector.examine(picture).estimates
    alone = time.perf_counter() - began
    ThingFinder().find(picture, objects, find_people(picture))
    return (time.perf_counter() - began) / alone


def _track(estimate: Estimate, frame: Frame) -> None:
    Track.start(estimate).follow(Picture(frame))


def _plan(
    controller: MotionController, name: str, found: list[Estimate], base_from_camera: Pose
) -> None:
    """Plans the grasp, the placement, and the timed paths to both."""
    things = [estimate.moved(base_from_camera) for estimate in found]
    target = next(thing for thing in things if thing.name == name)
    goal = on_table(
        OnTable(*controller.settings.tasks.pick_place.spots[0], 0.0),
        target.known,
        target.pose,
        controller.world.base_from_table,
    )
    others = [thing for thing in things if thing is not target]
    scenes = {arm: controller.scene(arm, others) for arm in controller.arms.values()}
    transfer = plan_transfer(target, [goal], list(scenes.values()), controller.world.low_space)
    assert transfer.place
    arm = transfer.candidate.arm
    for start, end in (
        (arm.ready, transfer.pick.empty_above),
        (transfer.pick.loaded_above, transfer.place.loaded_above),
    ):
        path = BuiltInPlanner().plan(scenes[arm].adding(controller.world.low_space), start, end)
        time_corners(arm.kinematics, path, Limits.of(arm.kinematics, controller.settings.motion))


def _paper_network_ms(stages: int) -> float:
    torch.set_num_threads(thread_count())
    device = "cuda" if has_cuda() and torch.cuda.is_available() else "cpu"
    network = PaperNetwork(stages).eval().to(device)
    image = torch.rand(1, 3, 480, 640, device=device)
    with torch.inference_mode():
        return _median_ms([lambda: network(image)[-1][0].cpu()] * _REPEATS)


def _median_ms(work: Iterable[Work]) -> float:
    seconds = []
    for one in work:
        began = time.perf_counter()
        one()
        seconds.append(time.perf_counter() - began)
    return round(1000 * float(np.median(seconds[1:])), 2)  # The first pays for warming up.
