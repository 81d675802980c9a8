"""From samples to a calibration and a verdict on it."""

from dataclasses import dataclass

from calibration.accuracy import error_interval, tightest_clearance
from calibration.samples import Samples
from calibration.verdict import agreement_complaint, square_complaint
from calibration.whole_robot import Problem
from grasp_app.files.documents import PoseSection
from grasp_app.robot.calibration import ArmCalibration, Calibration, Lens
from grasp_app.settings.layers import Settings

_MAX_TABLE_SURPRISE = 0.05  # Metres. A tape measure does better.


@dataclass(frozen=True, eq=False)
class Outcome:
    samples: Samples
    problem: Problem
    calibration: Calibration
    clearance_mm: float
    complaint: str | None
    """This says why it failed, and is None if it passed."""

    def to_json(self) -> dict[str, object]:
        errors = self.calibration.errors
        return {
            "passed": self.complaint is None,
            "message": self.complaint,
            "base_from_camera": self.calibration.base_from_camera.pose.to_json(),
            **errors,
            "error_interval_mm": [0.0, errors["error_high_mm"]],
            "clearance_mm": round(self.clearance_mm, 1),
            "views": int(self.problem.fit.kept.sum()),
            "rejected": list(self.problem.rejected),
            "rejected_because": self.problem.rejected,
        }


def solve(samples: Samples, settings: Settings) -> Outcome:
    problem = Problem(samples, settings)
    geometry, holdout = problem.geometry(problem.fit.posterior.mean), problem.fit.holdout_error
    middle, high = error_interval(problem, settings)
    table = geometry.base_from_table(settings.calibration.board_thickness)
    errors = {
        "rms_px": problem.fit.rms_px,
        "holdout_error_mm": holdout * 1000,
        "error_mm": middle * 1000,
        "error_high_mm": high * 1000,
        "fitted_square_mm": samples.board.square * geometry.scale * 1000,
    }
    calibration = Calibration(
        format_version=1,
        source=samples.source,
        joint_origins=settings.robot.joint_origins,
        model=settings.robot.name,
        robot=samples.robot,
        base_from_camera=PoseSection.of(geometry.base_from_camera),
        intrinsics=Lens.of(problem.waist.observation.lens),
        arms={
            arm: ArmCalibration(
                hand_from_camera=PoseSection.of(geometry.hand_from_camera[arm]),
                joint_offsets=geometry.joint_offsets[arm].tolist(),
            )
            for arm in settings.robot.arms
        },
        base_from_table=PoseSection.of(table),
        errors={name: round(float(value), 3) for name, value in errors.items()},
    )
    clearance, height = tightest_clearance(settings), geometry.base_from_board.position[2]
    complaint = (
        problem.movement_complaint
        or agreement_complaint(problem.fit)
        or square_complaint(problem.fit, samples.board)
    )
    if not complaint and max(high, holdout) > clearance:
        complaint = (
            f"The fingertips may miss by {max(high, holdout) * 1000:.1f} mm, and the gripper has "
            f"{clearance * 1000:.1f} mm to spare. Check that the board is flat and the "
            "intrinsics are right."
        )
    if not complaint and abs(height - settings.workcell.table.height) > _MAX_TABLE_SURPRISE:
        complaint = (
            f"The board lies at z = {height:.3f}, but `workcell.table.height` is "
            f"{settings.workcell.table.height}. Correct the workcell."
        )
    return Outcome(samples, problem, calibration, clearance * 1000, complaint)
