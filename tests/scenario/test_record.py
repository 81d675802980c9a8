"""One pick through the command line: what it prints, its files, its pages and its replays."""

import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict

import av
import jsonschema
import numpy as np
import pytest
from mcap.reader import make_reader
from playwright.sync_api import expect

from grasp_app.cameras.frames import Intrinsics
from grasp_app.cameras.images import read_image
from grasp_app.errors import InputError
from grasp_app.experiments.compare import compare, write_comparison
from grasp_app.geometry import Pose
from grasp_app.record.events import Message
from grasp_app.record.log import LogWriter
from grasp_app.record.reading import Record
from grasp_app.record.report import write_report
from grasp_app.record.summary import link_reports, summarise
from tests.browser import chromium, fits_a_phone, scene_pixels, visiting
from tests.support import MARKUP, ROOT, VERSION_1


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


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def test_the_report_says_what_was_asked_and_one_slider_moves_all_of_it(run_folder, browser):
    result = json.loads((run_folder / "result.json").read_text())
    to, starts = result["job"]["to"], {state["name"]: state["start"] for state in result["states"]}
    assert (run_folder / "report.html").stat().st_size < 5e6
    with visiting(browser, (run_folder / "report.html").as_uri()) as page:
        expect(page.locator("header")).to_contain_text(f"Put the soup at x {to['x']:.2f} m")
        expect(page.locator("header.good h1")).to_have_text("Success")
        miss = f"{result['metrics']['place_error_mm']:.1f} mm"
        expect(page.locator(".figures div").first).to_contain_text(miss)
        red, green, blue = at_the_end = scene_pixels(page)
        assert np.count_nonzero((green > 140) & (red < 30) & (blue < 90)) > 200  # The goal.
        gaps = page.locator(".plot", has_text="Gap between").locator("figcaption")
        open_gaps, picture = gaps.text_content(), page.locator("[data-camera=waist]").text_content()
        page.get_by_role("button", name="carry").click()
        expect(page.locator("#when")).to_have_text(f"{starts['carry']:.1f} s, carry")
        assert (scene_pixels(page) != at_the_end).any(axis=0).mean() > 0.02
        assert gaps.text_content() != open_gaps
        assert page.locator("[data-camera=waist]").text_content() != picture
        page.locator("#scene").hover()
        page.mouse.wheel(0, 200)
        page.wait_for_function("scrollY > 0")
        assert fits_a_phone(page)
        page.locator("#time").click(position={"x": 1, "y": 15})
        expect(page.locator("#when")).to_contain_text("look")


def test_a_failure_is_marked_and_reached_from_the_summary_and_text_stays_text(
    run_folder, browser, tmp_path
):
    record = Record(run_folder)
    harm = [{"kind": "contact", "what": MARKUP, "time": 12.0}]
    record.result.update(success=False, reason="collision", message=MARKUP, harm=harm)
    record["notes"][0][1]["text"] = record["transitions"][1][1]["state"] = MARKUP
    record["bodies"][0][1]["objects"][0]["name"] = MARKUP
    write_report(record, tmp_path / "first one/report.html")
    shutil.copytree(VERSION_1, tmp_path / "old")  # It has a log, and no report.
    rows = [record.result | {"trial": name, "group": MARKUP} for name in ("first one", "old")]
    link_reports(tmp_path, ["first one", "old"])
    summarise("dope", rows, [], tmp_path)
    with visiting(browser, (tmp_path / "summary.html").as_uri()) as page:
        expect(page.get_by_role("heading", level=1)).to_have_text("0 of 2 succeeded")
        assert fits_a_phone(page)
        page.get_by_role("link", name="first one").first.click()
        expect(page.locator("header.bad")).to_contain_text(MARKUP)
        expect(page.locator("#when")).to_contain_text("12.0 s")
        assert page.locator(".mark.bad").count() == 1 + page.locator(".plot").count()
        red, green, blue = scene_pixels(page)
        assert np.count_nonzero((red == 0xB3) & (green == 0x12) & (blue == 0x2B)) > 500  # Its pin.
        assert page.title() == "pick_place: Failed: a collision"
        assert fits_a_phone(page)
        page.get_by_role("link", name="Next").click()
        expect(page.locator("header")).to_contain_text("Put the sugar")
        page.get_by_role("link", name="All trials").click()
        expect(page).to_have_title("Trials: dope")


def test_a_comparison_leads_to_the_report_of_a_trial_that_changed(run_folder, browser, tmp_path):
    for side in "ab":
        shutil.copytree(run_folder, tmp_path / f"{side} #1/rig1-soup")
    file = tmp_path / "a #1/rig1-soup/result.json"
    failure = {"success": False, "reason": "dropped", "message": MARKUP}
    file.write_text(json.dumps(json.loads(file.read_text()) | failure))
    write_comparison(compare(tmp_path / "a #1", tmp_path / "b #1"), tmp_path / "compare.html")
    with visiting(browser, (tmp_path / "compare.html").as_uri()) as page:
        expect(page.locator("header")).to_contain_text("B gains 1 and loses 0")
        expect(page.get_by_text(MARKUP)).to_be_visible()
        assert fits_a_phone(page)
        page.get_by_role("link", name="success").click()
        expect(page).to_have_title("pick_place: Success")


def test_the_error_split_finds_the_calibrations_error(run_folder):
    """The tests' calibration is 3 mm off at the waist, which the wrist camera's look removes."""
    grasp, release = (split for _, split in Record(run_folder)["errors"])
    assert (grasp["moment"], release["moment"]) == ("grasp", "release")
    assert grasp["calibration_mm"] < 1
    assert release["miss_mm"] == pytest.approx(
        Record(run_folder).result["metrics"]["place_error_mm"], abs=2.5
    )


def read_as_standard(file):
    """Gives each topic's schema and messages, as the standard reader finds them by the index."""
    schemas, messages = {}, defaultdict(list)
    with file.open("rb") as stream:
        for schema, channel, message in make_reader(stream, validate_crcs=True).iter_messages():
            schemas[channel.topic] = schema
            messages[channel.topic].append(message)
    return schemas, messages


def test_every_message_of_the_log_keeps_to_its_declared_schema(run_folder):
    schemas, messages = read_as_standard(run_folder / "run.mcap")
    own = "run transitions objects world grasps targets plans commands joint_states result"
    assert set(schemas) >= {f"/{topic}" for topic in own.split()}
    assert {schema.name for schema in schemas.values()} >= {
        f"foxglove.{name}"
        for name in ("CompressedImage", "CameraCalibration", "FrameTransforms", "SceneUpdate")
    }
    for topic, schema in schemas.items():
        declared = json.loads(schema.data)
        assert declared["properties"], topic
        validator = jsonschema.Draft202012Validator(declared)
        for message in messages[topic]:
            validator.validate(json.loads(message.data))
    assert messages["/run"][0].log_time / 1e9 == pytest.approx(time.time(), abs=24 * 3600)
    record = Record(run_folder)
    assert record.result == json.loads((run_folder / "result.json").read_text())
    assert len(record.header["weights_sha256"]) == 8


def test_the_logs_transforms_and_lens_put_the_true_object_on_its_annotation(run_folder):
    """This is what Foxglove's image panel does with them."""
    messages = read_as_standard(run_folder / "run.mcap")[1]
    transforms, lens, drawn = (
        json.loads(messages[topic][0].data)
        for topic in ("/tf", "/cameras/waist/calibration", "/cameras/waist/annotations")
    )
    poses = {
        t["child_frame_id"]: Pose.from_quaternion(
            [t["translation"][axis] for axis in "xyz"], [t["rotation"][axis] for axis in "xyzw"]
        )
        for t in transforms["transforms"]
    }
    entities = json.loads(messages["/scene/truth"][0].data)["entities"]
    frame = next(e["frame_id"] for e in entities if e["texts"][0]["text"] == "soup")
    centre = (poses[lens["frame_id"]].inverse() @ poses[frame]).position
    camera = Intrinsics(640, 480, np.reshape(lens["K"], (3, 3)), np.array(lens["D"]))
    index = next(i for i, text in enumerate(drawn["texts"]) if text["text"].startswith("soup"))
    corners = [(point["x"], point["y"]) for point in drawn["points"][index]["points"]]
    assert camera.project([centre])[0] == pytest.approx(np.mean(corners, axis=0), abs=10)


def test_a_log_cut_anywhere_is_finished_and_one_damaged_inside_is_refused(run_folder, tmp_path):
    whole, file = (run_folder / "run.mcap").read_bytes(), tmp_path / "run.mcap"
    for share in (0.4, 0.7, 0.9999):
        file.write_bytes(cut := whole[: int(len(whole) * share)])
        states = Record(tmp_path)["joint_states"]
        assert len(read_as_standard(file)[1]["/joint_states"]) == len(states) > 0
        assert (tmp_path / "run.mcap.cut").read_bytes() == cut
    for content in (whole[:5000] + bytes(50) + whole[5050:], b"", b"not a log at all, really"):
        file.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            Record(tmp_path)
        assert file.read_bytes() == content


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
        for when, data in record[topic]:
            if data.get("opening") != 0:  # The gripper is never told to close.
                log.note(Message(when, topic, data))
    log.close()
    summary = cli("replay", tmp_path, "--json").json
    assert (summary["success"], summary["matches_original"], summary["parts_in"]) == (
        False,
        False,
        "grasp",
    )


@pytest.mark.long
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
