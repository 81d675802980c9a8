"""Tells the things in a picture from the bare table, under any light and from any side."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import onnxruntime

from grasp_app.files.folders import MODELS
from grasp_app.geometry import Array
from grasp_app.perception.backbone import LAYERS, EncodedImage
from grasp_app.perception.runtime import open_network, thread_count

FILE = MODELS / "table" / "segmenter.onnx"
CELLS = 4
"""Cells of the network's answer along the side of one patch."""
_SAME_SIGHT = 0.6  # The cosine between features. A thing in the way gives under 0.4.
_WHOLLY = 0.9  # The share of a patch that must be table, for it to stand for the table.
_SAME_SURFACE = 0.5  # The cosine between late features that two patches of one table exceed.
_COMMON = 0.12
"""The share of a table's patches that a bare one resembles at least. A plate or a book is
smaller."""


@dataclass(frozen=True, eq=False)
class TableAppearance:
    """What the bare table looks like, from one picture of it."""

    patches: Array
    """(layers, patches, channels): the backbone's features, each of length one."""
    colour: Array
    """The logarithm of its red, green and blue, less their mean."""

    @classmethod
    def of(cls, image: EncodedImage, is_bare: Array) -> TableAppearance:
        """From an image, and a mask of its size that holds only bare table."""
        image = image.well_exposed
        share = _patch_shares(image, is_bare)
        colour = np.median(_log(image.image[::2, ::2][is_bare[::2, ::2]]), axis=0)
        patches = image.features[share > _WHOLLY * share.max()]
        return cls(_by_layer(patches), colour - colour.mean())

    @classmethod
    def among_things(cls, image: EncodedImage, may_be_bare: Array) -> TableAppearance:
        """From an image of a table that need not be empty. The table is taken to be the surface
        that fills most of the mask, and the network then weeds out what lies on it."""
        image = image.well_exposed
        share = _patch_shares(image, may_be_bare)
        chosen = share > _WHOLLY * share.max()
        late = _by_layer(image.features[chosen])[-1]
        is_alike = late @ late.T > _SAME_SURFACE
        akin = is_alike[is_alike.sum(axis=1).argmax()]
        chosen[chosen] = is_alike[:, akin].mean(axis=1) > _COMMON
        size = image.image.shape[1::-1]
        is_common = cv2.resize(chosen.view("u1"), size, interpolation=cv2.INTER_NEAREST) > 0
        is_bare = is_common & (thing_chances(image, cls.of(image, is_common)) < 0.5)
        return cls.of(image, is_bare if is_bare.sum() > is_common.sum() / 4 else is_common)

    def likeness(self, image: EncodedImage) -> Array:
        """(rows, columns, layers): each patch's cosine with the table's most similar patch."""
        features = image.well_exposed.features
        cosines = (_by_layer(features) @ self.patches.swapaxes(1, 2)).max(axis=2)
        return np.asarray(cosines.T.reshape(*features.shape[:2], -1))


def network_inputs(image: EncodedImage, table: TableAppearance) -> dict[str, Array]:
    """For each patch, its features and its likeness to the table. For finer cells, their colour
    against the table's, and how much grain they have."""
    exposed = image.well_exposed
    rows, columns = exposed.features.shape[:2]
    levels, size = _log(exposed.image), (2 * CELLS * columns, 2 * CELLS * rows)
    grey = cv2.GaussianBlur(cv2.transform(levels, np.full((1, 3), 1 / 3)), (0, 0), 0.7)
    grain = np.abs(grey - cv2.medianBlur(grey, 5))
    grain = np.log(cv2.GaussianBlur(grain, (0, 0), 1.5) + 1e-3) / 2
    planes = cv2.resize(np.dstack([2 * levels, grain]), size, interpolation=cv2.INTER_AREA)
    usual = np.append(2 * (table.colour + np.median(grey[::2, ::2])), np.median(grain[::2, ::2]))
    return {
        "features": exposed.features,
        "likeness": table.likeness(image),
        "pixels": planes - usual.astype("f4"),
    }


def thing_chances(image: EncodedImage, table: TableAppearance) -> Array:
    """For each pixel, the chance that it shows a thing. Off the table it means nothing."""
    inputs = {name: each[None] for name, each in network_inputs(image, table).items()}
    odds = _network().run(None, inputs)[0][0]
    return np.asarray((1 + np.tanh(cv2.resize(odds, image.image.shape[1::-1]) / 2)) / 2)


def unchanged(image: EncodedImage, before: EncodedImage) -> Array:
    """The mask of the pixels that show what they showed before, though the light may differ."""
    now, then = image.well_exposed.features, before.well_exposed.features
    likeness = (_by_layer(now) * _by_layer(then)).sum(axis=2).min(axis=0)
    likeness = cv2.resize(likeness.reshape(now.shape[:2]), image.image.shape[1::-1])
    return np.asarray(likeness > _SAME_SIGHT)


@cache
def _network() -> onnxruntime.InferenceSession:
    return open_network(FILE, thread_count())


def _patch_shares(image: EncodedImage, mask: Array) -> Array:
    return cv2.resize(mask.astype("f4"), image.features.shape[1::-1], None, 0, 0, cv2.INTER_AREA)


def _log(image: Array) -> Array:
    return np.asarray(np.log(image + np.float32(8)))


def _by_layer(features: Array) -> Array:
    layers = features.reshape(-1, len(LAYERS), features.shape[-1] // len(LAYERS)).swapaxes(0, 1)
    return np.asarray(layers / np.linalg.norm(layers, axis=2, keepdims=True))
