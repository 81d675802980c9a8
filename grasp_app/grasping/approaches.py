"""How a hand gets from the travel height down among the objects: along straight lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z
from grasp_app.grasping.templates import Grasp
from grasp_app.motion.planner import straight_path
from grasp_app.motion.planning_scene import FAR, PlanningScene
from grasp_app.robot.arms import ArmModel

STANDOFF = 0.035
"""From the fingertips to the object, at the pre-grasp pose."""
_HEADROOM, _MIN_RISE = 0.02, 0.02
_REACH_TO_SPARE = 0.025
_WRIST_SPREAD, _ELBOW_SPREAD = (0.0, -2.0, 2.0), (0.0, 0.5, 1.0)
_ELBOW_OUT = np.array([0.9, 0, -1, 0, 0.4, 0, 0])  # Swings the left elbow away from the head.


@dataclass(frozen=True, eq=False)
class ApproachPlan:
    """Joints at each stage of a pick or, in the other order, of a placement."""

    empty_above: Array
    at: Array
    loaded_above: Array
    spare: float
    """The narrowest gap to an obstacle on the way, beyond the margin."""
    sweeps: Sequence[tuple[PlanningScene, Array]]
    """The paths that were checked, each with what it was checked against."""

    def blockers(self, unknown: Sequence[Box], spare: float) -> list[Box]:
        """Those of the boxes that would be in its way, or within `spare` of that."""
        near = (
            replace(around, obstacles=unknown).in_the_way(path, spare)
            for around, path in self.sweeps
        )
        return list(dict.fromkeys(chain(*near)))


def pre_grasp(base_from_tool: Pose, grasp: Grasp) -> Pose:
    return base_from_tool @ Pose.at(-Z * (grasp.depth + STANDOFF))


def solutions(arm: ArmModel, base_from_tool: Pose, near: Array) -> Iterator[Array]:
    """Distinct ways to hold the tool there, from seeds about `near` with the wrist or the elbow
    turned."""
    found: list[Array] = []
    outward = 1 if arm.name == "left" else -1
    for elbow, turn in product(_ELBOW_SPREAD, _WRIST_SPREAD):
        seed = np.append(near[:6], turn or near[6]) + outward * elbow * _ELBOW_OUT
        joints = arm.kinematics.inverse(base_from_tool, seed, seed)
        if joints is not None and all(np.abs(joints - other).max() > 0.25 for other in found):
            found.append(joints)
            yield joints


def rise(around: PlanningScene, joints: Array, low_space: Box) -> Array:
    """The path straight up, until the arm and what it holds are above the low space."""
    kinematics = around.arm.kinematics
    lowest = min(box.corners[:, 2].min() for box in around.hand_boxes(joints))
    height = max(low_space.corners[:, 2].max() + _HEADROOM - lowest, _MIN_RISE)
    return straight_path(kinematics, joints, kinematics.forward(joints).shifted(Z * height))


def plan_approach(
    empty: PlanningScene, held: Box, grasp: Grasp, at: Array, low_space: Box
) -> ApproachPlan:
    """`empty` has the object as its target. Raises TaskError with what stands in the way."""
    kinematics = empty.arm.kinematics
    loaded = replace(
        empty, held=held, obstacles=[b for b in empty.obstacles if b is not empty.target]
    )
    for around in (empty, loaded):
        if not around.is_free(at):
            raise TaskError(Reason.NO_PLAN, around.nearest(at))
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
    for around, path in sweeps:
        gaps = around.spare(path).min(axis=(1, 2))
        if gaps.min() < 0:
            raise TaskError(Reason.NO_PLAN, around.nearest(path[gaps.argmin()]))
        if not (high := around.adding(low_space)).is_free(path[-1]):
            raise TaskError(Reason.NO_PLAN, high.nearest(path[-1]))
        spare = min(spare, float(gaps.min()))
    return ApproachPlan(out[-1], at, up[-1], spare, sweeps)
