"""Reads Wavefront OBJ files.

trimesh reads the shape. The materials are read here, because trimesh silently drops any that it
cannot follow.
"""

import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh.exchange.obj import load_obj

from grasp_app.files.documents import read_bytes
from grasp_app.geometry import Array
from grasp_app.objects.modelling.linked_files import (
    MAX_BYTES,
    ColoursLostError,
    find_linked,
    read_texture,
)
from grasp_app.objects.modelling.parts import Assembly, Part, Texture, as_fractions, clamp, repeat

_NO_MATERIAL = ("", "none", "(null)", "default")  # What exporters write for faces that have none.
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_MAP_OPTION = re.compile(
    rf"-(s|o|t|mm|bm|boost|texres)((?:\s+{_NUMBER}){{1,3}})\s+"
    r"|-(clamp|blendu|blendv|cc|imfchan|type|colorspace)\s+(\S+)\s+"
)


@dataclass(frozen=True)
class _Material:
    library: Path
    statements: dict[str, str]
    """The rest of each line, by its first word in lower case."""

    @property
    def colour(self) -> Array | None:
        numbers = re.findall(_NUMBER, self.statements.get("kd", "").replace(",", "."))
        return as_fractions(np.resize(np.array(numbers, float), 3)) if numbers else None

    def texture(
        self, uv: Array | None, read: Callable[[str, Path], Array], file: Path
    ) -> Texture | None:
        # A scanner's unlit export may give its picture only as the ambient or emitted colour.
        is_unlit = self.colour is None or not self.colour.any()
        words = ("map_kd", "map_ka", *["map_ke"] * is_unlit)
        if not (line := next(filter(None, map(self.statements.get, words)), None)):
            return None
        options = {}
        while option := _MAP_OPTION.match(line):
            options[option[1] or option[3]] = (option[2] or option[4]).split()
            line = line[option.end() :]
        image = read(line, self.library)
        if uv is None:
            raise ColoursLostError(f"{file} has a texture, but no texture coordinates (`vt`).")
        scale = np.array([*options.get("s", []), 1, 1][:2], float)
        offset = np.array([*options.get("o", []), 0, 0][:2], float)
        wrap = clamp if options.get("clamp") == ["on"] else repeat
        return Texture.from_bottom_left(image, uv * scale + offset, wrap)


def read_obj(file: Path, content: bytes, coloured: bool) -> Assembly:
    libraries, shapes = _shapes(content)
    materials, read = _materials(file, libraries) if coloured else {}, cache(read_texture)
    parts = []
    for name, shape in shapes:
        if not name and len(shapes) == 1 and len(materials) == 1:  # Its `usemtl` was left out.
            name = next(iter(materials))
        has_library = coloured and (libraries or materials)
        material = _material_named(name, materials, file) if has_library else None
        tint = shape.get("vertex_colors")
        texture = material.texture(shape["visual"].uv, read, file) if material else None
        if texture:  # Kd is then an exporter's default, such as 0.8, and viewers ignore it.
            tint = None
        elif tint is not None:
            tint = as_fractions(tint)
        elif material:
            tint = material.colour
        faces = trimesh.geometry.triangulate_quads(shape["faces"])
        parts.append(Part.of(shape["vertices"], faces, tint, texture))
    return Assembly(parts)


def _statements(content: bytes) -> Iterator[tuple[str, str]]:
    """Gives each line's first word in lower case, and the rest of it."""
    # Bytes that are not UTF-8 are kept, so that they still match those of a file's name.
    text = content.decode(json.detect_encoding(content), "surrogateescape")
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        if words := line.split(maxsplit=1):
            yield words[0].lower(), words[1].strip() if words[1:] else ""


def _shapes(content: bytes) -> tuple[list[str], list[tuple[str, dict[str, Any]]]]:
    """Gives the `mtllib` names, and trimesh's arrays for the faces of each material's name."""
    libraries, numbers = [], {"": 0}
    points: dict[str, list[str]] = {"v": [], "vt": []}
    faces = ["usemtl 0"]
    for word, rest in _statements(content):
        if word in points:
            points[word].append(f"{word} {rest.partition('#')[0]}")
        elif word == "f":
            corners = rest.partition("#")[0]
            if "-" in corners:
                corners = _counted_forward(corners, len(points["v"]), len(points["vt"]))
            faces.append(f"f {corners}")
        elif word == "usemtl":
            faces.append(f"usemtl {numbers.setdefault(rest, len(numbers))}")
        elif word == "mtllib":
            libraries.append(rest)
    # Blank, numbered materials let each shape be traced to its name.
    blanks: Any = {"blanks": "\n".join(f"newmtl {number}" for number in numbers.values())}
    loaded = load_obj(
        io.StringIO("\n".join(["mtllib blanks", *points["v"], *points["vt"], *faces])), blanks
    )
    names, shapes = list(numbers), loaded.get("geometry", {}).values()
    return libraries, [(names[int(shape["visual"].material.name)], shape) for shape in shapes]


def _counted_forward(corners: str, *counts: int) -> str:
    """Makes a face's negative indices positive.

    They count back from the last vertex so far, but trimesh would count from the file's last.
    """
    return " ".join(
        "/".join(
            str(count + 1 + int(index)) if index.startswith("-") else index
            for index, count in zip(corner.split("/"), counts, strict=False)
        ).rstrip("/")
        for corner in corners.split()
    )


def _materials(file: Path, libraries: list[str]) -> dict[str, _Material]:
    materials: dict[str, _Material] = {}
    for library in _library_files(file, libraries):
        statements: dict[str, str] = {}
        for word, rest in _statements(read_bytes(library, MAX_BYTES)):
            if word == "newmtl":
                materials[rest] = _Material(library, statements := {})
            else:
                statements[word] = rest
    return materials


def _library_files(file: Path, libraries: list[str]) -> Iterator[Path]:
    """Finds the .mtl files. One of the mesh's own name stands in for a missing or unnamed one."""
    namesake = find_linked(file.with_suffix(".mtl").name, file)
    if namesake and not libraries:
        yield namesake
    for line in dict.fromkeys(libraries):
        # One name with spaces in it, or several names.
        names = [line] if find_linked(line, file) else re.findall(r'"[^"]+"|\S+', line)
        for name in names:
            if not (found := find_linked(name, file) or namesake):
                raise ColoursLostError(f"{file} needs {line}, which is not beside it.")
            yield found


def _material_named(name: str, materials: dict[str, _Material], file: Path) -> _Material | None:
    def folded(each: str) -> str:
        return each.strip('"').casefold()

    alike = [name] if name in materials else [m for m in materials if folded(m) == folded(name)]
    if len(alike) == 1:
        return materials[alike[0]]
    if folded(name) in _NO_MATERIAL:
        return None
    raise ColoursLostError(
        f"{file} uses the material {name!r}, but its .mtl has "
        f"{', '.join(map(repr, list(materials)[:6])) or 'none'}."
    )
