import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import pytest
from mcap.reader import make_reader

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.errors import InputError
from grasp_app.record.events import Message, Observation
from grasp_app.record.log import LogWriter
from grasp_app.record.reading import Record
from grasp_app.record.run_folder import new_run_folder

WRITER = """
    import os, resource, signal, sys, time
    from pathlib import Path
    from grasp_app.record.events import Message
    from grasp_app.record.log import LogWriter
    log = LogWriter(Path(sys.argv[1]) / "run.mcap")
    log.note(Message(0, "run", {"format_version": 1}))
    for k in range(100):
        log.note(Message(k, "notes", {"text": "kept"}))
    time.sleep(1)
"""


def write_in_a_process(folder, ending):
    script = textwrap.dedent(WRITER) + textwrap.dedent(ending)
    return subprocess.run(
        [sys.executable, "-c", script, folder], capture_output=True, text=True, check=False
    )


def test_a_killed_run_loses_only_its_last_second(tmp_path):
    write_in_a_process(tmp_path, "os.kill(os.getpid(), signal.SIGKILL)")
    assert len(Record(tmp_path)["notes"]) == 100
    assert Record(tmp_path).result is None
    with (tmp_path / "run.mcap").open("rb") as stream:  # Opening it has finished it.
        assert len(list(make_reader(stream).iter_messages("/notes"))) == 100


def test_a_log_that_is_still_being_written_is_read_and_left_alone(tmp_path):
    log = LogWriter(file := tmp_path / "run.mcap")
    log.note(Message(0, "run", {"format_version": 2}))
    while file.stat().st_size < 100:
        time.sleep(0.05)
    assert Record(tmp_path).result is None
    log.note(Message(1, "notes", {"text": "later"}))
    log.close()
    assert len(Record(tmp_path)["notes"]) == len(list(tmp_path.iterdir())) == 1


def test_depth_is_kept_to_the_millimetre(tmp_path):
    depth = np.random.default_rng(0).uniform(-0.5, 3, (8, 8)).clip(0).astype("f4")
    image, lens = np.zeros((8, 8, 3), "u1"), Intrinsics.ideal(8, 8, 8)
    log = LogWriter(tmp_path / "run.mcap")
    log.note(Message(0, "run", {"format_version": 2}))
    log.note(Observation(0, "waist", Frame(image, lens, 0, depth), [], searched=True))
    log.note(Observation(0, "left", Frame(image, lens), []))
    log.close()
    waist, left = (look.decode().frame for look in Record(tmp_path).looks())
    assert np.abs(waist.depth - depth).max() < 0.00051 and left.depth is None


def test_a_full_disk_ends_the_log_and_not_the_run(tmp_path):
    ending = write_in_a_process(
        tmp_path,
        """
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        for k in range(300):
            log.note(Message(k, "notes", {"text": os.urandom(500).hex()}))
        log.close()
        """,
    )
    assert (ending.returncode, "The log ends here" in ending.stderr) == (0, True)
    assert len(Record(tmp_path)["notes"]) >= 100


def test_a_stalled_disk_neither_blocks_the_run_nor_fills_memory(tmp_path, monkeypatch):
    freed, write = threading.Event(), LogWriter._write
    monkeypatch.setattr(LogWriter, "_write", lambda self, event: (freed.wait(), write(self, event)))
    log = LogWriter(tmp_path / "run.mcap")
    frame = Frame(np.zeros((8, 8, 3), "u1"), Intrinsics.ideal(8, 8, 8))
    log.note(Message(0, "run", {"format_version": 1}))
    for k in range(1000):
        log.note(Observation(k, "waist", frame, []))
        log.note(Message(k, "commands", {}))
    freed.set()
    log.close()
    assert len(Record(tmp_path)["commands"]) == 1000
    assert 0 < len(list(Record(tmp_path).looks())) < 100


def test_a_newer_log_asks_for_an_upgrade(tmp_path):
    log = LogWriter(tmp_path / "run.mcap")
    log.note(Message(0, "run", {"format_version": 3}))
    log.close()
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
        Record(tmp_path)


def test_an_earlier_run_is_never_overwritten(tmp_path):
    for text in ("first", "second", "third"):
        (new_run_folder("run", tmp_path, ["result.json"]) / "result.json").write_text(text)
    assert sorted(file.read_text() for file in tmp_path.rglob("result.json")) == [
        "first",
        "second",
        "third",
    ]
    assert new_run_folder("run", None) != new_run_folder("run", None)
