"""Supplies synthetic scenes with textures, skies, clutter and altered packaging."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import trimesh

from grasp_app.cameras.images import IMAGE_SUFFIXES, read_image
from grasp_app.files import assets
from grasp_app.geometry import Array, Pose, Z, rotation_between
from grasp_app.objects import kinds
from grasp_app.objects.catalogue import UP, KnownObject, known_objects, ycb_objects, ycb_scan
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.parts import BODY_SHARE, Finish
from sim.synthetic.oddments import hand, oddment
from sim.synthetic.primitives import primitives

Random = np.random.Generator
T = TypeVar("T")

_PACKAGES = (
    "002_master_chef_can", "007_tuna_fish_can", "008_pudding_box", "009_gelatin_box",
    "035_power_drill",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Item:
    """A mesh in a scene, about its own centre."""

    mesh: Mesh
    up: Array
    """The direction, in the mesh's frame, that is up when it stands."""
    known: KnownObject | None = None
    metal_ends: bool = False
    world_from_mesh: Pose = Pose()
    instance: int = 0
    is_moulded: bool = False
    """Whether it was built from parts. It is then often glossy, and some parts are bare metal."""

    def metal(self, normals: Array, points: Array) -> Array:
        """Tells which points are bare metal, from their normals and places in the mesh's frame."""
        if self.is_moulded:
            return np.asarray(self.mesh.uv[:, 1] == Finish.METAL.value)
        at_end = np.abs(points @ self.up) > 0.44 * self.mesh.size @ np.abs(self.up)
        return np.asarray(self.metal_ends & at_end & (np.abs(normals @ self.up) > 0.3))


def one_of(rng: Random, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class Supplies:
    """Holds the procedural and downloaded assets, and the user's backgrounds and clutter."""

    def __init__(
        self,
        backgrounds: Sequence[Path] = (),
        clutter: Sequence[Path] = (),
        subjects: Sequence[KnownObject] = (),
    ) -> None:
        """`subjects` are the objects that the pictures are about; by default, all."""
        self.subjects = list(subjects or known_objects().values())
        self.bystanders = [k for k in ycb_objects().values() if k not in self.subjects]
        self._printed = [k for k in self.subjects + self.bystanders if not k.spec.plain]
        folder = assets.OBJECTS.folder()
        files = sorted(file for root in backgrounds for file in root.rglob("*"))
        self._surfaces = [_square(file) for file in sorted(folder.glob("surfaces/*.png"))]
        self._photos = [_square(f) for f in files if f.suffix.lower() in IMAGE_SUFFIXES]
        self._skies = [_sky(file) for file in files if file.suffix.lower() == ".hdr"]
        scans = [ycb_scan(name) for name in _PACKAGES] + [_textured(file) for file in clutter]
        self._scans = [_centred(mesh) for mesh in scans]
        self._primitives = [_centred(Mesh.plain(s.vertices, s.faces)) for s in primitives()]

    def picture(self, rng: Random) -> Array:
        """Draws a texture for a background or a table: a photograph, a material or a pattern."""
        draw = rng.random()
        if draw < 0.25:
            return _pattern(rng)
        whole = one_of(rng, self._photos if self._photos and draw > 0.45 else self._surfaces)
        side = int(rng.uniform(0.4, 1) * len(whole))
        x, y = rng.integers(len(whole) - side + 1, size=2)
        crop = np.rot90(whole[y : y + side, x : x + side], int(rng.integers(4)))
        return _recoloured(rng, cv2.resize(crop, (512, 512)), rng.choice([0.1, 0.1, 1.0]))

    def photograph(self, rng: Random) -> Array:
        """Draws one of the user's photographs or, with none, a material."""
        return one_of(rng, self._photos or self._surfaces)

    def material(self, rng: Random) -> Array:
        """Draws a texture of wood, stone or metal."""
        return one_of(rng, self._surfaces)

    def sky(self, rng: Random) -> Array:
        """Draws an environment map: linear radiance by latitude and longitude, with mean one."""
        if self._skies and rng.random() < 0.6:
            sky = one_of(rng, self._skies)
        else:
            sky = (cv2.resize(self.picture(rng), (128, 64)).astype(np.float32) / 255 + 0.2) ** 2
        balanced = sky / sky.mean(axis=(0, 1)) ** 0.7
        return np.asarray(balanced / balanced.mean())

    def target(self, rng: Random, known: KnownObject) -> Item:
        """Draws a copy of a known object, which may have other shades, stickers or paint.

        Real packaging gets reprinted, so a network must not rely on one print.
        """
        mesh = known.mesh
        if known.spec.plain:
            is_other = known.spec.kind and rng.random() < 0.93
            number = int(rng.integers(kinds.FIRST, kinds.TAUGHT)) if is_other else 0
            paint = self._paint(rng, printed=0.35 if known.name == "mug" else 0.1)
            mesh = kinds.instance(known, number).painted(paint)
            return Item(mesh, UP, known, instance=number, is_moulded=bool(known.spec.kind))
        if rng.random() < 0.04:  # The paper's overlaid solids and stripes.
            overlay = cv2.resize(_pattern(rng), mesh.texture.shape[1::-1])
            return Item(
                mesh.painted(cv2.addWeighted(mesh.texture, 0.7, overlay, 0.3, 0)), UP, known
            )
        if rng.random() < 0.6:
            half = cv2.resize(mesh.texture_pyramid[1], (512, 512))
            texture, sheet = _recoloured(rng, half, 0.05), self._packaging(rng)
            for _ in range(rng.integers(7)):
                width, height = rng.integers(20, 110, size=2).tolist()
                x, y = rng.integers(400, size=2)
                texture[y : y + height, x : x + width] = sheet[y // 2 :, x // 2 :][:height, :width]
            mesh = mesh.painted(texture)
        return Item(mesh, UP, known, known.spec.metal_ends)

    def scan(self, rng: Random) -> Mesh:
        """Draws a scan of a real thing, at times in other colours."""
        scan = one_of(rng, self._scans)
        return scan.painted(_recoloured(rng, scan.texture_pyramid[1], rng.choice([0.05, 0.05, 1])))

    def clutter(self, rng: Random) -> Item:
        """Draws a distractor: a scan, a look-alike of a known object, a solid or an oddment."""
        draw = rng.random()
        if draw < 0.28:
            return Item(self.scan(rng), Z, metal_ends=rng.random() < 0.2)
        if draw < 0.5:  # A look-alike: a known shape, with other proportions and print.
            known = one_of(rng, self._printed)
            mesh = known.mesh.scaled(rng.uniform(0.7, 1.3, size=3)).painted(self._packaging(rng))
            return Item(mesh, UP, metal_ends=known.spec.metal_ends)
        if draw < 0.6:
            solid = one_of(rng, self._primitives).scaled(rng.uniform(0.6, 1.4, 3))
            return Item(solid.painted(_pattern(rng)), Z)
        return self.oddment(rng)

    def oddment(self, rng: Random) -> Item:
        """Draws a thing of a desk that is no mug, mouse or stapler, and is painted as they are."""
        return Item(oddment(rng).painted(self._paint(rng, printed=0.25)), Z, is_moulded=True)

    def hand(self, rng: Random) -> Item:
        skin = np.array([235, 180, 150]) * rng.uniform(0.3, 1.05) + rng.normal(0, 6, 3)
        return Item(hand(rng).painted(_flat(np.clip(skin, 0, 255))), Z)

    def _paint(self, rng: Random, printed: float) -> Array:
        """Draws a plain thing's texture. The share `printed` have a print, and many are black."""
        if rng.random() < printed:
            return kinds.paint(
                rng, self._packaging(rng) if rng.random() < 0.7 else self.picture(rng)
            )
        paint = kinds.paint(rng)
        if rng.random() < 0.25:
            width = len(paint) if rng.random() < 0.5 else round(BODY_SHARE * len(paint))
            paint[: len(paint) * 3 // 4, :width] = paint[:, : round(BODY_SHARE * len(paint))] = (
                rng.uniform(8, 40) + rng.uniform(0, 8, 3)
            )
        return paint

    def _packaging(self, rng: Random) -> Array:
        """Draws a texture that could be packaging, often in the colours of a known object."""
        palette = one_of(rng, self._printed).mesh.texture_pyramid[3].reshape(-1, 3)
        if rng.random() < 0.4:
            palette = rng.integers(256, size=(8, 3))
        sheet = np.full((384, 384, 3), rng.choice(palette), np.uint8)
        for _ in range(rng.integers(6)):
            x, y = rng.integers(300, size=2)
            width, height = rng.integers(30, 84, size=2).tolist()
            sheet[y : y + height, x : x + width] = cv2.resize(
                one_of(rng, self._photos or self._surfaces), (width, height)
            )
        for _ in range(rng.integers(25)):
            word = "".join(rng.choice(list(string.ascii_letters), rng.integers(3, 10)))
            place, colour = rng.integers(350, size=2).tolist(), rng.choice(palette).tolist()
            size = log_uniform(rng, 0.3, 1.6)
            cv2.putText(
                sheet, word, place, cv2.FONT_HERSHEY_DUPLEX, size, colour, 1 + int(2 * size)
            )
        return np.ascontiguousarray(np.rot90(sheet, int(rng.integers(4))))


def resting_rotation(rng: Random, item: Item) -> Array:
    """Draws `world_from_mesh` for an item on a table: mostly upright, and at any yaw."""
    is_upright = rng.random() < (0.88 if item.is_moulded else 0.55)
    axis = item.up if is_upright else one_of(rng, list(np.vstack([np.eye(3), -np.eye(3)])))
    if item.known and item.known.spec.kind == "stapler" and rng.random() < 0.25:
        axis = Z * rng.choice([-1, 1])  # It is narrow, and often lies on its side.
    return Pose.at((0, 0, 0), Z * rng.uniform(0, 2 * np.pi)).rotation @ rotation_between(axis, Z)


def _flat(colour: Array) -> Array:
    return np.full((8, 8, 3), colour, np.uint8)


def _pattern(rng: Random) -> Array:
    """Draws a texture of one colour, stripes, a grid or blotches."""
    cells = rng.integers(256, size=(*rng.choice([1, 1, 3, 8, 24], size=2), 3), dtype=np.uint8)
    blend = one_of(rng, [cv2.INTER_NEAREST, cv2.INTER_CUBIC])
    return cv2.resize(cells, (512, 512), interpolation=blend)


def _recoloured(rng: Random, texture: Array, strength: float) -> Array:
    turn = Pose.at((0, 0, 0), np.ones(3) * rng.normal() * strength).rotation  # Turns the hue.
    return cv2.transform(texture, turn * rng.uniform(0.85, 1.2))


def _square(file: Path) -> Array:
    return cv2.resize(read_image(file), (640, 640), interpolation=cv2.INTER_AREA)


def _sky(file: Path) -> Array:
    radiance = np.asarray(cv2.imread(str(file), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB))
    return cv2.resize(radiance, (128, 64), interpolation=cv2.INTER_AREA)


def _centred(mesh: Mesh) -> Mesh:
    return mesh.moved(Pose.at(-mesh.centre))


def _textured(file: Path) -> Mesh:
    shape = trimesh.load_mesh(file)
    mesh = Mesh.plain(shape.vertices, shape.faces)
    if not isinstance(shape.visual, trimesh.visual.TextureVisuals):
        return mesh
    texture = np.array(shape.visual.material.image.convert("RGB").resize((1024, 1024)))
    return replace(mesh, uv=shape.visual.uv * [1, -1] + [0, 1], texture=texture)
