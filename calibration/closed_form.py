"""Hand-eye calibration without iteration, and the checks on what goes into it.

Every pair obeys `mover @ mount @ camera_from_board == anchor`. With the camera on the hand, the
mover is `base_from_hand` and the mount `hand_from_camera`; with a fixed camera they are
`hand_from_base` and `base_from_camera`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from calibration.sightings import MIN_VIEWS
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose, Z

HALF_TURN = Pose.at((0, 0, 0), Z * np.pi)
_MIN_TURN = np.radians(2.0)  # rad, RMS, about each of two axes. Less does not fix the position.
_SAME_POSE = 0.015, np.radians(2.0)  # m and rad within which an arm errs in the same way.
_TRIMMED = 0.25  # The share of the poses that the start leaves out, in case they are wrong.
# Sets of four poses to try. With a quarter of the poses wrong, 99 times in 100 one set has none.
_SMALL_SETS = 12
_DOUBTFUL = 2.5  # A view that misses by more than this many medians is left out of the first fit.


@dataclass(frozen=True, eq=False)
class Start:
    """The closed-form answer, from which the iterative fit starts."""

    mount: Pose
    anchor: Pose
    scale: float
    """The board's true size over its declared one."""
    miss: float
    """The median view's error: position error over the board's distance, plus angle in radians."""
    trusted: Array
    """A mask of the views that fit about as well as most."""


def number_poses(base_from_hands: Sequence[Pose]) -> Array:
    """Numbers the distinct poses from zero, and gives each view the number of its own."""
    numbers = np.full(len(base_from_hands), -1)
    positions = np.array([hand.position for hand in base_from_hands])
    while (numbers < 0).any():
        first = base_from_hands[int(np.argmax(numbers < 0))]
        near = np.linalg.norm(positions - first.position, axis=1) < _SAME_POSE[0]
        near &= _angles([first], base_from_hands)[0] < _SAME_POSE[1]
        numbers[near & (numbers < 0)] = numbers.max() + 1
    return numbers


def _one_of_each(poses: Array) -> Array:
    """Gives the index of the first view from each of the numbered poses."""
    return np.unique(poses, return_index=True)[1]


def solve(movers: Sequence[Pose], boards: Sequence[Pose], poses: Array | None = None) -> Start:
    """Solves for the mount from the views that fit best. `poses` is as `number_poses` gives it."""
    distinct = np.arange(len(movers)) if poses is None else _one_of_each(poses)
    mover, board = (np.array([pose.matrix for pose in each]) for each in (movers, boards))
    enough, rng = max(round(len(distinct) * (1 - _TRIMMED)), MIN_VIEWS), np.random.default_rng(0)

    def fit(used: Array) -> tuple[Array, Array, tuple[Pose, Pose, float]]:
        """Gives every view's miss, the views that miss least, and the answer."""
        answer = _least_squares(mover[used], board[used])
        misses = _misses(mover, board, *answer)
        return misses, distinct[np.argsort(misses[distinct])[:enough]], answer

    # One mistyped pose can drag a fit to all views anywhere, so it starts from small sets too.
    sets = [distinct, *(rng.permutation(distinct)[:4] for _ in range(_SMALL_SETS))]
    _, best, _ = min(map(fit, sets), key=lambda tried: tried[0][tried[1]].sum())
    misses, best, answer = fit(fit(best)[1])
    typical = float(np.median(misses[distinct]))
    return Start(*answer, typical, misses <= max(_DOUBTFUL * typical, *misses[best[:MIN_VIEWS]]))


def _misses(movers: Array, boards: Array, mount: Pose, anchor: Pose, scale: float) -> Array:
    scaled = boards.copy()
    scaled[:, :3, 3] *= scale
    left_over = anchor.inverse().matrix @ movers @ mount.matrix @ scaled
    distances = np.linalg.norm(scaled[:, :3, 3], axis=1) + 1e-9
    angles = np.arccos(np.clip((np.trace(left_over, axis1=1, axis2=2) - 2) / 2, -1, 1))
    return np.asarray(np.linalg.norm(left_over[:, :3, 3], axis=1) / distances + angles)


def _least_squares(movers: Array, boards: Array) -> tuple[Pose, Pose, float]:
    """Solves by the null space of a Kronecker system (Shah, 2013), which has no singular angle."""
    turns = movers[:, :3, :3]
    kronecker = np.einsum("nij,nlk->ikjl", turns, boards[:, :3, :3]).reshape(9, 9)
    left, _, right = np.linalg.svd(kronecker)
    anchor, mount = _nearest_rotation(left[:, 0]), _nearest_rotation(right[0])
    seen = turns @ mount @ boards[:, :3, 3:]
    system = np.concatenate([turns, -np.broadcast_to(np.eye(3), turns.shape), seen], axis=2)
    answer = np.linalg.lstsq(system.reshape(-1, 7), -movers[:, :3, 3].ravel())[0]
    return Pose(mount, answer[:3]), Pose(anchor, answer[3:6]), float(answer[6])


def _angles(first: Sequence[Pose], second: Sequence[Pose]) -> Array:
    """Gives the angle between each of the first poses and each of the second."""
    a, b = (np.array([pose.rotation.ravel() for pose in poses]) for poses in (first, second))
    return np.asarray(np.arccos(np.clip((a @ b.T - 1) / 2, -1, 1)))


def _nearest_rotation(flat: Array) -> Array:
    left, _, right = np.linalg.svd(flat.reshape(3, 3))
    return np.asarray(left @ right * np.sign(np.linalg.det(left @ right)))


def turned_round(movers: Sequence[Pose], boards: Sequence[Pose]) -> Array:
    """Gives a mask of the views that count the board from the other end than most do.

    It can tell, because between two views the camera turns by the same angle as the hand, whatever
    the mount.
    """
    hand, flipped = _angles(movers, movers), [board @ HALF_TURN for board in boards]
    alike = np.abs(_angles(boards, flipped) - hand) - np.abs(_angles(boards, boards) - hand)
    side = np.linalg.eigh(alike)[1][:, -1] > 0
    return np.asarray(side if side.mean() <= 0.5 else ~side)


def refuse_few_poses(poses: Array) -> None:
    if len(set(poses)) < MIN_VIEWS:
        raise InputError(
            f"The {len(poses)} views are from only {len(set(poses))} distinct poses. With too few "
            f"poses the result is too uncertain to use: {MIN_VIEWS} are needed, and 15 are better. "
            "More pictures from one pose add nothing."
        )


def refuse_poor_motion(base_from_hands: Sequence[Pose], poses: Array) -> None:
    """Refuses poses that cannot fix a camera: too few, or not turned about two axes."""
    refuse_few_poses(poses)
    hands = np.array([base_from_hands[i].rotation for i in _one_of_each(poses)])
    turns = Rotation.from_matrix((hands[:, None] @ hands.mT).reshape(-1, 3, 3)).as_rotvec()
    _, sizes, axes = np.linalg.svd(turns, full_matrices=False)
    sizes /= np.sqrt(2 * len(turns))
    if sizes[0] < _MIN_TURN:
        raise InputError(
            "The hand hardly turns between the views, so the camera's position cannot be found. "
            "Add views with the hand turned by 20° or more, about two different axes."
        )
    if sizes[1] < _MIN_TURN:
        axis = ", ".join(
            f"{value:.2f}"
            for value in np.abs(axes[0]) * np.sign(axes[0] * axes[0, np.abs(axes[0]).argmax()]) + 0
        )
        raise InputError(
            f"The hand turns only about the base's axis ({axis}), so the camera's position "
            "along it "
            "cannot be found. Add views with the hand tilted by 20° or more about another axis."
        )
