"""Pictures from MuJoCo, through the rig's imperfect lenses and a noisy sensor."""

from functools import cached_property
from typing import Any

import cv2
import mujoco
import numpy as np

from grasp_app.camera import Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Array
from grasp_app.robot.interfaces import CameraName
from sim.mujoco.model import World

GL_PACKAGES = "libegl1 libegl-mesa0 libgl1-mesa-dri"
_OVERSIZE = 1.15  # The ideal picture has more pixels, so that bending it loses little.


def open_renderer(model: Any, width: int, height: int) -> Any:
    model.vis.global_.offwidth, model.vis.global_.offheight = width, height
    try:
        return mujoco.Renderer(model, height, width, max_geom=500)
    except Exception as error:  # Each missing piece of GL fails in a way of its own.
        raise InputError(
            f"The simulator cannot draw, because OpenGL (EGL) does not start. "
            f"Install it with `sudo apt-get install {GL_PACKAGES}`. ({error})"
        ) from error


class Optics:
    def __init__(self, model: Any, world: World) -> None:
        self._model, self._lenses = model, {n: c.lens for n, c in world.rig.cameras.items()}
        self._rng = np.random.default_rng([5, world.seed])
        self._noise = self._rng.uniform(*world.settings.simulation.seed.image_noise)
        width, height = np.max([lens.size for lens in self._lenses.values()], axis=0) * _OVERSIZE
        self.size = int(width) // 16 * 16, int(height) // 16 * 16
        self._maps: dict[CameraName, tuple[Array, Array]] = {}
        self._grain: dict[tuple[int, ...], Array] = {}

    @cached_property
    def _renderer(self) -> Any:
        return open_renderer(self._model, *self.size)

    def ideal(self, data: Any, camera: str, shadows: bool) -> Array:
        self._renderer.update_scene(data, camera)
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = shadows
        return np.asarray(self._renderer.render())

    def photograph(self, data: Any, name: CameraName, shadows: bool) -> Array:
        self.fit_to_lens(name)
        return self.develop(self.ideal(data, name, shadows), name)

    def develop(self, ideal: Array, name: CameraName) -> Array:
        image = cv2.remap(ideal, *self._maps[name], cv2.INTER_LINEAR)
        image = cv2.GaussianBlur(image, (3, 3), 0.5)
        return cv2.add(image, self._fresh_noise(image.shape), dtype=cv2.CV_8U)

    def close(self) -> None:
        if "_renderer" in vars(self):
            self._renderer.close()

    def fit_to_lens(self, name: CameraName) -> None:
        """Widens the ideal camera to cover the lens, and maps each real pixel into its picture."""
        if name in self._maps:
            return
        lens = self._lenses[name]
        rays = lens.rays(np.indices(lens.size).T)
        focal = (np.array(self.size) / 2.01 / np.abs(rays[:, :2]).max(axis=0)).min()
        self._model.camera(name).fovy = np.degrees(2 * np.arctan(self.size[1] / 2 / focal))
        pixels = Intrinsics.ideal(*self.size, focal).project(rays).astype(np.float32)
        x, y = cv2.split(pixels.reshape(lens.height, lens.width, 2))
        self._maps[name] = x, y

    def _fresh_noise(self, shape: tuple[int, ...]) -> Array:
        """A random stretch of one long run of noise, which is far quicker than drawing more."""
        count = int(np.prod(shape))
        if shape not in self._grain:
            self._grain[shape] = np.round(self._rng.normal(0, self._noise, 2 * count)).astype(
                np.int16
            )
        return self._grain[shape][self._rng.integers(count) :][:count].reshape(shape)
