"""Sound files, spoiled at random, are read or refused: none gives a traceback or a long wait."""

import copy
import json
import os
import random
import time
from contextlib import suppress

import numpy as np
import pytest

from grasp_app.cameras.frames import Frame
from grasp_app.datasets.bop import Label, write_scene
from grasp_app.datasets.dope_json import classes_beside, is_inference, write_annotated
from grasp_app.errors import InputError
from grasp_app.evaluation.bop_recall import AverageRecall
from grasp_app.evaluation.scores import Evaluation
from grasp_app.experiments.evaluate import open_benchmark
from grasp_app.files import units
from grasp_app.files.documents import read_yaml, write_json, write_yaml
from grasp_app.files.folders import CONFIG
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.estimates import Estimate
from grasp_app.teaching.import_dope import read_config
from grasp_app.training.datasets import Dataset
from tests.support import LENS

ROUNDS = int(os.environ.get("GRASP_APP_FUZZ_ROUNDS", 60))
PATIENCE = 10  # Seconds of processor time. A round takes a few hundredths.
ODD_VALUES = [
    None, True, "", "x", "a/b", "\0", 0, -1, 1e-30, 1e300, 10**400, float("nan"), float("inf"),
    [], {}, [[]], [0] * 3, [0] * 9, {"1": 1},
]  # fmt: skip
ODD_BYTES = [
    b"[", b"{", b"]", b":", b",", b'"', b"\n", b"\t", b"\0", b"\xff", b"&a ", b"*a ", b"<<: ",
    b"? ", b"!!set ", b"!!binary ", b"!!float ", b"!x ", b"2026-13-45", b"\n---\n", b"%YAML",
    b"9" * 5000,
]  # fmt: skip
SOUP, POSE = find_object("soup"), Pose.at((0, 0, 0.7), (0.4, 0.5, 0))
FRAME = Frame(np.zeros((48, 64, 3), np.uint8), LENS.resized(64, 48), 0, np.ones((48, 64)))


def with_odd_bytes(rng, content):
    start = rng.randrange(len(content))
    kept = content[start + rng.choice([0, 1, 5, len(content)]) :]
    return content[:start] + rng.choice(ODD_BYTES) + kept


def with_odd_value(rng, data):
    if not (data and isinstance(data, dict | list)) or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    data, key = (
        copy.copy(data),
        rng.choice(list(data if isinstance(data, dict) else range(len(data)))),
    )
    if rng.random() < 0.1:
        del data[key]
    else:
        data[key] = with_odd_value(rng, data[key])
    return data


def fuzz(files, read):
    """Spoils one of the files in each round. JSON is YAML too, so both get odd values as JSON."""
    read()
    rng, refused = random.Random(0), 0
    for file in rng.choices(sorted(files), k=ROUNDS * len(files)):
        sound = file.read_bytes()
        if rng.random() < 0.4:
            file.write_bytes(with_odd_bytes(rng, sound))
        else:
            data = json.loads(sound) if file.suffix == ".json" else read_yaml(file)
            file.write_text(json.dumps(with_odd_value(rng, data)))
        began = time.process_time()
        try:
            read()
        except (InputError, OSError):  # The command line gives either as one message.
            refused += 1
        assert time.process_time() - began < PATIENCE
        file.write_bytes(sound)
    assert refused > ROUNDS / 10


def test_yaml(tmp_path):
    (file := tmp_path / "own.yaml").write_bytes((CONFIG / "workcell.yaml").read_bytes())
    fuzz([file], lambda: read_yaml(file))


def test_bop(tmp_path):
    write_scene(tmp_path / "test/000001", [(FRAME, [Label(SOUP, POSE, 0.8)])])
    target = {"scene_id": 1, "im_id": 0, "obj_id": 4, "inst_count": 1}
    write_json(tmp_path / "test_targets_bop19.json", [target])
    model = {"diameter": 120.5, "symmetries_discrete": [np.eye(4).ravel().tolist()]}
    write_json(tmp_path / "models/models_info.json", {4: model})

    def score():
        benchmark, found = open_benchmark(tmp_path, (), False), [Estimate(SOUP, POSE, np.eye(6), 1)]
        for example in benchmark.examples:
            Evaluation().add(example, found, 0)
            AverageRecall(benchmark.models).add(example, example.frame(True), found)

    fuzz(list(tmp_path.rglob("*.json")), score)


def test_dopes_annotations(tmp_path):
    write_annotated(tmp_path, [(FRAME, [Label(SOUP, POSE, 0.8)])])

    def read():
        classes_beside(tmp_path / "000000.png")
        is_inference(tmp_path / "000000.json")
        Dataset([tmp_path]).check(["soup"])

    fuzz([tmp_path / "000000.json"], read)


def test_dopes_configuration(tmp_path):
    (tmp_path / "soup.pth").touch()
    weights = {"soup": "package://dope/weights/soup.pth"}
    config = {"weights": weights, "dimensions": {"soup": [6.8, 10.2, 6.8]}, "sigma": 3}
    write_yaml(file := tmp_path / "config_pose.yaml", config | {"downscale_height": 400})
    fuzz([file], lambda: read_config(file, [], None))


@pytest.mark.parametrize(
    ("parse", "sound"),
    [
        (units.parse_length, b"25.5mm"),
        (units.parse_mass, b"0.4 kg"),
        (units.parse_size, b"60x16.5cmx210mm"),
        (lambda text: units.parse_counts(text, "9x6"), b"9x6"),
        (lambda text: units.parse_numbers(text, (2,), "X,Y"), b"0.6,-0.2"),
    ],
)
def test_quantities(parse, sound):
    rng = random.Random(0)
    for _ in range(5 * ROUNDS):
        with suppress(InputError):
            assert np.isfinite(parse(with_odd_bytes(rng, sound).decode("latin-1"))).all()
