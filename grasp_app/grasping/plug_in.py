"""Lets a user's own grasp planner take the place of the objects' templates."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from grasp_app.geometry import Pose
from grasp_app.grasping.templates import GraspSource, grasp_points, measured
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.plug_in import checked_pose
from grasp_app.robot.gripper import Grasp, Gripper

_RANK_COST = 20.0  # More than any difference in merit, so that the user's order stands.


class GraspPlanner(Protocol):
    """What `connect(grasp_planner=…)` takes: a function, or an object that can be called."""

    def __call__(self, thing: Estimate, gripper: Gripper, /) -> Iterable[Pose]:
        """Gives poses of the tool in the base frame, best first, to grasp an object with.

        The first that fits the fingers, and can be reached safely, is taken.
        """


def grasp_source(planner: GraspPlanner) -> GraspSource:
    """Makes a GraspSource of a user's GraspPlanner, by measuring its poses on the object."""

    def grasps(thing: Estimate, gripper: Gripper) -> Sequence[Grasp]:
        points, object_from_base = grasp_points(thing.known), thing.pose.inverse()
        poses = (checked_pose(pose, "The grasp planner") for pose in planner(thing, gripper))
        made = (measured("own", object_from_base @ pose, points, gripper) for pose in poses)
        return [replace(g, cost=_RANK_COST * rank) for rank, g in enumerate(filter(None, made))]

    return grasps
