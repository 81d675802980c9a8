"""Downloads are pinned, and whatever is cut off in the cache is made again."""

import hashlib
import importlib.util
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from grasp_app.errors import InputError
from grasp_app.files import assets
from grasp_app.objects.catalogue import ycb_scan
from grasp_app.perception import runtime
from grasp_app.robot import shapes

CUP = b"v 0 0 0\n" * 20


def cut(file, share=0.5):
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)])


def build_wheel(file, cup=CUP):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("models/cup.obj", cup)
        archive.writestr("things-1.dist-info/WHEEL", file.name)
    return file


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    monkeypatch.setenv("GRASP_APP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GRASP_APP_ASSETS", str(tmp_path))
    file = build_wheel(tmp_path / "things-1-0-py3-none-any.whl")
    contents = hashlib.sha256(b"cup.obj" + hashlib.sha256(CUP).digest()).hexdigest()
    whole = hashlib.sha256(file.read_bytes()).hexdigest()
    return assets.Wheel(
        "things", file.name, whole, {"models/": ""}, contents, unpacked_bytes=len(CUP)
    )


def test_a_cut_off_model_is_fetched_again_or_the_way_to_is_named(wheel, tmp_path):
    cut(cup := wheel.folder() / "cup.obj")
    assets._found_whole.clear()  # As in a new process.
    assert (wheel.folder() / "cup.obj").read_bytes() == CUP
    cut(cup)
    assets._found_whole.clear()
    (tmp_path / wheel.filename).unlink()
    with pytest.raises(InputError, match="setup --from"):
        wheel.folder()


def test_another_build_of_a_wheel_is_taken_only_if_its_models_are_the_same(wheel, tmp_path):
    (tmp_path / wheel.filename).unlink()
    rebuilt = build_wheel(tmp_path / "things-1-1-py3-none-any.whl", b"altered")
    with pytest.raises(InputError, match="SHA-256"):
        wheel.folder()
    build_wheel(rebuilt)
    assert (wheel.folder() / "cup.obj").read_bytes() == CUP


def test_saving_a_download_keeps_another_file_of_its_name(wheel, tmp_path):
    for _ in range(2):
        wheel.save(stick := tmp_path / "stick")
    (stick / wheel.filename).write_text("mine")
    with pytest.raises(InputError, match="left as it is"):
        wheel.save(stick)


@pytest.mark.parametrize("asset", assets.ALL, ids=lambda asset: asset.name)
def test_one_missing_byte_of_a_real_download_would_be_noticed(asset):
    greater = replace(asset, unpacked_bytes=asset.unpacked_bytes + 1)
    assert asset._is_whole(asset.folder()) and not greater._is_whole(asset.folder())


def test_cut_off_conversions_are_made_again(tmp_path, monkeypatch):
    def convert():
        shape = shapes.mesh_shape.__wrapped__(wrist)
        return shape.pieces[0], ycb_scan("004_sugar_box").texture

    wrist = next(assets.ROBOTS.folder().rglob("W2.DAE"))
    monkeypatch.setattr(shapes, "cache_folder", lambda: tmp_path)
    wanted = convert()
    for file in assets.OBJECTS.folder().rglob("004_sugar_box.*"):
        copy = tmp_path / file.relative_to(assets.OBJECTS.folder())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    monkeypatch.setattr(assets.Asset, "folder", lambda _: tmp_path)
    cut(*tmp_path.glob("robot-meshes/*.npz"))
    cut(tmp_path / "ycb/textures/004_sugar_box.1024.png")
    assert all(map(np.array_equal, convert(), wanted))


@pytest.mark.parametrize(("ending", "share"), [("nbi", 0.5), ("nbi", 0), ("nbc", 0.5)])
def test_cut_off_machine_code_is_compiled_again_and_then_kept(tmp_path, ending, share):
    def freshly_imported():
        spec = importlib.util.spec_from_file_location(__name__, source)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        assert module.double(2) == 4
        return module.double

    (source := tmp_path / "loops.py").write_text(
        "from grasp_app.jit import compiled\n@compiled\ndef double(x): return 2 * x"
    )
    (file,) = Path(freshly_imported().stats.cache_path).glob(f"loops.*.{ending}")
    cut(file, share)
    assert not freshly_imported().stats.cache_hits
    assert freshly_imported().stats.cache_hits


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_is_listed_but_does_not_load_is_not_counted_on(monkeypatch, capsys):
    if "CUDAExecutionProvider" in (listed := onnxruntime.get_available_providers()):
        pytest.skip("this needs the build of ONNX Runtime that has no CUDA")
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", *listed]
    )
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load cuDNN"))
    assert not runtime.has_cuda.__wrapped__()
    printed = capsys.readouterr()
    assert not printed.out and "cuDNN" in printed.err
