"""Draws moves that await the operator's word, in the 3-D view."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grasp_app.geometry import Pose, Z
from grasp_app.grasping.sequences import Move
from grasp_app.record.drawing import GOAL, SEEN, Drawing, Item

_GHOST = 0.45  # The opacity of what is only planned.
_ASIDE = (0.75, 0.45, 0.0, 1.0)
_SHARES = np.linspace(0, 1, 20)[:, None]
_ARC = 0.5 * _SHARES * (1 - _SHARES) * Z  # m above the straight line. It is not the arm's path.


def plan_items(drawing: Drawing, moves: Sequence[Move], base_from_tool: Pose) -> list[Item]:
    """Draws each object where its move leaves it, and the hand at the last move's grasp."""
    arm, ghost = moves[-1].transfer.candidate.arm, (*SEEN[:3], _GHOST)
    hand = base_from_tool @ arm.gripper.hand_from_tool.inverse()
    items = [Item(f"{arm.name}/hand", hand, colour=ghost)]
    for finger in arm.gripper.finger_frames(1):
        items.append(Item(f"{arm.name}/finger0", base_from_tool @ finger, colour=ghost))
    for number, move in enumerate(moves, 1):
        colour, label = (GOAL, "goal") if move is moves[-1] else (_ASIDE, f"move {number}")
        model = drawing.object_item(move.thing.to_record())
        items.append(replace(model, pose=move.goal, colour=(*colour[:3], _GHOST), label=""))
        line = (1 - _SHARES) * move.thing.pose.position + _SHARES * move.goal.position
        items.append(Item(line=line + _ARC * (move.purpose != "push"), colour=colour))
        x, y, _ = move.goal.position
        ring = drawing.ring(x, y, label, move.result.box.corners[:, 2].min())
        items.append(replace(ring, colour=colour))
    return items
