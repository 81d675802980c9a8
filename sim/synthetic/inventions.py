"""Invents objects, so that the matcher meets thousands and learns no particular one."""

import string

import cv2
import numpy as np

from grasp_app.geometry import Array, Pose, random_rotation
from grasp_app.objects.meshes import Mesh, grid_faces
from sim.synthetic.supplies import Random, Supplies, log_uniform, one_of

LENGTH = 0.15
"""Every invented object is this many metres across, since a picture does not tell size."""
_AROUND, _ALONG = 33, 14  # Vertices of a solid's wall: few, so that it is quick to draw.
_SHEET = 384  # px along each side of a texture. Its lowest quarter is for a solid's two ends.
_FONTS = cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX


def invent(rng: Random, supplies: Supplies, count: int) -> list[Mesh]:
    """Makes packages, toys and tools about the origin. Some are look-alikes of the one before."""
    meshes: list[Mesh] = []
    for draw in rng.random(count):
        if draw < 0.2 and meshes:
            mesh = meshes[-1].painted(_reprinted(rng, supplies, meshes[-1].texture))
        elif draw < 0.55:
            mesh = _package(rng).painted(_label(rng, supplies))
        elif draw < 0.67:
            mesh = supplies.scan(rng).scaled(rng.uniform(0.75, 1.3, 3))
        elif draw < 0.76:
            mesh = supplies.oddment(rng).mesh
        else:
            paint = _label(rng, supplies) if rng.random() < 0.15 else _paint(rng)
            mesh = _assembly(rng).painted(paint)
        meshes.append(mesh.moved(Pose.at(-mesh.centre)).scaled(LENGTH / mesh.diameter))
    return meshes


def colour(rng: Random) -> Array:
    """Draws a colour, which is black, grey or white as often as real things are."""
    if rng.random() < 0.3:
        return np.asarray(rng.choice([25, 50, 130, 200, 235]) + rng.normal(0, 7, 3)).clip(0, 255)
    return np.asarray(255 * rng.beta(0.7, 0.8, 3))


def _solid(radii: Array, squareness: float, size: Array) -> Mesh:
    """Makes a solid about z with these radii from bottom to top. Its section is a circle at a
    squareness of 2, and nearly a square at 20."""
    angles = np.linspace(0, 2 * np.pi, _AROUND)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    ring = np.sign(ring.round(9)) * np.abs(ring) ** (2 / squareness)
    around = np.r_[0, np.linalg.norm(np.diff(ring * size[:2], axis=0), axis=1).cumsum()]
    heights = np.linspace(-1, 1, _ALONG)
    # Each end is a fan with vertices of its own, so that its edge is sharp.
    radii, heights = np.r_[0, radii[0], radii, radii[-1], 0], np.r_[-1, -1, heights, 1, 1]
    flat = radii[:, None, None] * ring
    vertices = np.dstack([flat, heights[:, None].repeat(_AROUND, axis=1)]) * size / 2
    uv = np.dstack(np.meshgrid(around / around[-1], 0.37 - 0.37 * heights))
    uv[:2], uv[-2:] = flat[:2] * 0.12 + (0.2, 0.875), flat[-2:] * 0.12 + (0.7, 0.875)
    faces = grid_faces(len(radii), _AROUND)
    return Mesh(vertices.reshape(-1, 3), faces, uv.reshape(-1, 2), np.empty(0))


def _package(rng: Random) -> Mesh:
    draw, steps = rng.random(), np.linspace(0, 1, _ALONG)
    if draw < 0.4:
        return _solid(np.ones(_ALONG), 30, rng.uniform((0.5, 0.15, 0.6), (1, 0.6, 1.5)))
    if draw < 0.65:
        radii = np.interp(steps, (0, 1), (rng.choice([1, 1, 0.7]), 1))
        return _solid(radii, 2, np.array([1, 1, rng.uniform(0.5, 2)]))
    shoulder, neck = rng.uniform(0.4, 0.75), rng.uniform(0.25, 0.6)
    knots = (0, shoulder / 2, shoulder, shoulder + 0.2), (*rng.uniform(0.7, 1, 3), neck)
    size = rng.uniform((1, 0.5, 1.5), (1, 1, 3))
    return _solid(np.interp(steps, *knots), rng.uniform(2, 5), size)


def _assembly(rng: Random) -> Mesh:
    """Joins a body and a few limbs. Each takes its colour from one stripe of the texture."""
    vertices: list[Array] = []
    faces, uv = [], []
    for part in range(rng.integers(2, 8)):
        ball = np.sqrt(1.01 - np.linspace(-1, 1, _ALONG) ** 2)
        bumps = np.interp(np.arange(_ALONG), np.linspace(0, _ALONG, 4), rng.uniform(0.4, 1, 4))
        size = rng.uniform(0.4, 1, 3) if part == 0 else rng.uniform(0.08, (0.45, 0.45, 0.9))
        solid = _solid(one_of(rng, [ball, bumps, ball**0]), one_of(rng, [2, 2, 3, 12]), size)
        points = solid.vertices.copy()
        if part and rng.random() < 0.3:  # Bent, as a handle is.
            angle = points[:, 2] / size[2] * rng.uniform(2, 5)
            reach = size[2] / 3 + 0.1 + points[:, 0] / 3
            points = np.column_stack(
                [reach * np.cos(angle), points[:, 1] / 3, reach * np.sin(angle)]
            )
        square = np.roll(np.eye(3), rng.integers(3), axis=0)
        turn = random_rotation(rng) if rng.random() < 0.5 else square
        place = one_of(rng, list(one_of(rng, vertices))) if part else np.zeros(3)
        faces.append(solid.faces + sum(map(len, vertices)))
        vertices.append(Pose(turn, place).apply(points))
        uv.append((solid.uv * (0.8, 1) + (part + 0.1, 0)) / (7, 1))
    return Mesh(np.vstack(vertices), np.vstack(faces), np.vstack(uv), np.empty(0))


def _paint(rng: Random) -> Array:
    """Draws seven stripes, most or all of one colour, with the blotches that a scan has."""
    main, variety = colour(rng), rng.choice([0, 0, 0.3, 0.6])
    stripes = np.array([[colour(rng) if rng.random() < variety else main for _ in range(7)]])
    blotches = cv2.resize(rng.normal(1, rng.uniform(0, 0.12), (6, 20)), (140, 64))
    sheet = cv2.resize(stripes, (140, 64), interpolation=cv2.INTER_NEAREST) * blotches[..., None]
    return cv2.convertScaleAbs(sheet)


def _label(rng: Random, supplies: Supplies) -> Array:
    palette = [colour(rng).tolist() for _ in range(rng.integers(2, 6))]
    sheet = np.full((_SHEET, _SHEET, 3), palette[0], np.uint8)
    _print(rng, supplies, sheet, palette, int(rng.integers(8, 70)))
    if rng.random() < 0.4:  # A cap or a bare neck, and plain ends.
        sheet[: rng.integers(110)] = sheet[_SHEET * 3 // 4 :] = colour(rng)
    return sheet


def _reprinted(rng: Random, supplies: Supplies, texture: Array) -> Array:
    """Draws another product of the same range: in other colours, or with other words."""
    sheet = cv2.resize(texture, (_SHEET, _SHEET), interpolation=cv2.INTER_AREA)
    palette = rng.choice(sheet.reshape(-1, 3), 4).tolist()
    _print(rng, supplies, sheet, palette, 40)
    return np.ascontiguousarray(sheet[..., rng.permutation(3)])


def _print(
    rng: Random, supplies: Supplies, sheet: Array, palette: list[list[float]], marks: int
) -> None:
    """Prints photographs, bands, ovals and words on a sheet, with the words on top."""
    for draw in np.sort(rng.random(marks)):
        x, y = rng.integers(-20, _SHEET - 20, 2).tolist()
        width, height = rng.integers(15, 130, 2).tolist()
        ink = one_of(rng, palette)
        if draw < 0.08:
            cv2.rectangle(sheet, (0, y), (_SHEET, y + height // 2), ink, -1)
        elif draw < 0.22:
            window = sheet[abs(y) :, abs(x) :][:height, :width]
            window[:] = cv2.resize(supplies.picture(rng)[::3, ::3], window.shape[1::-1])
        elif draw < 0.36:
            cv2.ellipse(sheet, (x, y), (width // 3, height // 3), 0, 0, 360, ink, -1)
        else:
            letters = list(one_of(rng, [string.ascii_uppercase, string.ascii_lowercase]))
            word, size = (
                "".join(rng.choice(letters, rng.integers(3, 9))),
                log_uniform(rng, 0.3, 1.5),
            )
            cv2.putText(sheet, word, (x, y), one_of(rng, _FONTS), size, ink, 1 + int(2.5 * size))
