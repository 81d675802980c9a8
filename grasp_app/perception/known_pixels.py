"""Which pixels of a picture the known objects explain."""

from collections.abc import Sequence

import cv2
import numpy as np

from grasp_app.geometry import Array
from grasp_app.objects.raster import Drawing, draw
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.relief import Relief
from grasp_app.perception.views import Picture

_POSE_ERROR = 0.012  # m by which a known object may be drawn in the wrong place.
_IN_FRONT = 0.03  # m nearer than a known object at which a measured surface is something else.
_OTHER_HUE, _OTHER_SHADE = 0.3, 1.0
"""In the logarithm of a colour, how far beyond an object's print a pixel must be to show something
else. Light changes the shade far more than the hue."""


def known_depth(picture: Picture, known: Sequence[Estimate], relief: Relief | None) -> Array:
    """For each pixel of the wide view, the metres along z to the known object that it shows, or
    infinity. The estimates are in the camera's frame."""
    image, lens = picture.wide.encoded.image, picture.wide.view.intrinsics
    depth = np.full(image.shape[:2], np.inf, np.float32)
    for estimate in known:
        drawing = draw(estimate.known.mesh, estimate.pose, lens)
        depth = np.minimum(depth, _depth_where_shown(estimate, drawing, image))
    if relief:
        depth[(relief.depth > 0) & (relief.depth < depth - _IN_FRONT)] = np.inf
    return depth


def _depth_where_shown(estimate: Estimate, drawing: Drawing, image: Array) -> Array:
    """The object's depth, a little beyond its outline too. It is infinite elsewhere, and wherever
    the picture has a colour that the print has nowhere near: there something lies on it."""
    if not (mask := drawing.mask).any():
        return drawing.depth
    reach = int(np.clip(_POSE_ERROR / drawing.pixel_size, 2, 30))
    window = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    depth = cv2.erode(np.minimum(drawing.depth, 9), window)
    depth[depth == 9] = np.inf
    if estimate.known.spec.plain:
        return depth
    x, y, width, height = cv2.boundingRect(mask.view("u1"))
    part = np.s_[y : y + height, x : x + width]
    seen, printed, mask = _tones(image[part]), _tones(drawing.colours()[part]), mask[part]
    seen -= np.median((seen - printed)[mask], axis=0)
    lowest = cv2.erode(np.where(mask[..., None], printed, np.float32(9)), window)
    highest = cv2.dilate(np.where(mask[..., None], printed, np.float32(-9)), window)
    beyond = np.maximum(lowest - seen, seen - highest) > (_OTHER_HUE, _OTHER_HUE, _OTHER_SHADE)
    is_foreign = cv2.morphologyEx(
        (beyond.any(axis=2) & mask).view("u1"), cv2.MORPH_OPEN, window[: reach + 2, : reach + 2]
    )
    depth[part][is_foreign > 0] = np.inf
    return depth


def _tones(image: Array) -> Array:
    """Red and blue against green, and the brightness, as logarithms."""
    levels = np.log(cv2.blur(image, (3, 3)) + np.float32(20))
    return cv2.transform(levels, np.array([[1, -1, 0], [0, -1, 1], [1 / 3, 1 / 3, 1 / 3]]))
