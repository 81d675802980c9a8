"""Pictures from MuJoCo, through the rig's imperfect lenses and a noisy sensor."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import cv2
import mujoco
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Array
from grasp_app.robot.interfaces import CameraName
from sim.depth_sensor import sense_depth
from sim.mujoco.model import World
from sim.mujoco.robot import Layer

GL_PACKAGES = "libegl1 libegl-mesa0 libgl1-mesa-dri"
_OVERSIZE = 1.15  # The ideal picture has more pixels, so that bending it loses little.
_LEAST_NOISE = 0.3  # Grey levels. A picture that never changed would be taken for a frozen one.
UNMOVED = 1e-4  # m or rad: less than a tenth of a pixel.
_MAX_GEOMS = 1000


def _without_gl(error: Exception) -> InputError:
    return InputError(
        f"The simulator cannot draw, because OpenGL (EGL) does not start. "
        f"Install it with `sudo apt-get install {GL_PACKAGES}`. ({error})"
    )


def open_renderer(model: Any, width: int, height: int) -> Any:
    model.vis.global_.offwidth, model.vis.global_.offheight = width, height
    try:
        return mujoco.Renderer(model, height, width, max_geom=_MAX_GEOMS)
    except Exception as error:  # Each missing piece of GL fails in a way of its own.
        raise _without_gl(error) from error


class _Canvas:
    """Unlike MuJoCo's own renderer, it draws at any size up to its first."""

    def __init__(self, model: Any, size: tuple[int, int]) -> None:
        model.vis.global_.offwidth, model.vis.global_.offheight = size
        try:
            self._gl = mujoco.GLContext(*size)
            self._gl.make_current()
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        except Exception as error:
            raise _without_gl(error) from error
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._model, self._scene = model, mujoco.MjvScene(model, _MAX_GEOMS)

    def draw(
        self,
        data: Any,
        camera: str,
        size: tuple[int, int],
        layers: Collection[Layer],
        shadows: bool,
    ) -> Array:
        options, eye = mujoco.MjvOption(), mujoco.MjvCamera()
        options.geomgroup = [group in layers for group in range(len(options.geomgroup))]
        eye.type, eye.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, self._model.camera(camera).id
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(self._model, data, options, None, eye, everything, self._scene)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = shadows
        window, image = mujoco.MjrRect(0, 0, *size), np.empty((size[1], size[0], 3), np.uint8)
        self._gl.make_current()
        mujoco.mjr_render(window, self._scene, self._context)
        mujoco.mjr_readPixels(image, None, window, self._context)
        return np.ascontiguousarray(image[::-1])

    def depth(self, size: tuple[int, int]) -> Array:
        """Gives the metres along z of what was last drawn, at that size."""
        buffer = np.empty(size[::-1], np.float32)
        mujoco.mjr_readPixels(None, buffer, mujoco.MjrRect(0, 0, *size), self._context)
        extent, clip = self._model.stat.extent, self._model.vis.map
        near, far = clip.znear * extent, clip.zfar * extent
        return np.asarray(near / (1 - buffer[::-1] * (1 - near / far)), np.float32)

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()


class Optics:
    def __init__(self, model: Any, world: World) -> None:
        self._model, self._lenses = model, {n: c.lens for n, c in world.rig.cameras.items()}
        self._rng, errors = np.random.default_rng([5, world.seed]), world.settings.simulation.seed
        self._noise = max(self._rng.uniform(*errors.image_noise), _LEAST_NOISE)
        self._wrist_gain, self._vignette = self._rng.uniform(*errors.wrist_gain), errors.vignette
        width, height = np.max([lens.size for lens in self._lenses.values()], axis=0) * _OVERSIZE
        self.size = int(width) // 16 * 16, int(height) // 16 * 16
        self.has_shadows = True
        """They make a picture three times dearer."""
        self._maps: dict[tuple[CameraName, int], tuple[Array, Array, Array]] = {}
        self._grain: dict[tuple[int, ...], Array] = {}
        self._last: dict[tuple[CameraName, int], tuple[Array, Array]] = {}

    @cached_property
    def _canvas(self) -> _Canvas:
        return _Canvas(self._model, self.size)

    def spectator(self, data: Any) -> Array:
        layers = Layer.ROOM, Layer.OBJECTS, Layer.ROBOT
        return self._canvas.draw(data, "spectator", self.size, layers, shadows=False)

    def ideal(self, data: Any, name: CameraName, binning: int = 1) -> Array:
        """With no lens or sensor. It is drawn again only if something has moved."""
        places = np.concatenate([data.geom_xpos.ravel(), data.light_xpos.ravel()])
        last = self._last.get((name, binning))
        if last is None or np.abs(places - last[0]).max() > UNMOVED:
            self.fit_to_lens(name)
            size = self.size[0] // binning, self.size[1] // binning
            objects = Layer.COARSE_OBJECTS if binning > 1 else Layer.OBJECTS
            layers = Layer.ROOM, objects, Layer.COARSE_ROBOT
            image = self._canvas.draw(data, name, size, layers, self.has_shadows)
            self._last[name, binning] = last = places, image
        return last[1]

    def develop(self, ideal: Array, name: CameraName, binning: int = 1) -> Array:
        x, y, gain = self.fit_to_lens(name, binning)
        image = cv2.GaussianBlur(cv2.remap(ideal, x, y, cv2.INTER_LINEAR), (3, 3), 0.5)
        if name != "waist":
            image = cv2.multiply(image, gain, dtype=cv2.CV_8U)
        return cv2.add(image, self._fresh_noise(image.shape, binning), dtype=cv2.CV_8U)

    def depth(self, data: Any, name: CameraName, image: Array) -> Array:
        """Gives the depth map that a real sensor would, for a picture that the camera has taken."""
        x, y, _ = self.fit_to_lens(name)
        layers = Layer.ROOM, Layer.OBJECTS, Layer.COARSE_ROBOT
        self._canvas.draw(data, name, self.size, layers, shadows=False)
        true_depth = cv2.remap(self._canvas.depth(self.size), x, y, cv2.INTER_NEAREST)
        return sense_depth(true_depth, image, self._rng, self._lenses[name].focal)

    def close(self) -> None:
        if "_canvas" in vars(self):
            self._canvas.close()
            del self._canvas

    def fit_to_lens(self, name: CameraName, binning: int = 1) -> tuple[Array, Array, Array]:
        """Widens the ideal camera to cover the lens. Gives each real pixel's x and y in the ideal
        picture, and the share of the light that a wrist camera gets there."""
        if (name, binning) not in self._maps:
            full = self._lenses[name]
            edges = full.rays(np.mgrid[0 : full.width - 1 : 33j, 0 : full.height - 1 : 33j].T)
            focal = (np.array(self.size) / 2.01 / np.abs(edges[:, :2]).max(axis=0)).min()
            self._model.camera(name).fovy = np.degrees(2 * np.arctan(self.size[1] / 2 / focal))
            lens, ideal = full.binned(binning), Intrinsics.ideal(*self.size, focal).binned(binning)
            rays, shape = lens.rays(np.indices(lens.size).T), (lens.height, lens.width, -1)
            x, y = cv2.split(ideal.project(rays).astype(np.float32).reshape(shape))
            outward = (rays[:, :2] ** 2).sum(axis=1)
            gain = self._wrist_gain * (1 - self._vignette * outward / outward.max())
            self._maps[name, binning] = x, y, gain.astype(np.float32).repeat(3).reshape(shape)
        return self._maps[name, binning]

    def _fresh_noise(self, shape: tuple[int, ...], binning: int) -> Array:
        """A random stretch of one long run of noise, which is far quicker than drawing more."""
        count, noise = int(np.prod(shape)), max(self._noise / binning, _LEAST_NOISE)
        if shape not in self._grain:
            self._grain[shape] = np.round(self._rng.normal(0, noise, 2 * count)).astype(np.int16)
        return self._grain[shape][self._rng.integers(count) :][:count].reshape(shape)
