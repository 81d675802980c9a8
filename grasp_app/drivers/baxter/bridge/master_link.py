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

_CONNECT_TIME, _ASK_EVERY = 3.0, 0.03


class MasterLink:
    def __init__(self, uri: str) -> None:
        address = urlsplit(uri)
        try:  # rospy would wait for ever.
            socket.create_connection((address.hostname, address.port or 80), _CONNECT_TIME).close()
        except OSError as error:
            raise RefusalError(
                f"No ROS master answers at {uri} ({error}). Switch the robot on, check the cable, "
                "and check `baxter.master`."
            ) from error
        rospy.init_node("grasp_app", anonymous=True, disable_signals=True, disable_rosout=True)
        self.answered_at: float = rospy.get_time()
        threading.Thread(target=self._ask, args=(ServerProxy(uri),), daemon=True).start()

    def serial(self) -> str | None:
        serial = rospy.get_param("/manifest/robot_serial", None)
        return None if serial is None else str(serial)

    def _ask(self, master: ServerProxy) -> None:
        """Topics outlive their master, so nothing else would notice."""
        while True:
            with suppress(OSError, HTTPException):
                master.getPid(rospy.get_name())
                self.answered_at = rospy.get_time()
            rospy.sleep(_ASK_EVERY)
