"""Keeping track of a moving object, and of whoever holds it, while the arm does other things."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.person import Person, PersonFinder
from grasp_app.perception.refiner import behind
from grasp_app.perception.tracker import Track
from grasp_app.perception.views import Picture
from grasp_app.record.events import Observation
from tasks.station import Station
from tasks.stream import CameraStream

_STALE = (
    0.17  # s after its picture, and beyond the next one, at which a pose is too old to move on.
)
_BACKLOG_INTERVAL = 0.1
_PERSON_INTERVAL = 0.15
_STEADY_TIME, _STEADY_SPREAD, _STEADY_TURN = 0.6, 0.012, np.radians(5)
_ROBOT_SLACK = 0.012  # So that no sliver of the robot is taken for a person.
_IN_FRONT = 0.3  # Parts of the robot nearer than this to its body are out of the picture.
_GONE_TIME = 1.0  # s
_IN_THE_AIR = 0.03


@dataclass(frozen=True, eq=False)
class _Sight:
    frame: Frame
    robot: list[Box]
    """In the camera's frame, when the frame was taken."""


class Watcher:
    """Begin it before the person comes into view. Poses are in the base frame."""

    def __init__(
        self,
        station: Station,
        known: KnownObject,
        rate: float,
        in_hand: Callable[[], Estimate] | None = None,
    ) -> None:
        self.in_hand = in_hand
        """Says where the object is, once the robot holds it."""
        self._station, self.known, self._interval = station, known, 1 / rate
        self._base_from_camera = station.calibration.base_from_camera.pose
        first = station.picture("waist")
        things = partial(station.finder.things, base_from_camera=self._base_from_camera)
        self._finder = station.controller.executor.compute(
            "carve", partial(PersonFinder, first, self._robot(first.time, _ROBOT_SLACK), things)
        )
        self._stream = CameraStream(station.cameras, station.controller.clock, "waist")
        self._track: Track | None = None
        self._backlog: deque[_Sight] = deque(maxlen=10)
        self._pending: tuple[_Sight, Callable[[], list[Track | None]]] | None = None
        self._search_for_person: tuple[float, Callable[[], list[Person]]] | None = None
        self._searched_at = -np.inf
        zone = station.controller.settings.tasks.handoff.zone
        middle = station.controller.base_from_table.apply(np.mean([zone.x, zone.y, zone.z], axis=1))
        self._depth = float(self._base_from_camera.inverse().apply(middle)[2])
        """How far from the camera the person's hand is likely to be."""
        self.history: deque[Estimate] = deque(maxlen=60)
        self.hands: list[Box] = []
        self._kept_hands: list[Box] = []
        self.touched_at = -np.inf
        """When a hand was last seen on the object."""
        self.present_at = -np.inf
        """When any part of a person was last seen."""

    @contextmanager
    def running(self) -> Iterator[None]:
        """It takes the guard's place: a person is expected, and motions keep clear of them."""
        executor = self._station.controller.executor
        with executor.guard.relieved():
            executor.watchers.append(self._tick)
            try:
                yield
            finally:
                executor.watchers.remove(self._tick)

    @property
    def is_fresh(self) -> bool:
        return (
            self._track is not None
            and self._station.now() - self._track.estimate.time < _STALE + self._interval
        )

    @property
    def is_alone(self) -> bool:
        """Whether nobody has been in view for a while."""
        return self._station.watched_at - self.present_at > _GONE_TIME

    def keep_hands(self, keep: bool) -> None:
        """Takes the hands to stay where they are on the object, for the robot is about to hide
        them."""
        self._kept_hands = (
            [hand.moved(self.history[-1].pose.inverse()) for hand in self.hands] if keep else []
        )

    def predict(self, ahead: float = 0.0) -> tuple[Pose, Array]:
        """Its pose that long from now, and its velocity."""
        if not self._track or not self.is_fresh:
            raise TaskError(Reason.TARGET_LOST, f"The camera has lost the {self.known.name}.")
        velocity = (self._track.velocity.reshape(2, 3) @ self._base_from_camera.rotation.T).ravel()
        return self._base_from_camera @ self._track.pose_at(self._station.now() + ahead), velocity

    def steady(self) -> Estimate | None:
        """Its mean pose, if it has kept still for a moment."""
        since = self._station.now() - _STEADY_TIME
        if not self.is_fresh or self.history[0].time > since:
            return None
        last = self.history[-1]
        steps = np.array(
            [last.pose.step_to(e.pose) for e in self.history if e.time >= since - _STALE]
        )
        spread = np.linalg.norm(np.ptp(steps, axis=0).reshape(2, 3), axis=1)
        return (
            replace(last, pose=last.pose.nudged(steps.mean(axis=0)))
            if (spread < (_STEADY_SPREAD, _STEADY_TURN)).all()
            else None
        )

    def _tick(self) -> None:
        if self._pending and (finished := self._pending[1]()):
            sight, self._pending, self._track = self._pending[0], None, finished[0]
            self._take_in(sight)
        if self._search_for_person and (found := self._search_for_person[1]()):
            self._note_person(self._search_for_person[0], found[0])
        # During a slow search it keeps some frames, and then tracks through them to catch up.
        is_following = self._track and len(self._backlog) < 2
        if frame := self._stream.poll(self._interval if is_following else _BACKLOG_INTERVAL):
            self._backlog.append(sight := _Sight(frame, self._robot(frame.time)))
            if not self._track or len(self._backlog) > 2:
                self._look_for_person(sight, None)
        is_anything_there = self._track or self.in_hand or self._station.person
        if self._backlog and not self._pending and is_anything_there:
            self._begin()

    def _robot(self, time: float, slack: float = 0.0) -> list[Box]:
        """With what it holds, unless that is the watched object; in the camera's frame."""
        camera_from_base = self._base_from_camera.inverse()
        return [
            box.grown(slack).moved(camera_from_base)
            for box in self._station.body(time)
            if box.pose.position[0] > _IN_FRONT
            and not (self.in_hand and box.name.startswith("held"))
        ]

    def _begin(self) -> None:
        track, clock = self._track, self._station.controller.clock
        sight = self._backlog.popleft() if track else self._backlog.pop()
        if self.in_hand:
            self._pending = (
                sight,
                clock.start("track", partial(self._follow_held, sight, self.in_hand())),
            )
        elif track:
            visibility = behind(sight.robot, self.known, track.estimate.pose)
            self._pending = (
                sight,
                clock.start("track", lambda: track.follow(Picture(sight.frame), visibility)),
            )
        else:
            self._backlog.clear()
            self._pending = sight, clock.start("detect", lambda: self._search(sight.frame))

    def _follow_held(self, sight: _Sight, by_arm: Estimate) -> Track:
        """It may have turned between the fingers, so the picture has the last word if it can."""
        visibility = behind(
            sight.robot, self.known, (by_arm := by_arm.moved(self._base_from_camera.inverse())).pose
        )
        seen = self._track and self._track.follow(Picture(sight.frame), visibility)
        return seen or Track.start(replace(by_arm, time=sight.frame.time))

    def _search(self, frame: Frame) -> Track | None:
        """For a copy that is off the table and is not one that was there already."""
        station = self._station
        for estimate in station.detector.examine(frame, only=self.known.name).estimates:
            box = estimate.box.moved(self._base_from_camera)
            known_before = any(other.pose.distance_to(box.pose) < 0.05 for other in station.objects)
            held = (
                station.hold
                and station.controller.tool(station.hold.arm).distance_to(box.pose)
                < self.known.radius
            )
            if (
                estimate.name == self.known.name
                and not known_before
                and not held
                and box.gap_to(station.controller.table) > _IN_THE_AIR
            ):
                return Track.start(estimate)
        return None

    def _take_in(self, sight: _Sight) -> None:
        station, frame, track = self._station, sight.frame, self._track
        station.emit(Observation(station.now(), "waist", frame, [track.estimate] if track else []))
        if track is None:
            self.history.clear()
            return
        self.history.append(track.estimate.moved(self._base_from_camera))
        self._depth = float(track.estimate.pose.position[2])
        self._look_for_person(sight, track.estimate)

    def _look_for_person(self, sight: _Sight, held: Estimate | None) -> None:
        """It goes on when the object is lost, since that is when a hand is least predictable."""
        frame, robot = sight.frame, [box.grown(_ROBOT_SLACK) for box in sight.robot]
        if self._search_for_person or frame.time - self._searched_at < _PERSON_INTERVAL:
            return
        if held:
            kept = [hand.moved(held.pose) for hand in self._kept_hands]
            work = partial(self._finder.find, frame, held, robot, kept)
        else:
            work = partial(self._finder.anywhere, frame, robot, self._depth)
        self._searched_at = frame.time
        self._search_for_person = frame.time, self._station.controller.clock.start("person", work)

    def _note_person(self, time: float, person: Person) -> None:
        station, self._search_for_person = self._station, None
        self.hands = [box.moved(self._base_from_camera) for box in person.hands]
        station.person = [box.moved(self._base_from_camera) for box in person.boxes]
        station.watched_at = time
        if person.hands:
            self.touched_at = time
        if person.boxes:
            self.present_at = time
