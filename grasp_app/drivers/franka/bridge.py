"""The process that talks to a Franka, in the protocol of `grasp_app/drivers/bridged.py`.

One thread does all that concerns the arm: libfranka gives real-time priority to the thread that
connects, and franky's 1 kHz loop inherits it from the thread that starts a motion.
"""

import json
import os
import queue
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.drivers.franka import PROTOCOL
from grasp_app.errors import InputError, Reason
from grasp_app.geometry import Array
from grasp_app.robot.interfaces import TICK

try:
    import franky

    from grasp_app.drivers.franka.arm import Arm
    from grasp_app.drivers.franka.hand import Hand
except ImportError as error:
    sys.exit(f"{error}. Install the 'franka' extra: in a checkout, `pip install '.[franka]'`.")

_HEARTBEAT = 0.15  # s of silence from the application, during a motion, that stops the arm.
_CYCLE = 0.001  # s between the robot's own states.
_BRAKING_TIME = 1.0  # s that the arm is given to stop, before the connection is dropped.
_MODES = {
    franky.RobotMode.UserStopped: "The robot's stop button is down. Release it.",
    franky.RobotMode.Guiding: "Someone is guiding the robot. Let go of its buttons.",
    franky.RobotMode.Other: "The robot is not ready. In Desk, unlock its joints and activate FCI.",
}
_FRANKA_ERRORS = (
    franky.CommandException, franky.ControlException, franky.InvalidOperationException,
    franky.ModelException, franky.NetworkException, franky.ProtocolException, RuntimeError,
)  # fmt: skip
_NO_HAND = {"opening": 1.0, "gripping": False, "gripper_moving": False}


class Bridge:
    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # libfranka logs to standard output.
        self._settings: dict[str, Any] = {}
        self._arm: Arm
        self._hand: Hand | None = None
        self._setpoint: Array | None = None
        self._is_watching = self._is_enabled = self._is_streaming = self._moved_since_beat = False
        self._heard_at = self._next_tick = 0.0
        self._fault: tuple[Reason, str] | None = None

    def run(self) -> None:
        lines = queue.SimpleQueue[str]()

        def read() -> None:
            for line in sys.stdin:
                lines.put(line)
            lines.put("")

        threading.Thread(target=read, daemon=True).start()
        while True:
            wait = self._tick() if self._is_watching else None
            with suppress(queue.Empty):
                if not (line := lines.get(timeout=wait)):
                    return
                self._handle(json.loads(line))

    def leave(self) -> None:
        if self._is_enabled:
            self._stop(Reason.STOPPED, "The application has ended.")
            with suppress(*_FRANKA_ERRORS):
                self._arm.robot.join_motion(_BRAKING_TIME)

    # What the application may send.

    def connect(self, protocol: int, settings: dict[str, Any]) -> dict[str, Any]:
        if protocol != PROTOCOL:
            raise InputError("The bridge is from another release. Install the same one there.")
        try:
            self._settings, self._arm = settings, Arm(settings)
        except franky.IncompatibleVersionException as error:
            raise InputError(
                f"{error} Install the build of franky for this robot's system: see docs/franka.md."
            ) from error
        except franky.NetworkException as error:
            raise InputError(
                f"No Franka answers at {settings['address']} ({error}). Check the cable to its "
                "control box and `franka.address`, and activate FCI in Desk."
            ) from error
        state = self._arm.state
        return {
            "reflex": self._arm.reflex,
            "joints": state.q.tolist(),
            "flange": (state.O_T_EE * state.F_T_EE.inverse).translation.tolist(),
            "real_time": Path("/sys/kernel/realtime").exists(),
        }

    def recover(self) -> None:
        """Clears a reflex. Only the operator's answer to `doctor` leads here."""
        self._arm.robot.recover_from_errors()

    def check_robot(self) -> None:
        if self._fault:
            raise InputError(self._fault[1])
        self._arm.read()
        if objection := self._objection():
            raise InputError(objection)
        self._is_watching = True

    def check_hand(self) -> None:
        try:
            self._hand = self._hand or Hand(self._settings["address"], self._settings["hand"])
        except franky.NetworkException as error:
            raise InputError(
                f"No Franka Hand answers ({error}). Choose it as the end effector in Desk."
            ) from error
        self._hand.check()

    def home_hand(self) -> None:
        if self._hand:
            self._hand.home()

    def enable(self) -> None:
        self.check_robot()
        self._arm.set_thresholds()
        self._is_enabled = True

    def beat(self) -> None:
        """Takes the application's heartbeat. An arm with no new setpoint since the last is idle."""
        self._heard_at = self._arm.time
        self._is_streaming &= self._moved_since_beat
        self._moved_since_beat = False

    def move(self, arm: str, joints: list[float]) -> None:
        if self._is_enabled:
            is_new = self._setpoint is None or joints != self._setpoint.tolist()
            self._heard_at, self._setpoint = self._arm.time, np.array(joints)
            self._is_streaming = self._moved_since_beat = is_new

    def grip(self, arm: str, opening: float, squeeze: float) -> None:
        if self._is_enabled and self._hand:
            self._hand.grip(opening, squeeze)

    def _handle(self, request: dict[str, Any]) -> None:
        act = getattr(self, request.pop("op"))
        if "id" not in request:
            act(**request)
            return
        answer = {"id": request.pop("id")}
        try:
            answer["result"] = act(**request)
        except InputError as error:
            answer["error"] = str(error)
        except _FRANKA_ERRORS as error:
            answer["error"] = f"libfranka refuses: {error} Is the stop button down? See Desk."
        self._say(answer)

    def _tick(self) -> float:
        """Steers and reports once in each tick of the robot's clock. Gives the time to the next."""
        arm = self._arm
        try:
            arm.read()
            if arm.time < self._next_tick:
                return max(self._next_tick - arm.time, _CYCLE)
            if self._is_enabled and not self._fault:
                self._supervise()
        except franky.NetworkException as error:
            self._stop(Reason.STOPPED, f"The link to the robot is lost ({error}).")
            self._is_watching = False
        except _FRANKA_ERRORS as error:
            self._stop_for(str(error))
        self._next_tick = (arm.time // TICK + 1) * TICK + _CYCLE / 2
        readings = {
            "time": arm.time,
            "joints": arm.state.q.tolist(),
            "velocities": arm.state.dq.tolist(),
            "force": arm.state.O_F_ext_hat_K[:3].tolist(),
        } | (self._hand.state() if self._hand else _NO_HAND)
        arms = {self._settings["arm"]: readings}
        self._say({"time": arm.time, "arms": arms, "fault": self._fault})
        return max(self._next_tick - arm.time, _CYCLE)

    def _supervise(self) -> None:
        if objection := self._objection():
            self._stop_for(objection)
        elif self._is_streaming and self._arm.time - self._heard_at > _HEARTBEAT:
            silent = f"The application fell silent for over {_HEARTBEAT} s during a motion."
            self._stop(Reason.STOPPED, silent)
        elif self._hand and self._hand.has_failed:
            self._stop(Reason.STOPPED, "The hand no longer answers.")
        else:
            self._arm.steer(self._setpoint)

    def _objection(self) -> str | None:
        """Says why the robot cannot move now, if it cannot."""
        if reflex := self._arm.reflex:
            return (
                f"A reflex stopped the robot: {reflex}. Remove its cause, and then clear it with "
                "`run-robot doctor --backend franka`."
            )
        return _MODES.get(self._arm.state.robot_mode)

    def _stop_for(self, said: str) -> None:
        """Stops after the robot has, with the reason that its own state gives."""
        with suppress(*_FRANKA_ERRORS):
            self._arm.read()
        said = self._objection() or said
        # libfranka calls a collision a joint_reflex or a cartesian_reflex.
        self._stop(Reason.COLLISION if "_reflex" in said else Reason.STOPPED, said)

    def _stop(self, reason: Reason, message: str) -> None:
        """Stops the arm for good. The hand keeps what it holds."""
        if not self._fault:
            self._fault = reason, message
            if self._hand:
                self._hand.is_frozen = True
            with suppress(*_FRANKA_ERRORS):
                self._arm.brake()

    def _say(self, message: dict[str, Any]) -> None:
        print(json.dumps(message), file=self._out, flush=True)


if __name__ == "__main__":
    bridge = Bridge()
    try:
        with suppress(BrokenPipeError):
            bridge.run()
    finally:
        bridge.leave()
    os._exit(0)  # The hand's threads may be in calls that never return.
