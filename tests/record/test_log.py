import json
import shutil
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.errors import InputError
from grasp_app.motion.recorded_path import read_path
from grasp_app.record.events import Message, Observation
from grasp_app.record.log import LogWriter
from grasp_app.record.reading import Record
from grasp_app.record.run_folder import new_run_folder
from grasp_app.robot.calibration import read_calibration

RELEASED = Path(__file__).parent / "version1"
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


def test_the_log_is_standard_mcap_with_all_of_a_run_in_it(run_folder):
    with (run_folder / "run.mcap").open("rb") as stream:
        summary = make_reader(stream, validate_crcs=True).get_summary()
    schemas = {
        channel.topic: summary.schemas[channel.schema_id] for channel in summary.channels.values()
    }
    assert set(schemas) >= {
        "/run",
        "/transitions",
        "/objects",
        "/grasps",
        "/plans",
        "/commands",
        "/joint_states",
        "/result",
    }
    assert schemas["/cameras/waist/image"].name == "foxglove.CompressedImage"
    assert all(json.loads(schema.data)["type"] == "object" for schema in schemas.values())
    record = Record(run_folder)
    assert record.result == json.loads((run_folder / "result.json").read_text())
    assert len(record.header["weights_sha256"]) == 8


def test_a_killed_run_loses_only_its_last_second(tmp_path):
    write_in_a_process(tmp_path, "os.kill(os.getpid(), signal.SIGKILL)")
    assert len(Record(tmp_path)["notes"]) == 100
    assert Record(tmp_path).result is None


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


def test_a_log_cut_anywhere_opens_and_one_damaged_inside_is_refused(run_folder, tmp_path):
    whole, file = (run_folder / "run.mcap").read_bytes(), tmp_path / "run.mcap"
    for share in (0.7, 0.85, 0.99):
        file.write_bytes(whole[: int(len(whole) * share)])
        assert Record(tmp_path).header["task"] == "pick_place"
    for content in (whole[:5000] + bytes(50) + whole[5050:], b"", b"not a log at all, really"):
        file.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            Record(tmp_path)


def test_a_newer_log_asks_for_an_upgrade(tmp_path):
    log = LogWriter(tmp_path / "run.mcap")
    log.note(Message(0, "run", {"format_version": 2}))
    log.close()
    with pytest.raises(InputError, match=r"version 2.*Upgrade"):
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


def test_a_moved_record_replays_its_physics(cli, run_folder, tmp_path):
    summary = cli(
        "replay", shutil.copytree(run_folder, tmp_path / "moved here"), "--reperceive", "--json"
    ).json
    assert (summary["success"], summary["matches_original"], summary["perception_changes"]) == (
        True,
        True,
        [],
    )
    assert summary["max_deviation_mm"] < 1
    assert summary["reperceived_pictures"] == 1


def test_a_replay_runs_the_commands_and_not_the_stored_poses(cli, run_folder, tmp_path):
    record, log = Record(run_folder), LogWriter(tmp_path / "run.mcap")
    for topic in ("run", "transitions", "commands", "joint_states", "truth", "result"):
        for time, data in record[topic]:
            if data.get("opening") != 0:  # The gripper is never told to close.
                log.note(Message(time, topic, data))
    log.close()
    summary = cli("replay", tmp_path, "--json").json
    assert (summary["success"], summary["matches_original"], summary["parts_in"]) == (
        False,
        False,
        "grasp",
    )


def test_a_scene_rebuilt_from_estimates_says_how_often_the_outcome_recurs(cli, run_folder):
    summary = cli("replay", run_folder, "--from-estimates", "--samples", 2, "--json").json
    assert summary["success"]
    assert 0 < summary["max_deviation_mm"] < 15
    assert 1 <= summary["recurrences"] <= summary["samples"] == 2


def test_other_settings_give_the_same_trial_another_end(cli, run_folder, tmp_path):
    (config := tmp_path / "narrow.yaml").write_text(
        "robot: {fingers: {left: [1, 1], right: [1, 1]}}"
    )
    summary = cli("replay", run_folder, "--config", config, "--json").json
    assert (summary["reason"], summary["matches_original"]) == ("no_grasp", False)
    assert summary["truth"][0]["start"] == Record(run_folder).result["truth"][0]["start"]


def test_what_the_first_release_stored_still_opens(cli):
    summary = cli("replay", RELEASED, "--json").json
    assert summary["success"]
    assert summary["max_deviation_mm"] < 10
    assert next(Record(RELEASED).looks()).decode().estimates[0].name == "sugar"
    assert read_calibration(RELEASED / "calibration.yaml").joint_offsets("left").any()
    assert read_path(RELEASED / "path.json").duration > 0.5
