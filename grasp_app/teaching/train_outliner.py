"""Draws busy scenes, and trains the network that marks people and the outlines of things."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from grasp_app.app.workers import in_parallel
from grasp_app.geometry import Array
from grasp_app.perception.backbone import EncodedImage
from grasp_app.perception.outliner import FILE, network_inputs
from grasp_app.teaching.train_segmenter import cell_shares, read_pictures, write_examples
from sim.synthetic.busy_scenes import BusyPicture, busy_picture
from sim.synthetic.supplies import Random, Supplies


@dataclass(frozen=True)
class Recipe:
    out: Path
    scenes: int
    backgrounds: tuple[Path, ...] = ()
    """Folders of HDR skies, and of photographs with nobody in them."""

    @property
    def files(self) -> list[Path]:
        return [self.out / "scenes" / f"{number}.npz" for number in range(self.scenes)]


def draw_scenes(recipe: Recipe, jobs: int) -> Iterator[None]:
    """Yields as each scene's examples are stored. Those that are stored already are kept."""
    missing = [file for file in recipe.files if not file.is_file()]
    return in_parallel(partial(_draw_scene, recipe), missing, jobs)


def train_outliner(recipe: Recipe, steps: int) -> Iterator[float]:
    """Yields each step's loss, and then writes the network."""
    import torch  # Slow to import, and the workers that draw do not need it.

    from grasp_app.training.outliner import OutlinerNetwork, train
    from grasp_app.training.stored_examples import read_examples

    torch.manual_seed(0)
    yield from train(network := OutlinerNetwork(), read_examples(recipe.files), steps)
    network.save(recipe.out / FILE.name)


@cache
def _supplies(recipe: Recipe) -> tuple[Supplies, list[Array]]:
    return Supplies(recipe.backgrounds), read_pictures(recipe.backgrounds)


def _draw_scene(recipe: Recipe, file: Path) -> None:
    rng = np.random.default_rng([31, int(file.stem)])
    picture = busy_picture(rng, *_supplies(recipe))
    write_examples(file, [_example(picture), _example(_varied(rng, picture))])


def _varied(rng: Random, picture: BusyPicture) -> BusyPicture:
    """A second example for little work: mirrored, enlarged, and often in other colours."""
    height, width = picture.instance.shape
    zoom = rng.uniform(1, 1.5)
    x, y = rng.random(2) * (zoom - 1) * (width, height)
    warp = np.array([[-zoom, 0, width - 1 + x], [0, zoom, -y]])

    def warped(plane: Array, blend: int = cv2.INTER_NEAREST) -> Array:
        return cv2.warpAffine(plane, warp, (width, height), None, blend, cv2.BORDER_REPLICATE)

    image = warped(picture.image, cv2.INTER_CUBIC)
    return BusyPicture(
        np.ascontiguousarray(image[..., rng.permutation(3)]) if rng.random() < 0.5 else image,
        warped(picture.instance),
        warped(picture.is_person.view("u1")) > 0,
        warped(picture.is_arm.view("u1")) > 0,
    )


def _example(picture: BusyPicture) -> dict[str, Array]:
    window = np.ones((4, 4), np.uint8)
    masks = {
        "person": picture.is_person,
        "arm": picture.is_arm,
        "outline": cv2.morphologyEx(picture.instance, cv2.MORPH_GRADIENT, window) > 0,
        "drawn": cv2.dilate(picture.instance, window) >= 0,
    }
    labels = {name: cell_shares(mask) for name, mask in masks.items()}
    return network_inputs(EncodedImage(picture.image)) | labels
