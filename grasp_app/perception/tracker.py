"""Follows all objects through a video, while the detector looks for more beside it."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.perception.detector import Detection, Detector, overlap
from grasp_app.perception.estimates import Estimate, Rejection
from grasp_app.perception.track import MAX_GAP, Track
from grasp_app.perception.views import Picture

_SEARCH_INTERVAL, _LOST_SEARCH_INTERVAL = 2.0, 0.3
"""Seconds between runs of the slow detector: as a rule, and while an object is missing."""
_LAG = 0.29
"""Seconds of video after which a search's finds are taken up. A search that ends sooner is left
until then, so that a file gives the same poses each time."""
_PATIENCE = 0.03  # s that one frame may take, if it waits for a search.
_BACKLOG = (
    30  # Frames through which a search's finds are followed at most, which bounds the memory.
)


class _Search:
    """Detects in one frame on another thread, and follows what is new through the later frames."""

    def __init__(self, detector: Detector, frame: Frame, tracks: list[Track]) -> None:
        self.time, self._began, self._frames = frame.time, time.monotonic(), 0
        self.rejections: list[Rejection] = []
        self._worker = ThreadPoolExecutor(1)
        self._tracks = self._worker.submit(self._detect, detector, _kept(frame), tracks)

    def _detect(self, detector: Detector, frame: Frame, tracks: list[Track]) -> list[Track]:
        detection = detector.examine(frame)
        self.rejections = detection.rejections
        return [Track.start(found) for found in detection.estimates if not _is_among(found, tracks)]

    def follow(self, frame: Frame) -> None:
        self._frames += 1
        if self._frames <= _BACKLOG:
            self._tracks = self._worker.submit(_followed, self._tracks, _kept(frame))

    def finds(self, now: float, deadline: float) -> list[Track] | None:
        """Gives the new tracks once they are due and ready. Frames that come faster than they were
        filmed are held back meanwhile, but never past the deadline."""
        on_time = self._began + now - self.time
        wait([self._tracks], max(min(on_time, deadline) - time.monotonic(), 0))
        return self._tracks.result() if now - self.time >= _LAG and self._tracks.done() else None


def _kept(frame: Frame) -> Frame:
    """Copies a frame, since its caller may fill the same array again."""
    return Frame(frame.image.copy(), frame.intrinsics, frame.time)


def _followed(tracks: Future[list[Track]], frame: Frame) -> list[Track]:
    return [new for track in tracks.result() if (new := track.follow(Picture(frame)))]


class Tracker:
    """Follows all known objects through frames that are given in order.

    It looks for new objects now and then, and sooner after losing one. A frame waits for that
    search only if there is nothing to follow.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.tracks: list[Track] = []
        self._rejections: list[Rejection] = []
        self._search: _Search | None = None
        self._searched_at, self._missing = -np.inf, 0

    def update(self, frame: Frame) -> Detection:
        picture, deadline = Picture(frame), time.monotonic() + _PATIENCE
        followed = [track.follow(picture) for track in self.tracks]
        lost = followed.count(None)
        self.tracks = [track for track in followed if track]
        self._missing += lost
        if not self.tracks:
            self._search = None
        if self._search:
            self._attend(self._search, picture, deadline)
        interval = _LOST_SEARCH_INTERVAL if self._missing or not self.tracks else _SEARCH_INTERVAL
        if not self._search and (lost or not 0 <= frame.time - self._searched_at < interval):
            self._searched_at = frame.time
            if self.tracks:
                self._search = _Search(self._detector, frame, self.tracks)
            else:
                detection = self._detector.examine(replace(frame, depth=None))
                finds = [Track.settled(each, picture) for each in detection.estimates]
                self._take_up(finds, detection.rejections)
        pairs = [track.with_depth(picture) for track in self.tracks]
        self.tracks, estimates = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        names = {estimate.name for estimate in estimates}
        return Detection(estimates, [r for r in self._rejections if r.name not in names])

    def _attend(self, search: _Search, picture: Picture, deadline: float) -> None:
        now = picture.frame.time
        if (finds := search.finds(now, deadline)) is None:
            search.follow(picture.frame)
            return
        # After a very slow search, an object is sought where it was last seen.
        resumed = (
            Track.start(replace(each.estimate, time=now))
            if now - each.estimate.time > MAX_GAP
            else each
            for each in finds
        )
        self._search = None
        self._take_up([new for each in resumed if (new := each.follow(picture))], search.rejections)

    def _take_up(self, finds: list[Track], rejections: list[Rejection]) -> None:
        self._rejections = rejections
        for found in finds:
            if not _is_among(found.estimate, self.tracks):
                others = [
                    each for each in self.tracks if not overlap(each.estimate, found.estimate)
                ]
                self._missing = max(self._missing - (len(others) == len(self.tracks)), 0)
                self.tracks = [*others, found]


def _is_among(found: Estimate, tracks: list[Track]) -> bool:
    return any(
        each.name == found.name
        and overlap(each, found)
        and each.pose.angle_to(found.pose) < np.radians(15)
        for each in (track.estimate for track in tracks)
    )
