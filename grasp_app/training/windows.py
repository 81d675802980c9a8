"""Turns labelled pictures into windows of backbone features with their labels.

The backbone is frozen, so this is done once, and every head then trains on the same files.
"""

import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from grasp_app.datasets.bop import Example, read_scene
from grasp_app.datasets.bop_ids import numbering_of
from grasp_app.errors import InputError
from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array, Pose, Z
from grasp_app.objects.catalogue import Catalogue, cuboid
from grasp_app.objects.raster import draw
from grasp_app.perception.backbone import CHANNELS, Backbone
from grasp_app.perception.backbone import PATCH as PATCH_PIXELS
from grasp_app.perception.heads import STRIDE
from grasp_app.perception.views import WIDE_PATCHES, ZOOM_FILL, ZOOM_PATCHES, Picture, View
from grasp_app.training.augment import degrade

CELLS = 2 * ZOOM_PATCHES  # Along each side of a window. A head has two cells to a backbone patch.
MAX_INSTANCES = 8  # Labelled in one window, the largest first, so that a record has a fixed size.
_CLOSE_UP = 256  # px across. A picture up to this is a close-up, and trains only the zoomed pass.
CLOSE_UP_FILL = 0.6
"""The share of a close-up's width that the thing in its middle takes, labelled or not."""
_SMALLEST_WIDE = 0.25  # The least share of its patches that a whole view of a kind is shrunk to.
_FEWEST_PIXELS = 200  # Of an instance that a window is centred on: a mouse 20 pixels long.
FEATURE_STEP = 1 / 18
"""Features are stored as 8-bit multiples of this, which covers values up to about ±7."""

WINDOW = np.dtype(
    [
        ("subject", "i2"),  # The id of the object that the window is centred on, or 0.
        ("ids", "i2", MAX_INSTANCES),
        ("cuboids", "f4", (MAX_INSTANCES, 9, 2)),  # In cells.
        ("cover", "u1", (MAX_INSTANCES, CELLS, CELLS)),  # How much of each cell shows it, of 255.
        ("owner", "i1", (CELLS, CELLS)),  # The instance seen at the cell's centre, or -1.
        ("points", "f2", (CELLS, CELLS, 3)),  # That surface point, in the object's frame.
    ]
)
Window = tuple[Array, Array]


def is_cached(folder: Path) -> bool:
    """Tells whether a scene's windows are in this folder, and not cut off."""
    try:
        for name in ("features.npy", "labels.npy"):
            np.load(folder / name, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return False
    return True


def cache_scene(
    scene: Path,
    folder: Path,
    backbone: Backbone,
    names: Collection[str],
    catalogue: Catalogue | None = None,
) -> None:
    """Writes a scene's `features.npy` and `labels.npy` to `folder`, unless they are there.

    Most of the windows are centred on the named objects.
    """
    if is_cached(folder):
        return
    rng = np.random.default_rng(list(folder.name.encode()))
    windows = [
        window
        for index, example in enumerate(read_scene(scene, numbering_of([scene], catalogue).objects))
        for window in _Cutter(rng, example, backbone).windows(names, with_wide=index % 2 == 0)
    ]
    if not windows:
        raise InputError(f"{scene} shows nothing large enough to learn from.")
    with appearing_whole(folder) as partial:
        partial.mkdir()
        np.save(partial / "features.npy", np.stack([features for features, _ in windows]))
        np.save(partial / "labels.npy", np.stack([labels for _, labels in windows]))
        shutil.rmtree(folder, ignore_errors=True)


class _Cutter:
    """Cuts windows from one labelled picture: zoomed views, and parts of the whole view."""

    def __init__(self, rng: np.random.Generator, example: Example, backbone: Backbone) -> None:
        self._rng, self._backbone = rng, backbone
        self._frame = example.frame()
        self._labels = [
            replace(label, visible_mask=example.visible_mask(index))
            for index, label in example.labels.items()
        ]
        self._degrade()

    def _degrade(self) -> None:
        self._picture = Picture(replace(self._frame, image=degrade(self._rng, self._frame.image)))

    def windows(self, names: Collection[str], with_wide: bool) -> Iterator[Window]:
        shown = [
            label
            for label in self._labels
            if np.count_nonzero(np.asarray(label.visible_mask)) > _FEWEST_PIXELS
            and (label.visible_share or 1) > 0.15
        ]
        subjects = [label for label in shown if label.known.name in names]
        for label in [label for label in shown if label not in subjects][:1]:
            yield self._zoom(label.camera_from_object.apply(label.mesh.hull), 0)
        is_scene = self._frame.intrinsics.width > _CLOSE_UP
        if with_wide := with_wide and is_scene:
            # A mouse on a desk is smaller in the picture than any scene draws it.
            is_small = any(label.known.spec.kind for label in subjects)
            share = self._rng.uniform(_SMALLEST_WIDE, 1) if is_small else 1
            view = View.wide(self._frame.intrinsics, round(share * WIDE_PATCHES))
            features = self._features(view)
            for label in subjects:
                centre = np.argwhere(np.asarray(label.visible_mask)[::4, ::4]).mean(axis=0) * 4
                place = centre / self._frame.image.shape[:2] + self._rng.normal(0, 0.05, 2)
                yield self._part(view, features, place, label.known.spec.bop_id)
            for place in self._rng.random((5, 2)):
                yield self._part(view, features, place, 0)
        for _ in range(1 if with_wide else 2):
            self._degrade()
            for label in subjects:
                # As at run time: about the whole object, or about the part that shows.
                points = label.camera_from_object.apply(label.mesh.hull)
                if self._rng.random() < 0.5:
                    pixels = np.argwhere(np.asarray(label.visible_mask)[::4, ::4])[:, ::-1] * 4
                    points = self._frame.intrinsics.rays(pixels)
                yield self._zoom(points, label.known.spec.bop_id)
            if not is_scene and not self._labels:
                middle = 0.5 + np.array([[-0.5], [0.5]]) * CLOSE_UP_FILL
                yield self._zoom(
                    self._frame.intrinsics.rays(middle * self._frame.intrinsics.size), 0
                )
        if not is_scene:
            return
        corner = self._rng.random(2) * self._frame.intrinsics.size * 0.8
        yield self._zoom(
            self._frame.intrinsics.rays([corner, corner + self._rng.uniform(50, 200)]), 0
        )

    def _features(self, view: View) -> Array:
        features = self._backbone(self._picture.cut(view)[0])
        return np.asarray(np.clip(np.round(features / FEATURE_STEP), -127, 127).astype(np.int8))

    def _zoom(self, points: Array, subject: int) -> Window:
        rng, side = self._rng, ZOOM_PATCHES * PATCH_PIXELS
        view = View.around(points, side, ZOOM_FILL * np.exp(rng.normal(0, 0.17)))
        roll = rng.normal(0, 0.15) if rng.random() < 0.75 else rng.uniform(-np.pi, np.pi)
        wobble = rng.normal(0, 0.05, 3) * side / view.intrinsics.focal * (1 - Z) + Z * roll
        view = View(view.intrinsics, Pose.at((0, 0, 0), wobble) @ view.view_from_camera)
        return self._features(view), self._targets(view, subject)

    def _part(self, view: View, features: Array, place: Array, subject: int) -> Window:
        grid = np.array(features.shape[:2])
        top, left = np.clip(place * grid - ZOOM_PATCHES / 2, 0, grid - ZOOM_PATCHES).astype(int)
        matrix = view.intrinsics.matrix.copy()
        matrix[:2, 2] -= np.array([left, top]) * PATCH_PIXELS
        part = replace(view.intrinsics, width=CELLS * STRIDE, height=CELLS * STRIDE, matrix=matrix)
        cut = features[top:, left:][:ZOOM_PATCHES, :ZOOM_PATCHES]
        assert cut.shape == (ZOOM_PATCHES, ZOOM_PATCHES, CHANNELS)
        return cut, self._targets(View(part, view.view_from_camera), subject)

    def _targets(self, view: View, subject: int) -> Array:
        window = np.zeros((), WINDOW)
        window["subject"], window["owner"] = subject, -1
        cells = view.intrinsics.resized(CELLS, CELLS)
        fine = View(view.intrinsics.resized(3 * CELLS, 3 * CELLS), view.view_from_camera)
        masks = [
            self._picture.cut_channel(fine, np.asarray(label.visible_mask).view(np.uint8))
            for label in self._labels
        ]
        largest = [i for i in np.argsort([-int(mask.sum()) for mask in masks]) if masks[i].any()]
        for slot, index in enumerate(largest[:MAX_INSTANCES]):
            label, mask = self._labels[index], masks[index]
            pose = view.view_from_camera @ label.camera_from_object
            # What looks alike gets one label, or the network would hedge between them.
            pose, mesh = label.known.nearest_alike(pose, Pose()), label.mesh
            drawing = draw(mesh, pose, cells)
            owned = drawing.mask & (mask[1::3, 1::3] > 0)
            window["ids"][slot] = label.known.spec.bop_id
            window["cuboids"][slot] = cells.project(pose.apply(cuboid(mesh.size)))
            window["cover"][slot] = cv2.resize(mask * 255, cells.size, interpolation=cv2.INTER_AREA)
            window["owner"][owned] = slot
            window["points"][owned] = (
                drawing.spread(mesh.vertices)[owned] * label.known.size / mesh.size
            )
        return window
