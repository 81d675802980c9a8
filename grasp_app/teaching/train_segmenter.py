"""Draws tables, and trains the network that tells things from the bare table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from grasp_app.app.workers import in_parallel
from grasp_app.cameras.images import IMAGE_SUFFIXES, read_image
from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array
from grasp_app.perception.backbone import PATCH, Backbone
from grasp_app.perception.segmenter import CELLS, FILE, TableAppearance, network_inputs
from sim.synthetic.supplies import Supplies
from sim.synthetic.tables import table_pictures


@dataclass(frozen=True)
class Recipe:
    out: Path
    tables: int
    materials: tuple[Path, ...] = ()
    """Folders of pictures of surfaces that a table might have."""
    backgrounds: tuple[Path, ...] = ()

    @property
    def files(self) -> list[Path]:
        return [self.out / "features" / f"{number}.npz" for number in range(self.tables)]


def draw_tables(recipe: Recipe, jobs: int) -> Iterator[None]:
    """Yields as each table's examples are stored. Those that are stored already are kept."""
    missing = [file for file in recipe.files if not file.is_file()]
    return in_parallel(partial(_draw_table, recipe), missing, jobs)


def train_segmenter(recipe: Recipe, steps: int) -> Iterator[float]:
    """Yields each step's loss, and then writes the network."""
    import torch  # Slow to import, and the workers that draw do not need it.

    from grasp_app.training.segmenter import SegmenterNetwork, train

    examples: list[Mapping[str, Array]] = []
    for file in recipe.files:
        with np.load(file) as stored:
            arrays = dict(stored)
        examples += [
            dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)
        ]
    torch.manual_seed(0)
    yield from train(network := SegmenterNetwork(), examples, steps)
    network.save(recipe.out / FILE.name)


@cache
def _workshop(recipe: Recipe) -> tuple[Supplies, list[Array], Backbone]:
    files = sorted(file for folder in recipe.materials for file in folder.rglob("*"))
    materials = [read_image(file) for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    return Supplies(recipe.backgrounds), materials, Backbone()


def _draw_table(recipe: Recipe, file: Path) -> None:
    supplies, materials, backbone = _workshop(recipe)
    rng = np.random.default_rng([29, int(file.stem)])
    (empty, shown), *laid = table_pictures(rng, supplies, materials)
    table = TableAppearance.of(backbone, empty, shown == 0)

    def share(mask: Array) -> Array:
        scale = CELLS / PATCH
        return cv2.resize(mask.astype("f4"), None, None, scale, scale, cv2.INTER_AREA)

    examples = [
        network_inputs(backbone, image, table)
        | {"thing": share(shown > 0), "judged": share(shown >= 0)}
        for image, shown in laid
    ]
    arrays = {name: np.array([each[name] for each in examples], "f2") for name in examples[0]}
    with appearing_whole(file) as unfinished:
        np.savez(unfinished, allow_pickle=False, **arrays)
