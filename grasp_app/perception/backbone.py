"""The frozen DINOv2 backbone that every object's head shares."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from safetensors import safe_open

from grasp_app.files import assets
from grasp_app.geometry import Array
from grasp_app.perception.backbone_kernels import IntegerLayers, write_weights
from grasp_app.perception.runtime import has_cuda, open_network, thread_count
from grasp_app.perception.tiles import in_tiles
from grasp_app.simd import has_dot_products

PATCH = 14
"""Pixels along the side of one feature cell."""
LAYERS = (5, 9)
"""The early layer knows where in a patch things are; the late one knows what they are."""
CHANNELS = 384 * len(LAYERS)
NAME = "facebook/dinov2-small:5,9"

# ImageNet's grey levels, by which DINOv2's inputs were normalised.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_STD = np.array([0.229, 0.224, 0.225], np.float32) * 255
_USUAL_MEDIAN, _WHITE = 110, 250  # Grey levels of a well-exposed picture: its median and its top.
_MIN_GAIN = 1.5  # A smaller factor of brightness hardly changes the features.
_MAX_GAIN = 8  # A larger one shows only noise.
_SHARED_FROM = 450  # Patches from which one pass is split among threads. Fewer run side by side.


def _open_graph(int8: bool, threads: int) -> onnxruntime.InferenceSession:
    """Opens the backbone's ONNX file, which is built from the hub's weights the first time."""
    folder = assets.BACKBONE.folder()

    def write(file: Path) -> None:
        from grasp_app.perception.backbone_graph import write_graph  # Slow, and needed once.

        write_graph(folder / "model.safetensors", LAYERS, file, int8)

    file = folder / f"features-v2-{'int8' if int8 else 'float32'}.onnx"
    return assets.converted(file, write, partial(open_network, threads=threads))


def _open_kernels() -> IntegerLayers:
    folder = assets.BACKBONE.folder()
    write = partial(write_weights, folder / "model.safetensors", max(LAYERS), _MEAN, _STD)
    return assets.converted(folder / "integers-v1.npz", write, partial(IntegerLayers, taps=LAYERS))


@cache
def _positions(rows: int, columns: int) -> Array:
    """Gives what is added to each token: the learned position code, resampled to a grid of this
    size, and the class token or the patches' bias."""
    with safe_open(assets.BACKBONE.folder() / "model.safetensors", "np") as weights:
        learned = weights.get_tensor("embeddings.position_embeddings")[0]
        first = weights.get_tensor("embeddings.cls_token")[0] + learned[:1]
        bias = weights.get_tensor("embeddings.patch_embeddings.projection.bias")
    planes = learned[1:].T.reshape(-1, 37, 37)
    grid = [cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.vstack([first, np.stack(grid, axis=-1).reshape(rows * columns, -1) + bias])


class Backbone:
    """Turns an image into features. It runs in 8-bit integers unless there is a GPU: in our own
    kernels where the processor allows, and otherwise in ONNX Runtime."""

    def __init__(self, int8: bool | None = None, threads: int | None = None) -> None:
        int8 = not has_cuda() if int8 is None else int8
        self._threads = threads or thread_count()
        self._pool = ThreadPoolExecutor(self._threads)
        self._network = (
            _open_kernels() if int8 and has_dot_products() else _open_graph(int8, self._threads)
        )

    def __call__(self, image: Array, is_alone: bool = False) -> Array:
        """Gives the (rows, columns, CHANNELS) features of an 8-bit RGB image whose sides are
        multiples of PATCH. A large image, or one that `is_alone` in being worked on, takes every
        thread."""
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        squares = image.reshape(rows, PATCH, columns, PATCH * 3).swapaxes(1, 2)
        patches = np.ascontiguousarray(squares).reshape(rows * columns, -1)
        parts = self._threads if is_alone or len(patches) >= _SHARED_FROM else 1
        tokens = self._tokens(patches, _positions(rows, columns), parts)
        return tokens[1:].reshape(rows, columns, CHANNELS)

    def _tokens(self, patches: Array, positions: Array, parts: int) -> Array:
        if isinstance(self._network, IntegerLayers):
            return self._network(patches, positions, self._pool.map if parts > 1 else map, parts)
        pixels = (patches - np.tile(_MEAN, PATCH**2)) / np.tile(_STD, PATCH**2)
        # A row of zeros stands where the class token goes.
        inputs = {"patches": np.pad(pixels, ((1, 0), (0, 0)))[None], "positions": positions}
        return np.asarray(self._network.run(None, inputs)[0][0])


@cache
def shared_backbone() -> Backbone:
    """The one backbone that all networks of a process read from."""
    return Backbone()


class EncodedImage:
    """An RGB image with its features, which are computed once however many networks read them."""

    def __init__(self, image: Array, features: Array | None = None) -> None:
        """Each side of the image is a multiple of PATCH."""
        self.image, self._features = image, features

    @property
    def features(self) -> Array:
        # Python 3.11's cached_property has one lock for all instances, so threads would take turns.
        if self._features is None:
            self._features = shared_backbone()(self.image)
        return self._features

    @cached_property
    def tiles(self) -> Array:
        """The features as the integer heads take them."""
        return in_tiles(np.ascontiguousarray(self.features).reshape(-1, CHANNELS))

    @property
    def well_exposed(self) -> "EncodedImage":
        """A brighter copy if the image is dark, and otherwise the image itself."""
        return self._brighter or self

    @cached_property
    def _brighter(self) -> "EncodedImage | None":
        median, brightest = np.percentile(self.image[::4, ::4], [50, 99]) + 1
        gain = float(min(_USUAL_MEDIAN / median, _WHITE / brightest, _MAX_GAIN))
        if gain < _MIN_GAIN:
            return None
        return EncodedImage(cv2.convertScaleAbs(self.image, alpha=gain))
