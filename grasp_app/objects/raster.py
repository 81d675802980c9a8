"""Draws meshes with no GL: for comparing with a picture, and for making training labels."""

from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.jit import compiled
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

    def colours(self) -> Array:
        """Gives each pixel's unlit colour from the texture. Outside the mask it means nothing."""
        levels = self.mesh.texture_pyramid
        level = np.log2(max(self.pixel_size / self.mesh.texel, 1)) + 0.3
        texture = levels[min(int(level), len(levels) - 1)]
        x, y = cv2.split(self.spread(self.mesh.uv * texture.shape[1::-1] - 0.5))
        return cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def draw(mesh: Mesh, camera_from_mesh: Pose, camera: Intrinsics) -> Drawing:
    """Rasterises a mesh as the camera sees it, but without the lens's distortion."""
    projection = camera.matrix @ camera_from_mesh.matrix[:3]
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
    for i in range(len(vertices)):
        for row in range(3):
            p = projection[row]
            screen[i, row] = (
                p[0] * vertices[i, 0] + p[1] * vertices[i, 1] + p[2] * vertices[i, 2] + p[3]
            )
        nearness = 1 / screen[i, 2] if screen[i, 2] > _NEAR else 0.0
        screen[i] = screen[i, 0] * nearness, screen[i, 1] * nearness, nearness

    depth = np.full((height, width), np.inf, np.float32)
    shown = np.full((height, width), -1, np.int32)
    weights = np.empty((height, width, 2), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by = screen[a, 0], screen[a, 1], screen[b, 0], screen[b, 1]
        cx, cy = screen[c, 0], screen[c, 1]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if area >= 0 or min(screen[a, 2], screen[b, 2], screen[c, 2]) == 0:
            continue  # It faces away, or reaches behind the camera.
        left, right = int(np.ceil(min(ax, bx, cx))), int(np.floor(max(ax, bx, cx)))
        top, bottom = int(np.ceil(min(ay, by, cy))), int(np.floor(max(ay, by, cy)))
        for y in range(max(top, 0), min(bottom + 1, height)):
            for x in range(max(left, 0), min(right + 1, width)):
                u = ((x - ax) * (cy - ay) - (y - ay) * (cx - ax)) / area
                v = ((bx - ax) * (y - ay) - (by - ay) * (x - ax)) / area
                if u < -1e-9 or v < -1e-9 or u + v > 1 + 1e-9:
                    continue
                z = 1 / ((1 - u - v) * screen[a, 2] + u * screen[b, 2] + v * screen[c, 2])
                if z < depth[y, x]:
                    depth[y, x], shown[y, x] = z, face
                    weights[y, x, 0], weights[y, x, 1] = u * screen[b, 2] * z, v * screen[c, 2] * z
    return depth, shown, weights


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
