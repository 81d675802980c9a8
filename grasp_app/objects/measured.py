"""Makes an object, with a mesh and grasps, of a thing whose shape the robot has just measured."""

import numpy as np

from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import GraspTemplate, KnownObject, ObjectFile
from grasp_app.objects.meshes import Mesh

UNKNOWN_THING = "unknown thing"
"""Every measured thing has this name."""
_DENSITY = 400  # kg/m³ of its box: a part-filled carton. It is only a guess.
_ROUND = 0.004  # m wider than at its narrowest, within which any direction suits the fingers.
_OFF_TABLE = 0.012  # m from the table to the lowest fingertips, which leaves room to press.
_SLIDE = 0.012  # m to either side of its middle. Further out, its weight would swing it.


def measured_object(hull: Array) -> KnownObject:
    """Makes the object that fills the convex hull of (N, 3) points, which are in its own frame:
    centred on their bounding box, with y down."""
    size = np.ptp(hull, axis=0)
    spec = ObjectFile.model_validate(
        {
            "format_version": 1,
            "bop_id": 1,
            "plain": True,
            "scan_rotation": Pose().rotation.tolist(),
            "scan_translation": (0, 0, 0),
            "size": size.tolist(),
            "mass": _DENSITY * float(size.prod()),
            "grasps": _from_above(hull, size),
        }
    )
    known, mesh = KnownObject(UNKNOWN_THING, spec, is_measured=True), _convex(hull)
    vars(known).update(scan=mesh, mesh=mesh)
    return known


def _convex(points: Array) -> Mesh:
    from scipy.spatial import ConvexHull  # Slow to import.

    hull = ConvexHull(points)
    used, faces = np.unique(hull.simplices, return_inverse=True)
    vertices, faces = points[used], faces.reshape(-1, 3)
    a, b, c = vertices[faces.T]
    is_inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) < 0
    return Mesh.plain(vertices, np.where(is_inward[:, None], faces[:, ::-1], faces))


def _from_above(hull: Array, size: Array) -> list[GraspTemplate]:
    """Closes across the sides of its box, and across any direction in which it is as narrow.
    Fingers that closed on a diagonal would turn it."""
    angles = np.arange(0, 180, 30)
    directions = np.column_stack(
        [np.cos(np.radians(angles)), 0 * angles, np.sin(np.radians(angles))]
    )
    widths = np.ptp(hull @ directions.T, axis=0)
    suits = (angles % 90 == 0) | (widths < widths.min() + _ROUND)
    lowest = size[1] / 2 - _OFF_TABLE
    return [
        GraspTemplate(
            name="top",
            position=(0, depth, 0),
            approach=(0, 1, 0),
            closing=(x, 0, z),
            slide=[(-z * by, 0, x * by) for by in (-_SLIDE, _SLIDE)],
            tilt_deg=[0, -15, 15],
        )
        for x, _, z in directions[suits].tolist()
        for depth in sorted({float(lowest), float(min(lowest, _OFF_TABLE))})
    ]
