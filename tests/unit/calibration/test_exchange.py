from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from calibration.exchange import RosNames, export, import_easy_handeye
from grasp_app.errors import InputError
from tests.fuzzing import fuzz


@pytest.mark.parametrize("form", ["easy_handeye", "easy_handeye2"])
def test_a_calibration_survives_the_trip_through_easy_handeye(
    calibration, calibration_file, tmp_path, form
):
    other, offset = tmp_path / "other.yaml", (0, 0.015, 0)
    export(
        calibration_file,
        other,
        form,
        RosNames("camera_link", "left_hand", "base", "left_arm"),
        "body",
        offset,
    )
    with pytest.raises(InputError, match="--axes"):
        import_easy_handeye(other)
    optical = calibration.base_from_camera.pose
    assert np.allclose(
        import_easy_handeye(other, "body", offset).base_from_camera.pose.matrix, optical.matrix
    )
    # The body's x is the lens's z, and the lens lies to the body's left, which is the lens's -x.
    written = import_easy_handeye(other, "optical").base_from_camera.pose
    assert np.allclose(written.rotation[:, 0], optical.rotation[:, 2])
    assert np.allclose(written.position, optical.apply([0.015, 0, 0]))


def test_a_body_frame_is_never_silently_taken_for_the_lens(cli, calibration_file, tmp_path, caplog):
    command = (
        "calibrate",
        "export",
        calibration_file,
        "--format",
        "easy_handeye",
        "--out",
        tmp_path / "other.yaml",
        "--camera-frame",
        "camera_link",
    )
    ending = cli(*command)
    assert (ending.status, "--axes body" in ending.err) == (2, True)
    assert "is in metres" in cli(*command, "--axes", "body", "--lens-offset", "0,15,0").err
    assert cli(*command, "--axes", "body", "--lens-offset", "0,0.015,0").status == 0
    ending = cli(
        "calibrate",
        "import",
        tmp_path / "other.yaml",
        "--axes",
        "body",
        "--out",
        tmp_path / "back.yaml",
    )
    assert "--lens-offset" in ending.err + caplog.text


@pytest.mark.parametrize(
    "command",
    [
        "",
        "--samples missing",
        "board",
        "intrinsics . --board 9x6 --square 25mm",
        "hand-eye . --board 9x6 --square 25mm --mount hand --poses poses.txt",
        "import other.yaml",
        "export calibration.yaml --format launch",
    ],
)
@pytest.mark.parametrize("content", ["%PDF-1.4 my thesis", "workcell: {}", "<launch><a/></launch>"])
def test_no_command_replaces_an_unrelated_file(cli, tmp_path, monkeypatch, command, content):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "poses.txt").write_text("0 0 0 0 0 0 1")
    (tmp_path / "thesis.pdf").write_text(content)
    ending = cli("calibrate", *command.split(), "--out", "thesis.pdf")
    assert (ending.status, "left as it is" in ending.err) == (2, True)
    assert (tmp_path / "thesis.pdf").read_text() == content


def test_a_commands_own_earlier_output_is_replaced(cli, calibration_file, tmp_path):
    for command in (
        ("board", "--out", tmp_path / "board.pdf"),
        ("export", calibration_file, "--format", "launch", "--out", tmp_path / "a.launch"),
        ("export", calibration_file, "--format", "easy_handeye", "--out", tmp_path / "a.yaml"),
        ("import", tmp_path / "a.yaml", "--out", tmp_path / "b.yaml"),
    ):
        assert [cli("calibrate", *command).status for _ in range(2)] == [0, 0]


def test_damaged_easy_handeye_files_give_a_pose_or_one_clear_error(calibration_file, tmp_path):
    names = RosNames("optical", "hand", "base", "arm")
    export(calibration_file, file := tmp_path / "other.yaml", "easy_handeye2", names)
    for found in fuzz(file, lambda: import_easy_handeye(file), rounds=100):
        assert np.isfinite(found.base_from_camera.pose.matrix).all()


def test_the_static_transform_has_tf2s_arguments(cli, calibration, calibration_file, tmp_path):
    options = "--format", "launch", "--camera-frame", "cam_optical", "--out"
    cli("calibrate", "export", calibration_file, *options, tmp_path / "camera.launch")
    *numbers, parent, child = (
        ElementTree.parse(tmp_path / "camera.launch").find("node").get("args").split()
    )
    pose = calibration.base_from_camera
    assert (tuple(map(float, numbers)), parent, child) == (
        pytest.approx(pose.position + pose.quaternion_xyzw, abs=1e-12),
        "base",
        "cam_optical",
    )


def test_easy_handeye_files_for_a_hand_camera_are_told_apart(real_data):
    for file in real_data.glob("calibration/ros_yaml/easy*"):
        with pytest.raises(InputError, match="on the hand"):
            import_easy_handeye(file)


def test_a_calibration_for_anything_else_is_refused(calibration, setup):
    lens = setup.rig.cameras["waist"].reported_lens
    for backend, other, cause in (
        ("baxter", lens, "made on mujoco"),
        ("mujoco", lens.resized(1280, 960), "640x480 pictures"),
        (
            "mujoco",
            replace(setup, rig_number=2).rig.cameras["waist"].reported_lens,
            "another camera",
        ),
    ):
        with pytest.raises(InputError, match=cause):
            calibration.refuse_unless_for(backend, other)
