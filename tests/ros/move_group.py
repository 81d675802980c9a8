"""The planning side of the MoveIt stand-in. Like MoveIt it keeps no margin, fills its paths with
waypoints, and gives a partial line without complaint."""

import json
import threading

import numpy as np
import rospy
from moveit_msgs.msg import JsonService
from std_msgs.msg import String

from grasp_app.boxes import Box
from grasp_app.drivers.baxter.bridge import JOINTS
from grasp_app.errors import TaskError
from grasp_app.geometry import Pose
from grasp_app.motion.planner import BuiltInPlanner
from grasp_app.motion.planning_scene import PlanningScene, densified
from grasp_app.robot.model import robot_model


class MoveGroup:
    def __init__(self, settings, count_plan):
        self._arms = robot_model(settings.robot).arms
        self._motion = settings.motion.model_copy(update={"arm_margin": 0.0, "hand_margin": 0.0})
        self._world, self._attached, self._late = {}, {}, []
        self._count_plan = count_plan
        rospy.Subscriber("/collision_object", String, self._hear)
        rospy.Service("/move_group", JsonService, self._serve)

    def _hear(self, message):
        self._late.append(json.loads(message.data))
        if len(self._late) == 1:
            threading.Timer(0.05, self._apply).start()

    def _apply(self):
        updates, self._late = self._late, []
        for update in updates:
            op, name = update["op"], update["name"]
            if op == "remove":
                self._world.pop(name, None)
            elif op == "detach" and name in self._attached:
                self._world[name] = self._attached.pop(name)
            elif op != "detach":
                (self._world if op == "add" else self._attached)[name] = update

    def _serve(self, message):
        request = json.loads(message.data)
        if request["op"] == "names":
            return json.dumps({"world": list(self._world), "attached": list(self._attached)})
        self._count_plan()
        arm = self._arms[request["arm"]]
        names = [f"{arm.name}_{joint}" for joint in JOINTS]
        start = np.array([request["start"][name] for name in names])
        held = next(iter(self._attached.values()), None) if request["keep_attached"] else None
        box = held and _box(held).moved(arm.gripper.hand_from_tool.inverse())
        scene = PlanningScene(arm, self._motion, list(map(_box, self._world.values())), held=box)
        path, fraction = [], 0.0
        if scene.is_free(start) and (not held or held["touches"]):
            if request["op"] == "line":
                path, fraction = _line(scene, start, request)
            else:
                path = _plan(scene, start, np.array([request["goal"][name] for name in names]))
        rows = [row.tolist()[::-1] for row in path]
        return json.dumps({"names": names[::-1], "path": rows, "fraction": fraction})


def _box(update):
    return Box(update["name"], Pose.from_quaternion(*update["pose"]), np.array(update["size"]))


def _plan(scene, start, goal):
    try:
        return densified(BuiltInPlanner().plan(scene, start, goal), 0.1)
    except TaskError:
        return []


def _line(scene, start, request):
    kinematics, path = scene.arm.kinematics, [start]
    origin = kinematics.forward(start)
    hand = scene.arm.hand_pose(start) @ Pose.from_quaternion(*request["hand"])
    step = origin.step_to(hand @ scene.arm.gripper.hand_from_tool)
    count = int(np.linalg.norm(step.reshape(2, 3), axis=1) @ [1, 0.3] / request["step"]) + 1
    for done in range(count):
        joints = kinematics.inverse(origin.nudged(step * (done + 1) / count), path[-1])
        if joints is None or (request["avoid"] and not scene.is_free(joints)):
            return path, done / count
        path.append(joints)
    return path, 1.0
