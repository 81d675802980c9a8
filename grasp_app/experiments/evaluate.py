"""Opens a data set in BOP's layout for scoring: its objects, and the pictures that count."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from grasp_app.datasets import bop_files
from grasp_app.datasets.bop import Example, read_scene
from grasp_app.datasets.bop_ids import given_numbering, numbering_of
from grasp_app.errors import InputError
from grasp_app.objects.catalogue import KnownObject

log = logging.getLogger(__name__)

_ADVICE = "Say which is which with `--id ID=OBJECT`, after `add-object` for any that is new."


@dataclass(frozen=True)
class Benchmark:
    examples: list[Example]
    objects: dict[int, KnownObject]
    """The known object that each of the data set's ids stands for."""
    models: dict[str, bop_files.Model]
    """The data set's `models_info.json` entry for each object, by our name for it."""
    results_name: str


def open_benchmark(dataset: Path, ids: Sequence[str], all_pictures: bool) -> Benchmark:
    scenes = bop_files.find_scenes(dataset)
    numbering = given_numbering(ids) if ids else numbering_of(scenes)
    examples = [
        example for scene in scenes for example in _examples(scene, numbering.objects, all_pictures)
    ]
    if not examples:
        raise InputError(
            f"{dataset} has no picture that {bop_files.TARGETS} lists. Give --all-pictures."
        )
    if (ids or numbering.is_foreign) and not any(example.labels for example in examples):
        raise InputError(f"{numbering.remark or f'{dataset} has none of those ids.'} {_ADVICE}")
    if numbering.remark:
        log.warning("%s If that is wrong, give `--id ID=OBJECT`.", numbering.remark)
    models = bop_files.read_models(scenes[0])
    named = {k.name: models[number] for number, k in numbering.objects.items() if number in models}
    return Benchmark(examples, numbering.objects, named, bop_files.results_name(scenes[0]))


def _examples(scene: Path, objects: dict[int, KnownObject], all_pictures: bool) -> list[Example]:
    examples = read_scene(scene, objects)
    if all_pictures or (targets := bop_files.read_targets(scene)) is None:
        return examples
    if missing := targets.keys() - {example.number for example in examples}:
        log.warning("%s lacks %d of the pictures in %s", scene, len(missing), bop_files.TARGETS)
    return [
        replace(example, targets={k.name: counts.get(i, 0) for i, k in objects.items()})
        for example in examples
        if (counts := targets.get(example.number))
    ]
