"""The objects that the robot knows: their meshes, sizes and grasp templates."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from grasp_app.errors import InputError, unknown_name
from grasp_app.files import assets
from grasp_app.files.documents import (
    Positive,
    Section,
    Size,
    Vector,
    read_yaml,
    refuse_newer,
    validate,
)
from grasp_app.files.folders import CONFIG, MODELS, data_folder
from grasp_app.geometry import Array, Pose, unit
from grasp_app.objects.kind_shapes import usual_shape
from grasp_app.objects.meshes import Mesh, read_mesh, read_scan

FORMAT_VERSION = 1
SPEC_FILE, MESH_FILE = "object.yaml", "mesh.npz"
OWN_IDS = range(1000, 31000)
"""The BOP ids that added objects get by default. No published data set has any of them."""
CUBOID_SIGNS = np.array(
    [
        [1, -1, 1], [-1, -1, 1], [-1, 1, 1], [1, 1, 1],
        [1, -1, -1], [-1, -1, -1], [-1, 1, -1], [1, 1, -1],
        [0, 0, 0],
    ]
)  # fmt: skip
"""The signs of a cuboid's eight corners and its centre, in DOPE's order."""
CUBOID_EDGES = [
    (i, j) for j in range(8) for i in range(j) if CUBOID_SIGNS[i] @ CUBOID_SIGNS[j] == 1
]

UP = np.array([0.0, -1.0, 0.0])
"""The upward direction in an object's frame, which has x right, y down and z out of its front."""
_UPRIGHT = np.array([[0.0, 0.0, -1.0], [1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])


def cuboid(size: Array) -> Array:
    """Gives the (9, 3) corners and centre of a box about the origin, in DOPE's order."""
    return np.asarray(CUBOID_SIGNS * size / 2)


def upright(position: ArrayLike, yaw: float) -> Pose:
    """Gives `base_from_object` for a standing object. At zero yaw it faces the robot (-x)."""
    return Pose.at(position, (0, 0, yaw)) @ Pose(_UPRIGHT)


def standing_hull(mesh: Mesh) -> Array:
    """Gives a mesh's hull with a flat top and bottom. A scan's are rounded, and would rock."""
    if mesh.pieces:
        return np.vstack(mesh.pieces)
    hull, end = mesh.hull.copy(), mesh.size[1] / 2
    near_end = np.abs(hull[:, 1]) > end - 0.006
    hull[near_end, 1] = np.sign(hull[near_end, 1]) * end
    return hull


def flat_footed(points: Array, bottom: float) -> Array:
    """Flattens an object's underside: points within 2 mm of y = `bottom` are moved on to it."""
    return np.where((points[:, 1:2] > bottom - 0.002) & (UP != 0), bottom, points)


def heading(base_from_object: Pose) -> float:
    """Gives an object's yaw: 0 with its front to the robot or, lying flat, its top away from it."""
    front, up = base_from_object.rotation[:, 2], base_from_object.rotation @ UP
    x, y, _ = -front if abs(up[2]) > np.sqrt(0.5) else up
    return float(np.arctan2(y, x))


class GraspTemplate(Section):
    """A family of grasps, in the object's frame."""

    name: str
    position: Vector
    """The point midway between the fingertips, in metres."""
    approach: Vector
    """The direction in which the hand moves towards the object."""
    closing: Vector
    """The direction along which the fingers close."""
    slide: list[Vector] = []
    """The offsets from `position`, in metres, at which the same grasp also works."""
    tilt_deg: list[float] = [0.0]
    """The angles by which the hand may be turned about the closing direction."""
    part_width: Positive | None = None
    """For a rim or a handle: the fingers close on what lies in a band this many metres wide about
    `position`, and pass beside the rest."""


class Symmetry(Section):
    """The shape is the same after a turn of 1/`order` about `axis`."""

    axis: Vector
    order: int
    of_print: bool = False
    """Whether the print is the same too, so that no picture can tell the turn."""

    @property
    def is_round(self) -> bool:
        return self.order >= 8


def turns_of(symmetries: Iterable[Symmetry]) -> list[Pose]:
    """Gives the rotations that these symmetries make together, starting with the identity."""
    turns = [Pose()]
    for symmetry in symmetries:
        angles = 2 * np.pi * np.arange(symmetry.order) / symmetry.order
        steps = [Pose.at((0, 0, 0), unit(symmetry.axis) * angle) for angle in angles]
        turns = [step @ turn for turn in turns for step in steps]
    return turns


class ObjectFile(Section):
    """The contents of an object's YAML file, in metres and kilograms."""

    format_version: Literal[1]
    ycb_name: str | None = None
    kind: Literal["mug", "mouse", "stapler"] | None = None
    """The class that the object stands for.

    Without this or `ycb_name`, it has its own mesh file.
    """
    bop_id: Annotated[int, Field(gt=0, lt=2**15)]
    plain: bool = False
    """Whether it has no print to go by, and may be of any colour."""
    only_a_box: bool = False
    """Whether only its bounding box is known, and not its true shape."""
    carved: bool = False
    """Whether its model was built from pictures, and so is good only to a millimetre or two."""
    scan_rotation: tuple[Vector, Vector, Vector]
    scan_translation: Vector
    size: Size
    mass: Positive
    metal_ends: bool = False
    stands_on: list[Vector] = [(0, 1, 0)]
    """The directions that may point down when it is set down, the preferred one first."""
    symmetries: list[Symmetry] = []
    grasps: list[GraspTemplate] = []


@dataclass(frozen=True, eq=False)
class KnownObject:
    """An object that can be detected: its description, its meshes and its network's file."""

    name: str
    spec: ObjectFile
    folder: Path | None = None
    """The folder of an object that the user added, or None for a built-in one."""
    is_measured: bool = False
    """Whether it was never taught, and the robot has just measured its shape."""

    @property
    def is_sized_by_sight(self) -> bool:
        """Whether its size is the cameras' measurement, and so may be a few millimetres off."""
        return self.is_measured or self.spec.kind is not None

    @property
    def lacks_print(self) -> bool:
        """Whether its model has no print, or one too blurred to be matched from close by."""
        return self.spec.plain or self.spec.carved

    @property
    def head_file(self) -> Path:
        return (self.folder or MODELS) / f"{self.name}.onnx"

    @property
    def size(self) -> Array:
        return np.array(self.spec.size)

    @cached_property
    def radius(self) -> float:
        """The radius, in metres, of a sphere about the object's origin that holds it."""
        return float(np.linalg.norm(self.size) / 2)

    @property
    def cuboid(self) -> Array:
        return cuboid(self.size)

    @property
    def object_from_scan(self) -> Pose:
        return Pose(np.array(self.spec.scan_rotation), np.array(self.spec.scan_translation))

    @cached_property
    def scan(self) -> Mesh:
        """The mesh as it was modelled or scanned: in its own frame, and perhaps a little large."""
        if self.folder:
            return read_mesh(self.folder / MESH_FILE)
        return ycb_scan(self.spec.ycb_name) if self.spec.ycb_name else usual_shape(self.name)

    @cached_property
    def mesh(self) -> Mesh:
        """The mesh in the object's frame, scaled to the object's true size."""
        mesh = self.scan.moved(self.object_from_scan)
        mesh = mesh.scaled(self.size / mesh.size)
        if self.spec.kind and not mesh.pieces:
            return replace(mesh, pieces=(flat_footed(mesh.hull, self.size[1] / 2),))
        return mesh

    @property
    def object_from_own(self) -> Pose:
        """The transform from the frame in which users read and write this object's poses.

        That is the mesh file's frame for an added object, and the object's frame for a built-in
        one.
        """
        return self.object_from_scan if self.folder else Pose()

    @cached_property
    def turns(self) -> list[Pose]:
        """The rotations that leave the object's shape the same, starting with the identity."""
        return turns_of(self.spec.symmetries)

    @cached_property
    def unseen_turns(self) -> list[Pose]:
        """Those of `turns` after which it also looks the same."""
        return turns_of(each for each in self.spec.symmetries if each.of_print or self.spec.plain)

    def nearest_alike(self, pose: Pose, other: Pose) -> Pose:
        """Gives the pose nearest in rotation to `other`, among those that look just like `pose`."""
        alike = (pose @ turn for turn in self.unseen_turns)
        return max(alike, key=lambda one: float(np.vdot(one.rotation, other.rotation)))

    def resized(self, size: ArrayLike) -> KnownObject:
        """Gives another instance of its kind, with the mesh and the grasps scaled to `size`."""
        factors = np.asarray(size) / self.size
        grasps = [
            grasp.model_copy(update={"position": tuple(_scaled_grasp(grasp, self.size, factors))})
            for grasp in self.spec.grasps
        ]
        spec = self.spec.model_copy(
            update={"size": tuple((self.size * factors).tolist()), "grasps": grasps}
        )
        resized = replace(self, spec=spec)
        vars(resized).update(scan=self.scan, mesh=self.mesh.scaled(factors))
        return resized

    @cached_property
    def object_from_bop(self) -> Pose:
        """The transform from BOP's model frame: the scan's, centred on its bounding box."""
        return self.object_from_scan @ Pose.at(self.scan.centre)


Catalogue = Mapping[str, KnownObject]
"""A catalogue holds objects by name. Where one is optional, the default is `known_objects()`."""


def ycb_scan(ycb_name: str) -> Mesh:
    folder = assets.OBJECTS.folder() / "ycb"
    return read_scan(folder / f"meshes/{ycb_name}.msh", folder / f"textures/{ycb_name}.png")


def _scaled_grasp(grasp: GraspTemplate, size: Array, factors: Array) -> list[float]:
    """Scales a grasp's position. Unless it is on a rim, it never comes nearer to the table."""
    x, y, z = np.multiply(grasp.position, factors).tolist()
    lowest = grasp.position[1] + size[1] * (factors[1] - 1) / 2
    return [x, y if grasp.part_width else min(y, lowest), z]


@cache
def built_in_objects() -> dict[str, KnownObject]:
    files = sorted((CONFIG / "objects").glob("*.yaml"))
    return {f.stem: KnownObject(f.stem, validate(ObjectFile, read_yaml(f), f)) for f in files}


def ycb_objects() -> dict[str, KnownObject]:
    """Gives the five YCB objects of the DOPE paper, by name."""
    return {name: known for name, known in built_in_objects().items() if known.spec.ycb_name}


def library_folder() -> Path:
    return data_folder() / "objects"


def known_objects(adding: KnownObject | None = None) -> dict[str, KnownObject]:
    """Gives the built-in objects and the user's, by name, and also one that is being added."""
    files = sorted(library_folder().glob(f"[!.]*/{SPEC_FILE}"))
    own = [*(read_object(file.parent) for file in files), *([adding] if adding else [])]
    return built_in_objects() | {known.name: known for known in own}


def read_object(folder: Path) -> KnownObject:
    """Reads a user's object from its folder, which need not be in the library."""
    return _own_object(file := folder / SPEC_FILE, file.stat().st_mtime_ns)


@cache
def _own_object(file: Path, changed: int) -> KnownObject:
    data = read_yaml(file)
    refuse_newer(data.get("format_version"), FORMAT_VERSION, file)
    return KnownObject(file.parent.name, validate(ObjectFile, data, file), file.parent)


def find_object(name: str, catalogue: Catalogue | None = None) -> KnownObject:
    """Finds an object by its short name or its YCB name, in any letter case."""
    everything = catalogue or known_objects()
    for known in everything.values():
        if name.strip().lower() in (known.name, known.spec.ycb_name):
            return known
    raise InputError(unknown_name("object", name, everything))
