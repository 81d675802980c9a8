"""Stops the arms, in any task, for whatever comes over the table or leaves the hand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from grasp_app.cameras.frames import Frame
from grasp_app.errors import Reason, TaskError
from grasp_app.motion.executor import Guard
from grasp_app.perception.intrusion import Intrusion, IntrusionDetector
from grasp_app.record.events import Observation
from tasks.skills import finding, hand, space
from tasks.station import CAMERA_PATIENCE, ROBOT_SLACK, Station
from tasks.stream import CameraStream

_INTERVAL, _BINNING = 0.2, 4  # s between pictures, and how many times smaller they are.
_BLIND = 0.7  # s with no picture examined, after which no arm moves.
_WARY_PACE = 0.5  # Of 0.5 m/s, that is the most that is allowed beside a person.
_CALM = 1.0  # s for which the table must be still before the arm goes on.


class TableGuard(Guard):
    def __init__(self, station: Station) -> None:
        self._station = station
        self._stream = CameraStream(station.cameras, station.controller.clock, "waist", _BINNING)
        self._detector: IntrusionDetector | None = None
        self._pending: tuple[float, Callable[[], list[Intrusion | None]]] | None = None
        self._unrest_at: float | None = None
        """Something last moved or reached in at this time. It is None once that is looked into."""
        self._is_waiting = self._is_relieved = self._is_changed = self._has_begun = False
        station.executor.watchers.append(self._tick)

    @property
    def alarm(self) -> str | None:
        if hand.is_in_doubt(self._station):
            return "the gripper does not feel what it held"
        if self._is_blind:
            return "the waist camera gives no new pictures"
        return None if self._unrest_at is None else "something moves over the table"

    def wait_until_clear(self) -> None:
        """Waits for the alarm to end. After a disturbance, it looks at the table again."""
        station = self._station
        if self._is_waiting:
            return
        self._is_waiting = True
        try:
            with station.off_the_clock():
                if not self._has_begun:
                    self._has_begun = True
                    self._await_nobody()
                while self.alarm:
                    hand.settle_doubt(station)
                    self._await_camera()
                    if self._unrest_at is not None:
                        if station.hold:  # What moved may be the load, swinging in the fingers.
                            finding.in_hand(station, finding.RESEATED)
                        self._await_calm()
                        space.look_around(station)
        finally:
            self._is_waiting = False

    @contextmanager
    def relieved(self) -> Iterator[None]:
        """Stands down while a person is expected. Their watcher keeps `watched_at` fresh."""
        self.wait_until_clear()
        self._is_relieved, self._pending = True, None
        try:
            yield
        finally:
            self._is_relieved, self._detector = False, None

    @property
    def _is_blind(self) -> bool:
        return self._station.now() - self._station.world.watched_at > _BLIND

    def _await_camera(self) -> None:
        stalled = TaskError(Reason.STOPPED, "The waist camera gives no new pictures.")
        self._station.wait_for(lambda: not self._is_blind, CAMERA_PATIENCE, stalled)

    def _await_calm(self) -> None:
        station = self._station
        station.note("something moves over the table; waiting for it to end")
        station.wait_for(
            lambda: station.world.watched_at - (self._unrest_at or 0) > _CALM,
            station.settings.tasks.handoff.patience,
            TaskError(
                Reason.TIMEOUT,
                "Someone or something stays in the waist camera's view. If that is only the "
                "robot's own arm, the camera has moved: run `calibrate check`.",
            ),
        )
        self._await_nobody()
        if self._is_changed:  # It seems to be a thing, but might be a hand that keeps very still.
            self.pace = _WARY_PACE
        self._unrest_at = self._detector = self._pending = None
        station.world.was_disturbed(station.now())

    def _await_nobody(self) -> None:
        """Waits while a hand or an arm is recognised over the table, however still it keeps."""
        station = self._station
        if station.world.expects_person or not station.sees_person():
            return
        station.note("a hand or an arm is over the table; waiting for it to leave")
        frame = station.picture("waist")  # So that the report shows what it waits for.
        station.emit(Observation(station.now(), "waist", frame, []))
        began = seen_at = station.now()
        while station.now() - seen_at < _CALM:
            if station.now() - began > station.settings.tasks.handoff.patience:
                raise TaskError(
                    Reason.TIMEOUT,
                    "A hand or an arm stays over the table. If nobody is there, move any thing "
                    "that is cut off by the edge of the waist camera's picture.",
                )
            seen_at = station.now() if station.sees_person() else seen_at
        # The picture that changes were told from had the person in it.
        self._unrest_at = self._detector = self._pending = None

    def _tick(self) -> None:
        station = self._station
        if self._is_relieved:
            return
        if self._pending and (finished := self._pending[1]()):
            station.world.watched(self._pending[0])
            self._pending = None
            self._is_changed = finished[0] is not None
            if (found := finished[0]) and (
                self._unrest_at is None or found.is_moving or found.is_from_outside
            ):
                self._unrest_at = station.world.watched_at
        if (frame := self._stream.poll(_INTERVAL)) and not self._pending:
            self._begin(frame)

    def _begin(self, frame: Frame) -> None:
        station = self._station
        camera_from_base = station.base_from_camera.inverse()
        own = [*station.body(frame.time), *filter(None, [station.world.astir])]
        robot = [box.grown(ROBOT_SLACK).moved(camera_from_base) for box in own]
        self._detector = self._detector or IntrusionDetector(frame, robot)
        work = partial(self._detector.examine, frame, robot)
        self._pending = frame.time, station.controller.clock.start("track", work)
