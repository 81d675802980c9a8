"""franky-sim's server of the Franka's protocol, with our simulated Panda and its room behind it.

franky-sim has no forces, reflexes or cameras, so those come from here. The robot's clock counts
its own cycles, and waits for a busy machine, which is therefore not taken for a fault. Tests steer
this as a `Worker`, in a network namespace of its own.
"""

import base64
import fcntl
import os
import pickle
import queue
import select
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from franky_sim import BaseRobot, FrankaRobotServer, FrankaServer
from franky_sim import franka_robot_protocol as protocol
from franky_sim.base_simulator import InnerRobotState
from franky_sim.franka_robot_state import FrankaRobotState

from grasp_app.cameras.images import write_image
from grasp_app.robot.interfaces import TICK
from sim.judge import Judge
from sim.mujoco.simulation import Simulation
from tests.stand_in import serve

CYCLE = 0.001
_AT_REST = 1e-4  # rad/s
_CARTESIAN_REFLEX = tuple(index == 7 for index in range(41))  # Among the protocol's errors.
_STOPS = {
    protocol.RobotMode.kReflex: protocol.MoveStatus.kReflexAborted,
    protocol.RobotMode.kUserStopped: protocol.MoveStatus.kEmergencyAborted,
}


def bring_loopback_up():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP.


class Panda(BaseRobot):
    """Integrates the commanded speeds, as the real controller does, for the simulated motors."""

    def __init__(self, simulation):
        super().__init__()
        self.simulation, (self.arm,) = simulation, simulation.arms
        self.wanted = simulation.state(self.arm).joints
        self.speeds = self.accelerations = np.zeros(7)
        self.top_acceleration = 0.0
        self.sense()

    def sense(self):
        self.sensed = sensed = self.simulation.state(self.arm)
        self.readings = {
            "q": sensed.joints.tolist(),
            "dq": sensed.velocities.tolist(),
            "O_F_ext_hat_K": (*-sensed.force, 0, 0, 0),  # As the hand exerts it.
            "O_T_EE": self.to_franka_pose(self.kinematics(sensed.joints)),
            "F_T_EE": (0.7071, -0.7071, 0, 0, 0.7071, 0.7071, 0, 0, 0, 0, 1, 0, 0, 0, 0.1034, 1),
        }

    @property
    def state(self):
        return self.state_with()

    def state_with(self, **more):
        commanded = {"q_d": self.wanted, "dq_d": self.speeds, "ddq_d": self.accelerations}
        return FrankaRobotState(
            **self.readings, **{k: v.tolist() for k, v in commanded.items()}, **more
        )

    def joint_velocity_control(self, speeds, has_new_command=True):
        if has_new_command:
            self.accelerations = (speeds - self.speeds) / CYCLE
            self.top_acceleration = max(self.top_acceleration, np.abs(self.accelerations).max())
        self.speeds, self.wanted = speeds, self.wanted + speeds * CYCLE

    def joint_position_control(self, joints, has_new_command=True):
        self.speeds = self.accelerations = np.zeros(7)  # The server holds an idle arm with this.

    def set_hand_goal(self, width, max_velocity, max_force):
        self.simulation.set_gripper(self.arm, width / 0.08)

    def _get_hand_width(self):
        return 0.08 * self.sensed.opening

    def _get_state(self):
        return InnerRobotState(tuple(self.wanted), tuple(self.speeds), (0.0,) * 7)

    def _torque_control(self, torques):
        raise NotImplementedError


class Server(FrankaRobotServer):
    stop = None
    """This mode has stopped the robot."""

    @property
    def robot_state(self):
        is_moving = self.current_motion_id > 0
        errors = _CARTESIAN_REFLEX if self.stop == protocol.RobotMode.kReflex else (False,) * 41
        generator = protocol.StateMotionGeneratorMode
        return self.robot.state_with(
            robot_mode=self.stop or protocol.RobotMode(1 + is_moving),
            controller_mode=protocol.StateControllerMode.kJointImpedance,
            motion_generator_mode=generator.kJointVelocity if is_moving else generator.kIdle,
            errors=errors,
            reflex_reason=errors,
        )

    def abort(self, mode):
        self.stop, motion = mode, self.current_motion_id
        self.stop_motion(send_preemption_signal=False)
        self.reset_current_motion_id()
        if motion:
            answer = protocol.RobotCommand.kMove, motion, _STOPS[mode]
            protocol.BaseCommand.send_response(self._tcp_socket, *answer)

    def cycle(self, number):
        """Takes commands, and answers with the state. A resting arm skips most states, as lost
        ones, which spares the machine. The hand gives few, as a real one does."""
        self.process_commands()
        if number % 10 == 0 or np.abs(self.robot.speeds).max() > _AT_REST:
            FrankaServer.send_state(self)
            if self.current_motion_id:
                select.select([self._FrankaServer__udp_socket], [], [], 0.05)
        else:
            self._FrankaServer__message_id += 1
        if number % 50 == 0:
            self.gripper_server.send_state()

    def keep_alive(self):
        """Sends old states, which libfranka drops. It would time out while a picture is drawn."""
        while True:
            time.sleep(0.1)
            with suppress(AttributeError, OSError, TypeError):  # Nobody is connected.
                client = self._FrankaServer__client_address, self._FrankaServer__client_udp_port
                self._FrankaServer__udp_socket.sendto(bytes(8) + self._get_state_bytes(), client)
                self.gripper_server.send_state()


class Room:
    def __init__(self, world, heartbeats):
        # The test's camera adds no delay of its own, and shadows are too slow to draw.
        prompt = {"simulation": {"seed": {"frame_delay": [0, 0], "dropped_frames": 0}}}
        self.simulation = Simulation(replace(world, settings=world.settings.overlaid(prompt)))
        self.simulation.optics.has_shadows = False
        for camera in world.rig.cameras:  # The first pictures take longest.
            self.simulation.capture(camera)
        self.judge, self.panda = Judge(self.simulation), Panda(self.simulation)
        self.server = Server(self.panda, ["127.0.0.1"])
        self.server.init()
        threading.Thread(target=self.server.keep_alive, daemon=True).start()
        self.seen = {"thresholds": None, "recoveries": 0, "motions": 0}
        self.speeds, self.injected_at, self.in_hand = [], None, False
        self._heartbeats = os.open(heartbeats, os.O_RDWR | os.O_NONBLOCK)
        self._overhear(protocol.SetCollisionBehaviorCommand, self._note_thresholds)
        self._overhear(protocol.AutomaticErrorRecoveryCommand, self._recover)
        self._overhear(protocol.MoveCommand, lambda _: self._count("motions"))

    @staticmethod
    def _overhear(command, listener):
        handle = command.handle
        command.handle = lambda self, server: (listener(self), handle(self, server))

    def _count(self, what):
        self.seen[what] += 1

    def _note_thresholds(self, command):
        self.seen["thresholds"] = command.upper_force_thresholds_nominal[:3]

    def _recover(self, _):
        self._count("recoveries")
        self.server.stop = None

    def tick(self):
        began, simulation, panda, server = (
            time.monotonic(),
            self.simulation,
            self.panda,
            self.server,
        )
        for cycle in range(10):
            server.cycle(10 * len(self.speeds) + cycle)
        simulation.command(panda.arm, panda.wanted)
        if self.in_hand:  # Someone holds the first object between the fingers until they grip it.
            simulation.data.qpos[9:12] = simulation.tool_pose(panda.arm).apply([0, 0, 0.03])
            simulation.data.qvel[9:15] = 0
            self.in_hand = not panda.sensed.gripping
        simulation.sleep(TICK)
        panda.sense()
        self.speeds.append(np.abs(simulation.data.qvel[:7]).max())
        limit = self.seen["thresholds"]
        if server.current_motion_id and (np.abs(panda.sensed.force) > limit).any():
            server.abort(protocol.RobotMode.kReflex)
        is_moving = np.abs(panda.speeds).max() > _AT_REST
        patience = 0 if not is_moving else 0.2 if self.injected_at is None else TICK
        if select.select([self._heartbeats], [], [], patience)[0]:
            os.read(self._heartbeats, 2**16)
        time.sleep(max(began + TICK - time.monotonic(), 0))

    # What a test may ask.

    def picture(self, name):
        frame = self.simulation.capture(name)
        pickled = pickle.dumps((frame, self.simulation.now() - frame.time))
        return base64.b64encode(pickled).decode()

    def photograph_empty_table(self, file):

        write_image(Path(file), self.simulation.empty_table().image)

    def put_in_hand(self):
        self.in_hand = True

    def push(self, force):
        self.simulation.data.body(f"{self.panda.arm}_hand").xfrc_applied[:3] = force

    def inject(self, fault, kill=None):
        """`kill` is one of the test's processes and a signal, so that the moment is exact."""
        self.injected_at = len(self.speeds)
        if kill:
            os.kill(*kill)
        elif fault == "cable":
            self.server.reset_state()
        elif fault == "hand":
            self.server.gripper_server.reset_state()
        elif fault == "unhomed":
            self.server.gripper_server._max_width = 0.0
        else:
            self.server.abort(
                {"reflex": protocol.RobotMode.kReflex, "button": protocol.RobotMode.kUserStopped}[
                    fault
                ]
            )

    def report(self):
        since = self.speeds[self.injected_at or 0 :]
        return self.seen | {
            "speed": self.speeds[-1],
            "top_acceleration": self.panda.top_acceleration,
            "watched": len(since) * TICK,
            "moved_for": (np.flatnonzero(np.greater(since, 0.05)).max(initial=-1) + 1) * TICK,
            "gripping": self.panda.sensed.gripping,
            "harm": " ".join(f"{harm.time:.2f} s: {harm.what}" for harm in self.judge.watch.harms),
            "truth": self.judge.truth(),
        }


def main():
    answers, requests = os.fdopen(os.dup(1), "w"), queue.SimpleQueue()
    os.dup2(2, 1)
    bring_loopback_up()
    room = Room(*pickle.loads(Path(sys.argv[1]).read_bytes()))
    serve(room, room.tick, requests, answers)


if __name__ == "__main__":
    main()
