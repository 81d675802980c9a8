"""Fits a model of the robot and its cameras to views of a board, and rejects views that are wrong.

Each view gives the board's pose. It misses the model's for three reasons: the corners' errors,
the lens's error and the robot's own. The fit weighs all three.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import approx_fprime
from scipy.spatial.transform import Rotation
from scipy.special import fdtrc

from calibration.observation import KNOWN_LENS, LENS_TERMS, UNKNOWN_LENS, Observation, changed_lens
from calibration.posterior import LinearProblem, Posterior, Prior, infer
from grasp_app.geometry import Array

# Pairs of a probability and a standard deviation, as a share of the declared square: a true
# print, one that was fitted to the page, and a mistyped size.
_SQUARES = ((0.85, 0.004), (0.14, 0.04), (0.01, 1.0))
# Pairs of a probability and a multiple of a lens's stated error: some were refocused since.
_LENSES = ((0.9, 1), (0.1, 10))
# The chance of rejecting a good view if errors were normal. It is so low because real errors have
# longer tails.
_FALSE_REJECTION = 1e-5
_SETTLED = 2e-3  # m or rad. A smaller step ends the fit: over it the model is linear to microns.
_MIN_POSES = 3  # Distinct poses that are always kept, since fewer do not fix the unknowns.
_MAX_ROUNDS = 12  # Of fitting and rejecting, in case a view goes in and out for ever.


@dataclass(frozen=True, eq=False)
class Model:
    """A model of the robot and its cameras, whose unknowns are to be fitted."""

    predict: Callable[[Array, Array], Array]
    """Gives each view's `camera_from_board` as (N, 4, 4), from the model's unknowns and from an
    error of the robot: a shift of the hand along x, y and z, and then `angles` angles."""
    deviations: Array
    """The prior standard deviation of each unknown, about zero."""
    angles: int
    unreported: Sequence[int] = ()
    """The unknowns that the user is not given, and that the held-out error thus does not use."""


@dataclass(frozen=True, eq=False)
class View:
    observation: Observation
    pose: int
    """The number of the robot's pose. Views that share one together count as one view."""
    trusted: bool = True
    """Whether the fit starts with this view. Each is judged again as the fit goes on."""
    camera: int = 0


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The result of a fit.

    Its unknowns are the model's, then the relative error of the board's square, then each lens's
    change.
    """

    views: Sequence[View]
    model: Model
    problem: LinearProblem
    posterior: Posterior
    kept: Array
    """A mask of the views that were not rejected."""

    @property
    def scale_index(self) -> int:
        return len(self.model.deviations)

    @property
    def scale(self) -> float:
        """The board's true size over its declared one."""
        return float(1 + self.posterior.mean[self.scale_index])

    def lens_terms(self, camera: int = 0) -> slice:
        return _lens_terms(self.model, camera)

    @cached_property
    def poses(self) -> Array:
        return np.array([view.pose for view in self.views])

    @property
    def pose_count(self) -> int:
        """The number of distinct poses that were kept."""
        return len(set(self.poses[self.kept]))

    @cached_property
    def equations(self) -> Array:
        """Each view's six rows `[a, b]`, scaled to unit noise at the robot's expected error."""
        return self.problem.whitened(self.posterior.robot_errors)

    def normal_matrix(self, used: Array) -> Array:
        """Sums `[a, b].T @ [a, b]` over the prior and a mask of views.

        What all kept pictures say of the lenses is included: it does not involve the robot.
        """
        rows = (self.equations * np.sqrt(weights_of(self.poses, used))[:, None, None])[used]
        rows = rows.reshape(-1, rows.shape[-1])
        return np.asarray(rows.T @ rows + self._known_otherwise)

    @cached_property
    def holdout_error(self) -> float:
        """The mean distance, in metres, of a left-out pose's corners from where others put them."""
        weights, errors = weights_of(self.poses, self.kept), []
        turns = np.array([view.observation.camera_from_board.rotation for view in self.views])
        for index, (view, pose) in enumerate(zip(self.views, self.poses, strict=True)):
            unknowns = self._without[pose][0].copy()
            unknowns[list(self.model.unreported)] = 0
            # Each view's shift and turn of the board, in the board's own frame.
            steps = (self.problem.misses + self.problem.jacobians @ unknowns).reshape(
                -1, 2, 3
            ) @ turns
            shift, turn = steps[index] - np.average(steps, 0, weights * (self.poses != pose))
            apart = shift + np.cross(turn, view.observation.points * self.scale)
            errors.append(np.linalg.norm(apart, axis=1).mean())
        return float(np.average(errors, weights=weights))

    @cached_property
    def misses(self) -> list[Array]:
        """Each view's (corners, 2) reprojection errors, in pixels."""
        unknowns, misses = self.posterior.mean, []
        predicted = self.model.predict(
            unknowns[: self.scale_index], np.zeros(3 + self.model.angles)
        )
        for view, pose in zip(self.views, predicted, strict=True):
            seen = view.observation
            points = seen.points * self.scale @ pose[:3, :3].T + pose[:3, 3]
            lens = changed_lens(seen.lens, unknowns[self.lens_terms(view.camera)])
            misses.append(lens.project(points) - seen.corners.pixels)
        return misses

    @property
    def view_rms(self) -> Array:
        return np.array([np.sqrt(2 * (miss**2).mean()) for miss in self.misses])

    @property
    def rms_px(self) -> float:
        return float(np.sqrt((self.view_rms[self.kept] ** 2).mean()))

    @property
    def rejected(self) -> dict[str, str]:
        return {
            view.observation.name: f"its corners are {rms:.1f} px from where the arm puts them"
            for view, rms, kept in zip(self.views, self.view_rms, self.kept, strict=True)
            if not kept
        }

    def plausible_views(self) -> Array:
        """Gives a mask of the views that lie as near as expected to a fit without their pose."""
        surprises = []
        for rows, pose in zip(self.equations, self.poses, strict=True):
            unknowns, covariance = self._without[pose]
            miss = rows[:, :-1] @ unknowns - rows[:, -1]
            spread = np.eye(6) + rows[:, :-1] @ covariance @ rows[:, :-1].T
            surprises.append(miss @ np.linalg.solve(spread, miss) / 6)
        # Each kind of robot error is judged from three numbers a pose, less six for the fit.
        freedom = max(3 * self.pose_count - 6, 1)
        return np.asarray(fdtrc(6, freedom, surprises) > _FALSE_REJECTION)

    @cached_property
    def _known_otherwise(self) -> Array:
        rows = self.problem.rows * np.sqrt(weights_of(self.poses, self.kept))[:, None, None]
        rows = rows.reshape(-1, rows.shape[-1])
        return np.asarray(rows.T @ rows + np.diag([*self.posterior.prior_deviations**-2, 0]))

    @cached_property
    def _without(self) -> dict[int, tuple[Array, Array]]:
        """The unknowns and their covariance with each pose left out, to first order."""
        fits = {}
        for pose in set(self.poses):
            normal = self.normal_matrix(self.kept & (self.poses != pose))
            covariance = np.linalg.inv(normal[:-1, :-1])
            fits[pose] = covariance @ normal[:-1, -1], covariance
        return fits


def adjust(views: Sequence[View], model: Model, lens_error: float | None) -> Adjustment:
    """Fits the model, starting from zero.

    `lens_error` is the standard deviation of each focal length, as a share. It is None for a lens
    that is known only from these views.
    """
    cameras = 1 + max(view.camera for view in views)
    lenses = [(1.0, UNKNOWN_LENS)]
    if lens_error is not None:
        lenses = [(p, KNOWN_LENS * max(lens_error, 1e-6) * times) for p, times in _LENSES]
    priors = [
        Prior(p * q, np.concatenate([model.deviations, [square], np.tile(lens, cameras)]))
        for p, square in _SQUARES
        for q, lens in lenses
    ]
    poses, kept = np.array([v.pose for v in views]), np.array([v.trusted for v in views])
    unknowns = np.zeros(len(priors[0].deviations))
    for _ in range(_MAX_ROUNDS):
        problem = _linearised(views, model, unknowns)
        fit = Adjustment(
            views, model, problem, infer(problem, weights_of(poses, kept), priors), kept
        )
        step, unknowns = fit.posterior.mean - unknowns, fit.posterior.mean
        plausible = fit.plausible_views()
        if np.abs(step[: fit.scale_index + 1]).max() < _SETTLED and (plausible == kept).all():
            break
        kept = plausible if len(set(poses[plausible])) >= _MIN_POSES else kept
    return fit


def weights_of(poses: Array, used: Array) -> Array:
    """Shares a weight of one among the used views of each pose."""
    return np.asarray(used / np.maximum(np.bincount(poses, used)[poses], 1))


def _lens_terms(model: Model, camera: int) -> slice:
    start = len(model.deviations) + 1 + camera * LENS_TERMS
    return slice(start, start + LENS_TERMS)


def _linearised(views: Sequence[View], model: Model, unknowns: Array) -> LinearProblem:
    count, seen = len(model.deviations), [view.observation for view in views]
    responses = np.zeros((len(views), 6, len(unknowns)))
    rows = np.zeros((len(views), LENS_TERMS, len(unknowns) + 1))
    for index, view in enumerate(views):
        terms, own = _lens_terms(model, view.camera), view.observation
        responses[index, :, terms] = own.lens_response
        rows[index, :, terms], rows[index, :, -1] = own.lens_rows[:, :-1], own.lens_rows[:, -1]
    boards = np.array(
        [
            o.camera_from_board.nudged(step).matrix
            for o, step in zip(seen, responses @ unknowns, strict=True)
        ]
    )
    # The pictures are scaled, not the robot's motion: its larger noise would bias the scale.
    scaling = np.repeat([1 + unknowns[count], 1], 3)[:, None]

    def steps(values: Array) -> Array:
        predicted = model.predict(values[:count], values[count:])
        turns = Rotation.from_matrix(predicted[:, :3, :3] @ boards[:, :3, :3].mT).as_rotvec()
        return np.hstack([predicted[:, :3, 3] - boards[:, :3, 3] * scaling[0], turns]).ravel()

    here = np.concatenate([unknowns[:count], np.zeros(3 + model.angles)])
    slopes = approx_fprime(here, steps, 1e-6).reshape(len(views), 6, -1)
    jacobians = -scaling * responses
    jacobians[..., :count], jacobians[:, :3, count] = slopes[..., :count], -boards[:, :3, 3]
    shifts, angles = slopes[..., count : count + 3], slopes[..., count + 3 :]
    return LinearProblem(
        steps(here).reshape(-1, 6) - jacobians @ unknowns,
        jacobians,
        np.array([o.covariance for o in seen]) * scaling * scaling.T,
        np.array([shifts @ shifts.mT, angles @ angles.mT]),
        rows,
    )
