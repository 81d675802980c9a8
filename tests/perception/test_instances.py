"""Mugs, mice and staplers that the heads were not trained on."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from grasp_app.cameras.images import write_image
from grasp_app.errors import InputError
from grasp_app.experiments import baseline
from grasp_app.objects import kinds
from grasp_app.objects.catalogue import find_object
from grasp_app.training.tabletop import Baseline, read_folder
from sim.desk_things import unseen_instance
from sim.synthetic.turntable import LENS
from tests.support import long

KINDS = ("mug", "mouse", "stapler")


@pytest.mark.parametrize("name", ["mug", long("mouse"), long("stapler")])
@pytest.mark.slow
def test_unseen_instances_get_their_class_direction_place_and_size(name, tmp_path):
    """Each picture is of another instance, since those of one instance share their errors."""
    known, rng = find_object(name), np.random.default_rng(0)
    for number in range(16):
        mesh = kinds.instance(known, kinds.TAUGHT + number)
        baseline.write_turns(tmp_path, f"it{number}", known, mesh, rng, [number % 8])
    high = [each for each in read_folder(tmp_path) if each.height == 2]
    scores = baseline.scores([baseline.by_ours(LENS, None, each) for each in high])[name]
    assert scores["recognised"] == 100 and scores["direction"] > 85
    assert scores["error_deg"] < 5
    assert scores["position_error_mm"] < 10 and scores["size_error_mm"] < 6


def some_of(name):
    known = find_object(name)
    taught = [kinds.instance(known, kinds.FIRST + number) for number in range(15)]
    return [known.mesh, *taught, *(unseen_instance(known, number) for number in range(1, 9))]


@pytest.mark.parametrize("name", KINDS)
def test_every_instance_is_a_solid_of_a_likely_size(name):
    for mesh in some_of(name):
        assert np.abs(np.log(mesh.size / find_object(name).size)).max() < 0.7
        assert np.abs(mesh.centre).max() < 1e-3
        # By the divergence theorem, faces that point outward enclose a positive volume.
        assert np.vdot(mesh.vertices[mesh.faces[:, 0]], mesh.face_vectors) > 0


def test_a_finger_fits_into_a_simulated_mug_and_through_its_handle():
    mug = find_object("mug")
    for mesh in [mug.mesh, *(unseen_instance(mug, number) for number in range(1, 9))]:
        hulls = [ConvexHull(piece).equations for piece in mesh.pieces]

        def gaps(points, hulls=hulls):
            return np.min([(points @ h[:, :3].T + h[:, 3]).max(axis=1) for h in hulls], axis=0)

        length, height, width = mesh.size
        axis, rim = (width - length) / 2, width - length / 2
        inside = [(axis, 0, 0), (rim - 0.016, 0.02 - height / 2, 0), (rim + 0.01, -0.005, 0)]
        assert gaps(np.array(inside)).min() > 0.005
        assert gaps(mesh.vertices).max() < 0.003  # All that shows can be touched.


def test_pictures_of_an_earlier_versions_instances_are_refused():
    with pytest.raises(InputError, match="`generate` again"):
        kinds.instance(find_object("mug"), 1234)


@pytest.mark.long
def test_the_baseline_learns_a_users_own_folder(cli, tmp_path):
    for kind, shape in (("bar", (12, 60)), ("block", (60, 60))):
        for direction, (x, y) in enumerate(((100, 120), (220, 120)), 1):
            for copy in range(6):
                image = np.zeros((240, 320), np.uint8)
                image[y : y + shape[0], x + copy : x + copy + shape[1]] = 255
                write_image(
                    tmp_path / f"own/{kind}/{copy} a{direction}-h{1 + copy // 5}.png", image
                )
    file = tmp_path / "baseline.safetensors"
    assert (
        cli(
            "baseline", "train", tmp_path / "own", "--out", file, "--epochs", 3, "--shifts", 6
        ).status
        == 0
    )
    scores = cli("baseline", "compare", tmp_path / "own", "--networks", file, "--json").json
    perfect = {"pictures": 2, "recognised": 100, "direction": 100}
    assert scores == {"baseline": {"bar": perfect, "block": perfect}}
    said = cli(
        "baseline", "run", tmp_path / "own/bar/5 a2-h2.png", "--networks", file, "--json"
    ).json
    assert (said["class"], said["direction"]) == ("bar", "A2")


def test_the_baselines_layers_are_the_papers():
    def filters(network):
        return [tuple(p.shape[::2]) for p in network.parameters() if p.ndim == 4]

    networks = Baseline(["a", "b", "c"])
    assert filters(networks.recogniser) == [(64, 3), (32, 3)]
    assert filters(networks.directions[2]) == [(16, 5), (32, 3), (64, 3), (70, 3), (80, 3)]
