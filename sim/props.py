"""Things that a simulated table can hold, and that the estimator has never been taught."""

from functools import cache

import numpy as np

from grasp_app import kinds
from grasp_app.geometry import Pose
from grasp_app.meshes import Mesh
from grasp_app.objects import find_object, ycb_scan

PROPS = {
    "coffee": ("002_master_chef_can", 0.414),
    "tuna": ("007_tuna_fish_can", 0.171),
    "pudding": ("008_pudding_box", 0.187),
    "gelatin": ("009_gelatin_box", 0.097),
}
"""Each one's YCB name and mass."""


def model_of(name: str, instance: int = 0) -> tuple[Mesh, float]:
    """A prop's or a known object's mesh, in DOPE's axes, and its mass."""
    if name in PROPS:
        return _prop_mesh(name), PROPS[name][1]
    known = find_object(name)
    return kinds.instance(known, instance and kinds.TAUGHT + instance), known.spec.mass


def object_from_own(name: str) -> Pose:
    return Pose() if name in PROPS else find_object(name).object_from_own


@cache
def _prop_mesh(name: str) -> Mesh:
    scan = ycb_scan(PROPS[name][0]).moved(Pose.at((0, 0, 0), (np.pi / 2, 0, 0)))
    turns = [Pose.at((0, 0, 0), (0, angle, 0)) for angle in np.radians(np.arange(90))]
    squared = scan.moved(
        min(turns, key=lambda turn: float(np.ptp(turn.apply(scan.hull), axis=0).prod()))
    )
    return squared.moved(Pose.at(-squared.centre))
