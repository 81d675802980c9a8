"""One pick through the command line: what it prints, its files, its pages and its replays."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import av
import numpy as np
import pytest
from mcap.reader import make_reader

from grasp_app.cameras.images import read_image
from grasp_app.errors import InputError
from grasp_app.record.events import Message
from grasp_app.record.live import LiveView
from grasp_app.record.log import LogWriter
from grasp_app.record.reading import Record
from grasp_app.record.report import write_report
from tests.support import MARKUP, ROOT


@pytest.fixture(scope="module")
def ending(calibration_file, tmp_path_factory):
    """The run has a process of its own, so that its output is just what a user would get."""
    folder = tmp_path_factory.mktemp("run")
    task = "--task", "pick_place", "--object", "soup", "--seed", "2", "--rig", "1", "--json"
    files = "--calibration", calibration_file, "--out", folder
    command = sys.executable, ROOT / "run_robot.py", *task, *files
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def run_folder(ending):
    return ending.args[-1]


def test_a_run_prints_its_result_and_leaves_its_files(ending, run_folder):
    result = json.loads(ending.stdout)
    assert (ending.returncode, result["success"], result["reason"]) == (0, True, None)
    assert (result["robot"], result["believed"], result["harm"]) == ("baxter", True, [])
    assert result == json.loads((run_folder / "result.json").read_text())
    assert all(state["name"] in ending.stderr for state in result["states"])
    assert read_image(run_folder / "camera.png").shape == (480, 640, 3)
    with av.open(run_folder / "video.mp4") as video:
        assert video.duration / 1e6 == pytest.approx(result["states"][-1]["end"], abs=1)


@pytest.fixture
def browse(tmp_path):
    """Gives a page in a real browser after its scripts ran, and how much is the robot's red."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None and not os.environ.get("CI"):
        pytest.skip("needs Chromium")

    def visit(address):
        flags = (
            "headless disable-gpu disable-quic no-first-run disable-background-networking "
            "disable-component-update disable-sync dump-dom virtual-time-budget=1500 "
            "window-size=1100,1500"
        )
        flags = [
            *flags.split(),
            f"user-data-dir={tmp_path / 'profile'}",
            f"screenshot={tmp_path / 'page.png'}",
            *["no-sandbox"] * (os.geteuid() == 0),
        ]
        page = subprocess.run(
            [program, *(f"--{flag}" for flag in flags), address],
            capture_output=True,
            text=True,
            timeout=90,
            check=True,
        )
        red, green, blue = read_image(tmp_path / "page.png").astype(int).T
        return page.stdout, np.count_nonzero((red > 100) & (green < 50) & (green == blue))

    return visit


def test_the_report_draws_the_robot_and_keeps_text_as_text(run_folder, browse, tmp_path):
    record = Record(run_folder)
    record.result["message"] = record["notes"][0][1]["text"] = record["transitions"][1][1][
        "state"
    ] = MARKUP
    write_report(record, tmp_path / "report.html")
    page, red = browse((tmp_path / "report.html").as_uri())
    assert "<title>pick_place: Success</title>" in page
    assert "0.0 s, look</output>" in page
    assert "<img src=" + '"x"' not in page
    assert red > 5000


def test_the_error_split_finds_the_calibrations_error(run_folder):
    """The tests' calibration is 3 mm off at the waist, which the wrist camera's look removes."""
    grasp, release = (split for _, split in Record(run_folder)["errors"])
    assert (grasp["moment"], release["moment"]) == ("grasp", "release")
    assert grasp["calibration_mm"] < 1
    assert release["miss_mm"] == pytest.approx(
        Record(run_folder).result["metrics"]["place_error_mm"], abs=2.5
    )


def test_the_live_view_shows_the_run_only_at_its_secret_loopback_address(run_folder, browse):
    record = Record(run_folder)
    with closing(LiveView()) as view:
        for topic in ("run", "joint_states", "truth"):
            view.note(Message(0, topic, record[topic][0][1]))
        view.note(next(record.looks()).decode())
        view.note(Message(0, "notes", {"text": MARKUP}))
        view.note(Message(0, "result", record.result))
        page, red = browse(view.address)
        assert view.address.startswith("http://127.0.0.1:")
        with pytest.raises(HTTPError, match="404"):
            build_opener(ProxyHandler({})).open(view.address.rsplit("/", 2)[0] + "/now")
    assert "Success. Done.</h1>" in page
    assert "&lt;img src=x" in page
    assert red > 2000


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


def test_a_log_cut_anywhere_opens_and_one_damaged_inside_is_refused(run_folder, tmp_path):
    whole, file = (run_folder / "run.mcap").read_bytes(), tmp_path / "run.mcap"
    for share in (0.7, 0.85, 0.99):
        file.write_bytes(whole[: int(len(whole) * share)])
        assert Record(tmp_path).header["task"] == "pick_place"
    for content in (whole[:5000] + bytes(50) + whole[5050:], b"", b"not a log at all, really"):
        file.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            Record(tmp_path)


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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_scene_rebuilt_from_estimates_says_how_often_the_outcome_recurs(cli, run_folder):
    summary = cli("replay", run_folder, "--from-estimates", "--samples", 2, "--json").json
    assert summary["success"]
    assert 0 < summary["max_deviation_mm"] < 15
    assert 1 <= summary["recurrences"] <= summary["samples"] == 2


@pytest.mark.slow
def test_other_settings_give_the_same_trial_another_end(cli, run_folder, tmp_path):
    (config := tmp_path / "narrow.yaml").write_text(
        "robot: {fingers: {left: [1, 1], right: [1, 1]}}"
    )
    summary = cli("replay", run_folder, "--config", config, "--json").json
    assert (summary["reason"], summary["matches_original"]) == ("no_grasp", False)
    assert summary["truth"][0]["start"] == Record(run_folder).result["truth"][0]["start"]
