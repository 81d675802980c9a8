"""The page that `add-object` ends with."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.evaluation.scores import Evaluation
from grasp_app.geometry import Array, Pose, Y, rotation_between
from grasp_app.grasping.fingers import best_adjustment, room_from_above
from grasp_app.grasping.proposing import grasp_of
from grasp_app.grasping.templates import grasp_points
from grasp_app.objects.catalogue import KnownObject
from grasp_app.objects.meshes import Mesh, grid_faces
from grasp_app.objects.raster import draw
from grasp_app.perception import overlay
from grasp_app.record.pages import picture_uri, write_page
from grasp_app.robot.gripper import MIN_CLEARANCE, Grasp, Gripper
from grasp_app.settings.layers import Settings

_SIDE = 300  # Pixels of each grasp's picture.


def grasp_problems(known: KnownObject, settings: Settings) -> list[str]:
    """Says what keeps the configured hands from picking the object up as it stands."""
    grippers = [Gripper.of(settings.robot, arm) for arm in settings.robot.arms]
    if any(room_from_above(known, gripper) for gripper in grippers):
        return []
    width, best = min(known.size[[0, 2]]), best_adjustment(grippers[:1], [known])[0]
    is_wide = width > np.mean([gripper.gaps for gripper in grippers])
    fault = (
        f"At {width * 1000:.0f} mm it is too {'wide' if is_wide else 'narrow'} for these fingers"
    )
    if room_from_above(known, best):
        return [f"{fault}. Move one hand's to slots {list(best.slots)}, and set `robot.fingers`."]
    if width > best.adjustments[-1].open_gap - 2 * MIN_CLEARANCE:
        anyhow = ", in any slots" if best.spec.slot_pitch else ""
        return [f"{fault}{anyhow}. It can be found, but perhaps not picked up as it stands."]
    return ["No grasp from above held it in the trials: it is too heavy, too low or too tapered."]


def write_object_page(
    file: Path, known: KnownObject, settings: Settings,
    summary: dict[str, Any], evaluation: Evaluation,
) -> None:  # fmt: skip
    grippers = {arm: Gripper.of(settings.robot, arm) for arm in settings.robot.arms}
    gripper, grasps = next(iter(grippers.values())), []
    for template in known.spec.grasps:
        if grasp := grasp_of(template, grasp_points(known), gripper):
            hands = [arm for arm, each in grippers.items() if grasp.fits(each)]
            fitting = [each for each in gripper.adjustments if grasp.fits(each)]
            slots = [each.slots for each in fitting if each.spec.slot_pitch]
            picture = picture_uri(
                _grasp_picture(known, grasp, (fitting or gripper.adjustments)[-1])
            )
            grasps.append(
                {
                    "name": template.name,
                    "width": grasp.width,
                    "hands": hands,
                    "slots": slots,
                    "picture": picture,
                }
            )
    examples = list(dict.fromkeys(instance.example for instance in evaluation.instances))
    pictures = []
    for example in examples:
        found = [estimate for each, estimate, _ in evaluation.reported if each is example]
        pictures.append(picture_uri(overlay.with_cuboids(example.frame(), found)))
    write_page(
        file,
        "object.html",
        object=summary,
        spec=known.spec,
        pieces=len(known.mesh.pieces),
        grasps=grasps,
        pictures=pictures,
    )


def _grasp_picture(known: KnownObject, grasp: Grasp, gripper: Gripper) -> Array:
    """Draws the object between the fingers, with the hand coming from above."""
    upright = Pose(rotation_between(grasp.object_from_tool.rotation[:, 2], Y))
    closing = upright.rotation @ grasp.object_from_tool.rotation[:, 1]
    turn = Pose.at((0, 0, 0), Y * (np.arctan2(closing[2], closing[0]) + 0.6))
    camera = Pose.at((0, 0.03, 1), (0.35, 0, 0)) @ turn @ upright
    lens = Intrinsics.ideal(2 * _SIDE, 2 * _SIDE, _SIDE / (known.radius + 0.06))
    things = [(known.mesh, camera)]
    things += [
        (_cube(box.size), camera @ grasp.object_from_tool @ box.pose)
        for box in gripper.finger_boxes(1)
    ]
    image, depth = np.full((*lens.size, 3), 245, np.uint8), np.full(lens.size, np.inf)
    for mesh, pose in things:
        drawing = draw(mesh, pose, lens)
        light = 0.55 + 0.5 * np.abs(
            drawing.spread(mesh.normals @ pose.rotation.T) @ (0.3, 0.6, 0.7)
        )
        nearer = drawing.depth < depth
        image[nearer] = (drawing.colours() * light[..., None]).clip(0, 255)[nearer]
        depth[nearer] = drawing.depth[nearer]
    return cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def _cube(size: Array) -> Mesh:
    square = np.array([[-1, -1, 1], [1, -1, 1], [-1, 1, 1], [1, 1, 1]]) / 2
    vertices = np.vstack(
        [np.roll(square * (s, 1, s), k, axis=1) for s in (1, -1) for k in range(3)]
    )
    faces = np.vstack([grid_faces(2, 2) + 4 * side for side in range(6)])
    return Mesh.plain(vertices * size, faces).painted(np.full((8, 8, 3), (215, 60, 50), np.uint8))
