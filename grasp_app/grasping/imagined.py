"""Plans single moves among objects that are imagined, for a search over several moves."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose
from grasp_app.grasping.pivots import Pivot, plan_pivot
from grasp_app.grasping.pushes import plan_push
from grasp_app.grasping.templates import GraspSource, template_grasps
from grasp_app.grasping.transfers import FIRST_THAT_WORKS, Runner, Transfer, plan_transfer
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.world.state import WorldState

T = TypeVar("T")

_MAX_CHECKS = 330  # For one search, so that it ends within a few seconds.
_LOOKED_INTO = 0.2  # m about a refused move, in which more looks will free no more space.


class Arms:
    """It hopes that unknown space is free, except around the places where a move was refused after
    looking. Each method raises TaskError if there is no way."""

    def __init__(
        self, world: WorldState, scenes: Callable[[Sequence[Estimate]], Sequence[PlanningScene]],
        refused_at: Sequence[Pose] = (), source: GraspSource = template_grasps,
        run: Runner = lambda check: check(),
    ) -> None:  # fmt: skip
        """`scenes` gives one for each arm, with the objects that it is given."""
        self._world, self._scenes, self._source, self._runner = world, scenes, source, run
        spots, self._checks = [Box("", pose, np.zeros(3)) for pose in refused_at], 0
        self._heeded = [
            box for box in world.unknown if any(box.gap_to(spot) < _LOOKED_INTO for spot in spots)
        ]

    def transfer(
        self, thing: Estimate, goals: Sequence[Pose], others: Sequence[Estimate]
    ) -> Transfer:
        """Plans a pick, and its placement at one of the goals if there are any."""
        return plan_transfer(
            thing, goals, self._among(others), self._world.low_space, run=self._run,
            source=self._source, effort=FIRST_THAT_WORKS, missed=self._world.missed,
        )  # fmt: skip

    def pivot(
        self, laying: Transfer, lying: Estimate, goals: Sequence[Pose], others: Sequence[Estimate]
    ) -> Pivot:
        """Plans how the hand that has laid a can down swings about it, and takes it to a goal."""
        scene = next(each for each in self._among(others) if each.arm is laying.candidate.arm)
        return self._run(partial(plan_pivot, laying, lying, goals, scene, self._world.low_space))

    def push(
        self, thing: Estimate, others: Sequence[Estimate], is_enough: Callable[[Estimate], bool]
    ) -> Transfer:
        """Plans a push after which `is_enough` holds of the object."""
        if thing.name in self._world.sticky:
            raise TaskError(Reason.NO_PLAN, f"The {thing.name} does not slide.")
        world, scenes = self._world, self._among(others)
        return plan_push(thing, others, is_enough, scenes, world.fixed, world.low_space, self._run)

    def _among(self, objects: Sequence[Estimate]) -> list[PlanningScene]:
        return [scene.without_unknown().adding(*self._heeded) for scene in self._scenes(objects)]

    def _run(self, check: Callable[[], T], /) -> T:
        self._checks += 1
        if self._checks > _MAX_CHECKS:
            raise TaskError(Reason.NO_PLAN, "The search for a way took too long.")
        return self._runner(check)
