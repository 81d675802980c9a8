"""Reads pictures from files, folders, videos and webcams."""

import atexit
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import av
import cv2
import numpy as np

from grasp_app.cameras.images import images_in, read_picture, refuse_huge
from grasp_app.cameras.orientation import Orientation, Picture, Pixels
from grasp_app.errors import InputError
from grasp_app.geometry import Array

VIDEO_SUFFIXES = {".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg"}
FOLDER_RATE = 30.0
"""The rate, in frames a second, that is assumed for pictures with no times of their own."""
_WEBCAM = "webcam:"
_WEBCAM_TIMEOUT = 3.0  # s without a new picture, after which a webcam counts as stalled.
_MANUAL_EXPOSURE = 1  # V4L2_EXPOSURE_MANUAL.


@dataclass(frozen=True, eq=False)
class Still:
    """One RGB picture from a source, before it is given a lens."""

    name: str
    time: float
    """When it was captured, in seconds: into a file's sequence, or since 1970 for a webcam."""
    image: Array
    stream: str | None = None
    """The video or webcam that it is a frame of."""

    @property
    def is_live(self) -> bool:
        return is_webcam(self.name)


def stills(
    sources: Sequence[str], size: tuple[int, int] | None = None
) -> Iterator[Still | InputError]:
    """Gives every picture of the sources. One that cannot be read comes as its error.

    `size` is the camera file's. A webcam is set to it, and a picture with an orientation tag is
    taken whichever way round has it, unless its source begins with `stored:` or `shown:`.
    """
    inputs = [
        (item, chosen) for path, chosen in map(split_choice, sources) for item in _expand(path)
    ]
    for index, (item, chosen) in enumerate(inputs):
        try:
            if isinstance(item, int):
                yield from Webcam.open(item, size).stills()
            elif _is_video(item):
                for number, (seconds, frame) in enumerate(_video(item)):
                    yield Still(f"{item}#{number}", seconds, frame.fitting(size, chosen), str(item))
            else:
                image = read_picture(item).fitting(size, chosen)
                yield Still(str(item), index / FOLDER_RATE, image)
        except InputError as error:
            yield error


def picture_sizes(sources: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Gives the size of the first readable picture, as stored and as shown.

    It reads nothing until it is iterated, since few camera files lack a size of their own.
    """
    files = (item for path, _ in map(split_choice, sources) for item in _expand(path))
    for file in (item for item in files if isinstance(item, Path)):
        with suppress(InputError):
            picture = next(_video(file))[1] if _is_video(file) else read_picture(file)
            yield from picture.sizes
            return


def is_webcam(source: str) -> bool:
    return source.startswith(_WEBCAM)


def webcam_number(source: str) -> int:
    number = source.removeprefix(_WEBCAM)
    if not number.isdecimal() or len(number) > 3:
        raise InputError(f"'{source}' names no camera. Write webcam:0 for the first.")
    return int(number)


def split_choice(source: str) -> tuple[str, Pixels | None]:
    """Separates a source from the `stored:` or `shown:` that may stand before it."""
    for chosen in get_args(Pixels):
        if source.startswith(f"{chosen}:"):
            return source.removeprefix(f"{chosen}:"), chosen
    return source, None


def _expand(source: str) -> Sequence[Path | int]:
    if is_webcam(source):
        return [webcam_number(source)]
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    files = images_in(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} holds no pictures.")
    return files


def _is_video(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES


def _video(file: Path) -> Iterator[tuple[float, Picture]]:
    """Gives each frame with its time in seconds."""
    picture = None
    try:
        with (
            file.open("rb") as stream,
            av.open(stream, "r", metadata_errors="replace") as container,
        ):
            for number, frame in enumerate(container.decode(video=0)):
                refuse_huge(frame.width, frame.height, file)
                orientation, tag = Orientation(), ""
                if matrix := frame.side_data.get("DISPLAYMATRIX"):
                    orientation = Orientation.from_display_matrix(np.frombuffer(matrix, np.int32))
                    tag = f"display matrix, rotation {frame.rotation % 360}°"
                picture = Picture(str(file), frame.to_ndarray(format="rgb24"), orientation, tag)
                yield number / FOLDER_RATE if frame.time is None else frame.time, picture
    except (av.FFmpegError, OSError, IndexError) as error:
        raise InputError(f"{file} is damaged, or not a video.") from error
    if picture is None:
        raise InputError(f"{file} holds no frames.")


class Webcam:
    """Reads a webcam in a thread, so as always to give its newest picture.

    A driver's queue would give ever older ones to a slow reader.
    """

    def __init__(self, device: cv2.VideoCapture, name: str) -> None:
        self._device, self._name = device, name
        self._newest: Still | None = None
        self._changed: list[tuple[int, float]] = []
        """Each control that `lock` has set, with the value that it had before."""
        self._arrived, self._running = threading.Condition(), True
        self._reader = threading.Thread(target=self._read, daemon=True)

    @classmethod
    def open(cls, number: int, size: tuple[int, int] | None = None) -> "Webcam":
        device = cv2.VideoCapture(number)
        if not device.isOpened():
            raise InputError(f"webcam:{number} does not open. Is it plugged in, and not in use?")
        if size:
            device.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            device.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        return cls(device, f"{_WEBCAM}{number}")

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

    def newest(self, after: Still | None = None) -> Still:
        """Waits only for the first picture, or for one that is newer than `after`."""
        with self._arrived:
            if self._reader.ident is None:
                self._reader.start()
            self._arrived.wait_for(
                lambda: self._newest is not after or not self._running, _WEBCAM_TIMEOUT
            )
            if self._newest is None or self._newest is after:
                raise InputError(f"{self._name} has stopped sending pictures.")
            return self._newest

    def stills(self) -> Iterator[Still]:
        still = None
        with closing(self):
            while True:
                yield (still := self.newest(still))

    def close(self) -> None:
        atexit.unregister(self.close)
        self._unlock()  # First, because a stalled camera may never let the reader end.
        self._running = False
        if self._reader.ident is None:
            self._device.release()
        else:
            self._reader.join(_WEBCAM_TIMEOUT)

    def _change(self, control: int, value: float) -> bool:
        before = self._device.get(control)
        if accepted := self._device.set(control, value):
            self._changed.append((control, before))
        return accepted

    def _unlock(self) -> None:
        """Puts the controls back, the last first: an exposure can be set only while manual."""
        with self._arrived:
            while self._changed:
                self._device.set(*self._changed.pop())

    def _read(self) -> None:
        number = 0
        while self._running and self._device.grab():
            captured = time.time()
            image = cv2.cvtColor(self._device.retrieve()[1], cv2.COLOR_BGR2RGB)
            with self._arrived:
                self._newest, number = (
                    Still(f"{self._name}#{number}", captured, image, self._name),
                    number + 1,
                )
                self._arrived.notify()
        self._unlock()
        self._device.release()
        with self._arrived:
            self._running = False
            self._arrived.notify()
