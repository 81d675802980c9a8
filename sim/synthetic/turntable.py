"""Renders the tabletop paper's protocol: each instance in eight directions, from two heights."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, Z
from grasp_app.objects import kinds
from grasp_app.objects.catalogue import UP, KnownObject, upright
from grasp_app.objects.meshes import Mesh
from grasp_app.objects.raster import draw
from grasp_app.perception.instances import handle_is_hidden
from sim.synthetic.layouts import HEIGHT, WIDTH, Shot, table_mesh
from sim.synthetic.opengl import draw_with_opengl
from sim.synthetic.supplies import Item, Random, Supplies, one_of

LENS = Intrinsics.ideal(WIDTH, HEIGHT, 760)  # A focal length in px, which gives a view 46° wide.
ELEVATIONS = np.radians([20, 40])  # rad: the camera's angle above the table at heights H1 and H2.
_DISTANCE = 0.55  # m from the camera to the middle of the table.
# rad that a yaw may be off its direction, as if the object were set by hand.
_JITTER = np.radians(8)


@dataclass(frozen=True, eq=False)
class Turn:
    direction: int
    height: int
    grey: Array
    mask: Array
    camera_from_object: Pose
    camera_from_table: Pose
    handle_is_hidden: bool


def turns(
    rng: Random, known: KnownObject, mesh: Mesh, supplies: Supplies, directions: Iterable[int]
) -> Iterator[Turn]:
    """Yields two pictures for each direction, which has a table and a light of its own.

    A third have another thing behind the object, as some of the paper's do.
    """
    for direction in directions:
        yaw = np.pi / 4 * direction + rng.uniform(-_JITTER, _JITTER)
        pose = upright((*rng.uniform(-0.015, 0.015, 2), mesh.size[1] / 2), yaw)
        items = [
            Item(table_mesh(1.2, supplies.material(rng)), Z),
            Item(mesh, UP, known, world_from_mesh=pose),
        ]
        if rng.random() < 1 / 3:
            other = one_of(rng, [k for k in supplies.subjects if k is not known])
            body = kinds.instance(other, int(kinds.TAUGHT + rng.integers(1000))).painted(
                kinds.paint(rng)
            )
            place = (
                rng.uniform(0.2, 0.3),
                rng.choice([-1, 1]) * rng.uniform(0.2, 0.26),
                body.size[1] / 2,
            )
            items.append(Item(body, UP, world_from_mesh=upright(place, rng.uniform(0, 2 * np.pi))))
        eyes = _DISTANCE * np.column_stack([-np.cos(ELEVATIONS), (0, 0), np.sin(ELEVATIONS)])
        shots = [Shot(LENS, Pose.looking_at(eye, Z * 0.03)) for eye in eyes]
        for height, (shot, image) in enumerate(
            zip(shots, draw_with_opengl(rng, items, shots), strict=True), 1
        ):
            camera = shot.world_from_camera.inverse()
            drawing = draw(mesh, camera @ pose, LENS)
            hidden = known.name == "mug" and handle_is_hidden(mesh, camera @ pose)
            grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
            yield Turn(direction, height, grey, drawing.mask, camera @ pose, camera, hidden)
