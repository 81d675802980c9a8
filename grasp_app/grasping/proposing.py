"""Proposes grasp templates from an object's shape."""

from collections.abc import Iterator, Sequence

import numpy as np

from grasp_app.geometry import Array, Pose, X, Y, Z, rotation_about, unit
from grasp_app.grasping.templates import measured
from grasp_app.objects.catalogue import GraspTemplate
from grasp_app.robot.gripper import Grasp, Gripper

_ABOVE_TABLE = 0.012  # m that the fingertips keep from the far side, which may be on the table.
_ANGLES = 24  # Closing directions that are tried in a half turn: one every 7.5°.
_PER_SIDE = 2  # The narrowest so many are kept, as a box has two.
_TALL = 0.06  # m along the approach, beyond which there is room to slide back and to tilt.
_SIDES = {"top": Y, "bottom": -Y, "left": X, "right": -X, "back": Z, "front": -Z}
"""The hand approaches each side of an object along these directions."""


def propose(
    points: Array, centre: Array, resting: Sequence[Array], gripper: Gripper
) -> Iterator[GraspTemplate]:
    """Yields grasps from each side of an object's box, and from above for each other way that it
    can rest. The fingers close across the centre of mass where the object is narrowest, since
    there its two sides are parallel."""
    deepest = gripper.palm_depth - 0.008
    others = [down for down in resting if np.abs(down).max() < np.cos(np.radians(15))][:4]
    approaches = _SIDES | {f"lying {number}": down for number, down in enumerate(others, 1)}
    for name, approach in approaches.items():
        near, extent = (points @ approach).min(), np.ptp(points @ approach)
        depth = max(
            min(extent - _ABOVE_TABLE, extent / 2 + 0.02, deepest), 0.4 * min(extent, deepest)
        )
        position = centre + approach * (near + depth - centre @ approach)
        first = unit(np.cross(approach, np.eye(3)[np.abs(approach).argmin()]))
        closings = [rotation_about(approach * np.pi * k / _ANGLES) @ first for k in range(_ANGLES)]
        grasps = [grasp_at(position, approach, closing, points, gripper) for closing in closings]
        widths = np.array([grasp.width if grasp else np.inf for grasp in grasps])
        dips = np.isfinite(widths) & (widths <= np.minimum(np.roll(widths, 1), np.roll(widths, -1)))
        for index in sorted(np.flatnonzero(dips), key=lambda k: widths[k])[:_PER_SIDE]:
            along = np.cross(approach, closings[index])
            back = (0.02,) if extent > _TALL else (0.003, 0.007)
            slides = [-approach * b for b in back] + [
                along * a - approach * 0.003 for a in (0.018, -0.018)
            ]
            yield GraspTemplate(
                name=name,
                position=_plain(position),
                approach=_plain(approach),
                closing=_plain(closings[index]),
                slide=[_plain(slide) for slide in slides],
                tilt_deg=[0, -25, 25] if extent > _TALL else [0],
            )


def grasp_at(
    position: Array, approach: Array, closing: Array, points: Array, gripper: Gripper
) -> Grasp | None:
    rotation = np.column_stack([np.cross(closing, approach), closing, approach])
    return measured("", Pose(rotation, position), points, gripper)


def _plain(vector: Array) -> tuple[float, float, float]:
    x, y, z = (vector.round(5) + 0.0).tolist()
    return x, y, z
