"""Two functions that SciPy has too. Importing it would slow every start by half a second."""

import numpy as np

from grasp_app.geometry import Array
from grasp_app.jit import compiled


def sigmoid(log_odds: Array | float) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def squared_distances(first: Array, second: Array) -> Array:
    """Gives the (N, M) squared distances between N and M points, as float32."""
    return _squared(
        np.ascontiguousarray(first, np.float32), np.ascontiguousarray(second.T, np.float32)
    )


@compiled
def _squared(first: Array, columns: Array) -> Array:
    result = np.zeros((len(first), columns.shape[1]), np.float32)
    for i in range(len(first)):
        for k in range(len(columns)):
            value = first[i, k]
            for j in range(columns.shape[1]):
                result[i, j] += (value - columns[k, j]) * (value - columns[k, j])
    return result
