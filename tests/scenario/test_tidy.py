import numpy as np
import pytest

from grasp_app.app.requests import TidyRequest
from grasp_app.app.run import Run
from grasp_app.files.documents import read_yaml, write_yaml
from grasp_app.geometry import Pose
from tests.support import layout_of, scene_of, state_names, truth_of

pytestmark = pytest.mark.slow

A, B, C = (0.6, -0.18), (0.6, 0.18), (0.72, 0.0)


@pytest.mark.long
def test_two_swap_and_one_is_half_turned_by_the_robot(setup, calibration, detector):
    scene = scene_of(
        {"name": "mug", "xy": A},
        {"name": "mouse", "xy": B, "yaw_deg": 40},
        {"name": "stapler", "xy": C},
    )
    job = TidyRequest(layout=layout_of(("mug", B, 180), ("mouse", A, 90), ("stapler", C, 0)))
    result = Run(setup, job, 1, scene).execute(calibration, detector)
    assert result.success, result.message
    assert np.allclose(truth_of(result, "mug")[1].position[:2], B, atol=0.015)
    assert truth_of(result, "stapler")[2] < 0.001


@pytest.mark.long
def test_a_hidden_handle_is_found_from_above(setup, calibration, detector):
    scene = scene_of({"name": "mug", "xy": (0.748, -0.009), "yaw_deg": -48.5})
    job = TidyRequest(layout=layout_of(("mug", B, 0)))
    result = Run(setup, job, 2014, scene).execute(calibration, detector)
    assert (result.success, result.attempts) == (True, 1) and "recover" not in state_names(result)


def test_what_the_fingers_do_not_fit_is_named_and_the_rest_is_tidied(setup, calibration, detector):
    scene = scene_of({"name": "mug", "xy": A}, {"name": "soup", "xy": B}, fingers={"left": [3, 3]})
    job = TidyRequest(layout=layout_of(("mug", C, 0), ("soup", (0.55, 0.05), 30)))
    for dry_run in (True, False):
        result = Run(setup, job, 1, scene, dry_run).execute(calibration, detector)
        assert result.reason == "no_grasp"
        assert "The mug is not home. No hand's fingers fit" in result.message
    assert np.allclose(truth_of(result, "soup")[1].position[:2], (0.55, 0.05), atol=0.015)


def test_a_taught_layout_is_the_table_and_a_dry_run_gives_the_way_back_to_it(
    cli, tmp_path, calibration_file
):
    def run(xy, yaw, *options):
        write_yaml(
            scene := tmp_path / "scene.yaml",
            {"objects": [{"name": "stapler", "instance": 3, "xy": xy, "yaw_deg": yaw}]},
        )
        return cli(
            "--task",
            "tidy",
            "--scene",
            scene,
            "--rig",
            1,
            "--calibration",
            calibration_file,
            *options,
        )

    layout = tmp_path / "layout.yaml"
    assert run(A, 30, "--remember", layout, "--no-video").status == 0
    (home,) = read_yaml(layout)["objects"]
    assert np.allclose(home["xy"], A, atol=0.012) and home["yaw_deg"] == pytest.approx(30, abs=5)
    assert run(A, 30, "--remember", layout).status == 2
    result = run(B, 120, "--layout", layout, "--dry-run", "--out", tmp_path / "dry", "--json").json
    (move,), (truth,) = result["job"]["moves"], result["truth"]
    transform = Pose.from_quaternion(**move["transform"])
    assert np.allclose(transform.apply(truth["start"]["position"])[:2], A, atol=0.02)
    assert np.degrees(transform.rotation_vector[2]) == pytest.approx(-90, abs=8)
    assert truth["max_lift"] < 0.001 and (tmp_path / "dry/plan.png").is_file()
    again = cli("replay", tmp_path / "dry", "--reperceive", "--json").json
    assert (again["reperceived_pictures"], again["perception_changes"]) == (1, [])
