"""Describes drawings of an object from all sides. That is all it takes to find it in pictures."""

import hashlib
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np

from grasp_app.files import assets
from grasp_app.files.folders import cache_folder
from grasp_app.geometry import Array, Pose, Z, rotation_between, unit
from grasp_app.jit import compiled
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception import descriptors
from grasp_app.perception.backbone import EncodedImage
from grasp_app.perception.descriptors import CLOSE_FILL, CLOSE_SIDE, describe, portrait
from grasp_app.perception.runtime import thread_count
from grasp_app.perception.tiles import Linear, in_tiles, linear, rounded, vectors
from grasp_app.perception.views import View
from grasp_app.simd import LANES, larger, load, store, vector

log = logging.getLogger(__name__)

DIRECTIONS, ROLLS = 72, 10
"""No rotation is then over 24° from a view's, and the matcher was taught up to 32°."""
_DISTANCE = 5  # In diameters of the object: about that of a grocery on a table.
_PROTOTYPES, _ROUNDS = 48, 8  # Of k-means. Each prototype is compared with every patch.


@dataclass(frozen=True, eq=False)
class StoredViews:
    """The patches that show an object, in V views one after the other."""

    rotations: Array
    """Each view's rotation, from the object's frame to the camera's."""
    starts: Array
    """The V + 1 indices between which each view's patches lie."""
    place: Array
    """Each patch's descriptor of its place."""
    points: Array
    """The point of the object that each patch shows."""
    prototypes: Array
    """A few descriptors of identity that stand for those of all the patches."""

    @cached_property
    def _rounded(self) -> Linear:
        spare = -len(self.place) % LANES
        return rounded(np.pad(self.place, ((0, spare), (0, 0))), np.zeros(len(self.place) + spare))

    def best_cosines(self, places: Array) -> Array:
        """Gives, for each view and each of some descriptors, the cosine with its likest patch."""
        return _best_of_each_view(in_tiles(places), self._rounded, self.starts)[:, : len(places)]

    def patches(self, views: Array) -> Array:
        return np.concatenate([np.arange(*self.starts[view : view + 2]) for view in views])

    def nearest(self, rotation: Array, count: int) -> Array:
        return np.argsort(-self.rotations.reshape(-1, 9) @ rotation.ravel())[:count]


@compiled
def _best_of_each_view(tiles: Array, patches: Linear, starts: Array) -> Array:
    _, gains, outputs = patches
    best = np.empty((len(starts) - 1, len(tiles) * LANES), np.float32)
    words, cosines = vectors(len(gains) // 4).view(np.uint32), vectors(outputs.shape[1])
    for tile in range(len(tiles)):
        linear(tiles[tile], patches, words, cosines)
        for view in range(len(best)):
            top = vector(-1.0)
            for patch in range(starts[view], starts[view + 1]):
                top = larger(top, load(cosines, patch))
            store(best, view * len(tiles) + tile, top)
    return best


@lru_cache(64)
def stored_views(known: KnownObject) -> StoredViews:
    """Reads an object's views from the cache, where they are written the first time."""
    file = cache_folder() / "views" / f"{fingerprint(known)[:20]}.npz"
    return assets.converted(file, partial(_write, known), _read)


def fingerprint(known: KnownObject) -> str:
    """Gives a hash of all that the views depend on."""
    digest = hashlib.sha256(descriptors.FILE.read_bytes())
    digest.update(repr((known.spec.plain, DIRECTIONS, ROLLS)).encode())
    for array in (known.mesh.vertices.round(5), known.mesh.uv, known.mesh.texture):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _write(known: KnownObject, file: Path) -> None:
    log.info("Drawing the %s from all sides, which is done once", known.name)
    steps = np.arange(DIRECTIONS) + 0.5
    z, around = 1 - 2 * steps / DIRECTIONS, np.pi * (3 - np.sqrt(5)) * steps  # Fibonacci's spiral.
    directions = np.column_stack([*np.sqrt(1 - z**2) * [np.cos(around), np.sin(around)], z])
    rotations = [
        Pose.at((0, 0, 0), Z * 2 * np.pi * roll / ROLLS).rotation @ rotation_between(direction, Z)
        for direction in directions
        for roll in range(ROLLS)
    ]
    with ThreadPoolExecutor(thread_count()) as pool:
        views = [view for view in pool.map(partial(_view, known), rotations) if len(view[1])]
    turns, points, place, identity = zip(*views, strict=True)
    np.savez(
        file,
        rotations=np.array(turns),
        starts=np.cumsum([0, *map(len, points)]),
        place=np.vstack(place).astype(np.float16),
        points=np.vstack(points),
        prototypes=_prototypes(np.vstack(identity)),
    )


def _read(file: Path) -> StoredViews:
    with np.load(file) as stored:
        return StoredViews(**dict(stored) | {"place": stored["place"].astype(np.float32)})


def _view(known: KnownObject, rotation: Array) -> tuple[Array, Array, Array, Array]:
    pose = Pose(rotation, Z * _DISTANCE * known.mesh.diameter)
    view = View.around(pose.apply(known.mesh.hull), CLOSE_SIDE, CLOSE_FILL)
    image, points = portrait(known.mesh, view.view_from_camera @ pose, view.intrinsics)
    found, shown = describe(EncodedImage(image), known.spec.plain), np.isfinite(points[..., 0])
    return rotation, points[shown], found.place[shown], unit(found.identity[shown].sum(axis=0))


def _prototypes(vectors: Array) -> Array:
    """Clusters unit vectors by k-means, on the sphere."""
    centres = np.random.default_rng(0).choice(vectors, _PROTOTYPES)
    for _ in range(_ROUNDS):
        np.add.at(centres, (vectors @ centres.T).argmax(axis=1), vectors)
        centres = unit(centres)
    return centres
