"""Pose errors, as the YCB-Video benchmark defines them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from grasp_app.geometry import Array, Pose

AUC_LIMIT = 0.10  # m: the largest threshold of the benchmark's accuracy curve.


def add(points: Array, truth: Pose, estimate: Pose) -> float:
    """Gives ADD: the mean distance, in metres, from each model point to its estimated place."""
    return float(np.linalg.norm(truth.apply(points) - estimate.apply(points), axis=1).mean())


def add_s(points: Array, truth: Pose, estimate: Pose) -> float:
    """Gives ADD-S, which forgives symmetry: the mean distance to the nearest estimated point."""
    return float(KDTree(estimate.apply(points)).query(truth.apply(points))[0].mean())


def auc(errors: ArrayLike) -> float:
    """Gives the area under the curve of accuracy against threshold, 0 to 10 cm, in percent.

    `errors` are in metres, with infinity for a missed object.
    """
    return float(100 * np.clip(1 - np.asarray(errors) / AUC_LIMIT, 0, 1).mean())
