"""One of a robot's cameras that is plugged into this computer."""

import time
from collections.abc import Callable

from grasp_app.cameras.camera_files import read_camera
from grasp_app.cameras.live import Still
from grasp_app.cameras.sources import is_webcam, open_camera
from grasp_app.errors import InputError


class UsbCamera:
    def __init__(
        self, source: str, lens_file: str | None, depth: bool, now: Callable[[], float]
    ) -> None:
        """`lens_file` replaces the camera's own lens. `now` gives the robot's time."""
        if depth and is_webcam(source):
            raise InputError(f"{source} gives no depth. Use a RealSense, or leave out `--depth`.")
        given = read_camera(lens_file) if lens_file else None
        self._camera = open_camera(source, given.size if given else None, depth)
        self.lens, self._now = given or self._camera.lens, now
        self.lock, self.close = self._camera.lock, self._camera.close
        self._last: tuple[Still | None, float] = None, 0.0

    def newest(self) -> tuple[Still, float]:
        """Gives the newest picture, and the robot's time at which it was taken."""
        still, (last, taken) = self._camera.newest(), self._last
        if still is not last:
            taken = self._now() - (time.time() - still.time)
            self._last = still, taken
        return still, taken
