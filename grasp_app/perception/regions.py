"""Connected parts of a picture: their masks, and their outlines in the picture as it was given."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array
from grasp_app.perception.views import Picture

_ROUGHNESS = 0.7  # Pixels of the wide view by which a polygon may stray, to need few corners.


@dataclass(frozen=True, eq=False)
class Region:
    """One thing or one person in a picture."""

    outline: Array
    """(N, 2): a polygon, in the pixels of the picture as it was given."""
    mask: Array
    """Its pixels in the picture's wide view, which is smaller and undistorted."""
    lens: Intrinsics
    """The lens of that view."""
    score: float
    """0 to 1: how sure the network is."""
    points: Array
    """(N, 3): its measured surface, in the camera's frame. Without depth there are none."""

    @classmethod
    def of(cls, picture: Picture, mask: Array, score: float) -> Region:
        """From a connected mask in the picture's wide view."""
        view, frame = picture.wide.view, picture.frame
        contours = cv2.findContours(mask.view("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        contour = max(contours, key=len)
        if len(corners := cv2.approxPolyDP(contour, _ROUGHNESS, closed=True)) < 3:
            corners = cv2.boxPoints(cv2.minAreaRect(contour))
        outline = frame.intrinsics.project(view.intrinsics.rays(corners))
        outline = outline.clip(0, np.array(frame.intrinsics.size) - 1)
        points = np.empty((0, 3))
        if frame.depth is not None:
            depth = picture.cut_channel(view, frame.depth.astype(np.float32))
            rows, columns = np.nonzero(mask & (depth > 0) & np.isfinite(depth))
            rays = np.column_stack([columns, rows, np.ones(len(rows))])
            points = rays @ np.linalg.inv(view.intrinsics.matrix).T * depth[rows, columns, None]
        return cls(outline, mask, view.intrinsics, score, points)

    def to_json(self) -> dict[str, object]:
        about = {"outline": self.outline.round(1).tolist(), "score": round(self.score, 3)}
        if len(self.points):
            about["position"] = np.median(self.points, axis=0).round(4).tolist()
        return about


def parts_with(mask: Array, seeds: Array, fewest_seeds: int) -> list[Array]:
    """The masks of the connected parts of a mask that each hold at least so many seed pixels."""
    count, labels = cv2.connectedComponents(mask.view("u1"))
    counts = np.bincount(labels[seeds & mask], minlength=count)
    return [labels == label for label in np.flatnonzero(counts >= fewest_seeds)]
