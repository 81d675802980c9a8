"""Reads a robot's poses in the forms that people save them in; see docs/calibration.md."""

import json
import re
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from natsort import natsorted
from scipy.spatial.transform import Rotation

from calibration.pose_files.rows import Order, Row
from calibration.pose_files.structured import array_rows, document_rows
from calibration.pose_files.tables import table_rows
from grasp_app.errors import InputError
from grasp_app.files.documents import read_bytes
from grasp_app.files.units import METRES
from grasp_app.geometry import Array, Pose

_AXES = ["".join(axes) for axes in product("xyz", repeat=3) if axes[0] != axes[1] != axes[2]]
ROTATIONS = ("rotvec", *_AXES, *(axes.upper() for axes in _AXES))
"""What three angles can mean, in SciPy's words.

They are a rotation vector, or Euler angles about fixed axes (small letters) or moving ones
(capitals).
"""

_DOCUMENTS = (".yaml", ".yml", ".json")
_SUFFIXES = (*_DOCUMENTS, ".txt", ".csv", ".tsv", ".dat", ".npy")
_MESSAGE = re.compile(r" *(position|translation): *")  # A line that `rostopic echo` prints.
_ROUNDING = 0.01  # How far from a rotation a quaternion or matrix of two decimals can be.
_LARGEST = 1e6  # No coordinate is larger, even in millimetres.
_MAX_RADIANS = 7  # Over a full turn. If any angle is larger, they are all degrees.


@dataclass(frozen=True, eq=False)
class PoseFile:
    readings: dict[str, list[Pose]]
    """The poses under each convention for their rotation that may apply. The pictures decide."""
    names: list[str] | None
    """The name of each pose's picture, if the file gives them."""
    misreadings: dict[str, list[Pose]]
    """The poses as they would be if an option were wrong, each under the advice to give then."""

    @property
    def poses(self) -> list[Pose]:
        """The first reading, which is the only one unless three angles were left unexplained."""
        return next(iter(self.readings.values()))


def read_poses(
    source: Path, units: str | None = None, order: Order = "xyzw", rotation: str | None = None
) -> PoseFile:
    """Reads a file of poses, or a folder with a file for each.

    `units` are the positions', and `order` is the quaternions', where the file does not name them.
    `rotation` is one of `ROTATIONS`.
    """
    if rotation not in (None, *ROTATIONS):
        raise InputError(
            f"--rotation is rotvec, or axes such as xyz (fixed) or ZYX (moving), not '{rotation}'."
        )
    rows = _folder_rows(source) if source.is_dir() else _file_rows(source)
    if not rows:
        raise InputError(f"{source} holds no poses.")
    for row in rows:
        _refuse_odd(row, rows[0])
    metres = np.array([_metres(row, units) for row in rows])[:, None]
    numbers, names = np.array([row.numbers for row in rows]), [row.name or "" for row in rows]
    count, misreadings = numbers.shape[1], {}
    if count == 6:
        readings = _angle_readings(rows, numbers[:, :3] * metres)
        if rotation:
            misreadings = {f"with --rotation {name}": poses for name, poses in readings.items()}
            readings = {rotation: readings[rotation]}
    elif rotation:
        raise InputError(f"--rotation is for poses with three angles, and {source} has none.")
    elif count == 7:
        used = rows[0].order or order
        other: Order = "wxyz" if used == "xyzw" else "xyzw"
        fix = "its labels are wrong" if rows[0].order else f"give --quaternion {other}"
        readings = {f"quaternion_{used}": _quaternion_poses(rows, metres, used)}
        misreadings[f"with the quaternion in the order {other}: {fix}"] = _quaternion_poses(
            rows, metres, other
        )
    else:
        readings = {"matrix": [_matrix_pose(*pair) for pair in zip(rows, metres, strict=True)]}
    return PoseFile(readings, names if all(names) else None, misreadings)


def _folder_rows(folder: Path) -> list[Row]:
    files = [f for f in folder.iterdir() if f.suffix.lower() in _SUFFIXES and f.name[0] != "."]
    rows = []
    for file in natsorted(files):
        if len(own := _file_rows(file)) != 1:
            raise InputError(
                f"{file} holds {len(own)} poses. Give --poses one file of them all, or a folder in "
                "which each file holds one."
            )
        rows.append(replace(own[0], name=own[0].name or file.stem))
    return rows


def _file_rows(file: Path) -> list[Row]:
    content = read_bytes(file)
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        return _joined(array_rows(content, file))
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{file} is neither UTF-8 text nor a .npy array. Save it as one."
        ) from error
    is_document = file.suffix.lower() in _DOCUMENTS or any(
        map(_MESSAGE.fullmatch, text.splitlines())
    )
    return _joined(document_rows(text, file) if is_document else table_rows(text, file))


def _joined(rows: list[Row]) -> list[Row]:
    """Joins matrices that are written row by row, and a pose that is written as a column."""
    widths = {len(row.numbers) for row in rows}
    if widths not in ({1}, {4}):
        return rows
    height = (
        len(rows) if widths == {1} else 4 if rows[3:4] and rows[3].numbers == [0, 0, 0, 1] else 3
    )
    blocks = [rows[start : start + height] for start in range(0, len(rows), height)]
    return [Row(block[0].where, [x for row in block for x in row.numbers]) for block in blocks]


def _refuse_odd(row: Row, first: Row) -> None:
    count = len(row.numbers)
    if count not in (6, 7, 12, 16):
        raise InputError(
            f"{row.where} has {count} numbers. A pose is x y z and three angles (6) or a "
            "quaternion (7), or a matrix row by row (12 or 16). Other columns need headings."
        )
    if (count, row.order) != (len(first.numbers), first.order):
        raise InputError(
            f"{row.where} has {count} numbers, in another form than the {len(first.numbers)} of "
            f"{first.where}."
        )
    if not (np.abs(row.numbers) < _LARGEST).all():
        raise InputError(f"{row.where} has a number that is not finite, or is far too large.")


def _metres(row: Row, given: str | None) -> float:
    """Gives the length of the unit of a row's position."""
    units = sorted(row.units.intersection(METRES) | ({given} if given else set()))
    if len(units) > 1:
        raise InputError(
            f"{row.where}: the positions are said to be in both {units[0]} and {units[1]}. Correct "
            f"the headings{', or leave out --units' if given else ''}."
        )
    return METRES[units[0] if units else "m"]


def _angle_readings(rows: list[Row], positions: Array) -> dict[str, list[Pose]]:
    angles, units = np.array([row.numbers[3:] for row in rows]), rows[0].units
    if "deg" in units or ("rad" not in units and np.abs(angles).max() > _MAX_RADIANS):
        angles = np.radians(angles)
    turns = {
        name: Rotation.from_rotvec(angles)
        if name == "rotvec"
        else Rotation.from_euler(name, angles)
        for name in ROTATIONS
    }
    return {name: list(map(Pose, each.as_matrix(), positions)) for name, each in turns.items()}


def _quaternion_poses(rows: list[Row], metres: Array, order: Order) -> list[Pose]:
    poses = []
    for row, unit in zip(rows, metres, strict=True):
        position, quaternion = row.numbers[:3], row.numbers[3:]
        if abs(np.linalg.norm(quaternion) - 1) > _ROUNDING:
            raise InputError(
                f"{row.where}: the last four of its seven numbers are not a unit quaternion."
            )
        poses.append(Pose.from_quaternion(position * unit, np.roll(quaternion, -(order == "wxyz"))))
    return poses


def _matrix_pose(row: Row, metres: Array) -> Pose:
    matrix = np.reshape(row.numbers, (-1, 4))
    if len(matrix) == 4 and not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-6):
        raise InputError(
            f"{row.where}: the matrix does not end 0 0 0 1. It must be written row by row."
        )
    left, sizes, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(sizes - 1).max() > _ROUNDING or np.linalg.det(matrix[:3, :3]) < 0:
        raise InputError(f"{row.where}: the matrix's upper left 3x3 is not a rotation.")
    return Pose(left @ right, matrix[:3, 3] * metres)
