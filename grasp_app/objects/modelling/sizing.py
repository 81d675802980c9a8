"""Converts the numbers in a mesh file to metres."""

from collections.abc import Callable

import numpy as np

from grasp_app.errors import InputError, unknown_name
from grasp_app.files.units import METRES
from grasp_app.geometry import Array

# The range of an object's longest side. Outside it, the unit is more likely wrong.
SHORTEST = 0.03  # m. A smaller thing is hard to see.
LONGEST = 0.5  # m. A larger thing is hard to lift.
_MAX_STRETCH = 1.15  # The factor by which a mesh and a measurement of one object may differ.


def metres_per_unit(
    sides: Array, measured: Array | None, unit: str | None, ask: Callable[[str], str]
) -> float:
    """Finds a file's scale from the `unit`, the `measured` size, its length, or by asking.

    `sides` are those of the object's box, in the file's units.
    """
    length = float(sides.max())
    if measured is not None and unit is None:
        scale = float(measured.max()) / length
        return next(
            (m for m in METRES.values() if abs(np.log(m / scale)) < np.log(_MAX_STRETCH)), scale
        )
    likely = [name for name, metres in METRES.items() if SHORTEST <= length * metres <= LONGEST]
    # Only m and mm are guessed: inches pass for cm, and a length under 3 often has no unit.
    if unit is None and likely in (["m"], ["mm"]):
        unit = likely[0]
    if unit is None and likely:
        unit = ask(f"The mesh is {length:.4g} long. In which unit: {' or '.join(likely)}?").strip()
    if not unit:
        raise InputError(
            f"The mesh is {length:.4g} long, which does not tell its units. Give --size as "
            "measured, or --units."
        )
    if unit.lower() not in METRES:
        raise InputError(unknown_name("unit", unit, METRES))
    return METRES[unit.lower()]


def true_size(sides: Array, measured: Array | None) -> Array:
    """Gives the object's size in metres: any `measured` sides, put in the order of `sides`."""
    size = sides if measured is None else np.sort(measured)[np.argsort(np.argsort(sides))]
    if not SHORTEST <= size.max() <= LONGEST:
        raise InputError(
            f"It would be {size.max() * 1000:.4g} mm long, and the limits are "
            f"{SHORTEST * 1000:.0f} and {LONGEST * 1000:.0f}. Check --units and --size."
        )
    if np.abs(np.log(size / sides)).max() > np.log(_MAX_STRETCH):
        raise InputError(
            f"The mesh measures {in_millimetres(sides)}, too unlike {in_millimetres(size)}. Check "
            "--size, and that the mesh holds nothing but the object."
        )
    return np.asarray(size)


def in_millimetres(size: Array) -> str:
    return "x".join(f"{side * 1000:.0f}" for side in size) + "mm"
