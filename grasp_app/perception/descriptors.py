"""The matcher: one network, trained once, whose descriptors let a patch of a photograph be matched
with a patch of a drawing of any object."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import onnxruntime

from grasp_app.cameras.frames import Intrinsics
from grasp_app.files.folders import MODELS
from grasp_app.geometry import Array, Pose
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.raster import draw
from grasp_app.perception.backbone import PATCH, EncodedImage
from grasp_app.perception.runtime import open_network

FILE = MODELS / "any_object" / "matcher.onnx"
PLACE, IDENTITY = 64, 64
"""The lengths of the two descriptors."""
COLOURS = 17
"""The inputs beside the backbone's: four for each quarter of a patch, and one flag."""
SHARPNESS, EVEN = 20.0, 0.6
"""The log odds of a match are SHARPNESS * (the descriptors' cosine - EVEN)."""
CLOSE_PATCHES, CLOSE_FILL = 12, 0.85
"""The patches along each side of a close view, and the share of its width that the object takes."""
CLOSE_SIDE = CLOSE_PATCHES * PATCH

_BACKDROP = 100  # The grey level behind a drawing, against which black and white both show.
_BRIGHT, _MAX_GAIN = 210, 6  # `evenly_lit` raises the brightest things to this, by at most that.


@dataclass(frozen=True, eq=False)
class Descriptors:
    """What the matcher says of each patch. Each array is (rows, columns, ...)."""

    place: Array
    """A unit vector that is alike for one place on one object, seen from about the same side."""
    identity: Array
    """A unit vector that is alike for patches of one object."""
    to_centre: Array
    """The way to the middle of the thing that the patch shows, in patches."""
    extent: Array
    """The longer side of that thing's box, hidden parts included, in patches."""


def colours_of(image: Array, any_colour: bool = False) -> Array:
    """Gives the hue and brightness of each quarter of each patch, which the backbone hardly keeps.
    `any_colour` marks a drawing of an object whose colour is not known."""
    rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
    means = cv2.resize(image, (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA).astype("f4")
    total = means.sum(axis=2, keepdims=True)
    planes = np.dstack([(3 * means - total) / (total + 40) * 2, np.sqrt(total / 80) - 2])
    quarters = planes.reshape(rows, 2, columns, 2, 4).swapaxes(1, 2).reshape(rows, columns, -1)
    return np.dstack([quarters, np.full((rows, columns), any_colour, np.float32)])


def describe(image: EncodedImage, any_colour: bool = False) -> Descriptors:
    inputs = {
        "features": image.features[None],
        "colours": colours_of(image.image, any_colour)[None],
    }
    place, identity, box = (each[0] for each in _network().run(None, inputs))
    extent = np.exp(box[..., 2])
    return Descriptors(place, identity, box[..., :2] * extent[..., None], extent)


def evenly_lit(image: Array) -> Array:
    """Brightens each part of an image that is dark, such as a table in front of a window."""
    rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
    small = cv2.resize(image, (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA).max(axis=2)
    brightest = cv2.blur(cv2.dilate(small, np.ones((9, 9), np.uint8)).astype(np.float32), (9, 9))
    gain = cv2.resize(np.clip(_BRIGHT / (brightest + 1), 1, _MAX_GAIN), image.shape[1::-1])
    return cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_8U)


def portrait(mesh: Mesh, camera_from_mesh: Pose, lens: Intrinsics) -> tuple[Array, Array]:
    """Draws a mesh alone, lit from the camera. Gives the image, and the point of the mesh at the
    middle of each patch, which is NaN where there is none."""
    drawing = draw(mesh, camera_from_mesh, lens)
    facing = drawing.spread(mesh.normals @ camera_from_mesh.rotation[2:].T)
    image = cv2.convertScaleAbs(drawing.colours() * (0.45 + 0.6 * np.abs(facing)))
    image[~drawing.mask] = _BACKDROP
    grid = draw(mesh, camera_from_mesh, lens.binned(PATCH))
    points = np.where(grid.mask[..., None], grid.spread(mesh.vertices), np.nan)
    return cv2.GaussianBlur(image, (3, 3), 0.6), points


@cache
def _network() -> onnxruntime.InferenceSession:
    return open_network(FILE, threads=1)  # Several views are described side by side.
