"""Reads the YAML and JSON files that people write, and says exactly what is wrong with them."""

import json
import reprlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import numpy as np
import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from grasp_app.errors import InputError, unknown_name
from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Pose

MAX_BYTES = 1_000_000  # No file that a person writes is larger, so a wrong one is refused early.
_MAX_DEPTH = 32  # Levels of lists and mappings. Real files have under ten.
_MAX_REPEATED = 100_000  # Characters that aliases may add: ample for sharing a few settings.

Positive = Annotated[float, pydantic.Field(gt=0)]
NonNegative = Annotated[float, pydantic.Field(ge=0)]
Vector = tuple[float, float, float]
Size = tuple[Positive, Positive, Positive]


class Section(pydantic.BaseModel):
    """A part of a file that has a fixed set of keys, and refuses any others."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: object) -> object:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown_name("key", str(key), cls.model_fields))
        return data


class PoseSection(Section):
    position: Vector
    quaternion_xyzw: tuple[float, float, float, float]

    @pydantic.model_validator(mode="after")
    def _is_rotation(self) -> Self:
        length = np.linalg.norm(self.quaternion_xyzw)
        if abs(length - 1) > 0.02:
            raise ValueError(f"quaternion_xyzw has length {length:.3f}; a rotation's is 1")
        return self

    @classmethod
    def of(cls, pose: Pose) -> Self:
        return cls.model_validate(pose.to_json())

    @property
    def pose(self) -> Pose:
        return Pose.from_quaternion(self.position, self.quaternion_xyzw)


SectionT = TypeVar("SectionT", bound=pydantic.BaseModel)


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > limit:
        raise InputError(f"{path} is over the limit of {limit / 1e6:g} MB for such a file.")
    return content


def read_yaml(path: Path) -> dict[str, Any]:
    """Reads a file that holds one YAML mapping."""
    if not (content := read_bytes(path)):
        raise InputError(f"{path} is empty.")
    data, *others = parse_yaml(content, path) or [{}]
    if others:
        raise InputError(f"{path} holds {1 + len(others)} documents between `---` lines. Keep one.")
    if not isinstance(data, dict):
        raise InputError(f"{path} must hold `key: value` lines, not a {type(data).__name__}.")
    return data


def parse_yaml(content: bytes | str, source: Path | str) -> list[Any]:
    """Gives the documents of a YAML stream, less the empty ones.

    It is YAML 1.2, in which `on` and dates are words, `1e-3` is a number and a repeated key is an
    error. `source` names the stream in messages.
    """
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        roots = list(yaml.compose_all(content))
        _refuse_excess(roots, 2 * len(content) + _MAX_REPEATED, source)
        documents = [yaml.constructor.construct_document(root) for root in roots]
    except InputError:
        raise
    except RecursionError as error:
        raise _too_deep(source) from error
    except Exception as error:  # A bad tag, key or directive gives any of Python's own errors.
        problem = str(error).replace('"<byte string>", ', "")
        raise InputError(f"{source} is not valid YAML: {problem}") from error
    return [document for document in documents if document is not None]


class _Constructor(SafeConstructor):
    """Leaves dates as text, so that `2026-13-45` is a name like any other."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _refuse_excess(roots: list[Node], allowance: int, source: Path | str) -> None:
    """Measures documents as if their aliases were written out, which can take gigabytes."""
    waiting = [(root, 0) for root in roots]
    while waiting:
        node, depth = waiting.pop()
        if (allowance := allowance - len(node.value)) < 0:
            raise InputError(
                f"{source} repeats too much through aliases (`*name`). Write the values out."
            )
        if depth > _MAX_DEPTH:
            raise _too_deep(source)
        if isinstance(node, MappingNode | SequenceNode):
            inner = chain(*node.value) if isinstance(node, MappingNode) else node.value
            waiting += [(each, depth + 1) for each in inner]


def _too_deep(source: Path | str) -> InputError:
    return InputError(f"{source} is nested more than {_MAX_DEPTH} levels deep.")


def read_json(path: Path, limit: int = MAX_BYTES) -> Any:
    try:
        return json.loads(read_bytes(path, limit))
    except RecursionError as error:
        raise _too_deep(path) from error
    except ValueError as error:
        raise InputError(f"{path} is cut off, or not valid JSON: {error}.") from error


def write_yaml(path: Path, data: dict[str, Any]) -> None:
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    with appearing_whole(path) as partial:
        yaml.dump(data, partial)


def write_json(path: Path, data: object) -> None:
    with appearing_whole(path) as partial:
        partial.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")


def validate(model: type[SectionT], data: object, source: Path | str) -> SectionT:
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        raise InputError(f"{source}: {' '.join(_problems(error))}") from error


def refuse_newer(version: object, supported: int, source: Path) -> None:
    if isinstance(version, int) and version > supported:
        raise InputError(
            f"{source} has format version {version}, and this release reads up to {supported}. "
            "Upgrade grasp-app."
        )


def _problems(error: pydantic.ValidationError) -> Iterator[str]:
    for problem in error.errors()[:3]:
        where = ".".join(str(part) for part in problem["loc"] if part != "[key]")
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("value_error", "missing"):
            message += f", not {reprlib.repr(problem['input']):.60}"
        yield (f"{where}: " if where else "") + message.rstrip(".") + "."
