"""Reads the records of an MCAP file, and finishes one that was cut off."""

import fcntl
import logging
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mcap.exceptions import EndOfFile, McapError
from mcap.records import Channel, McapRecord, Message, Schema
from mcap.stream_reader import CRCValidationError, StreamReader
from mcap.writer import MCAP0_MAGIC, Writer
from zstandard import ZstdError

from grasp_app.errors import InputError
from grasp_app.files.folders import appearing_whole
from grasp_app.record.log import LIBRARY

_MAX_RECORD = 200_000_000  # Bytes. A longer one is a damaged length, and would fill the memory.
_DAMAGE = (
    McapError, CRCValidationError, ZstdError, struct.error, KeyError, ValueError, MemoryError,
    OverflowError,
)  # fmt: skip


def messages_in(file: Path) -> Iterator[tuple[str, float, bytes]]:
    """Yields each message's topic, its time on the run's clock, and its content."""
    topics: dict[int, str] = {}
    for record in _records(file):
        if isinstance(record, Channel):
            topics[record.id] = record.topic
        elif isinstance(record, Message):
            yield topics.get(record.channel_id, ""), record.publish_time / 1e9, record.data


def finish_if_cut_off(file: Path) -> None:
    """Gives a killed run's log the index and the footer that standard readers need.

    The file as it was stays beside it. One that is still being written, or that cannot be
    replaced, is left alone.
    """
    with suppress(OSError, KeyError), file.open("rb") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        stream.seek(-len(MCAP0_MAGIC), os.SEEK_END)
        if stream.read() == MCAP0_MAGIC:
            return
        with appearing_whole(file) as partial:
            _copy(file, partial)
            file.replace(kept := file.with_name(f"{file.name}.cut"))
        said = "%s was cut off, and has been finished. The original is %s."
        logging.getLogger(__name__).info(said, file, kept.name)


def _copy(source: Path, target: Path) -> None:
    schemas, channels = {0: 0}, {}
    with target.open("xb") as stream:
        writer = Writer(stream)
        writer.start(library=LIBRARY)
        for r in _records(source):
            if isinstance(r, Schema) and r.id not in schemas:
                schemas[r.id] = writer.register_schema(r.name, r.encoding, r.data)
            elif isinstance(r, Channel) and r.id not in channels:
                schema = schemas[r.schema_id]
                channels[r.id] = writer.register_channel(r.topic, r.message_encoding, schema)
            elif isinstance(r, Message):
                writer.add_message(channels[r.channel_id], r.log_time, r.data, r.publish_time)
        writer.finish()


def _records(file: Path) -> Iterator[McapRecord]:
    with file.open("rb") as stream:
        try:
            reader = StreamReader(stream, validate_crcs=True, record_size_limit=_MAX_RECORD)
            yield from reader.records
        except _DAMAGE as error:
            # Trouble at the very end is a log that was cut short, and all before it is good.
            if not isinstance(error, EndOfFile) and stream.read(1):
                raise InputError(
                    f"{file} is damaged near byte {stream.tell()}, or is not an MCAP log."
                ) from error
