"""Sensors that glitch, freeze or drop out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.files.documents import NonNegative, Positive, Section
from grasp_app.robot.interfaces import ArmState, CameraName
from grasp_app.settings.robot import Arm

Sensor = Literal["joints", "force", "gripper", "waist_camera", "wrist_camera"]
FaultKind = Literal["glitch", "freeze", "dropout"]

_JOINT_GLITCH, _FORCE_GLITCH = 0.3, 60.0  # rad and N: each is past the limit that stops an arm.
_GRIPPER_GLITCH = 0.25  # Of its travel: 10 mm.
_TEAR = 40  # Pixels by which a glitched picture's rows are displaced.


class Fault(Section):
    """A glitch is one wrong reading. In a freeze the last value repeats under new times. In a
    dropout nothing new arrives: the joints and pictures keep their old time, and the force and the
    gripper read zero."""

    sensor: Sensor
    kind: FaultKind
    state: str | None = None
    """`at` counts from the first start of this state, or by default from that of the run."""
    at: NonNegative = 0
    duration: Positive = 1.0
    """A freeze or a dropout lasts this many seconds."""


class FaultInjector:
    """Spoils the readings of all arms and all wrist cameras alike."""

    def __init__(self, faults: Sequence[Fault], seed: int) -> None:
        self._faults, self._rng = faults, np.random.default_rng([25, seed])
        self._began: dict[str | None, float] = {None: 0.0}
        self._glitched: set[tuple[Fault, str]] = set()
        self._states: dict[Arm, ArmState] = {}
        self._frames: dict[tuple[CameraName, int], Frame] = {}

    def note_state(self, name: str, time: float) -> None:
        self._began.setdefault(name, time)

    def state(self, arm: Arm, state: ArmState) -> ArmState:
        last, now = self._states.get(arm, state), state.time
        for fault in self._active(now, arm, "joints", "force", "gripper"):
            match fault.sensor, fault.kind:
                case "joints", "glitch":
                    jump = self._rng.normal(0, _JOINT_GLITCH, len(state.joints))
                    state = replace(state, joints=state.joints + jump)
                case "joints", _:
                    time = now if fault.kind == "freeze" else last.time
                    state = replace(
                        state, time=time, joints=last.joints, velocities=last.velocities
                    )
                case "force", "glitch":
                    state = replace(state, force=self._rng.normal(0, _FORCE_GLITCH, 3))
                case "force", _:
                    state = replace(state, force=last.force * (fault.kind == "freeze"))
                case "gripper", "glitch":
                    state = replace(state, opening=max(state.opening - _GRIPPER_GLITCH, 0))
                case "gripper", _:
                    kept = fault.kind == "freeze"
                    state = replace(
                        state,
                        opening=last.opening * kept,
                        gripping=last.gripping and kept,
                        gripper_moving=last.gripper_moving and kept,
                    )
        self._states[arm] = state
        return state

    def frame(self, camera: CameraName, frame: Frame, now: float) -> Frame:
        key = camera, frame.intrinsics.width
        last = self._frames.get(key, frame)
        for fault in self._active(
            now, camera, "waist_camera" if camera == "waist" else "wrist_camera"
        ):
            if fault.kind == "glitch":
                frame = replace(frame, image=np.roll(frame.image, (_TEAR, _TEAR), (0, 1)))
            else:
                frame = replace(last, time=frame.time) if fault.kind == "freeze" else last
        self._frames[key] = frame
        return frame

    def _active(self, now: float, source: str, *sensors: Sensor) -> list[Fault]:
        active = []
        for fault in self._faults:
            elapsed = now - self._began.get(fault.state, np.inf) - fault.at
            if fault.sensor not in sensors or elapsed < 0 or (fault, source) in self._glitched:
                continue
            if fault.kind == "glitch":
                self._glitched.add((fault, source))
            if fault.kind == "glitch" or elapsed < fault.duration:
                active.append(fault)
        return active
