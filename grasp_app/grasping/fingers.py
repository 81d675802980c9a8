"""Says how well a gripper's fingers suit an object, and which of their slots suit it best."""

from collections.abc import Sequence
from itertools import product

from grasp_app.grasping.templates import grasps_of
from grasp_app.objects.catalogue import UP, KnownObject
from grasp_app.robot.gripper import Grasp, Gripper

AMPLE_ROOM = 0.01
"""More clearance or squeeze than this many metres makes a grasp no better."""
_FROM_ABOVE = -0.85  # The cosine from straight up of an approach within 30° of straight down.


def room_for(grasp: Grasp, gripper: Gripper) -> float:
    """Gives the lesser of a grasp's clearance and its squeeze, or zero if it does not fit."""
    room = min(grasp.clearance(gripper), grasp.width - gripper.closed_gap, AMPLE_ROOM)
    return room if grasp.fits(gripper) else 0.0


def room_from_above(known: KnownObject, gripper: Gripper) -> float:
    """Gives the room that the best grasp from above leaves, with the object upright."""
    grasps = grasps_of(known, gripper.spec)
    downward = (g for g in grasps if g.object_from_tool.rotation[:, 2] @ UP < _FROM_ABOVE)
    return max((room_for(grasp, gripper) for grasp in downward), default=0.0)


def best_adjustment(
    grippers: Sequence[Gripper], objects: Sequence[KnownObject]
) -> tuple[Gripper, ...]:
    """Gives the grippers with their fingers set so that one or another fits the most objects."""
    choices = [gripper.adjustments for gripper in grippers]
    rooms = {g: [room_from_above(k, g) for k in objects] for choice in choices for g in choice}

    def merit(chosen: tuple[Gripper, ...]) -> tuple[int, float, float]:
        best = [max(each) for each in zip(*(rooms[g] for g in chosen), strict=True)]
        return sum(room > 0 for room in best), sum(best), sum(sum(rooms[g]) for g in chosen)

    return max(product(*choices), key=merit)
