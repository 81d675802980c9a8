"""Holds one pose as a file gives it, and works out what the names of its numbers mean."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from grasp_app.errors import InputError
from grasp_app.files.units import METRES

Order = Literal["xyzw", "wxyz"]

UNITS = {
    **{unit: unit for unit in (*METRES, "deg", "rad")},
    **{
        f"{prefix}met{end}": unit
        for prefix, unit in (("", "m"), ("centi", "cm"), ("milli", "mm"))
        for end in ("er", "ers", "re", "res")
    },
    **dict.fromkeys(("inch", "inches"), "in"),
    **dict.fromkeys(("degree", "degrees"), "deg"),
    **dict.fromkeys(("radian", "radians"), "rad"),
}
"""The short name for each spelling of a unit."""

_POSITION = ("x", "y", "z")
_QUATERNION = ("qx", "qy", "qz", "qw")
_ROTATIONS = (
    ("roll", "pitch", "yaw"),
    ("rx", "ry", "rz"),
    ("a", "b", "c"),  # KUKA's.
    ("qw", "p", "r"),  # FANUC's W, P and R.
    _QUATERNION[:3],  # Such as rot_x, with no rot_w.
)
_PICTURE_LABELS = ("image", "picture", "file", "filename", "name")


@dataclass(frozen=True)
class Row:
    where: str
    """The file and the place in it, for messages."""
    numbers: list[float]
    name: str | None = None
    """The name of the pose's picture, if the file gives it."""
    order: Order | None = None
    units: frozenset[str] = frozenset()
    """The units that the file names for these numbers."""


def words_of(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading.replace("°", " deg"))  # As in rollDeg.
    return re.findall(r"[a-z]+", spaced.lower())


def label_of(heading: str) -> str:
    """Gives one label for all of a column's spellings.

    `pose.orientation.w`, `q_w` and `qw` are one column. So are `tx`, `X [m]` and `position.x`.
    """
    words = words_of(heading)
    while len(words) > 1 and words[-1] in UNITS:
        words.pop()
    text = "".join(words)
    if match := re.fullmatch(r".*(q|quat|quaternion|orientation|rotation|rot)([xyzw])|(w)", text):
        return "q" + (match[2] or match[3])
    if match := re.fullmatch(r"(|t|p|tcp|.*(?:pos|position|translation|trans))([xyz])", text):
        return match[2]
    return words[-1] if words and words[-1] in (*_ROTATIONS[0], *_ROTATIONS[1]) else text


def pose_labels(labels: Iterable[str]) -> tuple[str, ...] | None:
    """Picks the labels of a position and a rotation, if both are there."""
    present = set(labels)
    forms = (_POSITION + rotation for rotation in (_QUATERNION, *_ROTATIONS))
    return next((form for form in forms if present.issuperset(form)), None)


def picture_name(fields: Iterable[tuple[str, object]]) -> str | None:
    named = {label_of(heading): value for heading, value in fields}
    return next((str(named[k]) for k in _PICTURE_LABELS if named.get(k) not in (None, "")), None)


def named_row(fields: Sequence[tuple[str, object]], where: str) -> Row:
    """Reads a pose from pairs of a heading and a value."""
    labels = [label_of(heading) for heading, _ in fields]
    if not (wanted := pose_labels(labels)):
        raise InputError(
            f"{where} is not a pose: it needs x, y and z, and a quaternion or three angles."
        )
    numbers, units = [], set()
    for label in wanted:
        (heading, value), *others = (
            f for f, own in zip(fields, labels, strict=True) if own == label
        )
        if others:
            raise InputError(
                f"{where} has both '{heading}' and '{others[0][0]}'. Keep only the hand's pose."
            )
        try:
            numbers.append(float(str(value).replace(",", ".")))
        except ValueError as error:
            raise InputError(f"{where}: {heading} is '{value!s:.40}', not a number.") from error
        units |= {UNITS[word] for word in words_of(heading)[1:][-1:] if word in UNITS}
    return Row(where, numbers, picture_name(fields), "xyzw", frozenset(units))
