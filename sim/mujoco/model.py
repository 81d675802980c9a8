"""Builds the MuJoCo model of a workcell."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from grasp_app.boxes import Box
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose, Z
from grasp_app.objects.catalogue import find_object, standing_hull
from grasp_app.objects.meshes import Mesh
from grasp_app.robot.model import RobotModel, robot_model
from grasp_app.settings.layers import Settings
from grasp_app.world.workcell import fixed_obstacles
from sim.faults import Fault
from sim.mujoco.actor import add_limbs
from sim.mujoco.lights import LAMPS, set_lights
from sim.mujoco.robot import (
    ARM_KINDS,
    HIDDEN,
    LOOKS_ONLY,
    Kind,
    Layer,
    add_arm,
    add_body,
    add_box,
    add_mesh,
    clustered,
    drawn,
    placed,
    solid,
)
from sim.person import AWAY, Person, Reach, Role, offered_pose, reaching_arm
from sim.props import table_surface
from sim.rig import Rig
from sim.scene import Body, ScenePerson, make_copy

TIMESTEP = 0.002  # s: five steps of physics for each tick.
_FLOOR = -0.925  # m: the z of the floor, which puts the usual tables at a desk's height.
_COARSE, _COARSE_UV = 0.016, 0.1  # m, and a share of the texture: a few pixels when binned.
_FEW_FACES = 1000  # A mesh with no more is drawn quickly enough as it is.
OPTICAL_FROM_MUJOCO = Pose.at((0, 0, 0), (np.pi, 0, 0))
_SPECTATOR = Pose.looking_at((1.85, -0.62, 0.62), (0.45, 0, 0.2))


@dataclass(frozen=True, eq=False)
class World:
    """Everything that makes one simulation."""

    settings: Settings
    rig: Rig
    seed: int
    bodies: list[Body] = field(default_factory=list)
    sheets: list[Mesh] = field(default_factory=list)
    """These are flat prints, such as a checkerboard, in the base frame."""
    person: Person | None = None
    reach: Reach | None = None
    faults: Sequence[Fault] = ()


def with_person(world: World, role: Role, name: str, wishes: ScenePerson) -> World:
    """Adds a person, who brings the object with them unless they have come to take it."""
    known, bodies, settings = find_object(name), list(world.bodies), world.settings
    pose = wishes.pose.pose if wishes.pose else offered_pose(role, settings, world.seed)
    if role != "take":
        bodies.append(
            replace(
                make_copy(known.name, settings, world.seed, len(bodies)), start=pose.shifted(AWAY)
            )
        )
    copies = [index for index, body in enumerate(bodies) if body.name == known.name]
    if not copies:
        raise InputError(f"The scene has no {known.name} to give.")
    floor = settings.workcell.table.height
    person = Person.holding(
        role, wishes.whim, copies[-1], bodies[copies[-1]].mesh, pose, floor, world.seed
    )
    return replace(world, bodies=bodies, person=person)


def build_model(world: World) -> Any:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    option = spec.option
    option.timestep, option.integrator = TIMESTEP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # With MuJoCo's default contacts a held object creeps out of the fingers.
    option.cone, option.impratio, option.noslip_iterations = mujoco.mjtCone.mjCONE_ELLIPTIC, 10, 3
    _add_room(spec, world)
    robot, mounts = robot_model(world.settings.robot), {"waist": spec.worldbody}
    add_body(spec, robot)
    _add_stand(spec, robot)
    for (name, arm), kind in zip(robot.arms.items(), ARM_KINDS, strict=False):
        mounts[name] = add_arm(spec, arm, kind)
    for name, camera in world.rig.cameras.items():
        mounts[name].add_camera(name=name, **placed(camera.mount @ OPTICAL_FROM_MUJOCO))
    spec.worldbody.add_camera(name="spectator", fovy=48, **placed(_SPECTATOR @ OPTICAL_FROM_MUJOCO))
    for sheet in world.sheets:
        add_textured(spec, spec.worldbody.add_body(mocap=True), sheet, shine=0.05)
    for index, body in enumerate(world.bodies):
        _add_object(spec, f"object{index}", body)
    if world.person:
        add_limbs(spec, "person", world.person.limbs, world.seed)
    if world.reach:
        add_limbs(spec, "visitor", reaching_arm(world.seed), world.seed)
    model = spec.compile()
    set_lights(model, np.random.default_rng([4, world.seed]), world.settings.simulation.seed.light)
    return model


def _add_room(spec: Any, world: World) -> None:
    visual, brightness = spec.visual, min(sum(world.settings.simulation.seed.light) / 2, 1)
    visual.headlight.diffuse = visual.headlight.specular = [0, 0, 0]
    visual.quality.offsamples, visual.quality.shadowsize = 0, 1024
    spec.stat.extent, visual.map.znear, visual.map.zfar = 1.0, 0.015, 10
    spec.add_texture(
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX, builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
        rgb1=[0.8 * brightness] * 3, rgb2=[0.6 * brightness] * 3, width=32, height=192,
    )  # fmt: skip
    for index in range(len(LAMPS)):
        spec.worldbody.add_light(cutoff=80 if index else 30, exponent=0, castshadow=not index)

    workcell = world.settings.workcell
    table, camera, *keep_out = fixed_obstacles(workcell, world.rig.base_from_table)
    for index, box in enumerate([table, camera, *keep_out]):
        group = HIDDEN if box is table or box is camera else 0
        contact = solid(Kind.FIXED, Kind.OBJECT) | {"name": f"{box.name}#{index}"}
        add_box(spec.worldbody, box, group=group, rgba=[0.5, 0.55, 0.6, 1], **contact)
    housing = Box(
        "", world.rig.cameras["waist"].mount @ Pose.at(-Z * 0.02), np.array([0.09, 0.03, 0.04])
    )
    add_box(spec.worldbody, housing, rgba=[0.08, 0.08, 0.08, 1], **LOOKS_ONLY)
    add_box(
        spec.worldbody,
        Box("", table.pose.shifted(-Z * 0.002), table.size),
        rgba=[0.3, 0.22, 0.15, 1],
        **LOOKS_ONLY,
    )
    top = sheet_mesh(table_surface(world.seed), *table.size[:2])
    add_textured(
        spec, spec.worldbody, top.moved(table.pose @ Pose.at(Z * table.size[2] / 2)), shine=0.1
    )
    floor = mujoco.mjtGeom.mjGEOM_PLANE
    spec.worldbody.add_geom(
        name="floor", type=floor, pos=Z * _FLOOR, size=[9, 9, 3], rgba=[0.45, 0.46, 0.48, 1],
        **solid(Kind.FIXED, Kind.OBJECT),
    )  # fmt: skip


def _add_stand(spec: Any, robot: RobotModel) -> None:
    """Draws a column under a robot that does not reach the floor."""
    corners = np.vstack([box.corners for box in robot.body] or [np.zeros(3)])
    if (top := corners[:, 2].min()) > _FLOOR + 0.1:
        middle = corners[corners[:, 2] < top + 0.01].mean(axis=0)
        stand = Box.between("", middle * (1, 1, 0) + Z * _FLOOR, middle, 0.2)
        add_box(spec.worldbody, stand, rgba=[0.3, 0.32, 0.35, 1], **LOOKS_ONLY)


def sheet_mesh(picture: Array, width: float, height: float) -> Mesh:
    """Gives a rectangle about the origin, facing +z, with the picture's top towards +y."""
    uv = np.array([[0.0, 1], [1, 1], [1, 0], [0, 0]])
    vertices = np.column_stack([(uv - 0.5) * [width, -height], np.zeros(4)])
    return Mesh(vertices, np.array([[0, 1, 2], [0, 2, 3]], np.int32), uv, picture)


def _add_object(spec: Any, name: str, body: Body) -> None:
    added = spec.worldbody.add_body(name=name, **placed(body.start))
    added.add_freejoint()
    add_textured(spec, added, body.mesh, shine=0.3, layers=(Layer.OBJECTS, Layer.COARSE_OBJECTS))
    pieces = body.mesh.pieces or [standing_hull(body.mesh)]
    volumes = np.array([ConvexHull(piece).volume for piece in pieces])
    for index, (piece, share) in enumerate(zip(pieces, volumes / volumes.sum(), strict=True)):
        add_mesh(
            spec,
            added,
            {"uservert": piece.ravel()},
            name=f"{body.name}#{name}.{index}",
            group=HIDDEN,
            mass=body.mass * share,
            # Its friction and stiffness hold against the fingers and the table alike.
            priority=1,
            condim=4,
            friction=[body.friction, body.friction * 0.005, 0],
            solref=[0.004, 1],
            solimp=[0.95, 0.99, 0.001, 0.5, 2],
            **solid(Kind.OBJECT, ~Kind.PERSON),
        )
    if body.wedge:
        contact = solid(Kind.FIXED, Kind.OBJECT) | {"name": f"wedge#{name}"}
        add_box(spec.worldbody, body.wedge, rgba=[0.35, 0.3, 0.25, 1], **contact)


def add_textured(
    spec: Any, body: Any, mesh: Mesh, shine: float, layers: Sequence[Layer] = (Layer.ROOM,)
) -> None:
    name = f"texture{len(spec.textures)}"
    height, width = mesh.texture.shape[:2]
    texture = spec.add_texture(
        name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height, nchannel=3
    )
    texture.data = mesh.texture.tobytes()
    material = spec.add_material(name=name, specular=shine, shininess=0.4)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    for layer in layers:
        kept, faces = np.arange(len(mesh.vertices)), mesh.faces
        if layer is Layer.COARSE_OBJECTS and len(faces) > _FEW_FACES:
            places = np.hstack([mesh.vertices / _COARSE, mesh.uv / _COARSE_UV])
            kept, faces = clustered(places, faces)
        mapped = {
            "usertexcoord": mesh.uv[kept].ravel(),
            "userfacetexcoord": faces.ravel(),
            "smoothnormal": True,
        }
        shape = drawn(mesh.vertices[kept], faces) | mapped
        add_mesh(spec, body, shape, material=name, group=layer, **LOOKS_ONLY)
