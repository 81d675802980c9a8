"""Plugs in a detector and a grasp planner of your own. Run it with `python own_detector.py`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import grasp_app
from grasp_app import Estimate, Intrinsics, ObjectPose, Pose
from grasp_app.robot.gripper import Gripper


class OnlySugar:
    """Stands for your own network. Here the built-in one does the work."""

    def __init__(self) -> None:
        self._network = grasp_app.Detector(["sugar"])

    def detect(self, image: np.ndarray, camera: Intrinsics) -> Iterator[ObjectPose]:
        for found in self._network.detect(image, camera):
            yield ObjectPose(found.name, found.own_pose, found.score)


def from_above(thing: Estimate, gripper: Gripper) -> Iterator[Pose]:
    """Grasps an upright box 3 cm below its top, across its front and back, either way round."""
    top = thing.pose.position + np.array([0, 0, thing.known.size[1] / 2])
    down, front = thing.pose.rotation[:, 1], thing.pose.rotation[:, 2]
    for closing in (front, -front):
        yield Pose(np.column_stack([np.cross(closing, down), closing, down]), top + 0.03 * down)


scene = Path(__file__).with_name("scene.yaml")
with grasp_app.connect(
    "panda", scene=scene, out="run", detector=OnlySugar(), grasp_planner=from_above, video=False
) as station:
    for grasp in station.grasps("sugar"):
        print(f"A grasp {grasp.width * 1000:.0f} mm wide, at {grasp.pose.position.round(3)}")
    station.pick(station.plan("sugar", to=(0.6, -0.15)))
    station.place()

assert station.result
print(station.result.message)
