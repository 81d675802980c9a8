"""Bayesian least squares, when the size of the robot's own error is not known beforehand.

A few poses cannot say how precise the robot is. So the problem is solved for each of many sizes
of its error, and for each alternative prior, and the answers are weighed by how well they explain
the data. Few poses then give a wide interval, as Student's t does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from grasp_app.geometry import Array

_ROBOT_ERRORS = (1e-5, 3e-2)  # Metres or radians: from the best arms to worse than any.
_GRID = 9  # Sizes that are tried of each kind of error, first over that range and then closer.
_NEGLIGIBLE = 1e-4  # A relative probability below which an alternative is dropped, to save time.


@dataclass(frozen=True, eq=False)
class Prior:
    """One alternative for how far from zero the unknowns may be expected."""

    probability: float
    deviations: Array


@dataclass(frozen=True, eq=False)
class LinearProblem:
    """Each of N views should have `misses + jacobians @ unknowns == 0`, but for noise."""

    misses: Array
    """Each view's error when all the unknowns are zero, as (N, 6)."""
    jacobians: Array
    picture_noise: Array
    """The (N, 6, 6) covariance that the corners' errors give the misses."""
    robot_noise: Array
    """The (2, N, 6, 6) covariance that each of two kinds of robot error gives, at size one."""
    rows: Array
    """Each view's further equations `a @ unknowns == b`, as (N, M, unknowns + 1) rows `[a, b]`."""

    def noise(self, robot_errors: Array) -> Array:
        """Gives each view's covariance, for (..., 2) sizes of the robot's errors."""
        noise = self.picture_noise + np.tensordot(robot_errors**2, self.robot_noise, 1)
        return np.asarray(noise * (1 + 1e-9 * np.eye(6)))  # Invertible even for a wild view.

    def whitened(self, robot_errors: Array) -> Array:
        """Gives each view's equations as rows `[a, b]` of unit noise."""
        equations = np.concatenate([self.jacobians, -self.misses[..., None]], axis=2)
        return np.asarray(np.linalg.inv(np.linalg.cholesky(self.noise(robot_errors))) @ equations)


@dataclass(frozen=True, eq=False)
class Posterior:
    """A mixture of normal distributions over the unknowns."""

    probabilities: Array
    means: Array
    covariances: Array
    robot_errors: Array
    """The expected size of each kind of robot error."""
    prior_deviations: Array
    """The standard deviations of the prior that the data favour most."""

    @property
    def mean(self) -> Array:
        return np.asarray(self.probabilities @ self.means)

    @property
    def covariance(self) -> Array:
        apart = self.means - self.mean
        within = np.tensordot(self.probabilities, self.covariances, 1)
        return np.asarray(within + apart.T * self.probabilities @ apart)

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        counts = rng.multinomial(count, self.probabilities)
        parts = [
            rng.multivariate_normal(
                self.means[i], self.covariances[i], counts[i], method="cholesky"
            )
            for i in np.flatnonzero(counts)
        ]
        return np.concatenate(parts)

    def surely_exceeds(self, unknown: int, limit: float) -> bool:
        """Tells whether an unknown is over `limit` from zero, and by more than chance explains."""
        return bool(
            abs(self.mean[unknown]) > max(limit, 3 * np.sqrt(self.covariance[unknown, unknown]))
        )


def infer(problem: LinearProblem, weights: Array, priors: Sequence[Prior]) -> Posterior:
    """Gives the posterior over the unknowns. A view of weight 1/2 counts as half a view."""
    axes = np.array([np.geomspace(*_ROBOT_ERRORS, _GRID)] * 2)
    for _ in range(2):
        sizes = np.array(list(product(*axes)))
        evidence, means, informations = _solve(problem, weights, priors, sizes)
        # All sizes are equally likely beforehand, and the grid's cells grow with the size.
        chances = softmax(evidence + np.log(sizes).sum(axis=1))
        by_size = chances.sum(axis=0).reshape(_GRID, _GRID)
        axes = np.array(
            [_closer(axes[0], by_size.sum(axis=1)), _closer(axes[1], by_size.sum(axis=0))]
        )
    likely = chances > _NEGLIGIBLE * chances.max()
    return Posterior(
        chances[likely] / chances[likely].sum(),
        means[likely],
        np.linalg.inv(informations[likely]),
        chances.sum(axis=0) @ sizes,
        priors[int(chances.sum(axis=1).argmax())].deviations,
    )


def _solve(
    problem: LinearProblem, weights: Array, priors: Sequence[Prior], sizes: Array
) -> tuple[Array, Array, Array]:
    """Gives the log evidence, the mean and the information matrix, by prior and then by size."""
    roots = np.sqrt(weights)[:, None, None]
    fixed = (problem.rows * roots).reshape(-1, problem.rows.shape[-1])
    rows = (problem.whitened(sizes) * roots).reshape(len(sizes), -1, fixed.shape[1])
    normal = rows.mT @ rows + fixed.T @ fixed
    deviations = np.array([prior.deviations for prior in priors])
    informations = normal[:, :-1, :-1] + np.array([np.diag(d**-2) for d in deviations])[:, None]
    pulls = normal[:, :-1, -1]
    means = np.linalg.solve(informations, pulls[..., None])[..., 0]
    deviance = (
        normal[:, -1, -1]
        - (pulls * means).sum(axis=-1)
        + np.linalg.slogdet(problem.noise(sizes))[1] @ weights
        + np.linalg.slogdet(informations)[1]
    )
    belief = np.log([prior.probability for prior in priors]) - np.log(deviations).sum(axis=1)
    return belief[:, None] - deviance / 2, means, informations


def _closer(sizes: Array, chances: Array) -> Array:
    """Gives a finer grid over the sizes that are still likely."""
    likely, step = sizes[chances > 10 * _NEGLIGIBLE], (sizes[1] / sizes[0]) ** 0.75
    return np.geomspace(likely[0] / step, likely[-1] * step, _GRID)
