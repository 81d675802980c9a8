"""The safety gate. Every motion passes it, whoever planned it."""

from dataclasses import replace

import numpy as np

from grasp_app.geometry import Array
from grasp_app.motion.planning_scene import PlanningScene, strays
from grasp_app.motion.timing import Limits
from grasp_app.robot.interfaces import ArmState

_ROUNDING = 1.001


def objection(setpoints: Array, around: PlanningScene, state: ArmState, now: float) -> str | None:
    """Why these setpoints may not be sent. They begin with the last two that were."""
    settings, kinematics = around.settings, around.arm.kinematics
    if not np.isfinite(setpoints).all():
        return "it holds numbers that are not finite"
    if now - state.time > settings.max_state_age:
        return f"the joint readings are {now - state.time:.2f} s old"
    if now - around.seen_at > settings.max_scene_age:
        return f"the table was last seen {now - around.seen_at:.0f} s ago"
    if np.abs(setpoints[0] - state.joints).max() > settings.max_joint_error:
        return "it does not start where the arm is"
    if strays(setpoints, kinematics.lower, kinematics.upper):
        return "it passes a joint's limit"
    at_rest = np.vstack([setpoints, setpoints[-1:]])
    hardest = max(settings.joint_acceleration, settings.servo_acceleration)
    limits = replace(Limits.of(kinematics, settings), joint_acceleration=hardest)
    for limit, share in limits.used(kinematics, at_rest).items():
        if share > _ROUNDING:
            return f"it takes {share:.0%} of the allowed {limit}"
    return around.obstruction(setpoints)
