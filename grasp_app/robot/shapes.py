"""The surfaces of a robot's parts: simplified for drawing, and cut up for checking collisions."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from grasp_app.errors import InputError
from grasp_app.files import assets
from grasp_app.files.folders import cache_folder
from grasp_app.geometry import Array, Pose

GREY = (0.75, 0.75, 0.75)
"""A part is drawn in this colour if its files give none."""
_DRAWN_FACES = 1200  # Software rendering pays for each triangle, and this many still look smooth.
_LONGEST_EDGE = 0.04  # m. Triangles are divided until then, so that pieces overlap little.
_WORTH_A_CUT = 0.0003  # m³ that a cut must save, since each box slows planning.
_MAX_PIECES = 3  # For a link of an arm, whose boxes are checked against every obstacle.
_MAX_LARGE_PIECES = 12  # For a torso or a pedestal, whose boxes never move.
_LARGE = 0.04  # m³. No arm's link has a box that large.


@dataclass(frozen=True, eq=False)
class Skin:
    """The triangles of a surface that have one colour."""

    vertices: Array
    faces: Array
    rgb: Array


@dataclass(frozen=True, eq=False)
class Shape:
    skins: list[Skin] = field(default_factory=list)
    pieces: list[Array] = field(default_factory=list)
    """The convex hulls of these point sets together cover the surface."""

    def moved(self, pose: Pose) -> Shape:
        skins = [Skin(pose.apply(skin.vertices), skin.faces, skin.rgb) for skin in self.skins]
        return Shape(skins, [pose.apply(piece) for piece in self.pieces])

    def __add__(self, other: Shape) -> Shape:
        return Shape(self.skins + other.skins, self.pieces + other.pieces)


def convex_shape(points: Array, rgb: tuple[float, ...] = GREY) -> Shape:
    """Gives the convex hull of some points, such as a box's corners."""
    from scipy.spatial import ConvexHull  # Slow to import, and most robots have meshes.

    hull = ConvexHull(points)
    a, b, c = points[hull.simplices].transpose(1, 0, 2)
    is_outward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) > 0
    faces = np.where(is_outward[:, None], hull.simplices, hull.simplices[:, ::-1])
    vertices = points[faces].reshape(-1, 3)  # Unshared, so that its edges are drawn sharp.
    skin = Skin(vertices, np.arange(len(vertices)).reshape(-1, 3), np.array(rgb))
    return Shape([skin], [points[hull.vertices]])


@cache
def mesh_shape(
    file: Path, scale: tuple[float, ...] = (1, 1, 1), rgb: tuple[float, ...] = GREY
) -> Shape:
    """Reads a mesh file. That takes seconds, so the result is kept in the cache folder."""

    def write(target: Path) -> None:
        np.savez(target, allow_pickle=False, **_convert(file, scale, rgb))

    key = hashlib.sha256(file.read_bytes() + repr((scale, rgb)).encode()).hexdigest()[:16]
    return assets.converted(cache_folder() / "robot-meshes" / f"{key}.v1.npz", write, _read)


def _read(file: Path) -> Shape:
    with np.load(file) as stored:

        def each(prefix: str) -> list[Array]:
            return [stored[name] for name in stored if name.startswith(prefix)]

        return Shape(list(map(Skin, each("vertices"), each("faces"), each("rgb"))), each("piece"))


def _convert(file: Path, scale: tuple[float, ...], rgb: tuple[float, ...]) -> dict[str, Array]:
    import trimesh  # Slow to import, and needed once.

    by_colour: dict[tuple[float, ...], list[Array]] = defaultdict(list)
    try:
        scene = trimesh.load_scene(file)
        metres = trimesh.units.unit_conversion(scene.units or "meters", "meters")
        for part in (part for part in scene.dump() if isinstance(part, trimesh.Trimesh)):
            material = getattr(part.visual, "material", None)
            colour = tuple(material.main_color[:3] / 255) if material else rgb
            by_colour[colour].append(part.triangles * scale * metres)
        triangles = np.vstack([each for parts in by_colour.values() for each in parts])
    except Exception as error:  # Each format's reader fails in its own ways.
        raise InputError(f"{file} is no mesh that can be read: {error}") from error
    if (size := np.ptp(triangles, axis=(0, 1)).max()) > 3:
        raise InputError(f"{file} is {size:.0f} m across. Give it a `scale` in the URDF.")
    arrays: dict[str, Array] = {}
    for index, (colour, parts) in enumerate(by_colour.items()):
        skin = trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.vstack(parts)))
        if len(skin.faces) > _DRAWN_FACES:
            count = max(_DRAWN_FACES, len(skin.faces) // 8)
            skin = skin.simplify_quadric_decimation(face_count=count)
        arrays[f"vertices{index}"], arrays[f"faces{index}"] = skin.vertices, skin.faces
        arrays[f"rgb{index}"] = np.array(colour)
    whole = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles))
    vertices, faces = trimesh.remesh.subdivide_to_size(whole.vertices, whole.faces, _LONGEST_EDGE)[
        :2
    ]
    for index, piece in enumerate(_cut_up(vertices[faces])):
        arrays[f"piece{index}"] = trimesh.convex.convex_hull(piece.reshape(-1, 3)).vertices
    return arrays


def _cut_up(triangles: Array) -> list[Array]:
    """Divides (N, 3, 3) triangles, each time by the cut that most shrinks the boxes around them."""
    whole, pieces = _volume(triangles), [triangles]
    while len(pieces) < (_MAX_LARGE_PIECES if whole > _LARGE else _MAX_PIECES):
        cuts = [_best_cut(piece) for piece in pieces]
        best = int(np.argmax([saving for saving, _ in cuts]))
        if cuts[best][0] < _WORTH_A_CUT * (4 if whole > _LARGE else 1):
            break
        pieces[best : best + 1] = cuts[best][1]
    return pieces


def _best_cut(triangles: Array) -> tuple[float, list[Array]]:
    """Gives the volume that the best cut across an axis saves, and the two halves."""
    middles, whole, best = triangles.mean(axis=1), _volume(triangles), (0.0, [triangles])
    for along, share in product(middles.T, np.linspace(0.15, 0.85, 8)):
        is_low = along < along.min() + share * np.ptp(along)
        if 3 < is_low.sum() < len(is_low) - 3:
            halves = [triangles[is_low], triangles[~is_low]]
            if (saving := whole - sum(map(_volume, halves))) > best[0]:
                best = saving, halves
    return best


def _volume(triangles: Array) -> float:
    return float(np.ptp(triangles.reshape(-1, 3), axis=0).prod())
