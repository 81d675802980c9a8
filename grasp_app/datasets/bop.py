"""Reads and writes the pictures and true poses of data sets in the BOP benchmark's layout."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import images_in, read_channel, read_image, write_image
from grasp_app.datasets.bop_files import Cameras, Details, Truth, Truths, read_table
from grasp_app.datasets.bop_ids import numbering_of
from grasp_app.errors import InputError
from grasp_app.files.documents import write_json
from grasp_app.geometry import Array, Pose
from grasp_app.objects import kinds
from grasp_app.objects.catalogue import KnownObject
from grasp_app.objects.meshes import Mesh


@dataclass(frozen=True, eq=False)
class Label:
    """The ground truth for one object in one picture."""

    known: KnownObject
    camera_from_object: Pose
    visible_share: float | None = None
    visible_mask: Array | None = None
    instance: int = 0
    """The number of the mug, mouse or stapler that it is; see `grasp_app.objects.kinds`."""

    @property
    def mesh(self) -> Mesh:
        return kinds.instance(self.known, self.instance)


@dataclass(frozen=True, eq=False)
class Example:
    """One labelled picture of a data set, not yet loaded."""

    image_file: Path
    matrix: Array
    depth_unit: float
    """The metres that one unit of the depth map stands for."""
    labels: dict[int, Label]
    """The labels by their index in `scene_gt.json`, which also counts unknown objects."""
    targets: Mapping[str, int] | None = None
    """How many of each object are to be found, if the data set says."""

    @property
    def number(self) -> int:
        return int(self.image_file.stem)

    @property
    def scene(self) -> Path:
        return self.image_file.parent.parent

    @property
    def name(self) -> str:
        return f"{self.scene.name}/{self.image_file.stem}"

    def scored(self, min_visible: float) -> list[Label]:
        """Gives the labels that are scored: those that show at least the share `min_visible`.

        Where the data set lists targets, only that many of each object count, the most visible
        first.
        """
        labels = list(self.labels.values())
        if self.targets is not None:
            labels.sort(key=lambda label: -(label.visible_share or 0))
            labels = [
                label
                for name, count in self.targets.items()
                for label in [each for each in labels if each.known.name == name][:count]
            ]
        return [a for a in labels if a.visible_share is None or a.visible_share >= min_visible]

    def frame(self, with_depth: bool = False) -> Frame:
        image = read_image(self.image_file)
        files = (self.scene / "depth" / f"{self.image_file.stem}.{end}" for end in ("png", "tif"))
        depth_file = next(filter(Path.is_file, files), None)
        depth = read_channel(depth_file) if with_depth and depth_file else None
        intrinsics = Intrinsics(image.shape[1], image.shape[0], self.matrix)
        return Frame(image, intrinsics, 0.0, None if depth is None else depth * self.depth_unit)

    def visible_mask(self, index: int) -> Array:
        return read_channel(self.scene / f"mask_visib/{self.image_file.stem}_{index:06}.png") > 0


def read_scene(scene: Path, objects: Mapping[int, KnownObject] | None = None) -> list[Example]:
    """Reads a scene's labels. `objects` maps ids to objects; by default, `numbering_of` does."""
    objects = numbering_of([scene]).objects if objects is None else objects
    cameras = read_table(Cameras, scene / "scene_camera.json")
    truths = read_table(Truths, scene / "scene_gt.json")
    details_file = scene / "scene_gt_info.json"
    details = read_table(Details, details_file) if details_file.is_file() else {}
    is_grey = (scene / "gray").is_dir() and not (scene / "rgb").is_dir()
    examples = []
    for file in images_in(scene / ("gray" if is_grey else "rgb")):
        number = int(file.stem) if file.stem.isdecimal() else None
        if number is None or number not in cameras or number not in truths:
            raise InputError(f"{file} has no entry in scene_camera.json or in scene_gt.json.")
        entries, camera = truths[number], cameras[number]
        shares = [each.visib_fract for each in details.get(number, ())] or [None] * len(entries)
        if len(shares) != len(entries):
            raise InputError(f"{details_file} and scene_gt.json differ on picture {number}.")
        labels = {
            index: _label(objects[truth.obj_id], truth, shares[index])
            for index, truth in enumerate(entries)
            if truth.obj_id in objects
        }
        matrix = np.reshape(camera.matrix, (3, 3))
        examples.append(Example(file, matrix, camera.depth_scale / 1000, labels))
    if not examples:
        raise InputError(f"{scene} has no pictures in rgb or gray.")
    return examples


def _label(known: KnownObject, truth: Truth, visible_share: float | None) -> Label:
    pose = truth.camera_from_model @ known.object_from_bop.inverse()
    return Label(known, pose, visible_share, instance=truth.instance if known.spec.kind else 0)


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
