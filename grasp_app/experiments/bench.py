"""Speeds, all from one run on the same cores, so that their ratios mean something."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from grasp_app.app.simulated import SimulatedSetup
from grasp_app.cameras.frames import Frame
from grasp_app.experiments.bench_planning import measure_planning
from grasp_app.experiments.bench_scenes import IN_VIEW, REPEATS, bench_scenes, median_ms
from grasp_app.perception.detector import Detector
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.people import find_people
from grasp_app.perception.runtime import has_cuda, thread_count
from grasp_app.perception.things import ThingFinder
from grasp_app.perception.track import Track
from grasp_app.perception.views import Picture
from grasp_app.settings.layers import load_settings
from grasp_app.training.paper_network import PaperNetwork


def measure(weights: Path | None, stages: int) -> dict[str, object]:
    setup = SimulatedSetup(load_settings())
    detector, of_five = Detector(weights=weights), Detector(IN_VIEW, weights)
    scenes = list(bench_scenes(setup, detector))
    frames = [scene.frame for scene in scenes]
    trackings = [
        partial(_track, each, scene.next_frame) for scene in scenes for each in scene.found
    ]
    paper = _paper_network_ms(stages)
    detect, detect_five = (
        median_ms([partial(each.examine, frame) for frame in frames] * REPEATS)
        for each in (detector, of_five)
    )
    with_things = np.median([_things_ratio(detector, frame) for frame in frames * REPEATS])
    track = median_ms(trackings * REPEATS)
    return {
        "paper_network_ms": paper,
        "detect_ms": detect,
        "track_ms": track,
        "detect_speedup": round(5 * paper / detect, 1),
        "track_speedup": round(paper / track, 1),
        **measure_planning(setup, scenes, paper),
        "objects_registered": len(detector.weights_sha256),
        "against_five_registered": round(detect / detect_five, 2),
        "with_things_and_people": round(float(with_things), 2),
        "objects_found": float(np.mean([len(scene.found) for scene in scenes])),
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


def _paper_network_ms(stages: int) -> float:
    torch.set_num_threads(thread_count())
    device = "cuda" if has_cuda() and torch.cuda.is_available() else "cpu"
    network = PaperNetwork(stages).eval().to(device)
    image = torch.rand(1, 3, 480, 640, device=device)
    with torch.inference_mode():
        return median_ms([lambda: network(image)[-1][0].cpu()] * REPEATS)
