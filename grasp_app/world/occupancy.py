"""Keeps the space over the table that has not been seen to be free, as voxels and as boxes."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np
from scipy import ndimage

from grasp_app.boxes import OUT_OF_SIGHT, UNKNOWN, UNSEEN, Box
from grasp_app.geometry import Array, Pose
from grasp_app.perception.free_space import FIXED_CAMERA, Silhouettes
from grasp_app.world.voxels import (
    OVERHANG,
    VOXEL,
    cover,
    in_front,
    nearer_than,
    outline,
    shown_by,
    supported,
)

_AROUND_KNOWN = 0.015  # m about a known object that its pose's error may leave uncarved.
_SMALLEST_NEW = 0.02  # m across: a smaller patch that nothing explains is noise.
_OUTVOTED = 2  # Wrist pictures that it takes to prove the waist camera wrong.
_FEWEST_POINTS = 2  # That a voxel must hold to be a surface. A lone one may be a stray reading.
_RAISED = 0.05  # m from the table to the underside of a box that has room under it.
_SHELF = 0.1  # m across, beyond which a fixed box is a surface, and not a wall or a post.
_TOO_FLAT = 0.15  # m below the fixed camera, above which it does not show what stands on a board.


class Occupancy:
    """A grid of voxels that starts full. A picture frees the lines of sight that end on bare
    table, and a depth map frees each up to its measured surface. What is left is kept only if it
    was measured, or could stand on something."""

    def __init__(self, space: Box) -> None:
        """`space` stands on the table, and reaches as high as anything on it may."""
        self._base_from_grid = space.pose @ Pose.at(VOXEL / 2 - space.size / 2)
        shape = tuple(np.ceil(space.size / VOXEL - 1e-6).astype(int))
        self._full = np.ones(shape, bool)
        self._freed_at = np.full(shape, -np.inf, np.float32)
        self._witnesses = np.zeros(shape[:2], np.uint8)
        """For each spot of the table, one bit for each camera that shows a thing there."""
        self._cameras: list[str] = []
        self._from_waist: list[Silhouettes] = []
        self._denials = np.zeros(shape, np.uint8)
        """How many wrist pictures were sure of bare table where the waist camera sees a thing."""
        self._unknown = self._full.copy()
        self._measured = np.zeros(shape, bool)
        """The voxels in which a depth map found a thing, and that none has since seen through."""
        self._storeys = np.zeros(shape, np.uint8)
        """How many boards are under each voxel. No box spans one, or it would fill the shelf."""
        self._over_high_boards = np.zeros(shape, bool)

    def update(
        self,
        views: Sequence[Silhouettes],
        known: Sequence[Box],
        robot: Sequence[Box],
        furniture: Sequence[Box] = (),
    ) -> None:
        """Takes in pictures of one moment. The `known` things and the `furniture` need no
        explaining."""
        known = [*known, *furniture]
        near = self._inside([box.grown(_AROUND_KNOWN) for box in known])
        self._full |= self._inside(known)
        self._from_waist = [
            view for view in views if view.camera == FIXED_CAMERA
        ] or self._from_waist
        self._find_storeys(furniture)
        self._count_denials(views)
        over_known = np.logical_or.accumulate(near, axis=2) & ~near
        for view in views:
            self._refill_what_is_new(view)
            self._refill_behind_new_surfaces(view)
        for view in views:
            self._carve(view, over_known)
        for view in views:
            self._mark_surfaces(view, near)
        self._full |= self._measured
        self._settle(known, near, robot, furniture)
        # Where the cameras disagree, the one that sees a thing is believed. The waist camera's
        # picture holds until its next one, since it watches for changes meanwhile.
        if sum(map(self._refill_what_is_new, dict.fromkeys([*self._from_waist, *views]))):
            self._settle(known, near, robot, furniture)

    def vacate(self, box: Box, time: float) -> None:
        """Frees the box that a known object has been taken from."""
        freed = self._inside([box.grown(_AROUND_KNOWN)]) & ~self._unknown
        self._full[freed], self._freed_at[freed] = False, time

    def may_be_full(self, points: Array) -> Array:
        """Says which of (N, 3) points, in the base frame, are in or beside an unknown voxel."""
        cells = np.rint(self._base_from_grid.inverse().apply(points) / VOXEL).astype(int)
        is_inside = ((cells >= 0) & (cells < self._full.shape)).all(axis=1)
        near = ndimage.binary_dilation(self._unknown)
        return np.asarray(near[tuple((cells * is_inside[:, None]).T)] & is_inside)

    def unseen_table(self) -> Array:
        """Gives (N, 3) points on the table where an unknown thing could stand."""
        return self._base_from_grid.apply(np.argwhere(self._unknown[..., :1]) * VOXEL)

    def footprints(self) -> list[Array]:
        """Gives the (N, 3) points of each patch of table that a thing covers or hides."""
        is_shown = (self._witnesses > 0) | self._measured.any(axis=2)
        covered = ndimage.binary_opening(self._unknown[..., 0] & is_shown, np.ones((2, 2)))
        labels, count = ndimage.label(covered[..., None])
        return [
            self._base_from_grid.apply(np.argwhere(labels == n + 1) * VOXEL) for n in range(count)
        ]

    def forget(self, box: Box, before: float) -> None:
        """Counts as unseen, from the next update, what in the box was last seen free `before`."""
        self._full |= self._inside([box]) & (self._freed_at < before)

    def boxes(self) -> list[Box]:
        """Gives boxes, in the base frame, that cover all that is neither free nor known."""
        is_confirmed = self._witnesses & (self._witnesses - 1) > 0
        is_confirmed |= self._measured.any(axis=2)
        boxes = []
        lower = self._unknown & ~self._over_high_boards
        kinds = {
            UNKNOWN: lower & is_confirmed[..., None],
            UNSEEN: lower & ~is_confirmed[..., None],
            OUT_OF_SIGHT: self._unknown & self._over_high_boards,
        }
        for (name, voxels), storey in product(kinds.items(), range(self._storeys.max() + 1)):
            chosen = voxels & (self._storeys == storey)
            for low, high in cover(chosen) if chosen.any() else ():
                pose = self._base_from_grid @ Pose.at((low + high - 1) / 2 * VOXEL)
                boxes.append(Box(name, pose, (high - low) * VOXEL))
        return boxes

    def _find_storeys(self, fixed: Sequence[Box]) -> None:
        floor, reach = self._base_from_grid.position[2], VOXEL * (OVERHANG + 2)
        raised = (box for box in fixed if box.bottom > floor + _RAISED)
        boards = [box.grown(np.array([reach, reach, VOXEL / 2])) for box in raised]
        inside = self._inside(boards)
        self._storeys = np.cumsum(np.diff(inside, prepend=False) & inside, axis=2, dtype=np.uint8)
        eye = min((view.base_from_camera.position[2] for view in self._from_waist), default=np.inf)
        high = self._inside([box for box in boards if box.top > eye - _TOO_FLAT])
        self._over_high_boards = np.logical_or.accumulate(high, axis=2)

    def _projection(self, view: Silhouettes) -> Array:
        """Gives the 3x4 matrix from a voxel's indices to its pixel times its depth."""
        camera_from_grid = view.base_from_camera.inverse() @ self._base_from_grid
        return np.asarray(view.lens.matrix @ camera_from_grid.matrix[:3] * [VOXEL, VOXEL, VOXEL, 1])

    def _carve(self, view: Silhouettes, over_known: Array) -> None:
        """Frees what a view sees through. Without depth, a line of sight that ends on a known
        object frees only the space over it, since a thing in front is hard to tell from print."""
        room = cv2.distanceTransform((~view.maybe_thing).view("u1"), cv2.DIST_L2, 3)
        projection = self._projection(view)
        bare_to = np.where(view.bare, view.furniture_depth, np.float32(0))
        freed = in_front(projection, room / view.lens.focal, bare_to, view.known_depth, over_known)
        # From above, a thing of a shelf's own colour may not show at all.
        for waist in self._from_waist if view.camera != FIXED_CAMERA else ():
            if (on_shelves := waist.thing & np.isfinite(waist.furniture_depth)).any():
                freed &= ~shown_by(self._projection(waist), on_shelves, freed)
        if view.depth is not None:
            freed |= self._before_surfaces(view)
            self._measured &= ~freed
        freed &= ~self._measured  # Colour alone never overrules a measured surface.
        self._full[freed], self._freed_at[freed] = False, view.time
        self._cameras += [view.camera] * (view.camera not in self._cameras)
        on_table = shown_by(projection, view.thing, self._full[..., :1])[..., 0]
        self._witnesses |= on_table.view("u1") << self._cameras.index(view.camera)
        self._witnesses[~self._full[..., 0]] = 0

    def _before_surfaces(self, view: Silhouettes) -> Array:
        """Gives the voxels that lie wholly in front of what a view measured. A hole frees none."""
        if view.depth is None:
            return np.zeros_like(self._full)
        # A speck of a hole in the bare table would otherwise leave a thread up to the camera.
        depth = np.where(view.bare & (view.depth == 0), view.table_depth, view.depth)
        nearest = [cv2.erode(depth, np.ones((side, side), "u1")) for side in range(3, 21, 2)]
        return nearer_than(self._projection(view), np.array(nearest), view.lens.focal, self._full)

    def _surface_voxels(self, view: Silhouettes) -> tuple[Array, Array]:
        """The raised pixels of a view that fall inside the grid, and the voxel of each. Both are
        flat indices."""
        if view.depth is None or view.raised is None:
            return np.empty(0, int), np.empty(0, int)
        pixels, projection = np.flatnonzero(view.raised), self._projection(view)
        rows, columns = np.unravel_index(pixels, view.raised.shape)
        scaled = np.array([columns, rows, np.ones(len(rows))]) * view.depth[rows, columns]
        cells = np.linalg.solve(projection[:, :3], scaled - projection[:, 3:]).round().astype(int)
        inside = ((cells.T >= 0) & (self._full.shape > cells.T)).all(axis=1)
        return pixels[inside], np.ravel_multi_index(tuple(cells[:, inside]), self._full.shape)

    def _mark_surfaces(self, view: Silhouettes, near_known: Array) -> None:
        """Notes the voxels in which a view measured a thing."""
        counts = np.bincount(self._surface_voxels(view)[1], minlength=self._full.size)
        self._measured |= counts.reshape(self._full.shape) >= _FEWEST_POINTS
        self._measured &= ~near_known

    def _refill_behind_new_surfaces(self, view: Silhouettes) -> None:
        """Fills the space behind each surface that is measured where all was free."""
        pixels, voxels = self._surface_voxels(view)
        if not len(pixels):
            return
        is_new: Array = np.zeros(view.thing.shape, np.uint8)
        is_new.flat[pixels] = ~ndimage.binary_dilation(self._full).flat[voxels]
        is_new = cv2.morphologyEx(is_new, cv2.MORPH_OPEN, np.ones((3, 3), "u1"))
        # Carving then frees the part in front of the surface again.
        self._full |= shown_by(self._projection(view), is_new > 0, ~self._full)

    def _count_denials(self, views: Sequence[Silhouettes]) -> None:
        """Counts, for each voxel that the fixed camera suspects, the pictures that see through."""
        for waist in self._from_waist:
            claimed = shown_by(self._projection(waist), waist.maybe_thing, np.ones_like(self._full))
            self._denials[~claimed] = 0
            for view in views:
                denied = shown_by(self._projection(view), view.surely_bare, claimed)
                self._denials[denied & (self._denials < _OUTVOTED)] += 1

    def _refill_what_is_new(self, view: Silhouettes) -> bool:
        """Fills the lines of sight of each thing that shows where all was free, and says if there
        is one. It has come since, or was missed."""
        projection = self._projection(view)
        expected = outline(projection, self._full, view.lens.focal, *view.thing.shape)
        surprise = (view.thing & ~expected).view("u1")
        _, patches, stats, _ = cv2.connectedComponentsWithStats(
            cv2.morphologyEx(surprise, cv2.MORPH_OPEN, np.ones((3, 3), "u1"))
        )
        width = (
            np.sqrt(stats[patches.astype(int), cv2.CC_STAT_AREA])
            * view.table_depth
            / view.lens.focal
        )
        is_new = (patches > 0) & (width > _SMALLEST_NEW) & self._ends_inside(view)
        if not is_new.any():
            return False
        blobs = cv2.connectedComponents(view.maybe_thing.view("u1"))[1]
        whole = cv2.dilate(np.isin(blobs, blobs[is_new]).view("u1"), np.ones((7, 7), "u1")) > 0
        refilled = shown_by(projection, whole, ~self._full & (self._denials < _OUTVOTED))
        # From above, a shadow looks like a flat thing. The waist camera would show its side.
        for waist in self._from_waist if view.camera != FIXED_CAMERA else ():
            refilled &= ~shown_by(self._projection(waist), waist.surely_bare, refilled)
        for each in (view, *self._from_waist):
            refilled &= ~self._before_surfaces(each)
        self._full |= refilled
        return True

    def _ends_inside(self, view: Silhouettes) -> Array:
        """Gives the pixels whose lines of sight meet the table within the grid."""
        floor = np.ones_like(self._full[..., :1])
        return outline(self._projection(view), floor, view.lens.focal, *view.thing.shape)

    def _settle(
        self, known: Sequence[Box], near: Array, robot: Sequence[Box], furniture: Sequence[Box]
    ) -> None:
        """Drops what would hang in the air, and tells the known objects from the rest."""
        bases = np.zeros_like(near)
        shelves = [box for box in furniture if box.size[:2].min() > _SHELF]
        bearing = (
            self._inside([box.grown(_AROUND_KNOWN) for box in known if box not in shelves])
            if shelves
            else near
        )
        bases[..., 1:] = bearing[..., :-1]
        for shelf in shelves:  # Nothing stands on a speck of a shelf, or on its very edge.
            inside = self._inside([shelf.grown(np.array([-VOXEL, -VOXEL, _AROUND_KNOWN]))])
            bases[..., 1:] |= ndimage.binary_opening(
                inside[..., :-1] & self._full[..., 1:] & ~near[..., 1:], np.ones((2, 2, 1))
            )
        # Nothing stands on a speck, or on the table's very edge.
        bases[3:-3, 3:-3, 0] = ndimage.binary_opening(self._full[3:-3, 3:-3, 0], np.ones((2, 2)))
        solid = self._full & ~self._inside([*known, *robot])
        standing = supported(solid, bases & ~near)
        if self._measured.any():
            # A measured thing may hang or overhang, and has a body behind its surface.
            standing |= ndimage.binary_dilation(self._measured, None, OVERHANG, solid) & solid
        self._unknown = _regrown(standing & ~near, standing)
        self._full &= self._unknown | near
        self._measured &= self._unknown

    def _inside(self, boxes: Sequence[Box]) -> Array:
        mask, grid_from_base = np.zeros_like(self._full), self._base_from_grid.inverse()
        for box in boxes:
            local = box.moved(grid_from_base)
            low = np.clip(np.floor(local.corners.min(axis=0) / VOXEL), 0, mask.shape).astype(int)
            high = np.clip(np.ceil(local.corners.max(axis=0) / VOXEL) + 1, 0, mask.shape).astype(
                int
            )
            window = tuple(map(slice, low, high))
            centres = np.moveaxis(np.mgrid[window], 0, -1) * VOXEL - local.pose.position
            mask[window] |= (np.abs(centres @ local.pose.rotation) <= box.size / 2).all(axis=-1)
        return mask


def _regrown(core: Array, whole: Array) -> Array:
    """Gives back to a neighbour the part of it that lies close to a known object."""
    return np.asarray(ndimage.binary_dilation(core, iterations=2, mask=whole & ~core))
