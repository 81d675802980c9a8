"""Files as people really save them."""

import hashlib
import struct
import threading
import zipfile
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies
from PIL import Image

from grasp_app.cameras.camera_files import read_camera, write_camera
from grasp_app.cameras.frames import Intrinsics
from grasp_app.cameras.images import images_in, read_image
from grasp_app.cameras.webcam import Webcam
from grasp_app.errors import InputError
from grasp_app.files import assets
from grasp_app.files.folders import appearing_whole
from grasp_app.files.units import parse_length
from grasp_app.settings.layers import load_settings
from sim.scene import read_scene

SCENE = (
    "objects:\n  - {name: Cracker, xy: [0.6, 0.1]}\n  - {name: meat, on: cracker, friction: 1e-2}\n"
)
PICTURE = np.random.default_rng(0).integers(256, size=(12, 20, 3), dtype=np.uint8)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_scene_reads_the_same_however_it_is_saved(tmp_path, encoding):
    (file := tmp_path / "scène.yaml").write_text(SCENE, encoding, newline="\r\n")
    box, can = read_scene(file).objects
    assert (box.name, can.on, can.friction) == ("cracker", "cracker", 0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("motion: {tool_sped: 0.1}", "Did you mean 'tool_speed'"),
        ("workcel: {}", "Did you mean 'workcell'"),
        ("motion: {tool_speed: 0,1}", "Unknown key"),
        ("motion: {tool_speed: .nan}", "finite"),
        ("motion: {tool_speed: 9}", "less than or equal to 1"),
        ("motion: {}\nmotion: {}", "duplicate key"),
        ("robot: {fingers: {left: [3, 5]}}", "robot.fingers.left.1"),
        ("", "is empty"),
        ("- a", "key: value"),
        ("#" * 2_000_000, "over the limit"),
    ],
    ids=range(10),
)
def test_a_bad_configuration_is_refused_with_the_cause(tmp_path, text, cause):
    (file := tmp_path / "own.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(file)


def test_a_configuration_changes_only_what_it_names(tmp_path, settings):
    (file := tmp_path / "own.yaml").write_text("robot:\n  fingers: {left: [2, 2]}\nmotion:\n")
    own = load_settings(file)
    assert own.robot.fingers["left"] == (2, 2)
    assert (own.robot.fingers["right"], own.motion) == (
        settings.robot.fingers["right"],
        settings.motion,
    )


@given(strategies.integers(1, 99999))
def test_lengths_carry_their_unit(tenths):
    assert parse_length(f"{tenths / 10} MM") == pytest.approx(
        parse_length(f"{tenths / 10000:.4f}m")
    )
    with pytest.raises(InputError, match="unit"):
        parse_length(str(tenths))


def test_every_kind_of_picture_file_gives_the_same_pixels(tmp_path):
    Image.fromarray(PICTURE).convert("RGBA").save(tmp_path / "ünï 10.PNG")
    cv2.imwrite(str(tmp_path / "ünï 2.png"), PICTURE[..., ::-1].astype(np.uint16) * 257)
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned a quarter clockwise.
    Image.fromarray(np.rot90(PICTURE)).save(tmp_path / "ünï 3.png", exif=exif)
    files = images_in(tmp_path)
    assert [file.stem for file in files] == ["ünï 2", "ünï 3", "ünï 10"]
    assert all(np.array_equal(read_image(file), PICTURE) for file in files)
    Image.fromarray(PICTURE[..., 0]).save(tmp_path / "grey.png")
    assert np.array_equal(read_image(tmp_path / "grey.png"), PICTURE[..., [0, 0, 0]])


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_truncated_picture_is_refused(tmp_path, suffix):
    whole = cv2.imencode(suffix, cv2.resize(PICTURE, (400, 300)))[1].tobytes()
    (file := tmp_path / f"half{suffix}").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="damaged"):
        read_image(file)


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    content = bytearray(cv2.imencode(".png", PICTURE)[1])
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (file := tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(InputError, match="megapixels"):
        read_image(file)


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_opencv_and_ros_files_give_the_same_lens(tmp_path, suffix):
    lens = Intrinsics(
        640, 480, Intrinsics.ideal(640, 480, 512.5).matrix, np.array([-0.2, 0.1, 0, 0.001, 0])
    )
    storage = cv2.FileStorage(str(tmp_path / f"opencv{suffix}"), cv2.FILE_STORAGE_WRITE)
    for key, value in {
        "image_width": 640,
        "image_height": 480,
        "camera_matrix": lens.matrix,
        "distortion_coefficients": lens.distortion[None],
    }.items():
        storage.write(key, value)
    storage.release()
    write_camera(tmp_path / "ros.yaml", lens)
    for found in map(read_camera, tmp_path.iterdir()):
        assert found.size == lens.size
        assert np.allclose(found.matrix, lens.matrix)
        assert np.allclose(found.distortion, lens.distortion)


def test_camera_files_from_the_field_open(real_data):
    files = [
        *real_data.glob("calibration/ros_yaml/camera_info*"),
        real_data / "calibration/chessboard/left_intrinsics.yml",
    ]
    assert [round(read_camera(file).matrix[0, 0]) for file in sorted(files)] == [536, 642, 522, 707]


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ([[4, 0, 320], [0, 4, 240], [0, 0, 1]], "in pixels"),
        ([[1000, 0, 640], [0, 1000, 480], [0, 0, 1]], "another image size"),
        ([[250, 0, 160], [0, 250, 120], [0, 0, 1]], "another image size"),
        ([[500, 0, 0], [0, 500, 0], [320, 240, 1]], "transposed"),
    ],
)
def test_an_implausible_lens_is_refused(tmp_path, matrix, cause):
    write_camera(tmp_path / "camera.yaml", Intrinsics(640, 480, np.array(matrix, float)))
    with pytest.raises(InputError, match=cause):
        read_camera(tmp_path / "camera.yaml")


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (file := tmp_path / "kept").write_text("old")
    with pytest.raises(KeyboardInterrupt), appearing_whole(file) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def test_an_archive_comes_from_a_local_folder_once_and_only_with_the_right_hash(
    tmp_path, monkeypatch
):
    with zipfile.ZipFile(file := tmp_path / "things-1-py3-none-any.whl", "w") as archive:
        archive.writestr("deep/models/cup.obj", "v 0 0 0")
        archive.writestr("deep/code.py", "")
    monkeypatch.setenv("GRASP_APP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GRASP_APP_ASSETS", str(tmp_path))
    with pytest.raises(InputError, match="SHA-256"):
        assets.Wheel("things", file.name, "0" * 64, {}).folder()
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]
    wheel = assets.Wheel(
        "things", file.name, hashlib.sha256(file.read_bytes()).hexdigest(), {"deep/models/": ""}
    )
    wheel.folder()
    file.unlink()
    assert [path.name for path in wheel.folder().iterdir()] == ["cup.obj"]


def test_a_slow_reader_of_a_webcam_gets_the_newest_picture():

    class Device:
        """Makes a picture for each permit, and tells when it has none left."""

        permits, idle, count = threading.Semaphore(1), threading.Event(), 0

        def grab(self):
            if not self.permits.acquire(blocking=False):
                self.idle.set()
                if not self.permits.acquire(timeout=0.5):
                    return False
            self.count += 1
            return True

        def retrieve(self):
            return True, np.full((2, 2, 3), self.count, np.uint8)

        def release(self):
            pass

    device = Device()
    stills = Webcam(device, "webcam:0").stills()
    first = next(stills)
    device.idle.wait()
    device.idle.clear()
    device.permits.release(6)
    device.idle.wait()
    newest = next(stills)
    assert (first.image[0, 0, 0], newest.image[0, 0, 0]) == (1, 7)
    assert newest.time >= first.time
    with pytest.raises(InputError, match="stopped sending"):
        next(stills)
