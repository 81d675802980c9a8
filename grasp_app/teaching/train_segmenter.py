"""Draws tables, and trains the network that tells things from the bare table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from grasp_app.app.workers import in_parallel
from grasp_app.cameras.images import IMAGE_SUFFIXES, read_image
from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array
from grasp_app.perception.backbone import PATCH, EncodedImage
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
    from grasp_app.training.stored_examples import read_examples

    torch.manual_seed(0)
    yield from train(network := SegmenterNetwork(), read_examples(recipe.files), steps)
    network.save(recipe.out / FILE.name)


def read_pictures(folders: tuple[Path, ...]) -> list[Array]:
    """Every picture in these folders and their subfolders."""
    files = sorted(file for folder in folders for file in folder.rglob("*"))
    return [read_image(file) for file in files if file.suffix.lower() in IMAGE_SUFFIXES]


def cell_shares(mask: Array) -> Array:
    """For each cell of a network's answer, the share of its pixels that are in the mask."""
    scale = CELLS / PATCH
    return cv2.resize(mask.astype("f4"), None, None, scale, scale, cv2.INTER_AREA)


def write_examples(file: Path, examples: list[dict[str, Array]]) -> None:
    arrays = {name: np.array([each[name] for each in examples], "f2") for name in examples[0]}
    with appearing_whole(file) as unfinished:
        np.savez(unfinished, allow_pickle=False, **arrays)


@cache
def _supplies(recipe: Recipe) -> tuple[Supplies, list[Array]]:
    return Supplies(recipe.backgrounds), read_pictures(recipe.materials)


def _draw_table(recipe: Recipe, file: Path) -> None:
    rng = np.random.default_rng([29, int(file.stem)])
    (empty, shown), *laid = table_pictures(rng, *_supplies(recipe))
    table = TableAppearance.of(EncodedImage(empty), shown == 0)
    examples = [
        network_inputs(EncodedImage(image), table)
        | {"thing": cell_shares(shown > 0), "judged": cell_shares(shown >= 0)}
        for image, shown in laid
    ]
    write_examples(file, examples)
