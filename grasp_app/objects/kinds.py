"""Generates any number of mugs, mice and staplers, each from a seed.

They are built with z up and x along their length, as the built-in ones were modelled: a mug's
handle, a mouse's hump and a stapler's mouth are towards +x.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject, flat_footed
from grasp_app.objects.meshes import Mesh, grid_faces

TAUGHT = 100_000
"""Training draws only instances below this number, so those above it are unseen."""
Random = np.random.Generator
Part = tuple[Array, bool]
"""A part is a grid of points, and a flag that gives it the trim's colour instead of the body's."""
_BODY_SHARE = 0.75  # The share of the texture's width in the body's colour. The rest is the trim's.


@lru_cache(64)
def instance(known: KnownObject, number: int) -> Mesh:
    """Gives the mesh of one instance of a kind, in the object's frame. Zero is the built-in one."""
    if not number:
        return known.mesh
    rng = np.random.default_rng([19, known.spec.bop_id, number])
    if number < TAUGHT and rng.random() < 0.25:
        return known.mesh.scaled(np.exp(rng.normal(0, 0.06) + rng.normal(0, 0.06, 3)))
    mesh = _assembled(_MAKERS[known.name](rng)).moved(Pose(known.object_from_scan.rotation))
    mesh = mesh.moved(Pose.at(-mesh.centre))
    return replace(mesh, pieces=(flat_footed(mesh.hull, mesh.size[1] / 2),))


def paint(rng: Random, pattern: Array | None = None) -> Array:
    """Draws a texture for a plain mesh. Half the colours are greys, as office things often are."""

    def colour() -> Array:
        grey = rng.choice([rng.uniform(25, 70), rng.uniform(190, 245), rng.uniform(70, 190)])
        return np.asarray(
            grey + rng.normal(0, 4, 3) if rng.random() < 0.5 else rng.uniform(20, 235, 3)
        )

    side = 64 if pattern is None else len(pattern)
    texture = np.full((side, side, 3), body := colour()) if pattern is None else pattern * 1.0
    texture[:, round(side * _BODY_SHARE) :] = (
        body if pattern is None and rng.random() < 0.4 else colour()
    )
    return np.clip(texture, 0, 255).astype(np.uint8)


def _assembled(parts: list[Part]) -> Mesh:
    starts = np.cumsum([0, *(grid[..., 0].size for grid, _ in parts)])
    mesh = Mesh.plain(
        np.vstack([grid.reshape(-1, 3) for grid, _ in parts]),
        np.vstack(
            [grid_faces(*g.shape[:2]) + start for (g, _), start in zip(parts, starts, strict=False)]
        ),
    )
    is_trim = np.repeat([trim for _, trim in parts], np.diff(starts))
    return replace(mesh, uv=np.where(is_trim[:, None], (0.9, 0.5), mesh.uv))


def _signed_power(values: Array, power: float) -> Array:
    return np.asarray(np.sign(values) * np.abs(values) ** power)


def _superellipsoid(size: tuple[float, float, float], plan: float, side: float) -> Array:
    """Makes a superellipsoid's grid of points: a box at powers near zero, an ellipsoid at one."""
    up, around = np.meshgrid(
        np.linspace(-np.pi / 2, np.pi / 2, 17), np.linspace(0, 2 * np.pi, 41) + 0.05, indexing="ij"
    )
    ring = _signed_power(np.cos(up).round(9), side)
    x, y = ring * _signed_power(np.cos(around), plan), ring * _signed_power(np.sin(around), plan)
    return np.asarray(np.stack([x, y, _signed_power(np.sin(up), side)], axis=-1) * size / 2)


def _revolved(radii: Array, heights: Array) -> Array:
    around = np.linspace(0, 2 * np.pi, 41)
    x, y = np.outer(radii, np.cos(around)), np.outer(radii, np.sin(around))
    return np.stack([x, y, np.broadcast_to(heights[:, None], x.shape)], axis=-1)


def _mug(rng: Random) -> list[Part]:
    radius, wall = rng.uniform(0.036, 0.046), rng.uniform(0.003, 0.005)
    height, share = 2 * radius * rng.uniform(0.88, 1.4), np.linspace(0, 1, 12)
    foot, belly = min(rng.uniform(0.7, 1.15), 1.03), rng.uniform(-0.03, 0.1) * (rng.random() < 0.5)
    radii = radius * (
        1 + (foot - 1) * (1 - share) ** rng.uniform(1, 4) + belly * np.sin(np.pi * share)
    )
    outside = _revolved(
        np.r_[0, radii[0] - 0.003, radii], np.r_[0, 0, 0.003 + share * (height - 0.003)]
    )
    rim = _revolved(radii[-1] - np.array([0, wall]), np.full(2, height))
    inside = _revolved(
        np.r_[radii[::-1] - wall, 0], np.r_[0.008 + share[::-1] * (height - 0.008), 0.008]
    )
    low, high = rng.uniform(0.12, 0.35), rng.uniform(0.76, 0.9)
    reach, squareness = rng.uniform(0.022, 0.036), rng.uniform(0.5, 1)
    turn = np.linspace(-np.pi / 2, np.pi / 2, 21)
    level = (low + high + (high - low) * np.sin(turn)) / 2
    ear = 1 + rng.uniform(0, 0.35) * np.sin(turn)
    spine = np.column_stack(
        [
            np.interp(level, share, radii) - 0.002 + reach * ear * np.cos(turn) ** squareness,
            0 * turn,
            level * height,
        ]
    )
    along = np.gradient(spine, axis=0)
    outward = np.cross([0, 1, 0], along / np.linalg.norm(along, axis=1, keepdims=True))
    ring = np.linspace(0, 2 * np.pi, 11)[:, None]
    thickness, width = rng.uniform(0.003, 0.0055), rng.uniform(0.005, 0.009)
    handle = (
        spine[:, None] + thickness * outward[:, None] * np.cos(ring) + np.sin(ring) * [0, width, 0]
    )
    return [(outside, False), (rim, True), (inside, True), (handle, bool(rng.random() < 0.4))]


def _mouse(rng: Random) -> list[Part]:
    length = rng.uniform(0.095, 0.128)
    width, height = length * rng.uniform(0.5, 0.62), length * rng.uniform(0.28, 0.37)
    hump, nose, waist = rng.uniform(0.08, 0.4), rng.uniform(0.3, 0.6), rng.uniform(0, 0.1)
    narrowing = rng.uniform(-0.04, 0.16)

    def arch(x: Array) -> Array:
        """Gives the mouse's height at x, which runs from -1 at the buttons to 1 at the back."""
        return np.asarray(height * (1 - nose * ((x - hump) / (1 + hump)) ** 2))

    x, y, z = _superellipsoid((2, 2, 2), rng.uniform(0.45, 0.9), rng.uniform(0.5, 0.9)).transpose(
        2, 0, 1
    )
    sole = rng.uniform(0.12, 0.35)
    z = np.where(z > 0, sole + (1 - sole) * z, sole * np.maximum(1 + 1.3 * z, 0)) * arch(x)
    y = y * width / 2 * (1 + narrowing * x - waist * np.exp(-6 * (x + 0.15) ** 2))
    shell, seam = np.stack([x * length / 2, y, z], axis=-1), int(rng.integers(6, 11))
    parts = [(shell[: seam + 1], bool(rng.random() < 0.6)), (shell[seam:], False)]
    if rng.random() < 0.85:
        at = rng.uniform(-0.62, -0.42) * length / 2
        top = z[(np.abs(x * length / 2 - at) < 0.012) & (np.abs(y) < 0.012)].max(
            initial=0.6 * height
        )
        parts.append(
            (_superellipsoid((0.02, 0.007, 0.02), 0.6, 1) + np.array([at, 0, top - 0.0085]), True)
        )
    return parts


def _stapler(rng: Random) -> list[Part]:
    length, width = rng.uniform(0.11, 0.165), rng.uniform(0.027, 0.04)
    base, arm = rng.uniform(0.005, 0.011), rng.uniform(0.012, 0.02)
    pivot, round_ = base + rng.uniform(0.012, 0.02), rng.uniform(0.15, 0.55)
    hinge = Pose.at((-0.46 * length, 0, pivot), (0, -rng.uniform(0.02, 0.13), 0))
    reach, slim = length * rng.uniform(0.86, 0.97), width * rng.uniform(0.72, 0.95)
    cover = _superellipsoid((reach, slim, arm), round_, round_) + np.array(
        [reach / 2 - 0.003, 0, 0.003]
    )
    cover[..., 2] += rng.uniform(0, 0.008) * np.sin(np.pi * np.clip(cover[..., 0] / reach, 0, 1))
    rail = _superellipsoid((0.9 * reach, 0.55 * slim, 0.013), 0.1, 0.1) + np.array(
        [0.5 * reach, 0, -0.005]
    )
    cheek = rng.uniform(0.18, 0.36) * length
    block = _superellipsoid((cheek, 0.9 * slim, pivot + 0.002), 0.2, 0.2)
    anvil = _superellipsoid((0.02, 0.5 * width, 0.003), 0.3, 0.3)
    return [
        (
            _superellipsoid((length, width, base), round_, 0.15) + np.array([0, 0, base / 2]),
            bool(rng.random() < 0.3),
        ),
        (hinge.apply(cover), False),
        (hinge.apply(rail), True),
        (
            block + np.array([cheek / 2 - 0.47 * length, 0, pivot / 2 + 0.002]),
            bool(rng.random() < 0.5),
        ),
        (anvil + np.array([0.36 * length, 0, base]), True),
    ]


_MAKERS: dict[str, Callable[[Random], list[Part]]] = {
    "mug": _mug,
    "mouse": _mouse,
    "stapler": _stapler,
}
