"""Places the things and the cameras of a synthetic scene."""

from dataclasses import dataclass, replace

import mujoco
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, Z, random_rotation, unit
from grasp_app.objects.meshes import Mesh, grid_faces
from grasp_app.objects.parts import Finish
from grasp_app.perception.views import View
from grasp_app.training.windows import CLOSE_UP_FILL
from sim.synthetic.oddments import cable
from sim.synthetic.supplies import Item, Random, Supplies, log_uniform, one_of, resting_rotation

WIDTH, HEIGHT = 640, 480  # px, as in YCB-Video.
CLOSE_UP_SIDES = 48, 130, 240
"""The least, usual and most pixels across a close-up. A far thing has as few as the least."""
_CABLE_FINISHES = Finish.DARK, Finish.DARK, Finish.TRIM, Finish.METAL


@dataclass(frozen=True, eq=False)
class Shot:
    intrinsics: Intrinsics
    world_from_camera: Pose


def random_shot(rng: Random, target: Array, arc: float = np.pi) -> Shot:
    """Draws a camera that looks at `target`, from within `arc` radians of the +x direction.

    It ranges from a wide webcam to a long lens, and from table level to overhead.
    """
    focal = log_uniform(rng, 420, 1300)
    distance = max(focal / log_uniform(rng, 560, 1700), 0.38)
    azimuth, elevation = rng.uniform(-arc, arc), np.radians(rng.triangular(3, 30, 89))
    direction = unit([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])
    roll = rng.normal(0, 0.1) if rng.random() < 0.85 else rng.uniform(-np.pi, np.pi)
    aim = Pose.looking_at(target + distance * direction, target + rng.normal(0, 0.04, 3))
    return Shot(Intrinsics.ideal(WIDTH, HEIGHT, focal), aim @ Pose.at((0, 0, 0), Z * roll))


def close_up(rng: Random, supplies: Supplies, subject: Item) -> tuple[list[Item], Shot]:
    """Lays out a table, the subject and up to two neighbours, in that order, with a shot of little
    else."""
    items, radius = (
        [Item(table_mesh(0.5, supplies.picture(rng), 6), Z)],
        np.linalg.norm(subject.mesh.size) / 2,
    )
    for item in (subject, *(supplies.clutter(rng) for _ in range(rng.choice([0, 0, 1, 2])))):
        rotation, away = resting_rotation(rng, item), unit([*rng.normal(size=2), 0])
        aside = away * (radius + item.mesh.size.mean() / 2) * (item is not subject)
        place = aside - Z * (item.mesh.hull @ rotation.T)[:, 2].min()
        items.append(replace(item, world_from_mesh=Pose(rotation, place)))
    middle, distance = items[1].world_from_mesh.position, radius + log_uniform(rng, 0.1, 1.0)
    direction = unit(random_shot(rng, middle).world_from_camera.position - middle)
    world_from_eye = Pose.looking_at(middle + distance * direction, middle)
    hull = (world_from_eye.inverse() @ items[1].world_from_mesh).apply(subject.mesh.hull)
    view = View.around(hull, round(rng.triangular(*CLOSE_UP_SIDES)), CLOSE_UP_FILL)
    shot = Shot(view.intrinsics, world_from_eye @ view.view_from_camera.inverse())
    return items + _cables(rng, items), shot


def _contents(rng: Random, supplies: Supplies) -> list[Item]:
    subjects = supplies.subjects
    chosen = [known for known in subjects if rng.random() < min(0.85, 5 / len(subjects))]
    chosen += [one_of(rng, subjects) for _ in range(rng.integers(4) + 2 * (len(subjects) < 4))]
    chosen += [known for known in supplies.bystanders if rng.random() < 0.35]
    items = [supplies.target(rng, known) for known in chosen]
    items += [supplies.clutter(rng) for _ in range(rng.integers(2, 7))]
    return [items[i] for i in rng.permutation(len(items))]


def floating(rng: Random, supplies: Supplies, shot: Shot) -> list[Item]:
    """Scatters things in the shot's view at any orientation, some of them held in hands."""
    distance = np.linalg.norm(shot.world_from_camera.position)
    items = []
    for item in _contents(rng, supplies):
        ray = shot.intrinsics.rays(rng.uniform(0.03, 0.97, 2) * shot.intrinsics.size)[0]
        position = shot.world_from_camera.apply(ray * distance * rng.uniform(0.9, 1.5))
        items.append(replace(item, world_from_mesh=Pose(random_rotation(rng), position)))
        if item.known and rng.random() < 0.25:
            grip = Pose(random_rotation(rng), position + unit(rng.normal(size=3)) * 0.07)
            items.append(replace(supplies.hand(rng), world_from_mesh=grip))
    return items


def settled(rng: Random, supplies: Supplies, falling: bool = False) -> list[Item]:
    """Gives a table, and things that were let go just above it and have come to rest.

    With `falling`, they are dropped from higher up, and caught on their way down.
    """
    items, spread = _contents(rng, supplies), rng.uniform(0.16, 0.3)
    boxes: list[tuple[Array, Array]] = []
    spec = mujoco.MjSpec()
    spec.option.timestep = 0.004
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[2, 2, 1])
    for index, item in enumerate(items):
        rotation = resting_rotation(rng, item)
        half = np.abs(item.mesh.hull @ rotation.T).max(axis=0)
        spots = [_spot(rng.uniform(-spread, spread, 2), half, boxes) for _ in range(5)]
        start = Pose(rotation, min(spots, key=lambda spot: spot[2]))
        boxes.append((start.position, half))
        start = start.nudged(falling * np.r_[0, 0, 0.02 * index, rng.normal(0, 0.3, 3)])
        spec.add_mesh(name=str(index), uservert=item.mesh.hull.ravel(), maxhullvert=40)
        body = spec.worldbody.add_body(pos=start.position, quat=start.quaternion_wxyz)
        body.add_freejoint()
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=str(index), condim=6)
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, nstep=int(rng.integers(15, 60)) if falling else 200)
    poses = [Pose.from_quaternion(q[:3], np.roll(q[3:], -1)) for q in data.qpos.reshape(-1, 7)]
    placed = [replace(item, world_from_mesh=pose) for item, pose in zip(items, poses, strict=True)]
    return [
        Item(table_mesh(rng.uniform(0.4, 0.8), supplies.picture(rng)), Z),
        *placed,
        *_cables(rng, placed),
    ]


def _cables(rng: Random, items: list[Item]) -> list[Item]:
    """Gives a cable to every other mouse, about. It is no part of the mouse's box or mask."""
    cables = []
    for item in items:
        if item.known and item.known.spec.kind == "mouse" and rng.random() < 0.55:
            length, height, _ = item.mesh.size
            mesh = cable(
                rng, np.array([0.003 - length / 2, 0, 0.008]), one_of(rng, _CABLE_FINISHES)
            )
            mouse_from_cable = Pose(item.known.object_from_scan.rotation, -item.up * height / 2)
            pose = item.world_from_mesh @ mouse_from_cable
            cables.append(Item(mesh.painted(item.mesh.texture), Z, world_from_mesh=pose))
    return cables


def wall(rng: Random, supplies: Supplies) -> Item:
    """Makes a wall behind the table, towards -x, which shades the scene and tints it."""
    pose = Pose.at((-rng.uniform(0.42, 0.7), 0, 0.3), (0, np.pi / 2, 0))
    return Item(table_mesh(rng.uniform(0.5, 1.0), supplies.picture(rng)), Z, world_from_mesh=pose)


def _spot(xy: Array, half: Array, boxes: list[tuple[Array, Array]]) -> Array:
    """Gives the centre at which a box of half-size `half` is just above the boxes at `xy`."""
    tops = [c[2] + h[2] for c, h in boxes if (np.abs(c[:2] - xy) < h[:2] + half[:2]).all()]
    return np.array([*xy, max(tops, default=0) + half[2] + 0.002])


def table_mesh(half_side: float, texture: Array, cells: int = 24) -> Mesh:
    """Makes a square of small triangles, since one that reaches behind the camera is not drawn."""
    uv = np.stack(np.meshgrid(*[np.linspace(0, 1, cells + 1)] * 2), axis=-1).reshape(-1, 2)
    vertices = np.pad((uv * 2 - 1) * half_side, ((0, 0), (0, 1)))
    return Mesh(vertices, grid_faces(cells + 1, cells + 1), uv, texture)
