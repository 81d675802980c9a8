import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.cameras.camera_files import write_camera
from grasp_app.cameras.images import write_image
from grasp_app.geometry import Pose
from grasp_app.record.video import video_file
from sim.mujoco.simulation import Simulation
from tests.support import ROOT, scene_of, world_of


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--task pick_plaec", "Did you mean 'pick_place'"),
        ("--task pick_place --object suger", "Did you mean 'sugar'"),
        ("--task pick_place --objetc sugar", "--object"),
        ("--task pick_place --to 620,100", "off the table"),
        ("--task pick_place --to 0.6;0.1", "X,Y"),
        ("--task pick_place --to 0.6,0 --onto cracker", "only one"),
        ("--task pick_place --into tray", "workcell.bins"),
        ("--task pick_place --robot pandda", "Did you mean 'panda'"),
        ("--task pick_place --robot nowhere.yaml", "nowhere.yaml"),
        ("--task pick_place --robot panda --backend baxter", "cannot drive a panda"),
        ("--task pick_place --backend mujocco", "Did you mean 'mujoco'"),
        ("--task pick_place --backend baxter", "Say which robot"),
        ("--task pick_place --scene nowhere.yaml", "nowhere.yaml"),
        ("--task pick_place --weights nowhere", "No weights"),
        ("--task handoff --to 0.6,0", "does not apply"),
        ("--rig 2 calibrate", "after `calibrate`"),
        ("calibrate --square 25", "unit"),
        ("trials --protocol dpoe --out x", "Did you mean 'dope'"),
        ("replay nowhere", "run.mcap"),
        ("evaluate nowhere", "not a BOP data set"),
    ],
)
def test_bad_input_exits_2_with_the_cause(cli, arguments, cause):
    ending = cli(*arguments.split())
    assert (ending.status, ending.out) == (2, "")
    assert cause in ending.err


@pytest.mark.parametrize(
    ("entry", "hint"),
    [
        ("name: sugar, xy: [0.6, 0], yaw_dge: 3", "yaw_deg"),
        ("name: musterd, xy: [0.6, 0]", "mustard"),
    ],
)
def test_a_typo_in_a_scene_gets_the_nearest_name(cli, tmp_path, entry, hint):
    (tmp_path / "scene.yaml").write_text(f"objects:\n  - {{{entry}}}")
    ending = cli("--task", "pick_place", "--scene", tmp_path / "scene.yaml")
    assert ending.status == 2
    assert f"Did you mean '{hint}'" in ending.err


def test_a_dry_run_plans_and_moves_nothing(cli, calibration_file):
    result = cli(
        "--task", "pick_place", "--rig", 1, "--calibration", calibration_file, "--dry-run", "--json"
    ).json
    assert (result["success"], [state["name"] for state in result["states"]]) == (
        True,
        ["look", "plan"],
    )


@pytest.fixture(scope="module")
def table(setup, tmp_path_factory):
    """A picture of one box, its camera file, and the box's true pose."""
    simulation = Simulation(
        world_of(
            setup,
            PickPlaceRequest(name="cracker"),
            1,
            scene_of({"name": "cracker", "xy": [0.65, 0], "yaw_deg": 25}),
        )
    )
    frame, file = simulation.capture("waist"), tmp_path_factory.mktemp("camera") / "camera.yaml"
    simulation.close()
    write_camera(file, frame.intrinsics)
    return (
        frame.image,
        file,
        setup.rig.cameras["waist"].mount.inverse() @ simulation.object_poses()[0],
    )


def test_detect_names_a_corrupt_picture_and_does_the_rest(cli, table, tmp_path):
    image, camera, truth = table
    write_image(tmp_path / "in/1.png", image)
    (tmp_path / "in/2.png").write_text("broken")
    write_image(tmp_path / "in/3.png", image[::2, ::2])
    write_image(tmp_path / "in/4 é.png", image)
    ending = cli(
        "detect",
        tmp_path / "in",
        "--camera",
        camera,
        "--json",
        "--explain",
        "--out",
        tmp_path / "out",
    )
    assert ending.status == 2
    assert re.search(
        r"2\.png is damaged.*3\.png: The picture is 320x240.*640x480", ending.err, re.DOTALL
    )
    first, last = ending.lines
    (found,) = first["objects"]
    assert first["objects"] == last["objects"]
    assert (
        Pose.from_quaternion(found["position"], found["quaternion_xyzw"]).distance_to(truth) < 0.015
    )
    assert np.shape(found["projected_cuboid"]) == (9, 2)
    assert "soup" in {entry["name"] for entry in first["not_reported"]}
    assert len(list((tmp_path / "out").glob("*-overlay.png"))) == 2


def test_detect_tracks_through_a_video_with_its_times(cli, table, tmp_path):
    image, camera, _ = table
    with video_file(tmp_path / "clip.mp4", 20) as append:
        for shift in range(6):
            append(np.roll(image, 3 * shift, axis=1))
    lines = cli(
        "detect", tmp_path / "clip.mp4", "--camera", camera, "--track", "--json", "--out", tmp_path
    ).lines
    assert [line["capture_time"] for line in lines] == pytest.approx(np.arange(6) / 20)
    centres = [line["objects"][0]["projected_cuboid"][8][0] for line in lines]
    assert np.allclose(np.diff(centres), 3, atol=1)
    assert (tmp_path / "clip-overlay.mp4").stat().st_size > 1000


def test_the_wheel_carries_its_data_and_runs_from_any_folder(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = (
        "from grasp_app import Detector; from grasp_app.files import folders; "
        "from grasp_app.record import pages; from grasp_app.settings import layers; "
        "layers.load_settings(); layers.load_settings(robot='panda'); "
        "Detector(); pages.render('live.html', shapes=[]); print(folders.MODELS)"
    )
    ending = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path / "site",
        check=True,
        capture_output=True,
        text=True,
    )
    assert ending.stdout.strip() == str(tmp_path / "site/grasp_app/_data/models")


@pytest.mark.parametrize(
    ("option", "text", "cause"),
    [
        ("config", "workcell: {bins: {a: {xy: [600, 0], size: [0.2, 0.2, 0.1]}}}", "metres"),
        ("config", "workcell: {bins: {a: {xy: [0.6, 0], size: [8, 8, 5]}}}", "metres"),
        (
            "config",
            "workcell: {keep_out: [{name: a, centre: [1, 0, 0], size: [90, 9, 9]}]}",
            "metres",
        ),
        ("config", "tasks: {handoff: {zone: {x: [620, 760]}}}", "metres"),
        ("config", "simulation: {seed: {image_noise: [-3, -1]}}", "image_noise"),
        ("scene", "objects: [{name: soup, xy: [0.6, 0], mass: 1e-30}]", "mass"),
        ("scene", "objects: [{name: vase, xy: [0.6, 0]}]", "`shape` or a `mesh`"),
        ("scene", "objects: [{name: vase, shape: box, xy: [0.6, 0]}]", "needs a `size`"),
        ("scene", "objects: [{name: a, shape: box, size: [80, 80, 350], xy: [0.6, 0]}]", "size"),
        ("scene", "objects: [{name: toy, mesh: absent.obj, xy: [0.6, 0]}]", "absent.obj"),
    ],
)
def test_a_number_that_cannot_be_meant_is_refused_with_its_cause(
    cli, tmp_path, option, text, cause
):
    (file := tmp_path / "file.yaml").write_text(text)
    ending = cli("--task", "pick_place", "--dry-run", f"--{option}", file)
    assert ending.status == 2 and cause in ending.err


@pytest.mark.parametrize("name", ["tasks", "calibration", "sim"])
def test_a_users_file_that_hides_one_of_our_packages_gives_one_message(tmp_path, name):
    (own := tmp_path / f"{name}.py").write_text("print('my own')")

    def run(program):
        command = sys.executable, "-c", program, "--task", "pick_place"
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    script, command = (
        run("import grasp_app; grasp_app.connect()"),
        run("from grasp_app.cli.main import main; main()"),
    )
    message = f"{own} hides grasp-app's own `{name}` package"
    assert f"InputError: {message}" in script.stderr.splitlines()[-1]
    assert script.stderr.count("Traceback") == 1
    assert (command.returncode, command.stdout, script.stdout) == (2, "", "")
    assert command.stderr.startswith(f"Error: {message}") and command.stderr.count("\n") == 1


def test_the_api_reference_is_what_the_docstrings_give():
    command = sys.executable, ROOT / "docs/make_api.py", "--check"
    ending = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ending.returncode == 0, ending.stdout + ending.stderr
