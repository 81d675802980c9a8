"""Writes an evaluation as pictures, and as BOP's table of results."""

import csv
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from grasp_app.cameras.images import write_image
from grasp_app.datasets.bop import Example
from grasp_app.datasets.bop_files import scene_number
from grasp_app.evaluation import metrics
from grasp_app.evaluation.scores import GRASPABLE, Evaluation
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception import overlay

_SHEET_COLUMNS = 4
_SHEET_TILES = 12  # Worst cases that are shown: few enough to fit on one screen.
_TILE = 320  # px along each side of one.


def write_pictures(evaluation: Evaluation, folder: Path) -> None:
    _plot_accuracy(evaluation, folder / "accuracy.png")
    if tiles := _worst_tiles(evaluation):
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % _SHEET_COLUMNS)
        rows = [
            np.hstack(tiles[i : i + _SHEET_COLUMNS]) for i in range(0, len(tiles), _SHEET_COLUMNS)
        ]
        write_image(folder / "worst_cases.png", np.vstack(rows))


def write_bop_results(
    evaluation: Evaluation, objects: Mapping[int, KnownObject], file: Path
) -> None:
    """Writes BOP's CSV of results, for the objects that have an id in the data set."""
    id_of = {known.name: number for number, known in objects.items()}
    with file.open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["scene_id", "im_id", "obj_id", "score", "R", "t", "time"])
        for example, estimate, seconds in evaluation.reported:
            if estimate.name not in id_of:
                continue
            pose = estimate.pose @ estimate.known.object_from_bop
            rotation, position = (
                " ".join(f"{v:.6f}" for v in a.ravel())
                for a in (pose.rotation, pose.position * 1000)
            )
            ids = scene_number(example.scene), example.number, id_of[estimate.name]
            table.writerow([*ids, f"{estimate.score:.4f}", rotation, position, f"{seconds:.4f}"])


def _plot_accuracy(evaluation: Evaluation, file: Path) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes, thresholds = figure.subplots(), np.linspace(0, metrics.AUC_LIMIT, 401)
    for name, instances in (evaluation.by_object() | {"all": evaluation.instances}).items():
        errors = np.array([instance.add for instance in instances] or [np.inf])
        accuracy = (errors <= thresholds[:, None]).mean(axis=1) * 100
        style = "k" if name == "all" else ""
        axes.plot(
            thresholds * 100,
            accuracy,
            style,
            label=f"{name} (AUC {metrics.auc(errors):.1f}, n = {len(instances)})",
        )
    axes.axvline(GRASPABLE * 100, color="grey", linestyle="--")
    axes.set(xlabel="ADD threshold (cm)", ylabel="Accuracy (%)", xlim=(0, 10), ylim=(0, 101))
    axes.legend(loc="lower right")
    figure.savefig(file, dpi=120)


def _worst_tiles(evaluation: Evaluation) -> list[Array]:
    """Crops false positives and the largest errors, with truth in green and estimates in red."""
    tiles = [
        _tile(example, estimate.known, None, estimate.pose, "false positive")
        for example, estimate in evaluation.false_positives[: _SHEET_TILES // 3]
    ]
    for worst in sorted(evaluation.instances, key=lambda instance: -instance.add)[
        : _SHEET_TILES - len(tiles)
    ]:
        pose, text = (
            (worst.estimate.pose, f"{worst.add * 1000:.0f} mm")
            if worst.estimate
            else (None, "missed")
        )
        tiles.append(
            _tile(worst.example, worst.label.known, worst.label.camera_from_object, pose, text)
        )
    return tiles


def _tile(
    example: Example, known: KnownObject, truth: Pose | None, estimate: Pose | None, text: str
) -> Array:
    frame = example.frame()
    image = frame.image.copy()
    for pose, colour in ((estimate, (255, 40, 40)), (truth, (0, 255, 0))):
        if pose:
            overlay.draw_cuboid(image, frame, known, pose, colour)
            pixels = frame.intrinsics.project(pose.apply(known.cuboid))
    side = int(np.clip(1.3 * np.ptp(pixels, axis=0).max(), 32, frame.intrinsics.width))
    tile = cv2.resize(
        cv2.getRectSubPix(image, (side, side), pixels[8].clip(0, frame.intrinsics.size).tolist()),
        (_TILE, _TILE),
    )
    overlay.write(tile, f"{example.name} {known.name}: {text}", (4, 16))
    return tile
