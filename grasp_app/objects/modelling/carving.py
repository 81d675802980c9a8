"""Builds a solid from photographs of a thing that stands on the plane z = 0.

A cell of a grid is carved away if several photographs show the background through it. Which colours
are the thing's and which the background's is learnt from the solid so far, in a few rounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import trimesh
from scipy import ndimage
from scipy.special import expit

from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose, Z, unit
from grasp_app.objects.meshes import Mesh

HIDDEN = -1
"""The backdrop of a pixel that tells nothing, such as one of the robot's own fingers."""
_ROUNDS = (40, 48, 80)  # Cells along the longest side of the grid, which closes in on the solid.
_BINS = 32  # Of each channel, in the histograms of colours.
_SHADES = (1, 1, 1, 0.85, 0.7, 0.55)  # The background's colours count in shadow too.
_UNSEEN_COLOURS = 0.3  # The share of the thing that may have colours that its core has not.
_DISSENT, _LEAST_DISSENT = 0.06, 1.2  # A share and a count of photographs that may be wrong.
_TUNNEL = 2  # Cells: half the width of the widest gap that is closed.
_MOST_PICTURES = 0.85  # The share whose silhouettes a cut must leave whole. The rest may be wrong.
_SMOOTHING = 1.2  # Cells, one standard deviation: enough to take the steps off a slope.
_OUTLINE_LOST = 0.01  # The share of a silhouette that a cut may cost.
_OUTLINE_ERROR = (
    0.005  # m by which a silhouette may be too wide, as its camera's place is in doubt.
)
_TIP = 0.1  # The share of the widest layer under which the top is a tip, and no roof.
_RIM = 0.007  # m by which a lid or a label may be sunk.
_SAME_PRINT, _CLEARLY, _FEWEST_ABOVE = 0.6, 0.15, 5
"""The photographs' mean correlation on a top; its lead over that at the roof's height; and how many
of them must look down on it."""


@dataclass(frozen=True, eq=False)
class Photograph:
    """An undistorted RGB picture, taken from a known place."""

    image: Array
    lens: Intrinsics
    camera_from_ground: Pose
    backdrop: Array
    """For each pixel, HIDDEN or a number for what would show if the thing were gone: a board's
    black and its white have one each."""
    thing: Array | None = None
    """The pixels that are known to show the thing, even where it has the background's colour."""

    def pixels(self, points: Array) -> tuple[Array, Array]:
        """Gives the flat index of each point's pixel, and whether that pixel tells anything."""
        u, v, w = (self.lens.matrix @ self.camera_from_ground.matrix[:3]).astype("f4") @ np.vstack(
            [points.T, np.ones(len(points))], dtype="f4"
        )
        x, y = (np.rint(each / np.maximum(w, 1e-3)).astype(int) for each in (u, v))
        inside = (x >= 0) & (y >= 0) & (x < self.lens.width) & (y < self.lens.height)
        index = (y * self.lens.width + x) * inside
        return index, inside & (self.backdrop.ravel()[index] != HIDDEN)

    def silhouette(self, points: Array, spacing: float) -> Array:
        """Gives the mask of the pixels that a solid of points this far apart covers."""
        index, tells = self.pixels(points)
        mask = np.zeros(self.lens.size[::-1], np.uint8)
        mask.ravel()[index[tells]] = 1
        return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, self.window(points, spacing)) > 0

    def window(self, points: Array, spacing: float) -> Array:
        """Gives a square of pixels that spans the gaps between points this far apart."""
        distance = self.camera_from_ground.apply(points[::50].mean(axis=0))[2]
        return np.ones(((int(spacing * self.lens.focal / distance) | 1) + 2,) * 2, np.uint8)

    def convex_silhouette(self, points: Array) -> Array:
        local = self.camera_from_ground.apply(points)
        corners = self.lens.project(np.maximum(local, (-np.inf, -np.inf, 0.02))).clip(-9999, 9999)
        mask = np.zeros(self.lens.size[::-1], np.uint8)
        return cv2.fillConvexPoly(mask, cv2.convexHull(corners.astype(np.int32)), 1) > 0

    @cached_property
    def details(self) -> Array:
        """The fine changes of brightness, which hardly depend on the exposure."""
        logs = np.log(self.image.mean(axis=2, dtype=np.float32) + 10)
        return np.asarray(cv2.GaussianBlur(logs, (0, 0), 2) - cv2.GaussianBlur(logs, (0, 0), 12))

    @cached_property
    def bins(self) -> Array:
        return _bins(cv2.GaussianBlur(self.image, (3, 3), 0.7))


def carve(photographs: Sequence[Photograph], core: Array, near: Array, bounds: Array) -> Mesh:
    """Gives the thing's shape, with no texture. The three sets of points stand for their hulls:
    the `core` lies inside the thing, most of it lies within `near`, and all within `bounds`."""
    things = [each.convex_silhouette(core) for each in photographs]
    around = [each.convex_silhouette(near) for each in photographs]
    low, high = bounds.min(axis=0), bounds.max(axis=0)
    for cells in _ROUNDS:
        cell = (high - low).max() / cells
        origin = np.append(low[:2], cell / 2)
        shape = np.ceil((high - origin) / cell).astype(int) + 1
        solid = _carved(photographs, _backgrounds(photographs, things, around), origin, cell, shape)
        points = origin + np.argwhere(_part_at(solid, (core.mean(axis=0) - origin) / cell)) * cell
        things = [each.silhouette(points, cell) for each in photographs]
        around = [cv2.dilate(mask.view("u1"), np.ones((15, 15), "u1")) > 0 for mask in things]
        low, high = points.min(axis=0) - 3 * cell, points.max(axis=0) + 3 * cell
        things = [cv2.erode(mask.view("u1"), np.ones((5, 5), "u1")) > 0 for mask in things]
    return _skin(_trimmed(photographs, points, cell), cell)


def _bins(image: Array) -> Array:
    return np.asarray(
        np.ravel_multi_index(tuple(np.moveaxis(image // (256 // _BINS), -1, 0)), (_BINS,) * 3)
    )


def _density(bins: Array) -> Array:
    """Gives how much more often than by chance each colour is among these."""
    counts = np.bincount(bins, minlength=_BINS**3).reshape((_BINS,) * 3).astype(np.float32)
    return np.asarray(ndimage.gaussian_filter(counts, 1.0).ravel() * _BINS**3 / max(len(bins), 1))


def _backgrounds(
    photographs: Sequence[Photograph], things: Sequence[Array], around: Sequence[Array]
) -> list[Array]:
    """Gives, for each pixel of each photograph, how surely it shows the background, from 0 to 1."""
    inside = (
        p.bins[(mask if p.thing is None else mask | p.thing & near) & (p.backdrop != HIDDEN)]
        for p, mask, near in zip(photographs, things, around, strict=True)
    )
    of_thing = _UNSEEN_COLOURS + (1 - _UNSEEN_COLOURS) * _density(np.concatenate(list(inside)))
    results = []
    for each, near in zip(photographs, around, strict=True):
        sureness = np.zeros(near.shape, np.float32)
        for backdrop in range(each.backdrop.max() + 1):
            region = each.backdrop == backdrop
            colours = each.image[region & ~near][::3]
            shaded = np.concatenate(
                [_bins((colours * shade).astype(np.uint8)) for shade in _SHADES]
            )
            odds = np.log((_density(shaded) + 1e-3) / of_thing)
            sureness[region] = expit(2 * (odds - 1))[each.bins[region]]
        if each.thing is not None:
            sureness[each.thing] = 0
        results.append(cv2.medianBlur(sureness, 3))
    return results


def _carved(
    photographs: Sequence[Photograph], backgrounds: Sequence[Array],
    origin: Array, cell: float, shape: Array,
) -> Array:  # fmt: skip
    cells = np.indices(tuple(shape)).reshape(3, -1).T
    against, unseen = np.zeros((2, len(cells)), np.float32)
    limit = max(_DISSENT * len(photographs), _LEAST_DISSENT)
    for each, background in zip(photographs, backgrounds, strict=True):
        index, tells = each.pixels(origin + cells * cell)
        against, unseen = against + background.ravel()[index] * tells, unseen + ~tells
        stays = (against < limit) & (unseen < len(photographs) / 2)
        cells, against, unseen = cells[stays], against[stays], unseen[stays]
    solid = np.zeros(tuple(shape), bool)
    solid[tuple(cells.T)] = True
    return solid


def _part_at(solid: Array, place: Array) -> Array:
    """Gives the connected part of a solid that is at this cell, with its cavities filled. Those
    include the tunnels that are carved where a label has the background's colour."""
    solid = ndimage.binary_closing(np.pad(solid, _TUNNEL), np.ones((3, 3, 3)), _TUNNEL)[
        (slice(_TUNNEL, -_TUNNEL),) * 3
    ]
    parts = ndimage.label(ndimage.binary_fill_holes(solid))[0]
    x, y, z = np.maximum(place.round().astype(int) - 3, 0)
    there = parts[x : x + 7, y : y + 7, z : z + 7]
    if not there.any():
        raise InputError(
            "The thing cannot be told from its background. It must not move between the pictures, "
            "be clear or mirror-like, or have just the colours of what is behind it."
        )
    return np.asarray(parts == np.bincount(there[there > 0]).argmax())


def _trimmed(photographs: Sequence[Photograph], points: Array, cell: float) -> Array:
    """Silhouettes leave a pointed roof on a flat top, and a bulge on a flat side that no picture
    saw edge on. This cuts the top and four sides back, as far as leaves each silhouette whole."""
    across, along = np.pad(np.linalg.eigh(np.cov(points[:, :2].T))[1].T, ((0, 0), (0, 1)))
    for outward in (Z, across, -across, along, -along):
        heights = (points @ outward).astype(np.float32)
        needed = [_height_needed(each, points, heights, cell) for each in photographs]
        limit = float(np.quantile(needed, _MOST_PICTURES, method="lower")) + 2 * cell
        if outward is Z:
            layers = np.bincount((heights / cell).astype(int))
            if np.count_nonzero(np.abs(heights - limit) < cell / 2) < _TIP * layers.max():
                continue  # A nozzle is little of any silhouette, and a hand must know of it.
            limit = _printed_top(photographs, points, np.array(needed), limit, cell)
        points = points[heights < limit]
    return points


def _printed_top(
    photographs: Sequence[Photograph], points: Array, needed: Array, limit: float, cell: float
) -> float:
    """Gives the height at which the photographs agree on a flat top's print, or else `limit`. From
    steeply above, a silhouette that is a little too wide needs a much higher roof."""
    middle = points.mean(axis=0)
    sights = unit([each.camera_from_ground.inverse().position - middle for each in photographs])
    lenient = needed - _OUTLINE_ERROR / (np.linalg.norm(sights[:, :2], axis=1) + 1e-6)
    heights = np.arange(
        max(np.quantile(lenient, _MOST_PICTURES, method="lower"), cell), limit, cell / 2
    )
    if not len(heights) or not len(roof := points[points[:, 2] > heights[0]]):
        return limit
    places = np.unique(roof * (1, 1, 0), axis=0)
    above = [each for each, sight in zip(photographs, sights, strict=True) if sight[2] > 0.5]

    def agreement(height: float) -> float:
        lookups = (each.pixels(places + Z * height) for each in above)
        prints = [
            each.details.ravel()[index] * tells
            for each, (index, tells) in zip(above, lookups, strict=True)
        ]
        return float(np.square(unit(prints).mean(axis=0)).sum())

    merits = [agreement(height) for height in heights] if len(above) >= _FEWEST_ABOVE else [0.0]
    is_clear = max(merits) > max(_SAME_PRINT, merits[-1] + _CLEARLY)
    top = float(heights[np.argmax(merits)])
    # A print that is only a little lower may lie within a rim, which must not be cut off.
    return top + cell / 2 if is_clear and top < limit - _RIM else limit


def _height_needed(photograph: Photograph, points: Array, heights: Array, cell: float) -> float:
    index, tells = photograph.pixels(points)
    lowest = np.full(photograph.lens.size[::-1], np.inf, np.float32)
    np.minimum.at(lowest.ravel(), index[tells], heights[tells])
    lowest = cv2.erode(lowest, photograph.window(points, cell))[photograph.silhouette(points, cell)]
    return (
        float(np.quantile(lowest[lowest < np.inf], 1 - _OUTLINE_LOST)) if tells.any() else -np.inf
    )


def _skin(points: Array, cell: float) -> Mesh:
    """Gives the smoothed outer faces of the cubes about these points."""
    # The foot goes on below the ground, so that its edge stays sharp and it stands firm.
    foot = points[points[:, 2] < points[:, 2].min() + cell / 2]
    points = np.vstack([points, *(foot - Z * cell * layer for layer in (1, 2, 3))])
    low = points.min(axis=0) - 2 * cell
    cells = np.rint((points - low) / cell).astype(int)
    solid = np.zeros(cells.max(axis=0) + 3, np.int8)
    solid[tuple(cells.T)] = 1
    quads = []
    for axis in range(3):
        normal, u, v = np.roll(np.eye(3), -axis, axis=0)
        square = np.array([normal - u - v, normal + u - v, normal + u + v, normal - u + v]) / 2
        for side in (1, -1):
            quads.append(np.argwhere(np.diff(solid, axis=axis) == -side)[:, None] + square[::side])
    corners = np.vstack(quads).reshape(-1, 3)
    faces = np.arange(len(corners)).reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    shape = trimesh.Trimesh(low + corners * cell, faces)
    # Each vertex steps towards where the blurred solid is half full.
    blurred = ndimage.gaussian_filter(solid.astype(float), _SMOOTHING, mode="constant")
    places = ((shape.vertices - low) / cell).T
    level, *slopes = (
        ndimage.map_coordinates(each, places, order=1) for each in (blurred, *np.gradient(blurred))
    )
    steps = (0.5 - level) * np.array(slopes) / (np.square(slopes).sum(axis=0) + 1e-3)
    shape.vertices += steps.T.clip(-0.7, 0.7) * cell
    shape = shape.simplify_quadric_decimation(face_count=8000)
    return Mesh.plain(np.maximum(shape.vertices, (-np.inf, -np.inf, 0)), shape.faces)
