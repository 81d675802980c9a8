"""Detects a camera or a board that moved while the pictures were being taken."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import fdtrc

from calibration.adjustment import Adjustment, weights_of
from grasp_app.geometry import Array

_FALSE_ALARM = 0.002  # The chance of a complaint when nothing moved, if errors were normal.
# The share of the squared errors that a move must explain, since a real arm's error also drifts a
# little along its route.
_MIN_EXPLAINED = 0.3
_MIN_POSES = 1.5  # Poses needed on each side of the move. One that differs is just a wrong view.
_LARGEST_MOVE = 0.2  # m or rad: a move's prior standard deviation, which keeps its fit well posed.
_MIN_VARIANCE = 1e-3  # A share of the expected variance. Below it, the errors are only rounding.


def movement_complaint(fit: Adjustment, parts: Sequence[slice]) -> str | None:
    """Says when one of `parts`, each the six unknowns of a pose, changed, if one did.

    Views are taken to be in the order of time. For each moment, an F test asks whether a second
    pose of that part, for the later views, explains their misses.
    """
    # After a late move, the last views are rejected, and the others agree on a pose that is gone.
    rejected = np.pad(~fit.kept, 1)
    in_a_row = rejected[1:-1] & (rejected[:-2] | rejected[2:])
    masks = [fit.kept, fit.kept | in_a_row] if in_a_row.any() else [fit.kept]
    tests = [test for used in masks for part in parts for test in _tests(fit, part, used)]
    chance, explained, first = min(tests, default=(1.0, 0.0, 0))
    if chance * len(tests) > _FALSE_ALARM or explained < _MIN_EXPLAINED:
        return None
    return (
        f"The camera or the board moved: the views from {fit.views[first].observation.name} on "
        "disagree with the earlier ones. Fix both firmly, and take the pictures again."
    )


def _tests(fit: Adjustment, part: slice, used: Array) -> Iterator[tuple[float, float, int]]:
    """Yields each move's p-value, the share of the misses that it explains, and its first view."""
    normal = fit.normal_matrix(used)
    covariance = np.linalg.inv(normal[:-1, :-1])
    weights = weights_of(fit.poses, used)
    rows = fit.equations * np.sqrt(weights)[:, None, None]
    slopes, moves = rows[..., :-1], rows[..., part]
    misses = slopes @ (covariance @ normal[:-1, -1]) - rows[..., -1]
    total = (misses**2).sum()
    freedom = 6 * weights.sum() - ((slopes @ covariance) * slopes).sum() - 6
    weights = weights * (np.abs(fit.problem.jacobians[..., part]).max(axis=(1, 2)) > 1e-3)
    for first in np.flatnonzero(weights):
        if freedom < 1 or min(weights[:first].sum(), weights[first:].sum()) < _MIN_POSES:
            continue
        later = moves[first:].reshape(-1, 6)
        shared = later.T @ slopes[first:].reshape(len(later), -1)
        information = (
            later.T @ later - shared @ covariance @ shared.T + np.eye(6) / _LARGEST_MOVE**2
        )
        pull = later.T @ misses[first:].ravel()
        gain = pull @ np.linalg.solve(information, pull)
        rest = max((total - gain) / freedom, _MIN_VARIANCE)
        yield float(fdtrc(6, freedom, gain / 6 / rest)), float(gain / max(total, 1e-12)), int(first)
