import numpy as np
import pytest
import trimesh
from hypothesis import given, strategies
from PIL import Image

from grasp_app.cameras.images import write_image
from grasp_app.errors import InputError
from grasp_app.files.units import parse_mass, parse_size
from grasp_app.geometry import Pose, X, Y, Z, random_rotation
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.modelling import mesh_files, sizing, solids
from grasp_app.objects.modelling.atlas import SIDES, straight_on
from grasp_app.objects.modelling.mesh_files import read_model
from grasp_app.objects.modelling.packages import package
from grasp_app.objects.modelling.pieces import convex_pieces
from grasp_app.objects.raster import draw
from tests.support import generators

SIZE = np.array([0.1, 0.05, 0.16])
RED, BLUE = (220, 30, 30), (30, 30, 220)


def carton():
    """Red above its middle, and blue below."""
    box = trimesh.creation.box(SIZE).subdivide().subdivide().subdivide()
    picture = Image.fromarray(np.array([[RED] * 8] * 32 + [[BLUE] * 8] * 32, np.uint8))
    uv = np.column_stack(
        [np.full(len(box.vertices), 0.5), 0.5 + 0.9 * box.vertices[:, 2] / SIZE[2]]
    )
    box.visual = trimesh.visual.TextureVisuals(uv=uv, image=picture)
    return box


def seen(mesh, side):
    drawing = draw(mesh, *straight_on(mesh, side, 32))
    assert drawing.mask.mean() > 0.75
    return drawing.colours()


def assert_is_the_carton(model):
    assert np.allclose(model.mesh.size * model.length, SIZE, atol=0.001)
    front = seen(model.mesh, "front")
    assert np.allclose(front[5, 16], RED, atol=25) and np.allclose(front[26, 16], BLUE, atol=25)


@pytest.mark.parametrize("suffix", ["obj", "glb", "ply"])
def test_each_format_gives_the_same_shape_and_colours(tmp_path, suffix):
    box = carton()
    if suffix == "ply":
        box.visual = box.visual.to_color()
    box.export(file := tmp_path / f"carton.{suffix}")
    assert_is_the_carton(read_model(file))


def test_a_dense_mesh_is_reduced_and_keeps_its_print(tmp_path, monkeypatch):
    monkeypatch.setattr(mesh_files, "FACES", 100)
    carton().export(file := tmp_path / "carton.obj")
    model = read_model(file)
    assert len(model.mesh.faces) <= 100 and "reduced" in model.notes[0]
    assert_is_the_carton(model)


@pytest.mark.parametrize("fault", ["hole", "inside out"])
def test_a_mesh_that_would_be_seen_through_is_not(tmp_path, fault):
    box = trimesh.creation.box(SIZE)
    faces = box.faces[box.face_normals[:, 2] > -0.5] if fault == "hole" else box.faces[:, ::-1]
    trimesh.Trimesh(box.vertices, faces).export(file := tmp_path / "box.stl")
    model = read_model(file)
    assert model.is_plain and "holes" in model.notes[0]
    assert all(seen(model.mesh, side) is not None for side in SIDES)


def test_a_missing_texture_is_named_unless_the_shape_will_do(tmp_path):
    carton().export(file := tmp_path / "carton.obj")
    (picture := next(tmp_path.glob("*.png"))).unlink()
    with pytest.raises(InputError, match=picture.name):
        read_model(file)
    assert read_model(file, ignore_colours=True).is_plain


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.fbx", "", "not one of"),
        ("a.obj", "v 0 0 0\nv 1 1 1\n", "no faces"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "flat"),
        ("a.glb", "glTF and then nothing", "damaged"),
    ],
)
def test_what_is_no_solid_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        read_model(tmp_path / name)


def test_units_are_worked_out_or_asked_for():
    def scale(sides, measured=None, answer=""):
        return sizing.metres_per_unit(sides, measured, None, lambda question: answer)

    assert (scale(SIZE), scale(SIZE * 1000)) == (1, 0.001)
    assert scale(SIZE * 100, answer="cm\n") == scale(SIZE * 100, measured=SIZE * 1.02) == 0.01
    assert scale(SIZE / 0.08, measured=SIZE) == pytest.approx(0.08)
    with pytest.raises(InputError, match="--units"):
        scale(SIZE * 100)
    assert np.allclose(sizing.true_size(SIZE, SIZE[::-1] * 0.98), SIZE * 0.98)
    with pytest.raises(InputError, match="100x50x160mm"):
        sizing.true_size(SIZE, np.array([0.1, 0.1, 0.16]))


@given(
    strategies.lists(strategies.integers(1, 999), min_size=3, max_size=3),
    strategies.sampled_from(["x", " x ", "X", "mm x "]),
)
def test_a_size_reads_as_people_type_it(sides, between):
    assert np.allclose(parse_size(between.join(map(str, sides)) + " mm"), np.divide(sides, 1000))
    assert parse_mass(f"{sides[0]}g") == pytest.approx(parse_mass(f"{sides[0] / 1000} KG"))


@pytest.mark.parametrize("text", ["60x160x210", "60x160mm", "6,5x16x21cm", "0x1x1m"])
def test_a_size_that_could_be_misread_is_refused(text):
    with pytest.raises(InputError):
        parse_size(text)


@given(generators)
def test_a_box_at_any_attitude_is_squared_up(rng):
    box = trimesh.creation.box(SIZE)
    mesh = Mesh.plain(box.vertices, box.faces).moved(Pose(random_rotation(rng), rng.normal(size=3)))
    standing = mesh.moved(solids.standing_frame(mesh, Z))
    assert np.allclose(np.sort(standing.size), np.sort(SIZE), atol=0.007)
    assert np.allclose(standing.centre, 0) and standing.size[0] > standing.size[2]


def test_a_cone_rests_on_its_base_and_never_on_its_tip():
    cone = trimesh.creation.cone(0.04, 0.1, sections=64)
    directions = solids.resting_directions(np.asarray(cone.vertices))
    assert np.allclose(directions[0], -Z) and max(d[2] for d in directions) < 0.5


def test_the_pieces_of_an_arch_leave_its_gap_free():
    parts = [
        ((0.02, 0.1, 0.04), -0.05 * X),
        ((0.02, 0.1, 0.04), 0.05 * X),
        ((0.12, 0.02, 0.04), -0.04 * Y),
    ]
    arch = trimesh.util.concatenate(
        [trimesh.creation.box(s).apply_translation(at) for s, at in parts]
    )
    hulls = [
        trimesh.convex.convex_hull(p) for p in convex_pieces(Mesh.plain(arch.vertices, arch.faces))
    ]

    def is_solid(point):
        return any(
            (np.einsum("ij,ij->i", h.face_normals, point - h.triangles[:, 0]) < 0).all()
            for h in hulls
        )

    assert is_solid(0.05 * X) and not is_solid(0.02 * Y)


@pytest.mark.parametrize("shape", ["box", "can"])
def test_each_photograph_lands_on_its_face_unmirrored(tmp_path, shape):
    size = np.array([0.08, 0.08, 0.08])
    for index, side in enumerate(SIDES):
        picture = np.full((40, 40, 3), (40 * index, 0, 0), np.uint8)
        picture[:20, :20, 1] = 255
        write_image(tmp_path / f"{side.title()}.png", picture)
    mesh, notes = package(shape, size, tmp_path)
    for index, side in enumerate(SIDES):
        assert np.allclose(
            seen(mesh, side)[[10, 10, 21], [10, 21, 10]],
            [(40 * index, g, 0) for g in (255, 0, 0)],
            atol=8,
        )
    assert not notes
    with pytest.raises(InputError, match="Crop it"):
        package(shape, size * (1, 1, 2), tmp_path)
