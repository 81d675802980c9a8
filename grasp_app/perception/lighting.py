"""Shades a drawing with the one lamp and the tint that best explain a picture."""

import cv2
import numpy as np

from grasp_app.geometry import Array
from grasp_app.jit import compiled
from grasp_app.objects.raster import Drawing
from grasp_app.perception.fitting import inverse

_SAMPLES = 400  # Pixels to which the light is fitted, at most.
_DARK = 5.0  # Grey levels that are added, so that black tells nothing of the light.


def lit(drawing: Drawing, picture: Array, usable: Array, blur: float) -> Array:
    """Gives the drawing as float32 RGB, blurred by so many pixels. `usable` masks the pixels that
    both it and the picture show."""
    mesh = drawing.mesh
    surface = _surface(
        drawing.face, drawing.weights, mesh.faces, mesh.uv, mesh.normals, drawing.texture
    )
    # Blurred with weights, so that nothing outside the outline bleeds in.
    weighted = _shaded(surface, drawing.face, picture, usable, cv2.countNonZero(usable))
    return _unweighted(cv2.GaussianBlur(weighted, (2 * round(3 * blur) + 1,) * 2, blur))


@compiled
def _surface(
    shown: Array, weights: Array, faces: Array, uv: Array, normals: Array, texture: Array
) -> Array:
    """Gives each pixel's colour and then its normal, where it shows a face."""
    surface = np.empty((*shown.shape, 6), np.float32)
    height, width = texture.shape[:2]
    for y in range(shown.shape[0]):
        for x in range(shown.shape[1]):
            if shown[y, x] < 0:
                continue
            face = np.uint32(shown[y, x])
            a, b, c = (
                np.uint32(faces[face, 0]),
                np.uint32(faces[face, 1]),
                np.uint32(faces[face, 2]),
            )
            of_b, of_c = weights[y, x, 0], weights[y, x, 1]
            of_a = 1 - of_b - of_c
            u = (of_a * uv[a, 0] + of_b * uv[b, 0] + of_c * uv[c, 0]) * width - 0.5
            v = (of_a * uv[a, 1] + of_b * uv[b, 1] + of_c * uv[c, 1]) * height - 0.5
            u, v = min(u, width - 1) if u > 0 else 0.0, min(v, height - 1) if v > 0 else 0.0
            left, top = np.uint32(u), np.uint32(v)
            right, bottom = np.uint32(min(left + 1, width - 1)), np.uint32(min(top + 1, height - 1))
            u, v = u - left, v - top
            for k in range(3):
                upper = texture[top, left, k] * (1 - u) + texture[top, right, k] * u
                lower = texture[bottom, left, k] * (1 - u) + texture[bottom, right, k] * u
                surface[y, x, k] = upper * (1 - v) + lower * v
                surface[y, x, 3 + k] = (
                    of_a * normals[a, k] + of_b * normals[b, k] + of_c * normals[c, k]
                )
    return surface


@compiled
def _shaded(surface: Array, shown: Array, picture: Array, usable: Array, count: int) -> Array:
    """Gives each pixel's lit colour, and then 1; or zeros where it shows nothing."""
    chosen, passed, step = [(0, 0)][:0], 0, count // _SAMPLES + 1
    for y in range(usable.shape[0]):
        for x in range(usable.shape[1]):
            if usable[y, x]:
                if not passed:
                    chosen.append((y, x))
                    passed = step
                passed -= 1

    sums, row = np.zeros((4, 5)), np.empty(5)
    for y, x in chosen:
        row[3] = (surface[y, x, 0] + surface[y, x, 1] + surface[y, x, 2]) / 3 + _DARK
        row[4] = (picture[y, x, 0] + picture[y, x, 1] + picture[y, x, 2]) / 3 + _DARK
        for k in range(3):
            row[k] = surface[y, x, 3 + k] * row[3]
        for a in range(4):
            for b in range(5):
                sums[a, b] += row[a] * row[b]
    for k in range(3):
        sums[k, k] += 0.02 * sums[3, 3]  # A ridge, which favours an even light.
    solver, lamp = inverse(sums), np.zeros(4, np.float32)
    for a in range(4):
        for b in range(4):
            lamp[a] += solver[a, b] * sums[b, 4]

    def shading(y: int, x: int) -> float:
        facing = (
            lamp[0] * surface[y, x, 3] + lamp[1] * surface[y, x, 4] + lamp[2] * surface[y, x, 5]
        )
        return float(max(facing + lamp[3], 0.3 * abs(lamp[3])))

    tint = np.empty(3, np.float32)
    for k in range(3):
        seen = drawn = _DARK * len(chosen)
        for y, x in chosen:
            seen, drawn = seen + picture[y, x, k], drawn + shading(y, x) * surface[y, x, k]
        tint[k] = seen / drawn
    result = np.zeros((*shown.shape, 4), np.float32)
    for y in range(shown.shape[0]):
        for x in range(shown.shape[1]):
            if shown[y, x] >= 0:
                light, result[y, x, 3] = shading(y, x), 1
                for k in range(3):
                    result[y, x, k] = surface[y, x, k] * light * tint[k]
    return result


@compiled
def _unweighted(weighted: Array) -> Array:
    result = np.empty((*weighted.shape[:2], 3), np.float32)
    source, flat = weighted.ravel(), result.ravel()
    for i in range(len(source) // 4):
        factor = np.float32(1) / (source[4 * i + 3] + np.float32(1e-6))
        for k in range(3):
            flat[3 * i + k] = source[4 * i + k] * factor
    return result
