"""One coloured box, as each exporter writes it."""

import DracoPy
import numpy as np
import pytest
import trimesh

from grasp_app.errors import InputError
from grasp_app.geometry import Y
from grasp_app.objects.modelling.formats import read_assembly
from grasp_app.objects.modelling.mesh_files import read_model
from grasp_app.objects.modelling.parts import surface_colours
from tests.fuzzing import fuzz
from tests.unit.modelling import boxes
from tests.unit.modelling.boxes import (
    FACES,
    LINEAR,
    QUADS,
    RGB,
    UV,
    UV_UPWARD,
    VERTICES,
    collada,
    gltf,
    lines,
    mtl,
    obj,
    ply,
    png,
    step,
)  # fmt: skip
from tests.unit.modelling.test_meshes import seen

PNG = png()
TEXTURED = {"baseColorTexture": {"index": 0}}
PLY_UV = {"float s": UV_UPWARD[:, 0], "float t": UV_UPWARD[:, 1]}
AT_CORNERS = RGB.repeat(4, axis=0)


def wavefront(mesh=None, materials=None, picture="texture.png", library="box.mtl"):
    return {"box.obj": mesh or obj(), library: materials or mtl(), picture: PNG}


def channels(prefix, values):
    return dict(zip((prefix + name for name in ("red", "green", "blue")), values.T, strict=True))


def transformed():
    """The extension's own example: the picture's lower left quarter, turned a quarter."""
    picture = np.zeros((32, 48, 3), np.uint8)
    picture[16:, :24] = boxes.PICTURE
    transform = {"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.5]}
    info = {"index": 0, "extensions": {"KHR_texture_transform": transform}}
    uv = np.column_stack([1 - UV[:, 1], UV[:, 0]])
    return gltf({"TEXCOORD_0": uv}, {"baseColorTexture": info}, png(picture))


FILES = {
    "obj": wavefront(),
    "obj saved on Windows": wavefront(
        "\ufeff" + obj().replace("\n", "\r\n"), "\ufeff" + mtl().replace("\n", "\r\n")
    ),
    "obj with tabs and comments": wavefront("# mtllib old\n" + obj().replace(" ", "\t")),
    "obj in Latin-1": wavefront(
        obj().replace("paint", "grün").encode("latin-1"), mtl(name="grün").encode("latin-1")
    ),
    "obj material in another case": wavefront(materials=mtl(name="Paint")),
    "obj with no mtllib": wavefront(obj("usemtl paint\n")),
    "obj with no usemtl": wavefront(obj("mtllib box.mtl\n")),
    "obj renamed with its mtl": wavefront(obj("mtllib scan.mtl\nusemtl paint\n")),
    "obj quoted": wavefront(obj('mtllib "my box.mtl"\nusemtl paint\n'), library="my box.mtl"),
    "obj two libraries": wavefront(obj("mtllib a.mtl b.mtl\nusemtl paint\n"), library="b.mtl")
    | {"a.mtl": "newmtl other"},
    "obj mtl in a folder": wavefront(
        obj("mtllib m/a.mtl\nusemtl paint\n"), picture="m/texture.png", library="m/a.mtl"
    ),
    "obj backslashes": wavefront(materials=mtl(r"..\Art\A b.PNG"), picture="../art/a b.png"),
    "obj another computer's path": wavefront(materials=mtl(r"C:\Users\me\texture.png")),
    "obj of Google's scans": wavefront(picture="../materials/textures/texture.png"),
    "obj options": wavefront(
        obj(uv=(UV_UPWARD - (0.25, 0)) / 2), mtl("-s 2 2 1 -blendu on -o 0.25 -bm 1.0 texture.png")
    ),
    "obj repeating": wavefront(obj(uv=UV_UPWARD + 3)),
    "obj vertex colours and a material": wavefront(
        obj(vertices=np.hstack([VERTICES, AT_CORNERS / 255])), "newmtl paint\nKd 1 1 1"
    ),
    "obj counting backward, a material a face": wavefront(
        "".join(f"usemtl {n}\n{lines('v ', VERTICES[QUADS[n]])}f -4 -3 -2 -1\n" for n in range(6)),
        "".join(f"newmtl {n}\n{lines('Kd ', [RGB[n] / 255])}" for n in range(6)),
    ),
    "ply textured": {"box.ply": ply("TextureFile Texture.png", PLY_UV), "texture.png": PNG},
    "ply vertex colours and uv": {"box.ply": ply("", PLY_UV | channels("uchar ", AT_CORNERS))},
    "ply diffuse fractions": {"box.ply": ply("", channels("float diffuse_", AT_CORNERS / 255))},
    "ply face colours": {"box.ply": ply(of_faces=channels("uchar ", RGB))},
    "glb": {"box.glb": gltf({"TEXCOORD_0": UV}, TEXTURED)},
    "glb draco": {"box.glb": gltf({"TEXCOORD_0": UV}, TEXTURED, draco=True)},
    "glb texture transform": {"box.glb": transformed()},
    "glb vertex colours": {"box.glb": gltf({"COLOR_0": LINEAR.repeat(4, 0)}, {})},
    "glb 16-bit colours": {
        "box.glb": gltf({"COLOR_0": (LINEAR.repeat(4, 0) * 65535).astype("u2")}, {})
    },
    "glb second, 16-bit uv": {
        "box.glb": gltf(
            {"TEXCOORD_0": UV * 0, "TEXCOORD_1": (UV * 65535).astype("u2")},
            {"baseColorTexture": {"index": 0, "texCoord": 1}},
        )
    },
    "glb tinted": {
        "box.glb": gltf(
            {"TEXCOORD_0": UV},
            TEXTURED | {"baseColorFactor": [LINEAR[0, 0], 1, 1, 1]},
            png((boxes.PICTURE * (255 / 200, 1, 1)).round().astype(np.uint8)),
        )
    },
    "glb mirrored": {
        "box.glb": gltf(
            {"TEXCOORD_0": UV * (-1, 1)},
            TEXTURED,
            textures=[{"source": 0, "sampler": 0}],
            samplers=[{"wrapS": 33648}],
        )
    },
    "gltf": {
        "box.gltf": gltf({"TEXCOORD_0": UV}, TEXTURED, binary=False, images=[{"uri": "a%20b.png"}]),
        "a b.png": PNG,
    },
    "drc": {"box.drc": DracoPy.encode(VERTICES, FACES, colors=AT_CORNERS.astype(np.uint8))},
    "dae": {"box.dae": collada(), "texture.png": PNG},
    "dae in inches": {"box.dae": collada("file:///old/a%20b.png", 0.0254), "a b.png": PNG},
    "dae vertex colours": {"box.dae": collada(None)},
    "step": {"box.STP": step()},
}  # fmt: skip


def written(tmp_path, files):
    """Gives the first, which is the mesh."""
    for name, content in files.items():
        (file := (tmp_path / "meshes" / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / "meshes" / next(iter(files))


@pytest.mark.parametrize("name", FILES)
def test_each_exporters_box_has_its_size_and_each_face_its_colour(tmp_path, name):
    model = read_model(written(tmp_path, FILES[name]))
    assert np.allclose(model.mesh.size * model.length, boxes.SIZE, atol=1e-4)
    assert np.allclose(model.mean_rgb, boxes.MEAN, atol=1.5) and not model.notes
    for side, colour in boxes.COLOURS.items():
        assert np.allclose(seen(model.mesh, side)[16, 16], colour, atol=3), side


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (wavefront() | {"texture.png": PNG[:60]}, r"texture\.png is damaged"),
        (wavefront(picture="other.png"), r"needs texture\.png"),
        (wavefront(library="other.mtl"), r"needs box\.mtl"),
        (wavefront(materials=mtl(name="ink")), "material 'paint'.* has 'ink'"),
        (wavefront(picture="Texture.png") | {"TEXTURE.png": PNG}, "could be"),
        (
            wavefront("usemtl paint\n" + lines("v ", VERTICES) + lines("f ", FACES + 1)),
            "no texture coordinates",
        ),
        ({"box.ply": ply("TextureFile texture.png", PLY_UV)}, r"needs texture\.png"),
        ({"box.ply": ply("TextureFile a.png\ncomment TextureFile b.png", PLY_UV)}, "several"),
        ({"box.glb": gltf({"TEXCOORD_0": UV}, TEXTURED, PNG[:60])}, r"inside .*box\.glb is dam"),
        ({"box.glb": gltf({"TEXCOORD_0": UV}, TEXTURED, images=[{"uri": "a.ktx2"}])}, "KTX2"),
        ({"box.dae": collada()}, r"needs texture\.png"),
        ({"box.dae": collada().replace('url="#effect"', 'url="#lost"')}, "a material that cannot"),
    ],
    ids=range(12),
)
def test_lost_colours_are_named_unless_the_shape_will_do(tmp_path, caplog, files, cause):
    file = written(tmp_path, files)
    with pytest.raises(InputError, match=f"{cause}.*--plain"):
        read_model(file)
    assert read_model(file, ignore_colours=True).is_plain and not caplog.text


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.glb": gltf({}, {}, extensionsRequired=["EXT_meshopt_compression"])}, "meshopt"),
        ({"a.glb": FILES["glb draco"]["box.glb"].replace(b"DRACO", b"BROKE")}, "Draco data"),
        ({"a.ply": ply().rsplit("\n", 3)[0]}, "damaged"),
        ({"a.obj": obj("").replace("f 1/1", "f 99/1")}, "damaged"),
        ({"a.step": step()[:900]}, "OpenCASCADE finds no shape"),
        ({"a.stl": "version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
    ],
    ids=range(6),
)
def test_a_shape_that_cannot_be_read_is_refused_with_the_cause(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_model(written(tmp_path, files))


def test_a_mesh_with_no_colours_says_so_and_collada_its_upward_axis(tmp_path):
    assert "one colour or none" in read_model(written(tmp_path, {"a.obj": obj("")})).notes[0]
    assert np.array_equal(read_model(written(tmp_path, {"a.dae": collada(None, up="Y_UP")})).up, Y)


FUZZED = [
    (FILES["obj options"], "box.obj"),
    (FILES["obj options"], "box.mtl"),
    (FILES["ply textured"], "box.ply"),
    (FILES["ply face colours"], "box.ply"),
    (FILES["glb texture transform"], "box.glb"),
    (FILES["glb draco"], "box.glb"),
    (FILES["gltf"], "box.gltf"),
    (FILES["drc"], "box.drc"),
    (FILES["dae"], "box.dae"),
    ({"box.stl": trimesh.Trimesh(VERTICES, FACES).export(file_type="stl_ascii")}, "box.stl"),
]


@pytest.mark.parametrize(("files", "target"), FUZZED, ids=[name for _, name in FUZZED])
def test_a_damaged_file_gives_sound_parts_or_one_error(tmp_path, files, target):
    file = written(tmp_path, files)
    for assembly in fuzz(file.with_name(target), lambda: read_assembly(file, coloured=True), 25):
        assert np.isfinite(surface_colours(assembly.parts)).all()


def test_a_dry_run_gives_the_size_and_colour_and_adds_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GRASP_APP_DATA", str(tmp_path / "data"))
    for name, options in {"obj": [], "glb": [], "dae in inches": ["--units", "in"]}.items():
        command = ("add-object", written(tmp_path, FILES[name]), "--name", "box", "--dry-run")
        found = cli(*command, *options, "--json").json
        assert found["size_mm"] == [60, 40, 120]
        assert np.allclose(found["mean_rgb"], boxes.MEAN, atol=1.5)
    assert "60x40x120 mm" in cli(*command).out
    assert not (tmp_path / "data").exists()
