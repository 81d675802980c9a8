"""Reads and writes the JSON files of NVIDIA's DOPE and of NDDS, one beside each picture."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import IMAGE_SUFFIXES, write_image
from grasp_app.datasets.bop import Label
from grasp_app.errors import InputError
from grasp_app.files.documents import read_json, write_json
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import cuboid, find_object
from grasp_app.perception.estimates import Estimate

_MAX_BYTES = 20_000_000  # Far above any one picture's annotation, so only a wrong file is refused.
_MAX_PIXEL = 1e12  # px. A corner beside the lens projects far away, but not so far as to overflow.
_SHAPE_ERRORS = (AttributeError, LookupError, OverflowError, TypeError, ValueError)
"""The errors that reading a JSON value of the wrong shape may raise."""


@dataclass(frozen=True, eq=False)
class Annotation:
    """One picture's projected cuboids, and its camera matrix if the file gives one.

    Poses are not read, because files differ in their units and in their quaternions' order.
    """

    image_file: Path
    cuboids: list[tuple[str, Array]]
    """Each visible object's class, and the (9, 2) pixels of its corners and centre."""
    matrix: Array | None


def class_name(label: str) -> str:
    """Gives our name for a file's class, such as `soup` for NDDS's `005_tomato_soup_can_16k`."""
    name = label.strip().lower()
    with suppress(InputError):
        return find_object(name.removesuffix("_16k")).name
    return name


def classes_beside(image_file: Path) -> dict[str, str]:
    """Maps our name for each object to its spelling in the picture's annotation, if it has one."""
    try:
        entries = read_json(image_file.with_suffix(".json"), _MAX_BYTES)["objects"]
        return {class_name(entry["class"]): entry["class"] for entry in entries}
    except (InputError, *_SHAPE_ERRORS):
        return {}


def find_annotated(dataset: Path) -> list[Path]:
    files = (f for f in sorted(dataset.rglob("*")) if f.suffix.lower() in IMAGE_SUFFIXES)
    return [f for f in files if f.with_suffix(".json").is_file() and not f.name.startswith(".")]


def read_annotation(image_file: Path) -> Annotation:
    file, settings = image_file.with_suffix(".json"), image_file.with_name("_camera_settings.json")
    try:
        data = read_json(file, _MAX_BYTES)
        lens = (data.get("camera_data") or {}).get("intrinsics")
        if not lens and settings.is_file():
            lens = read_json(settings)["camera_settings"][0]["intrinsic_settings"]
        shown = [entry for entry in data["objects"] if entry.get("visibility", 1) > 0]
        cuboids = [(str(entry["class"]), _nine_points(entry)) for entry in shown]
        return Annotation(image_file, cuboids, _matrix(lens) if lens else None)
    except _SHAPE_ERRORS as error:
        raise InputError(f"{file} is damaged, or not a DOPE annotation: {error!r}.") from error


def _matrix(lens: dict[str, Any]) -> Array:
    matrix = np.array([[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]], float)
    if not ((np.abs(matrix) < _MAX_PIXEL).all() and (matrix.diagonal() > 0).all()):
        raise ValueError("its intrinsics are not those of a camera")
    return matrix


def _nine_points(entry: dict[str, Any]) -> Array:
    points = list(entry["projected_cuboid"])
    if len(points) == 8:
        points.append(entry["projected_cuboid_centroid"])
    pixels = np.array(points, float)
    if pixels.shape != (9, 2) or not (np.abs(pixels) < _MAX_PIXEL).all():
        raise ValueError(f"the projected_cuboid of {entry['class']} is not nine pairs of numbers")
    return pixels


def write_annotated(folder: Path, pictures: Iterable[tuple[Frame, list[Label]]]) -> None:
    for number, (frame, labels) in enumerate(pictures):
        lens = frame.intrinsics
        (fx, _, cx), (_, fy, cy), _ = lens.matrix.tolist()
        camera = {"width": lens.width, "height": lens.height}
        objects = [
            _entry(
                label.known.name,
                label.camera_from_object,
                label.known.object_from_own,
                label.mesh.size,
                lens,
            )
            | {"visibility": label.visible_share}
            for label in labels
        ]
        intrinsics = {"intrinsics": {"fx": fx, "fy": fy, "cx": cx, "cy": cy}}
        write_image(folder / f"{number:06}.png", frame.image)
        write_json(
            folder / f"{number:06}.json", {"camera_data": camera | intrinsics, "objects": objects}
        )


def write_inference(
    file: Path, estimates: Iterable[Estimate], lens: Intrinsics, classes: Mapping[str, str]
) -> None:
    """Writes estimates as DOPE's inference does. `classes` maps our names to DOPE's spellings."""
    objects = [
        _entry(classes.get(e.name, e.name), e.pose, e.known.object_from_own, e.known.size, lens)
        for e in estimates
    ]
    write_json(file, {"camera_data": {}, "objects": objects})


def is_inference(file: Path) -> bool:
    """Tells a file of results from an annotation, which has a camera or visibilities."""
    data = read_json(file, _MAX_BYTES)
    with suppress(*_SHAPE_ERRORS):
        return data["camera_data"] == {} and not any("visibility" in e for e in data["objects"])
    return False


def _entry(
    name: str, pose: Pose, object_from_own: Pose, size: Array, lens: Intrinsics
) -> dict[str, Any]:
    own = pose @ object_from_own
    return {
        "class": name,
        "location": (own.position * 100).tolist(),  # DOPE's files are in centimetres.
        "quaternion_xyzw": own.quaternion_xyzw.tolist(),
        "projected_cuboid": lens.project(pose.apply(cuboid(size))).tolist(),
    }
