"""Adds a robot to a MuJoCo model."""

from enum import IntEnum, IntFlag
from typing import Any

import mujoco
import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose
from grasp_app.robot.model import ArmModel, RobotModel
from grasp_app.robot.shapes import Shape


class Kind(IntFlag):
    """What a solid belongs to. It is MuJoCo's `contype`."""

    FIXED = 1
    OBJECT = 2
    FIRST_ARM = 4
    SECOND_ARM = 8
    PERSON = 16


class Layer(IntEnum):
    """MuJoCo's geom group. Software rendering pays for each triangle, so the robot's own cameras
    are shown a coarser robot, and in a binned picture coarser objects too."""

    ROOM = 0
    OBJECTS = 1
    ROBOT = 2
    HIDDEN = 3
    COARSE_OBJECTS = 4
    COARSE_ROBOT = 5


ARM_KINDS = Kind.FIRST_ARM, Kind.SECOND_ARM
ROBOT = Kind.FIRST_ARM | Kind.SECOND_ARM
HIDDEN = Layer.HIDDEN
_ROBOT_DETAIL, _HAND_DETAIL = 0.035, 0.004  # m. A wrist camera sees the hand from close by.
# The servos from shoulder to wrist, spread over however many joints an arm has.
_STIFFNESS = (2500, 2500, 1800, 1800, 500, 500, 250)  # N m / rad: a few newtons for a millimetre.
_DAMPING = (130, 130, 70, 70, 12, 12, 5)  # N m s / rad: enough that no joint rings.
FINGER_STIFFNESS = 12_000  # N/m: a finger reaches its full force within a few millimetres.


def placed(pose: Pose) -> dict[str, Array]:
    return {"pos": pose.position, "quat": pose.quaternion_wxyz}


def solid(kind: Kind, meets: Kind) -> dict[str, int]:
    return {"contype": int(kind), "conaffinity": int(meets)}


def add_box(body: Any, box: Box, **attributes: Any) -> None:
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX, size=box.size / 2, **placed(box.pose), **attributes
    )


def add_mesh(spec: Any, body: Any, mesh: dict[str, Any], **attributes: Any) -> None:
    name = f"mesh{len(spec.meshes)}"
    spec.add_mesh(name=name, **mesh)
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, **attributes)


def drawn(vertices: Array, faces: Array) -> dict[str, Any]:
    shell = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # The only kind that a flat mesh has.
    return {"uservert": vertices.ravel(), "userface": faces.ravel(), "inertia": shell}


def clustered(places: Array, faces: Array) -> tuple[Array, Array]:
    """Merges the vertices whose rows of `places` round alike. Gives the index of one vertex of
    each cluster, and the faces between those."""
    _, kept, cluster = np.unique(places.round(), axis=0, return_index=True, return_inverse=True)
    merged = cluster.ravel()[faces]
    merged = merged[(merged != np.roll(merged, 1, axis=1)).all(axis=1)]
    merged = merged[np.unique(np.sort(merged, axis=1), axis=0, return_index=True)[1]]
    return (kept, merged) if len(merged) >= min(len(faces), 8) else clustered(2 * places, faces)


LOOKS_ONLY = {"contype": 0, "conaffinity": 0, "mass": 0}


def add_body(spec: Any, robot: RobotModel) -> None:
    """Adds all of the robot that does not move."""
    contact = solid(Kind.FIXED, Kind.OBJECT) | {"name": "robot's body"}
    _add_shape(spec, spec.worldbody, robot.body_shape, contact)


def add_arm(spec: Any, arm: ArmModel, kind: Kind) -> Any:
    """Adds an arm with its hand, and gives the hand's body."""
    contact = solid(kind, ~kind) | {"name": f"{arm.name} arm"}
    body, along = spec.worldbody, np.linspace(0, len(_STIFFNESS) - 1, arm.tool_frame)
    for index, (link, frame) in enumerate(zip(arm.links, arm.kinematics.chain, strict=False)):
        moments, axes = np.linalg.eigh(link.inertia)
        moments[2] = min(moments[2], moments[0] + moments[1])  # Some URDFs give impossible ones.
        body = body.add_body(
            name=f"{arm.name}_link{index}",
            **placed(Pose(frame[:, :3], frame[:, 3])),
            mass=link.mass,
            ipos=link.centre_of_mass,
            iquat=Pose(axes * np.linalg.det(axes)).quaternion_wxyz,
            inertia=moments,
            explicitinertial=True,
            gravcomp=1,
        )
        joint = f"{arm.name}_joint{index}"
        body.add_joint(name=joint, range=[link.lower, link.upper], armature=0.1)
        gains = (np.interp(along[index], range(len(g)), g) for g in (_STIFFNESS, _DAMPING))
        _add_servo(spec, joint, *gains, effort=link.effort)
        # The shoulder sits inside the body's convex pieces.
        _add_shape(spec, body, link.shape, contact if index > 1 else None)
    hand = _add_lump(body, f"{arm.name}_hand", arm.wrist_from_hand, arm.gripper.spec.mass)
    _add_shape(spec, hand, arm.palm_shape, None)
    for box in arm.palm_boxes:
        add_box(hand, box, group=HIDDEN, **contact | {"name": f"{arm.name} gripper#{box.name}"})
    _add_fingers(spec, hand, arm, contact)
    return hand


def _add_fingers(spec: Any, hand: Any, arm: ArmModel, contact: dict[str, Any]) -> None:
    gripper, names = arm.gripper, [f"{arm.name}_finger{side}" for side in (0, 1)]
    travel = (gripper.open_gap - gripper.closed_gap) / 2
    for name, frame in zip(names, gripper.finger_frames(0), strict=True):
        finger = _add_lump(hand, name, gripper.hand_from_tool @ frame, 0.03)
        finger.add_joint(
            name=name,
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=[0, 1, 0],
            range=[-0.001, travel + 0.001],
            armature=1,
            damping=120,
        )
        _add_servo(spec, name, FINGER_STIFFNESS, 0, effort=gripper.spec.force)
        _add_shape(spec, finger, arm.finger_shape, None)
        for index, box in enumerate(gripper.finger):
            named = contact | {"name": f"{arm.name} finger#{name}.{index}"}
            add_box(finger, box, group=HIDDEN, **named)
    spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT, name1=names[0], name2=names[1], solref=[0.004, 1]
    )


def _add_lump(parent: Any, name: str, pose: Pose, mass: float) -> Any:
    inertia = np.full(3, mass * 0.001)
    return parent.add_body(
        name=name,
        **placed(pose),
        mass=mass,
        ipos=[0, 0, 0],
        inertia=inertia,
        explicitinertial=True,
        gravcomp=1,
    )


def _add_servo(spec: Any, joint: str, stiffness: float, damping: float, *, effort: float) -> None:
    servo = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=stiffness, kv=damping)
    servo.forcerange = [-effort, effort]


def _add_shape(spec: Any, body: Any, shape: Shape, contact: dict[str, Any] | None) -> None:
    for skin in shape.skins:
        rgba = [*np.maximum(skin.rgb, 0.1), 1]
        detail = _HAND_DETAIL if "finger" in body.name else _ROBOT_DETAIL
        kept, faces = clustered(skin.vertices / detail, skin.faces)
        for layer, mesh in (
            (Layer.ROBOT, drawn(skin.vertices, skin.faces)),
            (Layer.COARSE_ROBOT, drawn(skin.vertices[kept], faces)),
        ):
            add_mesh(spec, body, mesh, rgba=rgba, group=layer, **LOOKS_ONLY)
    if contact:
        for piece in shape.pieces:
            named = contact | {"name": f"{contact['name']}#{len(spec.meshes)}"}
            add_mesh(
                spec, body, {"uservert": piece.ravel(), "maxhullvert": 48}, group=HIDDEN, **named
            )
