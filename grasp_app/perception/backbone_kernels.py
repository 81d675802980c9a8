"""Runs DINOv2's layers in integers on an x86 processor, nearly twice as fast as ONNX Runtime does.

A tile of tokens goes through a whole layer while it is in the processor's cache.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from grasp_app.geometry import Array
from grasp_app.jit import compiled
from grasp_app.perception.tiles import (
    Linear,
    add,
    after_norm,
    aligned,
    linear,
    normalise,
    packed,
    rounded,
    vectors,
)
from grasp_app.simd import LANES, exp2, larger, load, multiply, pack, smaller, store, vector

WIDTH, _HIDDEN, _HEAD = 384, 1536, 64  # DINOv2-small's channels: of a token, its MLP, and a head.
_EPSILON = 1e-6  # Of its layer norms.
_PARTS = "attend", "mix", "expand", "reduce"
_FIXED = 256.0  # Steps to a unit of the 16-bit queries, keys and values, which stay below 40.
_WHOLE = 32000.0  # What a query's attention adds up to. The weighted values then fit 32 bits.
_PIXEL_STEP = 2.0**-22  # Of the 16-bit weights of the pixels, which stay below 0.001.


def write_weights(source: Path, layers: int, mean: Array, std: Array, file: Path) -> None:
    """Rounds and packs the hub's weights, with every fixed scale and shift folded into them."""
    given = load_file(source)

    def pair(name: str) -> tuple[Array, Array]:
        return given[f"{name}.weight"], given[f"{name}.bias"]

    kernel = pair("embeddings.patch_embeddings.projection")[0].transpose(0, 2, 3, 1) / std
    stored = {
        "pixels": packed(np.rint(kernel.reshape(WIDTH, -1) / _PIXEL_STEP).astype(np.int16)),
        "black": -(kernel * mean).sum(axis=(1, 2, 3)),
    }
    for index in range(layers):
        name = f"encoder.layer.{index}"
        three = (pair(f"{name}.attention.attention.{part}") for part in ("query", "key", "value"))
        weight, bias = map(np.concatenate, zip(*three, strict=True))
        linears = (
            rounded(*after_norm(pair(f"{name}.norm1"), weight, bias)),
            rounded(*pair(f"{name}.attention.output.dense"), given[f"{name}.layer_scale1.lambda1"]),
            rounded(*after_norm(pair(f"{name}.norm2"), *pair(f"{name}.mlp.fc1"))),
            rounded(*pair(f"{name}.mlp.fc2"), given[f"{name}.layer_scale2.lambda1"]),
        )
        for part, arrays in zip(_PARTS, linears, strict=True):
            stored |= {f"{index}.{part}.{k}": each for k, each in enumerate(arrays)}
    np.savez(file, allow_pickle=False, **{k: np.ascontiguousarray(v) for k, v in stored.items()})


class IntegerLayers:
    """The network, as read from the file that `write_weights` made."""

    def __init__(self, file: Path, taps: tuple[int, ...]) -> None:
        with np.load(file) as stored:
            self._taps, self._stored = taps, dict(stored)
        self._layers = [
            [tuple(self._stored[f"{index}.{part}.{k}"] for k in range(3)) for part in _PARTS]
            for index in range(max(taps))
        ]

    def __call__(
        self, patches: Array, positions: Array, share: Callable[..., Iterable[object]], parts: int
    ) -> Array:
        """Gives the normalised tokens after each tap, for the class token and then each row of
        8-bit `patches`. The tiles are split into `parts`, over which `share` maps the work."""
        count, tiles = len(positions), -(-len(positions) // LANES)
        tokens = aligned((tiles, WIDTH, LANES), np.float32)
        # Each layer reads one set while the next layer's is written.
        queries = aligned((2, tiles, WIDTH // 2, LANES), np.int32)
        keys = aligned((2, WIDTH // _HEAD, tiles, _HEAD // 2, LANES), np.int32)
        values = aligned((2, WIDTH // LANES, tiles * LANES // 2, LANES), np.int32)
        features = np.empty((tiles * LANES, len(self._taps), WIDTH), np.float32)

        def advance(done: int, first: int, last: int) -> None:
            now = queries[done % 2], keys[done % 2], values[done % 2]
            then = queries[1 - done % 2], keys[1 - done % 2], values[1 - done % 2]
            if done:
                _finish_layer(tokens, first, last, count, *then, *self._layers[done - 1][1:])
            else:
                _embed(
                    tokens,
                    first,
                    last,
                    patches,
                    positions,
                    self._stored["pixels"],
                    self._stored["black"],
                )
            if done in self._taps:
                _tap(tokens, first, last, features, self._taps.index(done))
            if done < len(self._layers):
                _begin_layer(tokens, first, last, *now, self._layers[done][0])

        ends = [tiles * part // parts for part in range(parts + 1)]
        for done in range(len(self._layers) + 1):
            list(share(advance, [done] * parts, ends[:-1], ends[1:]))
        return features[:count].reshape(count, -1)


@compiled
def _embed(
    tokens: Array,
    first: int,
    last: int,
    patches: Array,
    positions: Array,
    weights: Array,
    black: Array,
) -> None:
    depth = weights.shape[1]
    words = vectors(depth).view(np.int32)
    for tile in range(first, last):
        for lane in range(LANES):
            patch = min(max(tile * LANES + lane - 1, 0), len(patches) - 1)
            for k in range(depth):
                words[k, lane] = patches[patch, 2 * k] + 65536 * patches[patch, 2 * k + 1]
        for block in range(WIDTH // LANES):
            multiply(words, weights, block, depth, tokens[tile], block * LANES)
        for lane in range(LANES):
            token = min(tile * LANES + lane, len(patches))
            for c in range(WIDTH):
                seen = tokens[tile, c, lane] * np.float32(_PIXEL_STEP) + black[c]
                tokens[tile, c, lane] = positions[token, c] + (seen if token else np.float32(0))


@compiled
def _tap(tokens: Array, first: int, last: int, features: Array, tap: int) -> None:
    normal = vectors(WIDTH)
    for tile in range(first, last):
        normalise(tokens[tile], normal, _EPSILON)
        for lane in range(LANES):
            for c in range(WIDTH):
                features[tile * LANES + lane, tap, c] = normal[c, lane]


@compiled
def _begin_layer(
    tokens: Array, first: int, last: int, queries: Array, keys: Array, values: Array, attend: Linear
) -> None:
    normal, three, words = vectors(WIDTH), vectors(3 * WIDTH), vectors(WIDTH // 4).view(np.uint32)
    for tile in range(first, last):
        normalise(tokens[tile], normal, _EPSILON)
        linear(normal, attend, words, three)
        for c in range(3 * WIDTH):
            store(three, c, smaller(larger(load(three, c) * _FIXED, -32767.0), 32767.0))
        for k in range(WIDTH // 2):
            pack(queries, tile * WIDTH // 2 + k, (load(three, 2 * k), load(three, 2 * k + 1)))
            row = (2 * k // _HEAD * len(tokens) + tile) * _HEAD // 2 + k % (_HEAD // 2)
            pack(keys, row, (load(three, WIDTH + 2 * k), load(three, WIDTH + 2 * k + 1)))
        # The values are summed over the tokens, so their words pair those, and not the channels.
        for block in range(WIDTH // LANES):
            for lane in range(LANES):
                for n in range(LANES):
                    normal[lane, n] = three[2 * WIDTH + block * LANES + n, lane]
            for k in range(LANES // 2):
                row = (block * len(tokens) + tile) * LANES // 2 + k
                pack(values, row, (load(normal, 2 * k), load(normal, 2 * k + 1)))


@compiled
def _finish_layer(
    tokens: Array, first: int, last: int, count: int, queries: Array, keys: Array, values: Array,
    mix: Linear, expand: Linear, reduce: Linear,
) -> None:  # fmt: skip
    narrow, change, hidden = vectors(WIDTH), vectors(WIDTH), vectors(_HIDDEN)
    scores, shares = vectors(len(tokens) * LANES), vectors(len(tokens) * LANES // 2).view(np.int32)
    words = vectors(_HIDDEN // 4).view(np.uint32)
    for tile in range(first, last):
        own = tokens[tile]
        for head in range(WIDTH // _HEAD):
            query = queries[tile, head * _HEAD // 2 :]
            for block in range(len(tokens)):
                multiply(query, keys, head * len(tokens) + block, _HEAD // 2, scores, block * LANES)
            _softmax(scores, count, shares)
            for block in range(head * _HEAD // LANES, (head + 1) * _HEAD // LANES):
                multiply(shares, values, block, len(shares), narrow, block * LANES)
        for c in range(WIDTH):
            store(narrow, c, load(narrow, c) * (1 / _FIXED / _WHOLE))
        linear(narrow, mix, words, change)
        add(own, change)
        normalise(own, narrow, _EPSILON)
        linear(narrow, expand, words, hidden)
        for c in range(_HIDDEN):  # GELU, in its usual form with tanh.
            x = load(hidden, c)
            power = smaller(larger(x * (x * x * -0.102943 - 2.302208), -60.0), 60.0)
            store(hidden, c, x / (exp2(power) + 1.0))
        linear(hidden, reduce, words, change)
        add(own, change)


@compiled
def _softmax(scores: Array, count: int, shares: Array) -> None:
    scores[count:] = -np.inf  # The last tile's spare lanes.
    top, total = load(scores, 0), vector(0.0)
    for k in range(0, len(scores), 4):
        four = (
            larger(load(scores, k), load(scores, k + 1)),
            larger(load(scores, k + 2), load(scores, k + 3)),
        )
        top = larger(top, larger(four[0], four[1]))
    scale = np.log2(np.e) / np.sqrt(_HEAD) / _FIXED**2
    for k in range(len(scores)):
        odds = exp2(larger((load(scores, k) - top) * scale, -60.0))
        store(scores, k, odds)
        total = total + odds
    factor = vector(_WHOLE) / total
    for k in range(len(shares)):
        pack(shares, k, (load(scores, 2 * k) * factor, load(scores, 2 * k + 1) * factor))
