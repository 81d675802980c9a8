"""Turns a user's mesh file, whatever its state, into one small mesh with one texture."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
import trimesh
from scipy import ndimage

from grasp_app.errors import InputError
from grasp_app.geometry import Array, Z
from grasp_app.objects.meshes import Mesh, split_at_creases
from grasp_app.objects.modelling.atlas import SIDES, TILE, straight_on, wrapped
from grasp_app.objects.modelling.formats import read_assembly
from grasp_app.objects.modelling.parts import Part, surface_colours
from grasp_app.objects.raster import draw

FACES = 20_000  # A mesh with more is simplified to this many, so that it is quick to draw.
_TEXTURE_SIDE = 1024  # px, as for the built-in objects.
_SEE_THROUGH = 0.01  # The share of a view that may show back faces before the mesh counts as open.
_MIN_VARIETY = 2.0  # The colours' standard deviation, of 255. With less it has one colour all over.
_THINNEST = 0.005  # A share of the longest side. A mesh that is no thicker is a sheet, not a solid.


@dataclass(frozen=True)
class Model:
    """A user's mesh, cleaned up, with what its file says about it."""

    mesh: Mesh
    """The mesh in the file's frame, scaled so that its longest side has length one."""
    length: float
    """The length of the longest side, in the file's units."""
    is_plain: bool
    notes: list[str]
    mean_rgb: Array
    """The mean colour of its surface by area, from 0 to 255."""
    up: Array = field(default_factory=lambda: Z)
    """The upward axis, as the file or its format has it."""
    in_metres: bool = False
    """Whether `length` is known to be in metres."""


def read_model(file: Path, ignore_colours: bool = False) -> Model:
    assembly = read_assembly(file, coloured=not ignore_colours)
    parts, notes = assembly.parts, list(assembly.notes)
    whole = trimesh.Trimesh(
        *trimesh.util.append_faces([p.vertices for p in parts], [p.faces for p in parts])
    )
    length = float(whole.extents.max())
    if whole.extents.min() <= _THINNEST * length or not whole.area:
        raise InputError(f"{file} is flat, so it is not a solid object.")
    if ignore_colours:
        parts = [Part.of(whole.vertices, whole.faces)]
    parts = [replace(part, vertices=part.vertices / length) for part in parts]
    colours = surface_colours(parts)
    is_plain = bool(colours.std(axis=0).max() < _MIN_VARIETY)
    if is_dense := len(whole.faces) > FACES:
        notes.append(f"Its {len(whole.faces):,} faces were reduced to {FACES:,}.")
        whole = whole.simplify_quadric_decimation(face_count=FACES)
    if is_plain or is_dense or not (mesh := _with_own_texture(parts)):
        whole = split_at_creases(whole)
        mesh = Mesh.plain(whole.vertices / length, whole.faces)
        if not is_plain:
            mesh = wrapped(mesh, {side: _photograph(mesh, parts, side) for side in SIDES})
    if _see_through(mesh) > _SEE_THROUGH:
        mesh = _two_sided(mesh)
        notes.append(
            "It has holes, or faces that point inward, so each face is drawn on both sides."
        )
    if is_plain and not ignore_colours:
        notes.append("The file gives it one colour or none, so it is known by its shape alone.")
    mean_rgb = colours.mean(axis=0)
    return Model(mesh, length, is_plain, notes, mean_rgb, assembly.up, assembly.in_metres)


def _with_own_texture(parts: list[Part]) -> Mesh | None:
    """Keeps the file's texture, where that one picture, unrepeated, gives all the colour."""
    part, texture = parts[0], parts[0].texture
    if len(parts) > 1 or not texture or np.ptp(part.tint, axis=0).any():
        return None
    if np.abs(texture.uv - 0.5).max() > 0.51:
        return None
    image = cv2.resize(texture.image, (_TEXTURE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    tinted = (image * part.tint[0]).round().astype(np.uint8)
    return Mesh(part.vertices, part.faces.astype(np.int32), texture.uv, tinted)


def _photograph(frame: Mesh, parts: list[Part], side: str) -> Array:
    """Draws one side unlit, with its edge colours carried outward."""
    pose, lens = straight_on(frame, side)
    image, depth = np.zeros((TILE, TILE, 3), np.uint8), np.full((TILE, TILE), np.inf)
    for part in parts:
        faces = np.vstack([part.faces, part.faces[:, ::-1]]).astype(np.int32)
        drawing = draw(replace(frame, vertices=part.vertices, faces=faces), pose, lens)
        seen, nearer = part.colours(drawing.spread).round(), drawing.depth < depth
        image[nearer], depth[nearer] = seen[nearer], drawing.depth[nearer]
    nearest = ndimage.distance_transform_edt(np.isinf(depth), return_indices=True)[1]
    return np.asarray(image[tuple(nearest)])


def _two_sided(mesh: Mesh) -> Mesh:
    faces = np.vstack([mesh.faces, mesh.faces[:, ::-1] + len(mesh.vertices)])
    return Mesh(np.tile(mesh.vertices, (2, 1)), faces, np.tile(mesh.uv, (2, 1)), mesh.texture)


def _see_through(mesh: Mesh) -> float:
    """Gives the greatest share of any side's view in which the nearest face is turned away."""
    both, shares = _two_sided(mesh), []
    for side in SIDES:
        front, nearest = (draw(each, *straight_on(mesh, side, 96)).depth for each in (mesh, both))
        shares.append((front > nearest + 0.002).sum() / max(np.isfinite(nearest).sum(), 1))
    return float(max(shares))
