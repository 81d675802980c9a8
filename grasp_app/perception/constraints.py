"""Corrects an object's distance by the surface that it rests on, or by a depth map."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose, X, Y, Z, rotation_between, unit
from grasp_app.objects.catalogue import KnownObject, standing_hull
from grasp_app.objects.raster import draw
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.views import Picture, View

_PLAUSIBLE = 3.5  # Standard deviations, which a true resting pose almost never exceeds.
_RESTING_TILT_ERROR = np.radians(0.6)  # One standard deviation: no table or base is quite flat.
_TILT_FROM_ABOVE = np.radians(6)  # One standard deviation.
_DEPTH_ERROR = 0.003  # m, one standard deviation: a depth sensor's bias at about a metre.
_MAX_DEPTH_SHIFT = 0.08  # As a share of the distance. Anything further off is another thing.
_MAX_SIZE_DOUBT = 0.35  # The same for a mug, a mouse or a stapler whose size nothing has settled.
_MOST = 0.7  # The share of an object's pixels that must disagree with it, for it not to be there.


@lru_cache(64)
def _facets(known: KnownObject) -> tuple[Array, Array]:
    """Gives the outward normal of each facet of an object's hull, and its distance from the
    origin."""
    from scipy.spatial import ConvexHull  # Slow to import, and `detect` never needs it.

    equations = ConvexHull(standing_hull(known.mesh)).equations
    return equations[:, :3], -equations[:, 3]


def resting_face(known: KnownObject, down: Array) -> tuple[Array, float]:
    """Gives the normal and the distance of the facet that an object would settle on, if `down` is
    about the direction of gravity in its frame."""
    normals, distances = _facets(known)
    nearest = (distances + 0.12 * (1 - normals @ down)).argmin()
    return normals[nearest], float(distances[nearest])


def rest_on(estimate: Estimate, frame_from_surface: Pose, height_error: float) -> Estimate | None:
    """Puts the object down on the plane z = 0 of that frame; None if it cannot be touching it.

    It is laid flat only if the picture allows that, because it may be leaning on something.
    """
    local = estimate.moved(frame_from_surface.inverse())
    face, _ = resting_face(local.known, -local.pose.rotation[2])
    tilt = Pose(rotation_between(local.pose.rotation @ face, -Z)).rotation_vector[:2]
    noise = np.eye(2) * _RESTING_TILT_ERROR**2
    if tilt @ np.linalg.solve(local.covariance[3:5, 3:5] + 2 * noise, tilt) < _PLAUSIBLE**2:
        local = local.corrected(np.eye(6)[3:5], tilt, noise)
    gap = local.pose.apply(local.known.mesh.hull)[:, 2].min()
    if abs(gap) > _PLAUSIBLE * np.hypot(local.error_along(Z), height_error):
        return None
    rested = local.corrected(np.eye(6)[2:3], np.array([-gap]), np.array([[height_error**2]]))
    return rested.moved(frame_from_surface)


def with_tilt_in_doubt(estimate: Estimate) -> Estimate:
    """Widens the covariance of an estimate, in the base frame, that was made from above. A lid
    alone shows where it is, but hardly how the rest hangs under it."""
    down = estimate.pose.position - top_surface(estimate.box).position
    swings = _TILT_FROM_ABOVE * np.array([[*np.cross(axis, down), *axis] for axis in (X, Y)])
    return replace(estimate, covariance=estimate.covariance + swings.T @ swings)


def top_surface(box: Box) -> Pose:
    """Gives the pose of a box's uppermost face, with z out of it and x along its longer side."""
    axes = box.pose.rotation.T
    upward = int(np.abs(axes[:, 2]).argmax())
    z = axes[upward] * np.sign(axes[upward, 2])
    x = axes[np.where(np.arange(3) == upward, 0, box.size).argmax()]
    return Pose(
        np.column_stack([x, np.cross(z, x), z]), box.pose.position + z * box.size[upward] / 2
    )


def is_seen_through(estimate: Estimate, picture: Picture, size_is_known: bool) -> bool:
    """Says whether the depth map shows a surface well behind most of where the object would be."""
    if picture.frame.depth is None:
        return False
    limit = _MAX_DEPTH_SHIFT if size_is_known else _MAX_SIZE_DOUBT
    shifts = _depth_shifts(estimate, picture)
    return bool(np.count_nonzero(shifts > limit) > _MOST * len(shifts))


def _depth_shifts(estimate: Estimate, picture: Picture) -> Array:
    """Gives, for pixels all over the object, the share by which the measured surface is further
    than the model's. It is -1 in a hole."""
    assert picture.frame.depth is not None
    pose, mesh = estimate.pose, estimate.known.mesh
    view = View.around(pose.apply(mesh.hull), 48, 1.0)
    drawing = draw(mesh, view.view_from_camera @ pose, view.intrinsics)
    measured = picture.cut_channel(view, picture.frame.depth.astype(np.float32))[drawing.mask]
    return np.asarray(measured / pose.apply(drawing.spread(mesh.vertices)[drawing.mask])[:, 2] - 1)


def fit_depth(estimate: Estimate, picture: Picture) -> Estimate:
    """Slides the object along its line of sight until its surface is where the depth map says."""
    if picture.frame.depth is None:
        return estimate
    pose, every = estimate.pose, _depth_shifts(estimate, picture)
    shifts = every[np.abs(every) < _MAX_DEPTH_SHIFT]
    if len(shifts) < max(0.2 * len(every), 1):
        return estimate
    along_ray = np.append(unit(pose.position), np.zeros(3))[None]
    miss = np.median(shifts, keepdims=True) * np.linalg.norm(pose.position)
    return estimate.corrected(along_ray, miss, np.array([[_DEPTH_ERROR**2]]))
