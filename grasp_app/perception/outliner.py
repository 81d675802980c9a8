"""A network that marks people, and the outline of each thing, in a single picture."""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
import onnxruntime
from scipy.special import expit

from grasp_app.files.folders import MODELS
from grasp_app.geometry import Array
from grasp_app.perception.backbone import EncodedImage
from grasp_app.perception.runtime import open_network, thread_count
from grasp_app.perception.segmenter import CELLS

FILE = MODELS / "table" / "outliner.onnx"
CONTRASTS = 4
"""Planes of `contrasts`: brightness and hue, each across columns and across rows."""


@dataclass(frozen=True, eq=False)
class Marks:
    """The outliner's chances for each pixel of an image."""

    person: Array
    """That it shows any part of a person, or their clothes."""
    arm: Array
    """That it shows a hand or a forearm."""
    outline: Array
    """That one thing ends there, and another or the table begins."""


def network_inputs(image: EncodedImage) -> dict[str, Array]:
    """The backbone's features, and for finer cells how sharply the picture changes there. The
    cells carry no colour, so no skin or glove is favoured."""
    image = image.well_exposed
    rows, columns = image.features.shape[:2]
    levels = np.log(cv2.GaussianBlur(image.image, (3, 3), 0.6) + np.float32(16))
    planes = []
    for across in ((1, 0), (0, 1)):
        red, green, blue = cv2.split(np.asarray(cv2.Sobel(levels, -1, *across)))
        planes += [np.abs(red + green + blue) / 3, np.abs(red - green) + np.abs(blue - green)]
    size = CELLS * columns, CELLS * rows
    contrasts = cv2.resize(cv2.merge(planes), size, interpolation=cv2.INTER_AREA)
    return {"features": image.features, "contrasts": np.sqrt(contrasts)}


@lru_cache(1)  # People and things are looked for in the same image, one after the other.
def mark(image: EncodedImage) -> Marks:
    """Runs the outliner on an image."""
    inputs = {name: each[None] for name, each in network_inputs(image).items()}
    chances = expit(_network().run(None, inputs)[0][0])
    return Marks(*(cv2.resize(plane, image.image.shape[1::-1]) for plane in chances))


@cache
def _network() -> onnxruntime.InferenceSession:
    return open_network(FILE, thread_count())
