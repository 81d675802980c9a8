"""What a robot's YAML file says: its URDF, arms, hands and cameras. See docs/robots.md."""

from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from grasp_app.errors import unknown_name
from grasp_app.files.documents import Positive, Section, Vector, read_yaml
from grasp_app.files.folders import CONFIG
from grasp_app.geometry import Pose
from grasp_app.settings.values import (
    Extent,
    Place,
    Range,
)

Arm = str
"""An arm goes by its key in `robot.arms`, and so does its wrist camera."""
Slot = Annotated[int, Field(ge=1, le=4)]
Slots = tuple[Slot, Slot]
Joints = Annotated[list[float], Field(min_length=6, max_length=7)]
Small = Annotated[float, Field(gt=0, le=0.5)]
"""Any length of a hand is under half a metre, so a greater one was typed in mm or cm."""


class Placement(Section):
    """A pose, as a URDF writes it but in degrees."""

    position: Place = (0, 0, 0)
    rpy_deg: Vector = (0, 0, 0)

    @property
    def pose(self) -> Pose:
        return Pose.from_rpy(self.position, np.radians(self.rpy_deg))


class JointChange(Section):
    """What differs from the URDF at one joint."""

    origin: Placement | None = None
    """This replaces the joint's `<origin>`."""
    range: Range | None = None
    """The joint stays between these radians."""


class Block(Section):
    centre: Place
    size: Extent


class MeshFile(Placement):
    file: str


class WristCamera(Placement):
    """The optical frame (z forward, y down) in the hand's frame."""

    size: tuple[Small, Small, Small] | None = (0.09, 0.025, 0.025)
    """This is the housing behind the lens, along the optical axes. None is inside the palm."""


class HandSettings(Section):
    """A parallel gripper. Its frame has z leaving the flange, and the fingers close along y."""

    gaps: tuple[Annotated[float, Field(ge=-0.01, le=0.5)], Small]
    """The pads are this far apart when closed and when open, in the first slots if it has any."""
    length: Small
    """The fingertips are this far from the flange."""
    palm: tuple[Small, Small, Small]
    pad: tuple[Small, Small, Small] = (0.02, 0.008, 0.03)
    force: Annotated[float, Field(gt=0, le=200)] = 30.0
    """Each finger usually presses with so many newtons."""
    most_squeeze: Annotated[float, Field(ge=1, le=5)] = 1.0
    """For a heavy thing, or one that has slipped, they press up to this many times harder."""
    speed: Annotated[float, Field(ge=0.025, le=0.2)] = 0.04
    mass: Annotated[float, Field(gt=0, le=10)] = 0.7
    camera: WristCamera | None = None
    slot_pitch: Small | None = None
    """Fingers that can be screwed into four slots move this far outward with each."""
    finger: tuple[Block, ...] = ()
    """These boxes carry a pad, in the finger's frame. The default is a bar from the palm."""
    fittings: tuple[Block, ...] = ()
    """These boxes cover what sticks out of the palm, such as a plug, in the hand's frame."""
    depth: Small | None = None
    """An object can go this far past the fingertips. The default is as far as the palm."""
    palm_meshes: tuple[MeshFile, ...] = ()
    finger_meshes: tuple[MeshFile, ...] = ()
    """The meshes are only drawn. Collisions are checked with the boxes."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.gaps[0] >= self.gaps[1]:
            raise ValueError(f"`gaps` is [closed, open], not {list(self.gaps)}")
        if self.length < self.palm[2] + self.pad[2]:
            raise ValueError("`length` runs from the flange to the fingertips, past palm and pad")
        return self


def _named_hand(hand: object) -> object:
    if not isinstance(hand, str):
        return hand
    files = {file.stem: file for file in (CONFIG / "hands").glob("*.yaml")}
    if hand.lower() not in files:
        raise ValueError(f"{unknown_name('hand', hand, files)} Or give its sizes.")
    return read_yaml(files[hand.lower()])


class ArmSettings(Section):
    flange: str
    """The hand is bolted to this link of the URDF, whose z axis leaves the arm."""
    turn_deg: float = 0
    """The hand is turned by this much about the flange's z axis."""
    hand: Annotated[HandSettings, BeforeValidator(_named_hand)]
    camera: WristCamera | None = None
    """This replaces the hand's own camera."""


class RobotSettings(Section):
    model: str
    """This is the name of a robot that is shipped, or the path of a robot's file."""
    urdf: str
    packages: dict[str, str]
    mount: Placement
    joints: dict[str, JointChange]
    payload: Positive
    arms: Annotated[
        dict[Annotated[Arm, Field(pattern=r"^[A-Za-z]\w{0,19}$")], ArmSettings],
        Field(min_length=1, max_length=2),
    ]
    ready: dict[Arm, Joints]
    ready_position: Place
    fingers: dict[Arm, Slots]
    finger_gaps: dict[Arm, Range]

    @property
    def name(self) -> str:
        return Path(self.model).stem

    @property
    def joint_origins(self) -> dict[str, Placement]:
        """These origins replace the URDF's. A calibration holds only for the same ones."""
        return {name: joint.origin for name, joint in self.joints.items() if joint.origin}

    @model_validator(mode="after")
    def _names_its_own_arms(self) -> Self:
        if "waist" in self.arms:
            raise ValueError("`waist` names the fixed camera, so it cannot name an arm")
        for key in ("ready", "fingers", "finger_gaps"):
            for arm in getattr(self, key).keys() - self.arms.keys():
                raise ValueError(f"`{key}`: {unknown_name('arm', arm, self.arms)}")
        for arm in self.fingers:
            if not self.arms[arm].hand.slot_pitch:
                raise ValueError(f"`fingers.{arm}` gives slots, and that hand has none")
        if len(self.arms) > 1 and self.ready.keys() != self.arms.keys():
            raise ValueError("a robot with two arms needs a `ready` pose for each")
        return self
