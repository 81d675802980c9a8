"""What a simulated world holds: the scene file, and the bodies that a seed makes of it."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator
from scipy.spatial import ConvexHull

from grasp_app.boxes import Box
from grasp_app.errors import InputError, unknown_name
from grasp_app.files.documents import (
    NonNegative,
    PoseSection,
    Positive,
    Section,
    read_yaml,
    validate,
)
from grasp_app.geometry import Array, Pose, Z
from grasp_app.objects import kinds
from grasp_app.objects.catalogue import find_object, known_objects, standing_hull, upright
from grasp_app.objects.meshes import Mesh
from grasp_app.perception.constraints import top_surface
from grasp_app.settings.layers import Settings
from grasp_app.settings.robot import Arm, Slots
from grasp_app.settings.workcell import Bin, Solid
from grasp_app.world.workcell import fixed_obstacles, surface_box
from sim.faults import Fault
from sim.person import Reach, Whim
from sim.props import (
    MAX_SIDE,
    PROPS,
    Shape,
    file_mesh,
    model_of,
    object_from_own,
    shape_mesh,
    table_surface,
)

MAX_OBJECTS = 30
_NECKS = {"mustard": (-0.077, -0.061)}  # The y, in metres, at which its nozzle and its cap end.
_WEDGE = 0.05  # m: the thickness of the slab under a tilted box.
_GRAZING = 0.002  # m by which a thing may overlap a fixed one, since it then just settles.
_SET_ASIDE = (0.01, 0.02, 0.03, 0.04, 0.05)  # m by which a thing is moved out of a fixed one.
_ALLOWED_OVERLAP = 0.02  # m, between bounding boxes, which round things do not fill.
_DENSITY = 400  # kg/m³ of its box, for a thing with no `mass`: a part-filled carton.
_GREY = (0.6, 0.6, 0.6)

Side = Annotated[float, Field(ge=0.002, le=MAX_SIDE)]
Share = Annotated[float, Field(ge=0, le=1)]


def _usual_name(name: str) -> str:
    """A known object or a prop may be named in any letter case, or as YCB does."""
    with suppress(InputError):
        return find_object(name).name
    return name.strip().lower() if name.strip().lower() in PROPS else name.strip()


ObjectName = Annotated[str, Field(pattern=r"^[^#]{1,60}$"), AfterValidator(_usual_name)]


def _is_kind(name: str) -> bool:
    return name in known_objects() and bool(find_object(name).spec.kind)


class Nudge(Section):
    """Someone shifts and turns the object during the run."""

    at: NonNegative
    by: tuple[float, float] = (0, 0)
    turn_deg: float = 0


class ScenePerson(Section):
    pose: PoseSection | None = None
    """They hold their object out at this pose."""
    whim: Whim | None = None
    reaches: Reach | None = None


class SceneObject(Section):
    name: ObjectName
    instance: Annotated[int, Field(ge=0)] = 0
    """Above zero, this is another mug, mouse or stapler, which the estimator has never seen."""
    xy: tuple[float, float] | None = None
    yaw_deg: float = 0
    lying: bool = False
    """It lies on its back."""
    tilt_deg: Annotated[float, Field(ge=0, le=20)] = 0
    """A wedge is put under it."""
    nudge: Nudge | None = None
    pose: PoseSection | None = None
    on: ObjectName | None = None
    friction: NonNegative | None = None
    mass: Annotated[float, Field(ge=0.001, le=50)] | None = None
    shape: Shape | None = None
    mesh: Path | None = None
    """With either of these two it is a thing of no catalogue, and its name is free."""
    size: tuple[Side, Side, Side] | None = None
    colour: tuple[Share, Share, Share] | Literal["table"] | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        catalogue = [*known_objects(), *PROPS]
        own = [key for key in ("shape", "mesh", "size", "colour") if getattr(self, key)]
        if self.name in catalogue and own:
            raise ValueError(f"{self.name} is a built-in name, so it cannot have a `{own[0]}`")
        if self.name not in catalogue and not (self.shape or self.mesh):
            hint = "Any other name needs a `shape` or a `mesh`."
            raise ValueError(f"{unknown_name('object', self.name, catalogue)} {hint}")
        if self.shape and (self.mesh or not self.size):
            raise ValueError(f"{self.name} has a `shape`, so it needs a `size` and no `mesh`")
        return self

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if self.pose is None and self.xy is None and self.on is None:
            raise ValueError(f"{self.name} needs a place: `xy`, `on` or `pose`")
        if self.instance and not _is_kind(self.name):
            raise ValueError("only a mug, a mouse or a stapler can have an `instance`")
        extra = [key for key in ("xy", "on", "yaw_deg", "lying", "tilt_deg") if getattr(self, key)]
        if self.pose and extra:
            raise ValueError(f"{self.name} has a `pose`, so it cannot have `{extra[0]}`")
        return self

    def in_words(self) -> str:
        place = (
            f"on the {self.on}" if self.on else "at x {:.2f}, y {:.2f} m".format(*self.xy or (0, 0))
        )
        lean = ", on its back" * self.lying + f", tilted {self.tilt_deg:.0f}°" * bool(self.tilt_deg)
        size = " ({:.2f} x {:.2f} x {:.2f} m)".format(*self.size) if self.size else ""
        return f"{self.name}{size} {place}, turned {self.yaw_deg:.0f}°{lean}"


class Scene(Section):
    format_version: Literal[1] = 1
    objects: Annotated[list[SceneObject], Field(max_length=MAX_OBJECTS)] = []
    person: ScenePerson = ScenePerson()
    """In a task that has one, they bring their own object."""
    light: Positive | None = None
    """This is the room's brightness, where 1 is usual. By default it is drawn from the settings."""
    faults: Annotated[list[Fault], Field(max_length=100)] = []
    fingers: dict[Arm, Slots] = {}
    """The fingers are in these slots, as if an operator had moved them and said so."""
    bins: dict[str, Bin] = {}
    surfaces: dict[str, Solid] = {}
    """These two are added to the workcell's own."""

    def laid_over(self, settings: Settings) -> Settings:
        """Gives the settings as the operator who laid this table would have left them."""
        workcell = self.model_dump(mode="json", include={"bins", "surfaces"})
        changes = {"robot": {"fingers": self.fingers}, "workcell": workcell}
        return settings.overlaid(changes, "The scene")


def read_scene(file: Path) -> Scene:
    """Reads a scene, whose mesh files are named from the scene file's folder."""
    scene = validate(Scene, read_yaml(file), file)
    objects = [
        entry.model_copy(update={"mesh": entry.mesh and (file.parent / entry.mesh).resolve()})
        for entry in scene.objects
    ]
    return scene.model_copy(update={"objects": objects})


@dataclass(frozen=True, eq=False)
class Body:
    """One real copy of an object, which differs from its model."""

    name: str
    mesh: Mesh
    mass: float
    friction: float
    start: Pose
    wedge: Box | None = None
    nudge: Nudge | None = None

    @property
    def box(self) -> Box:
        return Box(self.name, self.start, self.mesh.size)

    def is_nudged(self, time: float) -> bool:
        """Says whether someone has just moved it."""
        return self.nudge is not None and 0 <= time - self.nudge.at < 0.05


def make_copy(name: str, settings: Settings, seed: int, index: int, instance: int = 0) -> Body:
    rng, errors = np.random.default_rng([2, seed, index]), settings.simulation.seed
    mesh, mass = model_of(name, instance)
    mesh = _with_neck(mesh, _NECKS[name]) if name in _NECKS else mesh
    mesh = mesh.scaled(1 + rng.uniform(-errors.size, errors.size, 3))
    if name not in PROPS and find_object(name).spec.plain:
        mesh = mesh.painted(kinds.paint(np.random.default_rng([20, seed, index])))
    return Body(
        name,
        mesh,
        mass * (1 + rng.uniform(-errors.mass, errors.mass)),
        rng.uniform(*errors.friction),
        Pose(),
    )


def _with_neck(bottle: Mesh, cuts: Sequence[float]) -> Mesh:
    """Makes a bottle's solid of several convex pieces. One hull would turn its cap into a cone."""
    points, foot = bottle.dense_points, standing_hull(bottle)
    *cap, body = (points[np.digitize(points[:, 1], cuts) == n] for n in range(len(cuts) + 1))
    pieces = [*cap, np.vstack([body, foot[foot[:, 1] > 0]])]
    return replace(bottle, pieces=tuple(each[ConvexHull(each).vertices] for each in pieces))


def _described_body(entry: SceneObject, settings: Settings, seed: int, index: int) -> Body:
    colour = entry.colour
    if entry.shape and entry.size:
        mesh, colour = shape_mesh(entry.shape, entry.size), colour or _GREY
    else:
        assert entry.mesh
        mesh = file_mesh(entry.mesh, entry.size)
    if colour:
        rgb = table_surface(seed).mean(axis=(0, 1)) if colour == "table" else 255 * np.array(colour)
        mesh = mesh.painted(np.full((8, 8, 3), rgb.round(), np.uint8))
    friction = np.random.default_rng([2, seed, index]).uniform(*settings.simulation.seed.friction)
    return Body(entry.name, mesh, _DENSITY * float(mesh.size.prod()), friction, Pose())


def make_bodies(scene: Scene, settings: Settings, base_from_table: Pose, seed: int) -> list[Body]:
    bodies: dict[int, Body] = {}
    waiting = dict(enumerate(scene.objects))
    _refuse_missing_supports(scene, settings.workcell.surfaces)
    surfaces = {name: surface_box(name, settings.workcell) for name in settings.workcell.surfaces}
    fixtures = fixed_obstacles(settings.workcell, base_from_table)[1:]
    while waiting:  # Each thing after what it stands on.
        built = {*surfaces, *(body.name for body in bodies.values())}
        index = next((i for i, entry in waiting.items() if not entry.on or entry.on in built), None)
        if index is None:
            raise InputError("The scene's objects stand `on` each other in a circle.")
        entry = waiting.pop(index)
        body = (
            _described_body(entry, settings, seed, index)
            if entry.shape or entry.mesh
            else make_copy(entry.name, settings, seed, index, entry.instance)
        )
        supports = [b.start.apply(b.mesh.hull) for b in bodies.values() if b.name == entry.on]
        supports += [box.corners for box in surfaces.values() if box.name == entry.on]
        start = _start(entry, body.mesh, supports, base_from_table)
        start = _clear_of(fixtures, replace(body, start=start)) if entry.xy else start
        bodies[index] = replace(
            body,
            start=start,
            mass=entry.mass or body.mass,
            friction=body.friction if entry.friction is None else entry.friction,
            wedge=_wedge(Box("", start, body.mesh.size)) if entry.tilt_deg else None,
            nudge=entry.nudge,
        )
    ordered = [bodies[index] for index in sorted(bodies)]
    _refuse_impossible(ordered, settings, base_from_table)
    return ordered


def _refuse_missing_supports(scene: Scene, surfaces: Collection[str]) -> None:
    for entry in scene.objects:
        others = [*surfaces, *(other.name for other in scene.objects if other is not entry)]
        if entry.on and entry.on not in others:
            kind = f"object or surface for {entry.name} to stand on,"
            raise InputError(unknown_name(kind, entry.on, others))


def _start(entry: SceneObject, mesh: Mesh, supports: list[Array], base_from_table: Pose) -> Pose:
    """`supports` are the points of each thing that it may stand on. The nearest one counts."""
    if entry.pose:
        pose = entry.pose.pose @ object_from_own(entry.name).inverse()
        # The rig's table is a few millimetres off the workcell's, which the file cannot know.
        sunk = -(base_from_table.inverse() @ pose).apply(mesh.hull)[:, 2].min()
        return pose.shifted(Z * sunk) if 0 < sunk < _ALLOWED_OVERLAP else pose
    boxes = [Box.around("support", points) for points in supports]
    x, y = entry.xy or boxes[-1].pose.position[:2]
    under = min(boxes, key=lambda box: np.hypot(*(box.pose.position[:2] - (x, y))), default=None)
    floor = under.top if under else base_from_table.apply([x, y, 0])[2]
    lean = Pose.at((0, 0, 0), (np.radians(90 * entry.lying - entry.tilt_deg), 0, 0))
    pose = upright((x, y, 0), np.radians(entry.yaw_deg)) @ lean
    return pose.shifted(Z * (floor + 0.0005 - pose.apply(mesh.hull)[:, 2].min()))


def _wedge(thing: Box) -> Box:
    """Gives a slab under a tilted box, with most of it sunk in the table."""
    top = top_surface(thing)
    length, width = np.abs(top.rotation.T @ thing.pose.rotation)[:2] @ thing.size
    below = 2 * top.distance_to(thing.pose) + _WEDGE / 2
    return Box("wedge", top @ Pose.at(-Z * below), np.array([0.9 * length, 0.9 * width, _WEDGE]))


def _overlaps(body: Body, fixed: Box) -> bool:
    if fixed.gap_to(body.box) >= 0:
        return False
    points = (fixed.pose.inverse() @ body.start).apply(body.mesh.dense_points)
    return bool((np.abs(points) < fixed.size / 2 - _GRAZING).all(axis=1).any())


def _clear_of(fixtures: list[Box], body: Body) -> Pose:
    """Gives a thing's start, moved a little if it would stand in a bin's wall or the like."""
    if not (hit := next((box for box in fixtures if _overlaps(body, box)), None)):
        return body.start
    for distance, angle in product(_SET_ASIDE, np.radians(np.arange(0, 360, 45))):
        start = body.start.shifted((distance * np.cos(angle), distance * np.sin(angle), 0))
        if all(box.gap_to(replace(body, start=start).box) > 0 for box in fixtures):
            said = "The simulated operator sets the %s %.0f cm aside, clear of the %s"
            logging.getLogger(__name__).info(said, body.name, distance * 100, hit.name)
            return start
    return body.start


def _refuse_impossible(bodies: list[Body], settings: Settings, base_from_table: Pose) -> None:
    table = settings.workcell.table
    for body in bodies:
        x, y, _ = body.start.position
        if not (table.x[0] <= x <= table.x[1] and table.y[0] <= y <= table.y[1]):
            raise InputError(
                f"The scene's {body.name} at ({x:g}, {y:g}) is off the table, which spans x "
                f"{list(table.x)} and y {list(table.y)}. Positions are in metres."
            )
        if (base_from_table.inverse() @ body.start).apply(body.mesh.hull)[:, 2].min() < -0.001:
            raise InputError(
                f"The scene's {body.name} is sunk in the table, whose top is at z = {table.height}."
            )
    for body, fixed in product(bodies, fixed_obstacles(settings.workcell, base_from_table)[1:]):
        if _overlaps(body, fixed):
            raise InputError(f"The scene's {body.name} overlaps the workcell's {fixed.name}.")
    for a, b in combinations(bodies, 2):
        if a.box.gap_to(b.box) < -_ALLOWED_OVERLAP:
            raise InputError(f"The scene's {a.name} and {b.name} overlap. Move one, or use `on`.")
