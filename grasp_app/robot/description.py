"""Baxter as designed: links, joints and shapes, from its URDF."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from grasp_app.files import assets
from grasp_app.geometry import Array, Pose
from grasp_app.settings import Arm

JOINT_NAMES = ("s0", "s1", "e0", "e1", "w0", "w1", "w2")

# Into how many pieces along x, y and z a mesh is cut, so that convex shapes follow it closely.
_CUTS = {
    "base_link": (1, 3, 6), "pedestal_link_collision": (1, 1, 5), "S0": (1, 1, 2),
    "E0": (1, 1, 3), "W0": (1, 1, 3), "W1": (2, 1, 1),
}  # fmt: skip
_DRAWN_FACES = 1200


@dataclass(frozen=True, eq=False)
class Skin:
    """One colour's worth of a link's surface, simplified for drawing."""

    vertices: Array
    faces: Array
    rgb: Array


@dataclass(frozen=True, eq=False)
class Shape:
    skins: list[Skin]
    pieces: list[Array]
    """Point sets whose convex hulls together cover the surface."""

    def moved(self, pose: Pose) -> Shape:
        skins = [Skin(pose.apply(skin.vertices), skin.faces, skin.rgb) for skin in self.skins]
        return Shape(skins, [pose.apply(piece) for piece in self.pieces])

    def __add__(self, other: Shape) -> Shape:
        return Shape(self.skins + other.skins, self.pieces + other.pieces)


@dataclass(frozen=True, eq=False)
class Link:
    """With the joint that turns it, about its z axis."""

    name: str
    joint: str
    parent_from_link: Pose
    lower: float
    upper: float
    speed: float
    effort: float
    mass: float
    centre_of_mass: Array
    inertia: Array
    """xx, yy, zz, xy, xz, yz."""


class Description:
    def __init__(self) -> None:
        self._urdf = ElementTree.parse(assets.BAXTER.folder() / "urdf/baxter.urdf").getroot()
        self._joint_to = {
            j.findall("child")[0].attrib["link"]: j for j in self._urdf.findall("joint")
        }

    def pose(self, link: str, ancestor: str = "base") -> Pose:
        """`ancestor_from_link`, with every joint between them at zero."""
        if link == ancestor:
            return Pose()
        joint = self._joint_to[link]
        return self.pose(joint.findall("parent")[0].attrib["link"], ancestor) @ _origin(joint)

    def links(self, arm: Arm) -> list[Link]:
        links, parent = [], "base"
        for short in JOINT_NAMES:
            joint = self._one(f"joint[@name='{arm}_{short}']")
            name = joint.findall("child")[0].attrib["link"]
            limit = joint.findall("limit")[0].attrib
            lower, upper, speed, effort = (
                float(limit[k]) for k in ("lower", "upper", "velocity", "effort")
            )
            inertial = self._one(f"link[@name='{name}']/inertial")
            mass = float(inertial.findall("mass")[0].attrib["value"])
            moments = inertial.findall("inertia")[0].attrib
            inertia = np.array(
                [float(moments[f"i{k}"]) for k in ("xx", "yy", "zz", "xy", "xz", "yz")]
            )
            pose, centre = self.pose(name, parent), _origin(inertial).position
            links.append(
                Link(
                    name, f"{arm}_{short}", pose, lower, upper, speed, effort, mass, centre, inertia
                )
            )
            parent = name
        return links

    def wrist_from_hand(self, arm: Arm) -> Pose:
        return self.pose(f"{arm}_hand_link", f"{arm}_wrist")

    def hand_from_camera(self, arm: Arm) -> Pose:
        return self.pose(f"{arm}_hand_camera_link", f"{arm}_hand_link")

    def shape(self, link: str, ancestor: str | None = None, kind: str = "visual") -> Shape:
        element = self._one(f"link[@name='{link}']/{kind}")
        file = element.findall("geometry/mesh")[0].attrib["filename"].split("/meshes/")[1]
        return _shape(file).moved(self.pose(link, ancestor or link) @ _origin(element))

    def body(self) -> Shape:
        """All that does not move, in the base frame."""
        trunk = self.shape("torso", "base") + self.shape("pedestal", "base", "collision")
        return trunk + self.shape("head", "base") + self.shape("screen", "base")

    def _one(self, path: str) -> ElementTree.Element:
        return self._urdf.findall(path)[0]


@cache
def baxter() -> Description:
    return Description()


def _origin(element: ElementTree.Element) -> Pose:
    origin = element.findall("origin")[0].attrib
    return Pose.from_rpy(*(np.array(origin[key].split(), float) for key in ("xyz", "rpy")))


@cache
def _shape(mesh_file: str) -> Shape:
    source = assets.BAXTER.folder() / "meshes" / mesh_file

    def write(file: Path) -> None:
        np.savez(file, allow_pickle=False, **_convert(source))

    return assets.converted(source.with_suffix(".v1.npz"), write, _read_shape)


def _read_shape(file: Path) -> Shape:
    with np.load(file) as stored:

        def each(prefix: str) -> list[Array]:
            return [stored[name] for name in stored if name.startswith(prefix)]

        return Shape(list(map(Skin, each("vertices"), each("faces"), each("rgb"))), each("piece"))


def _convert(source: Path) -> dict[str, Array]:
    import trimesh  # Slow to import, and needed once.

    arrays: dict[str, Array] = {}
    parts = [p for p in trimesh.load_scene(source).dump() if isinstance(p, trimesh.Trimesh)]
    for index, part in enumerate(parts):
        material = getattr(part.visual, "material", None)
        skin = trimesh.Trimesh(part.vertices, part.faces)
        if len(skin.faces) > _DRAWN_FACES:
            skin = skin.simplify_quadric_decimation(
                face_count=max(_DRAWN_FACES, len(skin.faces) // 8)
            )
        arrays[f"vertices{index}"], arrays[f"faces{index}"] = skin.vertices, skin.faces
        arrays[f"rgb{index}"] = (
            np.array(material.main_color[:3] if material else [45, 45, 45]) / 255
        )
    whole = trimesh.Trimesh(
        *trimesh.util.append_faces([p.vertices for p in parts], [p.faces for p in parts])
    )
    cuts = np.array(_CUTS.get(source.stem, (1, 1, 1)))
    vertices, faces = trimesh.remesh.subdivide_to_size(whole.vertices, whole.faces, 0.04)[:2]
    triangles = vertices[faces]
    cells = np.minimum((triangles.mean(axis=1) - whole.bounds[0]) / whole.extents * cuts, cuts - 1)
    cell_of = np.ravel_multi_index(tuple(cells.astype(int).T), tuple(cuts))
    for cell in np.unique(cell_of):
        points = triangles[cell_of == cell].reshape(-1, 3)
        arrays[f"piece{cell}"] = trimesh.convex.convex_hull(points).vertices
    return arrays
