"""Adds the simulator's truth to a run's events, for the log. The robot never hears them."""

import numpy as np

from grasp_app.geometry import Array, Pose
from grasp_app.record.events import Event, GraspTarget, Listener, Message, Observation
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.interfaces import TICK, CameraName
from grasp_app.robot.model import robot_model
from sim.mujoco.simulation import Simulation

INTERVAL = 0.1  # s between records of the true poses, which is enough for the 3-D view.


class TruthRecorder:
    def __init__(self, simulation: Simulation, calibration: Calibration, emit: Listener) -> None:
        self._simulation, self._calibration, self._emit = simulation, calibration, emit
        self._arms = robot_model(simulation.world.settings.robot).arms
        self._last_camera: CameraName = "waist"
        simulation.observers.append(self.publish_poses)

    def publish_poses(self) -> None:
        simulation = self._simulation
        if round(simulation.now() / TICK) % round(INTERVAL / TICK) == 0:
            self._emit(
                Message(
                    simulation.now(),
                    "truth",
                    {"objects": [p.to_json() for p in simulation.object_poses()]},
                )
            )

    def note(self, event: Event) -> None:
        if isinstance(event, Observation) and event.estimates:
            self._last_camera = event.camera
        elif isinstance(event, GraspTarget) and self._simulation.world.bodies:
            parts = self._split(event)
            sizes = {
                f"{name}_mm": round(float(np.linalg.norm(v)) * 1000, 2) for name, v in parts.items()
            }
            self._emit(Message(event.time, "errors", {"moment": event.moment, **sizes}))

    def _split(self, aimed: GraspTarget) -> dict[str, Array]:
        """Splits a miss by its causes. Calibration is what a perfect eye would still get wrong, and
        control is what the robot knew that it had missed by."""
        simulation, arm, believed = self._simulation, self._arms[aimed.arm], aimed.believed.pose
        true_object = min(simulation.object_poses(), key=believed.distance_to).position
        true_tool = simulation.tool_pose(arm.name)
        tool = arm.kinematics.forward(
            simulation.state(arm.name).joints + self._calibration.joint_offsets(arm.name)
        )
        true_camera = simulation.world.rig.cameras[self._last_camera].mount
        camera = self._calibration.base_from_camera.pose
        if self._last_camera == arm.name:
            tool_from_hand: Pose = arm.gripper.hand_from_tool.inverse()
            true_camera = true_tool @ tool_from_hand @ true_camera
            camera = tool @ tool_from_hand @ self._calibration.hand_from_camera(arm)
        elif self._last_camera != "waist":
            true_camera = simulation.world.rig.cameras["waist"].mount
        perfectly_seen = (camera @ true_camera.inverse()).apply(true_object)
        perception, calibration = believed.position - perfectly_seen, perfectly_seen - true_object
        if aimed.moment == "grasp":
            calibration = calibration + true_tool.position - tool.position
            control = tool.position - aimed.wanted.position
        else:
            perception = -perception
            calibration = -calibration
            control = believed.position - aimed.wanted.position
        return {
            "miss": perception + calibration + control,
            "perception": perception,
            "calibration": calibration,
            "control": control,
        }
