"""Domain-randomised lighting: coloured lamps, shadows, dark corners, gloss and bare metal."""

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, Z, unit
from grasp_app.jit import compiled
from grasp_app.objects.raster import draw_tightly
from sim.synthetic.layouts import Shot
from sim.synthetic.supplies import Item, Random, log_uniform
from sim.synthetic.surfaces import Surfaces, develop

# The shadow map's lens. From the lamp, 2.5 m away, it covers 0.9 m of the table.
_SHADOW_CAMERA = Intrinsics.ideal(512, 512, 1400)
_FLAT_LIGHT = 0.2  # The share of pictures with little shading, as under an office ceiling.
_OCCLUSION_STEP = 3  # Pixels between those whose occlusion is worked out. It varies slowly.


def light_randomly(
    rng: Random, items: list[Item], shot: Shot, surfaces: Surfaces, sky: Array
) -> Array:
    towards_lamps = unit(rng.normal(size=(3, 3)) + Z + unit(shot.world_from_camera.position) / 2)
    is_flat = rng.random() < _FLAT_LIGHT
    strengths = rng.dirichlet([3, 1, 1, 25 if is_flat else 3]) * log_uniform(rng, 0.9, 2.4)
    colours = strengths[:, None] * np.exp(rng.normal(0, 0.12, (4, 3)))
    lamp_from_world = Pose.looking_at(towards_lamps[0] * 2.5, (0, 0, 0)).inverse()
    lamp_projection = _SHADOW_CAMERA.matrix @ (lamp_from_world @ shot.world_from_camera).matrix[:3]
    shines = [1.5 * rng.random() ** 2 if i.is_moulded else 0.7 * rng.random() ** 3 for i in items]
    gloss = np.column_stack([shines, rng.uniform(2, 8, len(items))])
    gain, glow = _shade(
        surfaces.depth,
        surfaces.item,
        surfaces.normal_and_metal,
        surfaces.camera.matrix,
        towards_lamps @ shot.world_from_camera.rotation,
        colours,
        gloss,
        np.minimum(cv2.GaussianBlur(sky, (0, 0), rng.uniform(0.5, 4)), 20) * rng.uniform(0.5, 2),
        _nearest_to_lamp(items, lamp_from_world),
        lamp_projection,
        log_uniform(rng, 1, 8) * rng.normal(0, 0.7, (8, 2)),
    )
    openness = _openness(rng, surfaces)[..., None]
    return develop(surfaces, gain * openness, glow * openness, shot.intrinsics.size)


def _openness(rng: Random, surfaces: Surfaces) -> Array:
    """Gives the share of the light that reaches each pixel past the surfaces near it (ambient
    occlusion). That darkens a mug's inside, and the table about a thing's foot."""
    some = np.s_[::_OCCLUSION_STEP, ::_OCCLUSION_STEP]
    hidden = _occlusion(
        np.ascontiguousarray(surfaces.depth[some]),
        np.ascontiguousarray(surfaces.normal_and_metal[some]),
        surfaces.camera.matrix / _OCCLUSION_STEP,
        rng.normal(size=(256, 2)),
        rng.uniform(0.02, 0.06),
    )
    smooth = cv2.resize(cv2.GaussianBlur(hidden, (3, 3), 0), surfaces.camera.size)
    return np.asarray(np.exp(smooth * np.float32(-rng.uniform(1, 9))))


@compiled
def _occlusion(depth: Array, normals: Array, matrix: Array, offsets: Array, reach: float) -> Array:
    """Gives the mean, over 16 neighbours, of the sine of their height over each pixel's tangent
    plane. Those further than about `reach` metres count less."""
    hidden, focal = np.zeros(depth.shape, np.float32), matrix[0, 0]
    for row, column in np.ndindex(depth.shape):
        z = depth[row, column]
        if not np.isfinite(z):
            continue
        nx, ny, nz, _ = normals[row, column]
        first = (row % 4 * 4 + column % 4) * 16
        for k in range(first, first + 16):
            u = round(column + offsets[k, 0] * reach * focal / z / 2)
            v = round(row + offsets[k, 1] * reach * focal / z / 2)
            if 0 <= u < depth.shape[1] and 0 <= v < depth.shape[0] and np.isfinite(depth[v, u]):
                dx = ((u - matrix[0, 2]) * depth[v, u] - (column - matrix[0, 2]) * z) / focal
                dy = ((v - matrix[1, 2]) * depth[v, u] - (row - matrix[1, 2]) * z) / focal
                dz = depth[v, u] - z
                gap = np.sqrt(dx * dx + dy * dy + dz * dz) + 0.001
                sine = max((nx * dx + ny * dy + nz * dz) / gap - 0.1, 0.0)
                hidden[row, column] += sine / (1 + (gap / reach) ** 4) / 16
    return hidden


def _nearest_to_lamp(items: list[Item], lamp_from_world: Pose) -> Array:
    """Renders the shadow map: the depth of the nearest surface, as the lamp sees it."""
    nearest = np.full(_SHADOW_CAMERA.size, np.inf, np.float32)
    for item in items:
        pose = lamp_from_world @ item.world_from_mesh
        drawing, window = draw_tightly(item.mesh, pose, _SHADOW_CAMERA)
        np.minimum(nearest[window], drawing.depth, out=nearest[window])
    return nearest


@compiled
def _shade(
    depth: Array, item: Array, normal_and_metal: Array, matrix: Array, lamps: Array,
    colours: Array, gloss: Array, sky: Array, nearest_to_lamp: Array, lamp_projection: Array,
    lamp_spots: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """Gives each pixel's RGB gain and glow for `develop`, by Phong shading.

    `lamps` are three directions in the camera's frame, and the first casts shadows. The last of the
    four `colours` is the ambient light.
    """
    gain = np.ones((*depth.shape, 3), np.float32)
    glow = np.zeros((*depth.shape, 3), np.float32)
    for row, column in np.ndindex(depth.shape):
        if item[row, column] < 0:
            continue
        x, y = (column - matrix[0, 2]) / matrix[0, 0], (row - matrix[1, 2]) / matrix[1, 1]
        nx, ny, nz, metal = normal_and_metal[row, column]
        along, length = 2 * (nx * x + ny * y + nz), np.sqrt(x * x + y * y + 1)
        rx, ry, rz = (x - along * nx) / length, (y - along * ny) / length, (1 - along * nz) / length
        lit = _lit(x, y, float(depth[row, column]), nearest_to_lamp, lamp_projection, lamp_spots)
        shine, sharpness = gloss[item[row, column]]
        for k in range(3):
            gain[row, column, k] = colours[3, k] * (1 - 0.25 * ny)
        for lamp in range(3):
            lx, ly, lz = lamps[lamp]
            diffuse = max(nx * lx + ny * ly + nz * lz, 0.0) * (lit if lamp == 0 else 1.0)
            highlight = max(rx * lx + ry * ly + rz * lz, 0.0)
            for _ in range(int(sharpness)):
                highlight *= highlight
            for k in range(3):
                gain[row, column, k] += colours[lamp, k] * diffuse
                glow[row, column, k] += colours[lamp, k] * diffuse * highlight * (shine + metal)
        grazing = (1 - min(abs(along) / 2 / length, 1.0)) ** 4  # Fresnel's rise towards the rim.
        v = int(min(max(0.5 + ry / 2, 0), 0.999) * sky.shape[0])
        u = int(min(max(0.5 + rx / 2, 0), 0.999) * sky.shape[1])
        for k in range(3):
            mirrored = sky[v, u, k]
            gain[row, column, k] += metal * 0.7 * (mirrored - gain[row, column, k])
            glow[row, column, k] += mirrored * shine * (0.04 + 0.15 * grazing + 0.4 * metal)
    return gain, glow


@compiled
def _lit(x: float, y: float, z: float, nearest_to_lamp: Array, p: Array, spots: Array) -> float:
    """Gives the share of the lamp's light that reaches depth `z` on the camera's ray (x, y, 1).

    `spots` are offsets in the shadow map. The wider they lie, the softer the shadow.
    """
    distance = (p[2, 0] * x + p[2, 1] * y + p[2, 2]) * z + p[2, 3]
    u = ((p[0, 0] * x + p[0, 1] * y + p[0, 2]) * z + p[0, 3]) / distance
    v = ((p[1, 0] * x + p[1, 1] * y + p[1, 2]) * z + p[1, 3]) / distance
    lit = 0
    for k in range(len(spots)):
        du, dv = spots[k, 0], spots[k, 1]
        column, row = round(u + du), round(v + dv)
        slack = 0.012 + 0.003 * (abs(du) + abs(dv))  # m. A sloping face does not shade itself.
        inside = 0 <= column < 512 and 0 <= row < 512
        lit += not inside or nearest_to_lamp[row, column] > distance - slack
    return lit / len(spots)
