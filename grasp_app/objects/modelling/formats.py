"""Chooses the reader for a mesh file, and holds the readers of PLY, STL and Draco."""

import io
import logging
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import DracoPy
import numpy as np
import trimesh
from trimesh.exchange.ply import load_ply

from grasp_app.errors import InputError
from grasp_app.files.documents import read_bytes
from grasp_app.objects.modelling.collada_files import read_collada
from grasp_app.objects.modelling.gltf_files import read_gltf
from grasp_app.objects.modelling.linked_files import MAX_BYTES, ColoursLostError, read_texture
from grasp_app.objects.modelling.obj_files import read_obj
from grasp_app.objects.modelling.parts import Assembly, Part, Texture, as_fractions
from grasp_app.objects.modelling.step_files import read_step

# What trimesh would warn of, with a traceback, is reported here as one error.
logging.getLogger("trimesh").setLevel(logging.ERROR)


def read_assembly(file: Path, coloured: bool) -> Assembly:
    """Reads a file's parts that have faces. Unless `coloured`, it needs no material or texture."""
    if not (reader := READERS.get(file.suffix.lower())):
        raise InputError(f"{file} is not one of {', '.join(READERS)}. Export it as one of them.")
    if file.is_file() and file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is over the limit of {MAX_BYTES // 10**6} MB. Simplify it.")
    content = read_bytes(file, MAX_BYTES).removeprefix(b"\xef\xbb\xbf")
    if content.startswith(b"version https://git-lfs"):
        raise InputError(f"{file} is only a Git LFS pointer. Fetch it with `git lfs pull`.")
    try:
        with warnings.catch_warnings(action="ignore"):
            assembly = reader(file, content, coloured)
    except InputError:
        raise
    except Exception as error:  # Each library's reader fails in its own way.
        cause = str(error) if type(error) is ValueError else repr(error)
        raise InputError(f"{file} is damaged, or not a mesh: {cause:.200}") from error
    if not (parts := [part for part in assembly.parts if len(part.faces)]):
        raise InputError(
            f"{file} has no faces. If it is a point cloud, make a surface of it first."
        )
    return replace(assembly, parts=parts)


def _read_ply(file: Path, content: bytes, coloured: bool) -> Assembly:
    header, end, body = content.partition(b"end_header")
    lines = header.decode("utf-8", "surrogateescape")
    pictures = re.findall(r"(?im)^comment\s+TextureFile\s+(.+)", lines) if coloured else []
    if len(pictures) > 1:
        raise ColoursLostError(f"{file} has several textures, which only an OBJ or a GLB may have.")
    header = re.sub(rb"(?m)^(comment|obj_info).*\n|diffuse_(?=red|green|blue)", b"", header)
    items = sum(map(int, re.findall(rb"(?m)^element \w+ (\d+)", header)))
    if b"format ascii" in header and body.strip().count(b"\n") + 1 < items:
        raise ValueError("it is cut off")  # trimesh notices that only in a binary file.
    # Splitting vertices along a texture's seams would leave their colours behind.
    shape = load_ply(io.BytesIO(header + end + body), fix_texture=bool(pictures))
    if shape.get("faces") is None:
        return Assembly([])
    vertices, faces = shape["vertices"], trimesh.geometry.triangulate_quads(shape["faces"])
    if pictures:
        image = read_texture(pictures[0], file)
        if "visual" not in shape:
            raise ColoursLostError(f"{file} has a texture, but no texture coordinates.")
        part = Part.of(vertices, faces, None, Texture.from_bottom_left(image, shape["visual"].uv))
    elif (colours := shape.get("vertex_colors")) is not None and np.ptp(colours, axis=0).any():
        part = Part.of(vertices, faces, as_fractions(colours))
    elif (of_faces := shape.get("face_colors")) is not None:
        corners = np.arange(faces.size).reshape(-1, 3)
        part = Part.of(vertices[faces.ravel()], corners, as_fractions(of_faces).repeat(3, axis=0))
    else:
        part = Part.of(vertices, faces, None if colours is None else as_fractions(colours))
    return Assembly([part])


def _read_stl(file: Path, content: bytes, coloured: bool) -> Assembly:
    # A text STL's name may be in any encoding, and a binary one's header is as free.
    is_binary = len(content) == 84 + 50 * int.from_bytes(content[80:84], "little")
    stream = io.BytesIO(content if is_binary else content.decode("ascii", "ignore").encode())
    shapes = trimesh.load_scene(stream, "stl", process=False).geometry.values()
    return Assembly([Part.of(shape.vertices, shape.faces) for shape in shapes])


def _read_draco(file: Path, content: bytes, coloured: bool) -> Assembly:
    shape = DracoPy.decode(content)
    if not hasattr(shape, "faces"):
        return Assembly([])
    tint = None if shape.colors is None else as_fractions(shape.colors)
    return Assembly([Part.of(shape.points, shape.faces, tint)])


READERS: dict[str, Callable[[Path, bytes, bool], Assembly]] = {
    ".obj": read_obj,
    ".ply": _read_ply,
    ".stl": _read_stl,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".drc": _read_draco,
    ".dae": read_collada,
    ".step": read_step,
    ".stp": read_step,
}
