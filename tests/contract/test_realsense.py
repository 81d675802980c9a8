"""`realsense:SERIAL`, through the real pyrealsense2, with a recording as the camera."""

import time
from contextlib import closing

import numpy as np
import pytest

from grasp_app.cameras import realsense
from grasp_app.cameras.sources import open_camera, own_lens, stills
from grasp_app.drivers.usb_camera import UsbCamera
from grasp_app.errors import InputError

pytestmark = pytest.mark.slow
rs = pytest.importorskip("pyrealsense2")
SOURCE = "realsense:0123"
BASELINE, NEAR, FAR = 0.05, 0.6, 1.2  # m
UNIT = 0.00025  # m: not the usual millimetre.
BEGAN = 1.7e9  # s since 1970, by the recording's timestamps.


def lens(focal, model, coefficients):
    made = rs.intrinsics()
    made.width, made.height, made.ppx, made.ppy = 640, 480, 322.5, 236.5
    made.fx, made.fy, made.model, made.coeffs = focal, focal, model, coefficients
    return made


COLOUR = lens(600, rs.distortion.inverse_brown_conrady, [-0.055, 0.065, -0.0008, 0.0005, -0.021])
DEPTH = lens(385, rs.distortion.brown_conrady, [0] * 5)


def square_before_wall(lens, offset):
    """Gives the pixels of a 20 cm square at NEAR, for a camera that is `offset` along x."""
    rows, columns = np.mgrid[:480, :640]
    x, y = (columns - lens.ppx) / lens.fx * NEAR + offset, (rows - lens.ppy) / lens.fy * NEAR
    return (np.abs(x) < 0.1) & (np.abs(y) < 0.1)


def record(file, domain):
    """Records a red square before a wall, from a software device. As in a real camera, the depth
    has another lens, off to one side."""
    device, streams = rs.software_device(), []
    device.register_info(rs.camera_info.serial_number, "0123")
    red = square_before_wall(COLOUR, 0)[..., None] * np.uint8([255, 0, 0])
    steps = np.where(square_before_wall(DEPTH, BASELINE), NEAR, FAR) / UNIT
    for kind, form, intrinsics, pixels in (
        (rs.stream.depth, rs.format.z16, DEPTH, steps.round().astype("u2")),
        (rs.stream.color, rs.format.rgb8, COLOUR, red),
    ):
        sensor, stream = device.add_sensor(kind.name), rs.video_stream()
        stream.type, stream.fmt, stream.uid, stream.intrinsics = kind, form, int(kind), intrinsics
        stream.width, stream.height, stream.fps, stream.bpp = 640, 480, 30, pixels[0, 0].nbytes
        streams.append((sensor, sensor.add_video_stream(stream, True), pixels))
    streams[0][0].add_read_only_option(rs.option.depth_units, UNIT)
    colour_from_depth = rs.extrinsics()
    colour_from_depth.rotation = np.eye(3).ravel().tolist()
    colour_from_depth.translation = [BASELINE, 0, 0]
    streams[0][1].register_extrinsics_to(streams[1][1], colour_from_depth)
    recorder = rs.recorder(str(file), device)
    for sensor, profile, _ in streams:
        sensor.open(profile)
        sensor.start(lambda frame: None)
    for number in range(60):
        for sensor, profile, pixels in streams:
            frame = rs.software_video_frame()
            frame.bpp, frame.stride, frame.depth_units = pixels[0, 0].nbytes, pixels[0].nbytes, UNIT
            frame.pixels, frame.profile = pixels, profile.as_video_stream_profile()
            frame.timestamp, frame.domain = 1000 * (BEGAN + number / 30), domain
            frame.frame_number = number
            sensor.on_video_frame(frame)
        time.sleep(1 / 30)
    for sensor, _, _ in streams:
        sensor.stop()
        sensor.close()
    del recorder  # This completes the file.


@pytest.fixture(scope="module")
def recording(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("realsense") / "square.db3"
    record(file, getattr(request, "param", rs.timestamp_domain.global_time))
    yield file
    file.unlink()


@pytest.fixture
def device(recording, monkeypatch):
    """The library plays the recording as a camera, which is unplugged at its end."""
    context = realsense.usb_context()
    monkeypatch.setattr(realsense, "usb_context", lambda: context)
    monkeypatch.setattr(realsense, "_WARM_UP", 2)  # A busy machine drops frames of the recording.
    return context.load_device(str(recording))


def test_depth_is_in_metres_and_aligned_to_the_colour_until_the_camera_is_unplugged(device):
    pictures = stills([SOURCE])
    still = next(pictures)
    assert still.is_live and still.image[240, 320].tolist() == [255, 0, 0]
    is_red, is_near = still.image[..., 0] > 0, np.isclose(still.depth, NEAR, atol=1e-4)
    assert (is_red & is_near).sum() / (is_red | is_near).sum() > 0.96
    assert np.median(still.depth[~is_red]) == pytest.approx(FAR, abs=1e-4)
    assert "realsense:0123 has stopped" in str(list(pictures)[-1])


@pytest.mark.long
def test_detect_needs_no_camera_file_for_it_and_ends_when_it_is_unplugged(device, cli):
    ending = cli("detect", SOURCE, "--object", "soup", "--json")
    assert ending.status == 2 and "has stopped" in ending.err
    assert ending.lines and all(line["objects"] == [] for line in ending.lines)


def test_its_lens_projects_as_the_librarys_own_model_does(device):
    points = np.random.default_rng(0).uniform((-0.5, -0.38, 1), (0.5, 0.38, 1), (50, 3))
    expected = [rs.rs2_project_point_to_pixel(COLOUR, point.tolist()) for point in points]
    assert np.abs(own_lens([SOURCE]).project(points) - expected).max() < 0.02


def test_a_robot_gets_the_moment_of_capture_on_its_own_clock(device):
    with closing(UsbCamera(SOURCE, None, False, lambda: time.time() - 1000)) as camera:
        still, taken = camera.newest()
        assert still.depth is None and taken == pytest.approx(still.time - 1000, abs=0.05)
        assert 0 < still.time - BEGAN < 2


@pytest.mark.parametrize(
    ("source", "size", "said"),
    [("realsense:9", None, "found: realsense:0123"), (SOURCE, (800, 600), "not give 800x600")],
)
def test_a_wrong_serial_number_or_size_is_named(device, source, size, said):
    with pytest.raises(InputError, match=said):
        open_camera(source, size)


@pytest.mark.parametrize("recording", [rs.timestamp_domain.hardware_clock], indirect=True)
def test_a_timestamp_on_the_cameras_own_clock_is_replaced_by_the_arrival(device):
    asked = time.time()
    with closing(open_camera(SOURCE)) as camera:
        assert asked < camera.newest().time <= time.time()
