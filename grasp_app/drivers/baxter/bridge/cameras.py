"""Gives each camera's newest picture. A topic is subscribed to only while pictures are wanted."""

from __future__ import annotations

import base64
import threading
import time
from typing import Any

import baxter_interface
import rospy
from sensor_msgs.msg import CameraInfo, Image

from . import ARMS, RefusalError

_WRIST_MODE = (640, 400)  # px: the resolution that the wrist cameras are set to.
_IDLE_TIME = 0.5  # s without a request, after which a topic is dropped to spare the network.
_TIMEOUT = 10.0  # s to wait for a first message, since a camera may still be starting.
# Bytes. With less than a whole picture, rospy queues old ones whatever `queue_size` is.
_BUFFER = 2**26


class _Feed:
    def __init__(self, topic: str) -> None:
        self.topic, self._arrived = topic, threading.Condition()
        self._subscriber: Any = None
        self._newest: Any = None
        self._wanted_at = 0.0

    def newest(self) -> Any:
        with self._arrived:
            self._wanted_at = rospy.get_time()
            if self._subscriber is None:
                self._subscriber = rospy.Subscriber(
                    self.topic,
                    Image,
                    self._on_image,
                    queue_size=1,
                    buff_size=_BUFFER,
                    tcp_nodelay=True,
                )
            if not self._arrived.wait_for(lambda: self._newest is not None, _TIMEOUT):
                raise RefusalError(f"No picture arrives on {self.topic}. Start its camera.")
            return self._newest

    def _on_image(self, image: Any) -> None:
        with self._arrived:
            if self._newest is not None and rospy.get_time() - self._wanted_at > _IDLE_TIME:
                self._subscriber.unregister()
                self._subscriber = self._newest = None
            elif self._subscriber is not None:
                self._newest = image
                self._arrived.notify_all()


class Cameras:
    def __init__(self, waist_topic: str | None) -> None:
        self._feeds = {arm: _Feed(f"/cameras/{arm}_hand_camera/image") for arm in ARMS}
        if waist_topic:
            self._feeds["waist"] = _Feed(waist_topic)

    def check_cameras(self, described: list[str]) -> dict[str, Any]:
        """Opens the wrist cameras, and then gives the `camera_info` of those named."""
        for arm in ARMS:
            try:
                baxter_interface.CameraController(f"{arm}_hand_camera").resolution = _WRIST_MODE
            except (AttributeError, OSError) as error:
                raise RefusalError(
                    f"The {arm} wrist camera has no power: Baxter runs two cameras of its three. "
                    "Run `rosrun baxter_tools camera_control.py -c head_camera`, and wait 5 s."
                ) from error
        return {name: _info(self._feeds[name].topic) for name in described}

    def picture(self, name: str) -> dict[str, Any]:
        image = self._feeds[name].newest()
        about = {key: getattr(image, key) for key in ("width", "height", "encoding")}
        data = base64.b64encode(image.data).decode()
        return {**about, "time": image.header.stamp.to_sec(), "data": data}


def _info(image_topic: str) -> dict[str, Any]:
    topic = image_topic.rsplit("/", 1)[0] + "/camera_info"
    heard: list[Any] = []
    listener = rospy.Subscriber(topic, CameraInfo, heard.append)
    deadline = time.monotonic() + _TIMEOUT
    while not heard and time.monotonic() < deadline:
        time.sleep(0.01)
    listener.unregister()
    if not heard:
        raise RefusalError(
            f"Nothing arrives on {topic}. Start that camera; or, for the waist, give "
            "`baxter.waist_intrinsics`."
        )
    info = heard[-1]
    about = {key: getattr(info, key) for key in ("width", "height", "distortion_model")}
    numbers = {key: list(getattr(info, key)) for key in ("K", "D", "P")}
    return {**about, **numbers, "window": [info.roi.x_offset, info.roi.y_offset]}
