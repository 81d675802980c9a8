"""Draws small pictures of objects in heaps, with the point of the object that each patch shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.objects.meshes import Mesh
from sim.synthetic.layouts import Shot, table_mesh
from sim.synthetic.randomised import light_randomly
from sim.synthetic.supplies import Item, Random, Supplies, log_uniform
from sim.synthetic.surfaces import Surfaces, trace

_DISTANCE = 0.7  # m from the camera to the middle of a heap.


@dataclass(frozen=True, eq=False)
class Spot:
    """Where a mesh is to appear. Its place and size are shares of the picture's width."""

    mesh: Mesh
    rotation: Array
    """How it is turned for a camera that looks straight at it."""
    centre: Array
    """The middle of its box, from the middle of the picture."""
    extent: float
    """The longer side of its box."""
    nearness: float
    """From -1 to 1: the nearer hides the further."""


@dataclass(frozen=True, eq=False)
class Heap:
    image: Array
    surfaces: Surfaces
    """Its first items are the spots' meshes, in their order."""
    mesh_from_camera: list[Array]
    """For each spot, the 3x4 matrix that takes a point of the scene to the mesh as it was given."""


def draw_heap(rng: Random, supplies: Supplies, spots: Sequence[Spot], side: int) -> Heap:
    """Draws the meshes before a surface that takes their shadows, or before a photograph."""
    width = log_uniform(rng, 0.08, 0.3)  # Of the picture, over the distance.
    shot = Shot(
        Intrinsics.ideal(side, side, side / width),
        Pose.looking_at((_DISTANCE * 0.6, 0, _DISTANCE * 0.8), (0, 0, 0)),
    )
    items, inverses = [], []
    for spot in spots:
        turned = spot.mesh.hull @ spot.rotation.T
        distance = _DISTANCE * (1 - 0.6 * width * spot.nearness)
        scale = spot.extent * width * distance / np.ptp(turned, axis=0)[:2].max()
        ray = np.append(spot.centre * width, 1)
        middle = (turned.min(axis=0) + turned.max(axis=0)) / 2 * scale
        pose = Pose(rotation_between(Z, ray) @ spot.rotation, ray * distance - middle)
        item = Item(spot.mesh.scaled(scale), Z, metal_ends=rng.random() < 0.1)
        items.append(replace(item, world_from_mesh=shot.world_from_camera @ pose))
        inverses.append(pose.inverse().matrix[:3] / scale)
    if rng.random() < 0.6:
        behind = Pose.at(Z * _DISTANCE * (1 + 1.3 * width), (np.pi + rng.normal(0, 0.2), 0, 0))
        surface = table_mesh(0.8 * width, supplies.picture(rng), 2)
        items.append(Item(surface, Z, world_from_mesh=shot.world_from_camera @ behind))
    surfaces = trace(items, shot, supplies.picture(rng))
    return Heap(light_randomly(rng, items, shot, surfaces, supplies.sky(rng)), surfaces, inverses)
