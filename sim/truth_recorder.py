"""Adds the simulator's truth to a run's events, for the log. The robot never hears them."""

from typing import Any

import numpy as np

from grasp_app.geometry import Array, Pose, Z, unit
from grasp_app.record.events import Event, GraspTarget, Listener, Message, Observation
from grasp_app.record.surfaces import Surface, surfaces_of
from grasp_app.robot.calibration import Calibration
from grasp_app.robot.interfaces import TICK, CameraName
from grasp_app.robot.model import robot_model
from grasp_app.robot.shapes import Shape, convex_shape
from sim.mujoco.simulation import Simulation

INTERVAL = 0.1  # s between records of the true poses, which is enough for the 3-D view.
_TORSO = 0.09  # m of radius. A thicker part of a person would only hide the table from the view.
_BALL = unit(np.indices((3, 3, 3)).reshape(3, -1).T - 1.0)  # Points of a rough unit sphere.


class TruthRecorder:
    def __init__(self, simulation: Simulation, calibration: Calibration, emit: Listener) -> None:
        self._simulation, self._calibration, self._emit = simulation, calibration, emit
        self._arms = robot_model(simulation.world.settings.robot).arms
        self._last_camera: CameraName = "waist"
        world, self._has_begun = simulation.world, False
        parts = {"person": world.person, "visitor": world.reach}
        self._people = [simulation.model.body(name) for name, part in parts.items() if part]
        simulation.observers.append(self.publish_poses)

    def publish_poses(self) -> None:
        simulation = self._simulation
        if round(simulation.now() / TICK) % round(INTERVAL / TICK):
            return
        if not self._has_begun:
            self._has_begun = True
            self._emit(Message(simulation.now(), "bodies", self._bodies()))
        places, turns = simulation.data.mocap_pos, simulation.data.mocap_quat
        people = [
            {"position": places[i].tolist(), "quaternion_xyzw": np.roll(turns[i], -1).tolist()}
            for i in (body.mocapid[0] for body in self._people)
        ]
        objects = [pose.to_json() for pose in simulation.object_poses()]
        self._emit(Message(simulation.now(), "truth", {"objects": objects, "people": people}))

    def _bodies(self) -> dict[str, Any]:
        """Gives the looks of all that the robot has no true model of."""

        def described(name: str, surfaces: list[Surface]) -> dict[str, Any]:
            return {"name": name, "surfaces": [surface.to_json() for surface in surfaces]}

        bodies = self._simulation.world.bodies
        wedges = [convex_shape(body.wedge.corners) for body in bodies if body.wedge]
        return {
            "objects": [described(body.name, [Surface.of(body.mesh)]) for body in bodies],
            "people": [described("person", surfaces_of(self._limbs(p), 1)) for p in self._people],
            "wedges": [described("", surfaces_of(wedge, 1)) for wedge in wedges],
        }

    def _limbs(self, person: Any) -> Shape:
        model, shape = self._simulation.model, Shape()
        for limb in map(model.geom, np.flatnonzero(model.geom_bodyid == person.id)):
            if limb.size[0] > _TORSO:
                continue
            ends = [limb.size[0] * _BALL + side * limb.size[1] * Z for side in (-1, 1)]
            pose = Pose.from_quaternion(limb.pos, np.roll(limb.quat, -1))
            shape += convex_shape(pose.apply(np.vstack(ends)), tuple(limb.rgba[:3].tolist()))
        return shape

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
