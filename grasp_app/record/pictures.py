"""Makes a run's picture and its video from its log."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from grasp_app.cameras.images import write_image
from grasp_app.geometry import Array
from grasp_app.perception import overlay
from grasp_app.record.reading import Look, Record
from grasp_app.record.video import video_file


def annotated(look: Look, width: int | None = None) -> Array:
    """Gives a logged picture with its estimates' cuboids drawn on, at `width` pixels if given."""
    observation = look.decode()
    image = overlay.with_cuboids(observation.frame, observation.estimates)
    return (
        cv2.resize(
            image, (width, round(width * len(image) / image.shape[1])), interpolation=cv2.INTER_AREA
        )
        if width
        else image
    )


def write_first_look(record: Record, file: Path) -> None:
    """Writes the first picture in which anything was found, or else the very first."""
    if look := next((look for look in record.looks() if look.about["objects"]), None) or next(
        record.looks(), None
    ):
        write_image(file, annotated(look))


def write_video(
    record: Record, file: Path, footage: Iterable[tuple[float, Array]], rate: float
) -> None:
    """Writes the simulator's footage beside the latest pictures of the waist and a wrist."""
    looks = record.looks()
    upcoming, insets = next(looks, None), dict[bool, Array]()
    with video_file(file, rate) as append:
        for time, scene in footage:
            size, latest = (scene.shape[1] // 2, scene.shape[0] // 2), {}
            while upcoming and upcoming.time <= time:
                latest[upcoming.camera == "waist"], upcoming = upcoming, next(looks, None)
            for is_waist, look in latest.items():
                insets[is_waist] = cv2.resize(annotated(look), size, interpolation=cv2.INTER_AREA)
                overlay.write(
                    insets[is_waist], f"{look.camera} camera at {look.time:.1f} s", (6, 16)
                )
            overlay.write(scene, f"simulated  {time:5.1f} s  {record.state_at(time)}", (8, 22))
            blank = np.full((*size[::-1], 3), 30, np.uint8)
            append(
                np.hstack([scene, np.vstack([insets.get(True, blank), insets.get(False, blank)])])
            )
