"""Runs the heads: one small network for each object, over the shared features."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from grasp_app.errors import InputError
from grasp_app.files import assets
from grasp_app.files.documents import refuse_newer
from grasp_app.files.folders import cache_folder
from grasp_app.geometry import Array
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception import backbone, paper_head
from grasp_app.perception.backbone import EncodedImage
from grasp_app.perception.head_kernels import IntegerHead, write_head
from grasp_app.perception.numerics import sigmoid, squared_distances
from grasp_app.perception.paper_head import PaperHead
from grasp_app.perception.runtime import has_cuda, open_network, thread_count
from grasp_app.simd import has_dot_products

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
    return Head(known, network, file)


def _in_integers(file: Path) -> IntegerHead:
    name = hashlib.sha256(file.read_bytes()).hexdigest()[:20]
    return assets.converted(
        cache_folder() / "heads" / f"{name}.npz", partial(write_head, file), IntegerHead
    )


class Head:
    """The network of one object."""

    def __init__(
        self, known: KnownObject, network: onnxruntime.InferenceSession, file: Path
    ) -> None:
        self.known, self._network = known, network
        self._integers = _in_integers(file) if has_dot_products() and not has_cuda() else None
        blank = {"features": np.zeros((1, 1, 1, backbone.CHANNELS), np.float32)}
        self._classifier, shares = self._network.run(["classifier_out", "landmarks_out"], blank)
        self.landmarks: Array = shares * known.size
        """The (LANDMARKS, 3) surface points, in the object's frame."""
        gaps = np.sqrt(squared_distances(self.landmarks, self.landmarks))
        self.spacing = float(np.partition(gaps, 1)[:, 1].mean())
        """The mean distance from a landmark to the nearest other, in metres."""
        self.neighbours: Array = gaps < 1.9 * self.spacing

    def __call__(self, features: Array) -> Maps:
        values, embedding = self._network.run(["maps", "embedding"], {"features": features[None]})
        mask, beliefs, fields, to_centre = np.split(values[0], [1, 10, 26], axis=-1)
        fields = fields.reshape(*fields.shape[:2], 8, 2)
        return Maps(sigmoid(mask[..., 0]), sigmoid(beliefs), fields, to_centre, embedding[0])

    def survey(self, image: EncodedImage) -> tuple[Array, Array]:
        """Gives only the `mask` and `to_centre` of its maps, which is quicker."""
        if self._integers is None:
            maps = self(image.features)
            return maps.mask, maps.to_centre
        values = self._integers(image.tiles, *image.features.shape[:2])
        return sigmoid(values[..., 0]), values[..., 1:]

    def landmark_chances(self, embedding: Array) -> Array:
        """Gives (N, LANDMARKS): for each of N cells, the chance that it shows each landmark."""
        logits = embedding @ self._classifier.T
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
