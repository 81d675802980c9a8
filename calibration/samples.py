"""What the robot saw and reported during a calibration, kept so that it can be solved again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from calibration.board import Board
from grasp_app.cameras.frames import Frame
from grasp_app.cameras.images import read_image, write_image
from grasp_app.errors import InputError
from grasp_app.files.documents import Section, read_yaml, refuse_newer, validate, write_yaml
from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array
from grasp_app.robot.calibration import Lens
from grasp_app.robot.interfaces import CameraName
from grasp_app.settings.robot import Arm, Joints, RobotSettings

FORMAT_VERSION = 1
_INDEX = "samples.yaml"


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    camera: CameraName
    frame: Frame
    joints: dict[Arm, Array]
    """These are as reported, with no correction."""


@dataclass(frozen=True, eq=False)
class Samples:
    source: str
    board: Board
    taken: list[Sample]
    robot: str | None = None
    model: str | None = None

    def refuse_other_robot(self, robot: RobotSettings) -> None:
        arms = {arm for sample in self.taken for arm in sample.joints}
        if self.model not in (None, robot.name) or arms != robot.arms.keys():
            raise InputError(
                f"The samples are of {self.model or 'another robot'}, and not of this "
                f"{robot.name}. Give the --robot that took them."
            )

    def save(self, folder: Path) -> None:
        views = [
            _Entry(
                camera=s.camera, joints={arm: joints.tolist() for arm, joints in s.joints.items()}
            )
            for s in self.taken
        ]
        index = _Index(
            format_version=1,
            source=self.source,
            robot=self.robot,
            model=self.model,
            board=self.board,
            lenses={sample.camera: Lens.of(sample.frame.intrinsics) for sample in self.taken},
            views={sample.name: view for sample, view in zip(self.taken, views, strict=True)},
        )
        with appearing_whole(folder) as partial:
            for sample in self.taken:
                write_image(partial / f"{sample.name}.png", sample.frame.image)
            write_yaml(partial / _INDEX, index.model_dump(mode="json"))


class _Entry(Section):
    camera: CameraName
    joints: dict[Arm, Joints]


class _Index(Section):
    format_version: Literal[1]
    source: str
    robot: str | None = None
    model: str | None = None
    board: Board
    lenses: dict[CameraName, Lens]
    views: dict[str, _Entry]


def read_samples(folder: Path) -> Samples:
    data = read_yaml(folder / _INDEX)
    refuse_newer(data.get("format_version"), FORMAT_VERSION, folder / _INDEX)
    index = validate(_Index, data, folder / _INDEX)
    taken = [
        Sample(
            name,
            view.camera,
            Frame(
                read_image(folder / f"{Path(name).name}.png"), index.lenses[view.camera].intrinsics
            ),
            {arm: np.array(joints) for arm, joints in view.joints.items()},
        )
        for name, view in index.views.items()
    ]
    return Samples(index.source, index.board, taken, index.robot, index.model)
