"""Runs the heads: one small network for each object, over the shared features."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from grasp_app.errors import InputError
from grasp_app.files.documents import refuse_newer
from grasp_app.geometry import Array
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception import backbone, paper_head
from grasp_app.perception.paper_head import PaperHead
from grasp_app.perception.runtime import open_network, thread_count

FORMAT_VERSION = 1
STRIDE = backbone.PATCH // 2
"""Pixels along the side of one cell of the maps."""
_LARGE = 10_000_000  # Bytes of a file. Our heads have a fifth of that, and the paper's far more.
LANDMARKS = 128
"""Surface points among which each cell chooses. A choice can hedge between a box's two sides,
where a regressed coordinate would land inside the box."""


def cells_to_pixels(cells: Array) -> Array:
    return (cells + 0.5) * STRIDE - 0.5


@dataclass(frozen=True, eq=False)
class Maps:
    """A head's answer for one image. Each array is (rows, columns, ...), over its cells."""

    mask: Array
    """The chance that the cell shows the object."""
    beliefs: Array
    """DOPE's nine belief maps: the cuboid's corners, then its centre."""
    fields: Array
    """DOPE's eight vector fields, (8, 2): at a corner, the direction to its centre."""
    to_centre: Array
    """For a cell on the object, the cells from it to the object's centre."""
    embedding: Array
    """The numbers from which `Head.landmark_chances` tells each cell's place on the surface."""

    def mirrored(self) -> "Maps":
        """Turns the maps of a mirrored picture back. The cuboid's beliefs are left out."""
        mask, beliefs, fields, to_centre, embedding = (
            each[:, ::-1] for each in vars(self).values()
        )
        return Maps(np.ascontiguousarray(mask), 0 * beliefs, fields, to_centre * (-1, 1), embedding)


def open_head(known: KnownObject, file: Path) -> "Head | PaperHead":
    try:
        # Our heads run side by side. The paper's network is a hundred times larger, and needs all.
        threads = thread_count() if file.stat().st_size > _LARGE else 1
        network = open_network(file, threads)
    except Exception as error:  # ONNX Runtime's errors have no common root.
        raise InputError(f"{file} is not a head that `train` wrote: {error}") from error
    about = network.get_modelmeta().custom_metadata_map
    refuse_newer(int(about.get("format_version", 0)), FORMAT_VERSION, file)
    if (about.get("network"), about.get("object")) == (paper_head.NETWORK, known.name):
        return PaperHead(known, network)
    if (about.get("backbone"), about.get("object")) != (backbone.NAME, known.name):
        raise InputError(f"{file} is not a head for '{known.name}' on {backbone.NAME}.")
    return Head(known, network)


class Head:
    """The network of one object."""

    def __init__(self, known: KnownObject, network: onnxruntime.InferenceSession) -> None:
        self.known, self._network = known, network
        blank = {"features": np.zeros((1, 1, 1, backbone.CHANNELS), np.float32)}
        self._classifier, shares = self._network.run(["classifier_out", "landmarks_out"], blank)
        self.landmarks: Array = shares * known.size
        """The (LANDMARKS, 3) surface points, in the object's frame."""

    def __call__(self, features: Array) -> Maps:
        values, embedding = self._network.run(["maps", "embedding"], {"features": features[None]})
        mask, beliefs, fields, to_centre = np.split(values[0], [1, 10, 26], axis=-1)
        fields = fields.reshape(*fields.shape[:2], 8, 2)
        return Maps(_sigmoid(mask[..., 0]), _sigmoid(beliefs), fields, to_centre, embedding[0])

    def landmark_chances(self, embedding: Array) -> Array:
        """Gives (N, LANDMARKS): for each of N cells, the chance that it shows each landmark."""
        logits = embedding @ self._classifier.T
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
