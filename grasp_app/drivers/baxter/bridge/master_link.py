"""Joins the ROS master, and keeps asking whether it is still there."""

from __future__ import annotations

import socket
import threading
from contextlib import suppress
from http.client import HTTPException
from urllib.parse import urlsplit
from xmlrpc.client import ServerProxy

import rospy

from . import RefusalError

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

    def _ping(self, master: ServerProxy) -> None:
        """Pings the master for ever. Topics outlive it, so nothing else would notice its loss."""
        while True:
            with suppress(OSError, HTTPException):
                master.getPid(rospy.get_name())
                self.answered_at = rospy.get_time()
            rospy.sleep(_PING_PERIOD)
