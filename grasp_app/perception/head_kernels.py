"""Runs a head in integers, for the two maps that find objects in a whole picture.

That is four times as fast as its ONNX file, which still gives all maps of the close looks.
`training/head_network.py` defines the layers.
"""

from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.geometry import Array
from grasp_app.jit import compiled
from grasp_app.perception.tiles import Linear, add, after_norm, linear, normalise, rounded, vectors
from grasp_app.simd import LANES, larger, load, store, vector

_WANTED = [0, -2, -1]  # Of the maps: the mask, and the offset to the centre.
_EPSILON = 1e-5  # Of its layer norms.
_PARTS = "entry", "expand", "reduce", "split", "fine", "maps"


def write_head(source: Path, file: Path) -> None:
    """Rounds and packs the weights of a head's ONNX file. Those of its blocks are stacked."""
    import onnx  # Slow, and needed once.

    given = {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(source).graph.initializer}

    def pair(name: str) -> tuple[Array, Array]:
        return given[f"{name}.weight"], given[f"{name}.bias"]

    blocks = [name.removesuffix(".norm.bias") for name in sorted(given) if ".norm.bias" in name]
    expand = (rounded(*after_norm(pair(f"{b}.norm"), *pair(f"{b}.expand"))) for b in blocks)
    layers: dict[str, Any] = {name: rounded(*pair(name)) for name in ("entry", "split", "fine")} | {
        "expand": zip(*expand, strict=True),
        "reduce": zip(*(rounded(*pair(f"{b}.reduce")) for b in blocks), strict=True),
        "maps": rounded(*(each[np.resize(_WANTED, LANES)] for each in pair("maps"))),
    }
    stored = {f"{name}{k}": each for name in _PARTS for k, each in enumerate(layers[name])}
    kernels = (pair(f"{b}.across") for b in blocks)
    across = [np.column_stack([weight.reshape(-1, 9), bias]) for weight, bias in kernels]
    np.savez(file, allow_pickle=False, across=across, **stored)


class IntegerHead:
    """A head, as read from the file that `write_head` made."""

    def __init__(self, file: Path) -> None:
        with np.load(file) as stored:
            self._across = stored["across"]
            self._layers = [tuple(stored[f"{name}{k}"] for k in range(3)) for name in _PARTS]

    def __call__(self, tiles: Array, rows: int, columns: int) -> Array:
        """Gives for each cell the mask's logit and the offset to the centre."""
        entry, expand, reduce, *last = self._layers
        quarters = _finish(_mix(tiles, rows, columns, self._across, entry, expand, reduce), *last)
        patches = quarters[: rows * columns].reshape(rows, columns, 2, 2, -1)
        return patches.swapaxes(1, 2).reshape(2 * rows, 2 * columns, -1)


@compiled
def _mix(
    features: Array,
    rows: int,
    columns: int,
    across: Array,
    entry: Linear,
    expand: Linear,
    reduce: Linear,
) -> Array:
    count, width = len(features), across.shape[1]
    tokens = vectors(count * width).reshape(count, width, LANES)
    words = vectors(features.shape[1] // 4).view(np.uint32)
    narrow, hidden = vectors(width), vectors(expand[2].shape[2])
    for tile in range(count):
        linear(features[tile], entry, words, tokens[tile])
    for block in range(len(across)):
        mixed = _convolved(tokens, rows, columns, across[block])
        first = expand[0][block], expand[1][block], expand[2][block]
        second = reduce[0][block], reduce[1][block], reduce[2][block]
        for tile in range(count):
            normalise(mixed[tile], narrow, _EPSILON)
            linear(narrow, first, words, hidden)
            _rectify(hidden)
            linear(hidden, second, words, narrow)
            add(tokens[tile], narrow)
    return tokens


@compiled
def _convolved(tokens: Array, rows: int, columns: int, kernels: Array) -> Array:
    """Gives the tokens plus their 3x3 convolution, each channel by itself."""
    count, width = tokens.shape[:2]
    result, margin = vectors(count * width), columns // LANES + 2
    # Whether each patch has a neighbour to its left, is in the picture, and has one to its right.
    masks = np.zeros((3, count * LANES), np.float32)
    for patch in range(rows * columns):
        masks[0, patch], masks[1, patch] = patch % columns > 0, 1
        masks[2, patch] = patch % columns < columns - 1
    plane = np.zeros((count + 2 * margin, LANES), np.float32)
    flat = plane.ravel()
    for c in range(width):
        for tile in range(count):
            store(plane, margin + tile, load(tokens, tile * width + c) * load(masks, count + tile))
        for tile in range(count):
            total = load(plane, margin + tile) + kernels[c, 9]
            for u in range(3):
                column = vector(0.0)
                for v in range(3):
                    at = (margin + tile) * LANES + (v - 1) * columns + u - 1
                    column = column + load(flat, at) * kernels[c, 3 * v + u]
                total = total + column * load(masks, u * count + tile)
            store(result, tile * width + c, total)
    return result.reshape(tokens.shape)


@compiled
def _finish(tokens: Array, split: Linear, fine: Linear, maps: Linear) -> Array:
    width = len(fine[1])
    result = np.empty((len(tokens) * LANES, 4, 3), np.float32)
    quarters, embedding, values = vectors(4 * width), vectors(len(maps[1])), vectors(LANES)
    words = vectors(tokens.shape[1]).view(np.uint32)
    for tile in range(len(tokens)):
        linear(tokens[tile], split, words, quarters)
        _rectify(quarters)
        for quarter in range(4):
            linear(quarters[quarter * width :], fine, words, embedding)
            _rectify(embedding)
            linear(embedding, maps, words, values)
            for lane in range(LANES):
                for k in range(3):
                    result[tile * LANES + lane, quarter, k] = values[k, lane]
    return result


@compiled
def _rectify(tile: Array) -> None:
    for c in range(len(tile)):
        store(tile, c, larger(load(tile, c), 0.0))
