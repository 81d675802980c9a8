"""Domain-randomised lighting: coloured lamps, a hard shadow, gloss and mirror-like metal."""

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
        np.minimum(cv2.GaussianBlur(sky, (0, 0), rng.uniform(0.5, 4)), 6) * rng.uniform(0.5, 2),
        _nearest_to_lamp(items, lamp_from_world),
        lamp_projection,
    )
    return develop(surfaces, gain, glow, shot.intrinsics.size)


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
        lit = _lit(x, y, float(depth[row, column]), nearest_to_lamp, lamp_projection)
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
def _lit(x: float, y: float, z: float, nearest_to_lamp: Array, p: Array) -> float:
    """Gives the share of the lamp's light that reaches depth `z` on the camera's ray (x, y, 1)."""
    distance = (p[2, 0] * x + p[2, 1] * y + p[2, 2]) * z + p[2, 3]
    u = round(((p[0, 0] * x + p[0, 1] * y + p[0, 2]) * z + p[0, 3]) / distance)
    v = round(((p[1, 0] * x + p[1, 1] * y + p[1, 2]) * z + p[1, 3]) / distance)
    if not (0 < u < 511 and 0 < v < 511):
        return 1.0
    lit = 0.0
    for du, dv in ((-1, 0), (1, 0), (0, -1), (0, 1)):
        lit += 0.25 * (nearest_to_lamp[v + dv, u + du] > distance - 0.012)
    return lit
