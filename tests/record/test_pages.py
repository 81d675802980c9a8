"""In a real browser."""

import os
import shutil
import subprocess
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

from grasp_app.cameras.images import read_image
from grasp_app.record.events import Message
from grasp_app.record.live import LiveView
from grasp_app.record.reading import Record
from grasp_app.record.report import write_report
from grasp_app.record.summary import rate, summarise

MARKUP = "</script><img src=x onerror=\"document.title='ran'\">"


@pytest.fixture
def browse(tmp_path):
    """Gives the page as it stands after its scripts ran, and how much of it is the robot's red."""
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


def test_the_summary_counts_right_and_its_cells_are_not_formulas(tmp_path):
    row = {
        "backend": "mujoco",
        "rig": 0,
        "seed": 0,
        "metrics": {},
        "attempts": 1,
        "success": True,
        "reason": None,
        "message": "",
    }
    rows = [row | {"trial": f"t{k}", "group": "soup", "attempts": 1 + (k == 0)} for k in range(8)]
    rows += [
        row
        | {
            "trial": f"f{k}",
            "group": group,
            "success": False,
            "reason": "dropped",
            "message": "=1+1" + MARKUP,
        }
        for k, group in enumerate(("meat", "meat", "apart"))
    ]
    summary = summarise("dope", rows, ["apart"], tmp_path)
    assert (summary["trials"], summary["successes"], summary["first_attempt_successes"]) == (
        10,
        8,
        7,
    )
    assert summary["interval"] == [49.0, 94.3]
    assert (summary["by_reason"], summary["apart"]["trials"]) == ({"dropped": 2}, 1)
    assert "'=1+1" in (tmp_path / "trials.csv").read_text()
    page = (tmp_path / "summary.html").read_text()
    assert 'href="f0/report.html"' in page
    assert MARKUP not in page


def test_a_table_of_many_grasps_is_tidied_at_the_first_attempt_if_none_fails():
    rows = [
        {"task": "tidy", "success": True, "attempts": 3, "states": [{"name": name}]}
        for name in ("fetch", "fetch", "recover")
    ]
    assert rate(rows)["first_attempt_successes"] == 2
