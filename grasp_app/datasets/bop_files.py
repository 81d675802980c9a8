"""Finds and validates the JSON files of a data set in BOP's layout."""

from pathlib import Path
from typing import Annotated, Self, TypeVar

import numpy as np
from pydantic import BaseModel, Field, RootModel, model_validator

from grasp_app.errors import InputError
from grasp_app.files.documents import read_json, validate
from grasp_app.geometry import Pose

TARGETS = "test_targets_bop19.json"
_MAX_BYTES = 200_000_000  # A scene's tables list every picture, so they far exceed the usual limit.
_SKEW = 0.05  # How far from orthonormal a rotation may be. Some published ones are a little off.
_NEAREST_MM = 20  # No object is nearer to a camera, so a smaller translation must be in metres.

Number = Annotated[float, Field(gt=-1e6, lt=1e6)]
Length = Annotated[float, Field(gt=0, lt=1e6)]
Three = Annotated[list[Number], Field(min_length=3, max_length=3)]
Nine = Annotated[list[Number], Field(min_length=9, max_length=9)]
Sixteen = Annotated[list[Number], Field(min_length=16, max_length=16)]


class Camera(BaseModel):
    """An entry of `scene_camera.json`."""

    matrix: Nine = Field(alias="cam_K")
    depth_scale: Length = 1.0

    @model_validator(mode="after")
    def _is_camera(self) -> Self:
        if min(self.matrix[0], self.matrix[4]) <= 0 or self.matrix[6:] != [0, 0, 1]:
            raise ValueError("cam_K is not a camera matrix, row by row")
        return self


class Truth(BaseModel):
    """An entry of `scene_gt.json`."""

    obj_id: int
    rotation: Nine = Field(alias="cam_R_m2c")
    position_mm: Three = Field(alias="cam_t_m2c")
    instance: int = Field(0, ge=0)
    """The number of a mug, mouse or stapler. BOP has no such key; see `objects.kinds`."""

    @model_validator(mode="after")
    def _is_pose(self) -> Self:
        rotation = self.camera_from_model.rotation
        if np.abs(rotation @ rotation.T - np.eye(3)).max() > _SKEW or np.linalg.det(rotation) < 0:
            raise ValueError("cam_R_m2c is not a rotation")
        if np.linalg.norm(self.position_mm) < _NEAREST_MM:
            raise ValueError("cam_t_m2c seems to be in metres, and BOP's is in millimetres")
        return self

    @property
    def camera_from_model(self) -> Pose:
        return Pose(np.reshape(self.rotation, (3, 3)), np.divide(self.position_mm, 1000))


class Detail(BaseModel):
    """An entry of `scene_gt_info.json`."""

    visib_fract: Annotated[Number, Field(ge=0)] | None = None


class Target(BaseModel):
    """An entry of `test_targets_bop19.json`: how many of an object a picture is scored on."""

    scene_id: int
    im_id: int
    obj_id: int
    inst_count: int = Field(ge=0)


class Axis(BaseModel):
    axis: Three
    offset: Three


class Model(BaseModel):
    """An entry of `models_info.json`, in millimetres."""

    diameter: Length
    size_x: Length | None = None
    size_y: Length | None = None
    size_z: Length | None = None
    symmetries_discrete: list[Sixteen] = []
    symmetries_continuous: list[Axis] = []


Cameras = RootModel[dict[int, Camera]]
Truths = RootModel[dict[int, list[Truth]]]
Details = RootModel[dict[int, list[Detail]]]
Targets = RootModel[list[Target]]
Models = RootModel[dict[int, Model]]

T = TypeVar("T")


def read_table(kind: type[RootModel[T]], file: Path) -> T:
    return validate(kind, read_json(file, _MAX_BYTES), file).root


def is_bop(folder: Path) -> bool:
    return any(any(folder.glob(f"{depth}scene_gt*.json")) for depth in ("", "*/", "*/*/"))


def find_scenes(dataset: Path) -> list[Path]:
    """Lists the scenes in a scene's, a split's or a whole data set's folder.

    Of a whole data set it takes the test split, or the validation split if the test's poses are not
    published.
    """
    for pattern in ("", "[!.]*/", "test/*/", "test_*/*/", "val/*/", "val_*/*/"):
        if scenes := [file.parent for file in sorted(dataset.glob(f"{pattern}scene_gt.json"))]:
            if len(splits := sorted({scene.parent.name for scene in scenes})) > 1:
                raise InputError(f"{dataset} has the splits {', '.join(splits)}. Name one.")
            return scenes
    if splits := sorted({file.parts[-3] for file in dataset.glob("*/*/scene_gt.json")}):
        raise InputError(f"{dataset} has true poses only in {', '.join(splits)}. Name one.")
    sensors = ". A file for each sensor is not read" if is_bop(dataset) else ""
    raise InputError(
        f"{dataset} is not a BOP data set: no scene_gt.json in it or its folders{sensors}."
    )


def root_and_split(scene: Path) -> tuple[Path, str | None]:
    """Gives the data set's folder, and the name of the scene's split if it lies in one."""
    above = scene.resolve().parent
    is_split = above.name.partition("_")[0] in ("train", "val", "test")
    return (above.parent, above.name) if is_split else (above, None)


def read_models(scene: Path) -> dict[int, Model]:
    """Reads the `models_info.json` of a scene's data set by id, or gives nothing without one."""
    root = root_and_split(scene)[0]
    files = [*root.glob("models_eval/models_info.json"), *root.glob("models*/models_info.json")]
    return read_table(Models, files[0]) if files else {}


def read_targets(scene: Path) -> dict[int, dict[int, int]] | None:
    """Reads how many of each id are scored in each picture of a scene, or None if unlisted."""
    root, split = root_and_split(scene)
    if not ((split or "").startswith("test") and (root / TARGETS).is_file()):
        return None
    counts: dict[int, dict[int, int]] = {}
    for target in read_table(Targets, root / TARGETS):
        if target.scene_id == scene_number(scene):
            counts.setdefault(target.im_id, {})[target.obj_id] = target.inst_count
    return counts


def scene_number(scene: Path) -> int:
    name = scene.resolve().name
    return int(name) if name.isdecimal() else 0


def results_name(scene: Path) -> str:
    """Gives `METHOD_DATASET-SPLIT.csv`, the name that tells BOP's toolkit what it is to score."""
    root, split = root_and_split(scene)
    dataset = "".join(filter(str.isalnum, root.name))
    return f"graspapp_{dataset}-{(split or 'test').replace('_', '-')}.csv"
