"""Reads a URDF: the chain of joints that leads to a flange, and the links' shapes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from grasp_app.errors import InputError, unknown_name
from grasp_app.files import assets
from grasp_app.files.documents import read_bytes
from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.robot.shapes import GREY, Shape, convex_shape, mesh_shape
from grasp_app.settings.robot import JointChange

_MAX_BYTES = 5_000_000  # The largest public URDFs have a tenth of that.
_FURTHEST = 10.0  # m. A greater length was written in mm.
_TINY = 0.003  # m. A smaller solid only marks a frame.
_USUAL_MASS, _USUAL_INERTIA = 2.0, 0.01  # kg and kg m², to simulate a link that states none.


@dataclass(frozen=True, eq=False)
class Link:
    """A moving link, with all that is fixed to it. Its joint turns it about its own z axis."""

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
    """This is the 3x3 tensor about the centre of mass."""
    shape: Shape


class Urdf:
    def __init__(self, address: str, packages: Mapping[str, str]) -> None:
        """`address` is a path or a `package://` one. `packages` says where some packages are."""
        self._packages, self.file = packages, Path()
        self.file = self.find(address)
        if self.file.suffix == ".xacro":
            raise InputError(f"{self.file} is a xacro file. Make a URDF of it with `xacro`.")
        try:
            self._root = ElementTree.fromstring(read_bytes(self.file, _MAX_BYTES))
        except ElementTree.ParseError as error:
            raise InputError(f"{self.file} is not a URDF: {error}.") from error
        self._links = {link.get("name", ""): link for link in self._root.findall("link")}
        self._joint_to = {_text(j, "child", "link"): j for j in self._root.findall("joint")}

    def change_joint(self, name: str, change: JointChange) -> None:
        joint = self._joint(name)

        def put(tag: str, **values: ArrayLike) -> None:
            element = joint.find(tag) if joint.findall(tag) else ElementTree.SubElement(joint, tag)
            assert element is not None
            element.attrib |= {key: " ".join(map(str, np.ravel(v))) for key, v in values.items()}

        if change.origin:
            put("origin", xyz=change.origin.position, rpy=np.radians(change.origin.rpy_deg))
        if change.range:
            put("limit", lower=change.range[0], upper=change.range[1])
            if joint.get("type") == "continuous":
                joint.set("type", "revolute")

    def origin(self, joint: str) -> Pose:
        """Gives `parent_from_child` of a joint at zero."""
        return _origin(self._joint(joint))

    def find(self, address: str) -> Path:
        """Gives the file that a path in the URDF names."""
        if address.startswith("package://"):
            package, _, rest = address.removeprefix("package://").partition("/")
            file = self._package_folder(package) / rest
        else:
            file = self.file.parent / address.removeprefix("file://")
        if not file.is_file():
            raise InputError(f"The robot needs {address}, and there is no file {file}.")
        return file

    def chain(self, flange: str) -> tuple[list[Link], Pose]:
        """Gives the moving links from the root to a flange, and `last_link_from_flange`."""
        if flange not in self._links:
            raise InputError(f"{self.file}: {unknown_name('flange link', flange, self._links)}")
        names = [name for name in self._lineage(flange) if self._kind(name) != "fixed"]
        if {self._kind(name) for name in names} - {"revolute", "continuous"} or not (
            6 <= len(names) <= 7
        ):
            raise InputError(
                f"{self.file}: an arm has six or seven joints that turn, and the way to {flange} "
                f"has {len(names)} that move ({', '.join(map(self._kind, names)) or 'none'}). "
                "Check `flange`, and make any rail or torso joint `fixed`."
            )
        beyond = [name for name in self._joint_to if flange in self._lineage(name)[:-1]]
        links, previous = [], Pose()
        for name in names:
            axis = _numbers(self._joint_to[name], "axis", "xyz", "1 0 0")
            if not axis.any():
                raise InputError(f"{self.file}: the joint that turns {name} has an axis of 0 0 0.")
            own_from_turned = Pose(rotation_between(Z, axis))
            frame = self._pose(name) @ own_from_turned
            shape = self._shape_from(name, [*names, *beyond]).moved(frame.inverse())
            links.append(self._link(name, previous.inverse() @ frame, own_from_turned, shape))
            previous = frame
        return links, previous.inverse() @ self._pose(flange)

    def body(self, moving: Collection[str]) -> Shape:
        """Gives all that the moving links do not carry, in the root's frame."""
        root = self._parent(self._lineage(next(iter(moving)))[0])
        return self._shape_from(root, moving)

    def _joint(self, name: str) -> Element:
        joints = {joint.get("name", ""): joint for joint in self._joint_to.values()}
        if name not in joints:
            raise InputError(f"{self.file}: {unknown_name('joint', name, joints)}")
        return joints[name]

    def _link(self, name: str, pose: Pose, own_from_turned: Pose, shape: Shape) -> Link:
        joint, link = self._joint_to[name], self._links[name]
        lower, upper, speed, effort = (
            float(_numbers(joint, "limit", key, "0", 1)[0])
            for key in ("lower", "upper", "velocity", "effort")
        )
        if self._kind(name) == "continuous":
            lower, upper = -2 * np.pi, 2 * np.pi
        if lower >= upper or min(speed, effort) <= 0:
            raise InputError(
                f"{self.file}: the joint {joint.get('name')} needs a <limit> with `lower`, "
                "`upper`, `velocity` and `effort`."
            )
        centre = own_from_turned.inverse() @ _origin(link, "inertial/origin")
        mass = float(_numbers(link, "inertial/mass", "value", "0", 1)[0])
        keys = ("i" + "".join(sorted(pair)) for pair in product("xyz", repeat=2))
        inertia = np.reshape([_numbers(link, "inertial/inertia", k, "0", 1) for k in keys], (3, 3))
        if mass <= 0 or np.linalg.eigvalsh(inertia).min() <= 0:
            mass, inertia = _USUAL_MASS, _USUAL_INERTIA * np.eye(3)
        inertia = centre.rotation @ inertia @ centre.rotation.T
        limits = lower, upper, speed, effort
        return Link(
            name, joint.get("name", name), pose, *limits, mass, centre.position, inertia, shape
        )

    def _shape_from(self, name: str, stops: Collection[str]) -> Shape:
        """Gives a link's shape in the root's frame, with its descendants' short of the `stops`."""
        link = self._links.get(name, Element("link"))
        parts = link.findall("visual") or link.findall("collision")
        shapes = [self._part(part).moved(self._pose(name) @ _origin(part)) for part in parts]
        if link.find("visual") is None and self._root.find("link/visual") is not None:
            shapes = [Shape([], shape.pieces) for shape in shapes]  # It is not meant to be seen.
        children = (child for child in self._joint_to if self._parent(child) == name)
        shapes += [self._shape_from(child, stops) for child in children if child not in stops]
        return sum(shapes, Shape())

    def _part(self, part: Element) -> Shape:
        named = (
            material
            for material in (*part.findall("material"), *self._root.findall("material"))
            if material.get("name", "") == _text(part, "material", "name")
            and material.find("color") is not None
        )
        material = next(named, None)
        rgb = GREY if material is None else tuple(_numbers(material, "color", "rgba", "", 4)[:3])
        if address := _text(part, "geometry/mesh", "filename"):
            scale = _numbers(part, "geometry/mesh", "scale", "1 1 1")
            return mesh_shape(self.find(address), tuple(scale.tolist()), tuple(map(float, rgb)))
        points = _in_metres(_primitive(part), part)
        return convex_shape(points, rgb) if np.ptp(points, axis=0).min() > _TINY else Shape()

    def _package_folder(self, package: str) -> Path:
        if package in self._packages:
            return Path(self._packages[package])
        around = (folder / package for folder in self.file.parents)
        if found := next((folder for folder in around if folder.is_dir()), None):
            return found
        if package == assets.ROBOTS.name:
            return assets.ROBOTS.folder()
        raise InputError(
            f"The robot needs package://{package}, which is not around its URDF. Say where it "
            f"is, with `robot.packages: {{{package}: FOLDER}}`."
        )

    def _pose(self, link: str) -> Pose:
        """Gives `root_from_link`, with every joint at zero."""
        pose = Pose()
        for name in self._lineage(link):
            pose = pose @ _origin(self._joint_to[name])
        return pose

    def _lineage(self, link: str) -> list[str]:
        """Gives the links from the root's child down to this one."""
        names: list[str] = []
        while link in self._joint_to:
            if link in names:
                raise InputError(f"{self.file}: the link {link} is its own ancestor.")
            names.insert(0, link)
            link = self._parent(link)
        return names

    def _parent(self, link: str) -> str:
        return _text(self._joint_to[link], "parent", "link")

    def _kind(self, link: str) -> str:
        return self._joint_to[link].get("type", "fixed")


def _primitive(part: Element) -> Array:
    """Gives points whose hull is the part's box, cylinder or sphere."""
    if _text(part, "geometry/box", "size"):
        corners = np.array(list(product((-0.5, 0.5), repeat=3)))
        return np.asarray(corners * _numbers(part, "geometry/box", "size", ""))
    radius, length = (_numbers(part, "geometry/*", key, "0", 1)[0] for key in ("radius", "length"))
    slopes = np.linspace(-1.4, 1.4, 9)
    rings = [(radius, -length / 2), (radius, length / 2)]
    if not length:
        rings = list(zip(radius * np.cos(slopes), radius * np.sin(slopes), strict=True))
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return np.array([(r * np.cos(a), r * np.sin(a), z) for (r, z), a in product(rings, angles)])


def _origin(element: Element, path: str = "origin") -> Pose:
    xyz, rpy = (_numbers(element, path, key, "0 0 0") for key in ("xyz", "rpy"))
    return Pose.from_rpy(_in_metres(xyz, element), rpy)


def _in_metres(points: Array, element: Element) -> Array:
    if (furthest := np.abs(points).max()) > _FURTHEST:
        raise InputError(
            f"A <{element.tag}> of the URDF reaches {furthest:g} m. Lengths are in metres, not mm."
        )
    return points


def _text(element: Element, path: str, key: str) -> str:
    found = element.find(path)
    return "" if found is None else found.get(key, "")


def _numbers(element: Element, path: str, key: str, default: str, count: int = 3) -> Array:
    text = _text(element, path, key) or default
    try:
        return np.asarray_chkfinite(text.split(), float).reshape(count)
    except ValueError as error:
        raise InputError(
            f'The URDF has {key}="{text}" in a <{element.tag}>, where it needs {count} '
            "number(s). If it is a xacro file, make a URDF of it with `xacro`."
        ) from error
