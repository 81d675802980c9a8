"""Draws the room's lighting at random."""

from typing import Any

import numpy as np

from grasp_app.geometry import unit

LAMPS = (0.45, 0.3)
"""The strength of each lamp, beside an ambient light of 0.5. The first lamp casts shadows."""
_TINT = 0.04  # The standard deviation of each colour's log gain, so that no light is pure white.


def set_lights(model: Any, rng: np.random.Generator, brightness: tuple[float, float]) -> None:
    """Sets a random brightness within the given range, a tint, and the lamps' places."""
    tint = rng.uniform(*brightness) * np.exp(rng.normal(0, _TINT, 3))
    model.vis.headlight.ambient = 0.5 * tint
    for index, strength in enumerate(LAMPS):
        towards = unit(rng.normal(0, 0.45, 3) * [1, 1, 0] + [-0.35, 0, 1])
        lamp = model.light(index)
        lamp.pos, lamp.dir = np.array([0.7, 0, 0]) + 3 * towards, -towards
        lamp.diffuse, lamp.specular = strength * tint, 0.3 * tint
