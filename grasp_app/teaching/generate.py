"""Makes a data set of synthetic pictures, a scene at a time, wherever there are workers."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np
from pydantic import BaseModel

from grasp_app.app.workers import Spread
from grasp_app.cameras.images import read_image, write_image
from grasp_app.datasets.bop import write_scene
from grasp_app.datasets.dope_json import write_annotated
from grasp_app.errors import InputError
from grasp_app.files.documents import read_yaml, write_yaml
from grasp_app.files.folders import files_in, refuse_file, write_folder
from grasp_app.objects.catalogue import (
    CUBOID_EDGES,
    Catalogue,
    KnownObject,
    find_object,
    known_objects,
    read_object,
)
from grasp_app.perception import overlay
from grasp_app.training.datasets import Dataset

if TYPE_CHECKING:
    from sim.synthetic.supplies import Supplies

PICTURES_PER_SCENE = 50  # A scene is one worker's job, and the most that an interruption costs it.
PREVIEW = "preview.jpg"
_MESH_SUFFIXES = (".obj", ".stl", ".ply")
_SHEET = 4, 3  # The preview's columns and rows.


class Recipe(BaseModel, frozen=True):
    """The options that decide a data set's pictures."""

    seed: int = 0
    photoreal: float = 0
    """The share of the scenes that are path traced."""
    held_out: bool = False
    close_ups: bool = False
    backgrounds: tuple[Path, ...] = ()
    clutter: tuple[Path, ...] = ()
    objects: tuple[str, ...] = ()
    """The names of the objects that the pictures are about. Empty means every known one."""
    layout: Literal["bop", "dope"] = "bop"


def generate(
    out: Path, scenes: int, recipe: Recipe, spread: Spread, adding: KnownObject | None = None
) -> Iterator[None]:
    """Writes the missing scenes to `out`, and yields once for each scene, missing or not.

    `adding` is an object that the recipe may name although it is not yet in the library.
    """
    for path in (*recipe.backgrounds, *recipe.clutter):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    refuse_file(out)
    catalogue, names = known_objects(adding), dict[int, str]()
    for name in recipe.objects or catalogue:
        if (other := names.setdefault(catalogue[name].spec.bop_id, name)) != name:
            raise InputError(f"The {other} and the {name} have one id. Choose with --object.")
    file, described = out / "recipe.yaml", recipe.model_dump(mode="json")
    is_ours = file.is_file() and read_yaml(file) == described
    if out.is_dir() and any(out.iterdir()) and not is_ours:
        raise InputError(
            f"{out} holds something else, or data made with other options. Choose another folder."
        )
    write_yaml(file, described)
    missing = [number for number in range(scenes) if not (out / f"{number:06}").is_dir()]
    yield from [None] * (scenes - len(missing))
    # Workers get the object's folder, which unlike a pickled object can be a cache's key.
    work = partial(_scene_files, recipe, adding.folder if adding else None)
    for number, files in spread(work, missing):
        write_folder(out / f"{number:06}", files)
        yield None
    _write_preview(out, scenes, catalogue)


def _scene_files(recipe: Recipe, adding: Path | None, number: int) -> tuple[int, dict[str, bytes]]:
    from sim.synthetic.generate import scene_pictures

    pictures = scene_pictures(
        number,
        recipe.photoreal,
        recipe.seed,
        _supplies(recipe, adding),
        recipe.held_out,
        recipe.close_ups,
    )
    write = write_scene if recipe.layout == "bop" else write_annotated
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), (next(pictures) for _ in range(PICTURES_PER_SCENE)))
        return number, files_in(Path(folder))


@cache
def _supplies(recipe: Recipe, adding: Path | None) -> "Supplies":
    from sim.synthetic.supplies import Supplies

    catalogue = known_objects(read_object(adding) if adding else None)
    subjects = [find_object(name, catalogue) for name in recipe.objects or catalogue]
    return Supplies(recipe.backgrounds, mesh_files(recipe.clutter), subjects)


def mesh_files(paths: Iterable[Path]) -> list[Path]:
    """Gives the meshes among these files, and under these folders."""
    files = (f for path in paths for f in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    return [file for file in files if file.suffix.lower() in _MESH_SUFFIXES]


def _write_preview(out: Path, scenes: int, catalogue: Catalogue) -> None:
    """Draws a sheet of pictures with their labels, read back just as training will read them."""
    columns, rows = _SHEET
    numbers = np.unique(np.linspace(0, scenes - 1, columns * rows).round().astype(int))
    annotations, tiles = (
        Dataset([out / f"{number:06}" for number in numbers], catalogue).everything,
        [],
    )
    for index in np.linspace(0, len(annotations) - 1, columns * rows).astype(int):
        image = read_image(annotations[index].image_file)
        for name, pixels in annotations[index].cuboids:
            pixels = pixels.clip(-1e4, 1e4)
            for edge in CUBOID_EDGES:
                overlay.draw_line(
                    image, pixels[list(edge)], (0, 255, 140), 3 if edge == (0, 1) else 1
                )
            overlay.write(image, name, np.clip(pixels.min(axis=0), (0, 20), image.shape[1::-1]))
        tiles.append(cv2.resize(image, (480, 360), interpolation=cv2.INTER_AREA))
    write_image(out / PREVIEW, np.vstack([np.hstack(tiles[r::rows]) for r in range(rows)]))
