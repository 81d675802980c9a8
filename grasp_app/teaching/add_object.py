"""Trains a network for a described object, measures it, and adds the object to the library."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.app.workers import in_parallel
from grasp_app.datasets.bop import read_scene
from grasp_app.datasets.bop_files import find_scenes
from grasp_app.evaluation.scores import Evaluation
from grasp_app.files.folders import cache_folder
from grasp_app.objects import library
from grasp_app.objects.catalogue import KnownObject, known_objects, read_object, ycb_objects
from grasp_app.perception.detector import Detector
from grasp_app.record.object_page import grasp_problems, write_object_page
from grasp_app.settings.layers import Settings
from grasp_app.teaching import train
from grasp_app.teaching.describe_object import Description
from grasp_app.teaching.generate import PICTURES_PER_SCENE, Recipe, generate
from grasp_app.training.datasets import Dataset

log = logging.getLogger(__name__)

Progress = Callable[[Iterable[None], str, int], Iterable[None]]
# The share of scenes that are path traced. It is small because they are slow.
_PHOTOREAL_SHARE = 0.1
# The share of an instance that must show, so that occlusion is not what is scored.
_MIN_VISIBLE = 0.7
_MIN_ACCURACY = 70  # Percent of instances within 2 cm, below which the user is told to train more.


@dataclass(frozen=True)
class TrainingOptions:
    images: int
    steps: int
    backgrounds: tuple[Path, ...]
    clutter: tuple[Path, ...]
    jobs: int


def add_object(
    name: str,
    description: Description,
    options: TrainingOptions,
    settings: Settings,
    progress: Progress,
) -> dict[str, Any]:
    """Renders pictures of an object, trains on them, tests the result, and gives a summary.

    The work is kept in the cache until it is done, so the same command resumes it.
    """
    spec, scan = description.spec, description.scan
    content = (
        repr((spec, replace(options, jobs=0))).encode()
        + scan.vertices.tobytes()
        + scan.texture.tobytes()
    )
    work = cache_folder() / "adding" / f"{name}-{hashlib.sha256(content).hexdigest()[:8]}"
    library.write_object(work / name, spec, scan)
    known = read_object(work / name)
    problems = grasp_problems(known, settings)
    for problem in problems:
        log.warning("%s", problem)
    recipe = Recipe(objects=(name,), backgrounds=options.backgrounds, clutter=options.clutter)
    _train(known, recipe, options, work, progress)
    evaluation = _evaluate(known, recipe, work / "fresh", progress)
    scores: Any = evaluation.to_json()
    if scores["mean"]["within_2cm"] < _MIN_ACCURACY:
        problems.append(
            "It is often missed or misplaced. Give it more --images and --steps; and if it "
            "looks the same from several sides, its --symmetry."
        )
    summary = {
        "name": name,
        "size": spec.size,
        "mass": spec.mass,
        "plain": spec.plain,
        "grasps_tried": description.tried,
        "grasps_held": sum(1 + len(template.slide) for template in spec.grasps),
        "accuracy": scores["mean"] | {"false_positives": scores["false_positives"]},
        "problems": problems,
        "notes": description.notes,
    }
    write_object_page(
        work / name / "report.html",
        known,
        settings,
        summary,
        evaluation,
        work / f"heads/{name}.png",
    )
    folder = library.admit(work / name)
    shutil.rmtree(work)
    return summary | {"report": str(folder / "report.html")}


def _train(
    known: KnownObject, recipe: Recipe, options: TrainingOptions, work: Path, progress: Progress
) -> None:
    """Renders the training scenes, and trains a head, starting from the YCB one nearest in size."""
    scenes, names = -(-options.images // PICTURES_PER_SCENE), [known.name]
    recipe = recipe.model_copy(update={"photoreal": _PHOTOREAL_SHARE})
    spread = partial(in_parallel, jobs=options.jobs)
    list(progress(generate(work / "data", scenes, recipe, spread, known), "Rendering", scenes))
    data = Dataset([work / "data"], known_objects(known))
    folders = train.feature_folders(data, names, work / "heads")
    caching = train.cache_features(folders, names, options.jobs, known)
    list(progress(caching, "Running the backbone", scenes))
    alike = min(
        ycb_objects().values(), key=lambda k: float(np.abs(np.log(k.size / known.size)).sum())
    )
    train.train_heads(
        [known],
        list(folders),
        work / "heads",
        options.steps,
        {known.name: alike.head_file},
        options.jobs,
    )
    shutil.copyfile(work / "heads" / known.head_file.name, known.head_file)


def _evaluate(known: KnownObject, recipe: Recipe, folder: Path, progress: Progress) -> Evaluation:
    """Scores the new head on one scene from a renderer that it was not trained on."""
    recipe = recipe.model_copy(update={"held_out": True})
    list(progress(generate(folder, 1, recipe, map, known), "Rendering fresh pictures", 1))
    detector, evaluation = Detector([known]), Evaluation(_MIN_VISIBLE)
    for example in read_scene(find_scenes(folder)[0], {known.spec.bop_id: known}):
        evaluation.add(example, detector.examine(example.frame()).estimates, 0)
    return evaluation
