"""Runs in Gazebo's own Python: steps its server, drives the joints, and triggers the cameras.

It speaks the protocol of `grasp_app/drivers/worker.py`, and imports nothing of the application.
"""

import base64
import ctypes
import fcntl
import json
import os
import queue
import signal
import socket
import struct
import sys
import time
from typing import Any

import numpy as np
from gz import math, sim, transport
from gz.msgs.boolean_pb2 import Boolean
from gz.msgs.image_pb2 import Image

_PR_SET_PDEATHSIG, _SIOCSIFFLAGS, _IFF_UP = 1, 0x8914, 1  # From Linux's headers.
_FINGER_COUPLING = 15_000  # N/m. One motor drives both, and DART has no mimic joint that holds.
_PICTURE_TIMEOUT = 90.0  # s to wait for a picture. The first includes the renderer's slow start.


class Gazebo:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan, self._orders, self._state = plan, dict[str, Any](), dict[str, Any]()
        self._stiffness, self._damping, self._drag = np.array(plan["servos"])
        self._targets = np.array(plan["start"])
        self._limits = np.full(len(self._targets), np.inf)
        self._joints: list[Any] = []
        self._steps, self._goal = 0, 0
        self._fixture = sim.TestFixture(plan["file"])
        self._fixture.on_pre_update(self._before_step)
        self._fixture.on_post_update(self._after_step)
        self._fixture.finalize()
        self._server, self._node = self._fixture.server(), transport.Node()
        self._pictures = {camera: queue.SimpleQueue[Any]() for camera in plan["cameras"]}
        self._triggers = {
            c: self._node.advertise(f"/{c}/trigger", Boolean) for c in plan["cameras"]
        }
        for camera in plan["cameras"]:
            self._node.subscribe(Image, f"/{camera}/image", self._pictures[camera].put)
        self._run(1)
        self._steps = 0

    def step(
        self, steps: int, targets: list[float], efforts: list[float], **orders: Any
    ) -> dict[str, Any]:
        """Advances by `steps`, less any that taking a picture has already run, and gives the state.

        `targets` are the joints' setpoints, and `efforts` their limits.
        `orders` may hold `poses` to set and `wrenches` to
        apply.
        """
        self._targets, self._limits, self._orders = np.array(targets), np.array(efforts), orders
        self._goal = max(self._goal + steps, self._steps + 1)
        self._run(self._goal - self._steps)
        return self._state

    def picture(self, camera: str) -> dict[str, Any]:
        """Takes a picture. This runs a few steps, since a triggered camera draws only in a step."""
        deadline = time.monotonic() + _PICTURE_TIMEOUT
        while not self._triggers[camera].has_connections() and time.monotonic() < deadline:
            self._run(1)  # The renderer starts in a thread of its own.
            time.sleep(0.2)
        while not self._pictures[camera].empty():
            self._pictures[camera].get()
        while time.monotonic() < deadline:
            self._triggers[camera].publish(Boolean(data=True))
            time.sleep(0.003)
            self._run(2)  # The second step waits for the drawing that the first began.
            try:
                image = self._pictures[camera].get(timeout=0.5)
            except queue.Empty:
                continue
            return {"height": image.height, "data": base64.b64encode(image.data).decode()}
        raise OSError("Gazebo's cameras give no picture. They need Mesa's EGL, as MuJoCo's do.")

    def _run(self, steps: int) -> None:
        self._last = self._steps + steps
        self._server.run(True, steps, False)

    def _find_parts(self, ecm: Any) -> None:
        world, plan = sim.World(sim.world_entity(ecm)), self._plan
        self._models = {sim.Model(m).name(ecm): sim.Model(m) for m in world.models(ecm)}
        models = self._models.values()
        joints = {sim.Joint(j).name(ecm): sim.Joint(j) for m in models for j in m.joints(ecm)}
        self._links = {sim.Link(k).name(ecm): sim.Link(k) for m in models for k in m.links(ecm)}
        self._joints = [joints[name] for name in plan["joints"]]
        for joint, position in zip(self._joints, plan["start"], strict=True):
            joint.enable_position_check(ecm, True)
            joint.enable_velocity_check(ecm, True)
            joint.reset_position(ecm, [position])
        for name in plan["objects"]:
            self._links[name].enable_velocity_checks(ecm, True)
        self._positions, self._speeds = np.array(plan["start"]), np.zeros(len(self._joints))

    def _before_step(self, info: Any, ecm: Any) -> None:
        if not self._joints:
            self._find_parts(ecm)
        for name, pose in self._orders.pop("poses", {}).items():
            self._models[name].set_world_pose_cmd(ecm, math.Pose3d(*pose))
        for name, (force, torque, centre) in self._orders.get("wrenches", {}).items():
            vectors = (math.Vector3d(*vector) for vector in (force, torque, centre))
            self._links[name].add_world_wrench(ecm, *vectors)
        pull = self._stiffness * (self._targets - self._positions) - self._damping * self._speeds
        self._efforts = np.clip(pull, -self._limits, self._limits)
        # Not as the joints' own damping: under DART that weakens every contact force.
        forces = self._efforts - self._drag * self._speeds
        for one, other in self._plan["fingers"]:
            coupling = _FINGER_COUPLING * (self._positions[other] - self._positions[one])
            forces[[one, other]] += coupling, -coupling
        for joint, force in zip(self._joints, forces.tolist(), strict=True):
            joint.set_force(ecm, [force])

    def _after_step(self, info: Any, ecm: Any) -> None:
        self._steps, before = self._steps + 1, self._speeds
        self._positions = np.array([joint.position(ecm)[0] for joint in self._joints])
        self._speeds = np.array([joint.velocity(ecm)[0] for joint in self._joints])
        if self._steps == self._last:
            self._state = {
                "positions": self._positions.tolist(),
                "speeds": self._speeds.tolist(),
                "efforts": self._efforts.tolist(),
                "accelerations": ((self._speeds - before) / info.dt.total_seconds()).tolist(),
                "objects": [_motion(self._links[name], ecm) for name in self._plan["objects"]],
            }


def _motion(link: Any, ecm: Any) -> list[float]:
    """Gives a link's position, quaternion (w first), velocity and angular velocity in the world."""
    pose = link.world_pose(ecm)
    place, turn = pose.pos(), pose.rot()
    vectors = (place, turn, link.world_linear_velocity(ecm), link.world_angular_velocity(ecm))
    numbers = [part for vector in vectors for part in (vector.x(), vector.y(), vector.z())]
    return [*numbers[:3], turn.w(), *numbers[3:]]


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with socket.socket() as any_socket:  # A new network namespace has its loopback down.
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Gazebo prints to standard output.
    for line in sys.stdin:
        request = json.loads(line)
        answer, op = {"id": request.pop("id")}, request.pop("op")
        try:
            if op == "load":
                gazebo, answer["result"] = Gazebo(request), None
            else:
                answer["result"] = getattr(gazebo, op)(**request)
        except OSError as error:
            answer["error"] = str(error)
        print(json.dumps(answer), file=answers, flush=True)
    os._exit(0)  # Its renderer is slow to shut down, and nothing needs saving.


if __name__ == "__main__":
    main()
