"""Objects that have no mesh: photographed on a board, or scanned by the robot."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import trimesh

from calibration.board import Board
from grasp_app.cameras.camera_files import write_camera
from grasp_app.cameras.frames import Intrinsics
from grasp_app.cameras.images import write_image
from grasp_app.errors import InputError
from grasp_app.files.documents import write_yaml
from grasp_app.geometry import Pose, unit
from grasp_app.objects.catalogue import find_object, upright
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.modelling.atlas import straight_on
from grasp_app.objects.modelling.carving import Photograph, carve
from grasp_app.objects.raster import draw
from grasp_app.teaching.from_photographs import model_on_board
from sim.synthetic.layouts import table_mesh
from tests.support import LENS, photograph

BOARD = Board(8, 6, 0.035, "4X4_50")
ON_BOARD = "--board", "8x6", "--square", "35mm", "--charuco", "4X4_50"


def photographs(folder, known, count=20):
    """The object stands off the middle of the board, with its front to -x."""
    sheet = table_mesh(0.5, np.dstack([BOARD.picture(60)] * 3) // 5 * 4 + 25, 4)
    sheet = replace(
        sheet, vertices=sheet.vertices * (*BOARD.size, 1), uv=sheet.uv * (1, -1) + (0, 1)
    )
    things = [(SimpleNamespace(mesh=sheet), Pose())]
    things += [(known, upright((0.02, 0.01, known.size[1] / 2), 0))] if known else []
    for index, angle in enumerate(np.linspace(0, 2 * np.pi, count, endpoint=False)):
        eye = 0.45 * np.cos(angle), 0.45 * np.sin(angle), (0.25, 0.45)[index % 2]
        camera = Pose.looking_at(eye, (0, 0, 0.04)).inverse()
        write_image(folder / f"{index}.png", photograph([(k, camera @ p) for k, p in things]).image)
    return folder


def test_a_box_on_the_board_gets_its_size_and_its_print(tmp_path):
    """Its print is partly white, like the board."""
    sugar = find_object("sugar")
    model, notes = model_on_board(photographs(tmp_path, sugar), BOARD, LENS)
    true = sugar.mesh.moved(upright((0, 0, 0), 0))
    assert np.abs(model.size - true.size).max() < 0.006 and not notes
    built, real = (
        draw(m, *straight_on(m, "left", 24)).colours()[2:-2, 2:-2] for m in (model, true)
    )
    assert np.corrcoef(built.ravel(), real.ravel())[0, 1] > 0.7


def carved(known, pose, elevation, slack=0):
    """Carves from ten sides, with silhouettes that are `slack` pixels too wide."""
    shots, hull = [], pose.apply(known.mesh.hull)
    lens, middle = Intrinsics.ideal(240, 240, 450), hull.mean(axis=0)
    for angle in np.linspace(0, 2 * np.pi, 10, endpoint=False):
        eye = middle + 0.45 * unit([np.cos(angle), np.sin(angle), np.tan(np.radians(elevation))])
        camera = Pose.looking_at(eye, middle).inverse()
        frame = photograph([(known, camera @ pose)], lens=lens)
        thing = cv2.dilate((frame.depth > 0).view("u1"), np.ones((2 * slack + 1,) * 2, "u1")) > 0
        shots.append(Photograph(frame.image, lens, camera, np.zeros(thing.shape, np.int8), thing))
    return carve(shots, *(middle + (hull - middle) * scale for scale in (0.4, 1.2, 1.8)))


@pytest.mark.slow
def test_steep_views_put_no_roof_on_a_printed_top():
    sugar = find_object("sugar")
    lying = Pose.at((0, 0, sugar.size[2] / 2))
    assert abs(carved(sugar, lying, 70, slack=3).size[2] - sugar.size[2]) < 0.004


@pytest.mark.slow
def test_a_thin_tip_is_not_cut_off():
    outline = [(0, 0), (0.04, 0), (0.04, 0.07), (0.005, 0.11), (0.003, 0.135), (0, 0.135)]
    whole = trimesh.creation.revolve(outline, sections=24)
    bottle = SimpleNamespace(mesh=Mesh.plain(whole.vertices, whole.faces))
    assert abs(carved(bottle, Pose(), 35).size[2] - 0.135) < 0.004


def test_an_empty_board_and_another_board_are_refused(tmp_path):
    with pytest.raises(InputError, match="Nothing stands on the board"):
        model_on_board(photographs(tmp_path, None, 8), BOARD, LENS)
    with pytest.raises(InputError, match="shows in 0 of the 8"):
        model_on_board(tmp_path, replace(BOARD, charuco="6X6_50"), LENS)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "Give one of"),
        (("box", "--scan"), "Give one of"),
        (("box", "--near", "0.6,0"), "--near is only for --scan"),
        (("box", *ON_BOARD), "--board is only for a folder"),
        ((".", *ON_BOARD), "--camera"),
        ((".", "--camera", "lens.yaml", *ON_BOARD[:4]), "must be a ChArUco board"),
        (("--scan", "--up", "y"), "--up is only for a mesh"),
    ],
)
def test_options_of_another_way_are_refused(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_camera(tmp_path / "lens.yaml", LENS)
    ending = cli("add-object", "--name", "toy", *arguments)
    assert ending.status == 2 and cause in ending.err


@pytest.mark.long
def test_the_robot_scans_the_only_thing_on_its_table(cli, tmp_path, calibration_file):
    write_yaml(
        scene := tmp_path / "scene.yaml", {"objects": [{"name": "pudding", "xy": [0.6, 0.1]}]}
    )
    found = cli(
        "add-object", "--scan", "--name", "toy", "--scene", scene, "--dry-run", "--json"
    ).json
    assert np.abs(np.sort(found["size_mm"]) - (38, 90, 110)).max() < 10
