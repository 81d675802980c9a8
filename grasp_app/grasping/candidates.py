"""Ranks an object's grasps, before anything is known of reach or obstacles."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Z
from grasp_app.grasping.fingers import AMPLE_ROOM
from grasp_app.grasping.templates import GraspSource, template_grasps
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Grasp
from grasp_app.robot.model import ArmModel

SLANT_COST = 3.0
"""A grasp loses this much merit for each radian from the best direction of approach."""
_WIDTH_ERROR = 0.003  # m by which a measured thing may be narrower than it looked.


@dataclass(frozen=True, eq=False)
class Candidate:
    arm: ArmModel
    grasp: Grasp
    merit: float

    def to_json(self, target: Estimate) -> dict[str, object]:
        tool = target.pose @ self.grasp.object_from_tool
        return {
            "arm": self.arm.name,
            "template": self.grasp.name,
            "merit": self.merit,
            **tool.to_json(),
        }


def candidates(
    target: Estimate,
    arms: Iterable[ArmModel],
    source: GraspSource = template_grasps,
    best_approach: Array = -Z,
    lever_cost: float = 12,
) -> list[Candidate]:
    """Gives the grasps that the fingers fit, best first.

    A grasp is good if it leaves room for the pose's error, comes from the best direction, lies
    near the object's centre, and is on the arm's own side.
    """
    found, widths = [], []
    for arm in arms:
        gripper, grasps = arm.gripper, source(target, arm.gripper)
        widths += [grasp.width * 1000 for grasp in grasps]
        grasps = [grasp for grasp in grasps if grasp.fits(gripper)]
        turns = np.reshape([grasp.object_from_tool.rotation for grasp in grasps], (-1, 3, 3))
        _, closing, approach = (target.pose.rotation @ turns).transpose(2, 0, 1)
        errors = np.sqrt(np.einsum("ni,ij,nj->n", closing, target.covariance[:3, :3], closing))
        slants = np.arccos(np.clip(approach @ best_approach, -1, 1))
        aside = abs(target.pose.position[1] - arm.kinematics.shoulder[1])
        for grasp, error, slant in zip(grasps, errors, slants, strict=True):
            squeeze = grasp.width - gripper.closed_gap - _WIDTH_ERROR * target.known.is_measured
            room = min(grasp.clearance(gripper) - error, squeeze)
            cost = SLANT_COST * slant + lever_cost * grasp.lever + aside + grasp.cost
            found.append(Candidate(arm, grasp, float(2 * min(room / AMPLE_ROOM, 1) - cost)))
    if not widths:
        raise TaskError(Reason.NO_GRASP, f"No grasp of the {target.name} is known for this hand.")
    if not found:
        advice = " Move the fingers to other slots, and set `robot.fingers`."
        raise TaskError(
            Reason.NO_GRASP,
            f"No hand's fingers fit the {target.name}, which is {min(widths):.0f} mm wide at its "
            f"narrowest grasp.{advice if gripper.spec.slot_pitch else ''}",
        )
    return sorted(found, key=lambda candidate: -candidate.merit)
