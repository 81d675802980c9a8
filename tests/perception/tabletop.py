"""Boxes on a wooden table, drawn by casting rays, with their true depth."""

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.geometry import Pose
from sim.depth_sensor import sense_depth

LENS = Intrinsics.ideal(448, 336, 400)
EYE = Pose.looking_at((-0.6, 0, 0.65), (0, 0, 0))
TABLE = Box("table", Pose.at((0, 0, -0.03)), np.array([0.9, 1.2, 0.06]))
WOOD = (190, 150, 110)
_FLOOR = Box("floor", Pose.at((0, 0, -0.8)), np.array([20, 20, 0.1]))


def block(x, y, size=(0.07, 0.07, 0.09)):
    return Box("block", Pose.at((x, y, size[2] / 2)), np.array(size))


def _rays(lens):
    return lens.rays(np.indices(lens.size).T).reshape(lens.height, lens.width, 3)


def box_depth(box, base_from_camera, lens):
    eye = box.pose.inverse() @ base_from_camera
    rays = _rays(lens) @ eye.rotation.T + 1e-12
    low, high = (-box.size / 2 - eye.position) / rays, (box.size / 2 - eye.position) / rays
    enters, leaves = np.minimum(low, high).max(axis=2), np.maximum(low, high).min(axis=2)
    return np.where((enters < leaves) & (enters > 0), enters, np.inf)


def table_with(painted, depth=False):
    """From (box, colour) pairs. The depth is the simulated sensor's."""
    rng = np.random.default_rng(0)
    boxes, colours = zip((_FLOOR, (70, 75, 85)), (TABLE, WOOD), *painted, strict=True)
    depths = np.array([box_depth(box, EYE, LENS) for box in boxes])
    shown, true_depth = depths.argmin(axis=0), depths.min(axis=0).clip(max=9)
    heights = (_rays(LENS) * true_depth[..., None]) @ EYE.rotation[2] + EYE.position[2]
    tops = np.array([box.corners[:, 2].max() for box in boxes])
    shade = np.where(heights > tops[shown] - 1e-4, 1, 0.7)
    grain = cv2.resize(rng.normal(1, 0.04, (120, 8)), LENS.size)
    image = np.array(colours)[shown] * (shade * np.where(shown == 1, grain, 1))[..., None]
    image = cv2.GaussianBlur(image, (0, 0), 0.6) + rng.normal(0, 1.5, image.shape)
    image = image.clip(0, 255).astype(np.uint8)
    return Frame(image, LENS, depth=sense_depth(true_depth, image, rng) if depth else None)


def pixel_of(point):
    """Its row and its column."""
    return tuple(LENS.project([EYE.inverse().apply(point)])[0, ::-1].round().astype(int))
