"""Draws meshes with no GL: for comparing with a picture, and for making training labels."""

from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.jit import compiled, inlined
from grasp_app.objects.meshes import Mesh

_NEAR = 0.02  # m: the near plane. A triangle that reaches nearer to the camera is not drawn.


@dataclass(frozen=True, eq=False)
class Drawing:
    """What one mesh shows at each pixel of an ideal camera."""

    mesh: Mesh
    depth: Array
    """Each pixel's distance along z in metres, or infinity where it shows nothing."""
    face: Array
    """The index of the face that each pixel shows, or -1 for none."""
    weights: Array
    """Each pixel's barycentric weights for the second and the third vertex of its face."""
    pixel_size: float
    """The width of one pixel in metres, at the distance of the mesh's origin."""

    @property
    def mask(self) -> Array:
        return self.face >= 0

    def spread(self, per_vertex: Array) -> Array:
        """Interpolates (vertices, C) values over the picture, to (height, width, C)."""
        return np.asarray(_interpolate(per_vertex, self.mesh.faces, self.face, self.weights))

    @property
    def texture(self) -> Array:
        """The mesh's texture, at about one texel to a pixel."""
        levels = self.mesh.texture_pyramid
        level = np.log2(max(self.pixel_size / self.mesh.texel, 1)) + 0.3
        return levels[min(int(level), len(levels) - 1)]

    def colours(self) -> Array:
        """Gives each pixel's unlit colour from the texture. Outside the mask it means nothing."""
        texture = self.texture
        x, y = cv2.split(self.spread(self.mesh.uv * texture.shape[1::-1] - 0.5))
        return cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def draw(mesh: Mesh, camera_from_mesh: Pose, camera: Intrinsics) -> Drawing:
    """Rasterises a mesh as the camera sees it, but without the lens's distortion."""
    projection = camera.matrix @ camera_from_mesh.rows
    depth, face, weights = _rasterise(mesh.vertices, mesh.faces, projection, *camera.size)
    return Drawing(mesh, depth, face, weights, camera_from_mesh.position[2] / camera.focal)


def draw_tightly(
    mesh: Mesh, camera_from_mesh: Pose, camera: Intrinsics
) -> tuple[Drawing, tuple[slice, slice]]:
    """Draws only the window of the picture that the mesh can reach, and says which that is."""
    hull = camera_from_mesh.apply(mesh.hull)
    low, high = np.zeros(2, int), np.array(camera.size)
    if hull[:, 2].min() > _NEAR:
        pixels = hull @ camera.matrix[:2].T / hull[:, 2:]
        low = np.clip(pixels.min(axis=0) - 2, 0, high - 1).astype(int)
        high = np.clip(pixels.max(axis=0) + 3, low + 1, high).astype(int)
    matrix = camera.matrix.copy()
    matrix[:2, 2] -= low
    window = Intrinsics(int(high[0] - low[0]), int(high[1] - low[1]), matrix)
    return draw(mesh, camera_from_mesh, window), np.s_[low[1] : high[1], low[0] : high[0]]


@compiled
def _rasterise(
    vertices: Array, faces: Array, projection: Array, width: int, height: int
) -> tuple[Array, Array, Array]:
    screen = np.empty((len(vertices), 3))
    # Of each vertex, the first column and row of pixels that are not before it, and past it.
    bounds = np.empty((len(vertices), 4), np.int32)
    p = projection
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        w = p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3]
        nearness = 1 / w if w > _NEAR else 0.0
        u = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) * nearness
        v = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) * nearness
        screen[i, 0], screen[i, 1], screen[i, 2] = u, v, nearness
        bounds[i, 0], bounds[i, 2] = _clamped(np.ceil(u), width), _clamped(np.floor(u) + 1, width)
        bounds[i, 1], bounds[i, 3] = _clamped(np.ceil(v), height), _clamped(np.floor(v) + 1, height)

    # Most faces turn away or hold no pixel. They are left out with no branch, which is quicker.
    kept, count = np.empty((len(faces) + 1, 5), np.int32), 0
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        left, top = (
            min(bounds[a, 0], bounds[b, 0], bounds[c, 0]),
            min(bounds[a, 1], bounds[b, 1], bounds[c, 1]),
        )
        right, bottom = (
            max(bounds[a, 2], bounds[b, 2], bounds[c, 2]),
            max(bounds[a, 3], bounds[b, 3], bounds[c, 3]),
        )
        ax, ay = screen[a, 0], screen[a, 1]
        faces_us = (screen[b, 0] - ax) * (screen[c, 1] - ay) < (screen[b, 1] - ay) * (
            screen[c, 0] - ax
        )
        at = np.uint32(count)
        kept[at, 0], kept[at, 1], kept[at, 2], kept[at, 3], kept[at, 4] = (
            face,
            left,
            top,
            right,
            bottom,
        )
        count += faces_us & (left < right) & (top < bottom)

    depth = np.full((height, width), np.inf, np.float32)
    shown = np.full((height, width), -1, np.int32)
    weights = np.empty((height, width, 2), np.float32)
    for k in range(count):
        face = kept[k, 0]
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        near_a, near_b, near_c = screen[a, 2], screen[b, 2], screen[c, 2]
        if min(near_a, near_b, near_c) == 0:
            continue  # It reaches behind the camera.
        ax, ay = screen[a, 0], screen[a, 1]
        bx, by, cx, cy = screen[b, 0] - ax, screen[b, 1] - ay, screen[c, 0] - ax, screen[c, 1] - ay
        scale = 1 / (bx * cy - by * cx)
        for row in range(np.uint32(kept[k, 2]), np.uint32(kept[k, 4])):
            for column in range(np.uint32(kept[k, 1]), np.uint32(kept[k, 3])):
                u = ((column - ax) * cy - (row - ay) * cx) * scale
                v = (bx * (row - ay) - by * (column - ax)) * scale
                if (u >= -1e-9) & (v >= -1e-9) & (u + v <= 1 + 1e-9):
                    z = 1 / ((1 - u - v) * near_a + u * near_b + v * near_c)
                    if z < depth[row, column]:
                        depth[row, column], shown[row, column] = z, face
                        weights[row, column, 0], weights[row, column, 1] = (
                            u * near_b * z,
                            v * near_c * z,
                        )
    return depth, shown, weights


@inlined
def _clamped(value: float, limit: int) -> int:
    return int(min(value, limit)) if value > 0 else 0


@compiled
def _interpolate(values: Array, faces: Array, shown: Array, weights: Array) -> Array:
    height, width = shown.shape
    result = np.zeros((height, width, values.shape[1]), np.float32)
    for y in range(height):
        for x in range(width):
            face = shown[y, x]
            if face >= 0:
                a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
                u, v = weights[y, x, 0], weights[y, x, 1]
                for k in range(values.shape[1]):
                    result[y, x, k] = (
                        (1 - u - v) * values[a, k] + u * values[b, k] + v * values[c, k]
                    )
    return result
