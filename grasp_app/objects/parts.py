"""Builds meshes from smooth parts, each of which is a grid of points with a finish."""

from dataclasses import replace
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike

from grasp_app.geometry import Array, Y, unit
from grasp_app.objects.meshes import Mesh, grid_faces

BODY_SHARE = 0.75
"""The share of a texture's width that the body takes. The rest is for the other finishes."""


class Finish(Enum):
    """What a part is painted with. Its value is its place down the texture's right edge."""

    BODY = 0.0
    TRIM = 0.4
    DARK = 0.8125
    METAL = 0.9375


Part = tuple[Array, Finish]
"""A (rows, columns, 3) grid. Seen from outside, its columns run right and its rows run up."""


def assembled(parts: list[Part]) -> Mesh:
    starts = np.cumsum([0, *(grid[..., 0].size for grid, _ in parts)])
    faces = [grid_faces(*g.shape[:2]) + start for (g, _), start in zip(parts, starts, strict=False)]
    mesh = Mesh.plain(np.vstack([grid.reshape(-1, 3) for grid, _ in parts]), np.vstack(faces))
    down = np.repeat([finish.value for _, finish in parts], np.diff(starts))[:, None]
    return replace(
        mesh, uv=np.where(down > 0, np.pad(down, ((0, 0), (1, 0)), constant_values=0.9), mesh.uv)
    )


def revolved(radii: ArrayLike, heights: ArrayLike) -> Array:
    """Turns a profile about z. A wall faces outward where the profile rises."""
    around = np.linspace(0, 2 * np.pi, 41)
    x, y = (np.reshape(radii, (-1, 1)) * wave(around) for wave in (np.cos, np.sin))
    return np.stack([x, y, np.broadcast_to(np.reshape(heights, (-1, 1)), x.shape)], axis=-1)


def pebble(size: ArrayLike, ends: float, sides: float, at: ArrayLike = (0, 0, 0)) -> Array:
    """Makes a superellipsoid along x. Its ends and sides are square near 0, and round at 1.

    Its 21 rows run along x. Its 25 columns start underneath, and the middle one is on top.
    """
    x, around = -np.cos(np.linspace(0, np.pi, 21))[:, None], np.linspace(0, 2 * np.pi, 25)
    girth = (1 - np.abs(x) ** (2 / ends)) ** (ends / 2)
    ring = np.round([np.sin(around), -np.cos(around)], 9)
    y, z = (girth * np.sign(each) * np.abs(each) ** sides for each in ring)
    return np.asarray(np.stack([x + 0 * y, y, z], axis=-1) * size / 2 + at)


def tube(spine: Array, radius: ArrayLike, flatness: float = 1, across: Array = Y) -> Array:
    """Sweeps an ellipse along (N, 3) points, which never head along `across`.

    `radius` is one or N numbers. The ellipse is `flatness` times as wide along `across`.
    """
    along = unit(np.gradient(spine, axis=0))
    first = unit(np.cross(across, along))[:, None]
    around = np.linspace(0, 2 * np.pi, 11)[:, None]
    ring = first * np.cos(around) + np.cross(along[:, None], first) * np.sin(around) * flatness
    return np.asarray(spine[:, None] + ring * np.reshape(radius, (-1, 1, 1)))
