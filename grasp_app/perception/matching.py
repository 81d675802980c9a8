"""Finds where a drawing's print and outline are in a picture of nearly the same pose.

Images are float32 RGB. Each search returns one row for each sample, with the columns named below.
"""

from typing import Any

import numpy as np

from grasp_app.geometry import Array
from grasp_app.jit import compiled, inlined
from grasp_app.simd import LANES, larger, load, sqrt, store, vector

PATCH = 8  # Pixels a side: enough to hold a letter of print, and little bent by a wrong pose.
PLACE, SHIFT, WHITENING = slice(0, 2), slice(2, 4), slice(4, 8)
WEIGHT, STAKE, AGREEMENT = 8, 9, 10
"""The columns that say how far to trust a match, how much its sample can tell, and how well the
sample fits where it stands."""
_COLUMNS = 11
_ROW, _SIZE = 3 * PATCH, 3 * PATCH**2
_SHARPNESS = 2.5  # One over the error in pixels across a clean edge.
_MIN_CONTRAST = 4.0  # Grey levels, rms: flatter patches are mostly noise.


@compiled
def planes_and_spread(picture: Array) -> tuple[Array, Array]:
    """Gives a picture's colours one after the other, flat; and one over the norm about its mean of
    the patch whose top left is at each pixel. Both go on a little, for vectors that overrun."""
    height, width = picture.shape[:2]
    count, pixels = height * width, picture.ravel()
    planes = np.zeros(3 * count + PATCH * width + 3 * LANES, np.float32)
    for i in range(count):
        for c in range(3):
            planes[np.uint64(c * count + i)] = pixels[3 * i + c] - np.float32(128)
    # The sums down each column: of the three colours, and of their squares.
    vectors = count // LANES + 3
    down, spread = (
        np.zeros((4 * vectors, LANES), np.float32),
        np.zeros((vectors, LANES), np.float32),
    )
    for k in range(vectors - 1):
        squares = vector(0.0)
        for c in range(3):
            total = vector(0.0)
            for v in range(PATCH):
                value = load(planes, c * count + k * LANES + v * width)
                total, squares = total + value, squares + value * value
            store(down, c * vectors + k, total)
        store(down, 3 * vectors + k, squares)
    flat = down.ravel()
    for k in range(vectors - 1):
        variation = vector(0.0)
        for c in range(4):
            total = vector(0.0)
            for u in range(PATCH):
                total = total + load(flat, (c * vectors + k) * LANES + u)
            variation = variation + total if c == 3 else variation - total * total / float(PATCH**2)
        store(spread, k, vector(1.0) / sqrt(larger(variation, 0.0) + 3.0 * PATCH**2))
    return planes, spread.ravel()


@compiled
def patch_corners(fits: Array, border: int, most: int) -> Array:
    """Gives about `most` pixels of a mask at most, on a grid, as x and y."""
    bottom, right = fits.shape[0] - border - PATCH, fits.shape[1] - border - PATCH
    area = count = 0
    for y in range(border, bottom):
        for x in range(border, right):
            area += fits[np.uint64(y), np.uint64(x)]
    step, corners = max(round(np.sqrt(area / most)), 3), np.empty((area, 2), np.int64)
    for y in range(border, bottom, step):
        for x in range(border, right, step):
            if fits[y, x]:
                corners[count, 0], corners[count, 1] = x, y
                count += 1
    return corners[:count]


@compiled
def match_patches(
    drawn: Array, picture: Array, planes: Array, spread: Array, corners: Array, reach: int
) -> Array:
    """Finds each patch by normalised correlation, which ignores the light, and a Lucas-Kanade step.

    `corners` are the patches' top left pixels; `planes_and_spread` gives two more of the inputs.
    """
    rows = np.zeros((len(corners), _COLUMNS))
    height, width = picture.shape[:2]
    model, seen, stride = drawn.ravel(), picture.ravel(), 3 * width
    scratch, side = np.empty((4, _SIZE), np.float32), 2 * reach + 1
    line = np.empty((-(-side // LANES), LANES), np.float32)
    template, likenesses = scratch[0], line.ravel()
    for i in range(len(corners)):
        x, y = corners[i, 0], corners[i, 1]
        rows[i, 0], rows[i, 1] = x + (PATCH - 1) / 2, y + (PATCH - 1) / 2
        _copy(model, y * stride + 3 * x, stride, template)
        _centre(template)
        norm = np.sqrt(_dot(template, template))
        contrast = norm / np.sqrt(_SIZE)
        if contrast < _MIN_CONTRAST:
            continue
        best, best_x, best_y, best_likeness = -2.0, x, y, 0.0
        for v in range(y - reach, y + reach + 1):
            for k in range(len(line)):
                at = v * width + x - reach + k * LANES
                products = _correlate(template, planes, at, width, height * width)
                store(line, k, products * load(spread, at) / norm)
            if v == y:
                rows[i, AGREEMENT] = likenesses[reach]
            for k in range(side):
                merit = likenesses[k] - 0.06 / reach**2 * ((k - reach) ** 2 + (v - y) ** 2)
                if merit > best:
                    best, best_x, best_y, best_likeness = merit, x + k - reach, v, likenesses[k]
        rows[i, STAKE] = min(contrast / 20, 1.0)
        if best_likeness > 0.45:
            rows[i, 2], rows[i, 3] = best_x - x, best_y - y
            rows[i, WEIGHT] = rows[i, STAKE] * ((best_likeness - 0.45) / 0.55) ** 2
            _copy(seen, best_y * stride + 3 * best_x, stride, scratch[1])
            gain = norm * spread[best_y * width + best_x]
            _polish(model, y * stride + 3 * x, stride, scratch, gain, rows[i])
    return rows


@compiled
def _correlate(template: Array, planes: Array, start: int, width: int, count: int) -> Any:
    """Gives the vector of a template's dot products with 16 patches side by side."""
    red = green = blue = vector(0.0)
    for v in range(PATCH):
        for u in range(PATCH):
            k, at = v * _ROW + 3 * u, start + v * width + u
            red = red + load(planes, at) * template[k]
            green = green + load(planes, at + count) * template[k + 1]
            blue = blue + load(planes, at + 2 * count) * template[k + 2]
    return red + green + blue


# The indices below are unsigned, so that no check for negative ones stops SIMD.


@inlined
def _copy(image: Array, start: int, stride: int, out: Array) -> None:
    for v in range(len(out) // _ROW):
        for u in range(_ROW):
            out[np.uint64(v * _ROW + u)] = image[np.uint64(start + v * stride + u)]


@inlined
def _dot(patch: Array, other: Array) -> float:
    total = np.float32(0)
    for k in range(_SIZE):
        total += patch[np.uint64(k)] * other[np.uint64(k)]
    return float(total)


@inlined
def _centre(patch: Array) -> None:
    """Takes each channel's mean off."""
    red = green = blue = np.float32(0)
    for k in range(0, _SIZE, 3):
        red, green, blue = red + patch[k], green + patch[k + 1], blue + patch[k + 2]
    share = np.float32(1 / PATCH**2)
    for k in range(0, _SIZE, 3):
        patch[k] -= red * share
        patch[k + 1] -= green * share
        patch[k + 2] -= blue * share


@compiled
def _polish(model: Array, start: int, stride: int, scratch: Array, gain: float, row: Array) -> None:
    """Adds the fraction of a pixel, and says in which directions the patch fixes a position."""
    template, seen, along_x, along_y = scratch[0], scratch[1], scratch[2], scratch[3]
    for v in range(PATCH):
        for u in range(_ROW):
            k, at = np.uint64(v * _ROW + u), start + v * stride + u
            along_x[k] = (model[np.uint64(at + 3)] - model[np.uint64(at - 3)]) / 2
            along_y[k] = (model[np.uint64(at + stride)] - model[np.uint64(at - stride)]) / 2
    _centre(along_x)
    _centre(along_y)
    xx, xy, yy = _dot(along_x, along_x), _dot(along_x, along_y), _dot(along_y, along_y)
    pull_x = _dot(along_x, template) - gain * _dot(along_x, seen)
    pull_y = _dot(along_y, template) - gain * _dot(along_y, seen)
    trace = xx + yy + 1e-6
    xx, xy, yy = xx / trace + 0.004, xy / trace, yy / trace + 0.004
    determinant = xx * yy - xy * xy
    row[2] += min(max((yy * pull_x - xy * pull_y) / determinant / trace, -1), 1)
    row[3] += min(max((xx * pull_y - xy * pull_x) / determinant / trace, -1), 1)
    scale = _SHARPNESS / np.sqrt(xx)
    row[4], row[5], row[7] = scale * xx, scale * xy, scale * np.sqrt(determinant)


@compiled
def outline_samples(contour: Array, most: int) -> tuple[Array, Array, Array]:
    """Gives some of a contour's pixels, the outline's place at each, and its outward normal."""
    count = len(contour)
    step = max(count // most, 2)
    pixels = contour[::step].copy()
    places, normals = np.empty(pixels.shape), np.empty(pixels.shape)
    for i in range(len(pixels)):
        ahead, behind = (i * step + 3) % count, (i * step - 3) % count
        nx, ny = contour[behind, 1] - contour[ahead, 1], contour[ahead, 0] - contour[behind, 0]
        length = max(np.hypot(nx, ny), 1e-12)
        normals[i, 0], normals[i, 1] = nx / length, ny / length
        for k in range(2):  # It lies beyond the last pixel centre that the mesh covers.
            places[i, k] = pixels[i, k] + normals[i, k] * max(abs(nx), abs(ny)) / length / 2
    return pixels, places, normals


@compiled
def match_outline(drawn: Array, picture: Array, places: Array, normals: Array, reach: int) -> Array:
    """Looks along each outward normal for an edge that has the drawing's colours on its inside."""
    rows = np.zeros((len(places), _COLUMNS))
    depth = 3
    line = np.empty((2 * (reach + depth + 2) + 1, 3))
    inside, strength = np.empty((depth, 3)), np.empty(2 * reach + 3)
    merit = np.empty(2 * reach + 3)
    for i in range(len(places)):
        x, y, nx, ny = places[i, 0], places[i, 1], normals[i, 0], normals[i, 1]
        for k in range(len(line)):
            along = k - len(line) // 2
            _sample(picture, x + along * nx, y + along * ny, nx, ny, line, k)
        for k in range(depth):
            _sample(drawn, x - (k + 2) * nx, y - (k + 2) * ny, nx, ny, inside, k)
        for k in range(len(merit)):
            at, step, unlike = k + depth + 1, 0.0, 0.0
            for c in range(3):
                step += (line[at + 1, c] - line[at - 1, c]) ** 2 / 3
                for j in range(depth):
                    unlike += (line[at - 2 - j, c] - inside[j, c]) ** 2 / (3 * depth)
            strength[k] = np.sqrt(step)
            merit[k] = strength[k] / (strength[k] + 20) / (1 + unlike / 30**2)
        best, best_merit, runner_up = 0, 0.0, 0.0
        for k in range(1, len(merit) - 1):
            if strength[k - 1] < strength[k] >= strength[k + 1]:
                value = merit[k] * np.exp(-0.7 * ((k - reach - 1) / reach) ** 2)
                runner_up = max(runner_up, min(value, best_merit))
                if value > best_merit:
                    best, best_merit = k, value
        rows[i, 0], rows[i, 1], rows[i, STAKE] = x, y, 1.0
        if best:
            before, peak, after = strength[best - 1], strength[best], strength[best + 1]
            offset = best - reach - 1 + (after - before) / 2 / (2 * peak - before - after)
            rows[i, 2], rows[i, 3] = offset * nx, offset * ny
            rows[i, 4], rows[i, 5] = 1.6 * nx, 1.6 * ny
            rows[i, WEIGHT] = merit[best] * (1 - 0.8 * runner_up / best_merit)
            rows[i, AGREEMENT] = min(merit[best] / 0.3, 1.0) * np.exp(-0.5 * offset**2)
    return rows


@compiled
def _sample(image: Array, x: float, y: float, nx: float, ny: float, out: Array, k: int) -> None:
    """Writes the mean colour of a short stroke across the normal into `out[k]`."""
    out[k, 0] = out[k, 1] = out[k, 2] = 0
    for side in (-1.0, 1.0):
        u = min(max(x - side * ny, 0), image.shape[1] - 1.001)
        v = min(max(y + side * nx, 0), image.shape[0] - 1.001)
        left, top = np.uint32(u), np.uint32(v)
        a, b = u - left, v - top
        for c in range(3):
            upper = image[top, left, c] * (1 - a) + image[top, left + 1, c] * a
            lower = image[top + 1, left, c] * (1 - a) + image[top + 1, left + 1, c] * a
            out[k, c] += (upper * (1 - b) + lower * b) / 2
