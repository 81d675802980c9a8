"""Reads a run's log. It is data all through: opening one runs nothing from it."""

import base64
import json
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mcap.exceptions import EndOfFile, McapError
from mcap.records import Channel, Message
from mcap.stream_reader import CRCValidationError, StreamReader
from zstandard import ZstdError

from grasp_app.cameras.frames import Frame
from grasp_app.cameras.images import decode_image
from grasp_app.errors import InputError
from grasp_app.files.documents import PoseSection, refuse_newer, validate
from grasp_app.perception.estimates import Estimate
from grasp_app.record.events import Observation, Topic
from grasp_app.record.log import FILE, FORMAT_VERSION
from grasp_app.robot.calibration import Lens

Timed = tuple[float, Any]
_MAX_RECORD = 200_000_000


@dataclass(frozen=True)
class Look:
    """A logged picture, decoded only on request."""

    time: float
    camera: Any
    about: dict[str, Any]
    encoded: str

    def decode(self) -> Observation:
        lens = validate(Lens, self.about["intrinsics"], "the log").intrinsics
        image = decode_image(
            base64.b64decode(self.encoded), f"The logged picture at {self.time:.2f} s"
        )
        estimates = [Estimate.from_record(entry) for entry in self.about["objects"]]
        table = self.about.get("table")
        return Observation(
            self.time,
            self.camera,
            Frame(image, lens, self.about["captured"]),
            estimates,
            self.about["searched"],
            validate(PoseSection, table, "the log").pose if table else None,
        )


class Record:
    def __init__(self, folder: Path) -> None:
        self.file = folder / FILE if folder.is_dir() else folder
        if not self.file.is_file():
            raise InputError(f"{folder} is not a run's folder: it has no {FILE}.")
        self._topics: dict[str, list[Timed]] = defaultdict(list)
        for topic, time, content in self._messages():
            if not topic.endswith("/image"):
                self._topics[topic].append((time, json.loads(content)))
        if not self["run"]:
            raise InputError(
                f"{self.file} is damaged, or was not written by this program: it does not "
                "say what was run."
            )
        self.header: dict[str, Any] = self["run"][0][1]
        refuse_newer(self.header.get("format_version"), FORMAT_VERSION, self.file)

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
        picture = ""
        for topic, time, content in self._messages():
            if topic.endswith("/image"):
                picture = json.loads(content)["data"]
            elif topic.endswith("/estimates"):
                yield Look(time, topic.split("/")[2], json.loads(content), picture)

    def _messages(self) -> Iterator[tuple[str, float, bytes]]:
        topics: dict[int, str] = {}
        with self.file.open("rb") as stream:
            try:
                for record in StreamReader(
                    stream, validate_crcs=True, record_size_limit=_MAX_RECORD
                ).records:
                    if isinstance(record, Channel):
                        topics[record.id] = record.topic
                    elif isinstance(record, Message):
                        yield topics[record.channel_id], record.log_time / 1e9, record.data
            except (
                McapError,
                CRCValidationError,
                ZstdError,
                struct.error,
                KeyError,
                ValueError,
                MemoryError,
                OverflowError,
            ) as error:
                # Trouble at the very end is a log that was cut short, and all before it is good.
                if not isinstance(error, EndOfFile) and stream.read(1):
                    raise InputError(
                        f"{self.file} is damaged near byte {stream.tell()}, or is not an MCAP log."
                    ) from error
