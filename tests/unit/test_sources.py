"""Pictures and videos that carry an orientation, HEIC, and the webcam's controls."""

import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from grasp_app.cameras.images import read_image
from grasp_app.cameras.sources import picture_sizes, stills
from grasp_app.cameras.webcam import Webcam
from grasp_app.errors import InputError
from tests.fuzzing import fuzz

WIDE, TALL = (96, 64), (64, 96)
STORED = np.kron(np.uint8([[30, 90], [150, 220]]), np.ones((32, 48), np.uint8))[..., None].repeat(
    3, 2
)
TURNS = {1: (0, False), 2: (0, True), 3: (180, False), 4: (180, True)} | {
    5: (-90, True), 6: (-90, False), 7: (90, True), 8: (90, False),
}  # fmt: skip
"""For each of EXIF's orientations: the counter-clockwise turn, and whether it is then mirrored."""


def tagged(file, orientation):
    """Writes STORED with that tag, and gives what Pillow would show for it."""
    image = Image.fromarray(STORED)
    image.getexif()[0x0112] = orientation
    shown = np.array(ImageOps.exif_transpose(image))
    if file.suffix != ".mp4":
        Image.fromarray(STORED).save(file, exif=image.getexif().tobytes())
        return shown
    with av.open(file, "w") as container:
        stream = container.add_stream("mpeg4", 30, width=WIDE[0], height=WIDE[1])
        stream.set_display_rotation(TURNS[orientation][0], hflip=TURNS[orientation][1])
        container.mux(stream.encode(av.VideoFrame.from_ndarray(STORED, format="rgb24")))
        container.mux(stream.encode(None))
    return shown


def assert_gives(source, size, expected):
    (still,) = stills([str(source)], size)
    assert still.image.shape == expected.shape
    assert np.abs(still.image.astype(int) - expected).mean() < 10


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic", ".avif", ".mp4"])
def test_the_camera_files_size_decides_a_turn_or_else_the_user_does(tmp_path, suffix):
    for orientation in TURNS:
        shown = tagged(file := tmp_path / f"{orientation}{suffix}", orientation)
        assert_gives(file, None, shown)
        assert_gives(f"shown:{file}", WIDE, shown)
        assert_gives(f"stored:{file}", WIDE, STORED)
        if orientation in (2, 3, 4):
            (error,) = stills([str(file)], WIDE)
            tag = "display matrix" if suffix == ".mp4" else f"EXIF orientation {orientation}"
            assert isinstance(error, InputError) and tag in str(error) and "stored:" in str(error)
        else:
            assert_gives(file, WIDE, STORED)
            assert_gives(file, TALL, shown)
        assert list(picture_sizes([str(file)])) == [WIDE, shown.shape[1::-1]]


def test_a_half_turn_is_not_made_in_silence(tmp_path, caplog):
    shown = tagged(file := tmp_path / "a.png", 3)
    assert np.array_equal(read_image(file), shown) and "EXIF orientation 3" in caplog.text


def test_a_phones_folder_of_heic_files_is_read_in_colour(tmp_path):
    orange = np.full_like(STORED, (240, 120, 20))
    Image.fromarray(orange).save(tmp_path / "IMG_0001.HEIC")
    assert_gives(tmp_path, WIDE, orange)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".heic", ".mp4"])
def test_a_damaged_picture_or_video_gives_pixels_or_one_error(tmp_path, suffix):
    tagged(file := tmp_path / f"a{suffix}", 6)

    def read():
        (first, *_) = stills([str(file)], WIDE)
        if isinstance(first, InputError):
            raise first
        return first.image

    assert all(image.dtype == np.uint8 and image.shape[2] == 3 for image in fuzz(file, read, 30))


AUTOMATIC = {cv2.CAP_PROP_AUTOFOCUS: 1, cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_EXPOSURE: 150}


class Device:
    """Keeps its controls after it is released, and takes an exposure only while manual, as V4L2."""

    def __init__(self, controls=AUTOMATIC, pictures=10**9):
        self.controls, self.pictures, self.is_open = dict(controls), pictures, True

    def get(self, control):
        return self.controls.get(control, -1)

    def set(self, control, value):
        is_automatic = self.get(cv2.CAP_PROP_AUTO_EXPOSURE) != 1
        accepts = self.is_open and control in self.controls
        if not accepts or (control == cv2.CAP_PROP_EXPOSURE and is_automatic):
            return False
        self.controls[control] = value
        return True

    def grab(self):
        self.pictures -= 1
        return self.pictures >= 0

    def retrieve(self):
        return True, STORED

    read = retrieve

    def release(self):
        self.is_open = False


@pytest.mark.parametrize("ending", ["unread", "read", "run dry"])
@pytest.mark.parametrize(
    "before",
    [AUTOMATIC, AUTOMATIC | {cv2.CAP_PROP_AUTOFOCUS: 0}, {cv2.CAP_PROP_AUTO_EXPOSURE: 3}],
    ids=["automatic", "focused by hand", "few controls"],
)
def test_a_webcam_is_left_as_it_was_found(before, ending):
    device = Device(before, 1) if ending == "run dry" else Device(before)
    webcam = Webcam(device, "webcam:0")
    assert webcam.lock() == dict.fromkeys(["focus", "exposure"], len(before) == 3)
    assert device.controls[cv2.CAP_PROP_AUTO_EXPOSURE] == 1
    if ending == "read":
        webcam.newest()
    if ending == "run dry":
        with pytest.raises(InputError, match="stopped sending"):
            list(webcam.stills())
    webcam.close()
    assert device.controls == before and not device.is_open


def test_a_program_that_crashes_gives_the_webcam_back():
    program = """
from unittest.mock import Mock
from grasp_app.cameras.webcam import Webcam
Webcam(Mock(get=lambda control: 3, set=lambda *to: not print(*to)), "webcam:0").lock()
raise RuntimeError
"""
    ending = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    last = dict(map(int, line.split()) for line in ending.stdout.splitlines())
    assert "RuntimeError" in ending.stderr and last == dict.fromkeys(AUTOMATIC, 3)


def test_capturing_boards_leaves_a_file_of_that_name_alone(cli, tmp_path):
    (file := tmp_path / "thesis.pdf").write_text("years of work")
    ending = cli("camera", "--capture", file)
    assert ending.status == 2 and "is a file" in ending.err and file.read_text() == "years of work"
