"""Finds a way round obstacles in joint space, by Kuffner and LaValle's RRT-Connect."""

from collections.abc import Callable

import numpy as np

from grasp_app.geometry import Array

Reach = Callable[[Array, Array], float]
"""Gives the share of the straight way from one set of joint angles to another that is free."""

_DRAWS = 1500  # A count and not a time, so that runs repeat.
_WIDEST = 1.0  # rad beyond the two ends. Wider detours are alarming to stand beside.
_WIDENED_AFTER = 40  # Draws. The first ones keep nearer, since a small detour usually does.
_SHORT_OF = 0.8  # A blocked branch ends at this share of its free length, with room to turn.
_LEAST_BRANCH = 0.03  # rad. A shorter one adds nothing.
_SHORTCUTS = 12  # Tries at pulling a corner in.


class _Tree:
    def __init__(self, root: Array) -> None:
        self.nodes, self._parents = np.tile(root, (_DRAWS + 1, 1)), [-1]

    def grow(self, goal: Array, reach: Reach) -> Array | None:
        """Branches from the nearest node towards a goal, and gives the new node if there is one."""
        count = len(self._parents)
        nearest = int(((self.nodes[:count] - goal) ** 2).sum(axis=1).argmin())
        start = self.nodes[nearest]
        if (share := reach(start, goal)) < 1:
            goal = start + _SHORT_OF * share * (goal - start)
            if np.abs(goal - start).max() < _LEAST_BRANCH:
                return None
        self.nodes[count] = goal
        self._parents.append(nearest)
        return goal

    def to_root(self) -> list[Array]:
        """Gives the nodes from the newest back to the root."""
        way = [len(self._parents) - 1]
        while way[-1]:
            way.append(self._parents[way[-1]])
        return list(self.nodes[way])


def search(
    start: Array, goal: Array, lower: Array, upper: Array, reach: Reach, seed: int
) -> Array | None:
    """Gives a free path with few corners, within the joints' ranges, or None if it finds none."""
    rng, trees = np.random.default_rng(seed), (_Tree(start), _Tree(goal))
    low, high = np.minimum(start, goal), np.maximum(start, goal)
    for draw in range(_DRAWS):
        room = _WIDEST * min(0.3 + 0.7 * draw / _WIDENED_AFTER, 1)
        aim = (low - room + rng.random(len(start)) * (high - low + 2 * room)).clip(lower, upper)
        tip = trees[draw % 2].grow(aim, reach)
        if tip is not None and trees[1 - draw % 2].grow(tip, reach) is tip:
            return _shortened([*trees[0].to_root()[::-1], *trees[1].to_root()[1:]], reach, rng)
    return None


def _shortened(path: list[Array], reach: Reach, rng: np.random.Generator) -> Array:
    """Drops the corners that it can, and pulls the others towards the line between their
    neighbours."""
    path = _without_needless_corners(path, reach)
    for attempt in range(_SHORTCUTS if len(path) > 2 else 0):
        index = 1 + attempt % (len(path) - 2)
        before, corner, after = path[index - 1 : index + 2]
        pulled = corner + rng.random(len(corner)) ** 2 * ((before + after) / 2 - corner)
        if reach(pulled, before) == 1 and reach(pulled, after) == 1:
            path[index] = pulled
    return np.array(_without_needless_corners(path, reach))


def _without_needless_corners(path: list[Array], reach: Reach) -> list[Array]:
    kept = [0]
    while kept[-1] < len(path) - 1:
        further = range(len(path) - 1, kept[-1] + 1, -1)
        kept.append(next((n for n in further if reach(path[kept[-1]], path[n]) == 1), kept[-1] + 1))
    return [path[index] for index in kept]
