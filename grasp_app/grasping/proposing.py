"""Proposes grasp templates from an object's shape."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from grasp_app.geometry import Array, Pose, X, Y, Z, rotation_about, unit
from grasp_app.grasping.templates import measured
from grasp_app.objects.catalogue import GraspTemplate
from grasp_app.robot.gripper import PAD_OVERHANG, Grasp, Gripper

_ABOVE_TABLE = 0.012  # m that the fingertips keep from the far side, which may be on the table.
_ANGLES = 24  # Closing directions that are tried in a half turn: one every 7.5°.
_PER_SIDE = 2  # The narrowest so many are kept, as a box has two.
_TALL = 0.06  # m along the approach, beyond which there is room to slide back and to tilt.
_PARTS, _APART = 4, 0.025  # So many parts are kept for each approach, this many metres apart.
_GRID = 0.015  # m between the places that are tried for a part.
_AROUND = 0.025  # m about such a place, from which the part's direction is told.
_BITE = 0.025  # m by which the fingertips pass a part's top: enough for the pads to bear.
_MAX_LEAN = 0.5  # The slope of a wall, such as a bowl's, that the hand may follow: 27°.
_PART_MARGIN = 0.01  # m to each side of a part in which nothing else lies.
_SIDES = {"top": Y, "bottom": -Y, "left": X, "right": -X, "back": Z, "front": -Z}
"""The hand approaches each side of an object along these directions."""


def propose(
    points: Array, centre: Array, resting: Sequence[Array], gripper: Gripper
) -> Iterator[GraspTemplate]:
    """Yields grasps from each side of an object's box, and from above for each other way that it
    can rest. The fingers close across the centre of mass where the object is narrowest, since
    there its two sides are parallel."""
    deepest = gripper.palm_depth - 0.008
    for name, approach in _approaches(resting).items():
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


def propose_parts(
    points: Array, centre: Array, resting: Sequence[Array], gripper: Gripper
) -> Iterator[GraspTemplate]:
    """Yields grasps of a rim, a handle or a neck, for each approach from which the whole is too
    wide for the fingers. Those nearest to the centre of mass come first."""
    whole = {
        template.name
        for template in propose(points, centre, resting, gripper)
        if _fits(grasp_of(template, points, gripper), gripper)
    }
    for name, approach in _approaches(resting).items():
        if name in whole:
            continue
        kept: list[Array] = []
        for position, leaning, closing, width in _parts(points, centre, approach, gripper):
            if len(kept) < _PARTS and all(np.linalg.norm(position - k) > _APART for k in kept):
                kept.append(position)
                yield GraspTemplate(
                    name=f"{name}, by a part",
                    position=_plain(position),
                    approach=_plain(leaning),
                    closing=_plain(closing),
                    slide=[_plain(-leaning * 0.006)],
                    tilt_deg=[0, -15, 15],
                    part_width=round(width + 2 * _PART_MARGIN, 4),
                )


def grasp_of(
    template: GraspTemplate, points: Array, gripper: Gripper, offset: ArrayLike = (0, 0, 0)
) -> Grasp | None:
    position, approach, closing = np.array([template.position, template.approach, template.closing])
    return grasp_at(position + offset, approach, closing, points, gripper, template.part_width)


def grasp_at(
    position: Array, approach: Array, closing: Array, points: Array, gripper: Gripper,
    part_width: float | None = None,
) -> Grasp | None:  # fmt: skip
    rotation = np.column_stack([np.cross(closing, approach), closing, approach])
    return measured("", Pose(rotation, position), points, gripper, part_width)


def _approaches(resting: Sequence[Array]) -> dict[str, Array]:
    others = [down for down in resting if np.abs(down).max() < np.cos(np.radians(15))][:4]
    return _SIDES | {f"lying {number}": down for number, down in enumerate(others, 1)}


def _fits(grasp: Grasp | None, gripper: Gripper) -> bool:
    return bool(grasp and any(grasp.fits(each) for each in gripper.adjustments))


def _parts(
    points: Array, centre: Array, approach: Array, gripper: Gripper
) -> list[tuple[Array, Array, Array, float]]:
    """Gives the position, approach, closing direction and width of grasps about what stands out
    towards the hand. The fingers lean as the part does, and close where it is thinnest."""
    heights = points @ approach
    flat = points - np.outer(heights, approach)
    # The point nearest to the hand in each square of a grid.
    order = np.argsort(heights)
    tops = order[np.unique((flat[order] / _GRID).round(), axis=0, return_index=True)[1]]
    found = []
    for top in tops[heights[tops] < heights.min() + gripper.palm_depth - _BITE]:
        depth = min(heights[top] + _BITE, heights.max() - _ABOVE_TABLE)
        near = flat[(heights < depth) & (np.linalg.norm(flat - flat[top], axis=1) < _AROUND)]
        if len(near) < 8:
            continue
        middle = near.mean(axis=0)
        closing = unit(np.cross(approach, np.linalg.eigh(np.cov(near.T))[1][:, 2]))
        offsets = (flat - middle) @ np.column_stack([closing, np.cross(closing, approach)])
        passed = (heights < depth + PAD_OVERHANG) & (
            np.abs(offsets[:, 1]) < gripper.spec.pad[0] / 2
        )
        across = np.sort(offsets[passed, 0])
        runs = np.split(across, np.flatnonzero(np.diff(across) > 2 * _PART_MARGIN) + 1)
        run = min(runs, key=lambda each: np.abs(each).min(initial=np.inf))
        if len(run) < 8:
            continue
        position = middle + closing * (run[0] + run[-1]) / 2 + approach * depth
        width = float(run[-1] - run[0])
        held = passed & (run[0] <= offsets[:, 0]) & (offsets[:, 0] <= run[-1])
        (spread, together), _ = np.cov(heights[held], offsets[held, 0])
        slope = np.clip(together / (spread + 1e-9), -_MAX_LEAN, _MAX_LEAN)
        leaning, closing = unit(approach + slope * closing), unit(closing - slope * approach)
        if _fits(
            grasp_at(position, leaning, closing, points, gripper, width + 2 * _PART_MARGIN), gripper
        ):
            # Its weight swings it about the pads, by how far aside its centre is.
            lever = np.linalg.norm(np.cross(position - centre, approach))
            found.append((lever + width / 2, (position, leaning, closing, width)))
    return [part for _, part in sorted(found, key=lambda pair: pair[0])]


def _plain(vector: Array) -> tuple[float, float, float]:
    x, y, z = (vector.round(5) + 0.0).tolist()
    return x, y, z
