"""From a mesh and a few facts to an object's file: its frame, size, solids and tried grasps."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import ConvexHull

from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose, unit
from grasp_app.grasping.fingers import room_for
from grasp_app.grasping.proposing import grasp_of, propose, propose_parts
from grasp_app.grasping.templates import grasp_points
from grasp_app.objects import library
from grasp_app.objects.catalogue import GraspTemplate, KnownObject, ObjectFile, Symmetry
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.modelling import sizing, solids
from grasp_app.objects.modelling.mesh_files import Model, read_model
from grasp_app.objects.modelling.packages import SHAPES, package
from grasp_app.objects.modelling.parts import Part, Texture, surface_colours
from grasp_app.objects.modelling.pieces import convex_pieces
from grasp_app.objects.modelling.symmetries import ROUND, Surface, find_symmetries
from grasp_app.robot.gripper import PAD_OVERHANG, Grasp, Gripper
from grasp_app.settings.layers import Settings
from sim.grasp_trial import holds

_DENSITY = 450  # kg in a cubic metre: about that of the YCB groceries and of desk things.
_SAME_DIRECTION, _SAME_PLACE = np.cos(np.radians(10)), 0.006  # A cosine and metres, of two grasps.
_CARVING_DOUBT = 0.01  # m by which a thin tip may stand out from a model built from pictures.
_MOSTLY = 90  # Percent of the surface that must share a symmetry that the user states.


@dataclass(frozen=True)
class Facts:
    source: str | Model
    """This is a mesh's file, one of SHAPES, or a model that was built from pictures."""
    size: Array | None = None
    units: str | None = None
    mass: float | None = None
    symmetries: Sequence[str] = ()
    up: str | None = None
    faces: Path | None = None
    plain: bool = False
    bop_id: int | None = None


@dataclass(frozen=True)
class Description:
    spec: ObjectFile
    scan: Mesh
    notes: list[str]
    tried: int
    """So many grasps were tried in physics."""


@dataclass(frozen=True)
class Measurement:
    """What is known of an object before any grasp is tried."""

    model: Model
    mesh: Mesh
    """This is in metres, in the object's frame."""
    object_from_mesh: Pose
    symmetries: list[Symmetry]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        # The sides of the object's box, in the order of the file's axes that they lie nearest.
        order = linear_sum_assignment(np.abs(self.object_from_mesh.rotation.T), maximize=True)[1]
        return {
            "size_mm": (self.mesh.size[order] * 1000).round(1).tolist(),
            "mean_rgb": self.model.mean_rgb.round(1).tolist(),
            "plain": self.model.is_plain,
            "notes": self.notes,
        }


def measure(facts: Facts, ask: Callable[[str], str]) -> Measurement:
    model = _model(facts)
    frame = solids.standing_frame(model.mesh, _axis(facts.up) if facts.up else model.up)
    standing, notes, units = model.mesh.moved(frame), list(model.notes), facts.units
    if model.in_metres:
        notes += ["It states its own unit, so --units is not used."] * bool(units)
        units = "m" if facts.size is None else None
    scale = model.length * sizing.metres_per_unit(
        standing.size * model.length, facts.size, units, ask
    )
    size = sizing.true_size(standing.size * scale, facts.size)
    mesh = standing.scaled(size / standing.size)
    frame = Pose(frame.rotation, frame.position * scale)
    surface = Surface(mesh)
    symmetries = [_symmetry(text, frame, surface) for text in facts.symmetries]
    if facts.size is None:
        notes.append("Its size is the mesh's. Each 1% that this is off puts it 1% off in distance.")
    return Measurement(model, mesh, frame, symmetries or find_symmetries(surface), notes)


def describe(name: str, facts: Facts, settings: Settings, ask: Callable[[str], str]) -> Description:
    bop_id, found = library.free_id(name, facts.bop_id), measure(facts, ask)
    mesh = replace(found.mesh, pieces=convex_pieces(found.mesh))
    about = {"bop_id": bop_id, "plain": found.model.is_plain, "symmetries": found.symmetries}
    about |= {"carved": True} if isinstance(facts.source, Model) else {}
    return _described(name, mesh, found.object_from_mesh, facts.mass, about, found.notes, settings)


def describe_cuboid(name: str, size: Array, mass: float | None, settings: Settings) -> Description:
    """Describes an object of which only DOPE's box is known."""
    mesh = package("box", size, None)[0]
    about = {"bop_id": library.free_id(name, None), "plain": True, "only_a_box": True}
    return _described(name, replace(mesh, pieces=(mesh.hull,)), Pose(), mass, about, [], settings)


def _described(
    name: str, mesh: Mesh, frame: Pose, mass: float | None,
    about: Mapping[str, object], notes: list[str], settings: Settings,
) -> Description:  # fmt: skip
    if mass is None:
        volume = sum(ConvexHull(piece).volume for piece in mesh.pieces)
        mass = max(round(_DENSITY * volume, 3), 0.005)
        notes.append(
            f"Its mass is a guess, {mass * 1000:.0f} g. Weigh it, and correct object.yaml."
        )
    if mass > settings.robot.payload:
        notes.append(f"It is too heavy: the arm lifts {settings.robot.payload:g} kg.")
    spec = ObjectFile.model_validate(
        {
            "format_version": 1,
            "scan_rotation": frame.rotation.tolist(),
            "scan_translation": frame.position.tolist(),
            "size": mesh.size.round(5).tolist(),
            "mass": mass,
            "stands_on": solids.faces_to_stand_on(mesh),
            **about,
        }
    )
    known = KnownObject(name, spec)
    vars(known).update(mesh=mesh)
    grasps, tried = _proven_grasps(known, settings)
    spec = spec.model_copy(update={"grasps": grasps})
    return Description(spec, mesh.moved(frame.inverse()), notes, tried)


def _model(facts: Facts) -> Model:
    if isinstance(facts.source, Model):
        return facts.source
    if facts.source not in SHAPES:
        if facts.faces:
            raise InputError(f"--faces is for a {' or a '.join(SHAPES)}, not for a mesh.")
        return read_model(Path(facts.source), facts.plain)
    if facts.size is None:
        raise InputError(f"A {facts.source} needs --size: its width x depth x height.")
    return built_model(*package(facts.source, facts.size, facts.faces), facts.faces is None)


def built_model(mesh: Mesh, notes: list[str], is_plain: bool = False) -> Model:
    """Gives the model of a mesh that was made here, in metres and with z up."""
    part = Part.of(mesh.vertices, mesh.faces, texture=Texture(mesh.texture, mesh.uv))
    length, mean_rgb = float(mesh.size.max()), surface_colours([part]).mean(axis=0)
    return Model(mesh.scaled(1 / length), length, is_plain, notes, mean_rgb, in_metres=True)


def _axis(text: str) -> Array:
    if not (match := re.fullmatch(r"\s*([+-]?)([xyz])\s*", text.lower())):
        raise InputError(f"'{text}' is not an axis. Write such as z or -y.")
    return np.asarray(np.eye(3)["xyz".index(match[2])] * float(f"{match[1]}1"))


def _symmetry(text: str, frame: Pose, surface: Surface) -> Symmetry:
    match = re.fullmatch(r"\s*([xyz])\s*(?:[:= ]\s*(\d{1,2}|round|inf))?\s*", text.lower())
    if not match or match[2] in ("0", "1", "00", "01"):
        raise InputError(
            f"'{text}' is not a symmetry. Write the mesh's axis and how often it repeats in a "
            "turn, such as z:2 or z:round."
        )
    order = min(int(match[2]), ROUND) if (match[2] or "").isdigit() else ROUND
    axis = unit(frame.rotation @ _axis(match[1]))
    if (miss := surface.shape_miss(axis, order, _MOSTLY)) > surface.slack:
        raise InputError(
            f"The mesh has no symmetry {text}: turned so, it is {miss * 1000:.0f} mm off."
        )
    return surface.symmetry(axis, order)


def _centre_of_mass(mesh: Mesh) -> Array:
    volumes = [ConvexHull(piece).volume for piece in mesh.pieces]
    return np.asarray(np.average([solids.centre_of_mass(p) for p in mesh.pieces], 0, volumes))


def _distinct(templates: list[GraspTemplate], turns: list[Pose]) -> list[GraspTemplate]:
    """Leaves out each template that a symmetry makes of an earlier one."""
    rotations, kept = np.array([turn.rotation for turn in turns]), list[GraspTemplate]()

    def repeats(new: GraspTemplate, old: GraspTemplate) -> bool:
        same = np.abs(rotations @ old.closing @ new.closing) > _SAME_DIRECTION
        same &= rotations @ old.approach @ new.approach > _SAME_DIRECTION
        gaps = np.linalg.norm(rotations @ old.position - new.position, axis=1)
        return bool((gaps[same] < _SAME_PLACE).any())

    for template in templates:
        if not any(repeats(template, old) for old in kept):
            kept.append(template)
    return kept


def _proven_grasps(known: KnownObject, settings: Settings) -> tuple[list[GraspTemplate], int]:
    """Gives the templates that hold in physics, and how many grasps were tried.

    Each is tried in whichever slots suit it best, so that it is there when the fingers are moved.
    """
    mesh, hand = known.mesh, Gripper.of(settings.robot, next(iter(settings.robot.arms)))
    points, centre = grasp_points(known), _centre_of_mass(mesh)
    doubt = _CARVING_DOUBT * known.spec.carved
    shallow = hand.spec.model_copy(update={"depth": hand.palm_depth + PAD_OVERHANG - doubt})
    shape = points, centre, solids.resting_directions(mesh.vertices), replace(hand, spec=shallow)
    templates = _distinct([*propose(*shape), *propose_parts(*shape)], known.turns)
    by_gripper: dict[Gripper, dict[tuple[int, int], Grasp]] = defaultdict(dict)
    for index, template in enumerate(templates):
        for variant, offset in enumerate([(0, 0, 0), *template.slide]):
            if grasp := grasp_of(template, points, hand, offset):
                gripper = max(hand.adjustments, key=lambda each: room_for(grasp, each))
                if grasp.fits(gripper):
                    by_gripper[gripper][index, variant] = grasp
    held = {
        key
        for gripper, grasps in by_gripper.items()
        for key, is_held in zip(
            grasps, holds(known, list(grasps.values()), gripper, settings), strict=True
        )
        if is_held
    }
    proven = []
    for index, template in enumerate(templates):
        offsets = np.array([(0, 0, 0), *template.slide])
        if len(good := offsets[[(index, variant) in held for variant in range(len(offsets))]]):
            moved = {
                "position": (template.position + good[0]).round(5).tolist(),
                "slide": (good[1:] - good[0]).round(5).tolist(),
            }
            proven.append(GraspTemplate.model_validate(template.model_dump() | moved))
    return proven, sum(map(len, by_gripper.values()))
