"""Plans the straight lines on which a hand goes from the travel height down among the objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z
from grasp_app.motion.planner import straight_path
from grasp_app.motion.planning_scene import FAR, PlanningScene
from grasp_app.robot.gripper import Grasp

STANDOFF = 0.035
"""At the pre-grasp pose, the fingertips are this many metres from the object."""
_HEADROOM = 0.02  # m above the travel height, so that a corrected grasp still clears it.
_MIN_RISE = 0.02  # m, even for a hand that is high already, to get clear of the surface.
_REACH_TO_SPARE = 0.025  # m by which the wrist camera may raise a grasp.


@dataclass(frozen=True, eq=False)
class ApproachPlan:
    """The joint angles at each stage of a pick or, in the other order, of a placement."""

    empty_above: Array
    at: Array
    loaded_above: Array
    spare: float
    """The narrowest gap to an obstacle on the way is this much wider than the margin."""
    sweeps: Sequence[tuple[PlanningScene, Array]]
    """These paths were checked, each in its own scene."""

    @property
    def tool(self) -> Pose:
        """`base_from_tool` at the object."""
        return self.sweeps[0][0].arm.kinematics.forward(self.at)

    def blockers(self, unknown: Sequence[Box], spare: float) -> list[Box]:
        """Gives those of the boxes that would be in the way, or within `spare` metres of it."""
        near = (
            replace(scene, obstacles=unknown).in_the_way(path, spare) for scene, path in self.sweeps
        )
        return list(dict.fromkeys(chain(*near)))


def pre_grasp(base_from_tool: Pose, grasp: Grasp) -> Pose:
    return base_from_tool @ Pose.at(-Z * (grasp.depth + STANDOFF))


def rise(scene: PlanningScene, joints: Array, low_space: Box) -> Array:
    """Gives the path straight up, until the arm and what it holds are above the low space."""
    kinematics = scene.arm.kinematics
    lowest = min(box.corners[:, 2].min() for box in scene.hand_boxes(joints))
    height = max(low_space.corners[:, 2].max() + _HEADROOM - lowest, _MIN_RISE)
    return straight_path(kinematics, joints, kinematics.forward(joints).shifted(Z * height))


def plan_approach(
    empty: PlanningScene, held: Box, grasp: Grasp, at: Array, low_space: Box
) -> ApproachPlan:
    """Plans the ways down and up, with and without the object, which is the target of `empty`.

    Raises TaskError with what stands in the way.
    """
    kinematics = empty.arm.kinematics
    loaded = replace(
        empty, held=held, obstacles=[b for b in empty.obstacles if b is not empty.target]
    )
    for scene in (empty, loaded):
        if not scene.is_free(at):
            raise TaskError(Reason.NO_PLAN, scene.nearest(at))
    back = straight_path(kinematics, at, pre_grasp(kinematics.forward(at), grasp))
    out = np.vstack([back, rise(empty, back[-1], low_space)])
    up = rise(loaded, at, low_space)
    # The grasp will be corrected a little, so it must not be at the very edge of the arm's reach.
    straight_path(kinematics, up[-1], kinematics.forward(up[-1]).shifted(Z * _REACH_TO_SPARE))
    # Going down, the spare joint drifts another way than it did going up.
    way_in = straight_path(kinematics, out[-1], kinematics.forward(back[-1]))
    down = straight_path(kinematics, up[-1], kinematics.forward(at))
    spare = FAR
    sweeps = (empty, out), (loaded, up), (empty, way_in[::-1]), (loaded, down[::-1])
    for scene, path in sweeps:
        gaps = scene.spare(path).min(axis=(1, 2))
        if gaps.min() < 0:
            raise TaskError(Reason.NO_PLAN, scene.nearest(path[gaps.argmin()]))
        if not (high := scene.adding(low_space)).is_free(path[-1]):
            raise TaskError(Reason.NO_PLAN, high.nearest(path[-1]))
        spare = min(spare, float(gaps.min()))
    return ApproachPlan(out[-1], at, up[-1], spare, sweeps)
