"""Reads a run's log. It is data all through: opening one runs nothing from it."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.cameras.images import decode_image
from grasp_app.errors import InputError
from grasp_app.files.documents import PoseSection, refuse_newer, validate
from grasp_app.perception.estimates import Estimate
from grasp_app.record.events import Observation, Topic
from grasp_app.record.log import FILE, FORMAT_VERSION
from grasp_app.record.log_files import finish_if_cut_off, messages_in
from grasp_app.robot.calibration import Lens

Timed = tuple[float, Any]
_FOR_FOXGLOVE = ("/cameras/", "/scene/", "/tf", "/log")  # Large, or made from the other topics.


@dataclass(frozen=True)
class Look:
    """A logged picture, decoded only on request."""

    time: float
    camera: Any
    about: dict[str, Any]
    encoded: str
    encoded_depth: str | None = None

    def decode(self) -> Observation:
        lens = validate(Lens, self.about["intrinsics"], "the log").intrinsics
        source, depth = f"The logged picture at {self.time:.2f} s", None
        image = decode_image(base64.b64decode(self.encoded), source)
        if self.encoded_depth:
            content = base64.b64decode(self.encoded_depth)
            depth = decode_image(content, source, cv2.IMREAD_UNCHANGED).astype(np.float32) / 1000
        estimates = [Estimate.from_record(entry) for entry in self.about["objects"]]
        table = self.about.get("table")
        return Observation(
            self.time,
            self.camera,
            Frame(image, lens, self.about["captured"], depth),
            estimates,
            self.about["searched"],
            validate(PoseSection, table, "the log").pose if table else None,
        )


class Record:
    def __init__(self, folder: Path) -> None:
        """Opens a run's folder, or its log. A log that was cut off is finished."""
        self.file = _log_in(folder)
        self._topics: dict[str, list[Timed]] = defaultdict(list)
        self.narration: list[Timed] = []
        """These are the transitions and the notes together, in order even if their times tie."""
        for topic, time, content in messages_in(self.file):
            if not topic.startswith(_FOR_FOXGLOVE):
                self._topics[topic].append((time, json.loads(content)))
            if topic in ("/transitions", "/notes"):
                self.narration.append(self._topics[topic][-1])
        self.header = _checked(self["run"][0][1] if self["run"] else None, self.file)
        finish_if_cut_off(self.file)

    def __getitem__(self, topic: Topic) -> list[Timed]:
        return self._topics[f"/{topic}"]

    @property
    def result(self) -> dict[str, Any] | None:
        """None if the run was killed, or the disk filled."""
        return self["result"][-1][1] if self["result"] else None

    @property
    def duration(self) -> float:
        return max(messages[-1][0] for messages in self._topics.values() if messages)

    def state_at(self, time: float) -> str:
        return next(
            (data["state"] for when, data in reversed(self["transitions"]) if when <= time), ""
        )

    def joints(
        self, arm: str, key: str = "joints"
    ) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
        """The times and values of one field of an arm's measured states."""
        states = self["joint_states"]
        return np.array([time for time, _ in states]), np.array(
            [data[arm][key] for _, data in states]
        )

    def looks(self) -> Iterator[Look]:
        """In order, and one at a time, because a long run has thousands."""
        parts: dict[str, str] = {}
        for topic, time, content in messages_in(self.file):
            kind = topic.rsplit("/", 1)[-1] if topic.startswith("/cameras/") else None
            if kind in ("image", "depth"):
                parts[kind] = json.loads(content)["data"]
            elif kind == "estimates":
                pictures = parts.pop("image", ""), parts.pop("depth", None)
                yield Look(time, topic.split("/")[2], json.loads(content), *pictures)


def read_header(folder: Path) -> dict[str, Any]:
    """Reads only what a log says was run, which is quick."""
    file = _log_in(folder)
    topic, _, content = next(messages_in(file), ("", 0, b""))
    return _checked(json.loads(content) if topic == "/run" else None, file)


def _log_in(folder: Path) -> Path:
    file = folder / FILE if folder.is_dir() else folder
    if not file.is_file():
        raise InputError(f"{folder} is not a run's folder: it has no {FILE}.")
    return file


def _checked(header: dict[str, Any] | None, file: Path) -> dict[str, Any]:
    if header is None:
        raise InputError(
            f"{file} is damaged, or was not written by this program: it does not say what was run."
        )
    refuse_newer(header.get("format_version"), FORMAT_VERSION, file)
    return header
