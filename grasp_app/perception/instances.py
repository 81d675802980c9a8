"""Fits the pose and the size of a mug, mouse or stapler that may never have been scanned.

The built-in model is stretched along its three axes until it fits the network's surface points and
the picture's outline. One picture leaves size and distance in doubt together; a table settles it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grasp_app.geometry import Array, Pose, X, Z, rotation_between
from grasp_app.objects.catalogue import UP, KnownObject
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.raster import draw
from grasp_app.perception.fitting import Matches, stretched_rows
from grasp_app.perception.proposals import Sighting
from grasp_app.perception.refiner import COARSE, MIDDLE, Comparison, Fit
from grasp_app.perception.views import Picture, View

_SIZES = 0.09**2 + 0.08**2 * np.eye(3)
"""The covariance of the logarithms of an instance's sides, about the model's: 9% in overall
size, and 8% in each side."""
_ODD_SIZE = 2.5  # Standard deviations at which that counts half, since a few are far taller.
_RESTRAINT = np.diag(np.repeat([0.1, 0.6], 3) ** -2.0)  # Keeps a step near 0.1 m and 0.6 rad.
_NETWORK_POINTS = 12
"""How many independent points the network's cells are worth, since neighbours share errors."""
_LIKENESSES, _OUTLINE_SHARES = (0.55, 0.8), (0.025, 0.3)
"""The outline's weight at two likenesses: it counts for more, the more the instance looks like the
model."""
_HANDLE_ROOT = 0.005  # m of a handle that cannot be told from the wall.
_HANDLE = 0.018  # m at the +x end of a mug, which only its handle reaches.
_MIN_HANDLE_SHOWN = 0.015  # The share of a mug's pixels below which its handle counts as hidden.
_CLEAR = 0.82  # The likeness above which the fitted handle is surely on the real one.
_DOUBTFUL_TURN, HIDDEN_TURN = np.radians([13, 25])
"""Standard deviations of a mug's turn, when its handle fits poorly and when it is hidden."""
_TILT_ERROR, _HEIGHT_ERROR = np.radians(0.4), 0.001
"""Standard deviations, in radians and metres. They are small, so that the table decides."""
_MAX_TILT = np.radians(30)  # A first guess that leans more is not of a standing thing.
_MAX_RESCALE = 1.4  # A factor. A thing that must change size more to reach the table is not on it.
_ROUNDS, _STEPS = (COARSE, MIDDLE, MIDDLE), 4
"""The comparisons with the picture, from coarse to fine, and the Gauss-Newton steps after each."""

Seen = tuple[Matches, View]


@dataclass(frozen=True, eq=False)
class _Guess:
    pose: Pose
    stretch: Array
    """The factors by which the model's three sides are stretched."""
    covariance: Array


def fit_instance(
    picture: Picture, sightings: Sequence[Sighting], start: Pose, camera_from_table: Pose | None
) -> tuple[KnownObject, Fit]:
    """Gives the resized model and its fit. The instance is taken to stand on the table if it
    could."""
    known, by_network = sightings[0].known, []
    for matches, view in (sighting.matches(start) for sighting in sightings):
        share = _NETWORK_POINTS / len(sightings) / max(matches.weights.sum(), 1)
        by_network.append((_weighted(matches, share), view))
    guess = _solve(known, _Guess(start, np.ones(3), np.eye(6)), by_network, None)
    standing = camera_from_table and _stood_on(known, guess, camera_from_table)
    table = camera_from_table if standing else None
    guess = _solve(known, standing, by_network, table) if standing else guess
    for level in _ROUNDS:
        instance = known.resized(known.size * guess.stretch)
        comparison = Comparison(picture, instance, guess.pose, level, sightings[0].visibility)
        if (found := comparison.compare(guess.pose)) is None:
            return instance, Fit(guess.pose, np.eye(6), 0, 0, 0, 0)
        matches, fit = found
        matches = replace(matches, points=matches.points / guess.stretch)
        share = float(np.exp(np.interp(fit.likeness, _LIKENESSES, np.log(_OUTLINE_SHARES))))
        guess = _solve(
            known, guess, [*by_network, (_weighted(matches, share), comparison.view)], table
        )
    instance, covariance = known.resized(known.size * guess.stretch), guess.covariance
    if known.spec.kind == "mug":  # Only its handle tells its direction.
        doubt = _DOUBTFUL_TURN * (fit.likeness < _CLEAR or fit.in_picture < 1)
        doubt = HIDDEN_TURN if handle_is_hidden(instance.mesh, guess.pose) else doubt
        axis, arm = guess.pose.rotation @ UP, -guess.pose.rotation @ pivot(instance)
        swing = np.append(np.cross(axis, arm), axis) * doubt
        covariance = covariance + np.outer(swing, swing)
    return instance, replace(fit, camera_from_object=guess.pose, covariance=covariance)


def pivot(known: KnownObject) -> Array:
    """Gives the point about which an object could turn and look much the same. For a mug, that is
    the middle of its body."""
    return np.asarray(X * (known.size[2] - known.size[0]) / 2 * (known.spec.kind == "mug"))


def is_on_handle(size: Array, points: Array) -> Array:
    """Tells which points of a mug of this size lie beyond its body, which is as long as wide."""
    return np.asarray(points[:, 0] > size[2] - size[0] / 2 + _HANDLE_ROOT)


def handle_is_hidden(mug: Mesh, camera_from_object: Pose) -> bool:
    view = View.around(camera_from_object.apply(mug.hull), 64, 1.0)
    drawing = draw(mug, view.view_from_camera @ camera_from_object, view.intrinsics)
    at_end = drawing.spread(mug.vertices)[drawing.mask][:, 0] > mug.size[0] / 2 - _HANDLE
    return bool(at_end.sum() < _MIN_HANDLE_SHOWN * len(at_end))


def _weighted(matches: Matches, factor: float) -> Matches:
    points, pixels, whitening, weights = matches.finite()
    return Matches(points, pixels, whitening, weights * factor)


def _stood_on(known: KnownObject, guess: _Guess, table: Pose) -> _Guess | None:
    """Stands a guess upright on the table, at the distance and size at which it looks the same. It
    gives None if that changes the guess too much."""
    up, pose = table.rotation @ Z, guess.pose
    foot = pose.position - up * known.size[1] * guess.stretch[1] / 2
    scale = (table.position @ up) / min(foot @ up, -1e-6)
    if (pose.rotation @ UP) @ up < np.cos(_MAX_TILT) or not 1 / _MAX_RESCALE < scale < _MAX_RESCALE:
        return None
    upright = rotation_between(pose.rotation @ UP, up) @ pose.rotation
    return replace(guess, pose=Pose(upright, pose.position * scale), stretch=guess.stretch * scale)


def _solve(known: KnownObject, guess: _Guess, seen: list[Seen], table: Pose | None) -> _Guess:
    """Improves a guess by Gauss-Newton, over its pose and the logarithms of its stretch."""
    for _ in range(_STEPS):
        parts = [_picture_rows(guess, *each) for each in seen]
        parts += [_table_rows(known, guess, table)] if table else []
        rows, misses = (np.concatenate(column) for column in zip(*parts, strict=True))
        information, pull = rows.T @ rows, rows.T @ misses
        information[:6, :6] += _RESTRAINT
        logs, prior = np.log(guess.stretch), np.linalg.inv(_SIZES)
        prior /= 1 + logs @ prior @ logs / _ODD_SIZE**2
        information[6:, 6:] += prior
        pull[6:] -= prior @ logs
        covariance = np.linalg.inv(information)
        step = covariance @ pull
        stretch = np.clip(guess.stretch * np.exp(step[6:]), 0.5, 2)
        if not (pose := guess.pose.nudged(step[:6])).position[2] > known.radius:
            break  # Nothing fits, and it has wandered into the camera.
        guess = _Guess(pose, stretch, covariance[:6, :6])
    return guess


def _picture_rows(guess: _Guess, matches: Matches, view: View) -> tuple[Array, Array]:
    """Gives the matches' Jacobian and misses, in standard deviations and under Cauchy's loss."""
    turn = view.view_from_camera
    rows = stretched_rows(turn @ guess.pose, guess.stretch, matches, view.intrinsics, 2.5)
    rows[:, :3], rows[:, 3:6] = rows[:, :3] @ turn.rotation, rows[:, 3:6] @ turn.rotation
    return rows[:, :9], rows[:, 9]


def _table_rows(known: KnownObject, guess: _Guess, table: Pose) -> tuple[Array, Array]:
    up, half = table.rotation @ Z, known.size[1] * guess.stretch[1] / 2
    rows = np.zeros((3, 9))
    rows[:2, 3:6] = table.rotation.T[:2] / _TILT_ERROR
    rows[2, :3], rows[2, 7] = up / _HEIGHT_ERROR, -half / _HEIGHT_ERROR
    lean = rows[:2, 3:6] @ np.cross(guess.pose.rotation @ UP, up)
    return rows, np.append(
        lean, (half - (guess.pose.position - table.position) @ up) / _HEIGHT_ERROR
    )
