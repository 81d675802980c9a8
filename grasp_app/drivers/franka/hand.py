"""The Franka Hand. Its calls block, so they run in threads of their own."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import franky

from grasp_app.errors import InputError
from grasp_app.robot.interfaces import TICK

_SHUT = 0.002  # m. The hand calls a grasp a success even when its fingers only meet each other.
_SAME_WIDTH = 0.003  # m between the travel that homing found and that of the settings.


class Hand:
    def __init__(self, address: str, spec: dict[str, float]) -> None:
        self._gripper, self._spec = franky.Gripper(address), spec
        self._state = self._gripper.state
        self._commands = ThreadPoolExecutor(1)
        self._last: Future[None] | None = None
        self._readings = 0
        self.has_failed = False
        """The hand no longer answers. It must not be moved again."""
        self.is_frozen = False
        """Commands that are still waiting are dropped."""
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def is_gripping(self) -> bool:
        return bool(self._state.is_grasped and self._state.width > _SHUT)

    def state(self) -> dict[str, Any]:
        return {
            "opening": self._state.width / self._spec["width"],
            "gripping": self.is_gripping,
            "gripper_moving": self._last is not None and not self._last.done(),
        }

    def check(self) -> None:
        if abs((travel := self._state.max_width) - self._spec["width"]) > _SAME_WIDTH:
            raise InputError(
                f"The hand opens {travel * 1000:.0f} mm, and not {self._spec['width'] * 1000:.0f}: "
                "it needs homing, which `run-robot doctor --backend franka` offers."
            )

    def home(self) -> None:
        self._gripper.homing()
        self._await_reading()

    def grip(self, opening: float, squeeze: float) -> None:
        width, force = opening * self._spec["width"], squeeze * self._spec["force"]
        self._last = self._commands.submit(self._drive, width, force)

    def _drive(self, width: float, force: float) -> None:
        # A new command would let go of what the fingers hold, and they cannot close past it.
        if self.is_frozen or (self.is_gripping and width <= self._state.width):
            return
        speed = 2 * self._spec["speed"]  # Of the gap, where the settings give one finger's.
        try:
            if width > 0:
                self._gripper.move(min(width, self._state.max_width), speed)
            else:  # Only a grasp keeps squeezing, and only if it ends within its tolerance.
                self._gripper.grasp(0, speed, force, _SHUT, self._spec["width"])
        except franky.CommandException:
            pass  # Something stopped the fingers, which the readings show.
        except franky.NetworkException:
            self.has_failed = True
        self._await_reading()

    def _await_reading(self) -> None:
        """Waits for a reading that was taken after now. A real hand gives few in a second."""
        fresh = self._readings + 2
        while self._readings < fresh and not self.has_failed:
            time.sleep(TICK)

    def _watch(self) -> None:
        try:
            while True:
                self._state = self._gripper.state
                self._readings += 1
                time.sleep(TICK)
        except franky.NetworkException:
            self.has_failed = True
