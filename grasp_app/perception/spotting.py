"""Says where in a picture objects with stored views may be, so that only those get a close look."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.backbone import PATCH, EncodedImage, shared_backbone
from grasp_app.perception.descriptors import EVEN, SHARPNESS, Descriptors, describe, evenly_lit
from grasp_app.perception.numerics import sigmoid, squared_distances
from grasp_app.perception.views import WIDE_PATCHES, Picture, View

_MOST_PATCHES = 3000  # In the finest view. A picture of 1920x1080 is then 1022 pixels across.
_FEWEST_PATCHES = 110  # In the coarsest, where a thing that fills the picture is 10 across.
_LARGE = 10  # Patches across a thing in the wide view, from which the coarsest may show it better.
_LARGE_VOTES = 10  # More patches than this must say so.
_TILE = 20  # Patches along a side, at most. The backbone's cost grows with their number squared.
_MOST_SPOTS = 150  # Many more than ever get a close look.
_LIKELY = 0.2  # The chance above which a patch has a vote.
_WEAKEST = 0.26  # The strength of a spot below which hardly any gives a pose.
_SAME_BOX = 0.3  # The share of a box's side by which its patches may disagree about its middle.
_EXTENTS = 2.0, 16.0  # Patches across a thing, between which the matcher was taught.
_MARGIN = 1.25  # On a box, which tends to leave out handles and hidden parts.
_DOUBT = 3.0  # Patches that a box is assumed to have against it, so that a speck is weak.


@dataclass(frozen=True, eq=False)
class Spot:
    """A thing in the picture that looks like one or more of the objects."""

    centre: Array
    """The x and y of the ray to the middle of its box, at z = 1."""
    extent: float
    """The longer side of its box, at z = 1."""
    strengths: Array
    """How much it looks like each object, from 0 to 1."""

    @classmethod
    def of(cls, known: KnownObject, camera_from_object: Pose) -> "Spot":
        points = camera_from_object.apply(known.mesh.hull)
        flat = points[:, :2] / points[:, 2:]
        middle = (flat.min(axis=0) + flat.max(axis=0)) / 2
        return cls(middle, float(np.ptp(flat, axis=0).max()), np.ones(0))

    @property
    def corners(self) -> Array:
        """The rays to two opposite corners of a box that surely holds the thing."""
        reach = np.array([[-0.5], [0.5]]) * self.extent * _MARGIN
        return np.column_stack([self.centre + reach, [1, 1]])

    def is_like(self, other: "Spot") -> bool:
        """Says whether the two have about the same box."""
        gap = math.dist(self.centre, other.centre) / min(self.extent, other.extent)
        return bool(gap < 0.3 and abs(math.log(self.extent / other.extent)) < 0.5)


def find_spots(picture: Picture, prototypes: Array, pool: Executor) -> list[Spot]:
    """Gives the spots in a picture, the strongest first. Each object has a row of prototypes."""
    wide = describe(picture.wide.encoded.well_exposed)
    found = list(spots_in(picture.wide.view, wide, prototypes))
    for view in _further_views(picture.frame.intrinsics, wide, prototypes):
        image = evenly_lit(picture.cut(view)[0])
        found += spots_in(view, describe(EncodedImage(image, _in_tiles(image, pool))), prototypes)
    kept: list[Spot] = []
    for spot in sorted(found, key=lambda spot: -spot.strengths.max())[:_MOST_SPOTS]:
        if not any(map(spot.is_like, kept)):
            kept.append(spot)
    # An object that looks like many things must not use up the looks that the others need.
    strengths = np.reshape([spot.strengths for spot in kept], (-1, len(prototypes)))
    ranks = (-strengths).argsort(axis=0).argsort(axis=0)
    return [kept[i] for i in np.argsort(-(strengths / (1 + ranks) ** 0.25).max(axis=1))]


def identity_chances(identity: Array, prototypes: Array) -> Array:
    """Gives the chance that each of N patches shows each object, from their (objects, K, length)
    prototypes."""
    cosines = prototypes.reshape(-1, prototypes.shape[2]) @ identity.T
    best = cosines.reshape(*prototypes.shape[:2], len(identity)).max(axis=1)
    return np.asarray(sigmoid(SHARPNESS * (best - EVEN)).T)


def _further_views(lens: Intrinsics, wide: Descriptors, prototypes: Array) -> Iterator[View]:
    """Yields a small view if the wide one may show a near thing, and a fine one if the picture is
    large."""
    of_large = identity_chances(wide.identity[wide.extent > _LARGE], prototypes)
    if (of_large.max(axis=1) > _LIKELY).sum() > _LARGE_VOTES:
        yield View.wide(lens, _FEWEST_PATCHES)
    if (finest := min(lens.width * lens.height // PATCH**2, _MOST_PATCHES)) > 2.2 * WIDE_PATCHES:
        yield View.wide(lens, finest)


def _in_tiles(image: Array, pool: Executor) -> Array:
    rows, columns = (
        [
            slice(part[0] * PATCH, (part[-1] + 1) * PATCH)
            for part in np.array_split(range(n), -(-n // _TILE))
        ]
        for n in np.array(image.shape[:2]) // PATCH
    )
    tiles = [pool.map(shared_backbone(), [image[y, x] for x in columns]) for y in rows]
    return np.vstack([np.hstack(list(row)) for row in tiles])


def spots_in(view: View, found: Descriptors, prototypes: Array) -> Iterator[Spot]:
    """Groups the patches that look like an object by the box that they say they are part of."""
    chances = identity_chances(found.identity.reshape(-1, found.identity.shape[2]), prototypes)
    cells = np.indices(found.extent.shape)[::-1].reshape(2, -1).T
    centres, extents = cells + found.to_centre.reshape(-1, 2), found.extent.ravel()
    voters = np.flatnonzero(chances.max(axis=1) > _LIKELY)
    seeds = voters[(extents[voters] > _EXTENTS[0]) & (extents[voters] < _EXTENTS[1])]
    gaps = squared_distances(centres[seeds], centres) / extents[seeds, None] ** 2
    gaps += np.log(extents[seeds, None] / extents) ** 2 / 2
    members = np.exp(-np.minimum(gaps / _SAME_BOX**2, 30))
    strengths = members @ chances / (members.sum(axis=1, keepdims=True) + _DOUBT)
    merit = strengths.max(axis=1, initial=0)
    while len(merit) and merit.max() > _WEAKEST:
        best = merit.argmax()
        weights = members[best] * chances[:, strengths[best].argmax()]
        centre, extent = np.average(centres, 0, weights), np.average(extents, 0, weights)
        ray = view.intrinsics.rays([(centre + 0.5) * PATCH - 0.5])[0]
        yield Spot(ray[:2], float(extent * PATCH / view.intrinsics.focal), strengths[best])
        merit[members[best, seeds] > 0.2] = 0
