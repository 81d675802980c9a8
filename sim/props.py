"""Things that a simulated table can hold, and that the estimator has never been taught."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from grasp_app.cameras.images import read_image
from grasp_app.errors import InputError
from grasp_app.files import assets
from grasp_app.files.documents import Vector
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import find_object, known_objects, upright, ycb_scan
from grasp_app.objects.meshes import Mesh, split_at_creases
from sim.desk_things import unseen_instance

PROPS = {
    "coffee": ("002_master_chef_can", 0.414),
    "tuna": ("007_tuna_fish_can", 0.171),
    "pudding": ("008_pudding_box", 0.187),
    "gelatin": ("009_gelatin_box", 0.097),
}
"""Each prop's YCB name, and its mass in kilograms."""

Shape = Literal["box", "cylinder", "cone"]
MAX_SIDE = 0.6  # m: the longest side that a thing in a scene file may have.
_SHORTEST_MESH = 0.02  # m. A mesh that reads as shorter is more likely in centimetres or inches.
_UPRIGHT_FROM_Z_UP = upright((0, 0, 0), 0).inverse()


def model_of(name: str, instance: int = 0) -> tuple[Mesh, float]:
    """Gives a prop's or a known object's mesh, in DOPE's axes, and its mass in kilograms."""
    if name in PROPS:
        return _prop_mesh(name), PROPS[name][1]
    known = find_object(name)
    return unseen_instance(known, instance) if instance else known.mesh, known.spec.mass


def object_from_own(name: str) -> Pose:
    """Gives the transform from the frame in which users see a thing to DOPE's axes.

    A thing that the scene file describes keeps that file's axes, with z up.
    """
    if known := known_objects().get(name):
        return known.object_from_own
    return Pose() if name in PROPS else _UPRIGHT_FROM_Z_UP


def table_surface(seed: int) -> Array:
    """Draws an RGB texture for the table's top: a stone or a wood, more or less dark."""
    rng = np.random.default_rng([28, seed])
    surfaces = sorted((assets.OBJECTS.folder() / "surfaces").glob("[sw]*.png"))
    grain = read_image(surfaces[rng.integers(len(surfaces))]) * rng.uniform(0.5, 0.8)
    return np.asarray(grain, np.uint8)


def shape_mesh(shape: Shape, size: Vector) -> Mesh:
    """Makes a solid that fills a box of `size` (metres, z up), and turns it to DOPE's axes."""
    import trimesh  # Slow to import.

    round_one = trimesh.creation.cylinder if shape == "cylinder" else trimesh.creation.cone
    solid = trimesh.creation.box() if shape == "box" else round_one(1, 1)
    solid.vertices = (solid.vertices - solid.bounds.mean(axis=0)) / solid.extents * size
    solid = split_at_creases(solid)
    mesh = Mesh.plain(solid.vertices, solid.faces)
    return replace(mesh, pieces=(mesh.vertices,)).moved(_UPRIGHT_FROM_Z_UP)


def file_mesh(file: Path, size: Vector | None) -> Mesh:
    """Reads a mesh file with z up, and turns it to DOPE's axes.

    It is stretched to `size`. Without one, its numbers are taken as metres or millimetres.
    """
    from grasp_app.objects.modelling.mesh_files import read_model  # trimesh is slow to import.
    from grasp_app.objects.modelling.pieces import convex_pieces

    model = read_model(file)
    mesh = model.mesh.moved(Pose.at(-model.mesh.centre))
    length = model.length / 1000 if model.length > MAX_SIDE else model.length
    if size is None and not _SHORTEST_MESH <= length <= MAX_SIDE:
        raise InputError(
            f"{file} is {model.length:.4g} long, which tells no unit. Give its `size`."
        )
    mesh = mesh.scaled(length if size is None else size / mesh.size).moved(_UPRIGHT_FROM_Z_UP)
    return replace(mesh, pieces=convex_pieces(mesh))


@cache
def _prop_mesh(name: str) -> Mesh:
    scan = ycb_scan(PROPS[name][0]).moved(Pose.at((0, 0, 0), (np.pi / 2, 0, 0)))
    turns = [Pose.at((0, 0, 0), (0, angle, 0)) for angle in np.radians(np.arange(90))]
    squared = scan.moved(
        min(turns, key=lambda turn: float(np.ptp(turn.apply(scan.hull), axis=0).prod()))
    )
    return squared.moved(Pose.at(-squared.centre))
