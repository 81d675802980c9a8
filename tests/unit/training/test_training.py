from itertools import islice

import numpy as np
import pytest
import torch

from grasp_app.datasets.bop import read_scene, write_scene
from grasp_app.errors import InputError
from grasp_app.files.folders import MODELS
from grasp_app.objects.catalogue import find_object, ycb_objects
from grasp_app.perception.backbone import CHANNELS, Backbone
from grasp_app.perception.heads import open_head
from grasp_app.perception.refiner import refine
from grasp_app.perception.views import Picture
from grasp_app.training import trainer
from grasp_app.training.head_network import HeadNetwork
from grasp_app.training.muon import Muon
from grasp_app.training.paper_network import PaperNetwork
from grasp_app.training.windows import cache_scene
from sim.synthetic import generate
from sim.synthetic.supplies import Supplies

SOUP = find_object("soup")


@pytest.fixture(scope="module")
def supplies():
    return Supplies(subjects=list(ycb_objects().values()))


@pytest.fixture(scope="module")
def windows(supplies, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    write_scene(
        folder / "scene",
        islice(generate.randomised_pictures(np.random.default_rng(0), supplies), 4),
    )
    cache_scene(folder / "scene", folder / "features", Backbone(), ycb_objects())
    return trainer.Windows([folder / "features"])


@pytest.mark.parametrize("kind", ["randomised", "photoreal", "held_out", "close_up"])
def test_each_renderer_draws_objects_where_its_labels_say(supplies, tmp_path, kind):
    write_scene(
        tmp_path,
        islice(getattr(generate, f"{kind}_pictures")(np.random.default_rng(3), supplies), 2),
    )
    shifts = []
    for example in read_scene(tmp_path):
        frame = example.frame()
        for label in example.labels.values():
            if label.visible_share > 0.8:
                fit = refine(Picture(frame), label.known, label.camera_from_object)
                centres = frame.intrinsics.project(
                    [fit.camera_from_object.position, label.camera_from_object.position]
                )
                shifts.append((np.linalg.norm(centres[0] - centres[1]), fit.likeness))
    shift, likeness = np.median(shifts, axis=0)
    assert shift < 0.7
    assert likeness > 0.65


def test_training_learns_and_an_interrupted_run_ends_the_same(windows, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer.Trainer, "save_every", 5)
    monkeypatch.setattr(trainer, "_RATE", 0.05)  # So few steps are all within the warm-up.
    whole = trainer.Trainer(SOUP, windows, tmp_path / "whole", None)
    losses = [sum(step.values()) for step in whole.run(12)]
    assert np.mean(losses[-3:]) < np.mean(losses[:3])
    list(islice(trainer.Trainer(SOUP, windows, tmp_path / "cut", None).run(12), 7))
    resumed = trainer.Trainer(SOUP, windows, tmp_path / "cut", None)
    assert len(list(resumed.run(12))) == 7
    assert torch.allclose(resumed.network.entry.weight, whole.network.entry.weight, atol=1e-6)


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
def test_our_muon_steps_as_pytorchs_does(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    reference = torch.optim.Muon(
        [theirs], weight_decay=0.05, ns_steps=3, adjust_lr_fn="match_rms_adamw"
    )
    optimisers = Muon([ours]), reference
    for _ in range(5):
        ours.grad = theirs.grad = torch.randn(shape)
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()  # Theirs rounds to bfloat16.


def test_the_shipped_head_does_far_better_on_the_labels_than_a_new_one(windows, tmp_path):
    new, shipped = (
        next(trainer.Trainer(SOUP, windows, tmp_path / str(bool(start)), start).run(1))
        for start in (None, MODELS / "soup.onnx")
    )
    assert all(shipped[name] < new[name] for name in new)
    assert sum(shipped.values()) < 0.6 * sum(new.values())


def test_training_for_an_absent_object_stops_and_lists_what_is_there(
    windows, tmp_path, monkeypatch
):
    monkeypatch.setattr(windows, "subjects", np.full(3, SOUP.spec.bop_id))
    with pytest.raises(InputError, match=r"no 'meat'.*soup"):
        trainer.Trainer(find_object("meat"), windows, tmp_path / "x", None)


def test_a_saved_head_computes_what_the_network_does(tmp_path):
    network = HeadNetwork(SOUP)
    features = np.random.default_rng(0).normal(size=(5, 9, CHANNELS)).astype("f4")
    network.save(tmp_path / "soup.onnx")
    wanted = network(torch.tensor(features)[None])[1][0].detach().numpy()
    assert np.allclose(
        open_head(SOUP, tmp_path / "soup.onnx")(features).embedding, wanted, atol=1e-4
    )


def test_the_papers_network_has_nvidias_tensors():
    with torch.device("meta"):
        tensors = PaperNetwork().state_dict()
    assert sum(tensor.numel() for tensor in tensors.values()) == 50_267_350
    assert len(tensors) == 2 * 92
    assert tensors["vgg.25.weight"].shape == (128, 256, 3, 3)
    assert tensors["m1_2.8.weight"].shape == (9, 512, 1, 1)
    assert tensors["m6_1.0.weight"].shape == (128, 153, 7, 7)


def test_its_weights_load_with_or_without_the_parallel_prefix():
    source, copy, image = PaperNetwork(2), PaperNetwork(2), torch.rand(1, 3, 32, 48)
    tensors = {f"module.{name}": tensor for name, tensor in source.state_dict().items()}
    copy.load(tensors)
    assert torch.equal(copy(image)[1][0], source(image)[1][0])
    assert source(image)[1][1].shape == (1, 16, 4, 6)
    del tensors["module.m2_1.4.bias"]
    with pytest.raises(InputError, match=r"m2_1\.4\.bias"):
        copy.load(tensors)


@pytest.mark.long
def test_the_segmenter_is_trained_from_drawn_tables(cli, tmp_path):
    ending = cli("train-segmenter", "--out", tmp_path, "--tables", 1, "--steps", 60, "--jobs", 1)
    assert ending.status == 0 and (tmp_path / "segmenter.onnx").is_file()
    assert float(ending.out.split()[-1].rstrip(".")) < 0.35


def test_a_kind_is_trained_most_against_the_windows_that_fool_it(tmp_path):
    """The shipped head takes a mouse for a mouse, so those are the hard ones once unlabelled."""
    mouse = find_object("mouse")
    pictures = generate.close_up_pictures(np.random.default_rng(1), Supplies(subjects=[mouse]))
    write_scene(tmp_path / "scene", islice(pictures, 16))
    cache_scene(tmp_path / "scene", folder := tmp_path / "features", Backbone(), ["mouse"])
    labels = np.load(folder / "labels.npy")
    mice = np.flatnonzero(labels["subject"])
    assert 8 < len(mice) < len(labels) - 8  # The rest are of other things.
    labels["subject"][mice[:3]] = labels["ids"][mice[:3]] = 0
    np.save(folder / "labels.npy", labels)
    training = trainer.Trainer(mouse, trainer.Windows([folder]), tmp_path / "none", mouse.head_file)
    mined = training._mine(np.random.default_rng(0))
    assert np.isin(mined, mice[:3]).mean() > 0.5 and not np.isin(mined, mice[3:]).any()
