"""Makes labelled training pictures."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import cv2
import numpy as np

from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.datasets.bop import Label
from grasp_app.geometry import Array, Z
from sim.synthetic.inventions import invent
from sim.synthetic.layouts import CLOSE_UP_SIDES, close_up, floating, random_shot, settled, wall
from sim.synthetic.opengl import draw_with_opengl
from sim.synthetic.randomised import light_randomly
from sim.synthetic.supplies import Item, Random, Supplies, one_of
from sim.synthetic.surfaces import trace

_AIM_POINT = np.array([0, 0, 0.05])  # m. Cameras aim here, at the height of the objects.
# The share of a plain object's close-ups made grey, since its colour tells nothing.
_GREY_SHARE = 0.15
_OTHER_THING_SHARE, _PHOTOGRAPH_SHARE = 0.28, 0.17  # Of the close-ups for a mug, mouse or stapler.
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
    """Yields small pictures of one object each, which train the zoomed pass most cheaply.

    A kind has no print to be checked by, so its head must also learn what else there is.
    """
    has_kinds = any(known.spec.kind for known in supplies.subjects)
    others = [supplies.oddment] * 9 + [supplies.clutter] * 7 + [supplies.hand]
    others += [lambda rng: Item(invent(rng, supplies, 1)[0], Z, is_moulded=True)] * 3
    while True:
        draw = rng.random() if has_kinds else 1
        if draw < _PHOTOGRAPH_SHARE:
            yield _piece_of_picture(rng, supplies), []
            continue
        if draw < _PHOTOGRAPH_SHARE + _OTHER_THING_SHARE:
            subject = one_of(rng, others)(rng)
        else:
            subject = supplies.target(rng, one_of(rng, supplies.subjects))
        items, shot = close_up(rng, supplies, subject)
        surfaces = trace(items, shot, supplies.picture(rng))
        image = light_randomly(rng, items, shot, surfaces, supplies.sky(rng))
        is_plain = subject.known.spec.plain if subject.known else subject.is_moulded
        if is_plain and rng.random() < _GREY_SHARE:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        yield Frame(image, shot.intrinsics), surfaces.labels


def _piece_of_picture(rng: Random, supplies: Supplies) -> Frame:
    """Cuts a piece from a photograph: of several, the one whose middle differs most from its
    edge, since that is likeliest to show a thing."""
    photograph, side = supplies.photograph(rng), round(rng.triangular(*CLOSE_UP_SIDES))
    shrunk = cv2.resize(
        photograph, (round(rng.uniform(300, 640)),) * 2, interpolation=cv2.INTER_AREA
    )
    pieces = [
        shrunk[y:, x:][:side, :side] for x, y in rng.integers(len(shrunk) - side, size=(6, 2))
    ]

    def contrast(piece: Array) -> float:
        cells = cv2.resize(piece, (3, 3), interpolation=cv2.INTER_AREA).reshape(9, 3) * 1.0
        return float(np.sort(np.abs(cells - cells[4]).sum(axis=1))[2])

    return Frame(np.ascontiguousarray(max(pieces, key=contrast)), Intrinsics.ideal(side, side, 600))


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
