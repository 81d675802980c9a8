"""The robot and the table as boxes on moving frames, for the pages' 3-D view."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_app.boxes import Box
from grasp_app.files.documents import validate
from grasp_app.geometry import Pose
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import stored_settings
from grasp_app.world.workcell import fixed_obstacles

_RED, _DARK, _WOOD, _YELLOW = (200, 45, 45), (85, 85, 90), (205, 175, 135), (245, 195, 60)


class RobotDrawing:
    def __init__(self, header: dict[str, Any]) -> None:
        settings = stored_settings(header["settings"], "the log's settings")
        self.calibration = validate(Calibration, header["calibration"], "the log's calibration")
        robot = robot_model(settings.robot)
        self.arms = robot.arms
        table, *fixed = fixed_obstacles(
            settings.workcell, self.calibration.table(settings.workcell)
        )
        self.shapes = [_shape(None, table, _WOOD) | {"behind": True}]
        self.shapes += [
            _shape(None, box, _DARK) for box in (*fixed, *robot.body) if box.pose.position[2] > -0.3
        ]
        first = 0
        for arm in self.arms.values():
            for part in arm.rigid_parts:
                is_upper = 0 < part.frame < arm.tool_frame - 2
                self.shapes.append(
                    _shape(first + part.frame, part.box, _RED if is_upper else _DARK)
                )
            first += arm.tool_frame + 1
            for _ in range(2):
                self.shapes += [_shape(first, box, _DARK) for box in arm.gripper.finger]
                first += 1
        for index, body in enumerate(header["bodies"]):
            self.shapes.append(
                _shape(first + index, Box("", Pose(), np.array(body["size"])), _YELLOW)
            )

    def poses(self, state: dict[str, Any], things: Sequence[dict[str, Any]]) -> list[list[float]]:
        """Gives every frame's pose, from a message of joint states and the objects' poses."""
        poses = []
        for name, arm in self.arms.items():
            frames = arm.kinematics.frames(
                state[name]["joints"] + self.calibration.joint_offsets(name)
            )
            poses += frames + [
                frames[-1] @ finger for finger in arm.gripper.finger_frames(state[name]["opening"])
            ]
        # All at once, because a report has hundreds of moments.
        turns = Rotation.from_matrix([pose.rotation for pose in poses]).as_quat()
        rows = [[*pose.position, *turn] for pose, turn in zip(poses, turns, strict=True)]
        rows += [thing["position"] + thing["quaternion_xyzw"] for thing in things]
        return [np.round(row, 4).tolist() for row in rows]


def _shape(frame: int | None, box: Box, colour: tuple[int, int, int]) -> dict[str, Any]:
    return {"frame": frame, "corners": box.corners.round(4).tolist(), "colour": colour}
