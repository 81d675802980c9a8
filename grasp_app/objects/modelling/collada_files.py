"""Reads COLLADA (.dae) files, in which many ROS and Gazebo models come."""

import io
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import collada
import numpy as np

from grasp_app.geometry import Array, X, Y, Z
from grasp_app.objects.modelling.linked_files import ColoursLostError, read_texture
from grasp_app.objects.modelling.parts import Assembly, Part, Texture, as_fractions

_UP = {"X_UP": X, "Y_UP": Y, "Z_UP": Z}


def read_collada(file: Path, content: bytes, coloured: bool) -> Assembly:
    document, geometries = _load(content)
    faults = [str(error) for error in document.errors]
    if faults:  # pycollada drops each shape whose material is among them.
        unbound = _load(re.sub(rb"(?s)<bind_material>.*?</bind_material>", b"", content))[1]
        if coloured and len(unbound) > len(geometries):
            raise ColoursLostError(f"{file} has a material that cannot be read ({faults[0]}).")
        geometries = geometries if coloured else unbound
    if faults and not geometries:
        raise ValueError(faults[0])
    metres = document.assetInfo.unitmeter or 1.0
    image = cache(lambda name: read_texture(name, file))
    parts = []
    for geometry in geometries:
        for primitive in geometry.original.primitives:
            triangles = primitive.triangleset() if hasattr(primitive, "triangleset") else primitive
            if not isinstance(triangles, collada.triangleset.TriangleSet) or not len(triangles):
                continue
            corners = triangles.vertex[triangles.vertex_index].reshape(-1, 3)
            vertices = (corners @ geometry.matrix[:3, :3].T + geometry.matrix[:3, 3]) * metres
            faces = np.arange(len(corners)).reshape(-1, 3)
            if np.linalg.det(geometry.matrix) < 0:
                faces = faces[:, ::-1]
            binding = geometry.materialnodebysymbol.get(triangles.material)
            paint = _paint(triangles, binding, image, file) if coloured else (None, None)
            parts.append(Part.of(vertices, faces, *paint))
    notes = [f"Something in it could not be read, and is left out: {fault}" for fault in faults[:1]]
    # Exporters write "1 metre" whatever the numbers are in, so only another unit is believed.
    return Assembly(parts, _UP[document.assetInfo.upaxis], metres != 1, notes)


def _load(content: bytes) -> tuple[Any, list[Any]]:
    """Gives pycollada's document, and the geometries that its scene places."""
    # Sound models often have a light or a bump map that pycollada cannot follow.
    tolerated = [collada.common.DaeUnsupportedError, collada.common.DaeBrokenRefError]
    document = collada.Collada(io.BytesIO(content), ignore=tolerated)
    return document, list(document.scene.objects("geometry")) if document.scene else []


def _paint(
    triangles: Any, binding: Any, image: Callable[[str], Array], file: Path
) -> tuple[Array | None, Texture | None]:
    """Gives the tint or the texture of each corner."""
    effect = binding.target.effect if binding else None
    paint = effect.diffuse if effect else None
    if effect and not isinstance(paint, collada.material.Map) and not any((paint or ())[:3]):
        paint = effect.emission or paint  # An unlit scan.
    if isinstance(paint, collada.material.Map):
        bound = [number for name, _, number in binding.inputs if name == paint.texcoord]
        sets = triangles.sources.get("TEXCOORD", [])
        chosen = [each for each in sets if each[3] in bound] or sets
        if not chosen:
            raise ColoursLostError(f"{file} has a texture, but no texture coordinates.")
        pixels = image(paint.sampler.surface.image.path)
        return None, Texture.from_bottom_left(pixels, _at_corners(triangles, chosen[0]))
    if inputs := triangles.sources.get("COLOR"):
        return as_fractions(_at_corners(triangles, inputs[0])), None
    return as_fractions(np.array(paint)) if paint else None, None


def _at_corners(triangles: Any, source: tuple[Any, ...]) -> Array:
    """Looks one of pycollada's inputs up at each corner of each triangle."""
    offset, *_, values = source
    return np.asarray(values.data[triangles.index[:, :, offset].ravel()])
