"""Where a thing may be set down for a while."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from grasp_app.boxes import UNKNOWN, Box, unhidden
from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, Z
from grasp_app.grasping.goals import Goal, OnTable
from grasp_app.grasping.placements import back_near, on_table, poses_for
from grasp_app.grasping.support import free_poses
from grasp_app.perception.estimates import Estimate
from grasp_app.settings.workcell import Workcell, Workspace
from grasp_app.world.workcell import bin_interior, fixed_obstacles

ROOM = 0.03
"""The fingers need this many metres beside an object."""
_BEYOND = (0.01, 0.1), (0.28, 0.28)  # m before and behind the grasping space, and to either side.
_PITCH = 0.04  # m between the spots.
_MIN_IN_VIEW = 0.6  # The share of an object that the detector needs to see.


@dataclass(frozen=True, eq=False)
class Table:
    """The parts of the workcell that stay as they are while things are moved."""

    workcell: Workcell
    base_from_table: Pose
    base_from_camera: Pose
    lens: Intrinsics
    space: Workspace
    """Grasps are accurate inside this."""
    unknown: Sequence[Box] = ()
    bad_spots: Sequence[Pose] = ()
    taken: Sequence[Estimate] = ()
    """Objects have been picked up from here."""

    @cached_property
    def fixed(self) -> list[Box]:
        return fixed_obstacles(self.workcell, self.base_from_table)

    @cached_property
    def unknown_things(self) -> list[Box]:
        """The unknown boxes in which the cameras show something."""
        return [box for box in self.unknown if box.name == UNKNOWN]

    @property
    def middle(self) -> Array:
        """The x and y that the arms reach best."""
        return np.asarray(np.mean([self.space.x, self.space.y], axis=1))

    def board_over(self, pose: Pose) -> str | None:
        """Names a fixed box that is straight above a pose, if there is one."""
        column = Box.around("", np.array([pose.position, pose.position + Z]))
        return next((box.name for box in self.fixed if box.gap_to(column) < 0), None)

    def poses_for(self, goal: Goal, thing: Estimate, others: Sequence[Estimate]) -> list[Pose]:
        return poses_for(goal, thing, others, self.workcell, self.base_from_table)

    def free(
        self, thing: Estimate, poses: Sequence[Pose], others: Sequence[Estimate]
    ) -> list[Pose]:
        """Gives those poses at which an object has room and would stay put, or raises TaskError."""
        return free_poses(thing, poses, self.fixed, others, self.unknown_things, self.taken)

    def back_near(self, stood: Estimate, others: Sequence[Estimate], within: float) -> list[Pose]:
        """Gives the free poses within some metres of where an object stood, or raises TaskError."""
        solids = [*self.fixed, *(other.box for other in others)]
        return self.free(stood, back_near(stood.box, solids, within), others)

    def spots(
        self, thing: Estimate, yaws: Collection[float], around: Array, taken: Sequence[Box]
    ) -> Iterator[Pose]:
        """Yields poses on the table that are clear of what is `taken`, the nearest to an x and y
        first. Those that are hidden, or have not been seen to be free, come after all others."""
        xs, ys = (
            np.arange(low - less, high + more, _PITCH)
            for (low, high), (less, more) in zip((self.space.x, self.space.y), _BEYOND, strict=True)
        )
        places = sorted(product(xs, ys), key=lambda xy: float(np.hypot(*(xy - around))))
        camera, floor = self.base_from_camera.inverse(), self.base_from_table
        bins = [bin_interior(name, self.workcell, floor) for name in self.workcell.bins]
        solids = [*taken, *self.fixed[1:], *bins, *self.unknown_things]
        screens = [box.moved(camera) for box in taken if box.name]  # The rest are only reserved.
        turned = [on_table(OnTable(0, 0, yaw), thing.known, thing.pose, Pose()) for yaw in yaws]
        doubtful = []
        for (x, y), pose in product(places, turned):
            pose = floor @ pose.shifted((x, y, 0))
            box = replace(thing.box, pose=pose)
            if any(pose.distance_to(bad) < 1.5 * _PITCH for bad in self.bad_spots):
                continue
            if any(box.gap_to(other) < ROOM for other in solids):
                continue
            points = (camera @ pose).apply(thing.known.mesh.rough_hull)
            is_plain = (
                self.lens.sees(points).all() and unhidden(screens, points).mean() > _MIN_IN_VIEW
            )
            if is_plain and all(box.gap_to(other) > ROOM for other in self.unknown):
                yield pose
            else:
                doubtful.append(pose)
        yield from doubtful
