"""The paper's network, its targets and its data formats."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from grasp_app.cameras.frames import Intrinsics
from grasp_app.datasets.bop import Label, write_scene
from grasp_app.datasets.dope_json import write_annotated
from grasp_app.errors import InputError
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.detector import Detector
from grasp_app.perception.paper_head import STRIDE, decode
from grasp_app.training.datasets import Dataset, with_poses
from grasp_app.training.paper_trainer import PaperTrainer, Plan, targets
from tests.support import LENS, ROOT, photograph

CRACKER = find_object("cracker")
SMALL = Intrinsics.ideal(96, 96, 170)
POSES = [
    Pose.at((0.01 * k, -0.01 * k, 0.7), (0.4, turn, 0.1)) for k, turn in enumerate((0.6, -0.7, 2.5))
]


def pictures(lens=LENS):
    return [
        (photograph([(CRACKER, pose)], lens=lens), [Label(CRACKER, pose, 1.0)]) for pose in POSES
    ]


@pytest.mark.parametrize("offset", [0, 0.4395])
def test_the_papers_targets_decode_to_the_poses_of_two_instances(offset):
    poses = [Pose.at((x, 0.02, 0.8), (0.4, 0.6, 0.1)) for x in (-0.2, 0.2)]
    cells = np.array([LENS.project(pose.apply(CRACKER.cuboid)) for pose in poses]) / STRIDE - offset
    beliefs, fields = targets(np.random.default_rng(0), cells, 80)
    x, y = cells[0, 0].round().astype(int)
    assert beliefs[0, y, x + 2] == pytest.approx(
        np.exp(-((np.hypot(*(cells[0, 0] - (x + 2, y)))) ** 2) / 8), abs=1e-4
    )
    assert np.hypot(*fields[:2, y, x]) == pytest.approx(1) and not fields[:2, y, x + 4].any()
    found = sorted(decode(beliefs, fields, offset, CRACKER, LENS), key=lambda c: c.pixels[8, 0])
    assert [
        c.camera_from_object.distance_to(p) < 0.002 for c, p in zip(found, poses, strict=True)
    ] == [True] * 2


def test_bop_dope_and_ndds_give_the_same_labels(tmp_path):
    write_scene(tmp_path / "bop", pictures())
    for layout in ("dope", "ndds", "bare"):
        write_annotated(tmp_path / layout, pictures())
    for file in [*tmp_path.glob("ndds/*.json"), *tmp_path.glob("bare/*.json")]:
        data = json.loads(file.read_text())
        lens, (entry,) = data.pop("camera_data")["intrinsics"], data["objects"]
        entry.update(
            {
                "class": "003_Cracker_Box_16k",
                "projected_cuboid_centroid": entry["projected_cuboid"].pop(),
            }
        )
        file.write_text(json.dumps(data), encoding="utf-8-sig")
    (tmp_path / "ndds/_camera_settings.json").write_text(
        json.dumps({"camera_settings": [{"intrinsic_settings": lens}]})
    )
    wanted = [cuboids for _, cuboids in Dataset([tmp_path / "bop"]).cuboids_of("cracker")]
    for layout in ("dope", "ndds", "bare"):
        data = Dataset([tmp_path / layout])
        data.check(["cracker"])
        assert np.allclose(
            [cuboids for _, cuboids in data.cuboids_of("cracker")], wanted, atol=1e-3
        )
        for (_, (label,)), pose in zip(with_poses(*data.groups()), POSES, strict=True):
            assert label.camera_from_object.distance_to(pose) < 0.001


def test_nvidias_own_samples_read_with_their_true_poses(real_data):
    data = Dataset([real_data / "dope_formats/dope_sample_data"])
    data.check(["cracker"])
    frame, labels = next(with_poses(*data.groups()))
    assert frame.intrinsics.focal == pytest.approx(768.2, rel=0.03)
    assert np.allclose(labels[0].camera_from_object.position, (-0.054, 0.102, 0.553), atol=0.02)


def test_bad_labels_stop_training_before_its_first_step(cli, tmp_path):
    write_annotated(tmp_path / "data", pictures())
    ending = cli(
        "train",
        tmp_path / "data",
        "--object",
        "sop",
        "--network",
        "paper",
        "--out",
        tmp_path / "out",
    )
    assert ending.status == 2 and "no 'sop'. It has: cracker (3)" in ending.err
    for file in tmp_path.glob("data/*.json"):
        data = json.loads(file.read_text())
        points = data["objects"][0]["projected_cuboid"]
        points[0], points[2] = points[2], points[0]
        file.write_text(json.dumps(data))
    with pytest.raises(InputError, match="DOPE's order"):
        Dataset([tmp_path / "data"]).check(["cracker"])
    assert not (tmp_path / "out").exists()


@pytest.mark.long
def test_a_reduced_run_learns_poses_and_its_checkpoint_imports(cli, tmp_path):
    write_annotated(tmp_path / "data", taught := pictures(SMALL))
    options = (
        "--network",
        "paper",
        "--stages",
        1,
        "--batch",
        3,
        "--height",
        96,
        "--no-pretrained",
    )
    assert (
        cli(
            "train", tmp_path / "data", "--out", tmp_path, "--steps", 100, "--rate", 2e-4, *options
        ).status
        == 0
    )
    assert (tmp_path / "cracker.png").is_file()
    imported = cli(
        "import-dope",
        tmp_path / "cracker.pth",
        "--object",
        "cracker",
        "--normalisation",
        "imagenet",
        "--out",
        tmp_path / "in",
    )
    assert imported.status == 0
    detector = Detector(["cracker"], tmp_path / "in")
    for (frame, _), pose in zip(taught, POSES, strict=True):
        (found,) = detector.examine(frame).estimates
        assert found.pose.distance_to(pose) < 0.01 and found.pose.angle_to(pose) < np.radians(3)


@pytest.mark.slow
@pytest.mark.long
def test_two_processes_resuming_a_run_end_as_one_would(tmp_path):
    write_annotated(tmp_path / "data", pictures(SMALL))
    samples, plan = Dataset([tmp_path / "data"]).cuboids_of("cracker"), Plan(1, 4, 1e-4, 64, False)
    list(PaperTrainer(samples, plan, tmp_path / "cracker.paper-checkpoint").run(1))
    alone = PaperTrainer(samples, plan, tmp_path / "alone")
    list(alone.run(3))
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    options = [
        "--network",
        "paper",
        "--stages",
        "1",
        "--batch",
        "4",
        "--height",
        "64",
        "--no-pretrained",
        "--steps",
        "3",
    ]
    program = ROOT / "run_robot.py"
    subprocess.run(
        [*launcher, program, "train", tmp_path / "data", "--out", tmp_path, *options],
        check=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    shared, wanted = (
        torch.load(tmp_path / "cracker.pth")["m1_2.8.weight"],
        alone.network.m1_2[8].weight,
    )
    assert (shared - wanted).norm() < 0.03 * wanted.norm()
