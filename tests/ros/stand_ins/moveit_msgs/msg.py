from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory


class RobotState:
    def __init__(self):
        self.joint_state, self.is_diff = JointState(), False


class RobotTrajectory:
    def __init__(self):
        self.joint_trajectory = JointTrajectory()
