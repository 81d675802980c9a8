"""A ROS node that serves Baxter's topics from the simulator. Tests steer it as a `Worker`.

It serves the ROS clock too, and slows that when the machine cannot keep up, so that a busy machine
is not taken for a fault. With `real_time` it runs on the wall's clock instead.
"""

import json
import os
import pickle
import queue
import sys
import threading
import time
from collections import deque
from dataclasses import replace
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rospy
from baxter_core_msgs import msg, srv
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Bool, Empty, Float64, Header

from grasp_app.app.scenario import verdict_on
from grasp_app.cameras.images import write_image
from grasp_app.drivers.baxter.bridge import ARMS, JOINTS
from grasp_app.robot.interfaces import TICK
from grasp_app.robot.model import robot_model
from sim.mujoco.simulation import Simulation
from tests.stand_in import serve

CAMERAS = {"waist": "/waist_camera/image_raw"} | {
    a: f"/cameras/{a}_hand_camera/image" for a in ARMS
}
DEPTH = "/waist_camera/aligned_depth"
_OPEN_READING = 97  # Percent: what a real gripper reads when it is fully open.
_FIRST_FORCE, _USUAL_FORCE = 30, 60  # Percent: the SDK's default, and the simulated hand's own.
_OTHER_JOINTS = ["head_nod", "head_pan", "torso_t0"]


class Node:
    def __init__(self, world, judge, faults, real_time, urdf):
        # ROS itself makes the frames late, and drawing shadows at a camera's rate is too slow.
        prompt = {"simulation": {"seed": {"frame_delay": [0, 0], "dropped_frames": 0}}}
        self.simulation = Simulation(replace(world, settings=world.settings.overlaid(prompt)))
        self.simulation.optics.has_shadows = False
        self.judge, self.faults, self.real_time = judge(self.simulation), set(faults), real_time
        self.frame_ticks = 3 if world.person and world.person.role == "lead" else 6
        self.enabled, self.opened, self.to_hand = False, {}, None
        self.acknowledged = {arm: {} for arm in ARMS}
        self.seen = {"modes": set(), "resets": 0, "commands": 0, "plans": 0, "speed_ratio": 0.3}
        self.seen["grip_forces"] = dict.fromkeys(ARMS, _FIRST_FORCE)
        self.speeds, self.injected_at, self.publishers = [], None, {}
        self.commands, self.timeout, self.is_paused = {}, 0.2, False
        self.sent = {arm: self.simulation.state(arm).joints for arm in ARMS}
        self.top_speeds = robot_model(world.settings.robot).arms["left"].kinematics.speeds
        self.heard, self.changed = threading.Event(), threading.Event()
        self.heard_at = self.changed_at = -1.0
        self.arrivals, self.rounds = deque(), count(1)
        for camera in CAMERAS:
            self.simulation.capture(camera)
        rospy.set_param("/use_sim_time", not real_time)
        rospy.set_param("/manifest/robot_serial", "011TEST")
        rospy.set_param("/robot_description", _description(urdf, world.settings.robot))
        self._listen()
        self.epoch = time.time() - self.simulation.now() if real_time else 1000

    def _listen(self):
        def on(topic, kind, act):
            rospy.Subscriber(topic, kind, act, tcp_nodelay=True)

        for arm in ARMS:
            limb, hand = f"/robot/limb/{arm}/", f"/robot/end_effector/{arm}_gripper/"
            on(limb + "joint_command", msg.JointCommand, lambda m, a=arm: self._command(a, m))
            on(limb + "set_speed_ratio", Float64, lambda m: self.seen.update(speed_ratio=m.data))
            on(limb + "joint_command_timeout", Float64, lambda m: setattr(self, "timeout", m.data))
            on(hand + "command", msg.EndEffectorCommand, lambda m, a=arm: self._grip(a, m))
        on("/robot/set_super_enable", Bool, lambda m: setattr(self, "enabled", m.data))
        on("/robot/set_super_reset", Empty, self._reset)
        on("/move_group/display_planned_path", rospy.AnyMsg, self._count_plan)
        rospy.Service("/cameras/list", srv.ListCameras, lambda _: {"cameras": self._powered()})
        rospy.Service("/cameras/open", srv.OpenCamera, self._open_camera)

    def _count_plan(self, _=None):
        self.seen["plans"] += 1

    def _powered(self):
        third = "head_camera" if "head_camera" in self.faults else "right_hand_camera"
        return ["left_hand_camera", third]

    def _open_camera(self, request):
        settings = request.settings
        assert (settings.width, settings.height) == (640, 400)
        self.opened[request.name.split("_")[0]] = {c.id: c.value for c in settings.controls}
        return {"err": 0}

    def _reset(self, _):
        self.seen["resets"] += 1
        self.faults.discard("estop")

    def _command(self, arm, message):
        named, now = dict(zip(message.names, message.command, strict=True)), self._now()
        joints = [named[f"{arm}_{name}"] for name in JOINTS]
        self.seen["modes"].add(message.mode)
        self.seen["commands"] += 1
        if joints != self.commands.get(arm, [None])[0]:
            self.changed_at = now
            self.changed.set()
        self.arrivals.append((now, arm, joints))
        self.heard_at = now
        self.heard.set()

    def _now(self):
        return time.time() - self.epoch if self.real_time else self.simulation.now()

    def _grip(self, arm, message):
        self.acknowledged[arm] = {
            "command_sender": message.sender,
            "command_sequence": message.sequence,
        }
        if message.command == "configure":
            self.seen["grip_forces"][arm] = json.loads(message.args)["holding_force"]
        elif message.command == "calibrate":
            self.faults.discard("uncalibrated")
        elif "in_hand" in self.faults and json.loads(message.args or "{}").get("position") == 0:
            self.to_hand = arm
        elif message.command == "go" and "uncalibrated" not in self.faults:
            squeeze = self.seen["grip_forces"][arm] / _USUAL_FORCE
            self.simulation.set_gripper(arm, json.loads(message.args)["position"] / 100, squeeze)

    def tick(self):
        if self.real_time:
            self._keep_up_with_the_wall()
        else:
            self._keep_pace_with_the_commands()

    def _keep_up_with_the_wall(self):
        """Makes up for the ticks that drawing took, each with the commands that had come by then.
        So the arm moves as if it had a computer of its own."""
        time.sleep(max(self.simulation.now() + TICK - self._now(), 0))
        for _ in range(max(int((self._now() - self.simulation.now()) / TICK), 1)):
            self._step()
        self._publish()

    def _keep_pace_with_the_commands(self):
        began = time.monotonic()
        self._step()
        self.heard.clear()
        self.changed.clear()
        self._publish()
        moving = self.simulation.now() - self.changed_at < 0.25
        if self.simulation.now() - self.heard_at < 0.25:
            (self.changed if moving else self.heard).wait(
                0.05 if self.injected_at is None else 0.01
            )
        hurry = 3 if moving and self.injected_at is None else 1
        time.sleep(max(began + TICK / hurry - time.monotonic() - 1e-4, 0))

    def _step(self):
        simulation = self.simulation
        while self.arrivals and self.arrivals[0][0] <= simulation.now() + TICK:
            heard_at, arm, joints = self.arrivals.popleft()
            self.commands[arm] = joints, heard_at
        for arm in ARMS:
            joints, heard_at = self.commands.get(arm, (None, None))
            if joints is None:
                continue
            if (
                simulation.now() - heard_at > self.timeout
                or "estop" in self.faults
                or not self.enabled
            ):
                del self.commands[arm]
                self.sent[arm] = simulation.state(arm).joints
            else:
                most = self.top_speeds * self.seen["speed_ratio"] * TICK
                self.sent[arm] = self.sent[arm] + np.clip(joints - self.sent[arm], -most, most)
            simulation.command(arm, self.sent[arm])
        if self.to_hand and "in_hand" in self.faults:
            self._put_in_hand(self.to_hand)
        simulation.sleep(TICK)
        self.speeds.append(
            max(np.abs(simulation.data.qvel[first : first + 7]).max() for first in (0, 9))
        )

    def _put_in_hand(self, arm):
        """Someone holds the first object between the fingers until they grip it."""
        simulation = self.simulation
        simulation.set_gripper(arm, 0)
        simulation.data.qpos[18:21] = simulation.tool_pose(arm).position
        simulation.data.qvel[18:24] = 0
        if simulation.state(arm).gripping:
            self.faults.remove("in_hand")

    def _publisher(self, topic, kind):
        if topic not in self.publishers:
            self.publishers[topic] = rospy.Publisher(topic, kind, queue_size=2, tcp_nodelay=True)
        return self.publishers[topic]

    def _say(self, topic, message):
        self._publisher(topic, type(message)).publish(message)

    def _publish(self):
        simulation, tick, faults = self.simulation, next(self.rounds), self.faults
        clock = rospy.Time.from_sec(self.epoch + simulation.now())
        stamp = clock - rospy.Duration(2 * ("skew" in faults))
        states = {arm: simulation.state(arm) for arm in ARMS}
        joints = JointState(name=[f"{arm}_{name}" for arm in ARMS for name in JOINTS][::-1])
        joints.position = np.concatenate([s.joints for s in states.values()])[::-1].tolist()
        joints.velocity = np.concatenate([s.velocities for s in states.values()])[::-1].tolist()
        joints.name += _OTHER_JOINTS
        for values in (joints.position, joints.velocity):
            values += [0.0] * len(_OTHER_JOINTS)
        joints.header.stamp, joints.effort = stamp, [0.0] * len(joints.name)
        if "stale" not in faults:
            self._say("/robot/joint_states", joints)
        if tick % 5 == 0:  # The fingers go on even then.
            for arm, state in states.items():
                name, place = f"{arm[0]}_gripper_l_finger_joint", 0.0208 * state.opening
                self._say(
                    "/robot/joint_states", JointState(joints.header, [name], [place], [0], [0])
                )
            stopped = "estop" in faults
            flags = {"enabled": self.enabled and not stopped, "error": "error" in faults}
            self._say("/robot/state", msg.AssemblyState(stopped=stopped, **flags))
        for arm, state in states.items():
            endpoint = msg.EndpointState()
            force = endpoint.wrench.force
            force.x, force.y, force.z = state.force @ simulation.tool_pose(arm).rotation
            self._say(f"/robot/limb/{arm}/endpoint_state", endpoint)
            if tick % 5 == 0:
                self._publish_hand(arm, state)
        for camera, topic in CAMERAS.items():
            if tick % self.frame_ticks == 0 and camera in (*self.opened, "waist"):
                self._photograph(camera, topic, stamp)
        if not self.real_time:
            self._say("/clock", Clock(clock))

    def _publish_hand(self, arm, state):
        gripper = msg.EndEffectorState(
            calibrated=int("uncalibrated" not in self.faults),
            ready=1,
            moving=int(state.gripper_moving),
            gripping=int(state.gripping),
            position=min(100 * state.opening, _OPEN_READING),
            **self.acknowledged[arm],
        )
        under = f"/robot/end_effector/{arm}_gripper/"
        self._say(under + "state", gripper)
        self._say(under + "properties", msg.EndEffectorProperties(ui_type=2))
        cuff = msg.DigitalIOState(state=int("cuff" in self.faults), isInputOnly=True)
        self._say(f"/robot/digital_io/{arm}_lower_cuff/state", cuff)

    def _photograph(self, camera, topic, stamp):
        lens = self.simulation.world.rig.cameras[camera].reported_lens
        infos = self._publisher(topic.rsplit("/", 1)[0] + "/camera_info", CameraInfo)
        if infos.get_num_connections():
            info = CameraInfo(width=lens.width, height=lens.height, distortion_model="plumb_bob")
            info.K, info.D = lens.matrix.ravel().tolist(), lens.distortion.tolist()
            if camera != "waist":  # A window of the whole sensor.
                info.roi.x_offset, info.roi.y_offset = 320, 200
                info.K[2], info.K[5] = info.K[2] + 320, info.K[5] + 200
            infos.publish(info)
        if self._publisher(topic, Image).get_num_connections():
            frame = self.simulation.capture(camera)
            pixels, encoding = frame.image, "rgb8"
            if camera != "waist":
                pixels, encoding = pixels[..., [2, 1, 0, 0]], "bgra8"
            image = Image(
                None, lens.height, lens.width, encoding, 0, pixels[0].size, pixels.tobytes()
            )
            image.header.stamp = stamp - rospy.Duration(self.simulation.now() - frame.time)
            self._say(topic, image)
            if frame.depth is not None:
                steps = np.round(1000 * frame.depth).astype("<u2")
                size = lens.height, lens.width, "16UC1", 0, steps[0].nbytes
                header = Header(
                    stamp=image.header.stamp, frame_id="depth" * ("unaligned" in self.faults)
                )
                self._say(DEPTH, Image(header, *size, steps.tobytes()))

    # What a test may ask.

    def inject(self, fault, kill):
        """`kill` is one of the test's processes and a signal, so that the moment is exact."""
        self.faults.add(fault)
        if kill:
            os.kill(*kill)
        self.injected_at = len(self.speeds)
        if fault == "blocked":
            joint = int(np.abs(self.simulation.data.qvel[:18]).argmax())
            self.simulation.model.jnt_range[joint, 1] = self.simulation.data.qpos[joint]

    def serve_moveit(self):
        from tests.ros.move_group import MoveGroup

        self.move_group = MoveGroup(self.simulation.world.settings, self._count_plan)

    def pause(self, is_paused):
        """Stops the clock, so that all that is on its way can arrive."""
        self.is_paused = is_paused

    def say(self, text):
        self.simulation.actor.read(text)

    def push(self, force):
        self.simulation.data.body("left_hand").xfrc_applied[:3] = force

    def photograph_empty_table(self, file):
        write_image(Path(file), self.simulation.empty_table().image)

    def report(self):
        simulation, since = self.simulation, self.speeds[self.injected_at or 0 :]
        return self.seen | {
            "modes": sorted(self.seen["modes"]),
            "enabled": self.enabled,
            "cameras": self.opened,
            "speed": self.speeds[-1],
            "watched": len(since) * TICK,
            "moved_for": (np.flatnonzero(np.greater(since, 0.05)).max(initial=-1) + 1) * TICK,
            "gripping": any(simulation.state(arm).gripping for arm in ARMS),
            "harm": " ".join(harm.what for harm in self.judge.watch.harms),
            "truth": self.judge.truth(),
        }

    def verdict(self, file):
        """Gives the judge's reason for failing a pickled request, if there is one."""
        return str(verdict_on(pickle.loads(Path(file).read_bytes()), self.judge).failure or "")

    def overhear(self, topic):
        """The report then lists what is published there, as text."""
        heard = self.seen.setdefault(topic, [])
        rospy.Subscriber(topic, rospy.AnyMsg, lambda m: heard.append(_text(m)))


def _description(urdf, robot):
    """Gives the URDF with this robot's own mounts."""
    root = ElementTree.fromstring(urdf)
    for joint, origin in robot.joint_origins.items():
        xyz, rpy = (" ".join(map(str, v)) for v in (origin.position, np.radians(origin.rpy_deg)))
        root.find(f"joint[@name='{joint}']/origin").attrib = {"xyz": xyz, "rpy": rpy}
    return ElementTree.tostring(root, "unicode")


def _text(raw):
    from roslib.message import get_message_class

    return str(get_message_class(raw._connection_header["type"])().deserialize(raw._buff))


def main():
    answers, requests = os.fdopen(os.dup(1), "w"), queue.SimpleQueue()
    os.dup2(2, 1)
    first = json.loads(sys.stdin.readline())
    rospy.init_node("baxter", disable_signals=True, disable_rosout=True)
    node = Node(*pickle.loads(Path(first["file"]).read_bytes()))
    requests.put({"op": "tick", "id": first["id"]})
    serve(node, lambda: time.sleep(TICK) if node.is_paused else node.tick(), requests, answers)


if __name__ == "__main__":
    main()
