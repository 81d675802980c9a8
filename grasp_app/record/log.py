"""Writes a run's MCAP log as it goes, from a thread of its own."""

import base64
import json
import logging
import queue
import threading
import time
from pathlib import Path
from typing import Any

import cv2
from mcap.writer import Writer

from grasp_app.record.events import Event, Message, Observation
from grasp_app.robot.calibration import Lens

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
FILE = "run.mcap"
_FLUSH_INTERVAL = 0.25  # s between flushes, which is about the most of the log that a crash loses.
# These bound the memory that the queue takes when the disk falls behind.
_MAX_WAITING_PICTURES = 60
_MAX_WAITING = 100_000  # Events of any kind.

_STAMP = {
    "type": "object",
    "title": "time",
    "properties": {"sec": {"type": "integer"}, "nsec": {"type": "integer"}},
}
_IMAGE_SCHEMA = {
    "type": "object",
    "properties": {
        "timestamp": _STAMP,
        "frame_id": {"type": "string"},
        "data": {"type": "string", "contentEncoding": "base64"},
        "format": {"type": "string"},
    },
}


class LogWriter:
    """Writes events to an MCAP file, and never makes the caller of `note` wait.

    If the disk falls behind, pictures are dropped first. If it fills, the log ends there.
    """

    def __init__(self, file: Path) -> None:
        self._stream = file.open("xb")
        self._writer = Writer(self._stream)
        self._writer.start(library="grasp-app")
        self._channels: dict[str, int] = {}
        self._waiting: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._room_for_pictures = threading.Semaphore(_MAX_WAITING_PICTURES)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def note(self, event: Event) -> None:
        if not self._thread.is_alive() or self._waiting.qsize() > _MAX_WAITING:
            return
        if isinstance(event, Message) or (
            isinstance(event, Observation) and self._room_for_pictures.acquire(blocking=False)
        ):
            self._waiting.put(event)

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def _work(self) -> None:
        try:
            with self._stream:
                self._write_until_closed()
                self._writer.finish()
        except OSError as error:
            log.error("The log ends here, and the run goes on without it: %s", error.strerror)

    def _write_until_closed(self) -> None:
        flushed_at = time.monotonic()
        while True:
            try:
                event = self._waiting.get(timeout=_FLUSH_INTERVAL)
            except queue.Empty:
                pass
            else:
                if event is None:
                    return
                self._write(event)
            if time.monotonic() - flushed_at > _FLUSH_INTERVAL:
                self._writer.flush()
                flushed_at = time.monotonic()

    def _write(self, event: Event) -> None:
        if isinstance(event, Message):
            self._add(f"/{event.topic}", event.time, event.data)
        elif isinstance(event, Observation):
            frame = event.frame
            kind = "png" if event.searched else "jpeg"  # Lossless if a replay may detect in it.
            encoded = cv2.imencode(
                f".{kind}",
                cv2.cvtColor(frame.image, cv2.COLOR_RGB2BGR),
                [] if event.searched else [cv2.IMWRITE_JPEG_QUALITY, 80],
            )[1]
            stamp = dict(zip(("sec", "nsec"), divmod(round(frame.time * 1e9), 10**9), strict=True))
            picture = {
                "timestamp": stamp,
                "frame_id": event.camera,
                "format": kind,
                "data": base64.b64encode(encoded.tobytes()).decode(),
            }
            self._add(f"/cameras/{event.camera}/image", event.time, picture)
            about = {
                "captured": frame.time,
                "searched": event.searched,
                "table": event.camera_from_table and event.camera_from_table.to_json(),
                "intrinsics": Lens.of(frame.intrinsics).model_dump(),
                "objects": [estimate.to_record() for estimate in event.estimates],
            }
            self._add(f"/cameras/{event.camera}/estimates", event.time, about)
            self._room_for_pictures.release()

    def _add(self, topic: str, seconds: float, data: dict[str, Any]) -> None:
        if topic not in self._channels:
            is_image = topic.endswith("/image")
            name = (
                "foxglove.CompressedImage" if is_image else f"grasp_app.{topic.rsplit('/', 1)[1]}"
            )
            schema = self._writer.register_schema(
                name,
                "jsonschema",
                json.dumps(_IMAGE_SCHEMA if is_image else _schema_of(data)).encode(),
            )
            self._channels[topic] = self._writer.register_channel(topic, "json", schema)
        stamp = round(seconds * 1e9)
        self._writer.add_message(self._channels[topic], stamp, json.dumps(data).encode(), stamp)


def _schema_of(value: object) -> dict[str, Any]:
    """Infers a JSON schema from a topic's first message, so that Foxglove can plot its fields."""
    if isinstance(value, dict):
        return {
            "type": "object",
            "properties": {
                k: _schema_of(v) for k, v in value.items() if v is not None and _is_flat(v)
            },
        }
    if isinstance(value, list | tuple):
        return {"type": "array", "items": _schema_of(value[0] if value else {})}
    return {
        "type": "boolean"
        if isinstance(value, bool)
        else "string"
        if isinstance(value, str)
        else "number"
    }


def _is_flat(value: object) -> bool:
    """Tells whether a value is anything but an array of arrays, which Foxglove's schemas lack."""
    return not (isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple))
