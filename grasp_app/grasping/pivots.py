"""Plans a regrasp in which the hand never leaves: it lays a can down, swings about it with the
fingers just open, and takes it again. Left alone, the can might roll away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.grasping.approaches import least_spare, lines, plan_approach
from grasp_app.grasping.templates import grasp_points, measured
from grasp_app.grasping.transfers import Transfer, approach_goal, held_box
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Grasp

_SWINGS = np.radians([90, -90, 75, -75, 105, -105])
_SHARES = np.linspace(0, 1, 7)[1:]  # Of a swing, at which the hand's way has a corner.
_PALM_ROOM = 0.002  # m from the palm to the can, all through the swing.


@dataclass(frozen=True, eq=False)
class Pivot:
    swing: Sequence[Pose]
    """The hand goes straight to each of these in turn, as `object_from_tool`."""
    onward: Transfer
    """This takes the object on, with the grasp at the end of the swing."""


def plan_pivot(
    laying: Transfer, lying: Estimate, goals: Sequence[Pose], scene: PlanningScene, low_space: Box
) -> Pivot:
    """Plans on from where a transfer has laid the object, or raises TaskError. The scene is that
    arm's, without the object."""
    failure = TaskError(Reason.NO_GRASP, f"The hand cannot swing about the {lying.name}.")
    gripper, first, points = scene.arm.gripper, laying.candidate.grasp, grasp_points(lying.known)
    axis = first.object_from_tool.rotation[:, 1]
    for swing in _SWINGS:
        # It swings about the can's middle, and draws back wherever the palm needs room.
        poses = (Pose.at((0, 0, 0), axis * swing * s) @ first.object_from_tool for s in _SHARES)
        grasps = [grasp for pose in poses if (grasp := measured("pivoted", pose, points, gripper))]
        if len(grasps) == len(_SHARES):
            last = replace(grasps[-1].snug(gripper), squeeze=first.squeeze)
            way = [grasp.object_from_tool for grasp in grasps]
            try:
                return Pivot(way, _after_swing(laying, lying, way, last, goals, scene, low_space))
            except TaskError as error:
                failure = error
    raise failure


def _after_swing(
    laying: Transfer, lying: Estimate, way: Sequence[Pose], grasp: Grasp, goals: Sequence[Pose],
    scene: PlanningScene, low_space: Box,
) -> Transfer:  # fmt: skip
    assert laying.place
    arm, box, held = scene.arm, lying.box, held_box(lying, grasp)
    empty = replace(scene.adding(box), target=box, resting_at=(box.pose,), opening=grasp.opening)
    path = np.vstack(lines(arm.kinematics, laying.place.at, [box.pose @ pose for pose in way]))
    least_spare([(empty, path)], None)
    palms = (palm.moved(arm.hand_pose(joints)) for joints in path[::4] for palm in arm.palm_boxes)
    if min(palm.gap_to(box) for palm in palms) < _PALM_ROOM:
        raise TaskError(Reason.NO_PLAN, f"the palm would hit the {lying.name}")
    pick = plan_approach(replace(empty, is_lifting=True), held, grasp, path[-1], low_space)
    goal, place = approach_goal(scene, held, grasp, low_space, goals, pick.at)
    return Transfer(replace(laying.candidate, grasp=grasp), pick, goal, place)
