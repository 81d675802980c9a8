"""The paper's own network, imported or trained here, as a source of poses to refine."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
import onnxruntime

from grasp_app.camera import Intrinsics
from grasp_app.geometry import Array, Pose
from grasp_app.objects import KnownObject
from grasp_app.perception.decoding import NoPoseError, cuboid_pose, group_cuboids
from grasp_app.perception.views import Picture, View

NETWORK = "dope"
STRIDE = 8
NORMALISATIONS = {
    "half": (np.full(3, 0.5), np.full(3, 0.5)),
    "imagenet": (np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])),
    "2018": (np.full(3, 0.59), np.full(3, 0.25)),
}
"""The mean and the standard deviation of each that DOPE has used."""
_BLUR = 1.0  # Cells. The maps are rough, and a bump must not count as a peak.
_NEAR = 0.15  # Of the cuboid's extent in the picture.


@dataclass(frozen=True, eq=False)
class Cuboid:
    camera_from_object: Pose
    belief: float
    pixels: Array
    """(9, 2), NaN where a point was not found."""
    lens: Intrinsics

    def agreement(self, points: Array) -> float:
        """The share of its points that these nine, in the camera's frame, fall near."""
        pixels = self.lens.project(points)
        misses = np.linalg.norm(pixels - self.pixels, axis=1)
        return float((misses[~np.isnan(misses)] < _NEAR * np.ptp(pixels, axis=0).max()).mean())


class PaperHead:
    def __init__(self, known: KnownObject, network: onnxruntime.InferenceSession) -> None:
        self.known, self._network = known, network
        about = network.get_modelmeta().custom_metadata_map
        self._mean, self._std = NORMALISATIONS[about["normalisation"]]
        self._offset, self._height = float(about["peak_offset"]), int(about["height"])

    def cuboids(self, picture: Picture) -> list[Cuboid]:
        lens = picture.frame.intrinsics
        scale = min(self._height / lens.height, 1)  # Never enlarged.
        small = lens.resized(*(max(round(side * scale), STRIDE) for side in lens.size))
        ideal = Intrinsics(small.width, small.height, small.matrix)
        image = (picture.cut(View(ideal, Pose()))[0] / 255 - self._mean) / self._std
        inputs = {"image": image.transpose(2, 0, 1)[None].astype(np.float32)}
        beliefs, fields = (maps[0] for maps in self._network.run(None, inputs))
        return list(decode(beliefs, fields, self._offset, self.known, ideal))


def decode(
    beliefs: Array, fields: Array, offset: float, known: KnownObject, lens: Intrinsics
) -> Iterator[Cuboid]:
    """From (9, rows, columns) and (16, rows, columns) maps."""
    smooth = np.stack([cv2.GaussianBlur(each, (0, 0), _BLUR) for each in beliefs.clip(0)], axis=-1)
    arrows = fields.transpose(1, 2, 0).reshape(*smooth.shape[:2], 8, 2)
    for cells in group_cuboids(smooth, arrows):
        pixels, (x, y) = (cells + offset) * STRIDE, cells[8].round().astype(int)
        with suppress(NoPoseError):
            pose = cuboid_pose(pixels, known.cuboid, lens)
            if pose.position[2] > known.radius:
                yield Cuboid(pose, min(float(beliefs[8, y, x]), 1.0), pixels, lens)
