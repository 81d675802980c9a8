"""Invents the other things of a desk, many of which look a little like a mug, mouse or stapler.

Each has z up, and lengths in metres.
"""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from grasp_app.geometry import Array, Pose, X, Z
from grasp_app.objects.kind_shapes import Design, cup
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.parts import Finish, Part, assembled, pebble, revolved, tube

Random = np.random.Generator
BODY, TRIM, DARK, METAL = Finish


def oddment(rng: Random) -> Mesh:
    mesh = assembled(_MAKERS[rng.integers(len(_MAKERS))](rng))
    return mesh.moved(Pose.at(-mesh.centre))


def hand(rng: Random) -> Mesh:
    """Makes a hand with its palm at the origin, and its fingers more or less curled."""
    arm = np.linspace(-0.03 * X, -0.25 * X + rng.normal(0, 0.03, 3), 4)
    parts = [(pebble((0.11, 0.088, 0.032), 0.6, 0.7), BODY), (tube(arm, 0.024, 1.3), BODY)]
    curl, steps = rng.uniform(0, 2.2), np.linspace(0, 1, 9)
    roots = [(0.04, y, 3 * y) for y in (-0.03, -0.01, 0.01, 0.03)] + [(-0.02, 0.035, 0.9)]
    for x, y, spread in roots:
        bend = steps * (curl + rng.normal(0, 0.3))
        spine = np.cumsum(np.c_[np.cos(bend), 0 * bend, -np.sin(bend)], axis=0)
        finger = tube(spine * rng.uniform(0.008, 0.011), np.r_[0.0105 - 0.002 * steps[:-1], 0.001])
        parts.append((Pose.at((x - 0.01, y, 0), Z * spread).apply(finger), BODY))
    return assembled(parts)


def cable(rng: Random, start: Array, finish: Finish) -> Mesh:
    """Makes a cable that leaves a point towards -x, and winds about on the plane z = 0."""
    heading = np.pi + np.r_[0, rng.normal(0, 0.7, 9).cumsum()]
    knots = np.cumsum(np.c_[np.cos(heading), np.sin(heading)] * rng.uniform(0.02, 0.04), axis=0)
    flat = CubicSpline(range(11), np.vstack([(0, 0), knots]))(np.linspace(0, 10, 50))
    spine = np.c_[flat + start[:2], np.maximum(start[2] - 0.001 * np.arange(50), 0.002)]
    return assembled([(tube(spine, rng.uniform(0.0014, 0.0024), across=Z), finish)])


def _any_finish(rng: Random) -> Finish:
    return list(Finish)[rng.integers(len(Finish))]


def _cup(rng: Random) -> list[Part]:
    """Makes a mug without its handle, which may taper as a paper cup does."""
    parts, taper = cup(Design(rng)), rng.choice([0, rng.uniform(0.15, 0.35)])
    top = max(grid[..., 2].max() for grid, _ in parts)
    return [(g * (1 - taper * (1 - g[..., 2:] / top) * (1 - Z)), finish) for g, finish in parts]


def _jug(rng: Random) -> list[Part]:
    """Makes a jug, which differs from a tall mug by the spout opposite its handle."""
    share, (radius, height) = np.linspace(0, 1, 12), rng.uniform((0.05, 0.15), (0.07, 0.23))
    radii = radius * (
        1 - rng.uniform(-0.15, 0.3) * (1 - share) + rng.uniform(0, 0.15) * np.sin(np.pi * share)
    )
    outside = revolved(np.r_[0, radii], np.r_[0, share * height])
    inside = revolved(np.r_[radius, radii[::-1] - 0.002, 0], np.r_[1, share[::-1], 0.01] * height)
    reach, length = rng.uniform((0.25, 0.12), (0.5, 0.4))
    for wall in (outside, inside):
        x, y, z = wall.transpose(2, 0, 1)
        lip = np.exp(-((y / radius / 0.35) ** 2)) * np.clip((z / height - 1) / length + 1, 0, 1)
        x -= radius * reach * lip * (x < 0)
    turn = np.linspace(-np.pi / 2, np.pi / 2, 17)
    level = np.interp(np.sin(turn), (-1, 1), rng.uniform((0.15, 0.8), (0.45, 0.95)))
    out = np.interp(level, share, radii) + rng.uniform(0.03, 0.055) * np.cos(turn) ** rng.uniform(
        0.25, 0.8
    )
    parts = [
        outside,
        inside,
        tube(np.c_[out - 0.002, 0 * turn, level * height], rng.uniform(0.004, 0.009), 1.6),
    ]
    if rng.random() < 0.5:  # A lid, with a grip.
        parts.append(
            revolved(radius * np.array([1, 1, 0.9, 0]), height + np.array([0, 0.006, 0.01, 0.012]))
        )
        parts.append(pebble((rng.uniform(0.02, 0.08), 0.018, 0.02), 0.6, 0.6, Z * (height + 0.012)))
    return [(grid, BODY) for grid in parts]


def _dish(rng: Random) -> list[Part]:
    radius, depth, share = rng.uniform(0.05, 0.11), rng.uniform(0.012, 0.065), np.linspace(0, 1, 10)
    radii, heights = radius * share, depth * share ** rng.uniform(2, 5)
    inside = revolved(np.r_[radius, 0.96 * radii[::-1]], np.r_[depth, heights[::-1] + 0.003])
    return [(revolved(radii, heights), BODY), (inside, Finish(rng.choice([0, TRIM.value])))]


def _bottle(rng: Random) -> list[Part]:
    share, (radius, height) = np.linspace(0, 1, 12), rng.uniform((0.02, 0.06), (0.045, 0.22))
    widths = *rng.uniform(0.75, 1, 3), *[rng.uniform(0.25, 1)] * 2
    radii = radius * np.interp(share, (0, 0.3, 0.6, 0.85, 1), widths)
    cap = revolved(radii[-1] * np.array([1.1, 1.1, 1, 0]), height + np.array([-0.015, 0, 0, 0]))
    return [(revolved(np.r_[0, radii], np.r_[0, share * height]), BODY), (cap, _any_finish(rng))]


def _block(rng: Random) -> list[Part]:
    size = rng.uniform((0.03, 0.025, 0.02), (0.14, 0.08, 0.1))
    return [(pebble(size, 0.06, 0.06), BODY)]


def _drum(rng: Random) -> list[Part]:
    radius, height = rng.uniform((0.015, 0.025), (0.05, 0.15))
    profiles = ([0, radius], [0, 0]), ([radius] * 2, [0, height]), ([radius, 0], [height] * 2)
    return [(revolved(*profile), BODY) for profile in profiles]


def _fruit(rng: Random) -> list[Part]:
    width = rng.uniform(0.045, 0.08)
    body = pebble((width * rng.uniform(0.9, 1.4), width, width), rng.uniform(0.85, 1.3), 1)
    body[..., 1:] *= 1 + rng.uniform(4, 16) * (rng.random() < 0.5) * body[..., :1]  # A pear.
    return [(body, BODY), (pebble((0.02, 0.004, 0.004), 1, 1, body[0, 0]), DARK)]


def _banana(rng: Random) -> list[Part]:
    share, bend = np.linspace(-1, 1, 15), rng.uniform(0.3, 1)
    spine = np.c_[np.sin(share * bend), np.cos(share * bend), 0 * share] * 0.09 / bend
    return [(tube(spine, 0.002 + 0.016 * np.sqrt(1 - share**4), across=Z), BODY)]


def _pen(rng: Random) -> list[Part]:
    length, width, cap = rng.uniform((0.11, 0.008, 0.2), (0.16, 0.022, 0.4))
    end = length * (1 - cap) / 2
    return [
        (pebble((length, width, width), 0.2, 1), BODY),
        (pebble((cap * length + 0.002, 1.15 * width, 1.15 * width), 0.3, 1, end * X), TRIM),
        (pebble((0.035, 0.004, 0.003), 0.3, 0.3, (end, 0, 0.7 * width)), _any_finish(rng)),
    ]


def _gadget(rng: Random) -> list[Part]:
    """Makes a slab with keys: a remote control, a calculator or a small keyboard."""
    size, keys = rng.uniform((0.1, 0.04, 0.008), (0.25, 0.11, 0.022)), _any_finish(rng)
    counts = rng.integers((1, 1), (8, 5))
    places = (np.indices(counts.tolist()).reshape(2, -1).T + 0.5) / counts - 0.5
    key = pebble((*(0.65 * size[:2] / counts), 0.004), 0.2, 0.2, Z * size[2] / 2)[::4, ::3]
    slab = pebble(size, *rng.uniform(0.1, 0.4, 2))
    return [(slab, BODY), *((key + np.r_[0.85 * at * size[:2], 0], keys) for at in places)]


def _tool(rng: Random) -> list[Part]:
    """Makes two crossed levers: scissors, pliers or a clamp."""
    length, thick, angle = rng.uniform((0.06, 0.004, 0.08), (0.11, 0.02, 0.5))
    around = np.linspace(0, 2 * np.pi, 15)
    loop = np.c_[0.02 * np.cos(around) - 0.6 * length, 0.013 * np.sin(around), 0 * around]
    lever = [(pebble((1.5 * length, 0.012, thick), 0.8, 0.4), _any_finish(rng))]
    grip = pebble((length, 0.018, thick + 0.006), 0.5, 0.7, -0.6 * length * X)
    lever.append((tube(loop, 0.004, across=Z) if thick < 0.011 else grip, BODY))
    turns = (Pose.at((0, 0, 0), Z * side * angle) for side in (-1, 1))
    return [(turn.apply(grid), finish) for turn in turns for grid, finish in lever]


def _utensil(rng: Random) -> list[Part]:
    """Makes a head on a handle: a spoon, a brush or a hammer."""
    length, head = rng.uniform(0.1, 0.18), rng.uniform((0.025, 0.02, 0.004), (0.06, 0.07, 0.03))
    handle = pebble((length, *rng.uniform(0.005, 0.018, 2)), 0.4, 0.7)
    return [
        (handle, BODY),
        (pebble(head, *rng.uniform(0.3, 1, 2)) + X * length / 2, _any_finish(rng)),
    ]


def _toy(rng: Random) -> list[Part]:
    def lump() -> Part:
        grid = pebble(rng.uniform(0.015, 0.08, 3), *rng.uniform(0.2, 1.1, 2))
        return Pose.at(rng.normal(0, 0.02, 3), rng.normal(0, 1, 3)).apply(grid), _any_finish(rng)

    return [lump() for _ in range(rng.integers(3, 7))]


def _tangle(rng: Random) -> list[Part]:
    spine = CubicSpline(range(12), rng.normal(0, (0.04, 0.04, 0.002), (12, 3)))
    return [(tube(spine(np.linspace(0, 11, 110)), 0.002, across=Z), DARK)]


_MAKERS: list[Callable[[Random], list[Part]]] = [
    *[_cup, _jug, _fruit] * 3, *[_pen, _utensil, _block, _drum] * 2,
    _dish, _bottle, _banana, _gadget, _tool, _toy, _tangle,
]  # fmt: skip
