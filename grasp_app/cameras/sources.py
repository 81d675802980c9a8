"""Reads pictures from files, folders, videos and cameras."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import get_args

import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.cameras.images import images_in, read_picture, refuse_huge
from grasp_app.cameras.live import LiveCamera, is_live
from grasp_app.cameras.live import Still as Still
from grasp_app.cameras.orientation import Orientation, Picture, Pixels
from grasp_app.cameras.realsense import RealSense
from grasp_app.cameras.webcam import Webcam
from grasp_app.errors import InputError

VIDEO_SUFFIXES = {".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg"}
FOLDER_RATE = 30.0
"""The rate, in frames a second, that is assumed for pictures with no times of their own."""


def stills(
    sources: Sequence[str], size: tuple[int, int] | None = None
) -> Iterator[Still | InputError]:
    """Gives every picture of the sources. One that cannot be read comes as its error.

    `size` is the camera file's. A camera is set to it, and a picture with an orientation tag is
    taken whichever way round has it, unless its source begins with `stored:` or `shown:`.
    """
    inputs = [
        (item, chosen) for path, chosen in map(split_choice, sources) for item in _expand(path)
    ]
    for index, (item, chosen) in enumerate(inputs):
        try:
            if isinstance(item, str):
                yield from open_camera(item, size, depth=True).stills()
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


def open_camera(
    source: str, size: tuple[int, int] | None = None, depth: bool = False
) -> LiveCamera:
    """Opens `webcam:N` or `realsense:SERIAL`. `depth` asks for depth, if the camera has it."""
    return Webcam.open(source, size) if is_webcam(source) else RealSense(source, size, depth)


def own_lens(sources: Sequence[str]) -> Intrinsics:
    """Gives the lens of sources that came with no camera file. Only a RealSense knows its own."""
    if len(sources) == 1 and is_live(sources[0]) and not is_webcam(sources[0]):
        with closing(RealSense(sources[0])) as camera:
            return camera.lens
    raise InputError(
        "Give the camera's intrinsics with --camera FILE. Only a RealSense needs none."
    )


def is_webcam(source: str) -> bool:
    return source.startswith("webcam:")


def split_choice(source: str) -> tuple[str, Pixels | None]:
    """Separates a source from the `stored:` or `shown:` that may stand before it."""
    for chosen in get_args(Pixels):
        if source.startswith(f"{chosen}:"):
            return source.removeprefix(f"{chosen}:"), chosen
    return source, None


def _expand(source: str) -> Sequence[Path | str]:
    if is_live(source):
        return [source]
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
    import av  # Slow to import.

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
