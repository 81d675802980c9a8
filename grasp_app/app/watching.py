"""Ties a live view to a running robot: its Stop button, and its cameras' pictures."""

import threading
from contextlib import ExitStack, closing, suppress
from functools import cached_property, partial

from grasp_app.cameras.frames import Frame
from grasp_app.errors import GraspAppError
from grasp_app.record.live import LiveView
from grasp_app.robot.interfaces import CameraName, WholeRobot
from sim.mujoco.cameras import Optics
from sim.mujoco.simulation import Simulation

_INTERVAL, _BINNING = 0.4, 2  # s between a camera's pictures, and how many times smaller they are.


class StopPressed(KeyboardInterrupt):
    """Stop on a page is Ctrl-C to everything that it passes through."""


class Watching:
    def __init__(self, view: LiveView, robot: WholeRobot, cameras: list[CameraName]) -> None:
        self._view, self._robot = view, robot
        self._asked_at = dict.fromkeys(cameras, -_INTERVAL)
        self._is_fetching, self._stack = threading.Lock(), ExitStack()
        self.close = self._stack.close

    def tick(self) -> None:
        """Call it on every tick. Once Stop has been pressed, it never again lets one pass."""
        if self._view.stop.is_set():
            raise StopPressed
        self._stream()

    def _stream(self) -> None:
        """Starts fetching the picture that is longest due, if anyone is watching."""
        camera, now = min(self._asked_at, key=self._asked_at.__getitem__), self._robot.now()
        is_due = self._view.is_watched and now - self._asked_at[camera] >= _INTERVAL
        if is_due and self._is_fetching.acquire(blocking=False):
            self._asked_at[camera] = now
            self._robot.start("capture", partial(self._fetch, camera))

    def _fetch(self, camera: CameraName) -> None:
        try:
            with suppress(GraspAppError):  # A camera that fails is the task's to notice.
                if self._view.age_of(camera) > _INTERVAL / 2:  # Or else the task is streaming it.
                    self._view.show(camera, self._capture(camera))
        finally:
            self._is_fetching.release()

    def _capture(self, camera: CameraName) -> Frame:
        robot = self._robot
        if not isinstance(robot, Simulation):
            return robot.capture(camera, _BINNING)
        ideal = self._optics.ideal(robot.as_it_was(robot.moments[-1]), camera, _BINNING)
        lens = robot.world.rig.cameras[camera].reported_lens.binned(_BINNING)
        return Frame(self._optics.develop(ideal, camera, _BINNING), lens, robot.now())

    @cached_property
    def _optics(self) -> Optics:
        """Optics with noise of their own, so that a simulation ends the same when watched."""
        assert isinstance(self._robot, Simulation)
        optics = self._stack.enter_context(closing(Optics(self._robot.model, self._robot.world)))
        optics.has_shadows = False
        return optics
