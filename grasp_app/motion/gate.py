"""The safety gate. Every motion passes it, whoever planned it.

It takes the obstacles, the people, the limits and their ages from the world state. The scene that
a motion was planned in can only add obstacles, lower limits, and say which contacts are meant.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grasp_app.geometry import Array
from grasp_app.motion.planning_scene import PlanningScene, strays
from grasp_app.motion.readings import Readings
from grasp_app.motion.timing import Limits
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.model import ArmModel, robot_model
from grasp_app.settings.layers import Settings
from grasp_app.settings.motion import MotionSettings
from grasp_app.world.obstacles import as_obstacle
from grasp_app.world.state import WorldState

BESIDE_A_PERSON = 0.93 * 0.25
"""No tool is sent faster, in m/s, while a person is near. ISO 10218's reduced speed is 0.25 m/s,
and a compliant arm overshoots the speed that it is sent at."""
_ROUNDING = 1.001  # A trajectory that is timed to a limit may pass it by this factor.


class Gate:
    def __init__(self, world: WorldState, settings: Settings, readings: Readings) -> None:
        self._world, self._settings, self._readings = world, settings, readings
        self._arms = robot_model(settings.robot).arms
        self._last: tuple[PlanningScene, PlanningScene] | None = None

    def scene(self, arm: ArmModel, objects: Sequence[Estimate] | None = None) -> PlanningScene:
        """Gives all that an arm must keep off now. To plan ahead, `objects` imagines other known
        objects, and the other arm parked, as it is before any pick."""
        world, hold = self._world, self._world.hold
        boxes = [as_obstacle(thing) for thing in (world.objects if objects is None else objects)]
        obstacles = [*world.fixed, *boxes]
        for other in self._arms.values():
            if other.name != arm.name:
                state = self._readings.state(other.name)
                is_loaded = hold is not None and hold.arm.name == other.name
                joints = state.joints if objects is None or is_loaded else other.ready
                obstacles += other.boxes(joints, state.opening)
                if hold and is_loaded:
                    obstacles.append(hold.box.moved(other.kinematics.forward(state.joints)))
        return PlanningScene(
            arm,
            self._limits(),
            [*obstacles, *world.people, *world.unknown],
            self._readings.state(arm.name).opening,
            self._settings.workcell.workspace,
            held=hold.box if hold and hold.arm.name == arm.name else None,
            unknown=world.unknown,
            objects=boxes,
            furniture=world.furniture,
            version=world.version,
        )

    def enforced(self, planned: PlanningScene) -> PlanningScene:
        """Gives the scene that a motion is checked in: the world as it is known now, with the
        planned scene's added obstacles, lower limits and intended contacts."""
        if self._last and self._last[0] is planned and self._last[1].version == self._world.version:
            return self._last[1]
        scene = self.scene(self._arms[planned.arm.name]).adding(*planned.added)
        is_object = any(planned.target is as_obstacle(thing) for thing in self._world.objects)
        scene = replace(
            scene,
            settings=scene.settings.strictest(planned.settings),
            target=planned.target if is_object else None,
            resting_at=planned.resting_at,
            is_lifting=planned.is_lifting,
        )
        self._last = planned, scene
        return scene

    def objection(self, planned: PlanningScene, setpoints: Array, now: float) -> str | None:
        """Says why these setpoints may not be sent. They begin with the last two that were."""
        scene, world = self.enforced(planned), self._world
        settings, kinematics = scene.settings, scene.arm.kinematics
        state = self._readings.state(scene.arm.name)
        # Above the travel height, the watch for intruders shows all that could be new.
        is_high = world.low_space in scene.added
        seen_at = max(world.seen_at, world.watched_at) if is_high else world.seen_at
        if not np.isfinite(setpoints).all():
            return "it holds numbers that are not finite"
        if now - state.time > settings.max_state_age:
            return f"the joint readings are {now - state.time:.2f} s old"
        if np.isinf(world.seen_at):
            return "the table has not been looked at"
        if now - seen_at > settings.max_scene_age:
            return f"the table was last seen {now - seen_at:.0f} s ago"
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
        return scene.obstruction(setpoints)

    def objection_to_opening(self, arm: str, opening: float) -> str | None:
        """Says why a gripper may not go to this opening."""
        hold = self._world.hold
        if hold and hold.arm.name == arm and hold.arm.gripper.gap(opening) >= hold.grasp.width:
            return f"Opening the {arm} hand would drop the {hold.in_tool.name}. Put it down."
        return None

    def forget(self) -> None:
        """Drops the cached scene, since an arm or its fingers may have moved."""
        self._last = None

    def _limits(self) -> MotionSettings:
        motion, force = self._settings.motion, self._settings.tasks.handoff.max_force
        if self._world.is_person_near:
            return motion.slowed(tool_speed=BESIDE_A_PERSON, collision_force=force)
        return motion
