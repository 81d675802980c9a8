"""Ranks an object's grasps, before anything is known of reach or obstacles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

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
_WIDTH_ERROR = 0.003  # m by which a thing whose size was measured may be narrower than it looked.
_WIDER = 0.002  # m by which a mug, a mouse or a stapler may be wider, which is worth a try.


class FingersError(TaskError):
    """No hand's fingers fit an object, however it lies."""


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


@dataclass(frozen=True, eq=False)
class FittingGrasps:
    """The grasps that some arms' fingers fit. Each array has a row for each grasp."""

    arms: tuple[ArmModel, ...]
    grasps: list[Grasp]
    owners: Array
    """These are the indices of their arms."""
    in_object: Array
    """These are the matrices of `object_from_tool`."""
    clearances: Array
    squeezes: Array
    """The fingers could close so many metres further than the object's width."""
    levers: Array
    costs: Array
    openings: Array
    least_openings: Array

    @classmethod
    def of(cls, target: Estimate, arms: Iterable[ArmModel], source: GraspSource) -> "FittingGrasps":
        """Raises TaskError if there is none."""
        offered = tuple((arm, tuple(source(target, arm.gripper))) for arm in arms)
        if (fitting := _fitting(offered, _WIDER * bool(target.known.spec.kind))).grasps:
            return fitting
        if not (widths := [grasp.width * 1000 for _, grasps in offered for grasp in grasps]):
            raise TaskError(
                Reason.NO_GRASP, f"No grasp of the {target.name} is known for this hand."
            )
        advice = " Move the fingers to other slots, and set `robot.fingers`."
        advice *= any(arm.gripper.spec.slot_pitch for arm in fitting.arms)
        span = " to ".join(dict.fromkeys(f"{pick(widths):.0f}" for pick in (min, max)))
        raise FingersError(
            Reason.NO_GRASP,
            f"No hand's fingers fit the {target.name}, which is {span} mm wide where it can be "
            f"grasped.{advice}",
        )

    def merits(self, target: Estimate, best_approach: Array = -Z, lever_cost: float = 12) -> Array:
        """A grasp is good if it leaves room for the pose's error, comes from the best direction,
        lies near the object's centre, and is on the arm's own side."""
        closing, approach = (self.in_object[:, :3, i] @ target.pose.rotation.T for i in (1, 2))
        errors = np.sqrt((closing @ target.covariance[:3, :3] * closing).sum(axis=1))
        squeezes = self.squeezes - _WIDTH_ERROR * target.known.is_sized_by_sight
        room = np.minimum(self.clearances - errors, squeezes).clip(max=AMPLE_ROOM)
        slants = np.arccos(np.clip(approach @ best_approach, -1, 1))
        shoulders = np.array([arm.kinematics.shoulder[1] for arm in self.arms])
        aside = np.abs(target.pose.position[1] - shoulders)[self.owners]
        costs = SLANT_COST * slants + lever_cost * self.levers + aside + self.costs
        return np.asarray(2 * room / AMPLE_ROOM - costs)

    def candidate(self, index: int, merit: float) -> Candidate:
        return Candidate(self.arms[self.owners[index]], self.grasps[index], float(merit))


def candidates(
    target: Estimate,
    arms: Iterable[ArmModel],
    source: GraspSource = template_grasps,
    best_approach: Array = -Z,
    lever_cost: float = 12,
) -> list[Candidate]:
    """Gives the grasps that the fingers fit, best first."""
    fitting = FittingGrasps.of(target, arms, source)
    merits = fitting.merits(target, best_approach, lever_cost)
    return [fitting.candidate(i, merits[i]) for i in np.argsort(-merits, kind="stable").tolist()]


@lru_cache(32)
def _fitting(
    offered: tuple[tuple[ArmModel, tuple[Grasp, ...]], ...], doubt: float
) -> FittingGrasps:
    """The object may be wider than its grasps say by the `doubt`."""
    rows = [
        (number, arm.gripper, grasp)
        for number, (arm, grasps) in enumerate(offered)
        for grasp in grasps
        if (replace(grasp, width=grasp.width + doubt) if doubt else grasp).fits(arm.gripper)
    ]
    numbers = [
        (g.clearance(h), g.width - h.closed_gap, g.lever, g.cost, g.opening, g.snug(h).opening)
        for _, h, g in rows
    ]
    return FittingGrasps(
        tuple(arm for arm, _ in offered),
        [grasp for _, _, grasp in rows],
        np.array([number for number, _, _ in rows], int),
        np.reshape([grasp.object_from_tool.matrix for _, _, grasp in rows], (-1, 4, 4)),
        *np.reshape(numbers, (-1, 6)).T,
    )
