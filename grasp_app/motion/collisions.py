"""The compiled loops that measure the gaps between an arm's boxes and the obstacles' boxes."""

import numpy as np

from grasp_app.boxes import gap
from grasp_app.geometry import Array
from grasp_app.jit import compiled, inlined
from grasp_app.robot.kinematics import compose, link_frames

STILL = -1
"""The frame number of a box that does not move with the arm."""
_AHEAD = 0.04  # m. A gap is measured this much further than needed, so that poses can be skipped.


@compiled
def sweep(
    chain: Array, path: Array, least: Array, stop_early: bool, part_frames: Array, parts: Array,
    other_frames: Array, others: Array, owners: Array, margins: Array,
) -> int:  # fmt: skip
    """Lowers `least`, indexed by part and obstacle, to each gap on a path less its margin.

    With `stop_early` it gives the index of the first pose that lowers any, and otherwise -1. A
    pair is not measured again until the arm has moved far enough to have used up its room.
    """
    due = np.zeros((len(parts), len(others)), np.float32)
    soonest, moved = np.zeros(len(parts)), np.zeros(len(parts))
    placed, placed_others, scratch = parts[0].copy(), others.copy(), np.empty((2, 3, 3))
    radii, reaches = _lengths(parts, 4), _lengths(parts, 3) + _lengths(parts, 4)
    linked = np.flatnonzero(other_frames != STILL)
    linked_reaches = _lengths(others[linked], 3) + _lengths(others[linked], 4)
    frames, steps = link_frames(chain, path[0]), np.zeros((len(chain), 2))
    for k in range(len(path)):
        if k:
            before, frames = frames, link_frames(chain, path[k])
            _measure_steps(before, frames, steps)
        linked_step, ahead = 0.0, _AHEAD * (k < len(path) - 1)
        for n, other in enumerate(linked):
            frame = other_frames[other]
            compose(frames[frame], others[other], placed_others[other])
            linked_step = max(linked_step, steps[frame, 0] + steps[frame, 1] * linked_reaches[n])
        for i, frame in enumerate(part_frames):
            moved[i] += steps[frame, 0] + steps[frame, 1] * reaches[i] + linked_step
            if moved[i] < soonest[i]:
                continue
            _place(frames[frame], parts[i], placed)
            soonest[i] = np.inf
            for j, owner in enumerate(owners):
                if due[i, j] <= moved[i]:
                    enough = least[i, owner] + margins[i, owner]
                    room = _outside(placed, placed_others, j) - radii[i]
                    if room < enough + ahead / 2:
                        room = gap(placed, placed_others[j], enough + ahead, scratch)
                    if room - margins[i, owner] < least[i, owner]:
                        least[i, owner] = room - margins[i, owner]
                        if stop_early:
                            return k
                    due[i, j] = moved[i] + room - enough
                soonest[i] = min(soonest[i], due[i, j])
    return -1


@compiled
def hand_gaps(
    tools: Array, within: float, parts: Array, others: Array, owners: Array, margins: Array
) -> Array:
    """Gives each gap less its margin, at most `within`, indexed by the tool's pose and obstacle."""
    spare = np.full((len(tools), margins.shape[1]), within)
    placed, scratch, radii = parts[0].copy(), np.empty((2, 3, 3)), _lengths(parts, 4)
    reach = (_lengths(parts, 3) + radii).max() + within + margins.max()
    near = np.empty(len(others), np.int64)
    for k, tool in enumerate(tools):
        count = 0
        for j in range(len(others)):
            near[count] = j
            count += _outside(tool, others, j) < reach
        for i in range(len(parts)):
            _place(tool, parts[i], placed)
            for j in near[:count]:
                owner = owners[j]
                enough = spare[k, owner] + margins[i, owner]
                if _outside(placed, others, j) < radii[i] + enough:
                    room = gap(placed, others[j], enough, scratch) - margins[i, owner]
                    spare[k, owner] = min(spare[k, owner], room)
    return spare


@inlined
def _place(frame: Array, box: Array, out: Array) -> None:
    compose(frame, box, out)
    for axis in range(3):
        out[axis, 4] = box[axis, 4]


@compiled
def _lengths(boxes: Array, column: int) -> Array:
    lengths = np.empty(len(boxes))
    for i, box in enumerate(boxes):
        lengths[i] = np.sqrt(box[0, column] ** 2 + box[1, column] ** 2 + box[2, column] ** 2)
    return lengths


@inlined
def _measure_steps(before: Array, after: Array, out: Array) -> None:
    """Finds how far each frame's origin has moved, and how far at most its turn has moved a point
    that is a metre from there."""
    for k in range(len(after)):
        shift = turn = 0.0
        for i in range(3):
            shift += (after[k, i, 3] - before[k, i, 3]) ** 2
            for axis in range(3):
                turn += (after[k, i, axis] - before[k, i, axis]) ** 2
        out[k, 0], out[k, 1] = np.sqrt(shift), np.sqrt(turn / 2)


@inlined
def _outside(a: Array, boxes: Array, j: int) -> float:
    """Gives a quick lower bound on how far one box's centre is from another box."""
    dx, dy, dz = a[0, 3] - boxes[j, 0, 3], a[1, 3] - boxes[j, 1, 3], a[2, 3] - boxes[j, 2, 3]
    furthest = -1e9
    for i in range(3):
        along = boxes[j, 0, i] * dx + boxes[j, 1, i] * dy + boxes[j, 2, i] * dz
        furthest = max(furthest, abs(along) - boxes[j, i, 4])
    return furthest
