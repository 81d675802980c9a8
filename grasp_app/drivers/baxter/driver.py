"""Connects to a Baxter link by link, and measures what Rethink's documents leave open."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from grasp_app.drivers.baxter.cameras import ARMS
from grasp_app.drivers.baxter.robot import Baxter
from grasp_app.drivers.interface import Checks, Operator, Purpose
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.files.units import parse_length
from grasp_app.geometry import Array, Pose, X, Y, Z, unit
from grasp_app.motion.moveit import MoveItPlanner
from grasp_app.motion.planner import Planner
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.calibration import Calibration
from grasp_app.settings.layers import Settings
from grasp_app.settings.values import ForceFrame

_PUSHES = (Z, "up"), (X, "away from the robot's chest"), (Y, "to the robot's left")
_MIN_PUSH = 6.0  # N: more than the force drifts by.
_MIN_AGREEMENT = 0.7  # The mean cosine between the pushes and what was felt. A wrong frame has 0.4.
_SAME_GAP = 0.0015  # m within which a ruler agrees with the settings.
_OTHER_SLOT = 0.005  # m within which a gap belongs to a pair of slots: half of their pitch.


class BaxterDriver:
    how_to_open_a_gripper = "`rosrun baxter_examples gripper_keyboard.py`"

    def __init__(self, settings: Settings, operator: Operator) -> None:
        own = settings.baxter
        if tuple(settings.robot.arms) != ARMS:
            raise InputError(f"--backend baxter cannot drive a {settings.robot.name}.")
        if not (own.master and own.serial):
            raise InputError(
                "Say which robot: give a file with --config that has `baxter.master` and "
                "`baxter.serial`. See docs/baxter.md."
            )
        slow = settings.motion.slowed(
            tool_speed=own.tool_speed, joint_speed_ratio=own.joint_speed_ratio
        )
        self.settings, self.serial = settings.model_copy(update={"motion": slow}), own.serial
        self._operator = operator

    def open(self) -> "BaxterConnection":
        return BaxterConnection(self.settings, self._operator)


class BaxterConnection(Baxter):
    def __init__(self, settings: Settings, operator: Operator) -> None:
        super().__init__(settings)
        self._operator = operator

    @property
    def planner(self) -> Planner | None:
        return MoveItPlanner(self.ask) if self.settings.planner == "moveit" else None

    def links(self, purpose: Purpose) -> Checks:
        def state() -> None:
            self.ask("check_state")
            self.restart_clock()

        def cameras() -> None:
            self.cameras.open(need_waist_lens=purpose != "aiming")
            for camera in ("waist", *ARMS) if purpose != "aiming" else ():
                self.capture(camera)

        links: Checks = {"master": self.connect, "clocks": lambda: self.ask("check_clocks")}
        links["robot state"] = state
        if purpose == "motion":
            links["grippers"] = lambda: self.ask("check_grippers")
        links["cameras"] = cameras
        if purpose == "motion" and self.planner:
            links["MoveIt"] = lambda: self.ask("check_moveit")
        return links

    def inspections(self) -> Checks:
        helped: Checks = {"grippers": self._grippers, "fingers": self._fingers}
        return self.links("motion") | helped | {"force": self._force}

    def measure(self) -> dict[str, Any]:
        frame = self.settings.force_frame or self._measure_force_frame()
        if not self._operator.agrees("Is everyone clear of the arms again?"):
            raise TaskError(Reason.STOPPED, "The operator did not confirm, so nothing moved.")
        return {"force_frame": frame}

    def use(self, calibration: Calibration) -> None:
        if not (frame := self.settings.force_frame or calibration.force_frame):
            raise InputError(
                "The robot does not know which way it feels forces. Run `calibrate`; or run "
                "`doctor`, and set the `baxter.force_frame` that it finds."
            )
        self.force_frame = frame

    def enable(self) -> None:
        self.ask("enable")
        self.sleep(0.1)

    def raw_pictures(self) -> Iterator[Array]:
        while True:
            yield self.cameras.picture("waist")[0]
            self.sleep(0.1)

    def publish(self, base_from_camera: Pose, time: float, found: Sequence[Estimate]) -> None:
        objects = [
            {"name": e.name, "size": e.known.size.tolist(), "box": e.pose.to_json()}
            | e.own_pose.to_json()
            for e in found
        ]
        camera = base_from_camera.to_json()
        self.bridge.send("publish", time=self.epoch + time, camera=camera, objects=objects)

    def _grippers(self) -> None:
        try:
            self.ask("check_grippers")
        except InputError as error:
            question = f"{error} Are both empty, so that they may open and close now?"
            if not self._operator.agrees(question):
                raise
            self.ask("calibrate_grippers")
            self.ask("check_grippers")

    def _fingers(self) -> str:
        """Asks for each hand's gaps. A gripper reports only a share of its travel, so a wrong slot
        would go unnoticed."""
        unmeasured = []
        for arm in ARMS:
            question = f"The gap between the {arm} pads, closed and open, such as 35mm 77mm:"
            words = self._operator.ask(question).replace(",", " ").replace(" mm", "mm").split()
            if not words:
                unmeasured.append(arm)
            elif len(words) != 2:
                raise InputError(f"Give two lengths, not '{' '.join(words)}'.")
            else:
                lengths = (0.0 if word in ("0", "0mm") else parse_length(word) for word in words)
                self._compare_gaps(arm, np.sort(list(lengths)))
        return f"not measured: {', '.join(unmeasured)}" if unmeasured else ""

    def _compare_gaps(self, arm: str, gaps: Array) -> None:
        configured = self.arms[arm].gripper
        if np.abs(gaps - configured.gaps).max() <= _SAME_GAP:
            return
        nearest = min(configured.adjustments, key=lambda each: abs(each.open_gap - gaps[1]))
        if np.abs(gaps - nearest.gaps).max() > _OTHER_SLOT:
            raise InputError("No slots of the long narrow fingers give those gaps. Fit them.")
        raise InputError(
            f"The settings give the {arm} hand {configured.closed_gap * 1000:.0f} to "
            f"{configured.open_gap * 1000:.0f} mm. Set `robot.fingers.{arm}: "
            f"{list(nearest.slots)}` and `robot.finger_gaps.{arm}: {gaps.round(4).tolist()}`."
        )

    def _force(self) -> str:
        question = "Test the force sensing, by pushing the left hand three times?"
        if not self._operator.agrees(question):
            return "not tested"
        if self.settings.force_frame not in (None, found := self._measure_force_frame()):
            raise InputError(
                f"The robot would feel pushes the wrong way. Set `baxter.force_frame: {found}`."
            )
        return f"`baxter.force_frame` is {found}"

    def _measure_force_frame(self) -> ForceFrame:
        """Finds the frame and the sign of the force at the hand, which Rethink does not document.

        With the hand pointing down, it takes pushes along all three axes to tell them apart.
        """
        merit, ask = dict.fromkeys(self.force_readings("left"), 0.0), self._operator.ask
        for direction, words in _PUSHES:
            resting = self.force_readings("left")
            ask(f"Push the left hand (not its cuff) {words} with about 1 kg, and press Enter:")
            pushes = {frame: f - resting[frame] for frame, f in self.force_readings("left").items()}
            ask("Let go, and press Enter:")
            if np.linalg.norm(pushes["base"]) < _MIN_PUSH:
                raise InputError("The robot felt no push. Enable it, and keep pushing until Enter.")
            for frame, push in pushes.items():
                merit[frame] += float(unit(push) @ direction) / len(_PUSHES)
        if merit[best := max(merit, key=merit.__getitem__)] < _MIN_AGREEMENT:
            raise InputError("The robot felt the pushes in no direction that fits. Try again.")
        return best
