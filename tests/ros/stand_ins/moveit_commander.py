"""Stands in for MoveIt's Python client, with the call signatures of $STAND_IN_MOVEIT's version.

As in early Noetic, scene updates are never acknowledged: the first are lost, and the rest are late.
"""

import json
import os

import rospy
from moveit_msgs.msg import JsonService, RobotTrajectory
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectoryPoint


def roscpp_initialize(arguments):
    print("[ INFO] roscpp logs to standard output", flush=True)


def _call(**request):
    return json.loads(rospy.ServiceProxy("/move_group", JsonService)(json.dumps(request)).data)


def _plain(pose):
    place, turn = pose.position, pose.orientation
    return [[place.x, place.y, place.z], [turn.x, turn.y, turn.z, turn.w]]


class RobotCommander:
    def get_link_names(self):
        parts = ("{}_wrist", "{}_hand", "{}_gripper_base", "{0[0]}_gripper_l_finger")
        return ["torso"] + [part.format(arm) for arm in ("left", "right") for part in parts]


class PlanningSceneInterface:
    def __init__(self):
        self._updates = None

    def _publish(self, **update):
        self._updates = self._updates or rospy.Publisher(
            "/collision_object", String, queue_size=999
        )
        self._updates.publish(json.dumps(update))

    def add_box(self, name, pose, size=(1, 1, 1)):
        assert pose.header.frame_id == "base"
        self._publish(op="add", name=name, pose=_plain(pose.pose), size=size)

    def attach_box(self, link, name, pose=None, size=(1, 1, 1), touch_links=None):
        assert pose.header.frame_id == link and link.endswith("_hand")
        touches = any("finger" in each for each in touch_links or ())
        self._publish(op="attach", name=name, pose=_plain(pose.pose), size=size, touches=touches)

    def remove_world_object(self, name=None):
        self._publish(op="remove", name=name)

    def remove_attached_object(self, link=None, name=None):
        self._publish(op="detach", name=name)

    def get_known_object_names(self):
        return _call(op="names")["world"]

    def get_attached_objects(self):
        return dict.fromkeys(_call(op="names")["attached"])


class MoveGroupCommander:
    def __init__(self, name):
        try:
            rospy.wait_for_service("/move_group", 2)
        except rospy.ROSException as error:
            raise RuntimeError("Unable to connect to move_group action server") from error
        self._arm, self._frame = name.split("_")[0], "world"
        self._link = f"{self._arm}_gripper"
        older = os.environ.get("STAND_IN_MOVEIT") == "1.1.14"
        self.compute_cartesian_path = self._older_line if older else self._line

    def set_pose_reference_frame(self, frame):
        self._frame = frame

    def set_end_effector_link(self, link):
        self._link = link

    def set_planning_time(self, seconds):
        self._seconds = seconds

    def set_start_state(self, state):
        joints = dict(zip(state.joint_state.name, state.joint_state.position))
        self._start = {"arm": self._arm, "start": joints, "keep_attached": state.is_diff}

    def set_joint_value_target(self, joints):
        self._goal = joints

    def plan(self):
        answer = _call(op="plan", goal=self._goal, **self._start)
        return bool(answer["path"]), _trajectory(answer), 0.1, None

    def _older_line(self, waypoints, eef_step, jump_threshold, avoid_collisions=True):
        return self._line(waypoints, eef_step, avoid_collisions)

    def _line(self, waypoints, eef_step, avoid_collisions=True):
        assert self._link == f"{self._arm}_hand"
        if self._frame != self._link:  # MoveIt would look for a TF to `world`, and find none.
            return RobotTrajectory(), -1.0
        line = {"hand": _plain(waypoints[-1]), "step": eef_step, "avoid": bool(avoid_collisions)}
        answer = _call(op="line", **line, **self._start)
        return _trajectory(answer), answer["fraction"]


def _trajectory(answer):
    trajectory = RobotTrajectory()
    trajectory.joint_trajectory.joint_names = answer["names"]
    trajectory.joint_trajectory.points = [JointTrajectoryPoint(positions=p) for p in answer["path"]]
    return trajectory
