"""Parses quantities as people type them."""

import math
import re

from grasp_app.errors import InputError

METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254}
_NUMBER = r"(\d{1,9}(?:\.\d{0,20})?|\.\d{1,20})"  # Bounded, so that none overflows or underflows.
_LENGTH_UNIT = f"({'|'.join(METRES)})"


def parse_length(text: str) -> float:
    """Parses a length such as `25mm` to metres. A bare number is refused: it could be m or mm."""
    match = re.fullmatch(rf"\s*{_NUMBER}\s*{_LENGTH_UNIT}\s*", text.lower())
    if not match or float(match[1]) == 0:
        raise InputError(
            f"'{text}' is not a length. Write it with its unit, such as 25mm or 0.025m."
        )
    return float(match[1]) * METRES[match[2]]


def parse_size(text: str) -> tuple[float, float, float]:
    """Parses a size such as `60x160x210mm` to metres. Each side may carry its own unit."""
    sides = re.split(r"[x×*]", text.lower())  # noqa: RUF001
    unit = re.search(rf"{_LENGTH_UNIT}\s*$", sides[-1])
    if len(sides) != 3 or not unit:
        raise InputError(f"'{text}' is not a size. Write three sides and a unit: 60x160x210mm.")
    x, y, z = (parse_length(s if re.search("[a-z]", s) else s + unit[0]) for s in sides)
    return x, y, z


def parse_mass(text: str) -> float:
    """Parses a mass such as `400g` to kilograms."""
    match = re.fullmatch(rf"\s*{_NUMBER}\s*(g|kg)\s*", text.lower())
    if not match or float(match[1]) == 0:
        raise InputError(f"'{text}' is not a mass. Write it with its unit, such as 400g or 0.4kg.")
    return float(match[1]) / (1000 if match[2] == "g" else 1)


def parse_counts(text: str, example: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,5})\s*[x×*]\s*(\d{1,5})\s*", text.lower())  # noqa: RUF001
    if not match:
        raise InputError(f"'{text}' is not two counts. Write such as {example}.")
    return int(match[1]), int(match[2])


def parse_numbers(text: str, counts: tuple[int, ...], form: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in counts or not all(map(math.isfinite, numbers)):
        raise InputError(f"'{text}' is not of the form {form}, in metres and with decimal points.")
    return numbers
