"""The simulator's other mugs, mice and staplers, which no network was trained on.

They share nothing with the shapes that training draws. Each is a coarse cage of points that is
smoothed by subdivision, as a modeller would make it. Lengths are in millimetres, with z up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject, flat_footed
from grasp_app.objects.meshes import Mesh

Random = np.random.Generator
_STAVES = 16  # Convex pieces around a mug's wall. Its inside is then round to 1 mm.


@dataclass(frozen=True, eq=False)
class _Solid:
    """A stack of rings of points, (rings, points, 3), which is closed at both ends."""

    rings: Array
    is_trim: bool = False


@lru_cache(64)
def unseen_instance(known: KnownObject, number: int) -> Mesh:
    """Gives an instance of a kind, in the object's frame. A mug is hollow to the touch too."""
    import trimesh  # Slow to import.

    rng = np.random.default_rng([41, known.spec.bop_id, number])
    solids, pieces = {"mug": _mug, "mouse": _mouse, "stapler": _stapler}[known.name](rng)
    shapes = [trimesh.Trimesh(*_closed(solid.rings), process=False) for solid in solids]
    for shape in shapes:
        if shape.volume < 0:
            shape.invert()
    whole = sum(shapes[1:], shapes[0])
    mesh = Mesh.plain(whole.vertices, whole.faces)
    is_trim = np.repeat([s.is_trim for s in solids], [len(shape.vertices) for shape in shapes])
    mesh = replace(mesh, uv=np.where(is_trim[:, None], (0.9, 0.3), mesh.uv), pieces=tuple(pieces))
    mesh = mesh.moved(
        Pose(known.object_from_scan.rotation, -known.object_from_scan.rotation @ mesh.centre)
    ).scaled(0.001)
    return replace(mesh, pieces=mesh.pieces or (flat_footed(mesh.hull, mesh.size[1] / 2),))


def _smoothed(cage: Array, times: int = 2) -> Array:
    """Cuts a cage's corners by Chaikin's rule: around each ring, and from ring to ring."""
    for _ in range(times):
        after = np.roll(cage, -1, axis=1)
        cage = np.stack([3 * cage + after, cage + 3 * after], axis=2).reshape(len(cage), -1, 3) / 4
        cuts = [ring for a, b in pairwise(cage) for ring in (3 * a + b, a + 3 * b)]
        cage = np.array([cage[0], *np.divide(cuts, 4), cage[-1]])
    return cage


def _closed(rings: Array) -> tuple[Array, Array]:
    """Gives the vertices and triangles of a stack of rings, with a fan over each end."""
    index = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    index = np.vstack([0 * index[0] + index.size, index, 0 * index[0] + index.size + 1])
    beside = np.roll(index, -1, axis=1)
    lower = np.stack([index[:-1], beside[:-1], beside[1:]], axis=-1)[1:]
    upper = np.stack([index[:-1], beside[1:], index[1:]], axis=-1)[:-1]
    vertices = np.vstack([*rings, rings[0].mean(axis=0), rings[-1].mean(axis=0)])
    return vertices, np.vstack([*lower, *upper])


def _beam(stations: Sequence[tuple[float, ...]], bevel: float, roof: float = 1.0) -> Array:
    """Makes a smooth beam through stations of x, half width, bottom and top.

    `bevel` is the share of the section that its corners take; `roof` narrows its top.
    """
    near, far = 1 - bevel, bevel / 2
    across = np.array([near, 1, roof, roof * near, -roof * near, -roof, -1, -near])
    up = np.array([0, far, 1 - far, 1, 1, 1 - far, far, 0])
    x, half, bottom, top = np.array(stations).T[..., None]
    return _smoothed(np.stack([x + 0 * up, half * across, bottom + (top - bottom) * up], axis=-1))


def _mug(rng: Random) -> tuple[list[_Solid], list[Array]]:
    lip, height, wall = rng.uniform((37, 82, 3.5), (45, 112, 5))
    heel, hip, neck = lip * rng.uniform((0.82, 0.93, 0.95), (1, 1.03, 1.02))
    outside = [(heel - 6, 0), (heel, 0), (heel, 6), (hip, 0.35 * height), (neck, 0.75 * height)]
    outside += [(lip, height - 3), (lip, height)]
    inside = [(radius - wall, max(level, 7)) for radius, level in reversed(outside)]
    angles = np.linspace(0, 2 * np.pi, _STAVES, endpoint=False)
    cage = np.array(
        [np.c_[r * np.cos(angles), r * np.sin(angles), 0 * angles + z] for r, z in outside + inside]
    )
    body = _smoothed(cage, 1)
    reach, top, bottom, droop = rng.uniform((27, 0.78, 0.16, 0), (36, 0.88, 0.3, 12))
    top, bottom = top * height, bottom * height
    path = np.array([
        (neck - wall / 2, top), (neck + 0.5 * reach, top + 4), (neck + reach, top - 8),
        (neck + reach - droop / 2, (top + bottom) / 2), (hip + reach - 6 - droop, bottom + 4),
        (min(hip, (hip + heel) / 2 + 1) - wall / 2, bottom),
    ])  # fmt: skip
    slope = np.arctan2(*np.gradient(path, axis=0).T[::-1])[:, None]
    out, aside = np.array([[1, 1, -1, -1], [1, -1, -1, 1]]) * rng.uniform((3.5, 6), (5, 9))[:, None]
    x, z = path[:, :1] - out * np.sin(slope), path[:, 1:] + out * np.cos(slope)
    handle = _smoothed(np.stack([x, aside + 0 * x, z], axis=-1))
    ring = np.concatenate([body, body[:, :1]], axis=1)
    # A stave is in two storeys, since the wall bends in on its way down.
    storeys = ring[np.r_[2:9, -9:-4]], ring[8:-8]
    pieces = [each[:, k : k + 3] for each in storeys for k in range(0, 2 * _STAVES, 2)]
    pieces += [body[np.r_[:4, -2:0]], *(handle[k : k + 7] for k in range(0, len(handle) - 1, 6))]
    solids = [_Solid(body), _Solid(handle, bool(rng.random() < 0.3))]
    return solids, [piece.reshape(-1, 3) for piece in pieces]


def _mouse(rng: Random) -> tuple[list[_Solid], list[Array]]:
    length, half, height = rng.uniform((100, 29, 33), (124, 34, 41))
    places = length * np.array([0, 0.02, 0.2, 0.45, rng.uniform(0.62, 0.75), 0.92, 1])
    halves = half * rng.uniform(
        (0.5, 0.72, 0.9, 0.88, 1, 0.75, 0.25), (0.7, 0.88, 1, 1, 1.06, 0.9, 0.4)
    )
    tops = height * rng.uniform(
        (0.3, 0.42, 0.68, 0.95, 1.02, 0.62, 0.22), (0.4, 0.55, 0.8, 1.02, 1.08, 0.8, 0.3)
    )
    bevel, roof, skirt = rng.uniform((0.45, 0.8, 0.2), (0.7, 0.98, 0.4))
    shell = _beam(list(zip(places, halves, 0 * tops + 1, tops, strict=True)), bevel, roof)
    tray = _beam(list(zip(places, halves, 0 * tops, skirt * tops, strict=True)), 0.2)
    at = length * rng.uniform(0.17, 0.27)
    crest = np.interp(at, places, tops)
    wheel = [
        (at + x, 3.5, crest - 10, crest + z) for x, z in ((-11, -6), (-6, 2), (6, 4), (11, -2))
    ]
    return [_Solid(shell), _Solid(tray, True), _Solid(_beam(wheel, 0.4), True)], []


def _stapler(rng: Random) -> tuple[list[_Solid], list[Array]]:
    length, half, plate, heel = rng.uniform((112, 14, 6, 24), (155, 19, 10, 32))
    nose, arm, bevel, taper = rng.uniform((42, 12, 0.15, 0.7), (54, 18, 0.5, 0.95))
    end, slim, post = (
        length * rng.uniform(0.92, 0.98),
        half * taper,
        length * rng.uniform(0.2, 0.32),
    )
    base = [(0, slim, 0, plate), (3, half, 0, plate), (0.5 * length, half, 0, plate)]
    base += [(length - 8, half, 0, plate), (length, 0.75 * half, 0, 0.7 * plate)]
    middle = (heel + nose) / 2 + rng.uniform(1, 6)
    cap = [(1, 0.8 * slim, heel - arm, heel - 4), (5, slim, heel - arm, heel)]
    cap += [(end / 2, slim, (heel + nose) / 2 - arm, middle), (end - 6, slim, nose - arm, nose)]
    cap += [(end, 0.8 * slim, nose - arm, nose - 4)]
    levels = [(x, np.interp(x, (0, end), (heel, nose)) - arm) for x in (10, 12, end - 7, end - 5)]
    magazine = [(x, 0.55 * slim, level - 8, level + 3) for x, level in levels]
    hinge = [
        (x, 0.9 * slim, 2, top)
        for x, top in ((2, heel - 6), (4, heel - 4), (post - 6, heel - 4), (post, plate + 3))
    ]
    anvil = [(end - x, 0.5 * half, 2, plate + 1) for x in (26, 25, 7, 6)]
    return [
        _Solid(_beam(base, 0.2), bool(rng.random() < 0.4)),
        _Solid(_beam(cap, bevel, rng.uniform(0.8, 1))),
        _Solid(_beam(magazine, 0.1), True),
        _Solid(_beam(hinge, 0.15), bool(rng.random() < 0.5)),
        _Solid(_beam(anvil, 0.1), True),
    ], []
