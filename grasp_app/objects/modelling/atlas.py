"""Textures a mesh from six straight-on pictures, one of each side of its box. Here z is up."""

from collections.abc import Mapping

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, X, Y, Z
from grasp_app.objects.meshes import Mesh

TILE = 512  # px along each side of one picture in the atlas.
SIDES = {
    "front": (X, -Z), "back": (-X, -Z), "right": (Y, -Z),
    "left": (-Y, -Z), "top": (X, -Y), "bottom": (X, Y),
}  # fmt: skip
"""The directions in which each picture's columns and rows run."""
_FAR = 200  # The camera's distance in mesh sizes, from which the view is all but orthographic.


def straight_on(mesh: Mesh, side: str, pixels: int = TILE) -> tuple[Pose, Intrinsics]:
    """Gives the `camera_from_mesh` and the lens with which one side of its box fills a picture."""
    right, down = SIDES[side]
    rotation, distance = np.array([right, down, np.cross(right, down)]), _FAR * mesh.size.max()
    lens = Intrinsics.ideal(pixels, pixels, 1)
    lens.matrix[[0, 1], [0, 1]] = pixels * distance / np.abs(rotation[:2] @ mesh.size)
    return Pose(rotation, Z * distance - rotation @ mesh.centre), lens


def wrapped(shape: Mesh, pictures: Mapping[str, Array]) -> Mesh:
    """Textures a shape with a picture for each side. A face takes the side that it most faces."""
    axes = np.array(list(SIDES.values()))
    side_of = (shape.face_vectors @ np.cross(axes[:, 1], axes[:, 0]).T).argmax(axis=1)
    corners = shape.faces * len(SIDES) + side_of[:, None]
    kept, faces = np.unique(corners, return_inverse=True)
    vertices, side = shape.vertices[kept // len(SIDES)], kept % len(SIDES)
    within = 0.5 + np.einsum("nij,nj->ni", axes[side], (vertices - shape.centre) / shape.size)
    uv = (within.clip(0.004, 0.996) + np.column_stack([side % 3, side // 3])) / (3, 2)
    tiles = [
        cv2.resize(pictures[name], (TILE, TILE), interpolation=cv2.INTER_AREA) for name in SIDES
    ]
    texture = np.vstack([np.hstack(tiles[:3]), np.hstack(tiles[3:])])
    return Mesh(vertices, faces.reshape(-1, 3).astype(np.int32), uv, texture)
