"""Makes labelled training pictures."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import cv2
import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.datasets.bop import Label
from sim.synthetic.layouts import close_up, floating, random_shot, settled, wall
from sim.synthetic.opengl import draw_with_opengl
from sim.synthetic.randomised import light_randomly
from sim.synthetic.supplies import Random, Supplies
from sim.synthetic.surfaces import trace

_AIM_POINT = np.array([0, 0, 0.05])  # m. Cameras aim here, at the height of the objects.
# The share of a plain object's close-ups made grey, since its colour tells nothing.
_GREY_SHARE = 0.25
_MAX_DISTANCE = 1.2  # m: the furthest that a held-out picture's camera is from the table's middle.

Pictures = Iterator[tuple[Frame, list[Label]]]


def scene_pictures(
    number: int,
    photoreal_share: float,
    seed: int,
    supplies: Supplies,
    held_out: bool,
    close_ups: bool,
) -> Pictures:
    """Yields one scene's labelled pictures without end. They depend on the arguments alone."""
    rng = np.random.default_rng([seed, number, *[1] * held_out, *[2] * close_ups])
    if close_ups:
        return close_up_pictures(rng, supplies)
    if held_out:
        return held_out_pictures(rng, supplies)
    is_photoreal = int((number + 1) * photoreal_share) > int(number * photoreal_share)
    return (photoreal_pictures if is_photoreal else randomised_pictures)(rng, supplies)


def randomised_pictures(rng: Random, supplies: Supplies) -> Pictures:
    """Yields domain-randomised pictures: three of a table, then two of floating things."""
    while True:
        shots = [random_shot(rng, _AIM_POINT) for _ in range(5)]
        table = settled(rng, supplies)
        for index, shot in enumerate(shots):
            items = table if index < 3 else floating(rng, supplies, shot)
            surfaces = trace(items, shot, supplies.picture(rng))
            image = light_randomly(rng, items, shot, surfaces, supplies.sky(rng))
            yield Frame(image, shot.intrinsics), surfaces.labels


def close_up_pictures(rng: Random, supplies: Supplies) -> Pictures:
    """Yields small pictures of one object each, which train the zoomed pass most cheaply."""
    while True:
        items, shot = close_up(rng, supplies)
        surfaces = trace(items, shot, supplies.picture(rng))
        image = light_randomly(rng, items, shot, surfaces, supplies.sky(rng))
        if items[1].known and items[1].known.spec.plain and rng.random() < _GREY_SHARE:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        yield Frame(image, shot.intrinsics), surfaces.labels


def photoreal_pictures(rng: Random, supplies: Supplies) -> Pictures:
    """Yields path-traced pictures, five of each table."""
    from sim.synthetic.photoreal import PathTracer  # Mitsuba is slow to import.

    while True:
        walls = [wall(rng, supplies)] * (rng.random() < 0.5)
        items = settled(rng, supplies, falling=rng.random() < 0.2) + walls
        tracer = PathTracer(rng, items, supplies.sky(rng))
        for _ in range(5):
            shot = random_shot(rng, _AIM_POINT, np.radians(100 if walls else 180))
            surfaces = trace(items, shot, supplies.picture(rng))
            yield Frame(tracer.light(shot, surfaces), shot.intrinsics), surfaces.labels


def held_out_pictures(rng: Random, supplies: Supplies) -> Pictures:
    """Yields test pictures, from another renderer and with sizes up to 2% off the models'."""
    while True:
        table, *things = settled(rng, supplies)
        items = [
            table,
            *(replace(i, mesh=i.mesh.scaled(rng.uniform(0.98, 1.02, 3))) for i in things),
        ]
        shots = (random_shot(rng, _AIM_POINT) for _ in count())
        near = list(
            islice(
                (s for s in shots if np.linalg.norm(s.world_from_camera.position) < _MAX_DISTANCE),
                5,
            )
        )
        for shot, image in zip(near, draw_with_opengl(rng, items, near), strict=True):
            surfaces = trace(items, shot, image)
            depth = cv2.resize(
                np.nan_to_num(surfaces.depth, posinf=0),
                shot.intrinsics.size,
                interpolation=cv2.INTER_NEAREST_EXACT,
            )
            yield Frame(image, shot.intrinsics, depth=depth), surfaces.labels
