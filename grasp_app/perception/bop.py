"""Data sets in the layout of the BOP benchmark, with YCB-Video's object ids and model frames."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app import kinds
from grasp_app.camera import Frame, Intrinsics
from grasp_app.documents import read_bytes, write_json
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose
from grasp_app.images import images_in, read_channel, read_image, write_image
from grasp_app.meshes import Mesh
from grasp_app.objects import KnownObject, known_objects

_MAX_JSON_BYTES = 200_000_000


@dataclass(frozen=True, eq=False)
class Label:
    known: KnownObject
    camera_from_object: Pose
    visible_share: float | None = None
    visible_mask: Array | None = None
    instance: int = 0
    """Which one of its kind; see `grasp_app.kinds`."""

    @property
    def mesh(self) -> Mesh:
        return kinds.instance(self.known, self.instance)


@dataclass(frozen=True, eq=False)
class Example:
    """One labelled picture of a data set, not yet loaded."""

    image_file: Path
    matrix: Array
    depth_unit: float
    labels: dict[int, Label]
    """By their place in the picture's list, which also counts objects that are not known."""

    @property
    def scene(self) -> Path:
        return self.image_file.parent.parent

    @property
    def name(self) -> str:
        return f"{self.scene.name}/{self.image_file.stem}"

    def frame(self, with_depth: bool = False) -> Frame:
        image = read_image(self.image_file)
        depth_file = self.scene / "depth" / f"{self.image_file.stem}.png"
        depth = read_channel(depth_file) if with_depth and depth_file.is_file() else None
        intrinsics = Intrinsics(image.shape[1], image.shape[0], self.matrix)
        return Frame(image, intrinsics, 0.0, None if depth is None else depth * self.depth_unit)

    def visible_mask(self, index: int) -> Array:
        return read_channel(self.scene / f"mask_visib/{self.image_file.stem}_{index:06}.png") > 0


def find_scenes(dataset: Path) -> list[Path]:
    """Takes one scene's folder, a split's, or a whole data set's (then its test split)."""
    for pattern in ("scene_gt.json", "[!.]*/scene_gt.json", "test/*/scene_gt.json"):
        if found := sorted(dataset.glob(pattern)):
            return [file.parent for file in found]
    raise InputError(f"{dataset} is not a BOP data set: no scene_gt.json in it or its folders.")


def read_scene(scene: Path) -> list[Example]:
    try:
        return _read_scene(scene)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"The labels of {scene} are damaged or incomplete: {error!r}.") from error


def _read_scene(scene: Path) -> list[Example]:
    def table(name: str) -> dict[int, Any]:
        content = json.loads(read_bytes(scene / f"{name}.json", _MAX_JSON_BYTES))
        return {int(key): value for key, value in content.items()}

    by_id = {known.spec.bop_id: known for known in known_objects().values()}
    cameras, truths = table("scene_camera"), table("scene_gt")
    details = table("scene_gt_info") if (scene / "scene_gt_info.json").is_file() else {}
    examples = []
    for file in images_in(scene / "rgb"):
        number, labels = int(file.stem), {}
        for index, entry in enumerate(truths[number]):
            if known := by_id.get(entry["obj_id"]):
                rotation = np.reshape(entry["cam_R_m2c"], (3, 3))
                camera_from_bop = Pose(rotation, np.reshape(entry["cam_t_m2c"], 3) / 1000)
                share = details[number][index].get("visib_fract") if number in details else None
                labels[index] = Label(
                    known,
                    camera_from_bop @ known.object_from_bop.inverse(),
                    share,
                    None,
                    entry.get("instance", 0),
                )
        matrix = np.reshape(cameras[number]["cam_K"], (3, 3)).astype(float)
        examples.append(Example(file, matrix, cameras[number].get("depth_scale", 1) / 1000, labels))
    return examples


def write_scene(scene: Path, pictures: Iterable[tuple[Frame, list[Label]]]) -> None:
    cameras, truths, details = {}, {}, {}
    for number, (frame, labels) in enumerate(pictures):
        write_image(scene / f"rgb/{number:06}.jpg", frame.image)
        if frame.depth is not None:
            write_image(scene / f"depth/{number:06}.png", np.round(frame.depth * 1000).astype("u2"))
        cameras[number] = {"cam_K": frame.intrinsics.matrix.ravel().tolist(), "depth_scale": 1.0}
        truths[number] = [_entry(label) for label in labels]
        details[number] = [{"visib_fract": label.visible_share} for label in labels]
        for index, label in enumerate(labels):
            if label.visible_mask is not None:
                mask = label.visible_mask.astype(np.uint8) * 255
                write_image(scene / f"mask_visib/{number:06}_{index:06}.png", mask)
    write_json(scene / "scene_camera.json", cameras)
    write_json(scene / "scene_gt.json", truths)
    write_json(scene / "scene_gt_info.json", details)


def _entry(label: Label) -> dict[str, object]:
    camera_from_bop = label.camera_from_object @ label.known.object_from_bop
    return {
        "obj_id": label.known.spec.bop_id,
        "cam_R_m2c": camera_from_bop.rotation.ravel().tolist(),
        "cam_t_m2c": (camera_from_bop.position * 1000).tolist(),
    } | ({"instance": label.instance} if label.instance else {})
