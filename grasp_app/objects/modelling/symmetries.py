"""Finds the turns that leave a mesh's shape the same, and whether its print stays the same too."""

import numpy as np
from scipy.spatial import KDTree

from grasp_app.geometry import Array, Pose, X, Y, Z
from grasp_app.objects.catalogue import Symmetry, turns_of
from grasp_app.objects.meshes import Mesh

ROUND = 24
"""This order stands for a symmetry at every angle."""
_SAMPLES, _PROBES = 40_000, 3000  # Points on the surface, and those of them that are turned.
_SLACK = 0.025  # Share of its longest side by which a scan may miss its own symmetry.
_COLOUR_SLACK = 25  # Of 255, which allows for the light that a scan's texture was taken in.
_NEIGHBOURS = 12  # Samples among which a colour must be: a spot of about 3 mm on a can.
_NEARLY_ALL = (
    99.5  # Percent of the surface that must agree. A spout or a logo is more than the rest.
)


class Surface:
    """Points all over a mesh that is centred on its box, with their colours."""

    def __init__(self, mesh: Mesh) -> None:
        rng, areas = np.random.default_rng(0), np.linalg.norm(mesh.face_vectors, axis=1)
        corners = mesh.faces[rng.choice(len(areas), _SAMPLES, p=areas / areas.sum())]
        shares = rng.dirichlet([1, 1, 1], _SAMPLES)[..., None]
        self._points, uv = (
            (each[corners] * shares).sum(axis=1) for each in (mesh.vertices, mesh.uv)
        )
        x, y = (uv.clip(0, 0.9999) * mesh.texture.shape[1::-1]).astype(int).T
        self._colours, self._tree = mesh.texture[y, x], KDTree(self._points)
        self.slack = _SLACK * float(mesh.size.max())

    def shape_miss(self, axis: Array, order: int, percent: float = _NEARLY_ALL) -> float:
        """Gives the metres within which this percentage of the turned surface lies on itself."""
        misses = (self._tree.query(points)[0] for points in self._turned(axis, order))
        return float(max(np.percentile(each, percent) for each in misses))

    def symmetry(self, axis: Array, order: int) -> Symmetry:
        """Describes a symmetry of the shape, with whether the print shares it."""
        own, miss = self._colours[:_PROBES].astype(int), 0.0
        for points in self._turned(axis, order):
            there = self._colours[self._tree.query(points, _NEIGHBOURS)[1]]
            beyond = np.maximum(there.min(axis=1) - own, own - there.max(axis=1)).max(axis=1)
            miss = max(miss, float(np.percentile(beyond, _NEARLY_ALL)))
        x, y, z = (axis.round(6) + 0.0).tolist()
        return Symmetry(axis=(x, y, z), order=order, of_print=bool(miss < _COLOUR_SLACK))

    def _turned(self, axis: Array, order: int) -> list[Array]:
        steps = (3, 4, 6) if order == ROUND else (1,)  # No polygon fits all of 45°, 60° and 90°.
        turns = (Pose.at((0, 0, 0), axis * 2 * np.pi * step / order) for step in steps)
        return [turn.apply(self._points[:_PROBES]) for turn in turns]


def find_symmetries(surface: Surface) -> list[Symmetry]:
    """Gives the fewest symmetries about the axes of its box from which the others follow."""
    orders = [
        (
            next((n for n in (ROUND, 6, 4, 2) if surface.shape_miss(axis, n) < surface.slack), 1),
            axis,
        )
        for axis in (Y, X, Z)
    ]
    found: list[Symmetry] = []
    for order, axis in sorted(orders, key=lambda pair: -pair[0]):
        # A ball's every turn would be thousands, and a half turn across the first axis will do.
        order = min(order, 2) if found and found[0].order != 4 else order
        step = Pose.at((0, 0, 0), axis * 2 * np.pi / order)
        if all(step.angle_to(turn) > 0.01 for turn in turns_of(found)):
            found.append(surface.symmetry(axis, order))
    return found
