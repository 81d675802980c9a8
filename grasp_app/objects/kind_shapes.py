"""The shapes of mugs, mice and staplers: the usual one of each, and any number of others.

They have z up and x along their length. A mug's handle, a mouse's hump and a stapler's mouth are
towards +x. Lengths are in metres.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from grasp_app.geometry import Pose, X, Z
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.parts import Finish, Part, assembled, pebble, revolved, tube

BODY, TRIM, DARK, METAL = Finish


@dataclass(frozen=True)
class Design:
    """Makes a shape's choices at random or, with no generator, takes the usual of each."""

    rng: np.random.Generator | None = None

    def number(self, least: float, usual: float, most: float) -> float:
        return self.rng.triangular(least, usual, most) if self.rng else usual

    def has(self, chance: float) -> bool:
        return (self.rng.random() if self.rng else 0.5) < chance

    def finish(self, trim_chance: float) -> Finish:
        return TRIM if self.has(trim_chance) else BODY


def shape(kind: str, design: Design) -> Mesh:
    """Makes one of a kind, about the centre of its box."""
    mesh = _MAKERS[kind](design)
    return mesh.moved(Pose.at(-mesh.centre))


@cache
def usual_shape(kind: str) -> Mesh:
    return shape(kind, Design())


def cup(design: Design) -> list[Part]:
    """Makes a mug's body: its outer wall, its inner wall, its floor, and the rest."""
    number, share = design.number, np.linspace(0, 1, 12)
    radius, wall = number(0.034, 0.041, 0.048), number(0.002, 0.004, 0.007)
    is_tall = design.has(0.25)
    is_bowl = not is_tall and design.has(0.1)
    height = 2 * radius * (number(1.4, 1.8, 2.9) if is_tall else number(0.85, 1.28, 1.45))
    foot = number(0.7, 1, 1.08) if design.has(0.7) else number(0.65, 0.8, 1)
    if is_bowl:
        radius, height, foot = 1.25 * radius, 0.8 * height, 0.6 * foot
    belly = number(-0.12, 0, 0.14) * design.has(0.4) * np.sin(np.pi * share)
    radii = radius * (1 + (foot - 1) * (1 - share) ** (number(1, 1.5, 4) + is_bowl) + belly)
    radii += number(0, 0.002, 0.005) * design.has(0.2) * share**8  # A flared lip.
    radii += number(0, 0.0005, 0.001) * design.has(0.15) * (-1) ** np.arange(12)  # Ribs.
    floor = number(0.3, 0.7, 0.9) * height if design.has(0.12) else 0.008  # A drink hides it.
    levels, inside = floor + share * (height - floor), design.finish(0.6)
    inner = np.interp(levels, share * height, radii) - wall
    parts = [
        (revolved(radii, 0.002 + share * (height - 0.003)), BODY),
        (revolved(inner[::-1], levels[::-1] - 0.001), inside),
        (revolved([inner[0], 0], [floor - 0.001] * 2), DARK if floor > 0.01 else inside),
        (revolved([0, radii[0] - 0.002, radii[0]], [0, 0, 0.002]), BODY),
        (
            revolved(
                radii[-1] - wall * np.array([0, 0.3, 0.7, 1]),
                height - np.array([0.001, 0, 0, 0.001]),
            ),
            inside,
        ),
    ]
    if design.has(0.6 if is_tall else 0.04):  # A lid, on a band.
        edge, dish = radii[-1] + number(0, 0.001, 0.003), number(-0.001, 0.002, 0.008)
        band = revolved([radii[-1] + 0.0005] * 2, [height - number(0.003, 0.01, 0.02), height])
        lid = revolved(
            edge * np.array([0.9, 1, 1, 0.9, 0.85, 0]),
            height + np.array([0, 0, 0.004, 0.005, dish, dish]),
        )
        parts += [(band, METAL if design.has(0.4) else TRIM), (lid, design.finish(0.5))]
        if design.has(0.5):  # Its catch or its slider, which is often over the handle.
            size = number(0.012, 0.02, 0.04), number(0.012, 0.018, 0.03), number(0.004, 0.01, 0.02)
            place = edge * number(-1, 1, 1.1), 0, height + 0.003
            parts.append((pebble(size, 0.5, 0.5, place), design.finish(0.5)))
    if design.has(0.15):  # A sleeve, or a band of another glaze.
        first = round(number(0, 4, 9))
        band = parts[0][0][first : first + round(number(2, 3, 6))] * (1.015, 1.015, 1)
        parts.append((band, METAL if design.has(0.2) else TRIM))
    return parts


def _mug(design: Design) -> Mesh:
    number, body = design.number, cup(design)
    outer, inner, floor = (grid for grid, _ in body[:3])
    radii, _, heights = outer[:, 0].T
    turn = np.linspace(-np.pi / 2, np.pi / 2, 21)
    low, high = heights[-1] * number(0.08, 0.22, 0.45), heights[-1] * number(0.72, 0.82, 0.98)
    level = (low + high + (high - low) * np.sin(turn)) / 2
    reach = number(0.016, 0.031, 0.038) * (number(0.5, 0.7, 1) if design.has(0.15) else 1)
    reaches = reach * (1 + number(0, 0.1, 0.4) * np.sin(turn))
    out = np.interp(level, heights, radii) - 0.002 + reaches * np.cos(turn) ** number(0.25, 0.65, 1)
    spine = np.column_stack([out, 0 * turn, level])
    handle = tube(spine, number(0.0025, 0.004, 0.007), number(1, 1.6, 2.6))
    # Convex pieces that leave it hollow, so that a finger can go inside or through the handle.
    pieces = [np.vstack([outer[::11, k : k + 3], inner[::11, k : k + 3]]) for k in range(0, 40, 2)]
    pieces += [handle[k : k + 5] for k in range(0, 20, 4)]
    pieces += [np.vstack([floor[0], body[3][0][1]])]
    mesh = assembled([*body, (handle, design.finish(0.25))])
    return replace(mesh, pieces=tuple(piece.reshape(-1, 3) for piece in pieces))


def _mouse(design: Design) -> Mesh:
    number, length = design.number, design.number(0.09, 0.117, 0.13)
    width, height = length * number(0.48, 0.54, 0.68), length * number(0.2, 0.33, 0.43)
    hump, nose = number(0.05, 0.25, 0.45), number(0.25, 0.45, 0.7)
    sides, sole = number(0.5, 0.75, 1), number(0.1, 0.25, 0.4)
    front, back = (
        pebble((2, 2, 2), ends, sides) for ends in (number(0.3, 0.6, 0.95), number(0.65, 0.85, 1))
    )
    x, y, z = np.vstack([front[:10], back[10:]]).transpose(2, 0, 1)
    z = np.where(z > 0, sole + (1 - sole) * z, sole * np.maximum(1 + 2.5 * z, 0))
    z *= 1 - nose * ((x - hump) / (1 + hump)) ** 2
    y *= 1 + number(-0.14, 0.04, 0.18) * x - number(0, 0.03, 0.2) * np.exp(-6 * (x + 0.1) ** 2)
    y += number(-0.15, 0, 0.15) * design.has(0.3) * np.sin(2.5 * x)  # Curved to fit one hand.
    shell = np.stack([x * length / 2, y * width / 2, z * height], axis=-1)
    # The row at which the buttons end, and the columns at which the sides and the top begin.
    split, side = round(number(7.6, 9, 11.4)), round(number(4.6, 6, 8.4))
    top, flank = side + design.has(0.35), design.finish(0.55)
    parts = [
        (shell[: split + 1, top : 25 - top], METAL if design.has(0.08) else design.finish(0.3)),
        (shell[split:, top : 25 - top], BODY),
        (shell[:, : side + 1], flank),
        (shell[:, 24 - side :], flank),
    ]
    if top > side:
        stripe = METAL if design.has(0.5) else TRIM
        parts += [(shell[:, side : top + 1], stripe), (shell[:, 24 - top : 25 - side], stripe)]
    if design.has(0.8):
        parts.append((tube(shell[1 : split + 1, 12], number(0.0003, 0.0005, 0.001)), DARK))
    if design.has(0.55):
        parts.append((tube(shell[split, 7:18], 0.0005, across=X), DARK))
    wheel = shell[round(number(5.4, 6, 7.4)), 12]
    if design.has(0.92):
        finish = DARK if design.has(0.55) else TRIM
        parts.append((pebble((0.024, 0.008, 0.02), 1, 0.5, wheel - 0.007 * Z), finish))
    if design.has(0.3):  # A surround to the wheel.
        size = number(0.03, 0.04, 0.06), number(0.012, 0.016, 0.022), 0.005
        patch = Pose.at(wheel - 0.001 * Z, (0, -0.25, 0)).apply(pebble(size, 1, 1))
        parts.append((patch, METAL if design.has(0.5) else TRIM))
    if design.has(0.25):  # Buttons for the thumb.
        parts.append((pebble((0.03, 0.006, 0.006), 0.6, 1, shell[9, side]), design.finish(0.8)))
    if design.has(0.3):  # A badge.
        badge = shell[round(number(9, 12, 14)), 12]
        parts.append((pebble((0.012, 0.018, 0.002), 1, 1, badge), design.finish(1)))
    return assembled(parts)


def _stapler(design: Design) -> Mesh:
    number, length = design.number, design.number(0.095, 0.123, 0.18)
    is_plump = design.has(0.4)  # Moulded in plastic, where the others are pressed from steel.
    is_mini = design.has(0.18)  # About half as long, and nearly as high.
    length = number(0.055, 0.07, 0.095) if is_mini else length
    width = number(0.025, 0.03, 0.042) * (0.85 if is_mini else 1)
    base = number(0.009, 0.015, 0.022) if is_plump else number(0.004, 0.007, 0.013)
    arm = number(0.014, 0.02, 0.027) if is_plump else number(0.009, 0.013, 0.022)
    ends, sides = (number(0.35, 0.55, 0.85) if is_plump else number(0.1, 0.25, 0.5) for _ in "es")
    pivot, gape = base + number(0.004, 0.014, 0.022), number(0.02, 0.08, 0.2) + 0.05 * is_plump
    gape += number(0, 0.1, 0.2) * design.has(0.15)
    hinge = Pose.at((-0.47 * length, 0, pivot), (0, -gape, 0))
    reach, slim = length * number(0.85, 0.94, 1), width * number(0.68, 0.85, 1)
    slim = max(slim, 0.92 * width * is_plump)
    cover = pebble((reach, slim, arm), ends, sides, (reach / 2 - 0.003, 0, 0.003))
    along = cover[..., 0] / reach
    cover[..., 1] *= 1 + number(-0.25, 0, 0.25) * (along - 0.5)
    cover[..., 2] += number(0, 0.002, 0.009) * np.sin(np.pi * along) * (cover[..., 2] > -0.002)
    sole = pebble((length, width, base), ends, 0.7 * sides, (0, 0, base / 2))
    sole[..., 2] = np.maximum(sole[..., 2] * 1.15 - 0.15 * base, 0)
    rail = pebble((0.9 * reach, 0.55 * slim, 0.012), 0.1, 0.1, (0.49 * reach, 0, 0.002 - arm / 2))
    rail = Pose.at((0, 0, 0), (0, number(0, 0.01, 0.3 * gape + 0.01), 0)).apply(rail)
    cheek = number(0.15, 0.27, 0.45) * length
    block = (
        (cheek, 0.95 * slim, pivot + 0.003),
        ends,
        sides / 2,
        (cheek / 2 - 0.49 * length, 0, pivot / 2 + 0.003),
    )
    parts = [
        (sole, design.finish(0.25)),
        (hinge.apply(cover), METAL if design.has(0.08) else BODY),
        (hinge.apply(rail), METAL if design.has(0.7) else DARK),
        (pebble(*block), design.finish(0.25)),
        (pebble((0.022, 0.55 * width, 0.003), 0.3, 0.3, (0.34 * length, 0, 0.95 * base)), METAL),
    ]
    if design.has(0.35):  # A label or a rubber pad.
        first = round(number(7, 10, 13))
        pad = cover[first : first + round(number(2, 3, 6)), 11:14] + 0.0004 * Z
        parts.append((hinge.apply(pad), TRIM))
    if design.has(0.3):  # A cap on the nose, which drives the staple.
        cap = number(0.012, 0.02, 0.035), slim * number(0.7, 1, 1.08), arm * number(1, 1.3, 1.7)
        nose = pebble(cap, 0.4, sides, (reach - cap[0] / 2, 0, 0.002))
        parts.append((hinge.apply(nose), METAL if design.has(0.5) else design.finish(0.4)))
    if design.has(0.4):  # The hinge's pin.
        parts.append(
            (pebble((0.006, slim + 0.003, 0.006), 1, 0.5, (-0.4 * length, 0, pivot)), METAL)
        )
    if design.has(0.1):  # Chrome all over.
        parts = [(grid, METAL if finish is BODY else finish) for grid, finish in parts]
    return assembled(parts)


_MAKERS: dict[str, Callable[[Design], Mesh]] = {"mug": _mug, "mouse": _mouse, "stapler": _stapler}
