"""Draws estimates and outlines over the picture that they came from."""

from collections.abc import Iterable
from itertools import cycle

import cv2
import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Array, Pose
from grasp_app.objects.catalogue import CUBOID_EDGES, KnownObject
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.regions import Region

Colour = tuple[int, int, int]
_COLOURS = (
    (0, 255, 140),
    (0, 200, 255),
    (255, 90, 255),
    (255, 150, 0),
    (140, 140, 255),
    (255, 255, 0),
    (255, 90, 90),
)
_PERSON_COLOUR = (255, 40, 40)
_FRACTION_BITS = 4  # OpenCV then places lines to a sixteenth of a pixel.


def with_cuboids(frame: Frame, estimates: Iterable[Estimate]) -> Array:
    image = frame.image.copy()
    for estimate in estimates:
        colour = _COLOURS[estimate.known.spec.bop_id % len(_COLOURS)]
        top = draw_cuboid(image, frame, estimate.known, estimate.pose, colour)
        write(image, f"{estimate.name} {estimate.score:.2f}", top - (0, 5), colour)
    return image


def with_regions(image: Array, things: Iterable[Region], people: Iterable[Region]) -> Array:
    """A copy of the image with each thing outlined in a colour of its own, and people in red."""
    image = image.copy()
    for thing, colour in zip(things, cycle(_COLOURS[:-1])):
        draw_line(image, np.vstack([thing.outline, thing.outline[:1]]), colour, 2)
    for person in people:
        draw_line(image, np.vstack([person.outline, person.outline[:1]]), _PERSON_COLOUR, 3)
        write(image, f"person {person.score:.2f}", person.outline.mean(axis=0), _PERSON_COLOUR)
    return image


def draw_cuboid(
    image: Array, frame: Frame, known: KnownObject, pose: Pose, colour: Colour
) -> Array:
    """Draws an object's cuboid, with its front face's top edge thick, and gives its top left."""
    corners, lens = pose.apply(known.cuboid), frame.intrinsics
    for start, end in CUBOID_EDGES:
        points = np.linspace(corners[start], corners[end], 9)  # A lens bends straight edges.
        points = points[lens.sees(points, -lens.width / 4)]
        if len(points):
            draw_line(image, lens.project(points), colour, 3 if (start, end) == (0, 1) else 1)
    return np.asarray(np.clip(lens.project(corners).min(axis=0), (0, 20), lens.size))


def draw_line(image: Array, pixels: Array, colour: Colour, weight: int = 1) -> None:
    line = np.round(pixels * 2**_FRACTION_BITS).astype(np.int32)
    thickness = weight * max(image.shape[1] // 640, 1)
    cv2.polylines(image, [line], False, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)


def write(
    image: Array, text: str, at: Array | tuple[int, int], colour: Colour = (255, 255, 255)
) -> None:
    """Writes text on a dark patch, so that it is legible on anything."""
    font, size = cv2.FONT_HERSHEY_SIMPLEX, 0.45 * max(image.shape[1] / 640, 1)
    (width, height), below = cv2.getTextSize(text, font, size, 1)
    x, y = int(min(at[0], max(image.shape[1] - width, 0))), int(at[1])
    image[max(y - height, 0) : y + below, max(x - 2, 0) : x + width + 2] //= 3
    cv2.putText(image, text, (x, y), font, size, colour, 1, cv2.LINE_AA)
