"""Pictures for the outliner: people, robot arms and things that touch, on tables and in rooms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.files import assets
from grasp_app.geometry import Array, Pose, X, Z, random_rotation, rotation_between, unit
from grasp_app.objects.meshes import Mesh, read_plain
from sim.props import shape_mesh
from sim.synthetic import tables
from sim.synthetic.humans import Human, random_human
from sim.synthetic.layouts import Shot, table_mesh
from sim.synthetic.supplies import Item, Random, Supplies, log_uniform, one_of

_ROBOT_LINKS = ("S1", "E0", "E1", "W0", "W1", "W2", "electric_gripper_base")
_ROBOT_COLOURS = ((190, 35, 35), (235, 235, 235), (40, 40, 42), (150, 155, 160), (235, 120, 30))


@dataclass(frozen=True, eq=False)
class BusyPicture:
    """A picture, and what each of its pixels shows."""

    image: Array
    instance: Array
    """-1 for the room, 0 for the table, and a number of its own for each thing or person."""
    is_person: Array
    is_arm: Array
    """A person's hand or forearm."""


def busy_picture(rng: Random, supplies: Supplies, rooms: Sequence[Array]) -> BusyPicture:
    """Three in five are of a table. Two in three have a person, and one in four a robot's arm.
    `rooms` are photographs with nobody in them."""
    surface, on_table = tables.table_surface(rng, [supplies.material(rng)]), rng.random() < 0.6
    table = Item(table_mesh(rng.uniform(0.4, 0.8), surface), Z)
    if on_table:
        shot, things = _table_shot(rng), list(_huddles(rng, supplies, surface))
    else:
        table, shot = replace(table, world_from_mesh=Pose.at(-50 * Z)), _room_shot(rng)
        things = [
            replace(supplies.clutter(rng), world_from_mesh=_anywhere(rng))
            for _ in range(rng.integers(5))
        ]
    if rng.random() < 0.25:
        things += _robot_arm(rng)
    if rng.random() < 0.2:
        things += tables.gripper_fingers(rng, shot)
    arms: list[Item] = []
    rest: list[Item] = []
    if rng.random() < 0.67:
        human = random_human(rng)
        pose = _reaching_in(rng, human, shot)
        arms = [Item(mesh, Z, world_from_mesh=pose) for mesh in human.arms]
        rest = [Item(mesh, Z, world_from_mesh=pose) for mesh in human.rest]
        if rng.random() < (0.35 if on_table else 0.75):
            things.append(_held(rng, tables.random_thing(rng, supplies, surface), human, pose))
    is_furnished = not on_table or rng.random() < 0.5
    image, shown = tables.photograph(
        rng,
        supplies,
        [table, *things, *rest, *arms],
        shot,
        _room(rng, supplies, rooms) if is_furnished else None,
    )
    if rng.random() < 0.15:  # Overexposed, as pale skin is over a dark table.
        image = cv2.convertScaleAbs(image, alpha=rng.uniform(1.3, 2.5))
    person = len(things) + 1
    if rng.random() < 0.12:  # With hardly any shading, so that the outline alone must do.
        share = cv2.GaussianBlur((shown >= person).astype("f4"), (3, 3), 0.6) * rng.uniform(0.8, 1)
        colour = log_uniform(rng, 30, 255) * rng.uniform(0.4, 1, 3)
        image = (image + share[..., None] * (colour - image)).astype(np.uint8)
    return BusyPicture(
        image, np.minimum(shown, person), shown >= person, shown >= person + len(rest)
    )


def _room(rng: Random, supplies: Supplies, rooms: Sequence[Array]) -> Array:
    """A background: mostly a part of a photograph, the right way up."""
    if not rooms or rng.random() < 0.2:
        return supplies.picture(rng)
    photo, share = one_of(rng, rooms), rng.uniform(0.35, 1)
    height, width = (int(share * side) for side in photo.shape[:2])
    y, x = rng.integers(np.array(photo.shape[:2]) - (height, width) + 1)
    return photo[y : y + height, x : x + width]


def _table_shot(rng: Random) -> Shot:
    shot = tables.table_shot(rng, from_wrist=rng.random() < 0.25)
    eye = shot.world_from_camera
    return replace(shot, world_from_camera=eye.shifted(eye.position * rng.uniform(0, 0.4)))


def _room_shot(rng: Random) -> Shot:
    eye = log_uniform(rng, 0.35, 1.2) * unit([1, 0, rng.uniform(-0.2, 0.8)]) + 0.15 * Z
    roll = Pose.at((0, 0, 0), Z * rng.normal(0, one_of(rng, [0.1, 0.1, 1.5])))
    lens = Intrinsics.ideal(*tables.SIZE, log_uniform(rng, 280, 480))
    return Shot(lens, Pose.looking_at(eye, 0.15 * Z) @ roll)


def _anywhere(rng: Random) -> Pose:
    return Pose(random_rotation(rng), rng.normal((-0.1, 0, 0.1), (0.12, 0.25, 0.2)))


def _huddles(rng: Random, supplies: Supplies, surface: Array) -> Iterator[Item]:
    """Things on a table, half of which stand right beside the one before."""
    last = None
    for _ in range(rng.integers(2, 16)):
        item = tables.standing(rng, tables.random_thing(rng, supplies, surface))
        if last and rng.random() < 0.5:
            away = unit([*rng.normal(size=2), 0])
            reach = sum(
                (each.mesh.hull @ each.world_from_mesh.rotation.T @ (sign * away)).max()
                for each, sign in ((last, 1), (item, -1))
            )
            step = last.world_from_mesh.position + reach * away - item.world_from_mesh.position
            item = replace(item, world_from_mesh=item.world_from_mesh.shifted(step * (1, 1, 0)))
        yield (last := item)


def _reaching_in(rng: Random, human: Human, shot: Shot) -> Pose:
    """Puts the fingertips somewhere in view, with the body anywhere but in front of the lens."""
    eye = shot.world_from_camera.position
    heading = np.arctan2(eye[1], eye[0]) + rng.uniform(-2.1, 2.1)
    turn = Pose.at((0, 0, 0), Z * heading) @ Pose.at((0, 0, 0), rng.normal((0, 0.1, 0), 0.15))
    spread = 0.19 * np.linalg.norm(eye)
    target = np.array([*rng.normal(0, spread, 2), rng.uniform(0.03, 0.22)])
    return turn.shifted(target - turn.apply(human.fingertips.mean(axis=0)))


def _held(rng: Random, item: Item, human: Human, world_from_human: Pose) -> Item:
    """The item against the fingertips, or sunk between them so that it hides part of the hand."""
    rotation = rotation_between(np.eye(3)[rng.integers(3)], human.palm_normal)
    rotation = Pose.at((0, 0, 0), human.palm_normal * rng.uniform(0, 7)).rotation @ rotation
    clearance = -(item.mesh.hull @ rotation.T @ human.palm_normal).min()
    place = human.fingertips.mean(axis=0) + rng.normal(0, 0.02, 3)
    place += human.palm_normal * clearance * rng.uniform(0, 1.1)
    return replace(item, world_from_mesh=world_from_human @ Pose(rotation, place))


def _robot_arm(rng: Random) -> Iterator[Item]:
    """Two fingers and a chain of machine parts, which reach in as a person's arm would."""

    def painted(mesh: Mesh, colour: Sequence[int]) -> Mesh:
        shade = np.clip(colour + rng.normal(0, 10, 3), 0, 255)
        return mesh.painted(np.full((8, 8, 3), shade, np.uint8))

    colours = [one_of(rng, _ROBOT_COLOURS) for _ in range(2)]
    end, heading = rng.normal((0, 0, 0.15), (0.15, 0.15, 0.05)), unit(rng.normal(Z / 2, 0.6))
    for side in (-1, 1):
        finger = painted(shape_mesh("box", (0.01, 0.02, 0.08)), one_of(rng, _ROBOT_COLOURS))
        pose = Pose(rotation_between(Z, heading), end) @ Pose.at(0.03 * side * X - 0.03 * Z)
        yield Item(finger, Z, world_from_mesh=pose)
    for _ in range(7):
        mesh = one_of(rng, _robot_links()).scaled(rng.uniform(0.6, 1.1))
        axis = np.eye(3)[mesh.size.argmax()]
        twist = Pose.at((0, 0, 0), axis * rng.uniform(0, 7)).rotation
        step = 0.75 * mesh.size.max() * heading
        pose = Pose(rotation_between(axis, heading) @ twist, end + step / 2)
        yield Item(painted(mesh, one_of(rng, colours)), Z, world_from_mesh=pose)
        end, heading = end + step, unit(heading * (1, 1, 0.6) + rng.normal(0, 0.3, 3))


@cache
def _robot_links() -> list[Mesh]:
    folder = assets.ROBOTS.folder() / "robots/baxter_description"
    meshes = [read_plain(next(folder.rglob(f"{name}.DAE"))) for name in _ROBOT_LINKS]
    return [mesh.moved(Pose.at(-mesh.centre)) for mesh in meshes]
