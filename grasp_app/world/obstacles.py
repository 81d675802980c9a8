"""A known object as an obstacle."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Pose, Y
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.estimates import Estimate

_SIGMAS = 1.5  # An object is an obstacle out to this many standard deviations of its position.
_SLICES = np.array([0, 0.12, 0.2, 0.3, 0.7, 0.8, 0.88, 1])  # Most things taper towards their ends.
_WORTHWHILE = 0.85  # Pieces are used if they fill less than this share of the whole box.


@lru_cache(256)
def as_obstacle(thing: Estimate) -> Box:
    """Gives an object's box and its pieces, grown by the uncertainty of its position."""

    def grown(box: Box) -> Box:
        axes = (thing.pose.rotation @ box.pose.rotation).T
        return box.grown(_SIGMAS * np.array([thing.error_along(axis) for axis in axes]))

    whole = grown(Box(thing.name, Pose(), thing.known.size))
    return Box(thing.name, thing.pose, whole.size, tuple(map(grown, _pieces(thing.known))))


@lru_cache(64)
def _pieces(known: KnownObject) -> list[Box]:
    """Gives a few boxes that cover a bottle or a can more closely than its own box does. A plain
    object gets none, since its turn and its shape are less sure."""
    if known.spec.plain:
        return []
    width, height, _ = known.size
    if any(s.is_round and abs(s.axis @ Y) > 0.99 for s in known.spec.symmetries):
        size = np.array([width, height, width * np.tan(np.pi / 8)])  # Four make an octagon.
        return [Box("", Pose.at((0, 0, 0), Y * turn * np.pi / 4), size) for turn in range(4)]
    best = min((_slices(known, axis) for axis in range(3)), key=_volume)
    return best if _volume(best) < _WORTHWHILE * known.size.prod() else []


def _slices(known: KnownObject, axis: int) -> list[Box]:
    """Covers the faces that reach into each slice across one of the object's axes."""
    corners, boxes = known.mesh.vertices[known.mesh.faces], []
    along = corners[..., axis]
    for low, high in pairwise((_SLICES - 0.5) * known.size[axis]):
        points = corners[(along.max(axis=1) >= low) & (along.min(axis=1) <= high)].reshape(-1, 3)
        points[:, axis] = points[:, axis].clip(low, high)
        boxes += [Box.around("", points)] if len(points) else []
    return boxes


def _volume(boxes: list[Box]) -> float:
    return float(sum(box.size.prod() for box in boxes))
