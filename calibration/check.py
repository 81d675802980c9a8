"""Tells whether a camera has been bumped, from two looks at the board: waist and wrist."""

from dataclasses import dataclass

import numpy as np

from calibration.accuracy import GraspingSpace
from calibration.board import Board
from calibration.closed_form import HALF_TURN
from calibration.procedure import Photographer
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.motion.controller import MotionController
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.interfaces import Cameras

MAX_ERROR, MAX_TURN = 0.008, np.radians(0.8)  # m and rad that the wrist camera can still correct.


@dataclass(frozen=True)
class Drift:
    error: float
    """The two cameras disagree by this many metres, at worst over the grasping space."""
    turn: float
    robot_time: float

    @property
    def complaint(self) -> str | None:
        if self.error <= MAX_ERROR and self.turn <= MAX_TURN:
            return None
        return (
            f"The waist and wrist cameras disagree by {self.error * 1000:.1f} mm and "
            f"{np.degrees(self.turn):.1f}°: one has moved. Run `calibrate` again."
        )

    def to_json(self) -> dict[str, object]:
        return {
            "passed": self.complaint is None,
            "message": self.complaint,
            "error_mm": round(self.error * 1000, 2),
            "error_deg": round(float(np.degrees(self.turn)), 2),
            "robot_time": round(self.robot_time, 2),
        }


def measure_drift(
    controller: MotionController, cameras: Cameras, board: Board, calibration: Calibration
) -> Drift:
    """`controller` drives the robot through this calibration's joint offsets."""
    began, photographer = controller.clock.now(), Photographer(controller, cameras, board)
    base_from_camera, waist = calibration.base_from_camera.pose, photographer.take("waist", "waist")
    rough = photographer.locate(waist, base_from_camera)
    arm = min(
        controller.arms.values(), key=lambda a: abs(a.kinematics.shoulder[1] - rough.position[1])
    )
    views = photographer.views(arm, rough, 40)
    for joints in sorted(
        views, key=lambda view: float(np.abs(view - controller.joints(arm)).max())
    ):
        if photographer.visit(arm, joints, slowly=False):
            break
    wrist = photographer.take(arm.name, "wrist")
    photographer.park(arm, slowly=False)

    from_waist, from_wrist = (board.find(sample.frame.image) for sample in (waist, wrist))
    if not from_waist or not from_wrist:
        raise TaskError(
            Reason.BAD_CALIBRATION,
            "The wrist camera does not find the board where the waist camera puts it. Run "
            "`calibrate` again.",
        )
    hand = arm.hand_pose(wrist.joints[arm.name])
    by_waist = base_from_camera @ board.pose(from_waist, waist.frame.intrinsics)
    by_wrist: Pose = (
        hand @ calibration.hand_from_camera(arm) @ board.pose(from_wrist, wrist.frame.intrinsics)
    )
    by_wrist = min(by_wrist, by_wrist @ HALF_TURN, key=by_waist.angle_to)
    points = GraspingSpace(controller.settings).points
    error = np.linalg.norm((by_wrist @ by_waist.inverse()).apply(points) - points, axis=1).max()
    return Drift(float(error), by_waist.angle_to(by_wrist), controller.clock.now() - began)
