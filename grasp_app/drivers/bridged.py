"""A real robot behind a bridge: a Robot, Cameras and a Clock, all on the robot's own time.

A bridge is a `Worker` that streams the setpoints, and stops the arms by itself when this process
falls silent. It takes `move`, `grip` and `beat`, and sends a pulse with the readings at each tick.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.drivers.usb_camera import UsbCamera
from grasp_app.drivers.worker import Worker
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.geometry import Array
from grasp_app.robot.interfaces import TICK, ArmState, CameraName, T, Work
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import Settings
from grasp_app.settings.robot import Arm
from grasp_app.settings.values import ForceFrame

Picture = tuple[Array, Array | None, float]
"""An RGB image, its depth if that was asked for, and the robot's time at which it was taken."""

SPEED_HEADROOM = 0.1
"""This is added to the speed ratio that a bridge enforces, so that the arm keeps up with ours."""
_PATIENCE = 30.0  # s for the bridge to answer, which includes a plan by MoveIt.
_SILENCE = 5.0  # s. The robot has long held still by then: this only ends the waiting.
_CATCH_UP = 0.05  # s. Ticks that are later than this are not made up for.
_JOBS = 5  # At once: a long computation must not hold up the pictures that watch for people.
_MAX_PICTURE_AGE = 1.0  # s. An older picture means that the camera has stopped.


class BridgedRobot:
    """Nothing moves before `enable`. After a fault the bridge refuses every command, and `sleep`
    raises it."""

    def __init__(self, settings: Settings, command: Sequence[str], force_frame: ForceFrame) -> None:
        self.arms, self.has_depth = robot_model(settings.robot).arms, settings.workcell.has_depth
        self.force_frame = force_frame
        self.epoch = self._due = 0.0
        """`now` is zero at this time of the robot's."""
        self.lenses: dict[CameraName, Intrinsics] = {}
        self._usb: dict[CameraName, UsbCamera] = {}
        self._pulsed, self._pulse = threading.Condition(), dict[str, Any]()
        self._computer = ThreadPoolExecutor(_JOBS)
        self._forces: dict[Arm, tuple[list[float], Array]] = {}
        self.bridge = Worker("The bridge", command, on_event=self._hear)

    def ask(self, op: str, **arguments: object) -> Any:
        return self.bridge.ask(op, _PATIENCE, **arguments)

    def enable(self) -> None:
        self.ask("enable")
        self.sleep(0.1)

    def restart_clock(self) -> None:
        self._await(lambda: bool(self._pulse))
        self.epoch, self._due = self._pulse["time"], 0.0

    def state(self, arm: Arm) -> ArmState:
        told = self._pulse["arms"][arm]
        joints = np.array(told["joints"])
        # Turned by each new joint reading, a force that had stopped arriving would still look live.
        if arm not in self._forces or self._forces[arm][0] != told["force"]:
            self._forces[arm] = told["force"], self.force_readings(arm)[self.force_frame]
        return ArmState(
            told["time"] - self.epoch,
            joints,
            np.array(told["velocities"]),
            self._forces[arm][1],
            min(max(told["opening"], 0.0), 1.0),
            told["gripping"],
            told["gripper_moving"],
        )

    def force_readings(self, arm: Arm) -> dict[ForceFrame, Array]:
        """Gives the force in the base frame, under each way in which the robot might mean it."""
        told = self._pulse["arms"][arm]
        hand = self.arms[arm].hand_pose(np.array(told["joints"])).rotation
        force = np.array(told["force"])
        return {
            "base": force,
            "hand": hand @ force,
            "base_reversed": -force,
            "hand_reversed": -hand @ force,
        }

    def command(self, arm: Arm, joints: Array) -> None:
        self.bridge.send("move", arm=arm, joints=joints.tolist())

    def set_gripper(self, arm: Arm, opening: float, squeeze: float = 1.0) -> None:
        self.bridge.send("grip", arm=arm, opening=opening, squeeze=squeeze)

    def capture(self, name: CameraName, binning: int = 1) -> Frame:
        with_depth = self.has_depth and name == "waist" and binning == 1
        image, depth, taken = self._picture(name, with_depth)
        if abs(age := self._pulse["time"] - taken) > _MAX_PICTURE_AGE:
            raise TaskError(
                Reason.STOPPED,
                f"The {name} camera's newest picture is {age:.1f} s old: it has stopped, or its "
                "computer's clock is wrong.",
            )
        frame = Frame(image, self.lenses[name], taken - self.epoch, depth)
        return frame if binning == 1 else frame.binned(binning)

    def raw_pictures(self) -> Iterator[Array]:
        while True:
            yield self._picture("waist", False)[0]
            self.sleep(0.1)

    def now(self) -> float:
        return float(self._pulse["time"] - self.epoch)

    def sleep(self, seconds: float) -> None:
        """Waits, and sends the bridge a heartbeat at each tick."""
        if self.now() - self._due > _CATCH_UP:
            self._due = self.now()
        for _ in range(round(seconds / TICK)):
            self._due += TICK
            self.bridge.send("beat")
            self._await(lambda: self._pulse["fault"] or self.now() > self._due - TICK / 2)
            if fault := self._pulse["fault"]:
                raise TaskError(Reason(fault[0]), fault[1])

    def start(self, kind: Work, work: Callable[[], T]) -> Callable[[], list[T]]:
        future = self._computer.submit(work)
        return lambda: [future.result()] if future.done() else []

    def close(self) -> None:
        self.bridge.close()
        for camera in self._usb.values():
            camera.close()
        self._computer.shutdown(wait=False, cancel_futures=True)

    def _open_usb(
        self, name: CameraName, source: str, lens_file: str | None, lens_key: str | None
    ) -> None:
        """`lens_key` is the setting to name if the lens is not known, or None if none is needed."""
        depth = self.has_depth and name == "waist"
        self._usb[name] = camera = UsbCamera(source, lens_file, depth, lambda: self._pulse["time"])
        if camera.lens:
            self.lenses[name] = camera.lens
        elif lens_key:
            raise InputError(
                f"{source} needs `{lens_key}`. Make that file with `camera --source {source} "
                "--capture DIR` and `calibrate intrinsics`."
            )
        camera.lock()

    def _picture(self, name: CameraName, with_depth: bool) -> Picture:
        still, taken = self._usb[name].newest()
        return still.image, still.depth if with_depth else None, taken

    def _hear(self, pulse: dict[str, Any]) -> None:
        with self._pulsed:
            self._pulse = pulse
            self._pulsed.notify_all()

    def _await(self, condition: Callable[[], bool]) -> None:
        with self._pulsed:
            for _ in range(round(_SILENCE / TICK)):
                if self.bridge.has_ended:
                    raise TaskError(Reason.STOPPED, "The bridge has ended; the robot holds still.")
                if self._pulsed.wait_for(condition, TICK):
                    return
        raise TaskError(Reason.STOPPED, "The bridge has fallen silent; the robot holds still.")
