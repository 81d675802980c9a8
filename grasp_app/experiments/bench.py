"""Speeds, all from one run on the same cores, so that their ratios mean something."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from grasp_app.app.simulated import SimulatedSetup
from grasp_app.cameras.frames import Frame
from grasp_app.cameras.sources import FOLDER_RATE
from grasp_app.experiments.bench_planning import measure_planning
from grasp_app.experiments.bench_scenes import IN_VIEW, REPEATS, BenchScene, bench_scenes, median_ms
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.detector import Detector
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.free_space import SilhouetteFinder
from grasp_app.perception.people import find_people
from grasp_app.perception.refiner import COARSE, FINE, MIDDLE, SEARCH, refine
from grasp_app.perception.runtime import has_cuda, thread_count
from grasp_app.perception.things import ThingFinder
from grasp_app.perception.track import Track
from grasp_app.perception.tracker import Tracker
from grasp_app.perception.view_search import ViewSearch
from grasp_app.perception.views import Picture
from grasp_app.settings.layers import load_settings
from grasp_app.training.paper_network import PaperNetwork

_VIDEO_FRAMES, _HIDDEN_FRAMES = 150, range(70, 85)


def measure(weights: Path | None, stages: int, one_arm: str) -> dict[str, object]:
    """Times all on the default robot, but compares the planners on the robot named `one_arm`."""
    setup = SimulatedSetup(load_settings())
    detector, of_five = Detector(weights=weights), Detector(IN_VIEW, weights)
    scenes = list(bench_scenes(setup, detector))
    frames = [scene.frame for scene in scenes]
    sightings = [(each, scene.next_frame) for scene in scenes for each in scene.found] * REPEATS
    paper = _paper_network_ms(stages)
    detect, detect_five = (
        median_ms([partial(each.examine, frame) for frame in frames] * REPEATS)
        for each in (detector, of_five)
    )
    with_things = np.median([_things_ratio(detector, frame) for frame in frames * REPEATS])
    track, track_unsteady, refinement = (
        median_ms(partial(work, *each) for each in sightings)
        for work in (_track, partial(_track, is_steady=False), _refine)
    )
    return {
        "paper_network_ms": paper,
        "detect_ms": detect,
        "track_ms": track,
        "track_unsteady_ms": track_unsteady,
        "track_worst_ms": _longest_wait_ms(detector, scenes[0]),
        "refine_ms": refinement,
        "person_ms": median_ms(partial(find_people, frame) for frame in frames * REPEATS),
        "silhouettes_ms": median_ms([_sorting(setup, scene) for scene in scenes] * REPEATS),
        "detect_speedup": round(5 * paper / detect, 1),
        "track_speedup": round(paper / track, 1),
        **measure_planning(setup, scenes, paper, load_settings(robot=one_arm)),
        "objects_registered": len(detector.weights_sha256),
        "against_five_registered": round(detect / detect_five, 2),
        "with_added_objects": round(_by_stored_views_ms(frames) / detect, 2),
        "with_things_and_people": round(float(with_things), 2),
        "objects_found": float(np.mean([len(scene.found) for scene in scenes])),
        "stages": stages,
        "threads": thread_count(),
        "device": "cuda" if has_cuda() else "cpu",
    }


def _by_stored_views_ms(frames: list[Frame]) -> float:
    """Times finding the same five objects as if they had been added, and so had no heads."""
    with ThreadPoolExecutor(thread_count()) as pool:
        search = ViewSearch([find_object(name) for name in IN_VIEW], pool)
        return median_ms(partial(search.verdicts, Picture(frame)) for frame in frames * REPEATS)


def _things_ratio(detector: Detector, frame: Frame) -> float:
    """Times finding objects, people and things in one frame, over the objects alone. It takes the
    slowest way, with no picture of the empty table."""
    began, picture = time.perf_counter(), Picture(frame)
    objects = detector.examine(picture).estimates
    alone = time.perf_counter() - began
    ThingFinder().find(picture, objects, find_people(picture))
    return (time.perf_counter() - began) / alone


def _track(estimate: Estimate, frame: Frame, is_steady: bool = True) -> None:
    replace(Track.start(estimate), is_steady=is_steady).follow(Picture(frame))


def _refine(estimate: Estimate, frame: Frame) -> None:
    refine(Picture(frame), estimate.known, estimate.pose, (SEARCH, COARSE, MIDDLE, FINE))


def _longest_wait_ms(detector: Detector, scene: BenchScene) -> float:
    """Plays a video at a camera's rate, with the left half blacked out for a while, so that the
    detector has to find objects again. The first frame has to wait for it, and does not count."""
    tracker, waits = Tracker(detector), []
    tracker.update(replace(scene.frame, time=0.0))
    began = time.perf_counter()
    for number in range(1, _VIDEO_FRAMES):
        frame = scene.next_frame if number % 2 else scene.frame
        image = frame.image.copy()
        if number in _HIDDEN_FRAMES:
            image[:, : image.shape[1] // 2] = 0
        due = began + number / FOLDER_RATE
        time.sleep(max(due - time.perf_counter(), 0))
        tracker.update(replace(frame, image=image, time=number / FOLDER_RATE))
        waits.append(time.perf_counter() - due)
    return round(1000 * max(waits), 1)


def _sorting(setup: SimulatedSetup, scene: BenchScene) -> Callable[[], object]:
    """Gives the work of sorting a fresh picture's pixels into bare table and things."""
    mount = setup.rig.cameras["waist"].mount
    finder = SilhouetteFinder(scene.empty_table, mount, scene.controller.world.table)
    known = [each.moved(mount) for each in scene.found]
    return partial(finder.find, "waist", scene.frame, mount, known, [], [])


def _paper_network_ms(stages: int) -> float:
    torch.set_num_threads(thread_count())
    device = "cuda" if has_cuda() and torch.cuda.is_available() else "cpu"
    network = PaperNetwork(stages).eval().to(device)
    image = torch.rand(1, 3, 480, 640, device=device)
    with torch.inference_mode():
        return median_ms([lambda: network(image)[-1][0].cpu()] * REPEATS)
