"""Gives each camera's newest picture. A topic is subscribed to only while pictures are wanted."""

from __future__ import annotations

import base64
import threading
import time
from collections import deque
from typing import Any

import rospy
from baxter_core_msgs.msg import CameraControl, CameraSettings
from baxter_core_msgs.srv import ListCameras, OpenCamera
from sensor_msgs.msg import CameraInfo, Image

from . import ARMS, RefusalError

_WRIST_MODE = (640, 400, 20)  # Width, height and pictures a second.
_WRIST_WINDOW = (320, 200)  # px. The mode is a window of a 1280x800 sensor, and this centres it.
_AUTOMATIC = -1  # As a control's value.
_IDLE_TIME = 0.5  # s without a request, after which a topic is dropped to spare the network.
_TIMEOUT = 10.0  # s to wait for a first message, since a camera may still be starting.
_KEPT = 8  # Pictures of a topic, among which colour and depth are paired.
_SAME_MOMENT = 0.02  # s between colour and depth. Unsynchronised streams at 30 Hz are within it.
# Bytes. With less than a whole picture, rospy queues old ones whatever `queue_size` is.
_BUFFER = 2**26


class _Feed:
    def __init__(self, topic: str) -> None:
        self.topic, self._arrived = topic, threading.Condition()
        self._subscriber: Any = None
        self._recent: deque[Any] = deque(maxlen=_KEPT)
        self._wanted_at = 0.0

    def recent(self) -> list[Any]:
        """Gives the last few pictures, with the newest first."""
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
            if not self._arrived.wait_for(lambda: self._recent, _TIMEOUT):
                raise RefusalError(f"No picture arrives on {self.topic}. Start its camera.")
            return list(self._recent)

    def encoded(self, image: Any) -> dict[str, Any]:
        about = {
            key: getattr(image, key) for key in ("width", "height", "encoding", "is_bigendian")
        }
        data = base64.b64encode(image.data).decode()
        return {**about, "topic": self.topic, "time": _stamp(image), "data": data}

    def _on_image(self, image: Any) -> None:
        with self._arrived:
            if self._recent and rospy.get_time() - self._wanted_at > _IDLE_TIME:
                self._subscriber.unregister()
                self._subscriber = None
                self._recent.clear()
            elif self._subscriber is not None:
                self._recent.appendleft(image)
                self._arrived.notify_all()


class Cameras:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._feeds = {arm: _Feed(f"/cameras/{arm}_hand_camera/image") for arm in ARMS}
        self._feeds["waist"] = _Feed(settings["waist_camera"])
        self._depth = _Feed(settings["waist_depth"])

    def check_cameras(self, described: list[str]) -> dict[str, Any]:
        """Opens the wrist cameras, and then gives the `camera_info` of those named."""
        powered = rospy.ServiceProxy("/cameras/list", ListCameras)().cameras
        for arm in ARMS:
            if f"{arm}_hand_camera" not in powered or self._open(f"{arm}_hand_camera").err:
                raise RefusalError(
                    f"The {arm} wrist camera has no power: Baxter runs two cameras of its three. "
                    "Run `rosrun baxter_tools camera_control.py -c head_camera`, and wait 5 s."
                )
        return {name: _info(self._feeds[name].topic) for name in described}

    def picture(self, name: str, with_depth: bool) -> list[dict[str, Any] | None]:
        """Gives a colour picture, and its depth map or None."""
        feed = self._feeds[name]
        if not with_depth:
            return [feed.encoded(feed.recent()[0]), None]
        colour, depth = self._newest_pair(feed)
        if _view(colour) != _view(depth):
            raise RefusalError(
                f"{self._depth.topic} is not aligned to the colour: it is {_view(depth)}, and not "
                f"{_view(colour)}. Use a topic such as aligned_depth_to_color/image_raw."
            )
        return [feed.encoded(colour), self._depth.encoded(depth)]

    def _newest_pair(self, feed: _Feed) -> tuple[Any, Any]:
        deadline = time.monotonic() + _TIMEOUT
        while time.monotonic() < deadline:
            colours, depths = feed.recent(), self._depth.recent()
            for colour in colours:
                for depth in depths:
                    if abs(_stamp(colour) - _stamp(depth)) < _SAME_MOMENT:
                        return colour, depth
            time.sleep(0.01)
        raise RefusalError(
            f"{self._depth.topic} has no depth map from the moment of any picture on {feed.topic}. "
            "Restart the camera's driver."
        )

    def _open(self, camera: str) -> Any:
        """Sets all of the controls in one call. The SDK would restart the camera for each."""
        exposure, gain = self._settings["wrist_exposure"], self._settings["wrist_gain"]
        values = {
            "EXPOSURE": _AUTOMATIC if exposure is None else exposure,
            "GAIN": _AUTOMATIC if gain is None else gain,
            "WINDOW_X": _WRIST_WINDOW[0],
            "WINDOW_Y": _WRIST_WINDOW[1],
            **dict.fromkeys(("FLIP", "MIRROR", "RESOLUTION_HALF"), 0),
        }
        controls = [
            CameraControl(getattr(CameraControl, f"CAMERA_CONTROL_{name}"), value)
            for name, value in values.items()
        ]
        settings = CameraSettings(*_WRIST_MODE, controls)
        return rospy.ServiceProxy("/cameras/open", OpenCamera)(camera, settings)


def _stamp(image: Any) -> float:
    return float(image.header.stamp.to_sec())


def _view(image: Any) -> str:
    return f"{image.width}x{image.height} in the frame '{image.header.frame_id.lstrip('/')}'"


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
