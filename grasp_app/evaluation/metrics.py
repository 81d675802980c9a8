"""Pose errors, as the YCB-Video benchmark defines them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from grasp_app.geometry import Array, Pose

AUC_LIMIT = 0.10


def add(points: Array, truth: Pose, estimate: Pose) -> float:
    """The mean distance between each model point's two places."""
    return float(np.linalg.norm(truth.apply(points) - estimate.apply(points), axis=1).mean())


def add_s(points: Array, truth: Pose, estimate: Pose) -> float:
    """The mean distance from each true point to the nearest estimated one: blind to symmetry."""
    return float(KDTree(estimate.apply(points)).query(truth.apply(points))[0].mean())


def auc(errors: ArrayLike) -> float:
    """The exact area under accuracy against threshold, 0 to 10 cm, in percent. A miss is inf."""
    return float(100 * np.clip(1 - np.asarray(errors) / AUC_LIMIT, 0, 1).mean())
