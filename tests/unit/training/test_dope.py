"""What passes between this program and NVIDIA's DOPE."""

from types import SimpleNamespace

import onnx
import pytest
import torch
from onnxruntime.datasets import get_example

from grasp_app.cameras.camera_files import write_camera
from grasp_app.cameras.images import write_image
from grasp_app.datasets.dope_results import DopeResults
from grasp_app.errors import InputError
from grasp_app.files.documents import read_json, write_json, write_yaml
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.heads import open_head
from grasp_app.perception.paper_head import Thresholds
from grasp_app.training.paper_network import PaperNetwork
from tests.support import LENS, photograph

SUGAR = find_object("sugar")


def test_results_mirror_the_annotations_paths_and_classes(cli, tmp_path):
    data, out = tmp_path / "data", tmp_path / "data/found"
    picture = photograph([(SUGAR, Pose.at((0, 0, 0.7), (0.4, 0.5, 0)))]).image
    for name in ("a/0.png", "b/c/0.left.png", "b/c/0.left.depth.png"):
        write_image(data / name, picture)
    annotation = {"objects": [{"class": "004_sugar_box_16k", "visibility": 1}]}
    write_json(data / "b/c/0.left.json", annotation)
    write_camera(camera := tmp_path / "camera.yaml", LENS)
    command = "detect", data, "--camera", camera, "--object", "Sugar", "--dope-json", "--out"
    assert [cli(*command, out).status for _ in range(2)] == [0, 0]
    classes = {
        file.relative_to(out).as_posix(): [each["class"] for each in read_json(file)["objects"]]
        for file in out.glob("[ab]/**/*.json")
    }
    assert classes == {"a/0.json": ["Sugar"], "b/c/0.left.json": ["004_sugar_box_16k"]}
    assert len(list(out.glob("before-*/**/*.json"))) == 2
    assert cli(*command, data).status == 2
    assert read_json(data / "b/c/0.left.json") == annotation


def test_pictures_that_would_share_a_result_are_refused(tmp_path):
    for name in ("0.png", "0.jpg"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"both be written as 0\.json"):
        DopeResults([str(tmp_path)], tmp_path / "out", {}, None)


def test_an_import_keeps_the_configurations_thresholds_and_class(cli, tmp_path, monkeypatch):
    # Any graph will carry them, and tracing the real one takes half a minute.
    graph = SimpleNamespace(model_proto=onnx.load(get_example("sigmoid.onnx")))
    monkeypatch.setattr(torch.onnx, "export", lambda *_, **__: graph)
    torch.save(PaperNetwork(1).state_dict(), tmp_path / "net.pth")
    thresholds = {"sigma": 2, "thresh_map": 1e-4, "thresh_points": 0.3, "thresh_angle": 0.4}
    write_yaml(config := tmp_path / "pose.yaml", {"weights": {"Sugar": "net.pth"}} | thresholds)
    assert cli("import-dope", config, "--out", tmp_path).status == 0
    head = open_head(SUGAR, tmp_path / "sugar.onnx")
    assert (head._thresholds, head.dope_class) == (Thresholds(**thresholds), "Sugar")
