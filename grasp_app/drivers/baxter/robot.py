"""A real Baxter, through the bridge: a Robot, Cameras and a Clock, all on the robot's ROS time."""

import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.drivers.baxter.bridge import PROTOCOL
from grasp_app.drivers.baxter.cameras import RosCameras
from grasp_app.drivers.worker import Worker
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.geometry import Array
from grasp_app.robot.interfaces import TICK, ArmState, CameraName, T, Work
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import Settings
from grasp_app.settings.robot import Arm
from grasp_app.settings.values import ForceFrame

FOLDER = Path(__file__).parent
PATIENCE = 30.0  # s for the bridge to answer, which includes a plan by MoveIt.
_SILENCE = 5.0  # s. The robot has long held still by then: this only ends the waiting.
_CATCH_UP = 0.05  # s. Ticks that are later than this are not made up for.
_JOBS = 5  # At once: a long computation must not hold up the pictures that watch for people.
_SPEED_HEADROOM = 0.1  # Added to the robot's own speed ratio, so that it keeps up with ours.


def copy_bridge(target: Path) -> None:
    for folder in ("bridge", "launch"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(FOLDER / folder, target / folder, ignore=ignored, dirs_exist_ok=True)
    shutil.copy(FOLDER / "run_bridge.py", target)


class Baxter:
    """Nothing moves before `enable`. After a fault the bridge refuses every command, and `sleep`
    raises it."""

    def __init__(self, every: Settings) -> None:
        self.settings = settings = every.baxter
        self.arms = robot_model(every.robot).arms
        self._pulsed, self._pulse = threading.Condition(), dict[str, Any]()
        self.epoch = self._due = 0.0
        """`now` is zero at this ROS time."""
        self._computer = ThreadPoolExecutor(_JOBS)
        self.force_frame: ForceFrame = settings.force_frame or "base"
        """Until it is measured, only the size of a change in the force can be trusted."""
        self._forces: dict[Arm, tuple[list[float], Array]] = {}
        command = settings.bridge or [settings.python, str(FOLDER / "run_bridge.py")]
        self.bridge = Worker("The bridge", command, on_event=self._hear)
        self.cameras = RosCameras(self.bridge, settings, lambda: self.epoch + self.now())

    def connect(self) -> None:
        settings = self.settings
        about = {
            "waist_topic": self.cameras.waist_topic,
            "speed_ratio": min(settings.joint_speed_ratio + _SPEED_HEADROOM, 1),
            "grip_force_percent": settings.grip_force_percent,
        }
        try:
            serial = self.ask("connect", protocol=PROTOCOL, master=settings.master, settings=about)
        except TaskError as error:
            raise InputError(f"{error} Check `baxter.python` and `baxter.bridge`.") from error
        if serial not in (None, settings.serial):
            raise InputError(
                f"The robot at {settings.master} is {serial}, not {settings.serial}. Correct "
                "`baxter.master` or `baxter.serial`."
            )

    def ask(self, op: str, **arguments: object) -> Any:
        return self.bridge.ask(op, PATIENCE, **arguments)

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

    def set_gripper(self, arm: Arm, opening: float) -> None:
        self.bridge.send("grip", arm=arm, opening=opening)

    def capture(self, name: CameraName, binning: int = 1) -> Frame:
        frame = self.cameras.newest(name).binned(binning)
        return Frame(frame.image, frame.intrinsics, frame.time - self.epoch)

    def now(self) -> float:
        return float(self._pulse["time"] - self.epoch)

    def sleep(self, seconds: float) -> None:
        """Waits, and sends the bridge a heartbeat at each tick."""
        if self.now() - self._due > _CATCH_UP:
            self._due = self.now()
        for _ in range(round(seconds / TICK)):
            self._due += TICK
            self.bridge.send("beat")
            self._await(lambda: self.now() > self._due - TICK / 2)
            if fault := self._pulse["fault"]:
                raise TaskError(Reason(fault[0]), fault[1])

    def start(self, kind: Work, work: Callable[[], T]) -> Callable[[], list[T]]:
        future = self._computer.submit(work)
        return lambda: [future.result()] if future.done() else []

    def close(self) -> None:
        self.bridge.close()
        self.cameras.close()
        self._computer.shutdown(wait=False, cancel_futures=True)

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
