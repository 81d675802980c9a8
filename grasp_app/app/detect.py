"""Perception over a sequence of pictures, and its files."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import images_in, read_channel, read_picture, write_image
from grasp_app.cameras.sources import FOLDER_RATE, Still, stills
from grasp_app.datasets.dope_results import DopeResults
from grasp_app.errors import InputError
from grasp_app.geometry import Array
from grasp_app.perception.detector import Detection, Detector
from grasp_app.perception.overlay import with_cuboids, with_regions
from grasp_app.perception.regions import Region
from grasp_app.perception.tracker import Tracker
from grasp_app.perception.views import Picture
from grasp_app.record.run_folder import new_run_folder

if TYPE_CHECKING:
    from grasp_app.perception.things import ThingFinder


@dataclass(frozen=True, eq=False)
class Finding:
    """All that was found in one picture."""

    still: Still
    frame: Frame
    detection: Detection
    seconds: float
    things: list[Region] | None = None
    """What stands on the table and is no known object; None if that was not asked for."""
    people: list[Region] | None = None

    def to_json(self, explain: bool) -> dict[str, object]:
        line: dict[str, object] = {
            "image": self.still.name,
            "time_ms": round(self.seconds * 1000, 1),
            "capture_time": self.frame.time,
            "objects": [e.to_json(self.frame.intrinsics) for e in self.detection.estimates],
        }
        for key, regions in (("things", self.things), ("people", self.people)):
            if regions is not None:
                line[key] = [region.to_json() for region in regions]
        if explain:
            rejections = self.detection.rejections
            line["not_reported"] = [{"name": r.name, "reason": r.reason} for r in rejections]
        return line

    def to_text(self, explain: bool) -> str:
        lines = [
            f"{self.still.name}: {len(self.detection.estimates)} found in "
            f"{self.seconds * 1000:.0f} ms"
        ]
        if self.things is not None and self.people is not None:
            lines[0] += f"; other things: {len(self.things)}, people: {len(self.people)}"
        for estimate in self.detection.estimates:
            position, quaternion = (
                " ".join(f"{v:6.3f}" for v in a) for a in estimate.own_pose.to_json().values()
            )
            lines.append(
                f"  {estimate.name:8} score {estimate.score:.2f}  at {position} m  xyzw "
                f"{quaternion}"
            )
        for name, regions in (("thing", self.things), ("person", self.people)):
            for region in regions or ():
                (left, top), (right, bottom) = region.outline.min(0), region.outline.max(0)
                lines.append(
                    f"  {name:8} score {region.score:.2f}  in columns {left:.0f} to {right:.0f}, "
                    f"rows {top:.0f} to {bottom:.0f}"
                )
        return "\n".join(
            lines + [f"  no {r.name}: {r.reason}" for r in self.detection.rejections if explain]
        )


class DepthMaps:
    """A folder of depth maps that are named as their pictures are."""

    def __init__(self, folder: Path, unit: float) -> None:
        self._folder, self._unit = folder, unit
        self._files = {file.stem: file for file in images_in(folder)}
        self._owners: dict[Path, str] = {}

    def of(self, still: Still) -> Array:
        file = self._files.get(Path(still.name).stem)
        if file is None:
            raise InputError(f"{self._folder} has no depth map of that name.")
        picture = still.stream or still.name
        if (owner := self._owners.setdefault(file, picture)) != picture:
            raise InputError(f"{file} is the depth map of {owner}. Run each folder by itself.")
        steps = read_channel(file)
        if steps.dtype == np.uint8:
            raise InputError(f"{file} has 8 bits: it is a picture of depth, not a depth map.")
        return np.asarray(np.nan_to_num(steps) * self._unit)


def find_in(
    sources: Sequence[str],
    lens: Intrinsics,
    detector: Detector,
    track: bool,
    depths: DepthMaps | None,
    thing_finder: "ThingFinder | None" = None,
) -> Iterator[Finding | InputError]:
    """Gives what each picture shows, with things and people if there is a finder for them. A
    picture that cannot be used comes as its error."""
    tracker, refused = Tracker(detector), None
    for still in stills(sources, lens.size):
        if isinstance(still, InputError):
            yield still
            continue
        if still.stream and still.stream == refused:
            continue
        try:
            frame = Frame(
                still.image, lens, still.time, depths.of(still) if depths else still.depth
            )
        except InputError as error:
            refused = still.stream
            if still.is_live:
                raise
            yield InputError(f"{still.name}: {error}")
            continue
        began, picture, things, people = time.perf_counter(), Picture(frame), None, None
        detection = tracker.update(frame) if track else detector.examine(picture)
        if thing_finder:
            from grasp_app.perception.people import find_people  # Slow to import.

            people = find_people(picture)
            things = thing_finder.find(picture, detection.estimates, people)
        yield Finding(still, frame, detection, time.perf_counter() - began, things, people)


def read_empty_table(file: Path, lens: Intrinsics) -> Frame:
    """The picture of the empty table, which must be of the camera's size."""
    image = read_picture(file).fitting(lens.size, None)
    try:
        return Frame(image, lens)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def saving(
    findings: Iterable[Finding | InputError], out: Path, explain: bool, dope: DopeResults | None
) -> Iterator[Finding | InputError]:
    """Passes them on, writing an overlay for each picture or video, and their JSON lines."""
    from grasp_app.record.video import video_file  # Slow to import.

    folder = new_run_folder("detect", out, ["detections.jsonl", *(dope.files if dope else ())])
    videos: dict[str, Callable[[Array], None]] = {}
    with ExitStack() as files:
        lines = files.enter_context(
            (folder / "detections.jsonl").open("w", encoding="utf-8", buffering=1)
        )
        for finding in findings:
            if isinstance(finding, Finding):
                lines.write(json.dumps(finding.to_json(explain)) + "\n")
                image = with_cuboids(finding.frame, finding.detection.estimates)
                image = with_regions(image, finding.things or (), finding.people or ())
                still = finding.still
                if dope:
                    dope.write(still, finding.detection.estimates, finding.frame.intrinsics)
                if still.stream is None:
                    write_image(_unused(folder, still.name, "-overlay.png"), image)
                else:
                    if still.stream not in videos:
                        videos[still.stream] = files.enter_context(
                            video_file(_unused(folder, still.stream, "-overlay.mp4"), FOLDER_RATE)
                        )
                    videos[still.stream](image)
            yield finding


def _unused(folder: Path, source: str, ending: str) -> Path:
    """Pictures from different folders may share a name, and nothing is written over."""
    first = folder / (Path(source.replace(":", "")).stem + ending)
    names = (first.with_stem(f"{first.stem}{number if number > 1 else ''}") for number in count(1))
    return next(name for name in names if not name.exists())
