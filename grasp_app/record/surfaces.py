"""Meshes that are light enough for a log and a page, and their form as plain data."""

from __future__ import annotations

import base64
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from grasp_app.cameras.images import decode_image
from grasp_app.geometry import Array
from grasp_app.objects.meshes import Mesh
from grasp_app.robot.shapes import Shape

_FEW_FACES = 600  # A mesh with no more is kept as it is.
_CELLS = 22  # Across an object. Its vertices are merged within each.
_UV_CELL = 0.08  # A share of the texture. Vertices that are further apart in it lie across a seam.
_TEXTURE_SIDE = 256  # px, at which a package's name can still be read.
_STEP = 1e-4  # m between stored coordinates, so that 16 bits reach 3 m.


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles of one colour, or with a texture."""

    vertices: Array
    faces: Array
    rgb: Array
    """Its colour, or its texture's mean, from 0 to 1."""
    uv: Array | None = None
    texture: Array | None = None

    @classmethod
    def of(cls, mesh: Mesh) -> Surface:
        small = cv2.resize(mesh.texture, (_TEXTURE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        surface = cls(mesh.vertices, mesh.faces, small.mean(axis=(0, 1)) / 255)
        if np.ptp(small, axis=(0, 1)).any():
            surface = replace(surface, uv=mesh.uv.clip(0, 1), texture=small)
        return surface.simplified(mesh.size.max() / _CELLS)

    def simplified(self, cell: float) -> Surface:
        """Merges the vertices in each cube of `cell` metres. A texture's seams stay closed."""
        if len(self.faces) <= _FEW_FACES:
            return self
        place = _groups(self.vertices / cell)
        merged = place[self.faces]
        is_whole = (merged != np.roll(merged, 1, axis=1)).all(axis=1)
        faces = self.faces[is_whole][np.unique(_groups(merged[is_whole]), return_index=True)[1]]
        if not len(faces):
            return self.simplified(cell / 2)
        vertices = _means(self.vertices, place)[place]
        keys = place if self.uv is None else _groups(np.column_stack([place, self.uv / _UV_CELL]))
        used, corners = np.unique(keys[faces], return_inverse=True)
        uv = None if self.uv is None else _means(self.uv, keys)[used]
        vertices = _means(vertices, keys)[used]
        return replace(self, vertices=vertices, faces=corners.reshape(-1, 3), uv=uv)

    @property
    def vertex_colours(self) -> Array:
        """The texture's colour at each vertex, from 0 to 1."""
        assert self.uv is not None and self.texture is not None
        x, y = (self.uv * (_TEXTURE_SIDE - 1)).round().astype(int).T
        return np.asarray(self.texture[y, x] / 255)

    def to_json(self) -> dict[str, Any]:
        """Arrays are little-endian 16-bit numbers in base64, and the texture is a JPEG."""
        data = {
            "vertices": _text((self.vertices / _STEP).round().clip(-32767, 32767).astype("<i2")),
            "faces": _text(self.faces.astype("<u2")),
            "rgb": self.rgb.round(3).tolist(),
        }
        if self.uv is not None and self.texture is not None:
            data["uv"] = _text((self.uv * 65535).round().astype("<u2"))
            data["texture"] = _text(cv2.imencode(".jpg", self.texture[..., ::-1].copy())[1])
        return data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Surface:
        def array(key: str, kind: str, columns: int) -> Array:
            return np.frombuffer(base64.b64decode(data[key]), kind).reshape(-1, columns)

        vertices, faces = array("vertices", "<i2", 3) * _STEP, array("faces", "<u2", 3)
        surface = cls(vertices, faces, np.array(data["rgb"]))
        if "texture" not in data:
            return surface
        texture = decode_image(base64.b64decode(data["texture"]), "A logged texture")
        return replace(surface, uv=array("uv", "<u2", 2) / 65535, texture=texture)


def surfaces_of(shape: Shape, cell: float) -> list[Surface]:
    """Gives a robot's part, with details under `cell` metres left out."""
    return [Surface(s.vertices, s.faces, s.rgb).simplified(cell) for s in shape.skins]


def _groups(rows: Array) -> Array:
    """Numbers the rows so that those which round alike have the same number."""
    whole = rows.round().astype(np.int64)
    whole -= whole.min(axis=0, initial=0)
    keys = np.ravel_multi_index(tuple(whole.T), tuple(whole.max(axis=0, initial=0) + 1))
    return np.asarray(np.unique(keys, return_inverse=True)[1])


def _means(values: Array, groups: Array) -> Array:
    return np.column_stack([np.bincount(groups, v) / np.bincount(groups) for v in values.T])


def _text(array: Array) -> str:
    return base64.b64encode(array.tobytes()).decode()
