"""A USB camera, through OpenCV."""

import atexit
import threading
import time

import cv2

from grasp_app.cameras.live import LiveCamera, Still
from grasp_app.errors import InputError

_MANUAL_EXPOSURE = 1  # V4L2_EXPOSURE_MANUAL.


class Webcam(LiveCamera):
    def __init__(self, device: cv2.VideoCapture, name: str) -> None:
        super().__init__(name)
        self._device, self._changing = device, threading.Lock()
        self._changed: list[tuple[int, float]] = []
        """Each control that `lock` has set, with the value that it had before."""

    @classmethod
    def open(cls, source: str, size: tuple[int, int] | None = None) -> "Webcam":
        number = source.removeprefix("webcam:")
        if not number.isdecimal() or len(number) > 3:
            raise InputError(f"'{source}' names no camera. Write webcam:0 for the first.")
        device = cv2.VideoCapture(int(number))
        if not device.isOpened():
            raise InputError(f"{source} does not open. Is it plugged in, and not in use?")
        if size:
            device.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            device.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        return cls(device, source)

    def lock(self) -> dict[str, bool]:
        """Freezes the focus and the exposure until it is closed, or the program ends.

        Says which of them the camera accepted.
        """
        atexit.register(self.close)  # The driver would keep them for every later program.
        for _ in range(30):  # Lets the automatic settings find their values first.
            self._device.read()
        exposure = self._device.get(cv2.CAP_PROP_EXPOSURE)
        return {
            "focus": self._change(cv2.CAP_PROP_AUTOFOCUS, 0),
            "exposure": self._change(cv2.CAP_PROP_AUTO_EXPOSURE, _MANUAL_EXPOSURE)
            and self._change(cv2.CAP_PROP_EXPOSURE, exposure),
        }

    def close(self) -> None:
        atexit.unregister(self.close)
        self._unlock()  # First, because a stalled camera may never let the reader end.
        super().close()

    def _take(self, name: str) -> Still | None:
        if not self._device.grab():
            return None
        captured = time.time()
        image = cv2.cvtColor(self._device.retrieve()[1], cv2.COLOR_BGR2RGB)
        return Still(name, captured, image, self.name)

    def _release(self) -> None:
        self._unlock()
        self._device.release()

    def _change(self, control: int, value: float) -> bool:
        before = self._device.get(control)
        if accepted := self._device.set(control, value):
            self._changed.append((control, before))
        return accepted

    def _unlock(self) -> None:
        """Puts the controls back, the last first: an exposure can be set only while manual."""
        with self._changing:
            while self._changed:
                self._device.set(*self._changed.pop())
