"""Renders pictures of an object that is being added, and trains a head for it."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from grasp_app.app.workers import in_parallel
from grasp_app.files.folders import cache_folder
from grasp_app.objects.catalogue import KnownObject, known_objects, ycb_objects
from grasp_app.teaching import train
from grasp_app.teaching.generate import PICTURES_PER_SCENE, Recipe, generate
from grasp_app.training.datasets import Dataset

Progress = Callable[[Iterable[None], str, int], Iterable[None]]
_PHOTOREAL_SHARE = 0.1  # Of the scenes, which are path traced. It is small because they are slow.


@dataclass(frozen=True)
class TrainingOptions:
    images: int
    steps: int
    backgrounds: tuple[Path, ...]
    clutter: tuple[Path, ...]
    jobs: int


def train_own_head(options: TrainingOptions, progress: Progress, known: KnownObject) -> None:
    """Writes the object's head, which starts from that of the YCB object nearest in size.

    The work is kept in the cache until it is done, so the same command resumes it.
    """
    content = repr((known.spec, replace(options, jobs=0))).encode()
    content += known.scan.vertices.tobytes() + known.scan.texture.tobytes()
    work = cache_folder() / "adding" / f"{known.name}-{hashlib.sha256(content).hexdigest()[:8]}"
    scenes, names = -(-options.images // PICTURES_PER_SCENE), [known.name]
    recipe = Recipe(
        objects=(known.name,),
        backgrounds=options.backgrounds,
        clutter=options.clutter,
        photoreal=_PHOTOREAL_SHARE,
    )
    spread = partial(in_parallel, jobs=options.jobs)
    list(progress(generate(work / "data", scenes, recipe, spread, known), "Rendering", scenes))
    data = Dataset([work / "data"], known_objects(known))
    folders = train.feature_folders(data, names, work / "heads")
    caching = train.cache_features(folders, names, options.jobs, known)
    list(progress(caching, "Running the backbone", scenes))
    alike = min(
        ycb_objects().values(), key=lambda k: float(np.abs(np.log(k.size / known.size)).sum())
    )
    starts = {known.name: alike.head_file}
    train.train_heads([known], list(folders), work / "heads", options.steps, starts, options.jobs)
    shutil.copyfile(work / "heads" / known.head_file.name, known.head_file)
    shutil.rmtree(work)
