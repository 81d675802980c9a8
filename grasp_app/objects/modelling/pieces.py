"""Splits a mesh into convex pieces, so that a simulated finger can enter a cup or a handle."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.objects.catalogue import flat_footed
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.raster import draw

_CELLS = 32  # Along each side of its box, for telling the solid from the air.
_NEARLY_CONVEX = 0.94  # The share of its hull that a solid must fill for the hull to stand for it.
_LEAST_AIR = 0.008  # Share of the whole hull. A piece with less air in it is not cut again.
_MAX_PIECES = 24  # Each piece adds to the cost of simulating contact.
_OVERLAP = 0.001  # m by which pieces reach past a cut, so that no crack is left.


@dataclass(frozen=True, eq=False)
class _Piece:
    surface: Array
    inside: Array
    """The centres of the solid's cells."""

    @property
    def hull(self) -> ConvexHull:
        return ConvexHull(np.vstack([self.surface, self.inside]), qhull_options="QJ")

    def cut(self, axis: int, at: float) -> list["_Piece"]:
        return [
            _Piece(
                self.surface[side * (self.surface[:, axis] - at) > -_OVERLAP],
                self.inside[side * (self.inside[:, axis] - at) > 0],
            )
            for side in (-1, 1)
        ]


def convex_pieces(mesh: Mesh) -> tuple[Array, ...]:
    """Gives point sets whose hulls make the solid. The piece with the most air in it is cut, square
    to an axis, until none has much. The mesh is centred on its box, and need not be closed."""
    whole, cell = _Piece(mesh.dense_points, _inside(mesh)), mesh.size.prod() / _CELLS**3
    volume, bottom = whole.hull.volume, mesh.size[1] / 2
    if len(whole.inside) * cell > _NEARLY_CONVEX * volume:
        return (flat_footed(mesh.hull, bottom),)
    air = {whole: volume}
    while len(air) < _MAX_PIECES and max(air.values()) > _LEAST_AIR * volume:
        del air[worst := max(air, key=air.__getitem__)]
        halves = _best_cut(worst)
        air |= {p: (p.hull.volume - len(p.inside) * cell) * (len(halves) > 1) for p in halves}
    hulls = (piece.hull for piece in air)
    pieces = (flat_footed(hull.points[hull.vertices], bottom) for hull in hulls)
    return tuple(piece for piece in pieces if np.ptp(piece, axis=0).min() > 1e-4)


def _best_cut(piece: _Piece) -> list[_Piece]:
    """Gives the two halves whose hulls are least, or the piece itself if it is too small to cut."""
    few = _Piece(*(each[:: len(each) // 700 + 1] for each in (piece.surface, piece.inside)))
    low, sides = few.surface.min(axis=0), np.ptp(few.surface, axis=0)
    costs = {}
    for axis in range(3):
        for share in np.linspace(0.1, 0.9, 9):
            halves = few.cut(axis, at := low[axis] + share * sides[axis])
            if min(len(half.surface) for half in halves) >= 12:
                # No first cut of a cup gains anything, and then one through the middle is best.
                uneven = 1 + 0.1 * abs(share - 0.5) - 0.05 * sides[axis] / sides.max()
                costs[axis, at] = uneven * sum(half.hull.volume for half in halves)
    return piece.cut(*min(costs, key=costs.__getitem__)) if costs else [piece]


def _inside(mesh: Mesh) -> Array:
    """Gives the centres of the cells that lie behind the surface from each of 26 directions."""
    cells = ((np.indices((_CELLS,) * 3).reshape(3, -1).T + 0.5) / _CELLS - 0.5) * mesh.size
    reach = float(np.linalg.norm(mesh.size))
    lens = Intrinsics.ideal(256, 256, 250 * 50)
    for direction in filter(np.any, np.indices((3, 3, 3)).reshape(3, -1).T - 1.0):
        pose = Pose(rotation_between(direction, Z), Z * 50 * reach)
        points = pose.apply(cells)
        x, y = lens.project(points).round().astype(int).T
        cells = cells[points[:, 2] > draw(mesh, pose, lens).depth[y, x]]
    return np.asarray(cells)
