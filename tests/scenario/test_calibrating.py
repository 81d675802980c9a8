from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from calibration.outcome import solve
from calibration.samples import read_samples
from grasp_app.app import calibrate
from grasp_app.cameras.camera_files import read_camera
from grasp_app.files.documents import PoseSection
from grasp_app.geometry import Pose
from grasp_app.robot.calibration import read_calibration
from grasp_app.robot.model import robot_model
from sim.mujoco.simulation import Simulation
from tests.support import rough_calibration

pytestmark = pytest.mark.slow


def test_the_whole_procedure(cli, setup, tmp_path, monkeypatch):
    """One test, because the robot's pictures take most of its time."""
    sent, command, file = [], Simulation.command, tmp_path / "calibration.yaml"
    monkeypatch.setattr(
        Simulation,
        "command",
        lambda self, arm, joints: (sent.append((arm, joints)), command(self, arm, joints)),
    )
    summary = cli("calibrate", "--rig", 1, "--out", file, "--json").json
    assert summary["passed"]
    assert summary["true_error_mm"] <= min(3.5, summary["error_interval_mm"][1])
    for name, arm in robot_model(setup.settings.robot).arms.items():
        tips = arm.kinematics.tips(np.array([joints for side, joints in sent if side == name]))[
            :, :, 3
        ]
        assert tips[:, 2].min() >= setup.settings.workcell.table.height + 0.15
        assert np.linalg.norm(np.diff(tips, axis=0), axis=1).max() <= 0.15 * 0.01
    found = read_calibration(file)
    assert found.base_from_camera.pose.distance_to(setup.rig.cameras["waist"].mount) < 0.004
    assert np.allclose(
        *(t.apply([0.62, 0, 0]) for t in (found.base_from_table.pose, setup.rig.base_from_table)),
        atol=0.0015,
    )
    assert "Calibration passed" in Path(summary["report"]).read_text()

    good = file.read_bytes()
    ending = cli("calibrate", "--samples", summary["samples"], "--square", "26mm", "--out", file)
    assert ending.status == 1
    assert "fits 25.0 mm" in ending.out
    assert file.read_bytes() == good

    samples = read_samples(Path(summary["samples"]))
    index = next(i for i, sample in enumerate(samples.taken) if sample.name == "left-05")
    samples.taken[index] = replace(samples.taken[index], joints=samples.taken[index + 2].joints)
    again = solve(samples, setup.settings)
    assert "left-05" in again.problem.rejected
    assert again.calibration.base_from_camera.pose.distance_to(found.base_from_camera.pose) < 0.001

    def bumped(*names):
        def shifted(frame):
            return replace(frame, image=np.roll(frame.image, 20, axis=1))

        taken = [
            replace(s, frame=shifted(s.frame)) if s.name.startswith(names) else s
            for s in samples.taken
        ]
        return solve(replace(samples, taken=taken), setup.settings).complaint

    assert "disagree by 20.0 px" in bumped("waist-after-right")
    assert "moved: the views from right-10 on" in bumped("right-1")


@pytest.mark.parametrize(
    "bump",
    [
        Pose(),
        Pose.at((0, 0, 0.015)),
        Pose.at((0.015, 0, 0)),
        *(Pose.at((0, 0, 0), axis * np.radians(1.5)) for axis in np.eye(3)[[0, 2]]),
    ],
)
def test_a_bumped_camera_fails_the_check(setup, bump, tmp_path):
    exact = rough_calibration(setup, error=0)
    stale = exact.model_copy(
        update={"base_from_camera": PoseSection.of(exact.base_from_camera.pose @ bump)}
    )
    stale.save(file := tmp_path / "stale.yaml")
    drift = calibrate.check(setup, calibrate.configured_board(setup.settings), file)
    assert drift["passed"] == np.allclose(bump.matrix, np.eye(4))
    assert drift["robot_time"] < 10


def test_captured_pictures_calibrate_the_rigs_lens(cli, setup, tmp_path):
    assert cli("camera", "--rig", 1, "--capture", tmp_path / "boards").status == 0
    assert (
        cli(
            "calibrate",
            "intrinsics",
            tmp_path / "boards",
            "--board",
            "9x6",
            "--square",
            "25mm",
            "--out",
            tmp_path / "lens.yaml",
        ).status
        == 0
    )
    assert np.allclose(
        read_camera(tmp_path / "lens.yaml").matrix, setup.rig.cameras["waist"].lens.matrix, atol=1.5
    )


def test_aiming_measures_the_cameras_height(cli, setup):
    ending = cli("camera", "--rig", 1)
    height = float(ending.out.split("z = ")[1].split()[0]) - setup.settings.workcell.table.height
    assert height == pytest.approx(
        (setup.rig.base_from_table.inverse() @ setup.rig.cameras["waist"].mount).position[2],
        abs=0.004,
    )
