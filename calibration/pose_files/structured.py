"""Reads poses from YAML, JSON, printed ROS messages and NumPy arrays."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from calibration.pose_files.rows import UNITS, Row, named_row, picture_name, words_of
from grasp_app.errors import InputError
from grasp_app.files.documents import parse_yaml

_NUMBER_KEYS = ("matrix", "pose", "data")  # ViSP keeps a pose's numbers under `data`.
_ANGLE_WORDS = {"rotation", "orientation", "rotvec", "rvec", "rpy", "euler", "angles"}
_POSITION_WORDS = {"position", "translation", "pos", "t", "tvec", "xyz"}
_QUATERNION_WORDS = {"quaternion", "quat", "q", "orientation", "rotation"}


def document_rows(text: str, file: Path) -> list[Row]:
    """Reads one pose, a list of them or a mapping from pictures' names, from each document."""
    entries = [entry for document in parse_yaml(text, file) for entry in _entries(document)]
    return [_row(entry, name, f"{file} pose {n}") for n, (name, entry) in enumerate(entries, 1)]


def array_rows(content: bytes, file: Path) -> list[Row]:
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # A damaged header gives any of the errors of Python's own parser.
        raise InputError(f"{file} is not a NumPy array of numbers: {error}") from error
    if array.dtype.kind not in "fiu" or not array.size:
        raise InputError(f"{file} holds {array.size} values of type {array.dtype}, not poses.")
    return [
        Row(f"{file} pose {number}", np.ravel(values).astype(float).tolist())
        for number, values in enumerate(np.atleast_1d(array.squeeze()), 1)
    ]


def _entries(document: Any) -> list[tuple[str | None, Any]]:
    """Gives each pose of a document, after its picture's name if the document maps those."""
    document = document.get("poses", document) if isinstance(document, dict) else document
    if isinstance(document, list):
        return [(None, entry) for entry in document]
    if not isinstance(document, dict) or any(_is_pose_field(str(key)) for key in document):
        return [(None, document)]
    return [(str(name), entry) for name, entry in document.items()]


def _is_pose_field(key: str) -> bool:
    """Tells a key such as `position_mm` from a picture's name, such as `pose_1.png`."""
    fields = {*_NUMBER_KEYS, *_POSITION_WORDS, "x", "transform", "transforms"}
    return not any(map(str.isdigit, key)) and bool(fields.intersection(words_of(key)[:1]))


def _row(entry: Any, name: str | None, where: str) -> Row:
    if isinstance(entry, dict):
        name = picture_name((str(key), value) for key, value in entry.items()) or name
        listed = [entry[key] for key in _NUMBER_KEYS if isinstance(entry.get(key), list)]
        if not listed:
            return replace(named_row(list(_fields("", entry, where)), where), name=name)
        entry = listed[0]
    try:
        return Row(where, np.array(entry, float).ravel().tolist(), name)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where} is not a pose: {error}.") from error


def _fields(path: str, value: Any, where: str) -> Iterator[tuple[str, object]]:
    """Yields each value inside nested fields, under its whole path."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(f"{path}.{key}" if path else str(key), inner, where)
    elif not isinstance(value, list):
        yield path, value
    elif any(isinstance(inner, dict) for inner in value):
        for inner in value:
            yield from _fields(path, inner, where)
    else:
        yield from _listed_fields(path.rpartition(".")[2], value, where)


def _listed_fields(key: str, values: list[Any], where: str) -> list[tuple[str, object]]:
    """Gives each number of a list a heading, as for `position_mm: [1, 2, 3]`."""
    words = words_of(key)
    if len(values) == 3 and _ANGLE_WORDS.intersection(words):
        headings = [f"r{axis}" for axis in "xyz"]
    elif len(values) == 3 and _POSITION_WORDS.intersection(words):
        headings = list("xyz")
    elif len(values) == 4 and _QUATERNION_WORDS.intersection(words):
        if words[-1] not in ("xyzw", "wxyz"):
            raise InputError(
                f"{where}: call `{key}` quaternion_xyzw or quaternion_wxyz, to give its order."
            )
        headings = [f"q{part}" for part in words[-1]]
    else:
        return []
    unit = words[-1] if words[-1] in UNITS else ""
    return [(f"{heading} {unit}", value) for heading, value in zip(headings, values, strict=True)]
