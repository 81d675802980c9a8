"""Draws groups of invented objects, and trains the matcher on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from grasp_app.app.workers import in_parallel
from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array, Pose, Z, random_error, random_rotation
from grasp_app.objects.meshes import Mesh
from grasp_app.perception.backbone import PATCH, shared_backbone
from grasp_app.perception.descriptors import (
    CLOSE_FILL,
    CLOSE_PATCHES,
    CLOSE_SIDE,
    FILE,
    colours_of,
    evenly_lit,
    portrait,
)
from grasp_app.perception.views import View
from grasp_app.training.augment import degrade
from grasp_app.training.windows import FEATURE_STEP
from sim.synthetic.heaps import Spot, draw_heap
from sim.synthetic.inventions import LENGTH, colour, invent
from sim.synthetic.supplies import Random, Supplies, log_uniform

_OBJECTS, _STRANGERS = 14, 4  # In a group: with a portrait each, and with none.
_CLOSE_VIEWS, _SCENES = 21, 7  # Of a group. They have about as many patches as each other.
_SCENE_PATCHES = 19  # Along each side.
_ANY_COLOUR = 0.12  # The share of objects whose portrait is grey, whatever their colour.
_MAX_TURN = np.radians(32)  # From its portrait: a little more than stored views are apart.

Example = dict[str, Array]


@dataclass(frozen=True)
class Recipe:
    out: Path
    groups: int
    backgrounds: tuple[Path, ...] = ()
    clutter: tuple[Path, ...] = ()

    @property
    def files(self) -> list[Path]:
        return [self.out / "groups" / f"{number}.npz" for number in range(self.groups)]


def draw_groups(recipe: Recipe, jobs: int) -> Iterator[None]:
    """Yields as each group's examples are stored. Those that are stored already are kept."""
    missing = [file for file in recipe.files if not file.is_file()]
    return in_parallel(partial(_draw_group, recipe), missing, jobs)


def train_matcher(recipe: Recipe, steps: int) -> Iterator[dict[str, float]]:
    """Yields each step's losses, and then writes the network."""
    from grasp_app.training.matcher import MatcherTrainer  # The workers need no PyTorch.

    trainer = MatcherTrainer(recipe.files, recipe.out / "matcher.pt")
    yield from trainer.run(steps)
    trainer.network.save(recipe.out / FILE.name)


@cache
def _supplies(recipe: Recipe) -> Supplies:
    return Supplies(recipe.backgrounds, recipe.clutter)


def _draw_group(recipe: Recipe, file: Path) -> None:
    """Stores a portrait of each object, and close views and scenes that show it turned alike."""
    rng, supplies = np.random.default_rng([47, int(file.stem)]), _supplies(recipe)
    meshes = invent(rng, supplies, _OBJECTS + _STRANGERS)
    group = _Group(rng, supplies, meshes, [random_rotation(rng) for _ in meshes])
    kinds = {
        "portraits": [group.portrait(index) for index in range(_OBJECTS)],
        "close": [group.close_view(index % _OBJECTS) for index in range(_CLOSE_VIEWS)],
        "scenes": [group.scene() for _ in range(_SCENES)],
    }
    arrays = {
        f"{kind}/{name}": np.stack([example[name] for example in examples])
        for kind, examples in kinds.items()
        for name in examples[0]
    }
    with appearing_whole(file) as partial_file:
        np.savez(partial_file, allow_pickle=False, **arrays)


@dataclass(frozen=True)
class _Group:
    rng: Random
    supplies: Supplies
    meshes: list[Mesh]
    rotations: list[Array]

    def portrait(self, index: int) -> Example:
        mesh, any_colour = self.meshes[index], self.rng.random() < _ANY_COLOUR
        if any_colour:
            if self.rng.random() < 0.7:
                self.meshes[index] = mesh.painted(np.full((8, 8, 3), colour(self.rng), np.uint8))
            mesh = mesh.painted(np.full((8, 8, 3), 180, np.uint8))
        pose = Pose(self.rotations[index], Z * 5 * LENGTH)
        view = View.around(pose.apply(mesh.hull), CLOSE_SIDE, CLOSE_FILL)
        image, points = portrait(mesh, view.view_from_camera @ pose, view.intrinsics)
        patch = pose.position[2] / view.intrinsics.focal * PATCH
        return _inputs(image, any_colour) | {"points": points, "patch": np.array(patch, "f4")}

    def close_view(self, index: int) -> Example:
        rng = self.rng
        extent = CLOSE_FILL * np.exp(rng.normal(0, 0.2))
        spots = {index: self._spot(index, rng.normal(0, 0.07, 2), extent, 0)}
        for other in rng.choice(len(self.meshes), rng.integers(6)):
            angle, size = rng.uniform(0, 2 * np.pi), log_uniform(rng, 0.4, 1.4)
            centre = np.array([np.cos(angle), np.sin(angle)]) * (size / 3 + rng.uniform(0.1, 0.45))
            spots.setdefault(
                other, self._spot(other, centre, size, rng.choice([-1, -0.8, -0.6, 1]))
            )
        # A small object is enlarged for its close view, and so is blurred.
        return self._example(spots, CLOSE_PATCHES, min(log_uniform(rng, 0.28, 1.6), 1))

    def scene(self) -> Example:
        rng, usual = self.rng, log_uniform(self.rng, 2.5, 10) / _SCENE_PATCHES
        count = int(np.clip(rng.uniform(1, 2.5) / usual**1.3, 3, len(self.meshes)))
        spread = min(rng.uniform(1, 3) * usual, 0.5)
        spots = {
            index: self._spot(
                index,
                rng.uniform(-spread, spread, 2),
                usual * np.exp(rng.normal(0, 0.3)),
                rng.uniform(-1, 1),
            )
            for index in rng.permutation(len(self.meshes))[:count]
        }
        return self._example(spots, _SCENE_PATCHES, 1)

    def _spot(self, index: int, centre: Array, extent: float, nearness: float) -> Spot:
        turn = random_error(self.rng, 0, self.rng.uniform(0, _MAX_TURN)).rotation
        return Spot(self.meshes[index], turn @ self.rotations[index], centre, extent, nearness)

    def _example(self, spots: dict[int, Spot], patches: int, sharpness: float) -> Example:
        """Each patch's `owner` is the object at its middle, or -1; `box` is as the network's."""
        side = patches * PATCH
        heap = draw_heap(self.rng, self.supplies, list(spots.values()), round(side * sharpness))
        image = cv2.resize(degrade(self.rng, heap.image), (side, side))
        image = evenly_lit(image) if self.rng.random() < 0.85 else image
        camera = heap.surfaces.camera
        shares = (np.indices((patches, patches)).T + 0.5) / patches
        x, y = np.moveaxis((shares * camera.width).astype(int), 2, 0)
        rays = camera.rays(np.dstack([x, y])).reshape(patches, patches, 3)
        owner = np.full((patches, patches), -1, np.int8)
        points, box = np.zeros((2, patches, patches, 3), np.float32)
        for item, (index, spot) in enumerate(spots.items()):
            shown, matrix = heap.surfaces.item[y, x] == item, heap.mesh_from_camera[item]
            seen = rays[shown] * heap.surfaces.depth[y, x][shown, None]
            owner[shown], points[shown] = index, seen @ matrix[:, :3].T + matrix[:, 3]
            box[shown, :2] = (spot.centre + 0.5 - shares[shown]) / spot.extent
            box[shown, 2] = np.log(spot.extent * patches)
        return _inputs(image) | {"owner": owner, "points": points, "box": box}


def _inputs(image: Array, any_colour: bool = False) -> Example:
    features = np.clip(np.round(shared_backbone()(image) / FEATURE_STEP), -127, 127)
    return {"features": features.astype(np.int8), "colours": colours_of(image, any_colour)}
