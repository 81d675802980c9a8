"""Numbered instances of the mug, the mouse and the stapler, and their paint."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject, flat_footed
from grasp_app.objects.kind_shapes import Design, shape
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.parts import BODY_SHARE

FIRST, TAUGHT = 300_000, 1_000_000
"""Training draws the instances between these two numbers, so those above are unseen. A data set
stores only the number, so a change to the shapes needs a new range."""
_STRETCHED = 0.08  # The share of the taught instances that are the built-in one, stretched.
Random = np.random.Generator


@lru_cache(64)
def instance(known: KnownObject, number: int) -> Mesh:
    """Gives the mesh of one instance of a kind, in the object's frame. Zero is the built-in one."""
    if not number:
        return known.mesh
    if number < FIRST:
        raise InputError(
            f"These pictures show a {known.name} that an earlier version made up, and whose shape "
            "is no longer known. Run `generate` again."
        )
    rng = np.random.default_rng([19, known.spec.bop_id, number])
    if number < TAUGHT and rng.random() < _STRETCHED:
        return known.mesh.scaled(np.exp(rng.normal(0, 0.06) + rng.normal(0, 0.06, 3)))
    mesh = shape(known.name, Design(rng)).moved(Pose(known.object_from_scan.rotation))
    return replace(mesh, pieces=mesh.pieces or (flat_footed(mesh.hull, mesh.size[1] / 2),))


def paint(rng: Random, pattern: Array | None = None) -> Array:
    """Draws a texture for a plain mesh. Half the colours are greys, as office things often are."""

    def colour() -> Array:
        grey = rng.choice([rng.uniform(25, 70), rng.uniform(190, 245), rng.uniform(70, 190)])
        return np.asarray(
            grey + rng.normal(0, 4, 3) if rng.random() < 0.5 else rng.uniform(20, 235, 3)
        )

    side = 64 if pattern is None else len(pattern)
    texture = np.full((side, side, 3), body := colour()) if pattern is None else pattern * 1.0
    finishes = texture[:, round(side * BODY_SHARE) :]
    finishes[:] = body if pattern is None and rng.random() < 0.4 else colour()
    finishes[side * 6 // 8 :], finishes[side * 7 // 8 :] = rng.uniform((10, 120), (50, 210))
    return np.clip(texture, 0, 255).astype(np.uint8)
