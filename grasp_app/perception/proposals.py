"""Turns a head's maps into instances, and into poses that are worth refining."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import cv2
import numpy as np

from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject
from grasp_app.objects.raster import draw
from grasp_app.perception.decoding import NoPoseError, cuboid_pose, group_cuboids
from grasp_app.perception.fitting import Matches, fit_pose
from grasp_app.perception.heads import Head, Maps, cells_to_pixels
from grasp_app.perception.numerics import squared_distances
from grasp_app.perception.three_points import supports, three_point_poses
from grasp_app.perception.views import View

_ON_OBJECT = 0.35  # The mask's chance above which a cell counts. It is low, as refining weeds out.
_MIN_CELLS = 3  # Of an instance: about the smallest that the heads were taught.
_MIN_NEIGHBOUR_CELLS = 14  # Beside a fitted pose, to be another instance and not a ragged edge.
_MIN_AGREEMENT = 0.08  # Below this, refining a pose is a waste of time.
_CLEAR_AGREEMENT = 0.7  # Above this, a pose is nearly always the right one.
_MAX_INSTANCES = 12  # Of one object in one picture, which bounds the time.
_DRAWS, _VOTERS = 80, 120  # RANSAC's triples, and the points that judge each: few, for speed.
_NEAR_CELLS = 1.0  # How far from its cell a surface point may project, and still agree.
_CELL_ERROR = 0.35  # Cells, one standard deviation: about that of a place known only to a cell.
_PLAUSIBLE_CELLS = 3.0  # How far a rough pose may put a surface point from its cell.
_DISTINCT_ANGLE = np.radians(20)  # Poses that differ by less would refine to the same one.


def group_cells(mask: Array, to_centre: Array) -> list[Array]:
    """Groups an object's cells by the centre that they point to. Each group is (N, 2) x and y."""
    on_object = mask > _ON_OBJECT
    cells, offsets = np.argwhere(on_object)[:, ::-1], to_centre[on_object]
    votes, slack = cells + offsets, 2 + 0.45 * np.linalg.norm(offsets, axis=1)
    groups: list[Array] = []
    while len(cells) >= _MIN_CELLS and len(groups) < _MAX_INSTANCES:
        seeds = votes[:: len(votes) // 100 + 1]
        backers = squared_distances(seeds, votes) < slack**2
        members = backers[backers.sum(axis=1).argmax()]
        if members.sum() < _MIN_CELLS:
            break
        groups.append(cells[members])
        cells, votes, slack = cells[~members], votes[~members], slack[~members]
    return groups


def outline(
    known: KnownObject, camera_from_object: Pose, view: View, size: tuple[int, int]
) -> Array:
    """Gives the mask of the cells that an object covers, in a view that is cut into `size`."""
    return draw(
        known.mesh, view.view_from_camera @ camera_from_object, view.intrinsics.resized(*size)
    ).mask


class Sighting:
    """What a head says of one instance in one view. Poses are `camera_from_object`."""

    def __init__(self, head: Head, view: View, maps: Maps, cells: Array, mirrored: bool) -> None:
        """In a mirrored picture, an object's front and back have changed places."""
        self.known, self._view, self._maps = head.known, view, maps
        self.landmarks = head.landmarks * (1, 1, -1 if mirrored else 1)
        self._cells, self._camera_from_view = cells, view.view_from_camera.inverse()
        self._grid = view.intrinsics.resized(*maps.mask.shape[::-1])  # One pixel for each cell.
        x, y = cells.T
        self._chances = head.landmark_chances(maps.embedding[y, x])
        self._spacing, self._neighbours = head.spacing, head.neighbours

    @property
    def certainty(self) -> float:
        """The log odds that the head gives the median cell of the instance."""
        chance = min(np.median(self._maps.mask[self._cells[:, 1], self._cells[:, 0]]), 0.9999)
        return float(np.log(chance / (1 - chance)))

    def share_on(self, is_chosen: Array) -> float:
        """Gives the share of the instance's cells that the head puts at some of its landmarks."""
        return float(self._chances[:, is_chosen].sum(axis=1).mean())

    def visibility(self, points: Array) -> Array:
        """Gives the chance that the object shows at each of these points of the camera's frame."""
        cells = self._grid.project(self._view.view_from_camera.apply(points)).astype(np.float32)
        x, y = cv2.split(cells[None])
        mask = self._maps.mask
        return cv2.remap(mask, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).ravel()

    def support(self, pose: Pose, instance: KnownObject | None = None) -> tuple[float, float]:
        """Gives two shares: of the head's cells, those that this pose explains; and of the cells
        that this pose covers, those in which the head sees the object."""
        # The head knows one pose of those that look alike.
        pose = self.known.nearest_alike(pose, self._camera_from_view)
        drawing = draw(
            (instance or self.known).mesh, self._view.view_from_camera @ pose, self._grid
        )
        inside, (x, y) = drawing.mask, self._cells.T
        near = (
            squared_distances(drawing.spread(self.known.mesh.vertices)[y, x], self.landmarks)
            < (1.5 * self._spacing) ** 2
        )
        agreement = ((self._chances * near).sum(axis=1) * inside[y, x]).mean()
        return float(agreement), float(self._maps.mask[inside].sum() / max(inside.sum(), 1))

    def matches(self, pose: Pose) -> tuple[Matches, View]:
        """Matches each cell to its place on the surface, near where this pose would have it."""
        view = View(self._grid, self._view.view_from_camera)
        pixels = self._grid.project((view.view_from_camera @ pose).apply(self.landmarks))
        near = np.exp(-squared_distances(self._cells, pixels) / 2 / _PLAUSIBLE_CELLS**2)
        points, chance = self._points_near((self._chances * near).argmax(axis=1))
        whitening = np.broadcast_to(np.eye(2) / _CELL_ERROR, (len(points), 2, 2))
        return Matches(points, self._cells.astype(float), whitening, chance), view

    def unexplained(self, known: KnownObject, pose: Pose) -> Array | None:
        """Gives rays to the cells that lie beside the object at this pose, if they could be a
        second instance."""
        beside = (
            cv2.dilate(
                outline(known, pose, self._view, self._grid.size).view("u1"),
                np.ones((3, 3), "u1"),
            )
            == 0
        )
        x, y = self._cells.T
        rest = self._cells[beside[y, x] & (self._maps.mask[y, x] > 0.7)]
        if len(rest) < max(_MIN_NEIGHBOUR_CELLS, 0.12 * len(self._cells)):
            return None
        return self._camera_from_view.apply(self._grid.rays(np.vstack([rest - 1.5, rest + 1.5])))

    def proposals(self, count: int) -> list[Pose]:
        """Gives distinct poses from the surface points and from DOPE's cuboid, the best first."""
        return best_supported([*self._surface_poses(count), *self.cuboid_poses()], [self], count)

    def clear_first(self, count: int) -> Iterator[Pose]:
        """Gives the proposals too, but works out the others only if more than a clear favourite is
        asked for."""
        poses = self._surface_poses(count)
        first = list(islice(poses, 1))
        is_clear = bool(first) and self.support(first[0])[0] > _CLEAR_AGREEMENT
        if is_clear:
            yield first[0]
        ranked = best_supported([*first, *poses, *self.cuboid_poses()], [self], count)
        yield from (pose for pose in ranked if not is_clear or pose is not first[0])

    def cuboid_poses(self) -> list[Pose]:
        """Gives the one pose, or none, that DOPE's belief maps and vector fields lead to."""
        cuboids = group_cuboids(self._maps.beliefs, self._maps.fields)
        x, y = self._cells.T
        centre = np.median(self._cells + self._maps.to_centre[y, x], axis=0)
        for cuboid in sorted(cuboids, key=lambda c: float(np.linalg.norm(c[8] - centre)))[:1]:
            with suppress(NoPoseError):
                return [
                    self._camera_from_view
                    @ cuboid_pose(cells_to_pixels(cuboid), self.known.cuboid, self._view.intrinsics)
                ]
        return []

    def _points_near(self, landmark: Array) -> tuple[Array, Array]:
        """Gives each cell's surface point, supposing that it lies near that cell's `landmark`, and
        the chance that it does."""
        weights = self._chances * self._neighbours[landmark]
        total = weights.sum(axis=1) + 1e-9
        return weights @ self.landmarks / total[:, None], total

    def _surface_poses(self, count: int) -> Iterator[Pose]:
        """Finds poses by RANSAC over each cell's two likeliest places on the surface."""
        first = self._chances.argmax(axis=1)
        second = (self._chances * ~self._neighbours[first]).argmax(axis=1)
        points, chance = map(
            np.concatenate, zip(*map(self._points_near, (first, second)), strict=True)
        )
        cells = np.vstack([self._cells, self._cells]).astype(float)
        likely = chance > 0.08
        points, chance, cells = points[likely], chance[likely], cells[likely]
        if len(points) < 6:
            return
        draws = np.random.default_rng(0).choice(len(points), (_DRAWS, 3), p=chance / chance.sum())
        some = slice(None, None, len(points) // _VOTERS + 1)
        rays = (cells - self._grid.matrix[:2, 2]) / self._grid.focal
        guesses = three_point_poses(
            points, rays, draws[np.ptp(cells[draws], axis=1).min(axis=1) > 0]
        )
        guesses = guesses[guesses[:, 2, 3] > self.known.radius]
        voters = points[some].copy(), rays[some].copy(), chance[some].copy()
        support = supports(guesses, *voters, np.sqrt(2) * _NEAR_CELLS / self._grid.focal)
        whitening = np.broadcast_to(np.eye(2) / _CELL_ERROR, (len(points), 2, 2))
        matches = Matches(points, cells, whitening, chance)
        best = _distinct(
            [Pose(g[:, :3], g[:, 3]) for g in guesses[np.argsort(-support)[:40]]], count + 1
        )
        for guess in best:
            yield self._camera_from_view @ fit_pose(guess, matches, self._grid)[0]


def best_supported(poses: list[Pose], sightings: list[Sighting], count: int) -> list[Pose]:
    shares = {pose: np.mean([each.support(pose) for each in sightings], axis=0) for pose in poses}
    merit = {pose: float(np.prod(support ** (1, 0.3))) for pose, support in shares.items()}
    floor = max([_MIN_AGREEMENT, *(0.3 * value for value in merit.values())])
    return _distinct(sorted((p for p in poses if merit[p] > floor), key=lambda p: -merit[p]), count)


def _distinct(poses: list[Pose], count: int) -> list[Pose]:
    kept: list[Pose] = []
    limit = 1 + 2 * np.cos(_DISTINCT_ANGLE)  # The trace of a rotation by that angle.
    for pose in poses:
        if len(kept) < count and all(np.vdot(pose.rotation, k.rotation) < limit for k in kept):
            kept.append(pose)
    return kept
