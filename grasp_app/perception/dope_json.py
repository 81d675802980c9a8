"""The JSON files of NVIDIA's DOPE and of NDDS: one beside each picture."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.camera import Frame, Intrinsics
from grasp_app.documents import read_bytes, write_json
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose
from grasp_app.images import IMAGE_SUFFIXES, write_image
from grasp_app.objects import cuboid
from grasp_app.perception.bop import Label
from grasp_app.perception.estimates import Estimate

_MAX_BYTES = 20_000_000


@dataclass(frozen=True, eq=False)
class Annotation:
    """Its poses are not read: files differ in their units, and in their quaternions' order."""

    image_file: Path
    cuboids: list[tuple[str, Array]]
    """Each visible object's class and nine pixels."""
    matrix: Array | None


def find_annotated(dataset: Path) -> list[Path]:
    files = (f for f in sorted(dataset.rglob("*")) if f.suffix.lower() in IMAGE_SUFFIXES)
    return [f for f in files if f.with_suffix(".json").is_file() and not f.name.startswith(".")]


def read_annotation(image_file: Path) -> Annotation:
    file, settings = image_file.with_suffix(".json"), image_file.with_name("_camera_settings.json")
    try:
        data = json.loads(read_bytes(file, _MAX_BYTES))
        lens = (data.get("camera_data") or {}).get("intrinsics")
        if not lens and settings.is_file():
            lens = json.loads(read_bytes(settings))["camera_settings"][0]["intrinsic_settings"]
        shown = [entry for entry in data["objects"] if entry.get("visibility", 1) > 0]
        cuboids = [(str(entry["class"]), _nine_points(entry)) for entry in shown]
        rows = lens and [[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]]
        return Annotation(image_file, cuboids, np.array(rows, float) if rows else None)
    except (AttributeError, KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged, or not a DOPE annotation: {error!r}.") from error


def _nine_points(entry: dict[str, Any]) -> Array:
    points = list(entry["projected_cuboid"])
    if len(points) == 8:
        points.append(entry["projected_cuboid_centroid"])
    pixels = np.array(points, float)
    if pixels.shape != (9, 2) or not np.isfinite(pixels).all():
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


def write_inference(file: Path, estimates: Iterable[Estimate], lens: Intrinsics) -> None:
    objects = [
        _entry(e.name, e.pose, e.known.object_from_own, e.known.size, lens) for e in estimates
    ]
    write_json(file, {"camera_data": {}, "objects": objects})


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
