"""Tables of things that no network was trained on, to be measured and cleared."""

import colorsys
from collections.abc import Sequence

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Pose, Z
from grasp_app.settings.layers import Settings
from grasp_app.world.workcell import fixed_obstacles
from sim.scene import Scene, SceneObject

TRAY = {"xy": (0.62, 0.27), "size": (0.30, 0.34, 0.03)}
"""This bin is put on a simulated table that is to be cleared, and has none."""
_AREA = (0.5, -0.3), (0.74, 0.3)  # The lowest and highest x and y of a thing.
_APART = 0.03  # m between the circles around any two things, and around one and the workcell.
_TRIES = 400  # Places that are drawn for each thing.
# Scanned packages, and the metres across the circle that each stands in.
_PACKAGES = {"pudding": 0.12, "gelatin": 0.08, "tuna": 0.086}


def one_at(xy: Sequence[float], seed: int) -> Scene:
    return Scene(objects=[_solid(np.random.default_rng([32, seed]), 1, xy)[0]])


def to_clear(settings: Settings, into: str, seed: int) -> Scene:
    """Lays three to six things beside the bin: solids of any colour, and a scanned package."""
    rng, things = np.random.default_rng([33, seed]), list[SceneObject]()
    bin_, height = settings.workcell.bins[into], settings.workcell.table.height
    taken = fixed_obstacles(settings.workcell, Pose.at(Z * height))[2:]
    taken.append(
        Box(into, Pose.at((*bin_.xy, height), Z * np.radians(bin_.yaw_deg)), np.array(bin_.size))
    )
    circles: list[tuple[Sequence[float], float]] = []
    for number in range(1, 4 + seed % 4):
        thing, radius = _package(rng) if number == 2 else _solid(rng, number, (0, 0))
        for xy in rng.uniform(*_AREA, (_TRIES, 2)).round(3).tolist():
            room = Box("", Pose.at((*xy, height)), np.full(3, 2 * (radius + _APART)))
            is_apart = all(
                np.hypot(*np.subtract(xy, at)) > radius + r + _APART for at, r in circles
            )
            if is_apart and all(room.gap_to(box) > 0 for box in taken):
                things.append(thing.model_copy(update={"xy": tuple(xy)}))
                circles.append((xy, radius))
                break
    return Scene(objects=things)


def _package(rng: np.random.Generator) -> tuple[SceneObject, float]:
    """Gives a scanned package, on edge unless it is the can, and the radius that it needs."""
    name, yaw = str(rng.choice(list(_PACKAGES))), round(rng.uniform(-180, 180))
    return SceneObject(name=name, xy=(0, 0), yaw_deg=yaw, lying=name != "tuna"), _PACKAGES[name] / 2


def _solid(rng: np.random.Generator, number: int, xy: Sequence[float]) -> tuple[SceneObject, float]:
    """Gives a box or a cylinder, and the radius that it needs."""
    shape, width = str(rng.choice(["box", "cylinder"])), rng.uniform(0.03, 0.066)
    length = width * rng.uniform(1, 1.7) if shape == "box" else width
    entry = {
        "name": f"{shape} {number}",
        "shape": shape,
        "size": np.round([width, length, rng.uniform(0.03, min(0.13, 2.5 * width))], 3).tolist(),
        "colour": colorsys.hsv_to_rgb(*rng.uniform((0, 0, 0.15), (1, 0.9, 0.95))),
        "xy": tuple(xy),
        "yaw_deg": round(rng.uniform(-180, 180)),
    }
    radius = np.hypot(width, length) / 2 if shape == "box" else width / 2
    return SceneObject.model_validate(entry), float(radius)
