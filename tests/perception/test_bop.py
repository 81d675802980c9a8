"""Data sets as BOP publishes them, and its average recall."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from grasp_app.cameras.frames import Frame
from grasp_app.datasets.bop import Example, Label, write_scene
from grasp_app.datasets.bop_files import Model
from grasp_app.errors import InputError
from grasp_app.evaluation.bop_recall import AverageRecall
from grasp_app.experiments.evaluate import open_benchmark
from grasp_app.files.documents import read_json, write_json
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.estimates import Estimate
from grasp_app.training.datasets import Dataset
from tests.support import LENS, photograph

SUGAR, SOUP = find_object("sugar"), find_object("soup")
POSE = Pose.at((0, 0, 0.7), (0.4, 0.5, 0))
BLANK = Frame(np.zeros((48, 64, 3), np.uint8), LENS.resized(64, 48))
SUGAR_IN_YCB_VIDEO = {"diameter": 198.4}


def scene_at(folder, ids=(3,), frames=(BLANK,)):
    """Each picture has a label for each id, the later ones more visible."""
    labels = [Label(SUGAR, POSE, (1 + index) / len(ids)) for index in range(len(ids))]
    write_scene(folder, [(frame, labels) for frame in frames])
    truths = read_json(folder / "scene_gt.json")
    for entries in truths.values():
        for entry, number in zip(entries, ids, strict=True):
            entry["obj_id"] = number
    write_json(folder / "scene_gt.json", truths)
    return folder


def names_in(dataset, ids=()):
    examples = open_benchmark(dataset, ids, False).examples
    return [label.known.name for each in examples for label in each.scored(0)]


@pytest.mark.parametrize(
    ("name", "ids", "model", "cause"),
    [
        ("lmo", [3], None, "named as BOP's 'lmo'"),
        ("mine", [3, 28], None, "an object 28"),
        ("mine", [3], {"diameter": 150}, "not the size of the sugar"),
        ("ycbv", [3], {"diameter": 198.4, "size_z": 120}, "not the size of the sugar"),
    ],
)
def test_another_data_sets_ids_are_not_taken_for_ours(tmp_path, name, ids, model, cause):
    scene = scene_at(tmp_path / name / "test/000001", ids)
    if model:
        write_json(tmp_path / name / "models/models_info.json", {3: model})
    for folder in (scene, *scene.parents[:2]):
        with pytest.raises(InputError, match=f"{cause}.*--id"):
            names_in(folder)
    assert names_in(scene, ["3=soup"]) == ["soup"]
    assert not Dataset([scene]).counts


def test_ids_that_nothing_confirms_are_taken_aloud(tmp_path, caplog):
    scene_at(tmp_path / "test/000001")
    assert names_in(tmp_path) == ["sugar"] and "taken for YCB-Video's" in caplog.text
    caplog.clear()
    write_json(tmp_path / "models_eval/models_info.json", {3: SUGAR_IN_YCB_VIDEO})
    assert names_in(tmp_path) == ["sugar"] and not caplog.text


def test_grey_validation_pictures_serve_where_the_tests_poses_are_secret(tmp_path):
    root = tmp_path / "my_set"
    (scene_at(root / "test/000001") / "scene_gt.json").unlink()
    (scene_at(scene := root / "val_kinect/000002") / "rgb").rename(scene / "gray")
    benchmark = open_benchmark(root, (), False)
    assert [each.frame().image.shape for each in benchmark.examples] == [(48, 64, 3)]
    assert benchmark.results_name == "graspapp_myset-val-kinect.csv"
    scene_at(root / "val_primesense/000002")
    with pytest.raises(InputError, match="val_kinect, val_primesense"):
        names_in(root)


def test_only_the_targets_are_scored(tmp_path):
    scene_at(tmp_path / "test/000048", (3, 3, 4), [BLANK] * 3)
    target = {"scene_id": 48, "im_id": 1, "obj_id": 3, "inst_count": 1}
    write_json(tmp_path / "test_targets_bop19.json", [target])
    (example,) = open_benchmark(tmp_path, (), False).examples
    assert (example.number, example.scored(0)) == (1, [example.labels[1]])
    assert len(open_benchmark(tmp_path, (), True).examples) == 3


def test_translations_in_metres_are_refused(tmp_path):
    write_scene(tmp_path, [(BLANK, [Label(SUGAR, Pose.at((0, 0, 0.0007)))])])
    with pytest.raises(InputError, match="in metres"):
        names_in(tmp_path)


def test_the_results_have_the_name_and_the_ids_that_the_toolkit_needs(cli, tmp_path):
    scene_at(tmp_path / "lm/test/000007", [12], [photograph([(SUGAR, POSE)])])
    out = tmp_path / "out"
    scores = cli("evaluate", tmp_path / "lm", "--id", "12=sugar", "--out", out, "--json").json
    (row,) = csv.DictReader((out / "graspapp_lm-test.csv").read_text().splitlines())
    assert (row["scene_id"], row["im_id"], row["obj_id"]) == ("7", "0", "12")
    assert scores["bop_ar"] > 80 and set(scores["bop_recalls"]) == {"vsd", "mssd", "mspd"}


def recalls(poses, frame, model=None):
    recall = AverageRecall({"soup": model} if model else {})
    example = Example(Path("1/rgb/1.png"), LENS.matrix, 1, {0: Label(SOUP, POSE)})
    estimates = [Estimate(SOUP, pose, np.eye(6), 1 / rank) for rank, pose in enumerate(poses, 1)]
    recall.add(example, frame, estimates)
    return recall.to_json()["bop_recalls"]


def test_average_recall_counts_the_thresholds_that_a_pose_is_within():
    frame = photograph([(SOUP, POSE)])
    assert recalls([POSE], frame) == {"vsd": 100, "mssd": 100, "mspd": 100}
    aside = POSE.shifted((0.026, 0, 0))  # 22% of the can's diameter, and 24 pixels.
    assert recalls([aside], replace(frame, depth=None)) == {"mssd": 60, "mspd": 60}
    assert recalls([POSE.shifted((0.2, 0, 0)), POSE], frame) == {"vsd": 0, "mssd": 0, "mspd": 0}


def test_a_symmetry_counts_only_where_the_data_set_declares_it():
    frame, spun = photograph([(SOUP, POSE)]), POSE @ Pose.at((0, 0, 0), (0, 3, 0))
    assert recalls([spun], frame)["mssd"] == 0 and recalls([spun], frame)["vsd"] > 80
    model = Model(diameter=120.5, symmetries_continuous=[{"axis": [0, 0, 1], "offset": [0, 0, 0]}])
    assert recalls([spun], frame, model)["mssd"] == 100
