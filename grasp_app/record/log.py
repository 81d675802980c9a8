"""Writes a run's MCAP log as it goes, from a thread of its own."""

import fcntl
import json
import logging
import queue
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import Writer

from grasp_app.record import foxglove
from grasp_app.record.events import Event, GraspTarget, Observation
from grasp_app.record.schemas import schema_of
from grasp_app.robot.calibration import Lens

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
FILE = "run.mcap"
LIBRARY = "grasp-app"
_FLUSH_INTERVAL = 0.25  # s between flushes, which is about the most of the log that a crash loses.
_DEPTH_INTERVAL = 1.0  # s between the depth maps of a stream, each as large as ten of its pictures.
# These bound the memory that the queue takes when the disk falls behind.
_MAX_WAITING_PICTURES = 60
_MAX_WAITING = 100_000  # Events of any kind.


class LogWriter:
    """Writes events to an MCAP file, and never makes the caller of `note` wait.

    If the disk falls behind, pictures are dropped first. If it fills, the log ends there.
    A message's `publish_time` is on the run's clock, and its `log_time` on the wall clock.
    """

    def __init__(self, file: Path) -> None:
        self._stream = file.open("xb")
        fcntl.flock(self._stream, fcntl.LOCK_EX)  # A reader can tell that it is not cut off.
        self._writer = Writer(self._stream)
        self._writer.start(library=LIBRARY)
        self._began, self._depth_due = time.time_ns(), 0.0
        self._scene: foxglove.SceneTopics | None = None
        self._channels: dict[str, int] = {}
        self._waiting: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._room_for_pictures = threading.Semaphore(_MAX_WAITING_PICTURES)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def note(self, event: Event) -> None:
        if not self._thread.is_alive() or self._waiting.qsize() > _MAX_WAITING:
            return
        if not isinstance(event, Observation) or self._room_for_pictures.acquire(blocking=False):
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
        if isinstance(event, Observation):
            self._write_picture(event)
            self._room_for_pictures.release()
            return
        message = event.as_message() if isinstance(event, GraspTarget) else event
        self._add(f"/{message.topic}", message.time, message.data)
        try:
            if message.topic == "run":
                self._scene = foxglove.SceneTopics(message.data)
            stamp = self._stamp(message.time)
            drawn = [*foxglove.log_lines(message, stamp)]
            drawn += self._scene.after(message, stamp) if self._scene else ()
        except Exception as error:  # The record matters more than any view of it.
            log.error("The log goes on without its 3-D scene: %r", error)
            self._scene, drawn = None, []
        for topic, data in drawn:
            self._add(topic, message.time, data)

    def _write_picture(self, seen: Observation) -> None:
        camera, frame, stamp = seen.camera, seen.frame, self._stamp(seen.frame.time)
        kind = "png" if seen.searched else "jpeg"  # Lossless if a replay may detect in it.
        messages = {
            "calibration": foxglove.calibration(camera, frame.intrinsics, stamp),
            "image": foxglove.picture(camera, frame.image, kind, stamp),
            "annotations": foxglove.annotations(seen, stamp),
        }
        if frame.depth is not None and (seen.searched or seen.time >= self._depth_due):
            self._depth_due = seen.time + _DEPTH_INTERVAL
            millimetres = np.nan_to_num(frame.depth * 1000).round().clip(0, 65535).astype(np.uint16)
            messages["depth"] = foxglove.picture(camera, millimetres, "png", stamp)
        messages["estimates"] = {
            "captured": frame.time,
            "searched": seen.searched,
            "table": seen.camera_from_table and seen.camera_from_table.to_json(),
            "intrinsics": Lens.of(frame.intrinsics).model_dump(),
            "objects": [estimate.to_record() for estimate in seen.estimates],
        }
        for name, data in messages.items():
            self._add(f"/cameras/{camera}/{name}", seen.time, data)

    def _stamp(self, seconds: float) -> dict[str, Any]:
        return foxglove.timestamp(self._began + round(seconds * 1e9))

    def _add(self, topic: str, seconds: float, data: dict[str, Any]) -> None:
        if topic not in self._channels:
            name, schema = schema_of(topic, data)
            number = self._writer.register_schema(name, "jsonschema", json.dumps(schema).encode())
            self._channels[topic] = self._writer.register_channel(topic, "json", number)
        elapsed, content = round(seconds * 1e9), json.dumps(data, separators=(",", ":")).encode()
        self._writer.add_message(self._channels[topic], self._began + elapsed, content, elapsed)
