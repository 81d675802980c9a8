"""Adds Baxter to a MuJoCo model."""

from enum import IntEnum, IntFlag
from typing import Any

import mujoco
import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose
from grasp_app.robot import gripper
from grasp_app.robot.description import Shape, baxter
from grasp_app.robot.gripper import Gripper
from grasp_app.settings import Arm


class Kind(IntFlag):
    """Of a solid; MuJoCo's `contype`."""

    FIXED = 1
    OBJECT = 2
    LEFT = 4
    RIGHT = 8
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


HIDDEN = Layer.HIDDEN
_ROBOT_DETAIL, _HAND_DETAIL = 0.035, 0.004  # m. A wrist camera sees the hand from close by.
_STIFFNESS = (2500, 2500, 1800, 1800, 500, 500, 250)  # N m / rad: a few newtons for a millimetre.
_DAMPING = (130, 130, 70, 70, 12, 12, 5)
_FINGER_STIFFNESS = 12_000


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


def add_body(spec: Any) -> None:
    _add_shape(
        spec,
        spec.worldbody,
        baxter().body(),
        solid(Kind.FIXED, Kind.OBJECT) | {"name": "robot's body"},
    )


def add_arm(spec: Any, arm: Arm, fingers: Gripper) -> Any:
    """Gives the hand's body."""
    contact = solid(Kind[arm.upper()], ~Kind[arm.upper()]) | {"name": f"{arm} arm"}
    body = spec.worldbody
    for index, link in enumerate(baxter().links(arm)):
        body = body.add_body(
            name=link.name,
            **placed(link.parent_from_link),
            mass=link.mass,
            ipos=link.centre_of_mass,
            fullinertia=link.inertia,
            explicitinertial=True,
            gravcomp=1,
        )
        body.add_joint(name=link.joint, range=[link.lower, link.upper], armature=0.1)
        _add_servo(spec, link.joint, _STIFFNESS[index], _DAMPING[index], link.effort)
        # The shoulder sits inside the torso's convex pieces.
        _add_shape(spec, body, baxter().shape(link.name), contact if index > 1 else None)
    hand = _add_lump(body, f"{arm}_hand", baxter().wrist_from_hand(arm), 0.49)
    contact["name"] = f"{arm} gripper"
    _add_shape(spec, hand, baxter().shape(f"{arm}_gripper_base_link", f"{arm}_hand_link"), contact)
    _add_fingers(spec, hand, arm, fingers, contact)
    return hand


def _add_fingers(spec: Any, hand: Any, arm: Arm, fingers: Gripper, contact: dict[str, Any]) -> None:
    link = "l_gripper_l_finger"  # The one with a paddle, on the +y side.
    looks = baxter().shape(link) + baxter().shape(f"{link}_tip", link)
    travel = (fingers.open_gap - fingers.closed_gap) / 2
    for side, frame in enumerate(fingers.finger_frames(0)):
        name = f"{arm}_finger{side}"
        finger = _add_lump(hand, name, fingers.hand_from_tool @ frame, 0.03)
        slide = mujoco.mjtJoint.mjJNT_SLIDE
        finger.add_joint(
            name=name,
            type=slide,
            axis=[0, 1, 0],
            range=[-0.001, travel + 0.001],
            armature=1,
            damping=120,
        )
        _add_servo(spec, name, _FINGER_STIFFNESS, 0, gripper.FINGER_FORCE)
        _add_shape(spec, finger, looks.moved(gripper.URDF_FINGER), None)
        for box in gripper.FINGER:
            add_box(
                finger, box, group=HIDDEN, **contact | {"name": f"{arm} finger#{side}{box.name}"}
            )
    spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT,
        name1=f"{arm}_finger0",
        name2=f"{arm}_finger1",
        solref=[0.004, 1],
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


def _add_servo(spec: Any, joint: str, stiffness: float, damping: float, effort: float) -> None:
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
