"""Models a box or a can from its size and photographs of its faces."""

from pathlib import Path

import numpy as np
import trimesh

from grasp_app.cameras.images import images_in, read_image
from grasp_app.errors import InputError, unknown_name
from grasp_app.geometry import Array
from grasp_app.objects.meshes import Mesh, split_at_creases
from grasp_app.objects.modelling.atlas import SIDES, wrapped

SHAPES = ("box", "can")
# A photograph whose aspect ratio is further off is uncropped, or of another face.
_MAX_STRETCH = 1.25


def package(shape: str, size: Array, photographs: Path | None) -> tuple[Mesh, list[str]]:
    """Gives the mesh, and notes for the user. `size` is its width, depth and height in metres."""
    solid = trimesh.creation.box() if shape == "box" else trimesh.creation.cylinder(0.5, 1, 48)
    solid = split_at_creases(solid.subdivide().subdivide())
    mesh = Mesh.plain(solid.vertices * size, solid.faces)
    if photographs is None:
        return mesh, []
    pictures = {}
    for file in images_in(photographs):
        if (side := file.stem.strip().lower()) not in SIDES:
            raise InputError(f"{file}: {unknown_name('face', file.stem, SIDES)}")
        if side in pictures:
            raise InputError(f"{photographs} has two pictures of the {side}.")
        pictures[side] = picture = read_image(file)
        width, height = np.abs(np.array(SIDES[side]) @ size)
        if abs(np.log(picture.shape[1] / len(picture) * height / width)) > np.log(_MAX_STRETCH):
            raise InputError(
                f"{file} is {picture.shape[1]}x{len(picture)} pixels, but the {side} is "
                f"{width * 1000:.0f}x{height * 1000:.0f} mm. Crop it to the face, upright; and "
                "give --size as width x depth x height."
            )
    if not pictures:
        raise InputError(f"{photographs} holds no pictures. Name them {', '.join(SIDES)}.")
    usual = np.median([picture.mean(axis=(0, 1)) for picture in pictures.values()], axis=0)
    missing = [side for side in SIDES if side not in pictures]
    notes = [f"With no picture of its {', '.join(missing)}, it is found less well from there."]
    blank = np.full((2, 2, 3), usual, np.uint8)
    return wrapped(mesh, dict.fromkeys(missing, blank) | pictures), notes * bool(missing)
