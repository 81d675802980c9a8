"""The robot in its workcell: plans motions around what is known to be there, and runs them."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose
from grasp_app.motion.executor import BlockedError, Executor, Until
from grasp_app.motion.planner import BuiltInPlanner, Planner
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.motion.timing import Limits, time_corners, time_curve
from grasp_app.robot.arms import ArmModel, arm_models
from grasp_app.robot.interfaces import Clock, Robot
from grasp_app.settings import Settings
from grasp_app.world.workcell import fixed_obstacles, over_table

_DETOURS = 3  # How often one move is planned again around what has come into its way.


class MotionController:
    def __init__(
        self,
        robot: Robot,
        clock: Clock,
        settings: Settings,
        base_from_table: Pose,
        planner: Planner | None = None,
    ) -> None:
        self.executor = Executor(robot, clock)
        self.robot, self.clock, self.settings = self.executor.robot, clock, settings
        self.base_from_table = base_from_table
        self.arms = arm_models(settings.robot)
        self.fixed = fixed_obstacles(settings.workcell, base_from_table)
        self.table = self.fixed[0]
        workcell = settings.workcell
        self.low_space = over_table(
            "space below the travel height", workcell, base_from_table, workcell.travel_height
        )
        self._planner = planner or BuiltInPlanner()

    def joints(self, arm: ArmModel) -> Array:
        """Where the arm was last sent, and so where its next motion starts."""
        return self.executor.setpoint(arm.name)

    def tool(self, arm: ArmModel, time: float | None = None) -> Pose:
        """`base_from_tool`, as measured now or a moment ago."""
        return arm.kinematics.forward(self.robot.state_at(arm.name, time).joints)

    def boxes(self, arm: ArmModel, time: float | None = None) -> list[Box]:
        """As the arm is, or as it was a moment ago."""
        state = self.robot.state_at(arm.name, time)
        return arm.boxes(state.joints, state.opening)

    def surroundings(self, arm: ArmModel, things: Sequence[Box], seen_at: float) -> PlanningScene:
        other = [
            box for model in self.arms.values() if model is not arm for box in self.boxes(model)
        ]
        opening = self.robot.state(arm.name).opening
        return PlanningScene(
            arm,
            self.settings.motion,
            [*self.fixed, *things, *other],
            seen_at,
            opening,
            self.settings.workcell.workspace,
        )

    def travel(
        self, around: PlanningScene, goal: Array, speed: float = np.inf, until: Until | None = None
    ) -> bool:
        """To these joints by any free path. True if `until` cut the motion short."""
        for _ in range(_DETOURS):
            with suppress(BlockedError):
                return self._travel(around, goal, speed, until)
        return self._travel(around, goal, speed, until)

    def _travel(
        self, around: PlanningScene, goal: Array, speed: float, until: Until | None
    ) -> bool:
        around = self.executor.guard.latest(around)
        start, kinematics = self.joints(around.arm), around.arm.kinematics
        path = self.executor.compute("plan", lambda: self._planner.plan(around, start, goal))
        limits = Limits.of(kinematics, around.settings, speed)
        return self.executor.run(around, time_corners(kinematics, path, limits), until)

    def straight(
        self, around: PlanningScene, base_from_tool: Pose, speed: float, until: Until | None = None
    ) -> bool:
        path = self._planner.line(around, self.joints(around.arm), base_from_tool)
        return self.follow(around, path, speed, until)

    def follow(
        self, around: PlanningScene, path: Array, speed: float, until: Until | None = None
    ) -> bool:
        """Along a smooth path that starts where the arm is."""
        kinematics = around.arm.kinematics
        limits = Limits.of(kinematics, around.settings, speed)
        return self.executor.run(around, time_curve(kinematics, path, limits), until)
