"""Answers the application, in the protocol of `grasp_app/drivers/worker.py`."""

from __future__ import annotations

import json
import os
import sys
import threading
from typing import Any

from . import PROTOCOL, RefusalError

_REQUESTS = {
    "robot": ("check_clocks", "check_state", "check_grippers", "calibrate_grippers", "enable"),
    "master": ("mounts",),
    "cameras": ("check_cameras", "picture"),
    "moveit": ("check_moveit", "plan", "line"),
}


class Server:
    def __init__(self) -> None:
        self._out, self._writing = os.fdopen(os.dup(1), "w"), threading.Lock()
        os.dup2(2, 1)  # ROS and MoveIt log to standard output.
        self._parts: dict[str, Any] = {}

    def say(self, message: dict[str, Any]) -> None:
        line = json.dumps(message) + "\n"
        with self._writing:
            self._out.write(line)
            self._out.flush()

    def connect(self, protocol: int, master: str, settings: dict[str, Any]) -> str | None:
        """Gives the robot's serial number, if it tells it."""
        if protocol != PROTOCOL:
            raise RefusalError("The bridge is from another release. Run `setup --bridge` again.")
        os.environ["ROS_MASTER_URI"] = master
        os.environ.pop("ROS_NAMESPACE", None)  # Some of the SDK's topics are relative.
        try:
            from . import cameras, master_link, moveit, robot, topics
        except (ImportError, SyntaxError) as error:
            raise RefusalError(
                f"The bridge's Python cannot import ROS or Baxter's SDK ({error}). Source the ROS "
                "workspace first, with a Python 3 baxter_interface in it; see docs/baxter.md."
            ) from error
        link = master_link.MasterLink(master)
        self._parts = {
            "master": link,
            "robot": robot.Robot(link, settings, self.say),
            "cameras": cameras.Cameras(settings),
            "moveit": moveit.MoveIt(),
            "topics": topics.Topics(),
        }
        return link.serial()

    def run(self) -> None:
        try:
            for line in sys.stdin:
                request = json.loads(line)
                op = request.pop("op")
                if "id" in request:  # Slow, perhaps, and the setpoints must not wait for it.
                    threading.Thread(target=self._answer, args=(op, request), daemon=True).start()
                elif op in ("beat", "move", "grip"):
                    getattr(self._parts["robot"], op)(**request)
                else:
                    self._parts["topics"].publish(**request)
        finally:
            if self._parts:
                self._parts["robot"].leave()
                self._parts["topics"].leave()

    def _answer(self, op: str, request: dict[str, Any]) -> None:
        answer = {"id": request.pop("id")}
        try:
            owner = next((self._parts[p] for p, ops in _REQUESTS.items() if op in ops), self)
            answer["result"] = getattr(owner, op)(**request)
        except RefusalError as error:
            answer["error"] = str(error)
        except Exception as error:  # The SDK and MoveIt raise all kinds, and an answer is owed.
            answer["error"] = f"The bridge failed in '{op}': {error!r}"
        self.say(answer)


def serve() -> None:
    Server().run()
    os._exit(0)  # rospy's own shutdown waits for a master that may be gone.
