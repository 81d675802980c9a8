"""The console and the live view, on a running robot and in a real browser."""

import json
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.app.run import Run
from grasp_app.files.documents import write_yaml
from grasp_app.record.live import LiveView
from grasp_app.record.reading import Record
from tests.browser import chromium, click_in_scene, fits_a_phone, visiting
from tests.support import ROOT, scene_of

SOUP = {"name": "soup", "xy": [0.6, -0.15]}


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@contextmanager
def console(*options):
    command = sys.executable, ROOT / "run_robot.py", "console", *map(str, options)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stderr if "http://" in line).split()[-1]
            process.send_signal(signal.SIGTERM)
            assert "Traceback" not in process.stderr.read()
            assert process.wait() == 0
        finally:
            process.kill()


@pytest.fixture
def page(browser, calibration_file, tmp_path, setup):
    """The console, with a plan for the soup that awaits the operator's word."""
    write_yaml(scene := tmp_path / "scene.yaml", {"objects": [SOUP]})
    options = "--rig", 1, "--calibration", calibration_file, "--scene", scene
    with (
        console(*options, "--out", tmp_path / "runs") as address,
        visiting(browser, address) as tab,
    ):
        expect(tab.get_by_role("heading", level=1)).to_have_text("Ready")
        expect(tab.get_by_role("button", name="Plan")).to_be_disabled()
        height = setup.settings.workcell.table.height
        camera = setup.rig.cameras["waist"]
        pixel = camera.lens.project([camera.mount.inverse().apply((0.6, -0.15, height + 0.05))])[0]
        picture = tab.get_by_alt_text("What the waist camera sees")
        expect(picture).not_to_have_js_property("naturalWidth", 0)
        x, y = pixel * picture.bounding_box()["width"] / camera.lens.width
        picture.click(position={"x": x, "y": y})
        click_in_scene(tab, (0.62, 0.12, height))
        tab.get_by_role("button", name="Plan").click()
        expect(tab.locator("#detail")).to_contain_text(
            re.compile(r"takes the soup.*x 0.6\d m, y 0.1")
        )
        yield tab


@pytest.mark.slow
def test_stop_halts_a_confirmed_move_and_leads_on_to_the_report(page, tmp_path):
    for camera in ("waist", "left", "right"):
        expect(page.get_by_alt_text(f"What the {camera} camera sees")).not_to_have_js_property(
            "naturalWidth", 0
        )
    assert fits_a_phone(page)
    page.route("**/now*", lambda route: route.abort())
    expect(page.get_by_text("No contact")).to_be_visible()
    page.unroute("**/now*")
    expect(page.get_by_text("No contact")).to_be_hidden()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#detail")).to_contain_text("pick")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Stopped")
    expect(page.locator("#runs")).to_contain_text("Stopped")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open the report").click()
    expect(opened.value.get_by_role("heading", level=1)).to_have_text("Stopped")
    record = Record(next((tmp_path / "runs").iterdir()))
    assert (record.result["reason"], record.result["harm"]) == ("stopped", [])
    assert "place" not in [state["name"] for state in record.result["states"]]
    # Each arm's last two setpoints are alike, which holds it where it is.
    last = [command["joints"] for _, command in record["commands"][-4:]]
    assert last[0] == last[1] and last[2] == last[3]


@pytest.mark.long
def test_a_clicked_object_ends_at_the_clicked_spot(page, tmp_path):
    spot = [float(page.locator(f"#{axis}").input_value()) for axis in "xy"]
    assert spot == pytest.approx((0.62, 0.12), abs=0.015)
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#detail")).to_contain_text("from its goal")
    page.get_by_role("button", name="Finish").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Success")
    result = json.loads(next(tmp_path.glob("runs/*/result.json")).read_text())
    assert np.allclose(result["truth"][0]["end"]["position"][:2], spot, atol=0.01)
    page.get_by_role("button", name="Start another run").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Ready")


@pytest.mark.long
def test_a_watched_run_ends_as_an_unwatched_one_and_hands_over_its_report(
    browser, setup, calibration, detector, tmp_path
):
    run = Run(setup, PickPlaceRequest(name="soup"), 0, scene_of(SOUP))

    def watched(view):
        with closing(view):
            return run.execute(calibration, detector, tmp_path, view=view)

    view = LiveView()
    with visiting(browser, view.address) as tab, ThreadPoolExecutor(1) as pool:
        result = pool.submit(watched, view).result
        expect(tab.get_by_role("heading", level=1)).to_contain_text("Running")
        expect(tab.get_by_role("link", name="Open the report")).to_be_visible()
        assert result().success
        with tab.expect_popup() as opened:  # The server has closed by now.
            tab.get_by_role("link", name="Open the report").click()
        expect(opened.value.get_by_role("heading", level=1)).to_have_text("Success")
    assert result() == run.execute(calibration, detector)
