"""Plans an arm's motions around all that the world state holds, and runs them."""

from contextlib import suppress

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose
from grasp_app.motion.executor import BlockedError, Executor, Until
from grasp_app.motion.planner import BuiltInPlanner, Planner
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.motion.timing import Limits, time_corners, time_curve
from grasp_app.robot.interfaces import Clock, Robot
from grasp_app.robot.model import ArmModel, robot_model
from grasp_app.settings.layers import Settings
from grasp_app.world.state import WorldState

_DETOURS = 3  # Times that one move is planned again around what has come into its way.
_PARKED = 0.02  # rad from the ready pose, within which an arm counts as parked.


class MotionController:
    def __init__(
        self,
        robot: Robot,
        clock: Clock,
        settings: Settings,
        base_from_table: Pose,
        planner: Planner | None = None,
    ) -> None:
        self.clock, self.settings = clock, settings
        self.arms = robot_model(settings.robot).arms
        self.world = WorldState(settings.workcell, base_from_table)
        self.executor = Executor(robot, clock, self.world, settings)
        self.readings, self.scene = self.executor.readings, self.executor.gate.scene
        self._planner = planner or BuiltInPlanner()

    def joints(self, arm: ArmModel) -> Array:
        """Gives where the arm was last sent, which is where its next motion starts."""
        return self.executor.setpoint(arm.name)

    def is_parked(self, arm: ArmModel) -> bool:
        return bool(np.abs(self.joints(arm) - arm.ready).max() < _PARKED)

    def tool(self, arm: ArmModel, time: float | None = None) -> Pose:
        """Gives `base_from_tool`, as measured now or a moment ago."""
        return arm.kinematics.forward(self.readings.state_at(arm.name, time).joints)

    def boxes(self, arm: ArmModel, time: float | None = None) -> list[Box]:
        """Gives the arm's boxes in the base frame, as measured now or a moment ago."""
        state = self.readings.state_at(arm.name, time)
        return arm.boxes(state.joints, state.opening)

    def travel(
        self, scene: PlanningScene, goal: Array, speed: float = np.inf, until: Until | None = None
    ) -> bool:
        """Moves to joint angles by any free path. Says whether `until` cut the motion short."""
        for _ in range(_DETOURS):
            with suppress(BlockedError):
                return self._travel(scene, goal, speed, until)
        return self._travel(scene, goal, speed, until)

    def straight(
        self, scene: PlanningScene, base_from_tool: Pose, speed: float, until: Until | None = None
    ) -> bool:
        """Moves the tool along a straight line. Says whether `until` cut the motion short."""
        path = self._planner.line(scene, self.joints(scene.arm), base_from_tool)
        return self.follow(scene, path, speed, until)

    def follow(
        self, scene: PlanningScene, path: Array, speed: float, until: Until | None = None
    ) -> bool:
        """Moves along a smooth path of joint angles that starts where the arm is."""
        kinematics = scene.arm.kinematics
        limits = Limits.of(kinematics, scene.settings, speed)
        return self.executor.run(scene, time_curve(kinematics, path, limits), until)

    def _travel(self, scene: PlanningScene, goal: Array, speed: float, until: Until | None) -> bool:
        scene = self.executor.gate.enforced(scene)
        start, kinematics = self.joints(scene.arm), scene.arm.kinematics
        path = self.executor.compute("plan", lambda: self._planner.plan(scene, start, goal))
        limits = Limits.of(kinematics, scene.settings, speed)
        return self.executor.run(scene, time_corners(kinematics, path, limits), until)
