"""Draws synthetic scenes with MuJoCo's renderer, which is held out from training."""

from collections.abc import Sequence

import cv2
import mujoco
import numpy as np

from grasp_app.geometry import Array, Z, unit
from sim.mujoco.cameras import open_renderer
from sim.mujoco.model import OPTICAL_FROM_MUJOCO, add_textured
from sim.mujoco.robot import placed
from sim.synthetic.layouts import HEIGHT, WIDTH, Shot
from sim.synthetic.supplies import Item, Random


def draw_with_opengl(rng: Random, items: Sequence[Item], shots: Sequence[Shot]) -> list[Array]:
    spec = mujoco.MjSpec()
    spec.visual.quality.offsamples, spec.visual.quality.shadowsize = 0, 1024
    spec.stat.extent, spec.visual.map.znear = 1.0, 0.02
    tint = rng.uniform(0.6, 1.1) * np.exp(rng.normal(0, 0.06, 3))
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = 0.35 * tint, 0.2 * tint
    towards = unit(rng.normal(0, 0.5, 3) * (1 - Z) + Z)
    spec.worldbody.add_light(
        pos=2 * towards, dir=-towards, diffuse=0.5 * tint, cutoff=35, exponent=0
    )
    for item in items:
        add_textured(
            spec, spec.worldbody, item.mesh.moved(item.world_from_mesh), rng.uniform(0, 0.5)
        )
    for shot in shots:
        field = np.degrees(2 * np.arctan(HEIGHT / 2 / shot.intrinsics.focal))
        spec.worldbody.add_camera(
            fovy=field, **placed(shot.world_from_camera @ OPTICAL_FROM_MUJOCO)
        )
    model = spec.compile()
    data, images = mujoco.MjData(model), []
    mujoco.mj_forward(model, data)
    with open_renderer(model, WIDTH, HEIGHT) as renderer:
        for index in range(len(shots)):
            renderer.update_scene(data, index)
            image = cv2.GaussianBlur(renderer.render(), (0, 0), rng.uniform(0.5, 1.0))
            images.append(
                np.clip(image + rng.normal(0, rng.uniform(1, 4), image.shape), 0, 255).astype(
                    np.uint8
                )
            )
    return images
