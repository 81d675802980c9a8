"""Prepares a described object for finding, tries that on renders, and adds it to the library."""

import logging
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.datasets.bop import read_scene, write_scene
from grasp_app.evaluation.scores import Evaluation
from grasp_app.objects import library
from grasp_app.objects.catalogue import KnownObject, read_object
from grasp_app.perception.detector import Detector
from grasp_app.record.object_page import grasp_problems, write_object_page
from grasp_app.settings.layers import Settings
from grasp_app.teaching.describe_object import Description
from sim.synthetic.generate import held_out_pictures
from sim.synthetic.supplies import Supplies

log = logging.getLogger(__name__)

_PICTURES = 5  # Of one table with a few copies on it: enough to show a failure, in seconds.
_MIN_VISIBLE = 0.7  # The share of an instance that must show, so that occlusion is not scored.
_MIN_ACCURACY = 50  # Percent of instances within 2 cm, below which the user is warned.


def add_object(
    name: str, description: Description, settings: Settings,
    train_head: Callable[[KnownObject], None] | None = None,
) -> dict[str, Any]:  # fmt: skip
    """Adds the object, whole or not at all, and gives a summary."""
    spec = description.spec
    with tempfile.TemporaryDirectory() as work:
        library.write_object(folder := Path(work, "object", name), spec, description.scan)
        problems = grasp_problems(known := read_object(folder), settings)
        if train_head:
            for problem in problems:  # Before the long wait.
                log.warning("%s", problem)
            train_head(known)
        evaluation = _evaluate(known, Path(work, "renders"))
        scores: Any = evaluation.to_json()
        if evaluation.instances and scores["mean"]["within_2cm"] < _MIN_ACCURACY:
            problems.append(
                "It is often missed or misplaced in renders. If it looks nearly the same from "
                "several sides, give its --symmetry."
            )
        summary = {
            "name": name,
            "size": spec.size,
            "mass": spec.mass,
            "plain": spec.plain,
            "symmetries": [each.model_dump() for each in spec.symmetries],
            "grasps_tried": description.tried,
            "grasps_held": sum(1 + len(template.slide) for template in spec.grasps),
            "accuracy": scores["mean"] | {"false_positives": scores["false_positives"]},
            "problems": problems,
            "notes": description.notes,
        }
        write_object_page(folder / "report.html", known, settings, summary, evaluation)
        return summary | {"report": str(library.admit(folder) / "report.html")}


def _evaluate(known: KnownObject, folder: Path) -> Evaluation:
    """Looks for the object in clutter, drawn by another renderer than the detector's."""
    detector, evaluation = Detector([known]), Evaluation(_MIN_VISIBLE)
    pictures = held_out_pictures(np.random.default_rng(0), Supplies(subjects=[known]))
    write_scene(folder, islice(pictures, _PICTURES))
    for example in read_scene(folder, {known.spec.bop_id: known}):
        evaluation.add(example, detector.examine(example.frame()).estimates, 0)
    return evaluation
