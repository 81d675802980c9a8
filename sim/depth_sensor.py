"""What a stereo or structured-light depth camera makes of a scene's true depth.

The figures are typical of a RealSense D435 or a Kinect. They are not fitted to one device.
"""

import cv2
import numpy as np
from scipy.special import ndtr

from grasp_app.geometry import Array

_BASELINE = 0.05  # m from the lens to the projector, which is to its right.
_FOCAL = 0.9  # Of the picture's width, unless given: a view about 60 degrees wide.
_RANGE = 0.25, 5.0  # m. Nothing nearer or further is measured.
_NOISE = 0.002  # 1/m: times the distance squared, the standard deviation. 2 mm at 1 m.
_WARP = 0.002  # The standard deviation of a smooth error across the picture, as a share.
_EDGE = 0.02  # A step in depth between neighbours, as a share, across which matching fails.
_GRAZING = np.tan(np.radians([72, 84]))  # Slopes at which a surface begins to drop out, and has.
_DARK = 12, 40  # Grey levels below which a surface is mostly lost, and above which it never is.
_GLARE = 245, 255  # Grey levels at which a highlight begins to blind the sensor, and has.
_STRAY_HOLES = 0.003  # The share of any surface that is lost.
_BLOTCH = 5  # Pixels across the window that the sensor matches, and so across its errors.


def sense_depth(
    true_depth: Array, image: Array, rng: np.random.Generator, focal: float | None = None
) -> Array:
    """Metres along z in steps of 1 mm, and zero where the sensor gives nothing.

    `true_depth` is in metres too, and is zero or infinite where there is no surface. `image` is
    the RGB picture of the same pixels, and `focal` is its focal length in pixels.
    """
    height, width = true_depth.shape
    focal = focal or _FOCAL * width
    is_in_range = (true_depth > _RANGE[0]) & (true_depth < _RANGE[1])
    depth = np.where(true_depth > 0, true_depth, np.inf).clip(0.02, _RANGE[1]).astype(np.float32)

    def blotches(side: int) -> Array:
        """Smooth noise with a standard deviation of one, whose blotches have this many pixels."""
        cells = rng.standard_normal((height // side + 2, width // side + 2), np.float32)
        smooth = cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC)
        return np.asarray(smooth / smooth.std())

    # Outlines are ragged, and some pixels on them float between the two surfaces.
    window = np.ones((3, 3), np.uint8)
    nearest, furthest = cv2.erode(depth, window), cv2.dilate(depth, window)
    is_edge = furthest - nearest > _EDGE * depth
    between = np.clip(0.5 + 1.5 * blotches(2), 0, 1)
    measured = np.where(is_edge, nearest + between * (furthest - nearest), depth)
    measured *= 1 + _NOISE * measured * blotches(_BLOTCH) + _WARP * blotches(width // 3 + 1)

    slope = np.hypot(*np.gradient(depth)) * focal / depth
    levels = cv2.blur(image, (3, 3))
    lost = np.maximum.reduce(
        [
            np.where(is_edge, 0.3, np.interp(slope, _GRAZING, (_STRAY_HOLES, 1))),
            np.interp(levels.max(axis=2), _DARK, (0.85, 0)),
            np.interp(levels.min(axis=2), _GLARE, (0, 0.6)),
        ]
    )
    is_hole = (ndtr(blotches(_BLOTCH)) < lost) | ~is_in_range | _in_shadow(depth, focal)
    return np.where(is_hole, 0, measured.round(3)).astype(np.float32)


def _in_shadow(depth: Array, focal: float) -> Array:
    """The pixels that the projector cannot reach: to the left of each nearer thing, and along the
    picture's left border."""
    in_projector = np.arange(depth.shape[1]) - focal * _BASELINE / depth
    least_to_the_right = np.minimum.accumulate(in_projector[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((in_projector > least_to_the_right + 0.5) | (in_projector < 0))
