"""Stands in for Rethink's SDK, over real ROS topics, and keeps its awkward ways."""

import json
import time

import rospy
from baxter_core_msgs import msg
from std_msgs.msg import Bool, Empty, Float64


def _wait(test, seconds, what, meanwhile=lambda: None):
    deadline = time.monotonic() + 10 * seconds  # The simulated robot may be slow.
    while not test():
        if time.monotonic() > deadline:
            raise OSError(110, f"Failed to get {what}")
        meanwhile()
        time.sleep(0.01)


class _Latest:
    """Keeps the last message for ever."""

    def __init__(self, topic, kind, seconds):
        self.message = None
        rospy.Subscriber(topic, kind, lambda m: setattr(self, "message", m), tcp_nodelay=True)
        _wait(lambda: self.message is not None, seconds, topic)


class Limb:
    def __init__(self, side):
        under = f"robot/limb/{side}/"
        self._commands = rospy.Publisher(
            under + "joint_command", msg.JointCommand, tcp_nodelay=True, queue_size=1
        )
        self._speed = rospy.Publisher(under + "set_speed_ratio", Float64, latch=True, queue_size=1)
        self._timeout = rospy.Publisher(
            under + "joint_command_timeout", Float64, latch=True, queue_size=1
        )
        self._endpoint = _Latest(under + "endpoint_state", msg.EndpointState, 1)

    def endpoint_effort(self):
        force = self._endpoint.message.wrench.force
        return {"force": (force.x, force.y, force.z)}

    def set_command_timeout(self, timeout):
        self._timeout.publish(timeout)

    def set_joint_position_speed(self, speed):
        self._speed.publish(speed)

    def set_joint_positions(self, positions, raw=False):
        self._commands.publish(4 if raw else 1, list(positions.values()), list(positions))


class Gripper:
    def __init__(self, side):
        under = f"robot/end_effector/{side}_gripper/"
        self._commands = rospy.Publisher(under + "command", msg.EndEffectorCommand, queue_size=10)
        self._state = _Latest(under + "state", msg.EndEffectorState, 5)
        self._properties = _Latest(under + "properties", msg.EndEffectorProperties, 5)

    def type(self):
        return "electric" if self._properties.message.ui_type == 2 else "custom"

    def position(self):
        return self._state.message.position

    def calibrated(self):
        return self._state.message.calibrated == 1

    def moving(self):
        return self._state.message.moving == 1

    def gripping(self):
        return self._state.message.gripping == 1

    def error(self):
        return self._state.message.error == 1

    def set_parameters(self, parameters=None, defaults=False):
        self._commands.publish(command="configure", args=json.dumps(parameters))

    def calibrate(self, block=True, timeout=5.0):
        _wait(self.calibrated, timeout, "it", lambda: self._commands.publish(command="calibrate"))

    def command_position(self, position, block=False, timeout=5.0):
        if not self.calibrated():
            return False  # With no more than a warning.
        self._commands.publish(command="go", args=json.dumps({"position": position}))
        return True


class DigitalIO:
    def __init__(self, name):
        self._latest = _Latest(f"/robot/digital_io/{name}/state", msg.DigitalIOState, 2)

    @property
    def state(self):
        return self._latest.message.state == 1


class RobotEnable:
    def __init__(self, versioned=False):
        self._latest = _Latest("robot/state", msg.AssemblyState, 2)

    def state(self):
        return self._latest.message

    def enable(self):
        """A stopped robot is reset first."""
        reset = rospy.Publisher("robot/set_super_reset", Empty, queue_size=10)
        _wait(lambda: not self.state().stopped, 3, "a reset", reset.publish)
        switch = rospy.Publisher("robot/set_super_enable", Bool, queue_size=10)
        _wait(lambda: self.state().enabled, 2, "it enabled", lambda: switch.publish(True))
