"""Publishes the estimates for other nodes and RViz, as DOPE's topics, TF and markers."""

from __future__ import annotations

import time
from typing import Any

import rospy
from geometry_msgs.msg import Point, PoseStamped, Quaternion, TransformStamped, Vector3
from std_msgs.msg import ColorRGBA, String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

CAMERA_FRAME = "waist_camera_optical_frame"
_CONNECTING_TIME = 3.0  # s that a waiting subscriber may take to connect to a new topic.
_LINGER = 1.5  # s that the bridge waits for that before it ends.


def stamped_pose(frame: str, pose: dict[str, Any], time: float = 0) -> Any:
    message = PoseStamped()
    message.header.frame_id, message.header.stamp = frame, rospy.Time.from_sec(time)
    message.pose.position = Point(*pose["position"])
    message.pose.orientation = Quaternion(*pose["quaternion_xyzw"])
    return message


class _Topic(rospy.SubscribeListener):  # type: ignore[misc]
    """A subscriber connects only after a topic's first message has been sent. So it is sent those
    of the latest look when it does, unless they are stale."""

    def __init__(self, name: str, kind: Any, latch: bool) -> None:
        self._latest: tuple[float, list[Any]] = 0.0, []
        self._publisher = rospy.Publisher(
            name, kind, None if latch else self, latch=latch, queue_size=100
        )

    def send(self, messages: list[Any]) -> None:
        self._latest = time.monotonic(), messages
        for message in messages:
            self._publisher.publish(message)

    def peer_subscribe(self, name: str, to_all: Any, to_peer: Any) -> None:
        sent_at, messages = self._latest
        for message in messages if time.monotonic() - sent_at < _CONNECTING_TIME else ():
            to_peer(message)


class Topics:
    def __init__(self) -> None:
        self._topics: dict[str, _Topic] = {}
        self._advertised_at = -_LINGER

    def leave(self) -> None:
        """Lets subscribers connect to a topic that is only a moment old."""
        time.sleep(max(self._advertised_at + _LINGER - time.monotonic(), 0))

    def publish(self, time: float, camera: dict[str, Any], objects: list[dict[str, Any]]) -> None:
        """Publishes poses as DOPE does: in the camera's frame, stamped with the picture's time."""
        mount = _transform(stamped_pose("base", camera), CAMERA_FRAME)
        self._send("/tf_static", [TFMessage([mount])])
        markers, transforms = [Marker(action=Marker.DELETEALL)], []
        poses: dict[str, list[Any]] = {}
        for thing in objects:
            name, pose = thing["name"], stamped_pose(CAMERA_FRAME, thing, time)
            poses.setdefault(name, []).append(pose)
            centimetres = tuple(100 * side for side in thing["size"])
            self._send(f"/dope/dimension_{name}", [String(str(centimetres))])
            transforms.append(_transform(pose, f"{name}_{len(poses[name])}"))
            middle = stamped_pose(CAMERA_FRAME, thing["box"]).pose
            common = {"header": pose.header, "pose": middle, "id": len(transforms)}
            box = Marker(ns="bboxes", type=Marker.CUBE, scale=Vector3(*thing["size"]), **common)
            text = Marker(ns="texts", type=Marker.TEXT_VIEW_FACING, text=name, **common)
            box.color, text.color = ColorRGBA(0.1, 0.8, 0.4, 0.5), ColorRGBA(1, 1, 1, 1)
            text.scale.z = 0.03
            markers += [box, text]
        for name, instances in poses.items():
            self._send(f"/dope/pose_{name}", instances, latch=False)
        self._send("/tf", [TFMessage(transforms)], latch=False)
        self._send("/dope/markers", [MarkerArray(markers)])

    def _send(self, topic: str, messages: list[Any], latch: bool = True) -> None:
        if topic not in self._topics:
            self._topics[topic] = _Topic(topic, type(messages[0]), latch)
            self._advertised_at = time.monotonic()
        self._topics[topic].send(messages)


def _transform(pose: Any, child: str) -> Any:
    message = TransformStamped(header=pose.header, child_frame_id=child)
    place = pose.pose.position
    message.transform.translation = Vector3(place.x, place.y, place.z)
    message.transform.rotation = pose.pose.orientation
    return message
