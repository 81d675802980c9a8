"""Reads glTF and GLB files. trimesh reads the shapes, Draco's included, and places them.

The materials are read here, because trimesh ignores much of what decides a colour.
"""

import base64
import io
import json
import struct
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from grasp_app.errors import InputError
from grasp_app.files.documents import read_bytes
from grasp_app.geometry import Array, Y
from grasp_app.objects.modelling.linked_files import (
    MAX_BYTES,
    ColoursLostError,
    decode_texture,
    find_linked,
    read_texture,
)
from grasp_app.objects.modelling.parts import (
    Assembly,
    Part,
    Texture,
    as_fractions,
    clamp,
    mirror,
    repeat,
)

Json = dict[str, Any]

_DRACO, _TRANSFORM = "KHR_draco_mesh_compression", "KHR_texture_transform"
_UNDERSTOOD = (_DRACO, "KHR_texture_", "EXT_texture_", "KHR_materials_", "KHR_lights_")
"""The prefixes of the extensions that are either read here or leave the shape alone."""
_WRAPS = {33071: clamp, 33648: mirror}  # By OpenGL's numbers. The default repeats.
_TRIMESH_GREY = 0.4  # The factor that trimesh writes beside any texture, unasked.
# Items in one array, to bound the memory: the corners of ten million faces.
_MAX_COUNT = 30_000_000


def read_gltf(file: Path, content: bytes, coloured: bool) -> Assembly:
    header, embedded = _chunks(content) if content.startswith(b"glTF") else (content, b"")
    tree = json.loads(header)
    _refuse_unsupported(tree, file)
    buffers = [
        _linked_bytes(buffer["uri"], file) if "uri" in buffer else embedded
        for buffer in tree.get("buffers", [])
    ]
    paints = [_paint(material) for material in tree.get("materials", [])]
    image = cache(lambda index: _image(tree, index, buffers, file))
    parts = []
    scene = _scene(tree, buffers, paints)
    for node in scene.graph.nodes_geometry:
        placement, name = scene.graph[node]
        if not isinstance(shape := scene.geometry[name], trimesh.Trimesh):
            continue
        if _DRACO in tree.get("extensionsUsed", []) and not shape.vertices.any():
            raise ValueError("its Draco data does not decode")
        tint, texture = None, None
        stored: Json = shape.vertex_attributes
        if coloured:
            material = getattr(shape.visual, "material", None)
            factor, info = paints[int(material.name)] if material else (None, None)
            tint = _tint(factor, stored.get("_COLOUR"))
            if info:
                texture = _texture(tree, info, image(info["index"]), stored.get("_UV"), file)
        faces = shape.faces[:, ::-1] if np.linalg.det(placement) < 0 else shape.faces
        vertices = trimesh.transform_points(shape.vertices, placement)
        parts.append(Part.of(vertices, faces, tint, texture))
    return Assembly(parts, up=Y)


def _chunks(content: bytes) -> tuple[bytes, bytes]:
    """Splits a GLB into its JSON and its buffer, each of which follows its length and its type."""
    end = 20 + struct.unpack_from("<I", content, 12)[0]
    return content[20:end], content[end + 8 :]


def _refuse_unsupported(tree: Json, file: Path) -> None:
    unknown = [e for e in tree.get("extensionsRequired", []) if not e.startswith(_UNDERSTOOD)]
    if unknown:
        raise InputError(f"{file} uses {unknown[0]}, which is not read. Export it without that.")
    if any(accessor["count"] > _MAX_COUNT for accessor in tree.get("accessors", [])):
        raise InputError(f"{file} has over {_MAX_COUNT // 3:,} faces. Simplify it.")


def _linked_bytes(uri: str, file: Path) -> bytes:
    if uri.startswith("data:"):
        return base64.b64decode(uri.partition(",")[2])
    if not (found := find_linked(uri, file)):
        raise InputError(f"{file} needs {uri}, which is not beside it.")
    return read_bytes(found, MAX_BYTES)


def _paint(material: Json) -> tuple[Array, Json | None]:
    """Gives a material's colour factor, and its reference to a texture if it has one."""
    white = [1, 1, 1]
    if older := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        factor, info = older.get("diffuseFactor", white), older.get("diffuseTexture")
    else:
        base = material.get("pbrMetallicRoughness", {})
        factor, info = base.get("baseColorFactor", white), base.get("baseColorTexture")
    if "emissiveTexture" in material and not any(factor[:3]):  # An unlit scan.
        factor, info = material.get("emissiveFactor", white), material["emissiveTexture"]
    if info and np.allclose(factor[:3], _TRIMESH_GREY):
        factor = white
    return np.array(factor[:3], float), info


def _scene(tree: Json, buffers: list[bytes], paints: list[Any]) -> trimesh.Scene:
    """Loads the shapes with blank, numbered materials, and `_UV` and `_COLOUR` as stored."""
    for primitive in (each for mesh in tree.get("meshes", []) for each in mesh["primitives"]):
        info = (paints[primitive["material"]][1] if "material" in primitive else None) or {}
        uv_set = _transform(info).get("texCoord", info.get("texCoord", 0))
        names = {"POSITION": "POSITION", f"TEXCOORD_{uv_set}": "_UV", "COLOR_0": "_COLOUR"}
        if any("sparse" in tree["accessors"][i] for i in primitive["attributes"].values()):
            raise ValueError("it has sparse accessors, which are not read")
        for holder in filter(None, [primitive, primitive.get("extensions", {}).get(_DRACO)]):
            kept = holder["attributes"].items()
            holder["attributes"] = {names[name]: index for name, index in kept if name in names}
    bare = tree | {
        "images": [],
        "materials": [{"name": str(number)} for number in range(len(paints))],
        "buffers": [{"uri": str(number)} for number in range(len(buffers))],
    }
    numbered: Any = {str(number): buffer for number, buffer in enumerate(buffers)}
    return trimesh.load_scene(io.StringIO(json.dumps(bare)), "gltf", numbered)


def _tint(factor: Array | None, colours: Array | None) -> Array | None:
    """Multiplies glTF's colour factor and vertex colours, which are linear, and gives sRGB."""
    if factor is None and colours is None:
        return None
    light = (1 if factor is None else factor) * (1 if colours is None else as_fractions(colours))
    return np.where(light < 0.0031308, 12.92 * light, 1.055 * np.abs(light) ** (1 / 2.4) - 0.055)


def _transform(info: Json) -> Json:
    return dict(info.get("extensions", {}).get(_TRANSFORM, {}))


def _image(tree: Json, texture_index: int, buffers: list[bytes], file: Path) -> Array:
    texture = tree["textures"][texture_index]
    sources = [
        each for each in (texture, *texture.get("extensions", {}).values()) if "source" in each
    ]
    if not sources:
        raise ColoursLostError(f"{file} has a texture with no picture.")
    image = tree["images"][sources[0]["source"]]
    if image.get("mimeType") == "image/ktx2" or image.get("uri", "").endswith(".ktx2"):
        raise ColoursLostError(f"{file} has KTX2 textures, where PNG, JPEG or WebP are needed.")
    if "bufferView" in image:
        view = tree["bufferViews"][image["bufferView"]]
        content = buffers[view["buffer"]][view.get("byteOffset", 0) :][: view["byteLength"]]
    elif image["uri"].startswith("data:"):
        content = _linked_bytes(image["uri"], file)
    else:
        return read_texture(image["uri"], file)
    return decode_texture(content, f"inside {file}")


def _texture(tree: Json, info: Json, image: Array, uv: Array | None, file: Path) -> Texture:
    if uv is None:
        raise ColoursLostError(f"{file} has a texture, but no texture coordinates.")
    if uv.dtype.kind != "f":
        uv = uv / np.iinfo(uv.dtype).max
    transform = _transform(info)
    cos, sin = np.cos(angle := transform.get("rotation", 0)), np.sin(angle)
    turned = uv * transform.get("scale", 1) @ np.array([[cos, -sin], [sin, cos]])
    texture = tree["textures"][info["index"]]
    sampler = tree["samplers"][texture["sampler"]] if "sampler" in texture else {}
    across, down = (_WRAPS.get(sampler.get(key, 0), repeat) for key in ("wrapS", "wrapT"))
    return Texture(image, turned + transform.get("offset", 0), (across, down))
