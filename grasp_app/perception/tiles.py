"""The layers that our integer networks share.

Tokens go in tiles of 16, one in each lane of a vector, so a tile is a (channels, 16) array.
"""

import math

import numpy as np

from grasp_app.geometry import Array
from grasp_app.jit import compiled
from grasp_app.simd import LANES, larger, load, multiply, pack, smaller, sqrt, store, vector

Linear = tuple[Array, Array, Array]
"""A layer's packed weights; its inputs' gains; and its outputs' scales, weight sums and biases."""


def after_norm(norm: tuple[Array, Array], weight: Array, bias: Array) -> tuple[Array, Array]:
    """Folds a layer norm's weight and bias into those of the linear layer that follows it."""
    return weight * norm[0], bias + weight @ norm[1]


def rounded(weight: Array, bias: Array, factors: Array | float = 1.0) -> Linear:
    """Rounds (outputs, inputs) weights to seven bits. The outputs are multiplied by `factors`."""
    # An input with large weights is enlarged and they are shrunk, so that both round well.
    gains = np.sqrt(np.abs(weight).max(axis=0) + 1e-4)
    scales = np.abs(weight / gains).max(axis=1) / 64 + 1e-30
    steps = np.rint(weight / gains / scales[:, None]).astype(np.int8)
    outputs = np.array([scales, scales * steps.sum(axis=1), bias]) * factors
    return packed(steps), gains, outputs.astype(np.float32)


def packed(steps: Array) -> Array:
    """Lays (outputs, inputs) integer weights out as `multiply` takes them."""
    return steps.view(np.int32).reshape(len(steps) // LANES, LANES, -1).swapaxes(1, 2).copy()


def aligned(shape: tuple[int, ...], kind: type) -> Array:
    """Gives an empty array of 4-byte numbers, in which no vector straddles two cache lines."""
    room: Array = np.empty(math.prod(shape) + LANES, kind)
    return room[-room.ctypes.data // 4 % LANES :][: math.prod(shape)].reshape(shape)


@compiled
def vectors(count: int) -> Array:
    """Gives empty rows of floats that are `aligned`, in compiled code."""
    room = np.empty((count + 1) * LANES, np.float32)
    start = -np.int64(room.ctypes.data) // 4 % LANES
    return room[start : start + count * LANES].reshape(count, LANES)


@compiled
def in_tiles(features: Array) -> Array:
    """Lays (patches, channels) features out in tiles. The last patch fills the spare lanes."""
    count, channels = features.shape
    tiles = vectors(-(-count // LANES) * channels).reshape(-1, channels, LANES)
    for token in range(len(tiles) * LANES):
        for c in range(channels):
            tiles[token // LANES, c, token % LANES] = features[min(token, count - 1), c]
    return tiles


@compiled
def add(tile: Array, change: Array) -> None:
    for c in range(len(tile)):
        store(tile, c, load(tile, c) + load(change, c))


@compiled
def normalise(tile: Array, out: Array, epsilon: float) -> None:
    total = squares = vector(0.0)
    for c in range(len(tile)):
        total, squares = total + load(tile, c), squares + load(tile, c) * load(tile, c)
    mean = total / float(len(tile))
    factor = vector(1.0) / sqrt(larger(squares / float(len(tile)) - mean * mean, 0.0) + epsilon)
    for c in range(len(tile)):
        store(out, c, (load(tile, c) - mean) * factor)


@compiled
def linear(tile: Array, layer: Linear, words: Array, out: Array) -> None:
    """Rounds each token to bytes over its own range, in the scratch `words`, and multiplies."""
    weights, gains, outputs = layer

    def four(k: int) -> tuple[Array, ...]:
        a, b = load(tile, 4 * k) * gains[4 * k], load(tile, 4 * k + 1) * gains[4 * k + 1]
        return (
            a,
            b,
            load(tile, 4 * k + 2) * gains[4 * k + 2],
            load(tile, 4 * k + 3) * gains[4 * k + 3],
        )

    low = high = vector(0.0)
    for k in range(weights.shape[1]):
        a, b, c, d = four(k)
        low = smaller(low, smaller(smaller(a, b), smaller(c, d)))
        high = larger(high, larger(larger(a, b), larger(c, d)))
    step = (high - low + 1e-9) / 255.0
    factor = vector(1.0) / step
    for k in range(weights.shape[1]):
        a, b, c, d = four(k)
        pack(
            words,
            k,
            ((a - low) * factor, (b - low) * factor, (c - low) * factor, (d - low) * factor),
        )
    for block in range(len(weights)):
        multiply(words, weights, block, weights.shape[1], out, block * LANES)
        for n in range(block * LANES, (block + 1) * LANES):
            store(
                out, n, load(out, n) * step * outputs[0, n] + (low * outputs[1, n] + outputs[2, n])
            )
