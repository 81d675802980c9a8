"""More grasps than an object's file lists, for when its own ones will not do.

A hand that comes from above can turn an object only a little before it meets the table. One that
comes at a slant, and leaves at the opposite slant, tips it by a right angle. In a crowd, the
fingers may have room only at the object's very top, at one end, or at a bottle's cap.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from grasp_app.geometry import Array, Pose, X, Y, Z, unit
from grasp_app.grasping.templates import (
    SLIP,
    GraspSource,
    grasp_points,
    grasps_of,
    measured,
    template_grasps,
)
from grasp_app.objects.catalogue import UP, KnownObject
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Grasp, Gripper
from grasp_app.settings.robot import HandSettings

_SLANTS = np.radians(np.arange(0, 360, 22.5))
_SET_BACK = (0.0, 0.018)  # m from the middle to the pads, in case they would meet the table.
_SHALLOW = 0.016  # m of the object that the fingertips pass, in a shallow grasp.
_FROM_END = np.array([0.014, 0.007])  # m from the object's end to the middle of the pads.
_SAME_AXIS = np.cos(np.radians(10))
_NARROWER, _WIDER = 0.004, 0.015
"""Metres by which a grasp's width may differ from that of the object's own. A narrower one is on a
cap or a slope, and a wider one spans more than the rim that was meant."""
_CAP_DEPTHS = np.arange(0.04, 0.015, -0.002)  # m below its top, at which a cap may end.
_CAP_HEIGHT, _STRAIGHT = 0.008, 0.002  # Over so many metres, a cap's width changes by less than so.
_NARROWEST_CAP = 0.025  # m. Anything less is a nozzle, or a carton's fin.
_COST = 1.5  # Against the object's own grasps, which have been tried on it.


def with_more(source: GraspSource, known: KnownObject) -> GraspSource:
    """Gives a source of these grasps besides the object's own. A user's source stays as it is, and
    so does that of a plain object, whose shape is less sure."""
    return _own_and_more if source is template_grasps and not known.spec.plain else source


def _own_and_more(thing: Estimate, gripper: Gripper) -> list[Grasp]:
    return [*template_grasps(thing, gripper), *_more_grasps(thing.known, gripper.spec)]


@lru_cache(64)
def _more_grasps(known: KnownObject, hand: HandSettings) -> list[Grasp]:
    """Gives grasps that close along the same directions as the object's own grasps do."""
    widths: dict[tuple[float, ...], float] = {}
    for own in grasps_of(known, hand):
        closing = own.object_from_tool.rotation[:, 1]
        if all(closing @ other < _SAME_AXIS for other in widths):
            widths[tuple(closing)] = own.width
    gripper, points, grasps = Gripper(hand), grasp_points(known), []
    for axis, width in widths.items():
        for name, pose in _poses(np.array(axis), points, gripper):
            grasp = measured(name, pose, points, gripper)
            if grasp and -_NARROWER < grasp.width - width < _WIDER:
                grasps.append(grasp)
    grasps += _by_its_cap(known, points, gripper, min(widths.values(), default=0))
    return [replace(grasp, cost=grasp.cost + _COST) for grasp in grasps]


def _by_its_cap(known: KnownObject, points: Array, gripper: Gripper, body: float) -> list[Grasp]:
    """Gives grasps from above on a part with straight sides that is narrower than the `body`."""

    def at(depth: float, spin: float) -> Grasp | None:
        down = Pose.at(UP * (known.size[1] / 2 - depth), -X * np.pi / 2)
        return measured("cap", down @ Pose.at((0, 0, 0), Z * spin), points, gripper)

    for depth in _CAP_DEPTHS:
        low, high = at(depth, 0), at(depth - _CAP_HEIGHT, 0)
        is_straight = low and high and not low.cost and low.width - high.width < _STRAIGHT
        if low and is_straight and _NARROWEST_CAP < low.width < body - _WIDER / 2:
            # Fingers that closed on the slope below would wedge the bottle down.
            return list(filter(None, (at(depth - SLIP, spin) for spin in _SLANTS[::2])))
    return []


def _poses(closing: Array, points: Array, gripper: Gripper) -> Iterator[tuple[str, Pose]]:
    x = unit(np.cross(closing, np.eye(3)[np.abs(closing).argmin()]))
    square = Pose(np.column_stack([x, closing, np.cross(x, closing)]))
    turned = [square @ Pose.at((0, 0, 0), Y * slant) for slant in _SLANTS]
    for pose, back in product(turned, _SET_BACK):
        yield "slanted", pose @ Pose.at(-gripper.pad_centre - Z * back)
    for pose in turned[:: len(turned) // 4]:
        local = pose.inverse().apply(points)
        low, high = local.min(axis=0), local.max(axis=0)
        for along in (0, *(low[0] + _FROM_END), *(high[0] - _FROM_END)):
            yield "shallow", pose @ Pose.at(X * along + Z * (low[2] + _SHALLOW))
