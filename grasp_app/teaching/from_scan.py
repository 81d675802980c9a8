"""Builds a textured model, at true size, from the robot's own pictures of a thing on its table."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from grasp_app.geometry import Array, Pose, Z, unit
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.modelling.carving import HIDDEN, Photograph, carve
from grasp_app.objects.modelling.texturing import textured
from grasp_app.perception.background import covered
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.views import Picture, View
from grasp_app.teaching.from_photographs import on_its_base
from tasks.scan import Shot, scan
from tasks.session import Session

_SIDE, _FILL = 400, 0.5  # Pixels of each photograph, and the share of them that the thing may take.
_CORE = 0.5, 0.5, 0.85  # Shares of its sides that are surely inside it, and take in a cap's colour.
_BLUR = 3  # Pixels across the edge of the segmenter's mask, where only colours can decide.
_SLACK = 0.012  # m by which the thing may reach past its first, rough measurement.


def scanned_model(station: Session, near: Sequence[float] | None) -> tuple[Mesh, list[str]]:
    """Scans the thing nearest to an x and y. Gives its model, and notes for the user."""
    thing, shots = scan(station, near)
    note = "Its underside was not seen, so it is found best when it stands as it did."
    return model_of_scan(thing, shots, station.world.base_from_table), [note]


def model_of_scan(thing: Estimate, shots: Sequence[Shot], base_from_table: Pose) -> Mesh:
    """The model's frame is at the middle of its base, with the axes that the table's had."""
    hull = (base_from_table.inverse() @ thing.pose).apply(thing.known.mesh.hull)
    middle = (hull.min(axis=0) + hull.max(axis=0)) / 2
    near = hull + unit(hull - middle) * _SLACK
    photographs = [_photograph(shot, base_from_table, hull) for shot in shots]
    core = middle + (hull - middle) * _CORE
    bounds = hull + unit(hull - middle) * 2 * _SLACK
    return on_its_base(textured(carve(photographs, core, near, bounds), photographs))


def _photograph(shot: Shot, base_from_table: Pose, hull: Array) -> Photograph:
    camera_from_base = shot.silhouettes.base_from_camera.inverse()
    view = View.around((camera_from_base @ base_from_table).apply(hull), _SIDE, _FILL)
    view_from_base = view.view_from_camera @ camera_from_base
    image, seen = Picture(shot.frame).cut(view)
    seen &= ~covered([box.moved(view_from_base) for box in shot.robot], view.intrinsics)
    backdrop = np.where(seen, 0, HIDDEN).astype(np.int8)
    masks, plain = (
        shot.silhouettes,
        Photograph(image, view.intrinsics, view_from_base @ base_from_table, backdrop),
    )
    x, y = masks.lens.pixels_of(view.intrinsics, view.view_from_camera.rotation)
    thing, room = (
        cv2.remap(mask, x, y, cv2.INTER_NEAREST) > 0
        for mask in (
            cv2.erode(masks.thing.view("u1"), np.ones((_BLUR, _BLUR), "u1")),
            (masks.table_depth == 0).view("u1"),
        )
    )
    # The room has all colours, and must not cut off a tip that the first measurement has.
    middle = (hull.min(axis=0) + hull.max(axis=0)) / 2
    spine = middle + (hull - middle) * (0.3, 0.3, 1) + Z * _SLACK / 2
    return replace(plain, thing=thing | room & plain.convex_silhouette(spine))
