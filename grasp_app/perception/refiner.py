"""Render and compare: moves a pose until the mesh's print and outline lie on the picture's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from grasp_app.boxes import Box, unhidden
from grasp_app.geometry import Array, Pose, unit
from grasp_app.objects.catalogue import KnownObject
from grasp_app.objects.raster import Drawing, draw
from grasp_app.perception import matching
from grasp_app.perception.estimates import turned
from grasp_app.perception.fitting import Matches, fit_pose
from grasp_app.perception.matching import AGREEMENT, PATCH, PLACE, SHIFT, STAKE, WEIGHT, WHITENING
from grasp_app.perception.views import Picture, View

Visibility = Callable[[Array], Array]
"""For points in the camera's frame, the chance that nothing hides them."""


@dataclass(frozen=True)
class Level:
    """One stage of the search from coarse to fine."""

    size: int
    """Pixels across the object."""
    reach: int
    """Pixels searched in each direction."""
    rounds: int


SEARCH = Level(56, 10, 1)  # It reaches far, for the rough poses of DOPE's cuboid.
COARSE, MIDDLE, FINE = Level(56, 4, 3), Level(96, 3, 2), Level(150, 2, 2)
"""Each reaches about as far as the one before it errs."""

_MARGIN = 14  # Pixels around the object, so that the longest search stays in the view.
_SETTLED = 0.3  # A round that moves it less than this share of the reach is the level's last.
_PATCHES, _OUTLINE_POINTS = 220, 120  # Samples in each round, which bound its time.
_CORRELATED = 6.0  # Neighbouring matches share their errors: this many count as one.


@dataclass(frozen=True, eq=False)
class Fit:
    """A refined pose, and how well the drawing at that pose matches the picture."""

    camera_from_object: Pose
    covariance: Array
    """The covariance over the steps of `Pose.nudged`, if the object has just the model's size."""
    print_agreement: float
    """The mean correlation of the printed patches, -1 to 1."""
    print_stake: float
    """How many patches' worth of print shows."""
    outline_agreement: float
    in_picture: float
    """The share of the outline that the camera sees."""

    @property
    def likeness(self) -> float:
        """How alike the drawing and the picture are, from 0 to 1. The print decides where there is
        some, and the outline where there is none."""
        trust = 0.7 * self.print_stake / (self.print_stake + 5)
        return max(trust * self.print_agreement + (1 - trust) * self.outline_agreement, 0.0)


def refine(
    picture: Picture,
    known: KnownObject,
    camera_from_object: Pose,
    levels: Sequence[Level] = (COARSE, MIDDLE, FINE),
    visibility: Visibility | None = None,
    covariance: Array | None = None,
) -> Fit:
    """Refines an object's pose. `covariance`, if given, says how well that is already known."""
    prior = None if covariance is None else (camera_from_object, covariance / _CORRELATED)
    for level in levels:
        comparison = Comparison(picture, known, camera_from_object, level, visibility)
        for _ in range(level.rounds):
            fit = comparison.improve(camera_from_object, prior)
            moved = comparison.pixels_between(camera_from_object, fit.camera_from_object)
            camera_from_object = fit.camera_from_object
            if moved < _SETTLED * level.reach:
                break
    return fit


def behind(screens: Sequence[Box], known: KnownObject, camera_from_object: Pose) -> Visibility:
    """Gives the visibility of an object that these boxes, in the camera's frame, may hide."""
    hull = camera_from_object.apply(known.mesh.rough_hull * 1.2)
    towards, reach = unit(camera_from_object.position), known.radius
    near_sight_line = (
        box
        for box in screens
        if np.linalg.norm(box.pose.position - towards * (box.pose.position @ towards))
        < reach + np.linalg.norm(box.size) / 2
    )
    return partial(unhidden, [box for box in near_sight_line if box.hides(hull).any()])


class Comparison:
    """Compares drawings of an object with one view of the picture around it."""

    def __init__(
        self,
        picture: Picture,
        known: KnownObject,
        pose: Pose,
        level: Level,
        visibility: Visibility | None,
    ) -> None:
        self._mesh, self._reach, self._visibility = known.mesh, level.reach, visibility
        hull = pose.apply(known.mesh.hull)
        native = picture.frame.intrinsics.focal / View.around(hull, 1, 1).intrinsics.focal
        size = int(np.clip(1.4 * native, COARSE.size, level.size))  # Enlarging adds no detail.
        self.view = View.around(hull, size + 2 * _MARGIN, size / (size + 2 * _MARGIN))
        image, seen = picture.cut(self.view)
        self._blur = max(0.8, 0.8 * size / max(native, 20))
        self._image = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.6)
        self._seen: Array = cv2.erode(seen.view(np.uint8), np.ones((5, 5), np.uint8))
        mean = cv2.blur(self._image, (PATCH, PATCH), anchor=(0, 0))
        variance = cv2.blur(self._image**2, (PATCH, PATCH), anchor=(0, 0)) - mean**2
        self._spread = PATCH * np.sqrt(cv2.transform(variance, np.ones((1, 3))) + 3)

    def pixels_between(self, a: Pose, b: Pose) -> float:
        camera, corners = self.view.intrinsics, self._mesh.rough_hull
        before, after = (
            camera.project((self.view.view_from_camera @ pose).apply(corners)) for pose in (a, b)
        )
        return float(np.abs(before - after).max())

    def improve(self, camera_from_object: Pose, prior: tuple[Pose, Array] | None) -> Fit:
        if (found := self.compare(camera_from_object)) is None:
            return Fit(camera_from_object, np.eye(6), 0, 0, 0, 0)
        view_from_camera = self.view.view_from_camera
        if prior:
            prior = view_from_camera @ prior[0], turned(prior[1], view_from_camera)
        start = view_from_camera @ camera_from_object
        pose, covariance = fit_pose(start, found[0], self.view.intrinsics, prior)
        return replace(
            found[1],
            camera_from_object=view_from_camera.inverse() @ pose,
            covariance=turned(covariance * _CORRELATED, view_from_camera.inverse()),
        )

    def compare(self, camera_from_object: Pose) -> tuple[Matches, Fit] | None:
        """Finds the drawing's print and outline in the picture, and says how well this pose fits.
        It gives None if hardly any of the object is in the picture."""
        camera, view_from_camera = self.view.intrinsics, self.view.view_from_camera
        pose = view_from_camera @ camera_from_object
        drawing = draw(self._mesh, pose, camera)
        mask = drawing.mask.view(np.uint8)
        if np.count_nonzero(mask & self._seen) < 4 * PATCH**2:
            return None
        drawn = self._lit(drawing, pose)

        corners = self._patch_corners(mask)
        patches = matching.match_patches(drawn, self._image, self._spread, corners, self._reach)
        x, y = (corners + PATCH // 2).T
        depth = (drawing.depth[y, x] + drawing.depth[y - 1, x - 1]) / 2
        print_matches = self._matches(patches, depth, pose, patches[:, PLACE])

        pixels, normals = _outline(mask)
        x, y = pixels.T
        # The true outline lies beyond the last pixel centre that the mesh covers.
        places = pixels + normals * np.abs(normals).max(axis=1, keepdims=True) / 2
        edges = matching.match_outline(drawn, self._image, places, normals, self._reach)
        edges[:, [WEIGHT, STAKE]] *= self._seen[y, x, None]
        edge_matches = self._matches(edges, drawing.depth[y, x], pose, places - 5 * normals)

        return print_matches + edge_matches, Fit(
            camera_from_object,
            np.eye(6),
            _agreement(patches),
            float(patches[:, STAKE].sum()),
            _agreement(edges),
            float(self._seen[y, x].mean()),
        )

    def _matches(self, rows: Array, depth: Array, pose: Pose, probes: Array) -> Matches:
        """Makes matches of a search's rows, and discounts those whose probe pixel is hidden."""
        lens = np.linalg.inv(self.view.intrinsics.matrix)

        def points(pixels: Array) -> Array:
            return np.asarray((pixels @ lens[:, :2].T + lens[:, 2]) * depth[:, None])

        if self._visibility and len(rows):
            chance = self._visibility(self.view.view_from_camera.inverse().apply(points(probes)))
            rows[:, [WEIGHT, STAKE]] *= np.clip(chance * 2, 0.03, 1)[:, None]
        return Matches(
            pose.inverse().apply(points(rows[:, PLACE])),
            rows[:, PLACE] + rows[:, SHIFT],
            rows[:, WHITENING].reshape(-1, 2, 2),
            rows[:, WEIGHT],
        )

    def _lit(self, drawing: Drawing, pose: Pose) -> Array:
        """Shades the drawing with the one lamp and the tint that best explain the picture."""
        mask = drawing.mask.view(np.uint8)
        colours, normals = drawing.colours().astype(np.float32), drawing.spread(self._mesh.normals)
        chosen = np.flatnonzero(mask & self._seen)
        chosen = chosen[:: len(chosen) // 400 + 1]
        model, seen = colours.reshape(-1, 3)[chosen], self._image.reshape(-1, 3)[chosen]
        basis = np.column_stack([normals.reshape(-1, 3)[chosen], np.ones(len(chosen))])
        basis *= model.mean(axis=1, keepdims=True) + 5
        ridge = np.diag([1, 1, 1, 0]) * 0.02 * (basis[:, 3] ** 2).sum()
        lamp = np.linalg.solve(basis.T @ basis + ridge, basis.T @ (seen.mean(axis=1) + 5))
        shading = np.maximum(cv2.transform(normals, lamp[None]), 0.3 * abs(float(lamp[3])))
        tint = (seen.mean(axis=0) + 5) / (shading.ravel()[chosen] @ model / len(chosen) + 5)
        # Blurred with weights, so that nothing outside the outline bleeds in.
        weighted = cv2.merge([*cv2.split(colours * (shading * mask)[..., None]), mask.astype("f4")])
        *channels, weight = cv2.split(cv2.GaussianBlur(weighted, (0, 0), self._blur))
        weight += 1e-6
        return cv2.merge([c * np.float32(t) / weight for c, t in zip(channels, tint, strict=True)])

    def _patch_corners(self, mask: Array) -> Array:
        fits = cv2.erode(mask * self._seen, np.ones((PATCH, PATCH), np.uint8), anchor=(0, 0))
        border = self._reach + 1
        fits = fits[border : -border - PATCH, border : -border - PATCH]
        step = max(round(np.sqrt(np.count_nonzero(fits) / _PATCHES)), 3)
        return np.ascontiguousarray(np.argwhere(fits[::step, ::step])[:, ::-1] * step + border)


def _outline(mask: Array) -> tuple[Array, Array]:
    """Gives pixels along the mask's edge, and the outward normal at each."""
    contour = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    pixels = contour.reshape(-1, 2)
    along = np.roll(pixels, -3, axis=0) - np.roll(pixels, 3, axis=0)
    step = max(len(pixels) // _OUTLINE_POINTS, 2)
    return pixels[::step], unit(along[::step, ::-1] * [-1.0, 1.0])


def _agreement(rows: Array) -> float:
    return float(rows[:, STAKE] @ rows[:, AGREEMENT] / (rows[:, STAKE].sum() + 1e-6))
