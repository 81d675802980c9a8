"""A robot as its files describe it. The planner uses this, and never the simulator's copy."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose, Z
from grasp_app.robot.gripper import Gripper
from grasp_app.robot.kinematics import Kinematics
from grasp_app.robot.postures import waiting_posture
from grasp_app.robot.shapes import Shape, convex_shape, mesh_shape
from grasp_app.robot.urdf import Urdf
from grasp_app.settings.robot import Arm, HandSettings, MeshFile, RobotSettings, WristCamera

_DARK = (0.2, 0.2, 0.2)
_CAMERA_SETBACK = 0.11  # m from the fingertips, at which a default camera sees a whole grasp.


@dataclass(frozen=True, eq=False)
class Part:
    """A box that moves with one of an arm's frames."""

    frame: int
    box: Box


class ArmModel:
    """One arm with its hand. Its frames are its moving links, and then the tool."""

    def __init__(self, name: Arm, settings: RobotSettings, urdf: Urdf, body: list[Box]) -> None:
        spec = settings.arms[name]
        self.name, self.gripper, self.body = name, Gripper.of(settings, name), body
        self.links, last_from_flange = urdf.chain(spec.flange)
        self.tool_frame = len(self.links)
        self.wrist_from_hand = last_from_flange @ Pose.at((0, 0, 0), Z * np.radians(spec.turn_deg))
        self.kinematics = Kinematics(
            settings.mount.pose, self.links, self.wrist_from_hand @ self.gripper.hand_from_tool
        )
        if not any(link.shape.pieces for link in self.links):
            raise InputError(f"{urdf.file} gives the {name} arm no shape to check collisions with.")

        camera = spec.camera or spec.hand.camera or _usual_camera(spec.hand)
        self.hand_from_camera = camera.pose
        housing = [_housing(camera)] if camera.size else []
        fittings = [
            Box(f"fitting {number}", Pose.at(block.centre), np.array(block.size))
            for number, block in enumerate(spec.hand.fittings)
        ]
        self.palm_boxes = [self.gripper.palm, *fittings, *housing]
        """The palm, its fittings and the camera's housing, in the hand's frame."""
        self.palm_shape = _looks(urdf, spec.hand.palm_meshes, [self.gripper.palm, *fittings])
        self.palm_shape += _looks(urdf, (), housing)
        self.finger_shape = _looks(urdf, spec.hand.finger_meshes, self.gripper.finger)

        tool_from_hand = self.gripper.hand_from_tool.inverse()
        self.rigid_parts = [
            Part(index, Box.around(f"{name} arm", piece))
            for index, link in enumerate(self.links)
            for piece in link.shape.pieces
        ] + [self._on_tool(box.moved(tool_from_hand)) for box in self.palm_boxes]
        """These are all of its parts but the fingers."""
        self.ready = self._ready(settings)
        """It waits at these joint angles."""

    def parts(self, opening: float) -> list[Part]:
        """Gives all of its parts, with the fingers last."""
        return self.rigid_parts + [self._on_tool(b) for b in self.gripper.finger_boxes(opening)]

    def boxes(self, joints: Array, opening: float) -> list[Box]:
        """Gives its parts' boxes in the base frame, with the fingers last."""
        frames = self.kinematics.frames(joints)
        return [part.box.moved(frames[part.frame]) for part in self.parts(opening)]

    def hand_pose(self, joints: Array) -> Pose:
        """Gives `base_from_hand`."""
        return self.kinematics.forward(joints) @ self.gripper.hand_from_tool.inverse()

    @cached_property
    def self_collisions(self) -> Array:
        """Says for each pair of its rigid parts whether to check the first against the second.

        Parts that are fewer than three joints apart are left out, and so are those whose boxes
        touch in most postures: the real links cannot meet there.
        """
        rng, kinematics = np.random.default_rng(0), self.kinematics
        frames = np.array([part.frame for part in self.rigid_parts])
        checked = frames[:, None] - frames >= 3
        touching = np.zeros(checked.shape)
        for joints in rng.uniform(kinematics.lower, kinematics.upper, (12, self.tool_frame)):
            boxes = self.boxes(joints, 1.0)
            for outer, inner in np.argwhere(checked):
                touching[outer, inner] += (boxes[outer].gap_to(boxes[inner]) < 0.015) / 12
        return np.asarray(checked & (touching < 0.5))

    def _on_tool(self, box: Box) -> Part:
        return Part(self.tool_frame, Box(f"{self.name} gripper", box.pose, box.size))

    def _ready(self, settings: RobotSettings) -> Array:
        kinematics = self.kinematics
        if self.name not in settings.ready:
            return waiting_posture(kinematics, np.array(settings.ready_position))
        ready = np.array(settings.ready[self.name])
        if len(ready) != self.tool_frame:
            raise InputError(f"`robot.ready.{self.name}` needs {self.tool_frame} joint angles.")
        for link, angle in zip(self.links, ready, strict=True):
            if not link.lower < angle < link.upper:
                raise InputError(
                    f"`robot.ready.{self.name}` has {link.joint} at {angle:g}, outside its range "
                    f"of {link.lower:.2f} to {link.upper:.2f}. Angles are in radians."
                )
        return ready


class RobotModel:
    def __init__(self, settings: RobotSettings) -> None:
        self.urdf = urdf = Urdf(settings.urdf, settings.packages)
        for joint, change in settings.joints.items():
            urdf.change_joint(joint, change)
        moving = [link.name for arm in settings.arms.values() for link in urdf.chain(arm.flange)[0]]
        if len(set(moving)) < len(moving):
            raise InputError(f"{urdf.file}: the two arms share a joint. Make it `fixed`.")
        self.body_shape = urdf.body(moving).moved(settings.mount.pose)
        self.body = [Box.around("robot's body", piece) for piece in self.body_shape.pieces]
        """These boxes cover all that does not move, in the base frame."""
        self.arms = {name: ArmModel(name, settings, urdf, self.body) for name in settings.arms}


def robot_model(settings: RobotSettings) -> RobotModel:
    """Reads the robot's files, once for the same settings."""
    return _robot_model(settings.model_dump_json())


@lru_cache(16)
def _robot_model(settings: str) -> RobotModel:
    return RobotModel(RobotSettings.model_validate_json(settings))


def _usual_camera(hand: HandSettings) -> WristCamera:
    """Gives a camera beside the palm that leans towards the fingers, which it sees at the top."""
    position = hand.palm[0] / 2 + 0.02, 0, max(hand.length - _CAMERA_SETBACK, 0.02)
    return WristCamera(position=position, rpy_deg=(12, 0, -90))


def _housing(camera: WristCamera) -> Box:
    size = np.array(camera.size)
    return Box("camera", camera.pose @ Pose.at(-Z * size[2] / 2), size)


def _looks(urdf: Urdf, meshes: tuple[MeshFile, ...], boxes: list[Box]) -> Shape:
    """Gives the meshes' shape or, if there are none, the boxes'."""
    shapes = [mesh_shape(urdf.find(mesh.file)).moved(mesh.pose) for mesh in meshes]
    return sum(shapes or [convex_shape(box.corners, _DARK) for box in boxes], Shape())
