"""Keeps track of a moving object, and of whoever holds it, while the arm does other things."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from grasp_app.boxes import Box, bears
from grasp_app.cameras.frames import Frame
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.person import Person, PersonFinder
from grasp_app.perception.refiner import behind
from grasp_app.perception.track import Track
from grasp_app.perception.views import Picture
from grasp_app.record.events import Observation
from tasks.station import Station
from tasks.stream import CameraStream

_STALE = 0.17  # s beyond the next picture, after which a pose is too old to move on.
_BACKLOG_INTERVAL = 0.1  # s between the frames that are kept during a search, for catching up.
_PERSON_INTERVAL = 0.15  # s between searches for the person: three times what one takes.
# An object is held still when it keeps within these metres and radians for these seconds.
_STEADY_SPREAD, _STEADY_TURN, _STEADY_TIME = 0.012, np.radians(5), 0.6
_ROBOT_SLACK = 0.012  # m, so that no sliver of the robot is taken for a person.
_IN_FRONT = 0.1  # m. A part of the robot that is no further in front of the camera is out of view.
_GONE_TIME = 1.0  # s with nobody in view, after which the person has left.
_FLICKER = 4  # Boxes that come and go with a still shadow. A hand and forearm take many more.
_IN_THE_AIR = 0.03  # m above the table, at which an object is taken to be in someone's hand.


@dataclass(frozen=True, eq=False)
class _Sight:
    frame: Frame
    robot: list[Box]
    """The robot was in these boxes, in the camera's frame, when the picture was taken."""


class Watcher:
    """Tracks an object that a person moves, and the person. Poses are in the base frame.

    Make it before the person comes into view, and use it inside `running`.
    """

    def __init__(
        self,
        station: Station,
        known: KnownObject,
        rate: float,
        in_hand: Callable[[], Estimate] | None = None,
    ) -> None:
        self.in_hand = in_hand
        """This says where the object is, once the robot holds it."""
        self._station, self.known, self._interval = station, known, 1 / rate
        self._base_from_camera = station.base_from_camera
        first = station.picture("waist")
        things = partial(station.finder.things, base_from_camera=self._base_from_camera)
        self._finder = station.compute(
            "carve", partial(PersonFinder, first, self._robot(first.time, _ROBOT_SLACK), things)
        )
        self._stream = CameraStream(station.cameras, station.controller.clock, "waist")
        self._track: Track | None = None
        self._backlog: deque[_Sight] = deque(maxlen=10)
        self._pending: tuple[_Sight, Callable[[], list[Track | None]]] | None = None
        self._search_for_person: tuple[float, Callable[[], list[Person]]] | None = None
        self._searched_at = -np.inf
        zone = station.settings.tasks.handoff.zone
        middle = station.world.base_from_table.apply(np.mean([zone.x, zone.y, zone.z], axis=1))
        self._depth = float(self._base_from_camera.inverse().apply(middle)[2])
        """The person's hand is likely to be this many metres from the camera."""
        self.history: deque[Estimate] = deque(maxlen=60)
        self.hands: list[Box] = []
        self._kept_hands: list[Box] = []
        self.touched_at = -np.inf
        """A hand was last seen on the object at this time."""
        self.present_at = -np.inf
        """Any part of a person was last seen at this time."""
        self._stirred_at, self._extent = -np.inf, 0
        """More than a still shadow was last seen at this time, and took up so many boxes."""

    @contextmanager
    def running(self) -> Iterator[None]:
        """Watches in the guard's place: a person is expected, and motions keep clear of them."""
        executor = self._station.executor
        with executor.guard.relieved():
            executor.watchers.append(self._tick)
            try:
                yield
            finally:
                executor.watchers.remove(self._tick)
                if self.sees_only_a_shadow:
                    self._station.world.saw_people((), self._station.now())

    @property
    def is_fresh(self) -> bool:
        return (
            self._track is not None
            and self._station.now() - self._track.estimate.time < _STALE + self._interval
        )

    @property
    def is_alone(self) -> bool:
        """Whether nobody has been in view for a while."""
        return self._station.world.watched_at - self.present_at > _GONE_TIME

    @property
    def sees_only_a_shadow(self) -> bool:
        """Whether all that may be a person has the colour of a shadow, and has long kept still."""
        return self._station.world.watched_at - self._stirred_at > 3 * _GONE_TIME

    def keep_hands(self, keep: bool) -> None:
        """Takes the hands to stay where they are on the object, for the robot is about to hide
        them."""
        self._kept_hands = (
            [hand.moved(self.history[-1].pose.inverse()) for hand in self.hands] if keep else []
        )

    def predict(self, ahead: float = 0.0) -> tuple[Pose, Array]:
        """Gives the object's pose so many seconds from now, and its velocity."""
        if not self._track or not self.is_fresh:
            raise TaskError(Reason.TARGET_LOST, f"The camera has lost the {self.known.name}.")
        velocity = (self._track.velocity.reshape(2, 3) @ self._base_from_camera.rotation.T).ravel()
        return self._base_from_camera @ self._track.pose_at(self._station.now() + ahead), velocity

    def steady(self) -> Estimate | None:
        """Gives the object at its mean pose, if it has kept still for a moment."""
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
        is_anything_there = self._track or self.in_hand or self._station.world.people
        if self._backlog and not self._pending and is_anything_there:
            self._begin()

    def _robot(self, time: float, slack: float = 0.0) -> list[Box]:
        """Gives the robot's boxes in the camera's frame, without the object that is watched."""
        camera_from_base = self._base_from_camera.inverse()
        boxes = (box.grown(slack).moved(camera_from_base) for box in self._station.body(time))
        return [
            box
            for box in boxes
            if box.corners[:, 2].max() > _IN_FRONT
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
            screens = [box.grown(_ROBOT_SLACK / 2) for box in sight.robot]
            visibility = behind(screens, self.known, track.estimate.pose)
            self._pending = (
                sight,
                clock.start("track", lambda: track.follow(Picture(sight.frame), visibility)),
            )
        else:
            self._backlog.clear()
            self._pending = sight, clock.start("detect", lambda: self._search(sight.frame))

    def _follow_held(self, sight: _Sight, by_arm: Estimate) -> Track:
        """Tracks the held object. It may have turned in the fingers, so the picture decides."""
        visibility = behind(
            sight.robot, self.known, (by_arm := by_arm.moved(self._base_from_camera.inverse())).pose
        )
        seen = self._track and self._track.follow(Picture(sight.frame), visibility)
        return seen or Track.start(replace(by_arm, time=sight.frame.time))

    def _search(self, frame: Frame) -> Track | None:
        """Looks for a copy of the object that is off the table, and was not there already."""
        station = self._station
        for estimate in station.detector.examine(Picture(frame), only=self.known.name).estimates:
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
                and self._is_in_the_air(box)
            ):
                return Track.start(estimate)
        return None

    def _is_in_the_air(self, box: Box) -> bool:
        world = self._station.world
        solids = [*world.furniture, *(thing.box for thing in world.objects)]
        return box.gap_to(world.table) > _IN_THE_AIR and not any(bears(s, box) for s in solids)

    def _take_in(self, sight: _Sight) -> None:
        station, frame, track = self._station, sight.frame, self._track
        station.emit(Observation(station.now(), "waist", frame, [track.estimate] if track else []))
        if track is None:
            self.history.clear()
            return
        self.history.append(track.estimate.moved(self._base_from_camera))
        if not self.in_hand and self._is_in_the_air(self.history[-1].box):
            self.present_at = self._stirred_at = frame.time  # Their hand may be out of view.
        self._depth = float(track.estimate.pose.position[2])
        self._look_for_person(sight, track.estimate)

    def _look_for_person(self, sight: _Sight, held: Estimate | None) -> None:
        """Starts a search, also when the object is lost: a hand is least predictable then."""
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
        boxes = [*person.boxes, *person.out_of_view]
        station.world.saw_people((box.moved(self._base_from_camera) for box in boxes), time)
        if person.hands:
            self.touched_at = time
        if person.boxes:
            self.present_at = max(self.present_at, time)
        if not person.may_be_a_shadow or abs(len(person.boxes) - self._extent) > _FLICKER:
            self._stirred_at, self._extent = time, len(person.boxes)
