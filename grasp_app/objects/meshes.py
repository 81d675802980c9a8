"""Triangle meshes with a texture."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import cv2
import numpy as np
from numpy.typing import ArrayLike

from grasp_app.cameras.images import read_image, write_image
from grasp_app.errors import InputError
from grasp_app.files import assets
from grasp_app.geometry import Array, Pose, unit

if TYPE_CHECKING:
    import trimesh

_TEXTURE_SIDE = 1024  # px. A scan's texture is shrunk to this, to load quickly and spare memory.
# Vertices. A mesh with fewer has faces too large for its vertices to stand for it.
_DENSE_VERTICES = 8000
_CREASE_ANGLE = np.radians(35)  # rad. Faces that meet at more are an edge, not a faceted curve.
_STORED = ("vertices", "faces", "uv", "texture")


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Array
    faces: Array
    """The (F, 3) vertex indices of the triangles, counter-clockwise as seen from outside."""
    uv: Array
    """Each vertex's place in the texture, from (0, 0) at the top left to (1, 1)."""
    texture: Array
    """The texture, as 8-bit RGB."""
    pieces: tuple[Array, ...] = ()
    """Point sets whose convex hulls together make the solid. With none, its own hull does."""

    @classmethod
    def plain(cls, vertices: Array, faces: Array) -> Mesh:
        """Makes a grey mesh, with texture coordinates projected obliquely so that any texture fits.

        The coordinates leave the texture's right quarter free, for a trim colour.
        """
        flat = vertices @ np.array([[1, 0.1], [0.6, 0.5], [0.1, 1]])
        uv = (flat - flat.min(axis=0)) / np.ptp(flat, axis=0) * (0.66, 1) + (0.02, 0)
        grey = np.full((8, 8, 3), 180, np.uint8)
        return cls(np.asarray(vertices, float), np.asarray(faces, np.int32), uv, grey)

    @cached_property
    def size(self) -> Array:
        return np.asarray(np.ptp(self.vertices, axis=0))

    @property
    def centre(self) -> Array:
        """The centre of the mesh's axis-aligned bounding box."""
        return np.asarray(self.vertices.min(axis=0) + self.size / 2)

    def moved(self, pose: Pose) -> Mesh:
        return replace(
            self, vertices=pose.apply(self.vertices), pieces=tuple(map(pose.apply, self.pieces))
        )

    def scaled(self, factor: ArrayLike) -> Mesh:
        pieces = tuple(piece * np.asarray(factor) for piece in self.pieces)
        scaled = replace(self, vertices=self.vertices * np.asarray(factor), pieces=pieces)
        vars(scaled).update(hull=self.hull * np.asarray(factor))  # Slow to find again.
        return scaled

    def painted(self, texture: Array) -> Mesh:
        painted = replace(self, texture=texture)
        vars(painted).update(hull=self.hull, normals=self.normals, face_vectors=self.face_vectors)
        return painted

    @cached_property
    def face_vectors(self) -> Array:
        """Each face's normal times its area."""
        a, b, c = self.vertices[self.faces.T]
        return np.cross(b - a, c - a) / 2

    @cached_property
    def normals(self) -> Array:
        corners, shares = self.faces.ravel(), self.face_vectors.repeat(3, axis=0).T
        return unit(np.stack([np.bincount(corners, w, len(self.vertices)) for w in shares], axis=1))

    @cached_property
    def hull(self) -> Array:
        """The vertices that are outermost in some 300 directions, which approximate its convex
        hull.
        """
        directions = unit(np.random.default_rng(0).normal(size=(300, 3))) / (self.size + 1e-6)
        directions = np.vstack([directions, np.eye(3), -np.eye(3)])
        return np.asarray(self.vertices[np.unique((directions @ self.vertices.T).argmax(axis=1))])

    @cached_property
    def inner_points(self) -> Array:
        """Points that lie well inside the solid."""
        return np.vstack(
            [(piece + piece.mean(axis=0)) / 2 for piece in self.pieces or (self.hull,)]
        )

    def holds(self, points: Array) -> Array:
        """Says which points lie in the solid, to within a few percent of its size."""
        directions = unit(np.random.default_rng(0).normal(size=(100, 3)))
        directions = np.vstack([directions / (self.size + 1e-6), np.eye(3), -np.eye(3)]).T
        limits = ((piece @ directions).max(axis=0) for piece in self.pieces or (self.hull,))
        return np.asarray(
            np.any([(points @ directions < each).all(axis=1) for each in limits], axis=0)
        )

    @cached_property
    def diameter(self) -> float:
        """The greatest distance between two of its points."""
        return float(np.linalg.norm(self.hull[:, None] - self.hull, axis=2).max())

    @cached_property
    def rough_hull(self) -> Array:
        return self.hull[:: max(len(self.hull) // 45, 1)].copy()

    @cached_property
    def dense_points(self) -> Array:
        """Points all over the surface: the vertices if there are many, or else random samples."""
        if len(self.vertices) >= _DENSE_VERTICES:
            return self.vertices
        rng, areas = np.random.default_rng(0), np.linalg.norm(self.face_vectors, axis=1)
        corners = self.vertices[
            self.faces[rng.choice(len(areas), 3 * _DENSE_VERTICES, p=areas / areas.sum())]
        ]
        return np.asarray(np.einsum("nc,ncd->nd", rng.dirichlet([1, 1, 1], len(corners)), corners))

    @cached_property
    def texel(self) -> float:
        """The mean length of surface that one pixel of the texture covers, in metres."""
        a, b, c = (self.uv * self.texture.shape[1::-1])[self.faces.T]
        texels = np.abs(np.diff((b - a) * (c - a)[:, ::-1])).sum() / 2
        return float(np.sqrt(np.linalg.norm(self.face_vectors, axis=1).sum() / max(texels, 1)))

    @cached_property
    def texture_pyramid(self) -> list[Array]:
        levels = [self.texture]
        while min(levels[-1].shape[:2]) >= 64:
            levels.append(cv2.resize(levels[-1], None, None, 0.5, 0.5, cv2.INTER_AREA))
        return levels

    def spread_points(self, count: int) -> Array:
        """Picks `count` points evenly over the surface, always the same, by farthest-point
        sampling.
        """
        centres = self.dense_points
        chosen, gaps = [], np.linalg.norm(centres - centres[0], axis=1)
        for _ in range(count):
            chosen.append(centres[gaps.argmax()])
            gaps = np.minimum(gaps, np.linalg.norm(centres - chosen[-1], axis=1))
        return np.array(chosen)


def grid_faces(rows: int, columns: int) -> Array:
    """Triangulates a grid of vertices, to face whoever sees its columns run right and rows up."""
    first = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
    faces = first + np.array([[0, 1, columns + 1], [0, columns + 1, columns]])
    return np.asarray(faces.reshape(-1, 3), np.int32)


def split_at_creases(shape: trimesh.Trimesh) -> trimesh.Trimesh:
    """Gives each side of a sharp edge its own vertices, so that shading keeps the edge sharp."""
    import trimesh  # Slow to import.

    split: trimesh.Trimesh = trimesh.graph.smooth_shade(shape, _CREASE_ANGLE, None)
    return split


def read_plain(file: Path) -> Mesh:
    """Reads only the shape from a mesh file, and keeps its sharp edges sharp."""
    import trimesh  # Slow to import.

    shape = split_at_creases(trimesh.load_mesh(file))
    return Mesh.plain(shape.vertices, shape.faces)


def write_mesh(file: Path, mesh: Mesh) -> None:
    pieces = {f"piece{index}": piece for index, piece in enumerate(mesh.pieces)}
    arrays = {name: getattr(mesh, name) for name in _STORED}
    np.savez_compressed(file, allow_pickle=False, **arrays, **pieces)


def read_mesh(file: Path) -> Mesh:
    try:
        with np.load(file) as stored:
            pieces = tuple(stored[name] for name in stored if name.startswith("piece"))
            return Mesh(**{name: stored[name] for name in _STORED}, pieces=pieces)
    except (OSError, KeyError, ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(
            f"{file} is missing or damaged. Remove the object, and add it again."
        ) from error


def read_scan(mesh_file: Path, texture_file: Path) -> Mesh:
    """Reads MuJoCo's legacy binary mesh: four counts, then the four arrays."""
    vertex_count, normal_count, uv_count, _ = np.fromfile(mesh_file, np.int32, 4)
    words = np.fromfile(mesh_file, np.float32, offset=16)
    ends = np.cumsum([3 * vertex_count, 3 * normal_count, 2 * uv_count])
    vertices, _, uv, faces = np.split(words, ends)
    mesh = Mesh(
        vertices.reshape(-1, 3).astype(float),
        faces.view(np.int32).reshape(-1, 3),
        uv.reshape(-1, 2).astype(float),
        np.empty(0),
    )
    texture = assets.converted(
        texture_file.with_suffix(f".{_TEXTURE_SIDE}.png"),
        lambda file: write_image(file, _shrunk(read_image(texture_file), mesh)),
        read_image,
    )
    return replace(mesh, texture=texture)


def _shrunk(atlas: Array, mesh: Mesh) -> Array:
    """Shrinks a texture atlas, and grows its islands so that filtering draws no dark seams."""
    from scipy import ndimage

    side = _TEXTURE_SIDE
    used = np.zeros((side, side), np.uint8)
    for triangle in np.round(mesh.uv[mesh.faces] * side - 0.5).astype(np.int32):
        cv2.fillConvexPoly(used, triangle, 1)
    inner = cv2.erode(used, np.ones((3, 3), np.uint8))
    nearest = ndimage.distance_transform_edt(inner == 0, return_indices=True)[1]
    small = cv2.resize(atlas, (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(small[tuple(nearest)])
