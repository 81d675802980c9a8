"""Moves an arm near a person."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Pose, Z, unit
from grasp_app.grasping.from_hand import waiting_pose
from grasp_app.motion.servo import Servo
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Grasp
from grasp_app.robot.model import ArmModel
from tasks.skills import lines
from tasks.skills.watch import Watcher
from tasks.station import Station

T = TypeVar("T")

MOVED = 0.04
"""An offered object that wanders by more than this many metres counts as withdrawn."""
_ON_COURSE = 0.006  # m beside the line of approach, within which the hand may advance.
_ARRIVED = 0.003  # m from the grasp, which is less than the fingers' clearance.
_BLOCKED_TIME = 1.5  # s for which the gate may refuse every step before it gives up.
_LEAD = 0.02  # m along the approach, by which the hand aims ahead.
_LAST_STRETCH = 0.04
"""Over the last so many metres, the object is taken to keep its distance from the camera. With the
person's hand on one end and the robot's over the other, a picture hardly tells it."""
_BUMP = 8.0  # N. This is less than on the table, since a person feels it.


def ask_operator(station: Station, question: str) -> None:
    """Once they agree, every motion is gentle, since the person may wait within an arm's reach."""
    if not station.operator_agrees(question):
        raise TaskError(Reason.STOPPED, "The operator did not allow the robot near a person.")
    station.world.someone_stands_by()


def wait_for(station: Station, condition: Callable[[], T | None], failure: TaskError) -> T:
    """Waits for a function to give something true, for `tasks.handoff.patience` seconds at most."""

    def guarded() -> T | None:
        station.executor.guard.wait_until_clear()
        return condition()

    return station.wait_for(guarded, station.settings.tasks.handoff.patience, failure)


def is_alone(station: Station, watcher: Watcher) -> bool:
    """Says whether the person has left. The shadow of the robot or of its load can pass for one, so
    a patch that keeps still is no person, unless it is recognised as a hand."""
    return watcher.is_alone or (watcher.sees_only_a_shadow and not station.sees_person())


def wait_until_alone(station: Station, watcher: Watcher) -> None:
    stays = TaskError(Reason.TIMEOUT, "The person stays over the table.")
    wait_for(station, lambda: is_alone(station, watcher), stays)


def is_in_the_way(station: Station, arm: ArmModel) -> bool:
    """Says whether any part of the person may have come up to the arm."""
    parts = station.controller.boxes(arm)
    return any(part.gap_to(box) < 0 for box in station.world.people for part in parts)


def close_in(
    station: Station, watcher: Watcher, arm: ArmModel, grasp: Grasp, offered: Estimate, bias: Pose
) -> Pose:
    """Servos onto the grasp, advancing only while on course. Gives the object's pose on arrival.

    `bias` corrects the waist camera's poses.
    """
    executor = station.executor
    # After a sharp turn, a compliant arm would overshoot the speed that is allowed here.
    servo = Servo(executor, arm, station.settings.motion.joint_acceleration)
    resting, moved_at = executor.force(arm.name), station.now()
    scene, eye = station.scene(arm), station.base_from_camera.position
    distance, short = 0.0, -np.inf
    try:
        while True:
            pose = bias @ watcher.predict()[0]
            if short < -_LAST_STRETCH:
                distance = float(np.linalg.norm(pose.position - eye))
            pose = Pose(pose.rotation, eye + distance * unit(pose.position - eye))
            if pose.distance_to(offered.pose) > MOVED:
                raise TaskError(Reason.TARGET_LOST, f"The {offered.name} was taken away.")
            if np.linalg.norm(executor.force(arm.name) - resting) > _BUMP:
                raise TaskError(Reason.GRASP_MISSED, f"A finger bumped the {offered.name}.")
            goal = pose @ grasp.object_from_tool
            *aside, short = (goal.inverse() @ servo.tool).position
            if np.linalg.norm([*aside, short]) < _ARRIVED:
                return pose
            on_course = np.hypot(*aside) < _ON_COURSE and goal.angle_to(servo.tool) < np.radians(4)
            servo.towards(scene, goal @ Pose.at(Z * min(short + _LEAD * on_course, 0)))
            moved_at = moved_at if servo.objection else station.now()
            if station.now() - moved_at > _BLOCKED_TIME:
                raise TaskError(Reason.NO_PLAN, f"The hand cannot close in: {servo.objection}.")
    finally:
        servo.stop(scene)


def back_off(station: Station, arm: ArmModel, grasp: Grasp) -> None:
    """Takes the hand straight back the way it came, as far as that is free."""
    tool = arm.kinematics.forward(station.controller.joints(arm))
    lines.back_off(station, station.scene(arm), waiting_pose(tool, grasp), np.inf)
