"""Tells the things in a picture from the bare table, under any light and from any side."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import onnxruntime

from grasp_app.files.folders import MODELS
from grasp_app.geometry import Array
from grasp_app.perception.backbone import LAYERS, Backbone
from grasp_app.perception.runtime import open_network, thread_count

FILE = MODELS / "table" / "segmenter.onnx"
CELLS = 4
"""Of the network's answer, along the side of one patch."""
_SAME_SIGHT = 0.6  # The cosine between features. A thing in the way gives under 0.4.
_USUAL_MEDIAN, _WHITE, _MAX_GAIN = 110, 250, 8  # Grey levels, and a factor.


@dataclass(frozen=True, eq=False)
class TableAppearance:
    """What the bare table looks like, from one picture of it."""

    patches: Array
    """(layers, patches, channels): the backbone's features, each of length one."""
    room: Array
    """The same for every patch of the picture, in order."""
    colour: Array
    """The logarithm of its red, green and blue, less their mean."""

    @classmethod
    def of(cls, backbone: Backbone, image: Array, is_table: Array) -> "TableAppearance":
        """The image's sides are multiples of PATCH, and the mask has its size."""
        features = backbone(image := _brightened(image))
        share = cv2.resize(is_table.astype("f4"), features.shape[1::-1], None, 0, 0, cv2.INTER_AREA)
        colour = np.median(_log(image[is_table]), axis=0)
        return cls(_by_layer(features[share > 0.9]), _by_layer(features), colour - colour.mean())


def network_inputs(backbone: Backbone, image: Array, table: TableAppearance) -> dict[str, Array]:
    """For each patch, its features and its likeness to the table's most similar patch. For finer
    cells, their colour against the table's, and how much grain they have."""
    features = backbone(image := _brightened(image))
    rows, columns = features.shape[:2]
    likeness = (_by_layer(features) @ table.patches.swapaxes(1, 2)).max(axis=2)
    levels, size = _log(image), (2 * CELLS * columns, 2 * CELLS * rows)
    grey = cv2.GaussianBlur(levels.mean(axis=2), (0, 0), 0.7)
    grain = np.abs(grey - cv2.medianBlur(grey, 5))
    grain = np.log(cv2.GaussianBlur(grain, (0, 0), 1.5) + 1e-3) / 2
    planes = np.dstack([2 * (levels - table.colour - np.median(grey)), grain - np.median(grain)])
    return {
        "features": features,
        "likeness": likeness.T.reshape(rows, columns, -1),
        "pixels": cv2.resize(planes.astype("f4"), size, interpolation=cv2.INTER_AREA),
    }


class Segmenter:
    def __init__(self, empty: Array, is_table: Array) -> None:
        """From a picture of the empty table. Every image's sides are multiples of PATCH."""
        self._backbone, self._network = _networks()
        self._table = TableAppearance.of(self._backbone, empty, is_table)

    def __call__(self, image: Array, from_same_place: bool = False) -> tuple[Array, Array]:
        """For each pixel, the chance that it shows a thing, which means nothing off the table.
        Also, if the camera is where it was for the empty table, the pixels that show the same as
        they did then, anywhere in the room."""
        inputs = network_inputs(self._backbone, image, self._table)
        odds = self._network.run(None, {name: each[None] for name, each in inputs.items()})[0][0]
        chance = (1 + np.tanh(cv2.resize(odds, image.shape[1::-1]) / 2)) / 2
        if not from_same_place:
            return chance, np.zeros(chance.shape, bool)
        likeness = (_by_layer(inputs["features"]) * self._table.room).sum(axis=2).min(axis=0)
        likeness = likeness.reshape(inputs["features"].shape[:2])
        return chance, cv2.resize(likeness, image.shape[1::-1]) > _SAME_SIGHT


@cache
def _networks() -> tuple[Backbone, onnxruntime.InferenceSession]:
    return Backbone(), open_network(FILE, thread_count())


def _brightened(image: Array) -> Array:
    median, brightest = np.percentile(image[::4, ::4], [50, 99]) + 1
    gain = np.clip(min(_USUAL_MEDIAN / median, _WHITE / brightest), 1, _MAX_GAIN)
    return cv2.convertScaleAbs(image, alpha=float(gain))


def _log(image: Array) -> Array:
    return np.asarray(np.log(image + np.float32(8)))


def _by_layer(features: Array) -> Array:
    layers = features.reshape(-1, len(LAYERS), features.shape[-1] // len(LAYERS)).swapaxes(0, 1)
    return np.asarray(layers / np.linalg.norm(layers, axis=2, keepdims=True))
