import numpy as np
import pytest
import trimesh
from trimesh import creation

from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import turns_of
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.modelling.packages import package
from grasp_app.objects.modelling.symmetries import Surface, find_symmetries


def found(mesh):
    return find_symmetries(Surface(mesh.moved(Pose.at(-mesh.centre))))


def with_knob(shape):
    return trimesh.util.concatenate(
        shape, creation.box([0.02] * 3).apply_translation((0.04, 0.02, 0.03))
    )


@pytest.mark.parametrize(
    ("shape", "turns"),
    [
        (creation.box((0.1, 0.16, 0.05)), 4),
        (creation.box((0.07, 0.16, 0.07)), 8),
        (creation.cylinder(0.04, 0.1, sections=6), 12),
        (creation.cone(0.04, 0.1), 24),
        (creation.cylinder(0.035, 0.12), 48),
        (with_knob(creation.cylinder(0.04, 0.12)), 1),
    ],
)
def test_a_solid_has_as_many_turns_as_its_group(shape, turns):
    symmetries = found(Mesh.plain(shape.vertices, shape.faces))
    assert len(turns_of(symmetries)) == turns
    assert all(each.of_print for each in symmetries)


def test_a_band_keeps_a_cans_spin_unseen_and_a_logo_does_not():
    can = package("can", np.array([0.07, 0.07, 0.1]), None)[0]
    texture = np.full((256, 256, 3), 200, np.uint8)
    around = np.arctan2(can.vertices[:, 1], can.vertices[:, 0]) / (2 * np.pi) + 0.5
    can = Mesh(
        can.vertices, can.faces, np.column_stack([around, can.vertices[:, 2] * 10 + 0.5]), texture
    )
    texture[:64] = 30
    assert [(each.order, each.of_print) for each in found(can)] == [(24, True), (2, False)]
    texture[100:170, 100:130] = (200, 0, 0)
    assert [(each.order, each.of_print) for each in found(can)] == [(24, False), (2, False)]
