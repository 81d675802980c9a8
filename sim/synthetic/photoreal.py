"""Lights synthetic scenes by path tracing, with Mitsuba."""

from typing import Any

import cv2
import mitsuba as mi
import numpy as np

from grasp_app.geometry import Array, Pose, Z, unit
from sim.synthetic.layouts import Shot
from sim.synthetic.supplies import Item, Random, log_uniform
from sim.synthetic.surfaces import Surfaces, develop

mi.set_variant("scalar_rgb")
mi.set_log_level(mi.LogLevel.Error)

_SAMPLES = 4  # Paths for each pixel. So few will do because the light is smoothed afterwards.
_DARKEST = 0.04  # Added to the linear albedo, so that dividing by it does not amplify noise.


class PathTracer:
    """Traces the light at half size, and lays it over the sharp texture: a tenth of the cost."""

    def __init__(self, rng: Random, items: list[Item], sky: Array) -> None:
        lamp = Pose.looking_at(unit(rng.normal(size=3) * [1, 1, 0] + Z) * 2, (0, 0, 0))
        side = log_uniform(rng, 0.1, 0.6)
        radiance = rng.uniform(0, 4) / side**2 * np.exp(rng.normal(0, 0.1, 3))
        scene = {
            "type": "scene",
            "integrator": {"type": "path", "max_depth": 4},
            "sky": {
                "type": "envmap",
                "bitmap": mi.Bitmap(sky.astype(np.float32)),
                "scale": rng.uniform(0.3, 1.1),
                "to_world": mi.ScalarTransform4f(Pose.from_rpy(Z * 0, (np.pi / 2, 0, 0)).matrix),
            },
            "lamp": {
                "type": "rectangle",
                "to_world": mi.ScalarTransform4f(lamp.matrix @ np.diag([side, side, 1, 1])),
                "emitter": {
                    "type": "area",
                    "radiance": {"type": "rgb", "value": radiance.tolist()},
                },
            },
        }
        for index, item in enumerate(items):
            mesh = item.mesh
            metal = item.metal(mesh.normals, mesh.vertices)[mesh.faces].all(axis=1)
            for is_metal in np.unique(metal):
                scene[f"item{index}{is_metal}"] = _shape(rng, item, metal == is_metal, is_metal)
        self._scene = mi.load_dict(scene, parallel=False)

    def light(self, shot: Shot, surfaces: Surfaces) -> Array:
        width, height = shot.intrinsics.width // 2, shot.intrinsics.height // 2
        sensor = {
            "type": "perspective",
            "fov": np.degrees(2 * np.arctan(width / shot.intrinsics.focal)),
            # Mitsuba's camera has x to the left and y up.
            "to_world": mi.ScalarTransform4f(
                shot.world_from_camera.matrix @ np.diag([-1, -1, 1, 1])
            ),
            "film": {
                "type": "hdrfilm",
                "width": width,
                "height": height,
                "rfilter": {"type": "box"},
            },
            "sampler": {"type": "multijitter"},
        }
        light = np.array(mi.render(self._scene, sensor=mi.load_dict(sensor), spp=_SAMPLES))
        albedo: Array = (surfaces.colour.astype(np.float32) / 255) ** 2
        albedo = cv2.resize(albedo, (width, height), interpolation=cv2.INTER_AREA)
        root = np.sqrt(np.clip(light / (albedo + _DARKEST), 0, 9))
        smooth = cv2.bilateralFilter(cv2.medianBlur(root, 3), 7, 0.35, 2.5)
        gain = cv2.resize(smooth**2, surfaces.camera.size)
        gain[surfaces.item < 0] = 1
        return develop(surfaces, gain, gain * _DARKEST * 0.6, shot.intrinsics.size)


def _shape(rng: Random, item: Item, chosen_faces: Array, metal: bool) -> Any:
    mesh, faces = item.mesh, item.mesh.faces[chosen_faces]
    texture = (cv2.resize(mesh.texture, (256, 256), interpolation=cv2.INTER_AREA) / 255) ** 2
    if metal:  # A scan records the dark room that the metal mirrored, not the metal's colour.
        texture = np.minimum(texture * rng.uniform(1, 3) + rng.uniform(0, 0.3), 1)
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict(
        {
            "type": "principled",
            "base_color": {
                "type": "bitmap",
                "bitmap": mi.Bitmap(texture.astype("f4")),
                "raw": True,
            },
            "roughness": rng.uniform(0.2, 0.45 if metal else 0.8),
            "metallic": 0.9 * metal,
        }
    )
    shape = mi.Mesh("item", len(mesh.vertices), len(faces), properties, True, True)
    buffers = mi.traverse(shape)
    buffers["vertex_positions"] = item.world_from_mesh.apply(mesh.vertices).astype("f4").ravel()
    buffers["vertex_texcoords"] = mesh.uv.astype("f4").ravel()
    buffers["faces"] = faces.astype("u4").ravel()
    buffers.update()
    return shape
