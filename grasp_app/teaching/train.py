"""Trains our heads or the paper's network. Both resume, and both run under torchrun."""

import hashlib
import logging
import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from grasp_app.app.workers import in_parallel
from grasp_app.datasets.bop import write_scene
from grasp_app.datasets.dope_json import Annotation
from grasp_app.errors import InputError
from grasp_app.files.folders import appearing_whole, refuse_file
from grasp_app.objects.catalogue import KnownObject, known_objects
from grasp_app.perception.backbone import Backbone
from grasp_app.training import paper_trainer
from grasp_app.training.datasets import Dataset, with_poses
from grasp_app.training.schedule import Schedule, join_group, wait_for_group
from grasp_app.training.trainer import BATCH, Trainer, Windows
from grasp_app.training.windows import cache_scene, is_cached

log = logging.getLogger(__name__)

_REPORT_EVERY = 20.0  # s between lines of progress, so that a long training's log stays short.
_MOST_THREADS = 4  # More threads gain little on so small a network.
_CHECKPOINTS = ("checkpoint", "paper-checkpoint")
Source = Path | list[Annotation]


def refuse_foreign_files(names: Sequence[str], out: Path) -> None:
    """Refuses to train if that would overwrite files that no earlier training wrote.

    Training names its files after each object. A checkpoint beside them shows that they are its
    own.
    """
    refuse_file(out)
    for name in names:
        ours, papers = ((out / f"{name}.{end}").is_file() for end in _CHECKPOINTS)
        for end, is_earlier in (("onnx", ours or papers), ("png", ours or papers), ("pth", papers)):
            if (file := out / f"{name}.{end}").exists() and not is_earlier:
                raise InputError(
                    f"{file} has no checkpoint beside it, so it is not from this training, and is "
                    "left as it is. Choose another folder, or remove it first."
                )


def feature_folders(data: Dataset, names: Sequence[str], out: Path) -> dict[Path, Source]:
    """Maps the folder for each scene's cached features to that scene.

    A folder is named by a hash of the scene's labels, so that a changed scene is done again.
    """
    folders: dict[Path, Source] = {}
    sources: list[Source] = [*data.scenes, *data.groups()]
    for source in sources:
        files = (
            [source / "scene_gt.json"]
            if isinstance(source, Path)
            else [each.image_file.with_suffix(".json") for each in source]
        )
        content = b"".join(file.read_bytes() for file in files) + " ".join(sorted(names)).encode()
        folders[out / "features" / hashlib.sha256(content).hexdigest()[:16]] = source
    return folders


def cache_features(
    folders: dict[Path, Source], names: Sequence[str], jobs: int, adding: KnownObject | None = None
) -> Iterator[None]:
    """Runs the backbone on each scene, and yields once for each that this process does.

    `adding` is an object that the scenes show although it is not yet in the library.
    """
    _backbone()  # Builds its file once, before the workers all need it.
    rank, processes = join_group()
    work, mine = partial(_cache_scene, names, adding), list(folders.items())[rank::processes]
    yield from in_parallel(work, mine, jobs) if processes == 1 else map(work, mine)
    wait_for_group()


def _cache_scene(
    names: Sequence[str], adding: KnownObject | None, job: tuple[Path, Source]
) -> None:
    (folder, source), catalogue = job, known_objects(adding)
    if isinstance(source, Path):
        cache_scene(source, folder, _backbone(), names, catalogue)
    elif not is_cached(folder):
        with tempfile.TemporaryDirectory() as scene:
            write_scene(Path(scene), with_poses(source, catalogue))
            cache_scene(Path(scene), folder, _backbone(), names, catalogue)


_backbone = cache(Backbone)


def train_heads(
    objects: Sequence[KnownObject],
    features: Sequence[Path],
    out: Path,
    steps: int,
    start: dict[str, Path],
    jobs: int,
    batch: int = BATCH,
) -> None:
    """Trains each object's head to `out/NAME.onnx`, from its weights in `start` if it has any."""
    work = partial(_train_head, features, out, steps, batch, start)
    together = join_group()[1] > 1 or len(objects) == 1
    torch.set_num_threads(min(jobs, _MOST_THREADS) if len(objects) == join_group()[1] == 1 else 1)
    list(map(work, objects) if together else in_parallel(work, objects, jobs))


def _train_head(
    features: Sequence[Path],
    out: Path,
    steps: int,
    batch: int,
    start: dict[str, Path],
    known: KnownObject,
) -> None:
    name = known.name
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    trainer = Trainer(known, Windows(features), out / f"{name}.checkpoint", start.get(name), batch)
    _run_and_log(trainer, name, steps)
    if trainer.rank == 0:
        trainer.network.save(out / f"{name}.onnx")


def train_paper_network(
    name: str, data: Dataset, out: Path, plan: paper_trainer.Plan, epochs: int, steps: int | None
) -> None:
    """Writes NAME.pth as DOPE reads it, and NAME.onnx if the object is in the library."""
    samples = data.cuboids_of(name)
    trainer = paper_trainer.PaperTrainer(samples, plan, out / f"{name}.paper-checkpoint")
    _run_and_log(trainer, name, steps or math.ceil(epochs * len(samples) / plan.batch))
    if trainer.rank == 0:
        with appearing_whole(out / f"{name}.pth") as partial_file:
            torch.save(trainer.network.cpu().state_dict(), partial_file)
        if name in known_objects():
            trainer.network.save(
                out / f"{name}.onnx", name, paper_trainer.NORMALISATION, 0, plan.height
            )


def _run_and_log(schedule: Schedule, name: str, steps: int) -> None:
    recent, reported_at = [], time.monotonic()
    for losses in schedule.run(steps):
        recent.append(list(losses.values()))
        elapsed = time.monotonic() - reported_at
        if schedule.rank == 0 and (elapsed > _REPORT_EVERY or schedule.step == steps):
            means = zip(losses, np.mean(recent, axis=0), strict=True)
            left = elapsed / len(recent) * (steps - schedule.step) / 60
            text = ", ".join(f"{key} {mean:.3g}" for key, mean in means)
            log.info("%s, step %d of %d, %.0f min left: %s", name, schedule.step, steps, left, text)
            recent, reported_at = [], time.monotonic()
