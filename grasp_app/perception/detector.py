"""Finds known objects in a picture. The network proposes, and the mesh decides."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.errors import InputError
from grasp_app.geometry import Array, Pose, unit
from grasp_app.objects.catalogue import KnownObject, find_object, known_objects
from grasp_app.perception.backbone import PATCH, EncodedImage, shared_backbone
from grasp_app.perception.checking import checked, verdict
from grasp_app.perception.constraints import fit_depth, is_seen_through
from grasp_app.perception.estimates import Estimate, Rejection, with_size_error
from grasp_app.perception.heads import STRIDE, Head, cells_to_pixels, open_head
from grasp_app.perception.kind_judging import Ways, judge_kind
from grasp_app.perception.paper_head import PaperHead
from grasp_app.perception.proposals import Sighting, group_cells, outline
from grasp_app.perception.refiner import COARSE, FINE, MIDDLE, SEARCH, refine
from grasp_app.perception.runtime import one_blas_thread, thread_count
from grasp_app.perception.scoring import CONVINCING, MIN_SCORE, Evidence, Verdict
from grasp_app.perception.stored_views import fingerprint
from grasp_app.perception.view_search import ViewSearch
from grasp_app.perception.views import (
    WIDE_PATCHES,
    ZOOM_FILL,
    ZOOM_PATCHES,
    Picture,
    View,
    WideImage,
)

_PROPOSALS = 3  # Poses refined for each find at most, which bounds the time.
_ZOOM_SIDE = ZOOM_PATCHES * PATCH

_NEAR_PATCHES = 120  # In a small view of the whole picture, for a kind that fills much of it.
_MAYBE_NEAR, _NEAR = 0.006, 0.08
"""Shares of the picture: what the finds of kinds must cover for that view to be tried, and what one
find in it must cover to be judged."""
_KIND_GAIN = 2.0  # On a kind's mask in a whole picture, where a small black one is faint.
_STRONG = 0.75  # The mean of a find's mask above which it is judged before fainter ones.
_COVERED = 0.8  # The share of a find on certain objects above which it is not worth a look.
_SAME_PIXELS = 0.55  # The share of two silhouettes that both cover, above which one is wrong.
_SAME_SPACE = 0.25  # The share of one solid that lies in another, above which one is wrong.
_USUAL = 0.83  # A good pose's agreement and share in view. The paper's network gives neither.
_CUBOID_ERROR = np.diag([0.01] * 3 + [np.radians(5)] * 3) ** 2
"""The covariance of an unrefined cuboid: 1 cm and 5 degrees."""


@dataclass(frozen=True, eq=False)
class Find:
    """A place in the whole picture where a head may have seen its object."""

    head: Head
    rays: Array
    """The rays to the instance's pixels, in the camera's frame."""
    strength: float

    @property
    def patches(self) -> float:
        """Its area in the view that showed it. A patch has four cells, and a cell two rays."""
        return len(self.rays) / 8


@dataclass(frozen=True)
class Detection:
    """The known objects in one picture, and why others were left out."""

    estimates: list[Estimate]
    """The objects that were found, the best first."""
    rejections: list[Rejection]


class Detector:
    """Finds the poses of known objects in single pictures.

    `weights` is a head's file or a folder of them; other objects keep the shipped heads.
    """

    def __init__(
        self,
        objects: Iterable[str | KnownObject] | None = None,
        weights: Path | str | None = None,
        min_score: float = MIN_SCORE,
    ) -> None:
        files = head_files(None if weights is None else Path(weights))
        wanted = dict.fromkeys(
            find_object(o) if isinstance(o, str) else o for o in objects or known_objects()
        )
        files = {k.name: k.head_file for k in wanted if k.head_file.is_file()} | files
        headless = [known for known in wanted if known.name not in files]
        if untaught := [known.name for known in headless if known.spec.only_a_box]:
            raise InputError(f"There are no weights for '{untaught[0]}'. Import it again.")
        heads = [open_head(known, files[known.name]) for known in wanted if known.name in files]
        self._heads = [head for head in heads if isinstance(head, Head)]
        self._paper_heads = [head for head in heads if isinstance(head, PaperHead)]
        self.dope_classes = {h.known.name: h.dope_class for h in self._paper_heads if h.dope_class}
        """What DOPE called each object whose network was imported."""
        self.weights_sha256 = {
            k.name: fingerprint(k)
            if k in headless
            else hashlib.sha256(files[k.name].read_bytes()).hexdigest()
            for k in wanted
        }
        self._backbone = shared_backbone()
        self._min_score = min_score
        self._pool = ThreadPoolExecutor(thread_count())
        self._for_more_looks = ThreadPoolExecutor(thread_count())
        """The threads of the first pool wait for these."""
        self._search = ViewSearch(headless, self._pool)

    def detect(
        self, image: Array, intrinsics: Intrinsics, depth: Array | None = None
    ) -> list[Estimate]:
        """The objects that a robot could act on, in an RGB image.

        Poses are in the camera's frame.
        """
        return self.examine(Frame(image, intrinsics, depth=depth)).estimates

    @one_blas_thread()
    def examine(
        self, frame: Frame | Picture, camera_from_table: Pose | None = None, only: str | None = None
    ) -> Detection:
        """Finds the objects in a frame, with the reason for each that was left out. The table's
        top, at z = 0 of its frame, gives a mug, a mouse or a stapler its true size. Looking for
        `only` one object is quicker."""
        picture = Picture.of(frame)
        finds = [find for find in self.finds(picture) if only in (None, find.head.known.name)]
        verdicts = [v for head in self._paper_heads for v in _judge_cuboids(picture, head)]
        near = [
            find
            for find in self._near_finds(picture, finds)
            if only in (None, find.head.known.name)
        ]
        verdicts += self._judge_all(picture, camera_from_table, near)
        if whole := [e for e, _ in verdicts if e.known.spec.kind and e.score > MIN_SCORE]:
            finds = [f for f in finds if not (f.head.known.spec.kind and _lies_on(f, whole))]
        # A faint find on a strong one comes second: most are of a thing that another head is sure
        # of.
        strong = {ray for f in finds if f.strength > _STRONG for ray in map(tuple, f.rays)}
        later = [
            f for f in finds if f.strength <= _STRONG and not strong.isdisjoint(map(tuple, f.rays))
        ]
        for wave in ([find for find in finds if find not in later], later):
            sure = _certain(verdicts)
            some = [
                find
                for find in wave
                if not _lies_on(find, [e for e in sure if e.name != find.head.known.name])
            ]
            verdicts += self._judge_all(picture, camera_from_table, some)
        verdicts += self._search.verdicts(picture, only, _certain(verdicts))
        estimates: list[Estimate] = []
        rejections: list[Rejection] = []
        for estimate, evidence in sorted(verdicts, key=self._precedence):
            clashes = overlap if isinstance(evidence, Evidence) else _share_space_or_pixels
            if rival := next((other for other in estimates if clashes(other, estimate)), None):
                if rival.name != estimate.name:
                    rejections.append(
                        Rejection(estimate.name, f"the {rival.name} fits that place better")
                    )
            elif estimate.score < self._min_score:
                rejections.append(Rejection(estimate.name, evidence.complaint(self._min_score)))
            elif is_seen_through(
                estimate, picture, bool(camera_from_table or not estimate.known.spec.kind)
            ):
                rejections.append(Rejection(estimate.name, "the depth map shows nothing there"))
            else:
                estimates.append(estimate)
        for name in self.weights_sha256:
            if not any(estimate.name == name for estimate, _ in verdicts):
                glimpsed = any(find.head.known.name == name for find in finds)
                why = (
                    "a glimpse of it gave no pose"
                    if glimpsed
                    else "the network saw nothing like it"
                )
                rejections.append(Rejection(name, why))
        estimates.sort(key=lambda estimate: -estimate.score)
        return Detection([fit_depth(estimate, picture) for estimate in estimates], rejections)

    def _precedence(self, each: Verdict) -> tuple[bool, float]:
        """A particular object that fits beats any mug, mouse or stapler in its place."""
        estimate = each[0]
        return bool(estimate.known.spec.kind) or estimate.score < self._min_score, -estimate.score

    def finds(self, picture: Picture) -> list[Find]:
        """Looks for all objects in one pass over the whole picture."""
        return self._finds_in(picture.wide, self._heads) if self._heads else []

    def _near_finds(self, picture: Picture, finds: list[Find]) -> list[Find]:
        """Looks again, in a small view, for a kind so near that `finds` has it only in pieces."""
        pieces = [find for find in finds if find.head.known.spec.kind]
        if sum(piece.patches for piece in pieces) < _MAYBE_NEAR * WIDE_PATCHES:
            return []
        image, seen = picture.cut(view := View.wide(picture.frame.intrinsics, _NEAR_PATCHES))
        heads = [head for head in self._heads if head.known.spec.kind]
        encoded = EncodedImage(image, self._backbone(image, is_alone=True))
        found = self._finds_in(WideImage(view, encoded, seen), heads)
        return [find for find in found if find.patches > _NEAR * _NEAR_PATCHES]

    def _finds_in(self, wide: WideImage, heads: list[Head]) -> list[Find]:
        view, seen, image = wide.view, _at_cells(wide.seen), wide.encoded
        _ = image.tiles  # Worked out here, and not by each thread.

        def of_one(head: Head) -> list[Find]:
            (mask, to_centre), finds = head.survey(image), []
            gain = _KIND_GAIN if head.known.spec.kind else 1
            for cells in group_cells(gain * mask * seen, to_centre):
                rays = view.intrinsics.rays(cells_to_pixels(np.vstack([cells - 0.5, cells + 0.5])))
                finds.append(Find(head, rays, float(mask[cells[:, 1], cells[:, 0]].mean())))
            return finds

        return [find for some in self._pool.map(of_one, heads) for find in some]

    def look_closer(
        self,
        picture: Picture,
        head: Head,
        rays: Array,
        beside: Estimate | None = None,
        mirrored: bool = False,
        roll: float = 0.0,
    ) -> Sighting | None:
        """Runs a head on a zoomed view about these rays. `beside` is an instance to be ignored."""
        rolled = Pose.at((0, 0, 0), unit(rays.mean(axis=0)) * roll)
        view = View.around(rolled.apply(rays), _ZOOM_SIDE, ZOOM_FILL)
        view = replace(view, view_from_camera=view.view_from_camera @ rolled)
        image, usable = picture.cut(view)
        if beside:
            usable &= ~outline(beside.known, beside.pose, view, view.intrinsics.size)
        maps = head(self._backbone(image[:, :: -1 if mirrored else 1]))
        maps = maps.mirrored() if mirrored else maps
        maps = replace(maps, mask=maps.mask * _at_cells(usable))

        def centrality(cells: Array) -> float:
            return float(np.exp(-((cells / ZOOM_PATCHES - 1) ** 2).sum(axis=1) * 4).sum())

        groups = group_cells(maps.mask, maps.to_centre)
        return Sighting(head, view, maps, max(groups, key=centrality), mirrored) if groups else None

    def _judge_all(self, picture: Picture, table: Pose | None, finds: list[Find]) -> list[Verdict]:
        """Takes all the first looks before any fitting, whose shorter steps then fill the threads
        evenly. Kinds come first, since they take longest."""
        finds = sorted(finds, key=lambda find: not find.head.known.spec.kind)
        looks = self._pool.map(lambda find: self.look_closer(picture, find.head, find.rays), finds)
        heads = (find.head for find in finds)
        return list(chain(*self._pool.map(partial(self._judge, picture, table), heads, looks)))

    def _judge(
        self, picture: Picture, table: Pose | None, head: Head, sighting: Sighting | None,
        beside: Estimate | None = None,
    ) -> list[Verdict]:  # fmt: skip
        """Gives the best pose of a sighting, and of a second instance that was merged with it."""
        if sighting is None:
            return []
        look = partial(self.look_closer, picture, head)

        def more_looks(rays: Array, ways: Ways) -> Iterable[Sighting | None]:
            return self._for_more_looks.map(lambda way: look(rays, beside, *way), ways)

        if sighting.known.spec.kind:
            tried = judge_kind(picture, table, sighting, more_looks)
        else:
            tried = checked(picture, sighting, sighting.clear_first(_PROPOSALS))
        best = max(tried, key=lambda each: each[0].score, default=None)
        if best is None or beside or best[0].score <= self._min_score:
            return [best] if best else []
        rest = sighting.unexplained(best[0].known, best[0].pose)
        second = None if rest is None else look(rest, best[0])
        return [best, *self._judge(picture, table, head, second, best[0])]


def _certain(verdicts: Iterable[Verdict]) -> list[Estimate]:
    return [e for e, _ in verdicts if e.score > CONVINCING and not e.known.spec.kind]


def _judge_cuboids(picture: Picture, head: PaperHead) -> Iterator[Verdict]:
    known = head.known
    for cuboid in head.cuboids(picture):
        pose = cuboid.camera_from_object
        if known.spec.only_a_box:  # With no mesh to compare, the network has the last word.
            agreement = cuboid.agreement(pose.apply(known.cuboid))
            covariance = with_size_error(_CUBOID_ERROR, pose)
            score = agreement * np.sqrt(cuboid.belief)
            estimate = Estimate(known, pose, covariance, float(score), picture.frame.time)
            yield estimate, Evidence(1, score, 1, 10)
            continue
        fit = refine(picture, known, pose, (SEARCH, COARSE, MIDDLE, FINE))
        agreement = cuboid.agreement(fit.camera_from_object.apply(known.cuboid))
        yield verdict(picture, known, fit, Evidence.of(fit, known, _USUAL * agreement, _USUAL))


def _lies_on(find: Find, others: list[Estimate]) -> bool:
    """Tests whether nearly all of a find lies on these objects."""
    view = View.around(find.rays, 24, 0.9)
    x, y = view.intrinsics.project(view.view_from_camera.apply(find.rays)).astype(int).clip(0, 23).T
    covered = sum(outline(e.known, e.pose, view, (24, 24))[y, x] * 1 for e in others)
    return bool(np.mean(np.greater(covered, 0)) > _COVERED)


def _at_cells(pixels: Array) -> Array:
    return pixels[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]


def overlap(a: Estimate, b: Estimate) -> bool:
    """Tests whether two estimates claim the same space: the core of one lies inside the other."""

    def core_inside(inner: Estimate, outer: Estimate) -> bool:
        core = (outer.pose.inverse() @ inner.pose).apply(inner.known.cuboid * 0.2)
        return bool((np.abs(core) < outer.known.size / 2).all(axis=1).any())

    def solid_inside(inner: Estimate, outer: Estimate) -> bool:
        points = (outer.pose.inverse() @ inner.pose).apply(inner.known.mesh.inner_points)
        return bool(outer.known.mesh.holds(points).mean() > _SAME_SPACE)

    # One object may stand well within the box of another that has a handle or a spout.
    return (core_inside(a, b) or core_inside(b, a)) and (
        a.name == b.name or solid_inside(a, b) or solid_inside(b, a)
    )


def _share_space_or_pixels(a: Estimate, b: Estimate) -> bool:
    """Tests also for two with much the same silhouette, of which only one could be seen."""
    view = View.around(np.vstack([e.pose.apply(e.known.cuboid) for e in (a, b)]), 32, 1.0)
    first, second = (outline(e.known, e.pose, view, (32, 32)) for e in (a, b))
    shared = (first & second).sum()
    if a.known.spec.kind and a.name == b.name and shared > _COVERED * second.sum():
        return True  # It is a piece of the first, taken for a whole one further off.
    return overlap(a, b) or bool(shared > _SAME_PIXELS * (first | second).sum())


def head_files(weights: Path | None) -> dict[str, Path]:
    files = {
        name: known.head_file
        for name, known in known_objects().items()
        if known.head_file.is_file()
    }
    if weights is not None:
        given = sorted(weights.glob("*.onnx")) if weights.is_dir() else [weights]
        if not given or not weights.exists():
            raise InputError(f"No weights at {weights}: give NAME.onnx, or a folder of such files.")
        files |= {find_object(file.stem).name: file for file in given}
    return files
