"""What every camera that is plugged into this computer shares."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import count

from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Array

TIMEOUT = 3.0
"""A camera has stalled after this many seconds without a new picture."""


@dataclass(frozen=True, eq=False)
class Still:
    """One RGB picture from a source, before it is given a lens."""

    name: str
    time: float
    """When it was captured, in seconds: into a file's sequence, or since 1970 for a camera."""
    image: Array
    stream: str | None = None
    """The video or camera that it is a frame of."""
    depth: Array | None = None
    """A depth camera measured these metres along z at each pixel, or zero where it could not."""

    @property
    def is_live(self) -> bool:
        return is_live(self.name)


def is_live(source: str) -> bool:
    return source.startswith(("webcam:", "realsense:"))


class LiveCamera(ABC):
    """Reads a camera in a thread, so as always to give its newest picture.

    A driver's queue would give ever older ones to a slow reader.
    """

    lens: Intrinsics | None = None
    """Some cameras know their own lens."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._newest: Still | None = None
        self._arrived, self._running = threading.Condition(), True
        self._reader = threading.Thread(target=self._read, daemon=True)

    def lock(self) -> dict[str, bool]:
        """Freezes the controls that would change the lens, and says which the camera accepted."""
        return {}

    def newest(self, after: Still | None = None) -> Still:
        """Waits only for the first picture, or for one that is newer than `after`."""
        with self._arrived:
            if self._reader.ident is None:
                self._reader.start()
            self._arrived.wait_for(lambda: self._newest is not after or not self._running, TIMEOUT)
            if self._newest is None or self._newest is after:
                raise InputError(f"{self.name} has stopped sending pictures. Check its cable.")
            return self._newest

    def stills(self) -> Iterator[Still]:
        still = None
        with closing(self):
            while True:
                yield (still := self.newest(still))

    def close(self) -> None:
        was_running, self._running = self._running, False
        if self._reader.ident is not None:
            self._reader.join(TIMEOUT)
        elif was_running:
            self._release()

    @abstractmethod
    def _take(self, name: str) -> Still | None:
        """Waits for the next picture, or gives None if there will be no more."""

    @abstractmethod
    def _release(self) -> None: ...

    def _read(self) -> None:
        names = (f"{self.name}#{number}" for number in count())
        while self._running and (still := self._take(next(names))):
            with self._arrived:
                self._newest = still
                self._arrived.notify_all()
        self._release()
        with self._arrived:
            self._running = False
            self._arrived.notify_all()
