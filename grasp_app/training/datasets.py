"""Reads training data in BOP's, DOPE's or NDDS's layout, and checks it before training starts."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import read_image
from grasp_app.datasets.bop import Label, read_scene
from grasp_app.datasets.bop_files import find_scenes, is_bop
from grasp_app.datasets.bop_ids import numbering_of
from grasp_app.datasets.dope_json import Annotation, class_name, find_annotated, read_annotation
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import Catalogue, KnownObject, cuboid, known_objects
from grasp_app.objects.raster import draw
from grasp_app.perception.decoding import NoPoseError, cuboid_pose

log = logging.getLogger(__name__)

# The median reprojection error, as a share of a cuboid's extent, above which the labels are of
# another box or in another order.
_MAX_MISFIT = 0.03
# The same for a mug, mouse or stapler, whose instances differ in proportions.
_MAX_KIND_MISFIT = 0.2
_CHECKED = 200  # Cuboids of each object that are checked. A wrong convention shows in any sample.
_GROUP = 50  # Pictures that are cached together, as many as a generated scene has.


class Dataset:
    def __init__(self, folders: Sequence[Path], catalogue: Catalogue | None = None) -> None:
        self._catalogue = catalogue = catalogue or known_objects()
        self.scenes: list[Path] = []
        """The folders of the scenes that are in BOP's layout."""
        self.annotated: list[Annotation] = []
        """The pictures that are in DOPE's or NDDS's layout."""
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder.")
            if is_bop(folder):
                self.scenes += _bop_scenes(folder, catalogue)
                continue
            if not (files := find_annotated(folder)):
                raise InputError(
                    f"{folder} has neither BOP's scene_gt.json nor a picture with a .json "
                    "beside it."
                )
            for each in map(read_annotation, files):
                named = [(class_name(name), pixels) for name, pixels in each.cuboids]
                self.annotated.append(replace(each, cuboids=named))
        self.everything = self.annotated + [
            a for scene in self.scenes for a in _projected(scene, catalogue)
        ]
        self.counts = Counter(name for each in self.everything for name, _ in each.cuboids)

    def check(self, names: Collection[str]) -> None:
        """Refuses names that the data does not show, or whose cuboids do not fit the object."""
        for name in names:
            if name not in self.counts:
                found = ", ".join(
                    f"{each} ({count})" for each, count in self.counts.most_common(30)
                )
                raise InputError(f"The data shows no '{name}'. It has: {found or 'no labels'}.")
            if known := self._catalogue.get(name):
                self._check_cuboids(known)

    def cuboids_of(self, name: str) -> list[tuple[Path, Array]]:
        """Gives every picture's file, with its (N, 9, 2) cuboids of one object. N may be zero."""
        return [
            (each.image_file, np.reshape([p for n, p in each.cuboids if n == name], (-1, 9, 2)))
            for each in self.everything
        ]

    def groups(self) -> list[list[Annotation]]:
        """Splits the pictures in DOPE's layout into groups by folder, and gives each a camera."""
        folders = defaultdict(list)
        for each in self.annotated:
            folders[each.image_file.parent].append(each)
        whole = [_with_cameras(annotations, self._catalogue) for annotations in folders.values()]
        return [
            some[first : first + _GROUP] for some in whole for first in range(0, len(some), _GROUP)
        ]

    def _check_cuboids(self, known: KnownObject) -> None:
        each = (a for group in self.groups() for a in group)
        labelled = ((a, p) for a in each for name, p in a.cuboids if name == known.name)
        misfits = {a.image_file: _fit(p, known, a.matrix)[1] for a, p in islice(labelled, _CHECKED)}
        limit = _MAX_KIND_MISFIT if known.spec.kind else _MAX_MISFIT
        if misfits and (misfit := np.median(list(misfits.values()))) > limit:
            raise InputError(
                f"The cuboids labelled '{known.name}', such as in "
                f"{max(misfits, key=misfits.__getitem__)}, are {misfit:.0%} off any view of "
                "its box. "
                "Are the corners in DOPE's order, and is it the same object in the same frame?"
            )


def with_poses(
    group: Sequence[Annotation], catalogue: Catalogue | None = None
) -> Iterator[tuple[Frame, list[Label]]]:
    """Yields annotated pictures with poses fitted to their cuboids, and masks drawn from those.

    Things without a label therefore hide nothing in the masks.
    """
    objects = catalogue or known_objects()
    for each in group:
        assert each.matrix is not None
        image = read_image(each.image_file)
        lens = Intrinsics(image.shape[1], image.shape[0], each.matrix)
        fits = [
            (objects[n], _fit(p, objects[n], each.matrix)[0])
            for n, p in each.cuboids
            if n in objects
        ]
        posed = [(known, pose) for known, pose in fits if pose]
        depths = [draw(known.mesh, pose, lens).depth for known, pose in posed]
        masks = [np.isfinite(depth) & (depth <= np.min(depths, axis=0)) for depth in depths]
        yield (
            Frame(image, lens),
            [Label(*one, None, mask) for one, mask in zip(posed, masks, strict=True)],
        )


def _bop_scenes(folder: Path, catalogue: Catalogue) -> list[Path]:
    """Lists a folder's scenes. Each is later read alone, so each must show whose ids it has."""
    numbering = numbering_of(scenes := find_scenes(folder), catalogue)
    if numbering.is_foreign and not all(
        numbering_of([scene], catalogue).is_foreign for scene in scenes
    ):
        raise InputError(f"{numbering.remark} Put its models/models_info.json in that folder.")
    if numbering.remark:
        log.warning("%s", numbering.remark)
    return scenes


def _projected(scene: Path, catalogue: Catalogue) -> Iterator[Annotation]:
    for example in read_scene(scene, numbering_of([scene], catalogue).objects):
        lens = Intrinsics(0, 0, example.matrix)
        cuboids = [
            (
                label.known.name,
                lens.project(
                    label.camera_from_object.apply(
                        cuboid(label.mesh.size if label.instance else label.known.size)
                    )
                ),
            )
            for label in example.labels.values()
            if label.visible_share != 0
        ]
        yield Annotation(example.image_file, cuboids, example.matrix)


def _fit(pixels: Array, known: KnownObject, matrix: Array | None) -> tuple[Pose | None, float]:
    """Fits a pose to a cuboid's pixels, and gives it with its error as a share of their extent."""
    assert matrix is not None
    lens = Intrinsics(0, 0, matrix)
    try:
        pose = cuboid_pose(pixels, known.cuboid, lens)
    except NoPoseError:
        return None, 1.0
    misses = np.linalg.norm(lens.project(pose.apply(known.cuboid)) - pixels, axis=1)
    return pose, float(misses.mean() / np.ptp(pixels, axis=0).max())


def _with_cameras(annotations: list[Annotation], objects: Catalogue) -> list[Annotation]:
    """Gives annotations that name no camera the centred one that their cuboids fit best."""
    if all(each.matrix is not None for each in annotations):
        return annotations
    height, width = read_image(annotations[0].image_file).shape[:2]
    some = [(p, objects[n]) for each in annotations for n, p in each.cuboids if n in objects][:20]

    def misfit(focal: float) -> float:
        return sum(_fit(*each, Intrinsics.ideal(width, height, focal).matrix)[1] for each in some)

    focal = minimize_scalar(misfit, bounds=(0.4 * width, 4 * width), method="bounded").x
    matrix = Intrinsics.ideal(width, height, focal).matrix
    return [a if a.matrix is not None else replace(a, matrix=matrix) for a in annotations]
