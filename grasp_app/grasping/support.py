"""Says whether an object would stay where it is set down."""

from collections.abc import Sequence

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose, Z
from grasp_app.objects.catalogue import standing_hull
from grasp_app.perception.constraints import top_surface
from grasp_app.perception.estimates import Estimate

_EDGE = 0.04  # m from its centre to the edge of what was measured with a tape, such as the table.
_OBJECT_EDGE = 0.018  # The same on another object, whose pose the camera gives.
_TOUCHING = 0.025  # m between its underside and a surface that is meant to carry it.
_FLAT, _FOOT = 0.005, 0.008  # m within which points count as a top, and as an underside.


def why_it_would_fall(
    thing: Estimate, fixed: Sequence[Box], others: Sequence[Estimate]
) -> str | None:
    """Says why an object would fall, or None if a box or another object safely carries it."""
    hull = thing.pose.apply(standing_hull(thing.known.mesh))
    supports = [(box, box.corners, _EDGE) for box in fixed] + [
        (other.box, other.pose.apply(other.known.mesh.dense_points[::4]), _OBJECT_EDGE)
        for other in others
    ]
    why = "nothing is under it"
    for box, points, margin in supports:
        top_from_base = top_surface(box).inverse()
        underside, top = top_from_base.apply(hull), top_from_base.apply(points)
        if abs(underside[:, 2].min()) > _TOUCHING:
            continue
        plumb = _plumb(top_from_base, thing.pose.position)
        inside = _depth_in(top[top[:, 2] > top[:, 2].max() - _FLAT], plumb)
        if inside >= margin:
            foot = underside[underside[:, 2] < underside[:, 2].min() + _FOOT]
            return None if _depth_in(foot, plumb) > 0 else "it would topple"
        if inside > -thing.known.radius:
            why = (
                f"its middle must be {margin * 1000:.0f} mm inside the edge of the {box.name}'s top"
            )
    return why


def _plumb(surface_from_base: Pose, centre: Array) -> Array:
    """Gives where the vertical through a point meets the surface."""
    point, up = surface_from_base.apply(centre), surface_from_base.rotation @ Z
    return np.asarray((point - up * point[2] / up[2])[:2])


def _depth_in(points: Array, spot: Array) -> float:
    """Gives how far a spot is inside the points' outline from above, negative if outside."""
    outline = cv2.convexHull(points[:, :2].astype(np.float32) * 1000)
    return cv2.pointPolygonTest(outline, (spot * 1000).tolist(), True) / 1000
