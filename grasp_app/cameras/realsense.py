"""A RealSense on USB: its colour pictures, its own lens, and depth aligned to the colour."""

import time
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.cameras.live import TIMEOUT, LiveCamera, Still
from grasp_app.errors import InputError

_SIZE = (640, 480)  # px, unless a camera file has another. Every D400 gives it, even on USB 2.
_RATE = 30  # Pictures a second.
_WARM_UP = 15  # Pictures that are dropped while the automatic exposure settles.


def _library() -> Any:
    try:
        return import_module("pyrealsense2")
    except ImportError as error:
        raise InputError(
            f"A RealSense needs pyrealsense2 ({error}). Install the 'realsense' extra: in a "
            "checkout, `pip install '.[realsense]'`."
        ) from error


def usb_context() -> Any:
    """Gives the library's list of cameras, without its search of the network."""
    return _library().context('{"dds": {"enabled": false}}')


class RealSense(LiveCamera):
    lens: Intrinsics

    def __init__(
        self, source: str, size: tuple[int, int] | None = None, depth: bool = False
    ) -> None:
        super().__init__(source)
        self._rs = rs = _library()
        context, serial = usb_context(), source.removeprefix("realsense:")
        config, (width, height) = rs.config(), size or _SIZE
        self._pipeline, self._align = rs.pipeline(context), depth and rs.align(rs.stream.color)
        self._to_drop = _WARM_UP
        config.enable_device(serial)
        config.enable_stream(rs.stream.color, width, height, rs.format.rgb8, _RATE)
        if depth:
            config.enable_stream(rs.stream.depth, *_SIZE, rs.format.z16, _RATE)
        try:
            devices, key = (
                context.query_devices(int(rs.product_line.any)),
                rs.camera_info.serial_number,
            )
            serials = [device.get_info(key) for device in devices if device.supports(key)]
            if serial not in serials:
                found = ", ".join(f"realsense:{each}" for each in serials) or "none"
                raise InputError(f"{source} is not plugged in. RealSense cameras found: {found}.")
            colour = self._pipeline.start(config).get_stream(rs.stream.color)
        except RuntimeError as error:
            raise InputError(
                f"{source} does not give {width}x{height} pictures at {_RATE} a second ({error}). "
                "Close any other program that uses it, and plug it into USB 3."
            ) from error
        own = colour.as_video_stream_profile().get_intrinsics()
        matrix = np.array([[own.fx, 0, own.ppx], [0, own.fy, own.ppy], [0, 0, 1]])
        # Whatever their names, the library projects with each Brown-Conrady model as OpenCV does.
        self.lens = Intrinsics(own.width, own.height, matrix, np.array(own.coeffs))

    def _take(self, name: str) -> Still | None:
        try:
            for _ in range(self._to_drop + 1):
                frames = self._pipeline.wait_for_frames(round(1000 * TIMEOUT))
            self._to_drop, arrived = 0, time.time()
            frames = self._align.process(frames) if self._align else frames
        except RuntimeError:  # It was unplugged.
            return None
        colour, depth = frames.get_color_frame(), None
        if self._align:
            steps = frames.get_depth_frame()
            depth = np.asarray(steps.get_data()) * np.float32(steps.get_units())
        # The other two kinds of timestamp are on this computer's clock.
        on_own_clock = colour.frame_timestamp_domain == self._rs.timestamp_domain.hardware_clock
        captured = arrived if on_own_clock else colour.timestamp / 1000
        # A copy, since the library stalls once a few of its own buffers are kept.
        return Still(name, captured, np.array(colour.get_data()), self.name, depth)

    def _release(self) -> None:
        with suppress(RuntimeError):
            self._pipeline.stop()
