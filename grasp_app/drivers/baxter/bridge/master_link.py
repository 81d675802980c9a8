"""Joins the ROS master, and keeps asking whether it is still there."""

from __future__ import annotations

import socket
import threading
from contextlib import suppress
from http.client import HTTPException
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xmlrpc.client import ServerProxy

import rospy

from . import ARMS, RefusalError

_CONNECT_TIMEOUT = 3.0  # s: ample on a local network.
_PING_PERIOD = 0.03  # s. Several pings fit in the silence that stops the arms; see robot.py.


class MasterLink:
    def __init__(self, uri: str) -> None:
        address = urlsplit(uri)
        try:  # rospy would wait for ever.
            socket.create_connection(
                (address.hostname, address.port or 80), _CONNECT_TIMEOUT
            ).close()
        except OSError as error:
            raise RefusalError(
                f"No ROS master answers at {uri} ({error}). Switch the robot on, check the cable, "
                "and check `baxter.master`."
            ) from error
        rospy.init_node("grasp_app", anonymous=True, disable_signals=True, disable_rosout=True)
        self.answered_at: float = rospy.get_time()
        threading.Thread(target=self._ping, args=(ServerProxy(uri),), daemon=True).start()

    def serial(self) -> str | None:
        serial = rospy.get_param("/manifest/robot_serial", None)
        return None if serial is None else str(serial)

    def mounts(self) -> dict[str, list[list[float]]]:
        """Gives the xyz and rpy of each arm's mount, from the robot's own URDF."""
        urdf = ElementTree.fromstring(rospy.get_param("/robot_description", "<robot/>"))
        mounts = {}
        for joint in (f"{arm}_torso_arm_mount" for arm in ARMS):
            if (origin := urdf.find(f"joint[@name='{joint}']/origin")) is None:
                raise RefusalError(f"/robot_description lacks {joint}. Restart the robot.")
            mounts[joint] = [
                list(map(float, origin.get(k, "0 0 0").split())) for k in ("xyz", "rpy")
            ]
        return mounts

    def _ping(self, master: ServerProxy) -> None:
        """Pings the master for ever. Topics outlive it, so nothing else would notice its loss."""
        while True:
            with suppress(OSError, HTTPException):
                master.getPid(rospy.get_name())
                self.answered_at = rospy.get_time()
            rospy.sleep(_PING_PERIOD)
