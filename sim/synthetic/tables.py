"""Draws the segmenter's pictures: one table, empty and then laid, from afar and from close by.

No table here has a surface that the simulator uses, so that its runs test what was learnt.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, Z, random_rotation, unit
from grasp_app.objects.catalogue import UP
from grasp_app.training.augment import degrade
from sim.props import Shape, shape_mesh
from sim.synthetic.layouts import Shot, table_mesh
from sim.synthetic.randomised import light_randomly
from sim.synthetic.supplies import Item, Random, Supplies, log_uniform, one_of, resting_rotation
from sim.synthetic.surfaces import trace

SIZE = 336, 252
_SIDE = 768  # Pixels across a table's texture.
_VIEWS = 4
_SHAPES: tuple[Shape, ...] = ("box", "box", "cylinder", "cylinder", "cone")


def table_pictures(
    rng: Random, supplies: Supplies, materials: Sequence[Array]
) -> Iterator[tuple[Array, Array]]:
    """Gives pictures of one table, each with what its pixels show: -1 is off the table, 0 the
    table, and more a thing. The first is of the empty table."""
    surface = table_surface(rng, materials)
    table = Item(table_mesh(rng.uniform(0.4, 0.6), surface), Z)
    yield photograph(rng, supplies, [table], table_shot(rng, from_wrist=False))
    for view in range(_VIEWS):
        shot = table_shot(rng, from_wrist=view > 0 and rng.random() < 0.8)
        things = [
            standing(rng, random_thing(rng, supplies, surface)) for _ in range(rng.integers(6, 18))
        ]
        yield photograph(rng, supplies, [table, *things, *gripper_fingers(rng, shot)], shot)


def table_surface(rng: Random, materials: Sequence[Array]) -> Array:
    """Makes a table's texture: a photographed material, or plain paint, wood, marble or granite."""

    def noise(across: float, along: float | None = None) -> Array:
        cells = rng.normal(size=(int(across), int(along or across))).astype("f4")
        return cv2.resize(cells, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)

    hue = np.array([1.25, 1, 0.7]) ** rng.uniform(-0.3, 2) * np.exp(rng.normal(0, 0.08, 3))
    colour = (log_uniform(rng, 45, 220) * hue / hue.max()).astype("f4")
    if materials and rng.random() < 0.35:
        repeats = int(rng.choice([1, 1, 2, 3]))
        tiled = np.tile(one_of(rng, materials), (repeats, repeats, 1))
        picture = cv2.resize(tiled, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype("f4")
        picture *= (colour / picture.mean(axis=(0, 1))) ** rng.random()
        return np.asarray(picture.clip(0, 255), np.uint8)
    warp = noise(5) + 0.4 * noise(14) + 0.1 * noise(60)
    rings = np.sin(
        rng.uniform(40, 300) * np.linspace(0, 1, _SIDE) + rng.uniform(1, 8) * noise(4, 7)
    )
    knots = np.maximum(noise(25, 50) - 2, 0)
    pattern, strength = one_of(
        rng,
        [
            (warp, 0.02),
            (noise(12, 400) + noise(4, 40) + rings * rng.random() - 8 * knots, 0.14),
            (rings**3 + 0.4 * noise(30, 500), 0.2),
            (0.5 * warp - 3 * np.exp(-rng.uniform(3, 25) * np.abs(warp)), 0.12),
            (np.tanh(2 * noise(rng.uniform(60, 250))) + 0.6 * noise(400), 0.6),
            (0.3 * noise(300) - 8 * np.maximum(noise(rng.uniform(80, 200)) - 1.8, 0), 0.15),
        ],
    )
    pattern = pattern * strength * log_uniform(rng, 0.3, 1.3)
    picture = colour * np.exp(pattern[..., None] * rng.uniform(0.7, 1.3, 3).astype("f4"))
    return np.asarray(np.rot90(picture, int(rng.integers(4))).clip(0, 255), np.uint8, order="C")


def random_thing(rng: Random, supplies: Supplies, surface: Array) -> Item:
    """Picks a thing. Half are plain solids, and over half of those have the table's colour."""
    if (draw := rng.random()) < 0.15:
        return supplies.target(rng, one_of(rng, supplies.subjects))
    if draw < 0.45:
        return supplies.clutter(rng)
    width, height = log_uniform(rng, 0.02, 0.14), log_uniform(rng, 0.015, 0.45)
    mesh = shape_mesh(one_of(rng, _SHAPES), (width, width * log_uniform(rng, 0.6, 1.6), height))
    colour = surface[::8, ::8].mean(axis=(0, 1)) * np.exp(rng.normal(0, rng.choice([0, 0.1])))
    if draw < 0.68:
        colour = rng.uniform(0, 255, one_of(rng, [1, 3, 3])) * np.ones(3)
    paint = surface[:96, :96] if draw > 0.97 else np.full((8, 8, 3), colour.clip(0, 255))
    return Item(mesh.painted(np.ascontiguousarray(paint, np.uint8)), UP)


def standing(rng: Random, item: Item) -> Item:
    rotation = resting_rotation(rng, item)
    height = -(item.mesh.hull @ rotation.T)[:, 2].min()
    place = np.array([*rng.uniform(-0.33, 0.33, 2), height])
    return replace(item, world_from_mesh=Pose(rotation, place))


def table_shot(rng: Random, from_wrist: bool) -> Shot:
    elevation = np.radians(rng.triangular(40, 89, 89) if from_wrist else rng.uniform(25, 55))
    distance = rng.uniform(0.25, 0.75) if from_wrist else rng.uniform(0.55, 1.0)
    azimuth, target = rng.uniform(0, 2 * np.pi), np.append(rng.normal(0, 0.08, 2), 0)
    eye = target + distance * unit([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])
    roll = Pose.at((0, 0, 0), Z * rng.uniform(-np.pi, np.pi) * from_wrist)
    lens = Intrinsics.ideal(*SIZE, log_uniform(rng, 250, 400))
    return Shot(lens, Pose.looking_at(eye, target) @ roll)


def gripper_fingers(rng: Random, shot: Shot) -> Iterator[Item]:
    """Gives up to two dark bars close to the lens, as a wrist camera sees its fingers."""
    for _ in range(rng.choice([0, 0, 1, 2])):
        bar = shape_mesh("box", (0.012, 0.025, 0.08)).painted(np.full((8, 8, 3), 25, np.uint8))
        place = shot.world_from_camera.apply([rng.uniform(-0.08, 0.08), -0.05, 0.15])
        yield Item(bar, Z, world_from_mesh=Pose(random_rotation(rng), place))


def photograph(
    rng: Random, supplies: Supplies, items: list[Item], shot: Shot, room: Array | None = None
) -> tuple[Array, Array]:
    """Draws the items in front of `room`, and gives the index of the item that each pixel shows,
    or -1. Things overhead, out of view, cast shadows as a robot does."""
    if room is None:
        is_plain = rng.random() >= 0.4
        room = np.full((8, 8, 3), rng.integers(200)) if is_plain else supplies.picture(rng)
    surfaces = trace(items, shot, room.astype(np.uint8))
    overhead = [
        replace(
            item := supplies.clutter(rng),
            mesh=item.mesh.scaled(rng.uniform(0.5, 2.5)),
            world_from_mesh=Pose(random_rotation(rng), rng.normal((0, 0, 0.3), (0.3, 0.3, 0.05))),
        )
        for _ in range(rng.integers(14))
    ]
    contrast = rng.uniform(1, 2.4)  # Of the shading. The colours themselves stay as they are.
    levels = np.linspace(0, 1, 256)
    paler = cv2.LUT(surfaces.colour, (255 * levels ** (1 / contrast)).round().astype(np.uint8))
    lit = light_randomly(
        rng, items + overhead, shot, replace(surfaces, colour=paler), supplies.sky(rng)
    )
    outward = ((np.indices(SIZE).T / SIZE - 0.5) ** 2).sum(axis=2, keepdims=True) * 2
    image = 255 * (lit / np.float32(255)) ** contrast * (1 - rng.uniform(0, 0.5) * outward)
    if rng.random() < 0.5:
        image = degrade(rng, image.astype(np.uint8))
    else:
        image = image * log_uniform(rng, 0.3, 1.1) * np.exp(rng.normal(0, 0.05, 3))
        image = cv2.GaussianBlur(image, (0, 0), 0.5) + rng.normal(0, 3 * rng.random(), image.shape)
    shown = cv2.resize(surfaces.item, SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    return image.clip(0, 255).astype(np.uint8), shown
