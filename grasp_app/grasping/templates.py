"""Turns an object's grasp templates into the grasps that a given hand can make."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from grasp_app.geometry import Array, Pose, Z, unit
from grasp_app.objects.catalogue import GraspTemplate, KnownObject
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import MIN_SQUEEZE, PAD_OVERHANG, Grasp, Gripper
from grasp_app.settings.robot import HandSettings

_PALM_CLEARANCE = 0.005  # m between the palm and the object, for the error of its pose.
_INSIDE_CLEARANCE = 0.008  # m from the back of a finger to the far side of a hollow.
SLIP = 0.004
"""A grasp may end so many metres deeper, or further along, than was meant."""
_FLARE_COST = (
    300  # For each metre by which the pads would then meet a wider part, as on a shoulder.
)
_HALF_TURN = Pose.at((0, 0, 0), Z * np.pi)

GraspSource = Callable[[Estimate, Gripper], Sequence[Grasp]]
"""Gives the grasps to consider for an object, with one gripper."""


def template_grasps(thing: Estimate, gripper: Gripper) -> Sequence[Grasp]:
    """Gives the grasps of the object's own file. This is the default GraspSource."""
    return grasps_of(thing.known, gripper.spec)


@lru_cache(64)
def grasps_of(known: KnownObject, hand: HandSettings) -> list[Grasp]:
    """Gives every template's grasps, over its ranges and the object's symmetries, and with the
    hand either way round."""
    points, gripper, grasps, seen = grasp_points(known), Gripper(hand), [], set()
    for template, turn in product(known.spec.grasps, known.turns):
        for pose in _variants(template):
            grasp = measured(template.name, turn @ pose, points, gripper, template.part_width)
            if grasp and _key(grasp.object_from_tool) not in seen:
                flipped = replace(grasp, object_from_tool=grasp.object_from_tool @ _HALF_TURN)
                seen |= {_key(grasp.object_from_tool), _key(flipped.object_from_tool)}
                grasps += [grasp, flipped]
    return grasps


def grasp_points(known: KnownObject) -> Array:
    """Gives the points of an object's surface on which its grasps are measured."""
    return known.mesh.dense_points[::3]


def measured(
    name: str, object_from_tool: Pose, points: Array, gripper: Gripper,
    part_width: float | None = None,
) -> Grasp | None:  # fmt: skip
    """Gives the grasp at a tool pose, or None if the pads would miss the object or slide off.

    The hand is drawn back until its palm clears the object, and centred on what the pads touch.
    With a template's `part_width`, the fingers open only as far as the rest leaves room for, and
    it is None if that is too little.
    """
    x, y, z = object_from_tool.inverse().apply(points).T
    width, _, length = gripper.spec.pad
    nearest = z[np.abs(x) < max(width, gripper.spec.palm[0]) / 2 + _PALM_CLEARANCE].min(initial=0)
    back = max(-nearest - (gripper.palm_depth - _PALM_CLEARANCE), 0)
    z = z + back
    passed = (np.abs(x) < width / 2) & (z < PAD_OVERHANG)
    beside = passed & (np.abs(y) > (part_width or np.inf) / 2)
    passed &= ~beside
    touched = passed & (z > PAD_OVERHANG - length)
    if not touched.any():
        return None
    middle = (y[touched].min() + y[touched].max()) / 2
    centred = object_from_tool @ Pose.at((0, middle, -back))
    sizes = np.ptp(y[touched]), np.ptp(y[passed]), -z.min()
    lever = np.linalg.norm(centred.apply(gripper.pad_centre))
    deeper = (np.abs(x) < width / 2 + SLIP) & (np.abs(z - PAD_OVERHANG) < SLIP)
    flare = np.ptp(y[touched | (deeper & (np.abs(y) < (part_width or np.inf) / 2))]) - sizes[0]
    shallower = y[touched & (z < PAD_OVERHANG - SLIP)]
    taper = sizes[0] - (np.ptp(shallower) if len(shallower) else 0)
    if flare > 2 * SLIP or (taper > SLIP and (flare > SLIP or len(shallower))):
        return None  # On such a slope, or so near to one, squeezing pushes the object out.
    cost = _FLARE_COST * max(flare - SLIP, 0)
    grasp = Grasp(name, centred, *map(float, (*sizes, lever, cost)))
    return (
        _opened_within(grasp, gripper, np.abs(y[beside] - middle).min()) if beside.any() else grasp
    )


def _opened_within(grasp: Grasp, gripper: Gripper, room: float) -> Grasp | None:
    """Opens the fingers only so far that they keep within some metres to each side, in any slots
    that squeeze this grasp."""
    hands = [each for each in gripper.adjustments if each.closed_gap + MIN_SQUEEZE <= grasp.width]
    if not hands:
        return None
    thickness, widest = max(box.corners[:, 1].max() for box in gripper.finger), hands[-1]
    gap = 2 * (room - thickness - _INSIDE_CLEARANCE)
    tenths = min(
        np.floor(10 * (gap - widest.closed_gap) / (widest.open_gap - widest.closed_gap)), 10
    )
    grasp = replace(grasp, opening=float(tenths / 10))
    return grasp if grasp.fits(widest) else None


def _key(object_from_tool: Pose) -> tuple[float, ...]:
    """Gives the same for poses that differ only by a millimetre, or a little more as they close."""
    place = object_from_tool.position @ object_from_tool.rotation
    return *object_from_tool.rotation.round(2).ravel(), *(place * (400, 25, 400)).round()


def _variants(template: GraspTemplate) -> Iterator[Pose]:
    z, y = unit(template.approach), unit(template.closing)
    rotation = np.column_stack([np.cross(y, z), y, z])
    for offset, tilt in product([(0, 0, 0), *template.slide], template.tilt_deg):
        tilted = Pose.at((0, 0, 0), (0, np.radians(tilt), 0))
        yield Pose(rotation, np.add(template.position, offset)) @ tilted
