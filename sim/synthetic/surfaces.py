"""Finds what each pixel of a shot sees, before any lighting. The labels come from this."""

from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.datasets.bop import Label
from grasp_app.geometry import Array, Pose
from grasp_app.objects.raster import draw_tightly
from sim.synthetic.layouts import Shot
from sim.synthetic.supplies import Item

OVERSAMPLING = 1.25  # Pictures are drawn this many times larger and then shrunk, to smooth edges.


@dataclass(frozen=True, eq=False)
class Surfaces:
    """What each pixel sees, as images of `camera`'s size, which is the shot's, oversampled."""

    camera: Intrinsics
    depth: Array
    item: Array
    """The index of the item that each pixel sees, or -1 for the background."""
    colour: Array
    normal_and_metal: Array
    """Four channels: the normal in the camera's frame, and 1 where bare metal shows."""
    labels: list[Label]


def trace(items: list[Item], shot: Shot, background: Array) -> Surfaces:
    width, height = (round(side * OVERSAMPLING) for side in shot.intrinsics.size)
    camera = shot.intrinsics.resized(width, height)
    depth = np.full((height, width), np.inf, np.float32)
    seen = np.full((height, width), -1, np.int16)
    colour = cv2.resize(background, (width, height))
    normal_and_metal = np.zeros((height, width, 4), np.float32)
    poses = [shot.world_from_camera.inverse() @ item.world_from_mesh for item in items]
    for index, (item, pose) in enumerate(zip(items, poses, strict=True)):
        mesh = item.mesh
        drawing, window = draw_tightly(mesh, pose, camera)
        nearer = drawing.depth < depth[window]
        metal = item.metal(mesh.normals, mesh.vertices)
        per_vertex = np.column_stack([mesh.normals @ pose.rotation.T, metal])
        np.copyto(depth[window], drawing.depth, where=nearer)
        np.copyto(seen[window], index, where=nearer)
        cv2.copyTo(drawing.colours(), nearer.view(np.uint8), colour[window])
        cv2.copyTo(drawing.spread(per_vertex), nearer.view(np.uint8), normal_and_metal[window])

    small = cv2.resize(seen, shot.intrinsics.size, interpolation=cv2.INTER_NEAREST_EXACT)
    labels = []
    for index, (item, pose) in enumerate(zip(items, poses, strict=True)):
        if item.known and (mask := small == index).any():
            share = np.count_nonzero(mask) / _whole_area(item, pose, shot.intrinsics)
            labels.append(Label(item.known, pose, min(float(share), 1.0), mask, item.instance))
    return Surfaces(camera, depth, seen, colour, normal_and_metal, labels)


def _whole_area(item: Item, pose: Pose, camera: Intrinsics) -> int:
    """Counts the pixels that an item would cover with nothing in front of it.

    As in BOP, the picture is first made three times as wide and as high.
    """
    canvas = Intrinsics.ideal(3 * camera.width, 3 * camera.height, camera.focal)
    return max(int(np.count_nonzero(draw_tightly(item.mesh, pose, canvas)[0].mask)), 1)


def develop(surfaces: Surfaces, gain: Array, glow: Array, size: tuple[int, int]) -> Array:
    """Makes the 8-bit picture from linear light: colour times `gain`, plus `glow`, at gamma 2."""
    albedo = cv2.LUT(surfaces.colour, (np.arange(256, dtype=np.float32) / 255) ** 2)
    light = cv2.resize(albedo * gain + glow, size)
    return cv2.convertScaleAbs(cv2.sqrt(np.maximum(light, 0)), alpha=255)
