"""A printed board in the simulated room."""

from collections.abc import Callable, Iterator
from contextlib import closing

import cv2
import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Array, Pose
from grasp_app.objects.meshes import Mesh
from grasp_app.settings.layers import Settings
from sim.mujoco.model import World, sheet_mesh
from sim.mujoco.simulation import Simulation
from sim.rig import Rig

_INK, _PAPER = 25, 205
_SHOWINGS = 200


def _print(picture: Array, size: Array) -> Mesh:
    printed = cv2.convertScaleAbs(picture, None, (_PAPER - _INK) / 255, _INK)
    return sheet_mesh(cv2.cvtColor(printed, cv2.COLOR_GRAY2RGB), *size)


def lay_board(picture: Array, size: Array, rig: Rig, settings: Settings, seed: int) -> Mesh:
    """About the middle of the grasping space, as a person would lay it."""
    rng, space = np.random.default_rng([7, seed]), settings.calibration.grasping_space
    x, y = np.mean([space.x, space.y], axis=1) + rng.uniform(-0.025, 0.025, 2) - (0.02, 0)
    pose = Pose.at(
        (x, y, settings.calibration.board_thickness), (0, 0, np.pi / 2 + rng.uniform(-0.25, 0.25))
    )
    return _print(picture, size).moved(rig.base_from_table @ pose)


def shown_to_camera(
    picture: Array,
    size: Array,
    rig: Rig,
    settings: Settings,
    simulate: Callable[[World], Simulation],
) -> Iterator[Frame]:
    """The waist camera's pictures while someone holds the board up here and there."""
    rng, camera = np.random.default_rng(8), rig.cameras["waist"]
    with closing(simulate(World(settings, rig, 0, sheets=[_print(picture, size)]))) as simulation:
        for _ in range(_SHOWINGS):
            ray = camera.lens.rays(rng.uniform(0.25, 0.75, 2) * camera.lens.size)[0]
            held = Pose.at(ray * size.max() * rng.uniform(1.2, 1.8), rng.normal(0, 0.35, 3))
            simulation.move_sheet(0, camera.mount @ held @ Pose.at((0, 0, 0), (np.pi, 0, 0)))
            yield simulation.capture("waist")
