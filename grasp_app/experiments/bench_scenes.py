"""The simulated tables that `bench` works on, and its stopwatch."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.app.run import Run
from grasp_app.app.simulated import SimulatedSetup
from grasp_app.cameras.frames import Frame
from grasp_app.motion.controller import MotionController
from grasp_app.perception.detector import Detector
from grasp_app.perception.estimates import Estimate
from sim.mujoco.simulation import Simulation

REPEATS = 4
IN_VIEW = ("cracker", "sugar", "soup", "mustard", "meat")


@dataclass(frozen=True, eq=False)
class BenchScene:
    """The default table of a pick and place, as the waist camera sees it."""

    target: str
    frame: Frame
    next_frame: Frame
    empty_table: Frame
    found: list[Estimate]
    controller: MotionController


def bench_scenes(setup: SimulatedSetup, detector: Detector) -> Iterator[BenchScene]:
    for seed, name in enumerate(IN_VIEW):
        world = setup.scenario(Run(setup, PickPlaceRequest(name=name), seed)).world
        with closing(Simulation(world)) as simulation:
            frame = simulation.capture("waist")
            simulation.sleep(0.1)
            later = replace(simulation.capture("waist"), time=frame.time + 1 / 30)
            empty = simulation.empty_table()
            controller = MotionController(
                simulation, simulation, setup.settings, setup.rig.base_from_table
            )
        yield BenchScene(name, frame, later, empty, detector.examine(frame).estimates, controller)


def median_ms(work: Iterable[Callable[[], object]]) -> float:
    seconds = []
    for one in work:
        began = time.perf_counter()
        one()
        seconds.append(time.perf_counter() - began)
    return round(1000 * float(np.median(seconds[1:])), 2)  # The first pays for warming up.
