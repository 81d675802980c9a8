"""One lens, as each tool writes it."""

import json

import cv2
import numpy as np
import pytest

from grasp_app.cameras.camera_files import read_camera
from grasp_app.cameras.images import write_image
from grasp_app.errors import InputError
from tests.fuzzing import fuzz

K = [[600.0, 0.0, 322.0], [0.0, 602.0, 238.0], [0.0, 0.0, 1.0]]
FLAT_K = np.ravel(K).tolist()
D = [-0.2, 0.1, 0.001, 0.002]
FISHEYE = [-0.25, 0.08, 0.06, -0.03]
SIZE = {"width": 640, "height": 480}
FOCAL = {"fx": 600, "fy": 602}
BOP = SIZE | FOCAL | {"cx": 322, "cy": 238, "depth_scale": 0.1}
REALSENSE = SIZE | FOCAL | {"ppx": 322, "ppy": 238, "coeffs": [*D, 0]}


def echo(centre=(322, 238), size=(640, 480), roi=(0, 0, 0, 0), binning=0, focal=(600, 602)):
    (fx, fy), (cx, cy) = focal, centre
    return (
        f'header: \n  seq: 4\n  frame_id: "camera"\nheight: {size[1]}\nwidth: {size[0]}\n'
        f'distortion_model: "plumb_bob"\nD: {D}\nK: {[fx, 0, cx, 0, fy, cy, 0, 0, 1]}\n'
        f"P: {[500, 0, cx, 0, 0, 500, cy, 0, 0, 0, 1, 0]}\nbinning_x: {binning}\n"
        f"binning_y: {binning}\nroi: \n  x_offset: {roi[0]}\n  y_offset: {roi[1]}\n"
        f"  width: {roi[2]}\n  height: {roi[3]}\n  do_rectify: False\n---\n"
    )


def kalibr(name="cam0", model="radtan", coefficients=D, intrinsics=(600, 602, 322, 238)):
    return (
        f"{name}:\n  camera_model: pinhole\n  distortion_coeffs: {coefficients}\n"
        f"  distortion_model: {model}\n  intrinsics: {list(intrinsics)}\n  resolution: [640, 480]\n"
    )


def rows(matrix, between=" "):
    return "\n".join(between.join(f"{number:.6e}" for number in row) for row in matrix) + "\n"


def ost(section="narrow_stereo", matrix=K):
    return (
        f"# oST version 5.0 parameters\n\n[image]\n\nwidth\n640\n\nheight\n480\n\n[{section}]\n\n"
        f"camera matrix\n{rows(matrix)}\ndistortion\n{rows([D])}\nrectification\n{rows(np.eye(3))}"
    )


def opencv(suffix, **keys):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in ({"camera_matrix": K} | keys).items():
        storage.write(key, np.atleast_2d(value) if isinstance(value, list) else value)
    return storage.releaseAndGetString()


NO_DISTORTION = [0, 0, 0, 0]
FILES = {
    "echo.yaml": (echo(), D),
    "echo_interrupted.txt": (echo() * 2 + echo()[:130], D),
    "echo_ros2.yaml": (echo().replace("D:", "d:").replace("K:", "k:"), D),
    "baxter.yaml": (echo((642, 438), roi=(320, 200, 640, 480)), D),
    "baxter_moved_by_its_driver.yaml": (echo(roi=(320, 200, 640, 480)), D),
    "window.yaml": (echo((422, 288), (1280, 800), (100, 50, 640, 480)), D),
    "binned.yaml": (echo((644.5, 476.5), (1280, 960), binning=2, focal=(1200, 1204)), D),
    "camchain.yaml": (kalibr(), D),
    "camchain_for_opencv.yaml": ("%YAML:1.0\n" + kalibr(), D),
    "camchain_fisheye.yaml": (kalibr(model="equidistant", coefficients=FISHEYE), FISHEYE),
    "camchain_ideal.yaml": (kalibr(model="none", coefficients=[]), NO_DISTORTION),
    "ost.txt": (ost(), D),
    "cam_K.txt": (rows(K), NO_DISTORTION),
    "cam_K.csv": ("# K\n" + rows(K, ", "), NO_DISTORTION),
    "printed.txt": (str(np.array(K)), NO_DISTORTION),
    "bop.json": (json.dumps(BOP), NO_DISTORTION),
    "scene_camera.json": (json.dumps({n: {"cam_K": FLAT_K} for n in "123"}), NO_DISTORTION),
    "megapose.json": (json.dumps({"K": K, "resolution": [480, 640]}), NO_DISTORTION),
    "width_first.json": (json.dumps({"K": K, "resolution": [640, 480]}), NO_DISTORTION),
    "open3d.json": (
        json.dumps(SIZE | {"intrinsic_matrix": np.ravel(K, "F").tolist()}, indent="\t"),
        NO_DISTORTION,
    ),
    "a_key_each.json": (json.dumps(BOP | dict(zip(["k1", "k2", "p1", "p2"], D, strict=True))), D),
    "nested.json": (json.dumps({"intrinsics": BOP, "distortion": D, "model": "opencv"}), D),
    "realsense.json": (json.dumps(REALSENSE | {"model": "distortion.inverse_brown_conrady"}), D),
    "realsense_numbered.json": (json.dumps({"color": REALSENSE | {"model": 4}}), D),
    "realsense_fisheye.json": (
        json.dumps(REALSENSE | {"model": "Kannala Brandt4", "coeffs": [*FISHEYE, 0]}),
        FISHEYE,
    ),
    "no_size.xml": (opencv(".xml", dist_coeffs=[*D, 0]), D),
    "fisheye.yml": (opencv(".yml", D=FISHEYE, distortion_model="fisheye"), FISHEYE),
    "fisheye.xml": (opencv(".xml", D=FISHEYE, fisheye_model=1), FISHEYE),
    "fisheye.json": (opencv(".json", D=FISHEYE, distortion_model="Equidistant"), FISHEYE),
}


def written(folder, name, text, encoding="utf-8", newline="\n"):
    (folder / name).write_text(text, encoding, newline=newline)
    return folder / name


@pytest.mark.parametrize("name", FILES)
def test_each_tools_file_gives_the_same_lens_however_it_is_saved(tmp_path, name):
    text, distortion = FILES[name]
    for saving in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")):
        lens = read_camera(written(tmp_path, name, text, *saving), sizes=[(480, 640), (640, 480)])
        assert lens.size == (640, 480) and np.allclose(lens.matrix, K)
        assert np.allclose(lens.distortion[:4], distortion) and not lens.distortion[4:].any()
        assert lens.fisheye == (distortion == FISHEYE)


def test_a_window_moves_the_centre_of_rectified_pictures_too(tmp_path):
    lens = read_camera(written(tmp_path, "a.yaml", FILES["baxter.yaml"][0]), rectified=True)
    assert lens.matrix.tolist() == [[500, 0, 322], [0, 500, 238], [0, 0, 1]]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (kalibr(intrinsics=(500, 500, 320, 240)) + kalibr("cam1"), "cam1"),
        (ost("stereo/left", np.multiply(K, [[0.9], [0.9], [1]])) + ost("stereo/right"), "right"),
    ],
    ids=["kalibr", "ost"],
)
def test_one_of_several_cameras_must_be_named(tmp_path, text, name):
    file = written(tmp_path, "stereo.txt", text)
    with pytest.raises(InputError, match=f"2 cameras.*{name}.*stereo.txt#"):
        read_camera(file)
    with pytest.raises(InputError, match="Unknown camera 'cam7'"):
        read_camera(f"{file}#cam7")
    assert np.allclose(read_camera(f"{file}#{name}").matrix, K)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rows(K), "does not give the picture's size"),
        (rows(K[:2]), "at least 9"),
        (kalibr(intrinsics=(0.8, 600, 602, 322, 238)), "omni"),
        (kalibr(model="fov", coefficients=[0.9]), "Unknown lens model 'fov'"),
        (json.dumps(REALSENSE | {"model": 3}), "Unknown lens model"),
        (json.dumps(BOP | {"radial_distortion": D}), "`radial_distortion` is not understood"),
        (json.dumps(SIZE | {"camera_matrix": K}), "`distortion_coefficients` is missing"),
        (json.dumps(SIZE | FOCAL), "`cx` is missing"),
        (json.dumps({"rectified.0.fx": "600"}), "RealSense Viewer"),
        (opencv(".yml", D=FISHEYE, **SIZE), "look like a fisheye's"),
        (f"{json.dumps(BOP)}\n---\n{json.dumps(REALSENSE)}", "several documents"),
        ("title: My thesis", "no camera matrix"),
        ("# Nothing yet.", "empty"),
    ],
    ids=range(13),
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_camera(written(tmp_path, "camera.yaml", text))


@pytest.mark.parametrize("size", [(1280, 960), (1280, 720), (848, 480), (320, 240)])
def test_a_bare_matrix_is_refused_for_pictures_of_another_size(tmp_path, size):
    with pytest.raises(InputError, match="another image size"):
        read_camera(written(tmp_path, "cam_K.txt", rows(K)), sizes=[size])


def test_detect_takes_a_bare_matrixs_size_from_the_pictures(cli, tmp_path):
    write_image(tmp_path / "a.png", np.zeros((960, 1280, 3), np.uint8))
    ending = cli("detect", tmp_path, "--camera", written(tmp_path, "cam_K.txt", rows(K)))
    assert ending.status == 2 and "far from the middle of 1280x960" in ending.err


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_gives_a_usable_lens_or_one_error(tmp_path, name):
    file = written(tmp_path, name, FILES[name][0])
    for lens in fuzz(file, lambda: read_camera(file, sizes=[(640, 480)]), 20):
        assert np.isfinite(lens.matrix).all() and np.isfinite(lens.distortion).all()
