"""Writes one box with six coloured faces in each mesh format, without the code that reads them."""

import base64
import io
import json
import struct

import DracoPy
import numpy as np
from PIL import Image

SIZE = np.array([0.06, 0.04, 0.12])
COLOURS = {
    "right": (200, 40, 40), "left": (40, 200, 40), "back": (40, 40, 200),
    "front": (200, 40, 200), "top": (200, 200, 40), "bottom": (40, 200, 200),
}  # fmt: skip
"""Of the faces +x, -x, +y, -y, +z and -z. Middle tones, so that a wrong gamma shows."""
RGB = np.array(list(COLOURS.values()))
MEAN = np.average(RGB, axis=0, weights=(1 / SIZE).repeat(2))
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
VERTICES = (SIZE / 2) * [
    np.roll([sign, u, v * sign], axis) for axis in range(3) for sign in (1, -1) for u, v in _SQUARE
]
QUADS = np.arange(24).reshape(6, 4)
FACES = QUADS[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
PICTURE = RGB.reshape(2, 3, 3).repeat(8, 0).repeat(8, 1).astype(np.uint8)
UV = np.vstack([(np.array([n % 3, n // 3]) + 0.5 + 0.3 * _SQUARE) / (3, 2) for n in range(6)])
"""From the picture's top left."""
UV_UPWARD = UV * (1, -1) + (0, 1)
LINEAR = ((RGB / 255 + 0.055) / 1.055) ** 2.4


def png(pixels=PICTURE):
    Image.fromarray(pixels).save(content := io.BytesIO(), "png")
    return content.getvalue()


def words(numbers):
    return " ".join(f"{number:g}" for number in np.ravel(numbers))


def lines(prefix, rows):
    return "".join(f"{prefix}{words(row)}\n" for row in rows)


def obj(head="mtllib box.mtl\nusemtl paint\n", uv=UV_UPWARD, vertices=VERTICES):
    faces = "".join("f " + " ".join(f"{n}/{n}" for n in quad) + "\n" for quad in QUADS + 1)
    return head + lines("v ", vertices) + lines("vt ", uv) + faces


def mtl(picture="texture.png", name="paint"):
    return f"newmtl {name}\nKd 0.8 0.8 0.8\nmap_Kd {picture}\n"


def ply(comment="", of_vertices=(), of_faces=()):
    """The last two are each a mapping from a property, such as "uchar red", to its values."""
    of_vertices, of_faces = dict(of_vertices), dict(of_faces)
    header = [
        "ply", "format ascii 1.0", f"comment {comment}", "element vertex 24",
        *(f"property {name}" for name in ("float x", "float y", "float z", *of_vertices)),
        "element face 6",
        *(f"property {name}" for name in ("list uchar int vertex_indices", *of_faces)),
        "end_header\n",
    ]  # fmt: skip
    vertices = lines("", np.column_stack([VERTICES, *of_vertices.values()]))
    return "\n".join(header) + vertices + lines("4 ", np.column_stack([QUADS, *of_faces.values()]))


def gltf(attributes, material, picture=None, draco=False, binary=True, **more):
    """`material` is the pbrMetallicRoughness, and `more` replaces the file's top-level keys."""
    arrays = {"POSITION": VERTICES} | attributes | {"indices": FACES.reshape(-1, 1).astype("u2")}
    blobs, accessors = [picture or png()], []
    for array in arrays.values():
        stored = array.astype("f4") if array.dtype.kind == "f" else array
        accessors.append(
            {
                "componentType": {"f": 5126, "H": 5123, "B": 5121}[stored.dtype.char],
                "count": len(array),
                "type": ["SCALAR", "VEC2", "VEC3", "VEC4"][array.shape[1] - 1],
            }
        )
        if not draco:
            accessors[-1]["bufferView"] = len(blobs)
            blobs.append(stored.tobytes())
    numbers = {name: number for number, name in enumerate(arrays)}
    primitive = {"indices": numbers.pop("indices"), "attributes": numbers, "material": 0}
    if draco:
        blobs.append(DracoPy.encode(VERTICES, FACES, tex_coord=attributes["TEXCOORD_0"]))
        ids = {a["attribute_type"]: a["unique_id"] for a in DracoPy.decode(blobs[1]).attributes}
        kinds = DracoPy.AttributeType
        packed = {"POSITION": ids[kinds.POSITION], "TEXCOORD_0": ids[kinds.TEX_COORD]}
        name = "KHR_draco_mesh_compression"
        primitive["extensions"] = {name: {"bufferView": 1, "attributes": packed}}
        more |= {"extensionsUsed": [name], "extensionsRequired": [name]}
    buffer, views = b"", []
    for blob in blobs:
        views.append({"buffer": 0, "byteOffset": len(buffer), "byteLength": len(blob)})
        buffer += blob + bytes(-len(blob) % 4)
    uri = {} if binary else {"uri": f"data:;base64,{base64.b64encode(buffer).decode()}"}
    tree = {
        "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}], "accessors": accessors, "bufferViews": views,
        "materials": [{"pbrMetallicRoughness": material}], "textures": [{"source": 0}],
        "images": [{"bufferView": 0}], "buffers": [{"byteLength": len(buffer)} | uri],
    }  # fmt: skip
    text = json.dumps(tree | more).encode()
    if not binary:
        return text
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(buffer), b"BIN") + buffer
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def collada(picture="texture.png", metres=1.0, up="Z_UP"):
    """With no picture, its vertices are coloured."""

    def source(name, values, axes):
        params = "".join(f'<param name="{axis}" type="float"/>' for axis in axes)
        return f"""<source id="{name}">
<float_array id="{name}-array" count="{values.size}">{words(values)}</float_array>
<technique_common><accessor source="#{name}-array" count="24" stride="{len(axes)}">{params}
</accessor></technique_common></source>"""

    paint = '<texture texture="sampler" texcoord="UV"/>' if picture else "<color>1 1 1 1</color>"
    extra = (UV_UPWARD, "ST") if picture else (RGB.repeat(4, 0) / 255, "RGB")
    return f"""<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit name="unit" meter="{metres}"/><up_axis>{up}</up_axis></asset>
<library_images><image id="image"><init_from>{picture}</init_from></image></library_images>
<library_effects><effect id="effect"><profile_COMMON>
<newparam sid="surface"><surface type="2D"><init_from>image</init_from></surface></newparam>
<newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>
<technique sid="common"><phong><diffuse>{paint}</diffuse></phong></technique>
</profile_COMMON></effect></library_effects>
<library_materials><material id="m"><instance_effect url="#effect"/></material></library_materials>
<library_geometries><geometry id="box"><mesh>
{source("points", VERTICES / metres / 2, "XYZ")}{source("extra", *extra)}
<vertices id="corners"><input semantic="POSITION" source="#points"/></vertices>
<polylist material="paint" count="6"><input semantic="VERTEX" source="#corners" offset="0"/>
<input semantic="{"TEXCOORD" if picture else "COLOR"}" source="#extra" offset="0" set="0"/>
<vcount>4 4 4 4 4 4</vcount><p>{words(QUADS)}</p></polylist>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="scene"><node id="node"><scale>2 2 2</scale>
<instance_geometry url="#box"><bind_material><technique_common>
<instance_material symbol="paint" target="#m"/>
</technique_common></bind_material></instance_geometry></node></visual_scene>
</library_visual_scenes><scene><instance_visual_scene url="#scene"/></scene></COLLADA>"""


def step():
    """A faceted solid in millimetres, with a style for each face."""
    entities = []

    def add(text):
        entities.append(f"#{len(entities) + 1}={text};")
        return f"#{len(entities)}"

    def triple(kind, numbers):
        return add(f"{kind}('',({','.join(f'{number:.6f}' for number in numbers)}))")

    faces, styles = [], []
    for corners, colour in zip(VERTICES[QUADS] * 1000, RGB / 255, strict=True):
        points = [triple("CARTESIAN_POINT", corner) for corner in corners]
        along, across = np.sign(np.diff(corners[:3], axis=0))
        axes = ",".join(triple("DIRECTION", each) for each in (np.cross(along, across), along))
        place = add(f"AXIS2_PLACEMENT_3D('',{points[0]},{axes})")
        plane, loop = add(f"PLANE('',{place})"), add(f"POLY_LOOP('',({','.join(points)}))")
        bound = add(f"FACE_OUTER_BOUND('',{loop},.T.)")
        faces.append(add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
        style = add("COLOUR_RGB('',{:.6f},{:.6f},{:.6f})".format(*colour))
        for wrapper in (
            "FILL_AREA_STYLE_COLOUR('',{})", "FILL_AREA_STYLE('',({}))",
            "SURFACE_STYLE_FILL_AREA({})", "SURFACE_SIDE_STYLE('',({}))",
            "SURFACE_STYLE_USAGE(.BOTH.,{})", "PRESENTATION_STYLE_ASSIGNMENT(({}))",
        ):  # fmt: skip
            style = add(wrapper.format(style))
        styles.append(add(f"STYLED_ITEM('',({style}),{faces[-1]})"))
    shell = add(f"CLOSED_SHELL('',({','.join(faces)}))")
    solid = add(f"FACETED_BREP('',{shell})")
    unit = add("(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.))")
    context = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({unit}))"
        "REPRESENTATION_CONTEXT('',''))"
    )
    shape = add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{context})")
    add(
        f"MECHANICAL_DESIGN_GEOMETRIC_PRESENTATION_REPRESENTATION('',({','.join(styles)}),{context})"
    )
    product = application = add("APPLICATION_CONTEXT('')")
    design = add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{application},'design')")
    for wrapper in (
        "PRODUCT_CONTEXT('',{},'mechanical')", "PRODUCT('box','box','',({}))",
        "PRODUCT_DEFINITION_FORMATION('','',{})", f"PRODUCT_DEFINITION('design','',{{}},{design})",
        "PRODUCT_DEFINITION_SHAPE('','',{})", f"SHAPE_DEFINITION_REPRESENTATION({{}},{shape})",
    ):  # fmt: skip
        product = add(wrapper.format(product))
    header = (
        "ISO-10303-21;\nHEADER;\nFILE_DESCRIPTION((''),'2;1');\n"
        "FILE_NAME('','',(''),(''),'','','');\nFILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\nENDSEC;\nDATA;"
    )
    return "\n".join([header, *entities, "ENDSEC;\nEND-ISO-10303-21;\n"])
