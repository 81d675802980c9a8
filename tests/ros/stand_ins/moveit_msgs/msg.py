from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory


class JsonService:
    """The two halves of the MoveIt stand-in talk through this."""

    _type, _md5sum = "stand_ins/Json", "0" * 32
    _request_class = _response_class = String


class RobotState:
    def __init__(self):
        self.joint_state, self.is_diff = JointState(), False


class RobotTrajectory:
    def __init__(self):
        self.joint_trajectory = JointTrajectory()
