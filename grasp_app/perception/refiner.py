"""Render and compare: moves a pose until the mesh's print and outline lie on the picture's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from grasp_app.boxes import Box, unhidden
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, unit
from grasp_app.jit import compiled
from grasp_app.objects.catalogue import KnownObject
from grasp_app.objects.raster import draw
from grasp_app.perception import matching
from grasp_app.perception.estimates import turned
from grasp_app.perception.fitting import Matches, fit_pose
from grasp_app.perception.lighting import lit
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
_CARVED_DETAIL = 0.0012  # m. With finer pixels, the errors of a carved model would spoil its fit.
_SCRAP = 20  # Patches' worth of print.
_SETTLED = 0.3  # A round that moves it less than this share of the reach is the level's last.
_PATCHES, _OUTLINE_POINTS = 220, 120  # Samples in each round, which bound its time.
_CORRELATED = 6.0  # Neighbouring matches share their errors: this many count as one.
_SQUARE, _UNKNOWN = np.ones((PATCH, PATCH), np.uint8), np.eye(6)
_TRUST = slice(WEIGHT, STAKE + 1)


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


def confirm(
    picture: Picture,
    known: KnownObject,
    camera_from_object: Pose,
    level: Level,
    visibility: Visibility | None,
) -> Fit | None:
    """Refines a pose by one round, or gives None if it needs more."""
    comparison = Comparison(picture, known, camera_from_object, level, visibility)
    fit = comparison.improve(camera_from_object, None)
    moved = comparison.pixels_between(camera_from_object, fit.camera_from_object)
    return fit if moved < _SETTLED * level.reach else None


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
        self._is_carved = known.spec.carved
        tight = View.around(pose.apply(known.mesh.hull), 1, 1)
        native = picture.frame.intrinsics.focal / tight.intrinsics.focal
        useful = 1.4 * native  # Enlarging adds no detail.
        if known.spec.carved:
            useful = min(useful, pose.position[2] / tight.intrinsics.focal / _CARVED_DETAIL)
        size = int(min(max(useful, COARSE.size), level.size))
        side = size + 2 * _MARGIN
        self.view = View(
            Intrinsics.ideal(side, side, size * tight.intrinsics.focal), tight.view_from_camera
        )
        image, seen = picture.cut(self.view)
        self._blur = max(0.8, 0.8 * size / max(native, 20))
        self._image = cv2.GaussianBlur(image.astype(np.float32), (5, 5), 0.6)
        self._seen: Array = cv2.erode(seen.view(np.uint8), np.ones((5, 5), np.uint8))
        self._planes = matching.planes_and_spread(self._image)

    def pixels_between(self, a: Pose, b: Pose) -> float:
        turn, hull = self.view.view_from_camera.rotation, self._mesh.rough_hull
        return _largest_shift(turn @ a.rows, turn @ b.rows, hull) * self.view.intrinsics.focal

    def improve(self, camera_from_object: Pose, prior: tuple[Pose, Array] | None) -> Fit:
        if (found := self.compare(camera_from_object)) is None:
            return Fit(camera_from_object, _UNKNOWN, 0, 0, 0, 0)
        view_from_camera = self.view.view_from_camera
        camera_from_view = view_from_camera.inverse()
        if prior:
            prior = view_from_camera @ prior[0], turned(prior[1], view_from_camera)
        start = view_from_camera @ camera_from_object
        pose, covariance = fit_pose(start, found[0], self.view.intrinsics, prior)
        return replace(
            found[1],
            camera_from_object=camera_from_view @ pose,
            covariance=turned(covariance * _CORRELATED, camera_from_view),
        )

    def compare(self, camera_from_object: Pose) -> tuple[Matches, Fit] | None:
        """Finds the drawing's print and outline in the picture, and says how well this pose fits.
        It gives None if hardly any of the object is in the picture."""
        camera, view_from_camera = self.view.intrinsics, self.view.view_from_camera
        pose = view_from_camera @ camera_from_object
        drawing = draw(self._mesh, pose, camera)
        mask = drawing.mask.view(np.uint8)
        usable = mask & self._seen
        if np.count_nonzero(usable) < 4 * PATCH**2:
            return None
        drawn = lit(drawing, self._image, usable, self._blur)

        fits = cv2.erode(usable, _SQUARE, anchor=(0, 0))
        corners = matching.patch_corners(fits, self._reach + 1, _PATCHES)
        patches = matching.match_patches(drawn, self._image, *self._planes, corners, self._reach)

        contour = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
        pixels, places, normals = matching.outline_samples(contour.reshape(-1, 2), _OUTLINE_POINTS)
        edges = matching.match_outline(drawn, self._image, places, normals, self._reach)

        rows = np.concatenate([patches, edges])
        points, probes, in_picture = _lifted(
            rows, pixels, normals, drawing.depth, self._seen, camera.matrix
        )
        if self._visibility:
            chance = self._visibility(probes @ view_from_camera.rotation)
            rows[:, _TRUST] *= np.minimum(np.maximum(chance * 2, 0.03), 1)[:, None]
        matches = Matches(
            (points - pose.position) @ pose.rotation,
            rows[:, PLACE] + rows[:, SHIFT],
            rows[:, WHITENING].reshape(-1, 2, 2),
            rows[:, WEIGHT],
        )
        (of_print, stake), (of_outline, _) = (
            _agreement(rows[: len(patches)]),
            _agreement(rows[len(patches) :]),
        )
        if self._is_carved:  # Its print is blurred, so a scrap of it tells little.
            stake *= min(stake / _SCRAP, 1)
        return matches, Fit(camera_from_object, _UNKNOWN, of_print, stake, of_outline, in_picture)


@compiled
def _largest_shift(a: Array, b: Array, points: Array) -> float:
    def coordinate(pose: Array, k: int, i: int) -> float:
        return float(
            pose[k, 0] * points[i, 0]
            + pose[k, 1] * points[i, 1]
            + pose[k, 2] * points[i, 2]
            + pose[k, 3]
        )

    largest = 0.0
    for i in range(len(points)):
        for k in range(2):
            shift = coordinate(a, k, i) / coordinate(a, 2, i) - coordinate(b, k, i) / coordinate(
                b, 2, i
            )
            largest = max(largest, abs(shift))
    return largest


@compiled
def _lifted(
    rows: Array, outline: Array, normals: Array, depth: Array, seen: Array, lens: Array
) -> tuple[Array, Array, float]:
    """Gives each row's point in the view's frame, another by which to ask whether it is hidden, and
    the share of the outline that the camera saw. The rest of the outline's rows, which come last,
    lose their trust."""
    points, probes, shown = np.empty((len(rows), 3)), np.empty((len(rows), 3)), 0
    for i in range(len(rows)):
        edge = i - len(rows) + len(outline)
        if edge < 0:  # A patch's middle lies between pixels.
            x, y = int(rows[i, 0]), int(rows[i, 1])
            z = (depth[y, x] + depth[y + 1, x + 1]) / 2
        else:
            x, y = outline[edge, 0], outline[edge, 1]
            z, shown = depth[y, x], shown + seen[y, x]
            rows[i, WEIGHT] *= seen[y, x]
            rows[i, STAKE] *= seen[y, x]
        for k in range(2):
            points[i, k] = (rows[i, k] - lens[k, 2]) * z / lens[k, k]
            probes[i, k] = points[i, k] - (
                0.0 if edge < 0 else 5 * normals[edge, k] * z / lens[k, k]
            )
        points[i, 2] = probes[i, 2] = z
    return points, probes, shown / len(outline)


@compiled
def _agreement(rows: Array) -> tuple[float, float]:
    """Gives the rows' mean agreement by their stakes, and the sum of those."""
    total = stake = 0.0
    for i in range(len(rows)):
        total, stake = total + rows[i, STAKE] * rows[i, AGREEMENT], stake + rows[i, STAKE]
    return total / (stake + 1e-6), stake
