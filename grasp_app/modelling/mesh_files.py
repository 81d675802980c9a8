"""Reads a user's mesh, whatever its state, into one small mesh with one texture."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh
from scipy import ndimage

from grasp_app.documents import read_bytes
from grasp_app.errors import InputError
from grasp_app.geometry import Array
from grasp_app.meshes import Mesh
from grasp_app.modelling.atlas import SIDES, TILE, straight_on, wrapped
from grasp_app.raster import draw

SUFFIXES = (".obj", ".ply", ".stl", ".glb")
MAX_BYTES, FACES = 500_000_000, 20_000
_TEXTURE_SIDE = 1024
_SEE_THROUGH = 0.01
_MIN_VARIETY = 2.0  # Grey levels. Less is one colour all over.
_THINNEST = 0.005  # Of its longest side.


@dataclass(frozen=True)
class Model:
    mesh: Mesh
    """In the file's frame, with its longest side one long."""
    length: float
    """Of that side, in the file's units."""
    is_plain: bool
    notes: list[str]


class _Neighbours(trimesh.resolvers.FilePathResolver):
    """Notes the materials and textures that are not there, about which trimesh says nothing."""

    def __init__(self, file: Path) -> None:
        super().__init__(str(file))
        self.missing: list[str] = []

    def get(self, name: str) -> Any:
        try:
            return super().get(name.replace("\\", "/"))
        except (OSError, ValueError):
            self.missing.append(name.strip())
            raise


def read_model(file: Path, ignore_colours: bool = False) -> Model:
    if file.suffix.lower() not in SUFFIXES:
        raise InputError(f"{file} is not one of {', '.join(SUFFIXES)}. Export it as one of them.")
    if file.is_file() and file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is over the limit of {MAX_BYTES // 10**6} MB. Simplify it.")
    content, neighbours = read_bytes(file, MAX_BYTES), _Neighbours(file)
    try:
        scene = trimesh.load_scene(
            io.BytesIO(content.removeprefix(b"\xef\xbb\xbf")), file.suffix[1:].lower(), neighbours
        )
        parts = [p for p in scene.dump() if isinstance(p, trimesh.Trimesh) and len(p.faces)]
    except Exception as error:  # Each of trimesh's readers fails in its own way.
        raise InputError(f"{file} is damaged, or not a mesh: {error!r}") from error
    if not parts:
        raise InputError(
            f"{file} has no faces. If it is a point cloud, make a surface of it first."
        )
    if neighbours.missing and not ignore_colours:
        raise InputError(
            f"{file} needs {neighbours.missing[0]}, which is not beside it. Put it there, or give "
            "--plain to go by the shape alone."
        )
    whole = trimesh.Trimesh(
        *trimesh.util.append_faces([p.vertices for p in parts], [p.faces for p in parts])
    )
    if (length := float(whole.extents.max())) <= 0 or whole.extents.min() < _THINNEST * length:
        raise InputError(f"{file} is flat, so it is not a solid object.")
    pieces = [_coloured(part, length) for part in parts]
    is_plain = (
        ignore_colours
        or np.vstack([_swatch(*piece) for piece in pieces]).std(axis=0).max() < _MIN_VARIETY
    )
    notes = [f"Its {len(whole.faces):,} faces were reduced to {FACES:,}."] * (
        len(whole.faces) > FACES
    )
    mesh, colours = pieces[0]
    if (
        is_plain
        or notes
        or len(pieces) > 1
        or colours is not None
        or np.abs(mesh.uv - 0.5).max() > 0.51
    ):
        whole = whole.simplify_quadric_decimation(face_count=FACES) if notes else whole
        whole = trimesh.graph.smooth_shade(whole, np.radians(35), None)
        mesh = Mesh.plain(whole.vertices / length, whole.faces)
        mesh = (
            mesh
            if is_plain
            else wrapped(mesh, {side: _photograph(mesh, pieces, side) for side in SIDES})
        )
    else:
        mesh = replace(
            mesh,
            texture=cv2.resize(mesh.texture, (_TEXTURE_SIDE,) * 2, interpolation=cv2.INTER_AREA),
        )
    if _see_through(mesh) > _SEE_THROUGH:
        mesh = _two_sided(mesh)
        notes.append(
            "It has holes, or faces that point inward, so each face is drawn on both sides."
        )
    return Model(mesh, length, is_plain, notes)


def _coloured(part: trimesh.Trimesh, length: float) -> tuple[Mesh, Array | None]:
    """With its texture, or else with a colour for each vertex."""
    mesh, visual = Mesh.plain(part.vertices / length, part.faces), part.visual
    if not isinstance(visual, trimesh.visual.TextureVisuals):
        assert visual is not None
        return mesh, np.asarray(visual.vertex_colors[:, :3], float)
    material: Any = visual.material
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if image is None or visual.uv is None:
        return mesh, np.tile(material.main_color[:3], (len(mesh.vertices), 1)).astype(float)
    return replace(
        mesh, uv=visual.uv * [1, -1] + [0, 1], texture=np.array(image.convert("RGB"))
    ), None


def _sampled(texture: Array, uv: Array) -> Array:
    x, y = cv2.split(np.asarray(uv % 1 * texture.shape[1::-1] - 0.5, np.float32))
    return cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _swatch(mesh: Mesh, colours: Array | None) -> Array:
    """Colours from all over it."""
    faces = mesh.faces[np.random.default_rng(0).integers(len(mesh.faces), size=2000)]
    if colours is not None:
        return np.asarray(colours[faces[:, 0]])
    shares = np.random.default_rng(1).dirichlet([1, 1, 1], len(faces))
    return np.asarray(
        _sampled(mesh.texture, np.einsum("nc,ncd->nd", shares, mesh.uv[faces])[None])[0]
    )


def _photograph(frame: Mesh, pieces: list[tuple[Mesh, Array | None]], side: str) -> Array:
    """Unlit, and with its edge colours carried outward."""
    pose, lens = straight_on(frame, side)
    image, depth = np.zeros((TILE, TILE, 3), np.uint8), np.full((TILE, TILE), np.inf)
    for mesh, colours in pieces:
        for faces in (mesh.faces, np.ascontiguousarray(mesh.faces[:, ::-1])):
            drawing = draw(replace(mesh, faces=faces), pose, lens)
            seen = (
                _sampled(mesh.texture, drawing.spread(mesh.uv))
                if colours is None
                else drawing.spread(colours)
            )
            nearer = drawing.depth < depth
            image[nearer], depth[nearer] = seen[nearer], drawing.depth[nearer]
    nearest = ndimage.distance_transform_edt(np.isinf(depth), return_indices=True)[1]
    return np.asarray(image[tuple(nearest)])


def _two_sided(mesh: Mesh) -> Mesh:
    faces = np.vstack([mesh.faces, mesh.faces[:, ::-1] + len(mesh.vertices)])
    return Mesh(np.tile(mesh.vertices, (2, 1)), faces, np.tile(mesh.uv, (2, 1)), mesh.texture)


def _see_through(mesh: Mesh) -> float:
    """The greatest share of a side at which the nearest face is turned away."""
    both, shares = _two_sided(mesh), []
    for side in SIDES:
        front, nearest = (draw(each, *straight_on(mesh, side, 96)).depth for each in (mesh, both))
        shares.append((front > nearest + 0.002).sum() / max(np.isfinite(nearest).sum(), 1))
    return float(max(shares))
