"""Pictures from files, folders, videos and webcams."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import av
import cv2

from grasp_app.errors import InputError
from grasp_app.geometry import Array
from grasp_app.images import MAX_PIXELS, images_in, read_image

VIDEO_SUFFIXES = {".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg"}
FOLDER_RATE = 30.0
"""Frames a second at which a folder's pictures are taken to follow each other."""
_WEBCAM = "webcam:"
_WEBCAM_PATIENCE = 3.0


@dataclass(frozen=True, eq=False)
class Still:
    name: str
    time: float
    """Of capture: seconds into a file's sequence, or since 1970 for a webcam."""
    image: Array
    stream: str | None = None
    """The video or webcam that it is a frame of."""

    @property
    def is_live(self) -> bool:
        return is_webcam(self.name)


def stills(
    sources: Sequence[str], webcam_size: tuple[int, int] | None = None
) -> Iterator[Still | InputError]:
    """A picture that cannot be read comes as its error, so that the rest still run."""
    inputs = [item for source in sources for item in _expand(source)]
    for index, item in enumerate(inputs):
        try:
            if isinstance(item, int):
                yield from Webcam.open(item, webcam_size).stills()
            elif item.suffix.lower() in VIDEO_SUFFIXES:
                yield from _video(item)
            else:
                yield Still(str(item), index / FOLDER_RATE, read_image(item))
        except InputError as error:
            yield error


def is_webcam(source: str) -> bool:
    return source.startswith(_WEBCAM)


def webcam_number(source: str) -> int:
    number = source.removeprefix(_WEBCAM)
    if not number.isdecimal() or len(number) > 3:
        raise InputError(f"'{source}' names no camera. Write webcam:0 for the first.")
    return int(number)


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


def _video(file: Path) -> Iterator[Still]:
    try:
        with file.open("rb") as stream, av.open(stream, "r") as container:
            for number, frame in enumerate(container.decode(video=0)):
                if frame.width * frame.height > MAX_PIXELS:
                    raise InputError(
                        f"{file} is over the limit of {MAX_PIXELS // 10**6} megapixels."
                    )
                seconds = number / FOLDER_RATE if frame.time is None else frame.time
                yield Still(
                    f"{file}#{number}", seconds, frame.to_ndarray(format="rgb24"), str(file)
                )
    except (av.FFmpegError, OSError, IndexError) as error:
        raise InputError(f"{file} is damaged, or not a video.") from error


class Webcam:
    """Always gives the newest picture.

    A driver's queue would give ever older ones to a slow reader.
    """

    def __init__(self, device: cv2.VideoCapture, name: str) -> None:
        self._device, self._name = device, name
        self._newest: Still | None = None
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
        """Freezes what changes the lens or the picture. Says which of them the camera accepted."""
        for _ in range(30):  # Lets the automatic settings find their values first.
            self._device.read()
        exposure = self._device.get(cv2.CAP_PROP_EXPOSURE)
        manual = 1  # V4L2_EXPOSURE_MANUAL.
        return {
            "focus": self._device.set(cv2.CAP_PROP_AUTOFOCUS, 0),
            "exposure": self._device.set(cv2.CAP_PROP_AUTO_EXPOSURE, manual)
            and self._device.set(cv2.CAP_PROP_EXPOSURE, exposure),
        }

    def newest(self, after: Still | None = None) -> Still:
        """Waits only for the first picture, or for one that is newer than `after`."""
        with self._arrived:
            if self._reader.ident is None:
                self._reader.start()
            self._arrived.wait_for(
                lambda: self._newest is not after or not self._running, _WEBCAM_PATIENCE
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
        self._running = False
        if self._reader.is_alive():
            self._reader.join(_WEBCAM_PATIENCE)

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
        self._device.release()
        with self._arrived:
            self._running = False
            self._arrived.notify()
