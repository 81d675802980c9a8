"""How perception's time and memory grow with the objects in view, and with the picture's size."""

import resource
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import ycb_objects
from grasp_app.objects.raster import draw_tightly
from grasp_app.perception.detector import Detector
from grasp_app.perception.track import Track
from grasp_app.perception.views import Picture

_CASES = [(count, (640, 480)) for count in (1, 5, 10, 20, 30)] + [
    (5, size) for size in ((1280, 720), (1920, 1080), (3840, 2160))
]
_COLUMNS, _ROWS = 10, 3
_PITCH, _DISTANCE = (0.17, 0.3), 1.5  # m between the objects, and from the camera.


def measure_scaling(weights: Path | None) -> list[dict[str, object]]:
    """Each case runs alone in a new process, so that the peak of memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return [pool.submit(_case, weights, *case).result() for case in _CASES]


def _case(weights: Path | None, count: int, size: tuple[int, int]) -> dict[str, object]:
    detector, frame = Detector(weights=weights), _shelves(count, size)
    tracks = [Track.start(each) for each in detector.examine(frame).estimates]
    later = Picture(replace(frame, time=1 / 30))
    detect = _median_ms(partial(detector.examine, frame))
    track = _median_ms(lambda: [each.follow(later) for each in tracks])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Bytes on macOS, and kB elsewhere.
    return {
        "picture": "x".join(map(str, size)),
        "objects": count,
        "found": len(tracks),
        "detect_ms": detect,
        "track_ms": track,
        "memory_mb": round(peak / (1e6 if sys.platform == "darwin" else 1e3)),
    }


def _median_ms(work: Callable[[], object]) -> float:
    return round(1000 * float(np.median(timeit.repeat(work, number=1, repeat=5))), 1)


def _shelves(count: int, size: tuple[int, int]) -> Frame:
    """Draws copies of the five YCB objects in rows, over a mottled wall."""
    rng, lens = np.random.default_rng(0), Intrinsics.with_field_of_view(*size, np.radians(62))
    image = cv2.resize(
        rng.integers(90, 150, (12, 16, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC
    )
    for place, known in zip(
        rng.permutation(_COLUMNS * _ROWS)[:count], cycle(ycb_objects().values())
    ):
        x, y = (np.array(divmod(place, _ROWS)) - ((_COLUMNS - 1) / 2, (_ROWS - 1) / 2)) * _PITCH
        pose = Pose.at((x, y, _DISTANCE), (0.4, 0, 0)) @ Pose.at(
            (0, 0, 0), (0, rng.uniform(2.5, 3.8), 0)
        )
        drawing, window = draw_tightly(known.mesh, pose, lens)
        image[window][drawing.mask] = drawing.colours()[drawing.mask]
    return Frame(cv2.GaussianBlur(image, (0, 0), 0.7), lens)
