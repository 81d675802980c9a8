"""Where a thing may be set down for a while."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from grasp_app.boxes import Box, unhidden
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Pose
from grasp_app.grasping.placements import OnTable, on_table
from grasp_app.perception.estimates import Estimate
from grasp_app.settings.workcell import Workspace

ROOM = 0.03
"""The fingers need this many metres beside an object."""
_BEYOND = (0.01, 0.1), (0.1, 0.1)  # m before and behind the grasping space, and to either side.
_PITCH, _COARSE_PITCH = 0.03, 0.045  # m between the spots of a first search, and of a wider one.
_MIN_IN_VIEW = 0.6  # The share of an object that the detector needs to see.


@dataclass(frozen=True)
class Table:
    """The parts of the workcell that stay as they are while things are moved."""

    base_from_table: Pose
    base_from_camera: Pose
    lens: Intrinsics
    obstacles: Sequence[Box]
    space: Workspace
    """Grasps are accurate inside this."""
    bad_spots: Sequence[Pose] = ()

    def spots(
        self, thing: Estimate, yaws: Collection[float], towards: Pose,
        taken: Sequence[Box], wary: bool,
    ) -> Iterator[Pose]:  # fmt: skip
        """Yields poses that are clear of what is `taken`, those on the way to `towards` first.

        If `wary`, they are also in plain view.
        """
        xs, ys = (
            np.arange(low - less, high + more, _PITCH if wary else _COARSE_PITCH)
            for (low, high), (less, more) in zip((self.space.x, self.space.y), _BEYOND, strict=True)
        )
        middle, camera = (
            (thing.pose.position + towards.position)[:2] / 2,
            self.base_from_camera.inverse(),
        )
        places = sorted(product(xs, ys), key=lambda xy: float(np.hypot(*(xy - middle))))
        screens = [box.moved(camera) for box in taken]
        for (x, y), yaw in product(places, yaws):
            pose = on_table(OnTable(x, y, yaw), thing.known, thing.pose, self.base_from_table)
            box = replace(thing.box, pose=pose)
            if any(pose.distance_to(bad) < 2 * _PITCH for bad in self.bad_spots):
                continue
            if any(box.gap_to(other) < ROOM for other in (*taken, *self.obstacles)):
                continue
            points = (camera @ pose).apply(thing.known.mesh.rough_hull)
            is_plain = unhidden(screens, points).mean() > _MIN_IN_VIEW
            if self.lens.sees(points).all() and (is_plain or not wary):
                yield pose
