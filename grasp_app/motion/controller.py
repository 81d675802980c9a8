"""Plans an arm's motions around all that the world state holds, and runs them."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose
from grasp_app.motion.executor import BlockedError, Executor, Until
from grasp_app.motion.planner import BuiltInPlanner, Planner
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.motion.timing import Limits, blended, time_corners, time_curve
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
        self, scene: PlanningScene, goal: Array, speed: float = np.inf, until: Until | None = None,
        settle: bool = True,
    ) -> bool:  # fmt: skip
        """Moves to joint angles by any free path. This and the other motions take `until` and
        `settle` as `Executor.run` does, and say whether `until` cut them short."""

        def go() -> bool:
            now, start = self.executor.gate.enforced(scene), self.joints(scene.arm)
            limits = Limits.of(scene.arm.kinematics, now.settings, speed)
            trajectory = self.executor.compute(
                "plan", lambda: time_corners(now, self._planner.plan(now, start, goal), limits)
            )
            return self.executor.run(now, trajectory, until, settle)

        for _ in range(_DETOURS):
            with suppress(BlockedError):
                return go()
        return go()

    def straight(
        self, scene: PlanningScene, base_from_tool: Pose, speed: float, until: Until | None = None,
        settle: bool = True,
    ) -> bool:  # fmt: skip
        """Moves the tool along a straight line."""
        path = self._planner.line(scene, self.joints(scene.arm), base_from_tool)
        return self.follow(scene, [(path, speed)], until, settle)

    def follow(
        self, scene: PlanningScene, legs: Sequence[tuple[Array, float]], until: Until | None = None,
        settle: bool = True,
    ) -> bool:  # fmt: skip
        """Moves along smooth paths of joint angles, each at its own speed of the tool. The first
        starts where the arm is."""
        kinematics = scene.arm.kinematics
        limits = [Limits.of(kinematics, scene.settings, speed) for _, speed in legs]
        timed = [time_curve(kinematics, leg[0], own) for leg, own in zip(legs, limits, strict=True)]
        fastest = max(limits, key=lambda each: each.tool_speed)
        return self.executor.run(scene, blended(scene, timed, fastest), until, settle)
