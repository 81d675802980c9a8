"""Treats a mesh as a solid: how it rests, and which way is up."""

import cv2
import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from grasp_app.geometry import Array, Pose, X, Y, Z, rotation_between, unit
from grasp_app.objects.meshes import Mesh

_FLAT = 0.015  # A share of its shortest side. Points this near the lowest one bear its weight.
_MIN_TIP = np.radians(5)  # rad. A pose that topples at a smaller tilt is not steady.
_SQUARE = np.radians(1.5)  # rad. A base that is this near an axis of the file is taken to be on it.
_NEAR = np.radians(12)  # rad. Directions this near each other belong to the same resting face.


def centre_of_mass(points: Array) -> Array:
    """Gives the centre of mass of the points' convex hull, since a mesh need not be closed."""
    return np.asarray(trimesh.convex.convex_hull(points).center_mass)


def resting_directions(points: Array) -> list[Array]:
    """Gives the directions that point down when the solid lies steady, the steadiest first."""
    hull, centre = ConvexHull(points), centre_of_mass(points)
    corners = points[hull.vertices] - centre
    a, b, c = points[hull.simplices.T]
    largest = np.argsort(-np.linalg.norm(np.cross(b - a, c - a), axis=1))[:200]
    normals = hull.equations[largest, :3]
    tips = np.array([_tipping_angle(corners, normal) for normal in normals])
    found: list[Array] = []
    for normal in normals[np.argsort(-tips)][: np.count_nonzero(tips > _MIN_TIP)]:
        if all(normal @ other < np.cos(2 * _NEAR) for other in found):
            found.append(normal)
    return found


def _tipping_angle(corners: Array, down: Array) -> float:
    turned = corners @ rotation_between(down, Z).T
    height = turned[:, 2].max()
    foot = turned[turned[:, 2] > height - _FLAT * np.ptp(corners, axis=0).min(), :2] / height
    return float(np.arctan(cv2.pointPolygonTest(cv2.convexHull(foot.astype("f4")), (0, 0), True)))


def standing_frame(mesh: Mesh, up: Array) -> Pose:
    """Gives `object_from_mesh`: centred on its box, y down as it stands, x along its length.

    It stands as the file has it if it can. The file's own axes are kept where they nearly fit.
    """
    resting = resting_directions(mesh.vertices) or [-up]
    down = next((each for each in resting if each @ -up > np.cos(_NEAR)), resting[0])
    axes = np.vstack([np.eye(3), -np.eye(3)])
    nearest = axes[(axes @ down).argmax()]
    rotation = rotation_between(nearest, Y) @ rotation_between(
        down, nearest if down @ nearest < np.cos(_SQUARE) else down
    )
    hull = mesh.hull @ rotation.T

    def footprint(angle: float) -> float:
        x, _, z = np.ptp(Pose.at((0, 0, 0), Y * angle).apply(hull), axis=0)
        return float(
            x * z * (1 + 0.1 * (z > 1.02 * x)) * (1 if angle % (np.pi / 2) < 1e-9 else 1.03)
        )

    turn = Pose.at((0, 0, 0), Y * min(np.radians(np.arange(180)), key=footprint)) @ Pose(rotation)
    return Pose.at(-mesh.moved(turn).centre) @ turn


def faces_to_stand_on(mesh: Mesh) -> list[tuple[float, float, float]]:
    """Gives the outward directions of the faces of its box that it can stand on, bottom first."""
    resting = resting_directions(mesh.vertices)
    steady = [a for a in (-Y, X, -X, Z, -Z) if any(a @ unit(r) > np.cos(_NEAR) for r in resting)]
    return [(x + 0.0, y + 0.0, z + 0.0) for x, y, z in np.array([Y, *steady]).tolist()]
