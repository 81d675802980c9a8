"""Every mesh format is read into these parts, each with a texture, vertex colours, or both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from grasp_app.geometry import Array, Z

UNPAINTED = 180 / 255
"""The grey of a surface to which its file gives no colour, as in `Mesh.plain`."""
_SAMPLES = 20_000  # Points on the surface: enough for a mean colour within one grey level.

Wrap = Callable[[Array], Array]
"""Brings texture coordinates into the range from 0 to 1."""


def repeat(uv: Array) -> Array:
    return uv % 1


def clamp(uv: Array) -> Array:
    return uv.clip(0, 1)


def mirror(uv: Array) -> Array:
    return np.asarray(1 - np.abs(uv % 2 - 1))


@dataclass(frozen=True, eq=False)
class Texture:
    image: Array
    """The texture, as 8-bit RGB."""
    uv: Array
    """Each vertex's place in the image, from (0, 0) at the top left to (1, 1)."""
    wraps: tuple[Wrap, Wrap] = (repeat, repeat)

    @classmethod
    def from_bottom_left(cls, image: Array, uv: Array, wrap: Wrap = repeat) -> "Texture":
        """Makes a texture from coordinates whose v runs upward, as in OBJ, PLY and COLLADA."""
        return cls(image, uv[:, :2] * (1, -1) + (0, 1), (wrap, wrap))

    def at(self, uv: Array) -> Array:
        """Gives the colours at an array of (rows, columns, 2) coordinates."""
        x, y = (
            np.asarray(wrap(uv[..., axis]) * self.image.shape[1 - axis] - 0.5, np.float32)
            for axis, wrap in enumerate(self.wraps)
        )
        return cv2.remap(self.image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@dataclass(frozen=True, eq=False)
class Part:
    """The triangles that share one material. Its colour is its texture times its tint."""

    vertices: Array
    faces: Array
    tint: Array
    """Each vertex's colour, as RGB from 0 to 1."""
    texture: Texture | None = None

    @classmethod
    def of(
        cls,
        vertices: ArrayLike,
        faces: ArrayLike,
        tint: ArrayLike | None = None,
        texture: Texture | None = None,
    ) -> "Part":
        """Checks a reader's arrays, and raises ValueError. One `tint` may serve all vertices."""
        vertices, faces = np.asarray(vertices, float), np.asarray(faces, np.int64)
        if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,):
            raise ValueError("its faces are not triangles in space")
        if faces.size and (faces.min() < 0 or faces.max() >= len(vertices)):
            raise ValueError("a face names a vertex that is not there")
        if texture and texture.uv.shape != (len(vertices), 2):
            raise ValueError("its texture coordinates do not match its vertices")
        used, renumbered = np.unique(faces, return_inverse=True)  # Strays would add to its size.
        tint = np.full(
            vertices.shape, (1 if texture else UNPAINTED) if tint is None else tint, float
        )
        # Exporters write NaN for a vertex that no photograph or unwrapping reached.
        vertices, tint = vertices[used], np.nan_to_num(tint[used], nan=UNPAINTED)
        texture = replace(texture, uv=np.nan_to_num(texture.uv[used])) if texture else None
        for numbers in (vertices, tint, *([texture.uv] if texture else [])):
            if not (np.abs(numbers) < 1e12).all():
                raise ValueError("it holds numbers that are huge, or not finite")
        return cls(vertices, renumbered.reshape(-1, 3), tint.clip(0, 1), texture)

    def colours(self, spread: Callable[[Array], Array]) -> Array:
        """Gives RGB from 0 to 255 at the points to which `spread` interpolates vertices' values."""
        base = self.texture.at(spread(self.texture.uv)) if self.texture else 255
        return np.asarray(base * spread(self.tint))


@dataclass(frozen=True)
class Assembly:
    """Everything that was read from one mesh file."""

    parts: list[Part]
    up: Array = field(default_factory=lambda: Z)
    in_metres: bool = False
    """Whether the file states its unit, in which case the vertices are now in metres."""
    notes: Sequence[str] = ()


def as_fractions(colours: Array) -> Array:
    """Gives RGB from 0 to 1, whether a file stores bytes, 16-bit numbers or fractions."""
    rgb = np.asarray(colours)[..., :3]
    if rgb.dtype in (np.uint8, np.uint16):
        return np.asarray(rgb / np.iinfo(rgb.dtype).max)
    return np.asarray(rgb / 255 if rgb.max(initial=0) > 2 else rgb, float)


def surface_colours(parts: Sequence[Part]) -> Array:
    """Gives (N, 3) colours from 0 to 255, at points spread evenly over the parts' whole area."""
    areas = []
    for part in parts:
        a, b, c = part.vertices[part.faces.T]
        areas.append(np.linalg.norm(np.cross(b - a, c - a), axis=1))
    ends = np.cumsum(np.concatenate(areas))
    chosen = np.searchsorted(ends, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * ends[-1])
    colours = []
    for part in parts:
        if len(own := chosen[(chosen >= 0) & (chosen < len(part.faces))]):
            colours.append(_colours_within(part, part.faces[own]))
        chosen = chosen - len(part.faces)
    return np.vstack(colours)


def _colours_within(part: Part, faces: Array) -> Array:
    """Gives the colour at a random point of each of these faces."""
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], len(faces))
    row = part.colours(lambda values: np.einsum("nc,ncd->nd", shares, values[faces])[None])
    return np.asarray(row[0])
