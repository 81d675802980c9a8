"""Compares one Baxter's fingers and arm mounts with the settings."""

import numpy as np

from grasp_app.drivers.interface import Operator
from grasp_app.errors import InputError
from grasp_app.files.units import parse_length
from grasp_app.geometry import Array, Pose
from grasp_app.robot.gripper import Gripper
from grasp_app.robot.model import RobotModel

_SAME_GAP = 0.0015  # m within which a ruler agrees with the settings.
_OTHER_SLOT = 0.005  # m within which a gap belongs to a pair of slots: half of their pitch.
_SAME_MOUNT = 0.0002  # m, and rad. That moves the hand well under the 1 mm that a line may be off.


def check_mounts(model: RobotModel, mounts: dict[str, list[list[float]]]) -> None:
    """`mounts` has each joint's xyz and rpy from the robot's own URDF. Rethink measured them for
    each robot, and they can be a centimetre from the published ones."""

    def is_off(joint: str) -> bool:
        step = model.urdf.origin(joint).step_to(Pose.from_rpy(*mounts[joint]))
        return bool(np.abs(step).max() > _SAME_MOUNT)

    if any(map(is_off, mounts)):
        lines = "".join(
            f"\n    {joint}: {{origin: {{position: {np.round(xyz, 5).tolist()}, "
            f"rpy_deg: {np.degrees(rpy).round(3).tolist()}}}}}"
            for joint, (xyz, rpy) in mounts.items()
        )
        raise InputError(
            "This robot's arms are not mounted where the settings say. Add this to your lab's "
            f"file, and then run `calibrate`:\nrobot:\n  joints:{lines}"
        )


def check_fingers(model: RobotModel, operator: Operator) -> str:
    """Asks for each hand's gaps. A gripper reports only a share of its travel, so a wrong slot
    would go unnoticed."""
    unmeasured = []
    for name, arm in model.arms.items():
        question = f"The gap between the {name} pads, closed and open, such as 35mm 77mm:"
        words = operator.ask(question).replace(",", " ").replace(" mm", "mm").split()
        if not words:
            unmeasured.append(name)
        elif len(words) != 2:
            raise InputError(f"Give two lengths, not '{' '.join(words)}'.")
        else:
            lengths = (0.0 if word in ("0", "0mm") else parse_length(word) for word in words)
            _compare_gaps(name, arm.gripper, np.sort(list(lengths)))
    return f"not measured: {', '.join(unmeasured)}" if unmeasured else ""


def _compare_gaps(arm: str, configured: Gripper, gaps: Array) -> None:
    if np.abs(gaps - configured.gaps).max() <= _SAME_GAP:
        return
    nearest = min(configured.adjustments, key=lambda each: abs(each.open_gap - gaps[1]))
    if np.abs(gaps - nearest.gaps).max() > _OTHER_SLOT:
        raise InputError("No slots of the long narrow fingers give those gaps. Fit them.")
    raise InputError(
        f"The settings give the {arm} hand {configured.closed_gap * 1000:.0f} to "
        f"{configured.open_gap * 1000:.0f} mm. Set `robot.fingers.{arm}: "
        f"{list(nearest.slots)}` and `robot.finger_gaps.{arm}: {gaps.round(4).tolist()}`."
    )
