import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from grasp_app.cameras.camera_files import write_camera
from grasp_app.cameras.images import write_image
from grasp_app.errors import InputError
from grasp_app.files.documents import write_yaml
from grasp_app.geometry import Pose
from grasp_app.grasping.layouts import read_layout
from grasp_app.objects import library
from grasp_app.objects.catalogue import find_object, known_objects, read_object
from grasp_app.perception.detector import Detector
from grasp_app.record.object_page import grasp_problems
from grasp_app.settings.layers import load_settings
from grasp_app.teaching import add_object
from grasp_app.teaching.describe_object import Facts, describe
from grasp_app.teaching.import_dope import read_checkpoint, read_config
from grasp_app.training.paper_network import PaperNetwork
from tests.support import LENS, VERSION_1, long, photograph
from tests.unit.modelling.test_meshes import SIZE, carton


@pytest.fixture(autouse=True)
def empty_library(tmp_path, monkeypatch):
    monkeypatch.setenv("GRASP_APP_DATA", str(tmp_path / "data"))


@pytest.fixture
def carton_file(tmp_path):
    """In millimetres, with its origin at a corner."""
    carton().apply_translation(SIZE / 2).apply_scale(1000).export(file := tmp_path / "carton.obj")
    return file


def test_a_mesh_gets_its_size_frame_and_only_grasps_that_hold(carton_file, settings):
    light = describe(
        "carton", Facts(str(carton_file), mass=0.2, symmetries=["z:2"]), settings, input
    )
    assert np.allclose(light.spec.size, (0.1, 0.16, 0.05), atol=1e-4)
    assert np.allclose(light.scan.vertices.min(axis=0), 0, atol=1e-5)
    assert np.allclose(light.spec.symmetries[0].axis, (0, -1, 0))
    assert abs(next(g for g in light.spec.grasps if g.name == "top").closing[2]) == 1
    heavy = describe("carton", Facts(str(carton_file), mass=5), settings, input)
    assert heavy.tried and not heavy.spec.grasps and "too heavy" in heavy.notes[-1]
    with pytest.raises(InputError, match="no symmetry z:4"):
        describe("carton", Facts(str(carton_file), symmetries=["z:4"]), settings, input)


@pytest.mark.parametrize(
    ("depth", "advice"),
    [(0.03, "too narrow for these fingers. Move"), (0.2, "too wide for these fingers, in any")],
)
def test_what_the_fingers_cannot_take_is_said(tmp_path, settings, depth, advice):
    description = describe(
        "slab", Facts("box", np.array([0.22, depth, 0.1]), mass=0.1), settings, input
    )
    library.write_object(tmp_path / "slab", description.spec, description.scan)
    assert advice in grasp_problems(read_object(tmp_path / "slab"), settings)[0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("Soup", "taken"), ("003_cracker_box", "taken"), ("tuna", "taken"), ("../up", "cannot name")],
)
def test_a_name_that_is_taken_or_unsafe_is_refused(cli, carton_file, name, cause):
    ending = cli("add-object", carton_file, "--name", name)
    assert ending.status == 2 and cause in ending.err


def test_an_interrupted_addition_leaves_the_library_as_it_was(
    cli, carton_file, monkeypatch, tmp_path
):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(add_object, "Detector", interrupt)
    before = list(known_objects())
    assert cli("add-object", carton_file, "--name", "carton").status != 0
    assert list(known_objects()) == before and not (tmp_path / "data/objects").exists()


def test_a_bowl_too_wide_for_the_fingers_is_taken_by_its_rim(tmp_path):
    import trimesh

    wall = [(0, 0), (0.06, 0), (0.07, 0.07), (0.065, 0.07), (0.056, 0.005), (0, 0.005)]
    trimesh.creation.revolve(np.array(wall)).export(file := tmp_path / "bowl.stl")
    bowl = describe("bowl", Facts(str(file), mass=0.06), load_settings(None, "panda"), input).spec
    assert [each.order for each in bowl.symmetries] == [24]
    from_above = [grasp for grasp in bowl.grasps if grasp.approach[1] > 0.9]
    assert from_above
    assert all(abs(np.hypot(*grasp.position[::2]) - 0.065) < 0.006 for grasp in from_above)


def test_an_id_of_a_kind_may_be_taken_but_not_one_of_ycb():
    assert library.free_id("beans", 101) == 101
    with pytest.raises(InputError, match="belongs to the mustard"):
        library.free_id("beans", 5)


@pytest.mark.slow
@pytest.mark.parametrize("training", [(), long(("--images", 50, "--steps", 200, "--jobs", 1))])
def test_an_added_object_is_found_in_its_meshs_frame_and_removed(cli, tmp_path, training):
    """The pudding box's print, on a mesh whose origin is far from its middle."""
    import trimesh
    from PIL import Image

    from grasp_app.objects.catalogue import ycb_scan

    scan = ycb_scan("008_pudding_box")
    scan = scan.moved(Pose.at((0.2, 0, 0), (np.pi / 2, 0, 0)))
    visual = trimesh.visual.TextureVisuals(
        scan.uv * (1, -1) + (0, 1), image=Image.fromarray(scan.texture)
    )
    trimesh.Trimesh(scan.vertices, scan.faces, visual=visual, process=False).export(
        file := tmp_path / "a.obj"
    )
    added = cli("add-object", file, "--name", "Dessert", *training, "--json").json
    assert added["grasps_held"] > 5 and "Accuracy" in Path(added["report"]).read_text()
    known = find_object("dessert")
    assert known.head_file.is_file() == bool(training)
    truth = Pose.at((0.02, 0, 0.6), (0.5, 0.4, 0))
    write_image(tmp_path / "a.png", photograph([(known, truth)]).image)
    write_camera(tmp_path / "camera.yaml", LENS)
    (found,) = cli(
        "detect", tmp_path / "a.png", "--camera", tmp_path / "camera.yaml", "--json"
    ).json["objects"]
    corners = Pose.from_quaternion(found["position"], found["quaternion_xyzw"]).apply(scan.vertices)
    assert np.allclose(
        corners.mean(axis=0), truth.apply(known.mesh.vertices).mean(axis=0), atol=0.01
    )
    assert "dessert" in [row["name"] for row in cli("objects", "--json").json]
    assert "dessert" not in [
        row["name"] for row in cli("objects", "--remove", "dessert", "--json").json
    ]
    assert cli("objects", "--remove", "soup").status == 2


class Trap:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


def test_a_checkpoint_that_holds_code_is_refused_and_not_run(tmp_path):
    torch.save({"vgg.0.weight": Trap(tmp_path / "ran")}, tmp_path / "zip.pth")
    (tmp_path / "old.pth").write_bytes(pickle.dumps(Trap(tmp_path / "ran"), 2))
    for name in ("zip.pth", "old.pth"):
        with pytest.raises(InputError, match="would run"):
            read_checkpoint(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_dopes_configuration_names_its_files_and_centimetres(tmp_path):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/Mustard.pth").touch()
    sizes = {"mustard": [9.6, 19.1, 5.8], "Mustard": [6.5, 16.0, 4.9]}
    write_yaml(
        file := tmp_path / "config/config_pose.yaml",
        {
            "weights": {"Mustard": "package://dope/weights/Mustard.pth"},
            "dimensions": sizes,
            "downscale_height": 400,
            "sigma": 3,
        },
    )
    (checkpoint,) = read_config(file, [], None)
    assert checkpoint.file == tmp_path / "weights/Mustard.pth"
    assert np.allclose(checkpoint.size, (0.065, 0.16, 0.049))
    with pytest.raises(InputError, match="has no 'MUSTARD'"):
        read_config(file, ["MUSTARD"], None)


@pytest.mark.long
def test_a_new_object_comes_in_as_a_box_and_a_namesake_is_refused(cli, tmp_path):
    tensors = {f"module.{name}": tensor for name, tensor in PaperNetwork(1).state_dict().items()}
    torch.save(tensors, file := tmp_path / "net.pth", _use_new_zipfile_serialization=False)
    assert (
        "another --name"
        in cli("import-dope", file, "--object", "Mustard", "--size", "65x160x49mm").err
    )
    assert "--size" in cli("import-dope", file, "--object", "Ketchup").err
    assert cli("import-dope", file, "--object", "Ketchup", "--size", "65x160x49mm").status == 0
    assert find_object("ketchup").spec.grasps
    assert Detector(["ketchup"]).examine(photograph([])).estimates == []


def test_an_object_and_a_layout_of_format_1_still_open(monkeypatch, settings):
    monkeypatch.setenv("GRASP_APP_DATA", str(VERSION_1))
    slab = find_object("slab")
    assert np.allclose(slab.mesh.size, (0.09, 0.12, 0.05)) and not grasp_problems(slab, settings)
    home = read_layout(VERSION_1 / "layout.yaml", settings).objects[0]
    assert np.allclose(home.pose(slab, Pose()).position, (0.6, 0.1, 0.025))
