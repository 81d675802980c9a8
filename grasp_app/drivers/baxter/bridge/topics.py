"""Publishes the estimates for other nodes and RViz, as DOPE's topics, TF and markers."""

from __future__ import annotations

from typing import Any

import rospy
from geometry_msgs.msg import Point, PoseStamped, Quaternion, TransformStamped, Vector3
from std_msgs.msg import ColorRGBA, String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

CAMERA_FRAME = "waist_camera_optical_frame"


def stamped_pose(frame: str, pose: dict[str, Any], time: float = 0) -> Any:
    message = PoseStamped()
    message.header.frame_id, message.header.stamp = frame, rospy.Time.from_sec(time)
    message.pose.position = Point(*pose["position"])
    message.pose.orientation = Quaternion(*pose["quaternion_xyzw"])
    return message


class Topics:
    def __init__(self) -> None:
        self._publishers: dict[str, Any] = {}

    def publish(self, time: float, camera: dict[str, Any], objects: list[dict[str, Any]]) -> None:
        """Publishes poses as DOPE does: in the camera's frame, stamped with the picture's time."""
        self._send(
            "/tf_static", TFMessage([_transform(stamped_pose("base", camera), CAMERA_FRAME)])
        )
        markers, transforms, names = [Marker(action=Marker.DELETEALL)], [], []
        for thing in objects:
            name, pose = thing["name"], stamped_pose(CAMERA_FRAME, thing, time)
            names.append(name)
            self._send(f"/dope/pose_{name}", pose, latch=False)
            self._send(
                f"/dope/dimension_{name}", String(str(tuple(100 * s for s in thing["size"])))
            )
            transforms.append(_transform(pose, f"{name}_{names.count(name)}"))
            middle = stamped_pose(CAMERA_FRAME, thing["box"]).pose
            common = {"header": pose.header, "pose": middle, "id": len(names)}
            box = Marker(ns="bboxes", type=Marker.CUBE, scale=Vector3(*thing["size"]), **common)
            text = Marker(ns="texts", type=Marker.TEXT_VIEW_FACING, text=name, **common)
            box.color, text.color = ColorRGBA(0.1, 0.8, 0.4, 0.5), ColorRGBA(1, 1, 1, 1)
            text.scale.z = 0.03
            markers += [box, text]
        self._send("/tf", TFMessage(transforms), latch=False)
        self._send("/dope/markers", MarkerArray(markers))

    def _send(self, topic: str, message: Any, latch: bool = True) -> None:
        if topic not in self._publishers:
            self._publishers[topic] = rospy.Publisher(
                topic, type(message), queue_size=10, latch=latch
            )
        self._publishers[topic].publish(message)


def _transform(pose: Any, child: str) -> Any:
    message = TransformStamped(header=pose.header, child_frame_id=child)
    place = pose.pose.position
    message.transform.translation = Vector3(place.x, place.y, place.z)
    message.transform.rotation = pose.pose.orientation
    return message
