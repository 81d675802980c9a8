"""Which slots of the fingers suit which objects."""

from collections.abc import Sequence
from itertools import product

from grasp_app.grasping.templates import Grasp, grasps_of
from grasp_app.objects.catalogue import UP, KnownObject
from grasp_app.robot.gripper import SLOTS, Gripper

_AMPLE = 0.01


def room_for(grasp: Grasp, gripper: Gripper) -> float:
    """The lesser of the clearance and the squeeze, up to what is ample; zero if it does not fit."""
    room = min(grasp.clearance(gripper), grasp.width - gripper.closed_gap, _AMPLE)
    return room if grasp.fits(gripper) else 0.0


def room_from_above(known: KnownObject, gripper: Gripper) -> float:
    """For the best grasp of it as it stands."""
    downward = (g for g in grasps_of(known) if g.object_from_tool.rotation[:, 2] @ UP < -0.85)
    return max((room_for(grasp, gripper) for grasp in downward), default=0.0)


def best_slots(objects: Sequence[KnownObject]) -> tuple[tuple[int, int], tuple[int, int]]:
    """For the two hands: so that one of them fits as many of the objects as can be."""
    rooms = {
        slots: [room_from_above(known, Gripper(slots)) for known in objects] for slots in SLOTS
    }

    def merit(pair: tuple[tuple[int, int], tuple[int, int]]) -> tuple[int, float, float]:
        best = [max(both) for both in zip(*(rooms[slots] for slots in pair), strict=True)]
        return sum(room > 0 for room in best), sum(best), sum(rooms[pair[0]] + rooms[pair[1]])

    return max(product(SLOTS, SLOTS), key=merit)
