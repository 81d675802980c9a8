"""The inner loops of RANSAC for a pose: solving from three points, and counting who agrees."""

import numpy as np

from grasp_app.geometry import Array
from grasp_app.jit import compiled

_STEPS = 48  # At which the first point's distance is tried. Two roots within one step are missed.


@compiled
def three_point_poses(points: Array, rays: Array, triples: Array) -> Array:
    """Gives the (N, 3, 4) poses that put each triple of points on its rays, which are x and y at
    z = 1. OpenCV solves this too, but one call for each triple costs more than all of it here.

    The first point's distance leaves each other point two places on its ray. The roots are where
    those two are the right distance apart.
    """
    poses, count = np.empty((8 * len(triples), 3, 4)), 0
    model, units, placed = np.empty((3, 3)), np.empty((3, 3)), np.empty((3, 3))
    for triple in triples:
        for k in range(3):
            x, y = rays[triple[k], 0], rays[triple[k], 1]
            length = np.sqrt(x * x + y * y + 1)
            units[k, 0], units[k, 1], units[k, 2] = x / length, y / length, 1 / length
            for c in range(3):
                model[k, c] = points[triple[k], c]
        sides = _gap(model, 0, 1), _gap(model, 0, 2), _gap(model, 1, 2)
        cosines = 1 - _gap(units, 0, 1) / 2, 1 - _gap(units, 0, 2) / 2, 1 - _gap(units, 1, 2) / 2
        furthest = np.sqrt(min(sides[0] / (1 - cosines[0] ** 2), sides[1] / (1 - cosines[1] ** 2)))
        for branch in range(4):
            after = np.nan
            for step in range(_STEPS + 1):
                # Finer steps near the end, where the branches meet and turn quickly.
                low, high = (
                    furthest * (1 - (step / _STEPS) ** 2),
                    furthest * (1 - ((step - 1) / _STEPS) ** 2),
                )
                before, after = after, _miss(low, branch, sides, cosines)[0]
                if not before * after < 0 or count == len(poses):
                    continue
                for _ in range(20):
                    middle = (low + high) / 2
                    miss, second, third = _miss(middle, branch, sides, cosines)
                    low, high = (middle, high) if miss * after > 0 else (low, middle)
                for c in range(3):
                    placed[0, c], placed[1, c] = middle * units[0, c], second * units[1, c]
                    placed[2, c] = third * units[2, c]
                count += min(second, third) > 0 and _align(model, placed, poses[count])
    return poses[:count]


@compiled
def _gap(rows: Array, a: int, b: int) -> float:
    total = 0.0
    for c in range(3):
        total += (rows[a, c] - rows[b, c]) ** 2
    return total


@compiled
def _miss(
    first: float, branch: int, sides: tuple[float, ...], cosines: tuple[float, ...]
) -> tuple[float, float, float]:
    """Gives how far the third side's square is off, and the other two points' distances."""
    reach_b = np.sqrt(max(sides[0] - first**2 * (1 - cosines[0] ** 2), 0))
    reach_c = np.sqrt(max(sides[1] - first**2 * (1 - cosines[1] ** 2), 0))
    b = first * cosines[0] + (reach_b if branch & 1 else -reach_b)
    c = first * cosines[1] + (reach_c if branch & 2 else -reach_c)
    return b * b + c * c - 2 * b * c * cosines[2] - sides[2], b, c


@compiled
def _align(model: Array, placed: Array, pose: Array) -> bool:
    """Writes the pose that takes one triangle to an equal one, and says whether there is one."""
    before, after = _axes(model), _axes(placed)
    for a in range(3):
        pose[a, 3] = placed[0, a]
        for b in range(3):
            pose[a, b] = (
                after[0][a] * before[0][b] + after[1][a] * before[1][b] + after[2][a] * before[2][b]
            )
            pose[a, 3] -= pose[a, b] * model[0, b]
    return bool(np.isfinite(pose[2, 3]))


@compiled
def _axes(corners: Array) -> tuple[tuple[float, ...], ...]:
    """Gives the unit vectors along a triangle's first side, out of its plane, and across both."""
    ax, ay, az = (
        corners[1, 0] - corners[0, 0],
        corners[1, 1] - corners[0, 1],
        corners[1, 2] - corners[0, 2],
    )
    bx, by, bz = (
        corners[2, 0] - corners[0, 0],
        corners[2, 1] - corners[0, 1],
        corners[2, 2] - corners[0, 2],
    )
    nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    a, n = np.sqrt(ax * ax + ay * ay + az * az), np.sqrt(nx * nx + ny * ny + nz * nz)
    ax, ay, az, nx, ny, nz = ax / a, ay / a, az / a, nx / n, ny / n, nz / n
    return (ax, ay, az), (nx, ny, nz), (ay * nz - az * ny, az * nx - ax * nz, ax * ny - ay * nx)


@compiled
def supports(poses: Array, points: Array, rays: Array, weights: Array, reach: float) -> Array:
    """Gives for each pose the weight of the points that it puts within `reach` of their rays. The
    nearer one comes, the more it counts."""
    totals = np.zeros(len(poses))
    for k in range(len(poses)):
        p, total = poses[k], 0.0
        for i in range(len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            near = 1 / (p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3])
            u = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) * near - rays[i, 0]
            v = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) * near - rays[i, 1]
            total += weights[i] * max(1 - (u * u + v * v) / reach**2, 0)
        totals[k] = total
    return totals
