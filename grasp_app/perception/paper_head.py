"""Runs the paper's own network, imported or trained here, as a source of poses to refine."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import onnxruntime
from pydantic import BaseModel, Field

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.decoding import NoPoseError, cuboid_pose, group_peaks, summit
from grasp_app.perception.views import Picture, View

NETWORK = "dope"
STRIDE = 8  # Pixels along the side of one cell of the paper's maps.
NORMALISATIONS = {
    "half": (np.full(3, 0.5), np.full(3, 0.5)),
    "imagenet": (np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])),
    "2018": (np.full(3, 0.59), np.full(3, 0.25)),
}
"""The mean and the standard deviation of the input, for each normalisation that DOPE has used."""
LIGHT_BLUR = 1.0
"""A blur, in cells, that smooths a rough map, yet hardly moves a peak near the map's edge."""
_NEAR = 0.15  # Of the cuboid's extent in the picture: as far as a right point's peak strays.


class Thresholds(BaseModel, frozen=True, allow_inf_nan=False):
    """What counts as a peak, with the names and the defaults of DOPE's `config_pose.yaml`."""

    sigma: float = Field(3.0, ge=0, le=20)
    """The width of the blur under which peaks are sought, in cells."""
    thresh_map: float = Field(0.01, ge=0)
    """What a peak must exceed on the blurred map."""
    thresh_points: float = Field(0.1, ge=0)
    """What the same cell must exceed on the raw map."""
    thresh_angle: float = Field(0.5, gt=0)
    """The most by which a corner's field may miss its centre, between unit vectors."""


@dataclass(frozen=True, eq=False)
class Cuboid:
    """One instance that the paper's network found."""

    camera_from_object: Pose
    belief: float
    pixels: Array
    """The (9, 2) pixels of its corners and its centre, with NaN where one was not found."""
    lens: Intrinsics

    def agreement(self, points: Array) -> float:
        """Gives the share of the found pixels that these nine points, in the camera's frame, fall
        near."""
        pixels = self.lens.project(points)
        misses = np.linalg.norm(pixels - self.pixels, axis=1)
        return float((misses[~np.isnan(misses)] < _NEAR * np.ptp(pixels, axis=0).max()).mean())


class PaperHead:
    """The paper's network for one object."""

    def __init__(self, known: KnownObject, network: onnxruntime.InferenceSession) -> None:
        self.known, self._network = known, network
        about = network.get_modelmeta().custom_metadata_map
        self._mean, self._std = NORMALISATIONS[about["normalisation"]]
        self._offset, self._height = float(about["peak_offset"]), int(about["height"])
        self._thresholds = Thresholds.model_validate(about)
        self.dope_class: str | None = about.get("class")
        """What DOPE called the object, if the network was imported."""

    def cuboids(self, picture: Picture) -> list[Cuboid]:
        lens = picture.frame.intrinsics
        scale = min(self._height / lens.height, 1)  # Never enlarged.
        small = lens.resized(*(max(round(side * scale), STRIDE) for side in lens.size))
        ideal = Intrinsics(small.width, small.height, small.matrix)
        image = (picture.cut(View(ideal, Pose()))[0] / 255 - self._mean) / self._std
        inputs = {"image": image.transpose(2, 0, 1)[None].astype(np.float32)}
        beliefs, fields = (maps[0] for maps in self._network.run(None, inputs))
        return list(decode(beliefs, fields, self._offset, self.known, ideal, self._thresholds))


def decode(
    beliefs: Array,
    fields: Array,
    offset: float,
    known: KnownObject,
    lens: Intrinsics,
    thresholds: Thresholds = Thresholds(),  # noqa: B008
) -> Iterator[Cuboid]:
    """Gives the cuboids in (9, rows, columns) belief maps and (16, rows, columns) fields."""
    peaks = [dope_peaks(belief, thresholds) for belief in beliefs]
    arrows = fields.transpose(1, 2, 0).reshape(*beliefs.shape[1:], 8, 2)
    cuboids = group_peaks(peaks, arrows, thresholds.thresh_angle)
    for cells, belief in zip(cuboids, peaks[8][:, 2], strict=True):
        pixels = (cells + offset) * STRIDE
        with suppress(NoPoseError):
            pose = cuboid_pose(pixels, known.cuboid, lens)
            if pose.position[2] > known.radius:
                yield Cuboid(pose, min(float(belief), 1.0), pixels, lens)


def dope_peaks(belief: Array, thresholds: Thresholds) -> Array:
    """Gives the peaks that DOPE keeps, strongest first, as (N, 3): x and y in cells, and belief."""
    from scipy import ndimage  # Slow to import, and seldom needed.

    blurred = ndimage.gaussian_filter(belief, thresholds.sigma)
    cross = ndimage.generate_binary_structure(2, 1)
    is_peak = blurred >= ndimage.maximum_filter(blurred, footprint=cross)
    is_peak &= (blurred > thresholds.thresh_map) & (belief > thresholds.thresh_points)
    # A wide blur draws a peak towards the map's edge, so each is placed under a light one.
    smooth = ndimage.gaussian_filter(belief.clip(0), LIGHT_BLUR, mode="constant")
    reach, peaks = max(round(thresholds.sigma), 1), dict[tuple[int, int], float]()
    for y, x in sorted(np.argwhere(is_peak), key=lambda cell: -belief[tuple(cell)]):
        top, left = max(y - reach, 0), max(x - reach, 0)
        down, across = ndimage.maximum_position(smooth[top : y + reach + 1, left : x + reach + 1])
        peaks.setdefault((left + across, top + down), belief[y, x])
    return np.reshape([(*summit(smooth, *cell), raw) for cell, raw in peaks.items()], (-1, 3))
