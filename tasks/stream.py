"""A camera's frames, fetched beside the control loop."""

from collections.abc import Callable
from functools import partial

import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.robot.interfaces import TICK, CameraName, Cameras, Clock


class CameraStream:
    def __init__(self, cameras: Cameras, clock: Clock, name: CameraName, binning: int = 1) -> None:
        self._capture, self._clock = partial(cameras.capture, name, binning), clock
        self._pending: Callable[[], list[Frame]] | None = None
        self._asked_at = -np.inf
        self._last: Frame | None = None

    def poll(self, interval: float) -> Frame | None:
        """Call it on each tick. It asks for a frame every `interval` seconds, and gives each new
        one once. A frozen camera repeats its picture to the last bit, and so gives nothing."""
        frame, now = None, self._clock.now()
        if self._pending and (arrived := self._pending()):
            frame, last, self._pending = arrived[0], self._last, None
            self._last = frame
            if last and (frame.time <= last.time or np.array_equal(frame.image, last.image)):
                frame = None
        if not self._pending and now - self._asked_at > interval - TICK / 2:
            self._asked_at, self._pending = now, self._clock.start("capture", self._capture)
        return frame
