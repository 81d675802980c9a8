"""Matches a close view of a picture with an object's stored views, which gives poses."""

from __future__ import annotations

from collections.abc import Iterable

import cv2
import numpy as np

from grasp_app.geometry import Array, Pose, Z
from grasp_app.jit import compiled
from grasp_app.objects.catalogue import KnownObject
from grasp_app.objects.raster import draw
from grasp_app.perception.backbone import PATCH, EncodedImage
from grasp_app.perception.descriptors import (
    CLOSE_FILL,
    CLOSE_PATCHES,
    CLOSE_SIDE,
    EVEN,
    SHARPNESS,
    describe,
    evenly_lit,
)
from grasp_app.perception.fitting import Matches, fit_pose
from grasp_app.perception.numerics import squared_distances
from grasp_app.perception.spotting import identity_chances
from grasp_app.perception.stored_views import StoredViews, stored_views
from grasp_app.perception.views import Picture, View

_CELLS = np.indices((CLOSE_PATCHES,) * 2)[::-1].reshape(2, -1).T.astype(float, "C")
_CENTRAL = np.exp(-(((_CELLS + 0.5) / CLOSE_PATCHES - 0.5) ** 2).sum(axis=1) * 2)
_VOTERS = 64  # The patches most like the object, which alone are compared with all its views.
_VIEWS_TRIED = 8  # The best so many stored views each give a pose.
_NEIGHBOURS = 4  # Stored views about a pose, with which it is improved and checked.
_ERROR = 0.35  # Patches, one standard deviation, of a match.
_NEAR = 1.0  # Patches within which a match agrees with a pose.
_DISTINCT = np.radians(25)  # Poses that differ by less would refine to the same one.


class CloseLook:
    """The descriptors of one close view. Poses are `camera_from_object`."""

    def __init__(self, picture: Picture, points: Array) -> None:
        """Looks at these points of the camera's frame."""
        self.view = View.around(points, CLOSE_SIDE, CLOSE_FILL)
        image, seen = picture.cut(self.view)
        self._found = found = describe(EncodedImage(evenly_lit(image)))
        self._seen = seen[PATCH // 2 :: PATCH, PATCH // 2 :: PATCH].ravel()
        self._place = found.place.reshape(len(_CELLS), -1) * self._seen[:, None]
        self._identity = found.identity.reshape(len(_CELLS), -1) * self._seen[:, None]
        self._grid = self.view.intrinsics.binned(PATCH)  # One pixel for each patch.

    def _identity_of(self, known: KnownObject) -> Array:
        """Gives the chance that each patch shows this object."""
        return identity_chances(self._identity, stored_views(known).prototypes[None])[:, 0]

    def poses(self, known: KnownObject, count: int) -> list[tuple[float, Pose]]:
        """Gives distinct poses with the share of patches that agree with each, the best first."""
        stored = stored_views(known)
        voters = np.argsort(-self._identity_of(known) * _CENTRAL)[:_VOTERS]
        best = stored.best_cosines(self._place[voters])
        merits = np.logaddexp(0, SHARPNESS * (best - EVEN)) @ _CENTRAL[voters]
        guesses = [self._guess(known, stored, view) for view in np.argsort(-merits)[:_VIEWS_TRIED]]
        ranked = [pose for _, pose in sorted(filter(None, guesses), key=lambda guess: -guess[0])]
        kept = distinct(known, ranked, count)
        improved = (self.improve(known, self.view.view_from_camera.inverse() @ p) for p in kept)
        return sorted(improved, key=lambda pair: -pair[0])[:count]

    def improve(self, known: KnownObject, pose: Pose) -> tuple[float, Pose]:
        """Fits a pose to the stored views nearest to it, with the share of patches that agree."""
        stored, pose = stored_views(known), self.view.view_from_camera @ pose
        patches = stored.patches(stored.nearest(pose.rotation, _NEIGHBOURS))
        odds, points = self._odds(stored, patches), stored.points[patches]
        for reach in (2.0, 1.0):
            gaps = squared_distances(_CELLS, self._grid.project(pose.apply(points))) / reach**2
            spacing = pose.position[2] / self._grid.focal
            matches = self._matches(odds, points, spacing, 1 / np.square(np.square(1 + gaps)))
            pose = self._fitted(known, pose, matches)
        share = self._agreeing(matches, pose) * _NEIGHBOURS / len(patches)
        return share, self.view.view_from_camera.inverse() @ pose

    def agreement(self, known: KnownObject, pose: Pose) -> float:
        """Gives the mean chance that a patch shows the very place that the pose puts there."""
        covered, odds, rivals = self._compared(known, pose)
        return float((odds / (1 + odds + rivals)).sum() / max(covered.sum(), 1))

    def shown(self, known: KnownObject, pose: Pose) -> Array:
        """Gives the chance for each patch that nothing hides the object there."""
        _, odds, rivals = self._compared(known, pose)
        chances = np.maximum(
            odds / (1 + odds),
            self._same_thing(odds / (1 + odds + rivals)) * self._identity_of(known),
        )
        return np.asarray(chances)

    def frames(self, points: Array) -> bool:
        """Says whether these points fill the view about as an object fills its stored views."""
        pixels = self._grid.project(self.view.view_from_camera.apply(points)) + 0.5
        low, high = pixels.min(axis=0) / CLOSE_PATCHES, pixels.max(axis=0) / CLOSE_PATCHES
        return bool(low.min() > -0.12 and high.max() < 1.12 and (high - low).max() > 0.62)

    def _same_thing(self, weights: Array) -> Array:
        """Says for each patch whether it is part of the same box as the weighted patches."""
        centres = _CELLS + self._found.to_centre.reshape(-1, 2)
        centre, extent = (
            np.average(each, 0, weights + 1e-9) for each in (centres, self._found.extent.ravel())
        )
        return np.asarray(np.exp(-((centres - centre) ** 2).sum(axis=1) / (0.2 * extent) ** 2))

    def _compared(self, known: KnownObject, pose: Pose) -> tuple[Array, Array, Array]:
        """Gives the mask of the patches that a pose covers; and each patch's odds of showing the
        place that the pose puts there, and of showing another."""
        stored, pose = stored_views(known), self.view.view_from_camera @ pose
        patches = stored.patches(stored.nearest(pose.rotation, _NEIGHBOURS))
        drawing = draw(known.mesh, pose, self._grid)
        shown = drawing.spread(known.mesh.vertices).reshape(-1, 3)
        covered = drawing.mask.ravel() & self._seen
        near = (
            squared_distances(shown, stored.points[patches]) < (_NEAR * drawing.pixel_size) ** 2
        ) & covered[:, None]
        odds = self._odds(stored, patches) / _NEIGHBOURS
        return covered, (odds * near).sum(axis=1), (odds * ~near).sum(axis=1)

    def sample(self, values: Array, points: Array) -> Array:
        """Interpolates one value for each patch at these points of the camera's frame."""
        cells = self._grid.project(self.view.view_from_camera.apply(points)).astype(np.float32)
        plane, (x, y) = values.reshape(self._grid.size).astype(np.float32), cv2.split(cells[None])
        return cv2.remap(plane, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).ravel()

    def _odds(self, stored: StoredViews, patches: Array) -> Array:
        return np.asarray(np.exp(SHARPNESS * (self._place @ stored.place[patches].T - EVEN)))

    def _matches(self, odds: Array, points: Array, spacing: float, prior: Array) -> Matches:
        """Gives each patch its point, and each point its place among the patches. Averaging draws
        both towards the middle, so either way alone would put the object 10% too near or too far.

        `odds` and `prior` are (patches, points), and the points lie `spacing` metres apart.
        """
        chances, merits = odds / (1 + odds.sum(axis=1, keepdims=True)), odds * prior
        found, weights = _partners(
            chances, merits.argmax(axis=1), points.astype(float), 1.5 * spacing
        )
        pixels, more = _partners(chances.T.copy(), merits.argmax(axis=0), _CELLS, 1.5)
        weights = np.concatenate([weights, more]) / 2
        some = weights > 0.02
        whitening = np.broadcast_to(np.eye(2) / _ERROR, (some.sum(), 2, 2))
        points, pixels = np.vstack([found, points]), np.vstack([_CELLS, pixels])
        return Matches(points[some], pixels[some], whitening, weights[some])

    def _fitted(self, known: KnownObject, start: Pose, matches: Matches) -> Pose:
        pose = fit_pose(start, matches, self._grid)[0]
        return pose if pose.position[2] > known.radius else start

    def _agreeing(self, matches: Matches, pose: Pose) -> float:
        misses = ((self._grid.project(pose.apply(matches.points)) - matches.pixels) ** 2).sum(
            axis=1
        )
        return float(matches.weights @ np.exp(-misses / (2 * (_NEAR / 2) ** 2)))

    def _guess(
        self, known: KnownObject, stored: StoredViews, view: int
    ) -> tuple[float, Pose] | None:
        """Slides, turns and scales one stored view on to this one, and gives that as a pose."""
        patches = stored.patches(np.array([view]))
        points, rotation = stored.points[patches], stored.rotations[view]
        spacing = np.ptp(points @ rotation[:2].T, axis=0).max() / (CLOSE_PATCHES * CLOSE_FILL - 1)
        matches = self._matches(self._odds(stored, patches), points, spacing + 1e-4, np.ones(1))
        if (likely := matches.weights > 0.1).sum() < 6:
            return None
        flat = matches.points[likely] @ rotation[:2].T * 100
        similarity = cv2.estimateAffinePartial2D(
            flat, matches.pixels[likely], None, cv2.RANSAC, _NEAR, 60, 0.99, 2
        )[0]
        if similarity is None:
            return None
        (cosine, _, x), (sine, _, y) = similarity
        distance = self._grid.focal / (100 * np.hypot(cosine, sine) + 1e-9)
        if not known.radius < distance < 10 * self._grid.focal * known.radius:
            return None
        start = Pose.at(self._grid.rays([(x, y)])[0] * distance, Z * np.arctan2(sine, cosine))
        pose = self._fitted(known, start @ Pose(rotation), matches)
        return self._agreeing(matches, pose), pose


def distinct(known: KnownObject, poses: Iterable[Pose], count: int) -> list[Pose]:
    """Gives the first few poses that would not refine to one another."""
    kept: list[Pose] = []
    limit = 1 + 2 * np.cos(_DISTINCT)  # The trace of a rotation by that angle.
    for pose in poses:
        if len(kept) < count and all(
            np.vdot(known.nearest_alike(pose, other).rotation, other.rotation) < limit
            for other in kept
        ):
            kept.append(pose)
    return kept


@compiled
def _partners(chances: Array, best: Array, places: Array, radius: float) -> tuple[Array, Array]:
    """Gives, for each row, the mean of the places within `radius` of its best, and their chance."""
    means, totals = np.zeros((len(best), places.shape[1])), np.zeros(len(best))
    for i in range(len(best)):
        for j in range(len(places)):
            gap = 0.0
            if chances[i, j] > 1e-3:
                for k in range(places.shape[1]):
                    gap += (places[j, k] - places[best[i], k]) ** 2
                if gap < radius**2:
                    totals[i] += chances[i, j]
                    for k in range(places.shape[1]):
                        means[i, k] += chances[i, j] * places[j, k]
        means[i] /= totals[i] + 1e-12
    return means, totals
