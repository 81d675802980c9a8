"""Reads poses from a table of text, as programs and spreadsheets save it."""

import csv
import re
from itertools import zip_longest
from pathlib import Path

from calibration.pose_files.rows import UNITS, Row, label_of, named_row, pose_labels, words_of
from grasp_app.errors import InputError

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_COMMENT = re.compile(r"(^|\s)#(?![A-Z/0]+[!?]|N/A).*")  # But not a spreadsheet's #N/A or #REF!.
_UNIT_IN_BRACKETS = re.compile(rf"(?<=\w) ?[\[(]({'|'.join(UNITS)}|°|-)[\])]", re.IGNORECASE)
_BRACKETS = re.compile(r"\bp\[|[\[\]]|^\s*\(|\)\s*$")  # URScript writes p[x, y, z, rx, ry, rz].
_MAX_LINE = 10_000  # Characters. The longest real rows, of whole ROS messages, have about 2,000.


def table_rows(text: str, file: Path) -> list[Row]:
    """Reads the lines of numbers, under any titles, headings and row of units."""
    rows: list[Row] = []
    header: list[str] = []
    needed = 0  # The columns that a row must have.
    for number, line in enumerate(text.splitlines(), 1):
        where = f"{file} line {number}"
        if len(line) > _MAX_LINE:
            raise InputError(f"{where} is too long for one pose. Put each on a line of its own.")
        content = _COMMENT.sub("", line)
        columns = _cells(content if content.strip() else line.lstrip("# "))
        cells = [cell for cell in columns if cell]
        numbers = [float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
        is_title = len(numbers) < len(cells) and len(numbers) < max(len(cells) / 2, 3)
        if pose_labels(map(label_of, columns)):
            # Empty columns at the end may come and go, and a comment may go on in prose.
            header, needed = columns, columns.index(cells[-1]) + 1 if content.strip() else 0
        elif header and not rows and _names_units(cells):
            header = [f"{a} {b}" for a, b in zip_longest(header, _units(columns), fillvalue="")]
        elif not cells or not content.strip() or (is_title and not rows and not header):
            continue
        elif header:
            if any(columns[len(header) :]) or len(columns) < needed:
                raise InputError(f"{where} has {len(columns)} values under {len(header)} headings.")
            rows.append(named_row(list(zip_longest(header, columns, fillvalue="")), where))
        else:
            words = [cell for cell in cells if not _NUMBER.fullmatch(cell)]
            if words and (words != cells[:1] or words[0].startswith("#")):
                raise InputError(f"{where}: '{words[-1]}' is not a number.")
            rows.append(Row(where, numbers, words[0] if words else None))
    return rows


def _cells(line: str) -> list[str]:
    """Splits a line into cells. Commas are decimal if semicolons, tabs or spaces divide it."""
    line = _UNIT_IN_BRACKETS.sub(r"_\1", line.replace("\N{MINUS SIGN}", "-").replace("\xa0", " "))
    line = _BRACKETS.sub(" ", line).strip(" ")
    delimiter = next((mark for mark in ";\t|" if mark in line), None)
    if delimiter is None:
        spaced = " " in line and all(
            re.fullmatch(r"[^,]*(\d,\d[^,]*)?", word) for word in line.split()
        )
        delimiter = " " if spaced else ","
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _names_units(cells: list[str]) -> bool:
    """Tells a row of units, in which a quaternion's parts may have the unit 1."""
    return any(_units(cells)) and not any(_NUMBER.fullmatch(c) for c in cells if c != "1")


def _units(cells: list[str]) -> list[str]:
    return [UNITS.get("".join(words_of(cell)), "") for cell in cells]
