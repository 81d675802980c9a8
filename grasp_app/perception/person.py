"""Where the person who holds an object is: whatever is new in the picture, and is not explained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Array, Pose
from grasp_app.objects.raster import draw
from grasp_app.perception.background import Background, covered
from grasp_app.perception.estimates import Estimate

_ON_OBJECT = 35.0
_WRIST, _MAX_SPAN = 0.08, 0.1  # From the fingers' roots to the wrist; the most that a hand opens.
_TIE = 1.08  # An end that fits this nearly as well as the best one is avoided too.
_MIN_PIXELS = 12
GRIP_DEPTH = 0.036
"""How far along an object the fingers of the hand that holds it are taken to reach."""
_FINGER, _PALM_LENGTH, _HAND_WIDTH = 0.026, 0.11, 0.10
_NEAR = 0.06
_CELL = 8  # Pixels across each of the boxes that stand for the rest of the person.
_NEARER, _FURTHER = 0.06, 0.45


@dataclass(frozen=True, eq=False)
class Person:
    """In the camera's frame."""

    hands: list[Box]
    """The ends of the object that a hand may be around; none if nobody touches it."""
    rest: list[Box]

    @property
    def boxes(self) -> list[Box]:
        return self.hands + self.rest


class PersonFinder:
    """Knows nothing of skin or its colour. It needs one picture from before the person came."""

    def __init__(
        self, empty: Frame, robot: Sequence[Box], things: Callable[[Frame], Array]
    ) -> None:
        """`things` gives the mask of what is not bare table, at any size."""
        self._background, self._things = Background(empty), things
        self._there_before = self._on_table(empty)
        self._unseen = covered(robot, self._background.lens)
        """What the robot hid in that picture, and so cannot be compared."""

    def anywhere(self, frame: Frame, robot: Sequence[Box], depth: float) -> Person:
        """With no object to go by. `depth` is how far from the camera a hand is likely to be."""
        new = self._new(frame, self._background.shrink(frame), robot)
        new = cv2.morphologyEx(new.view("u1"), cv2.MORPH_OPEN, np.ones((2, 2), "u1")) > 0
        return Person([], self._sight_lines(new, depth))

    def find(
        self, frame: Frame, held: Estimate, robot: Sequence[Box], hands: Sequence[Box] = ()
    ) -> Person:
        """`held` and the robot's boxes are in the camera's frame, and so are `hands`, if they
        are known already."""
        image, lens = self._background.shrink(frame), self._background.lens
        drawing = draw(held.known.mesh, held.pose, lens)
        outer = cv2.dilate(drawing.mask.view("u1"), np.ones((3, 3), "u1")) > 0
        not_robot = ~(covered(robot, lens) | self._unseen)
        beside = self._new(frame, image, robot) & ~outer
        beside = cv2.morphologyEx(beside.view("u1"), cv2.MORPH_OPEN, np.ones((2, 2), "u1")) > 0

        near = beside & covered([held.box.grown(_NEAR)], lens)
        if not hands and near.sum() >= _MIN_PIXELS:
            inner = (cv2.erode(drawing.mask.view("u1"), np.ones((3, 3), "u1")) > 0) & not_robot
            seen = beside | (inner & _unlike(image, drawing.colours(), inner))
            judged = (inner | ~outer) & not_robot
            ends = [
                end
                for end in np.vstack([np.eye(3), -np.eye(3)])
                if _span(held, end) @ held.known.size < _MAX_SPAN
            ]
            misfits = [
                np.count_nonzero((self._expected(held, end, drawing.depth, beside) ^ seen) & judged)
                for end in ends
            ]
            hands = [
                _hand_at(held, end)
                for end, m in zip(ends, misfits, strict=True)
                if m <= _TIE * min(misfits)
            ]
        explained = covered([hand.grown(0.01) for hand in hands], lens)
        depth = min((hand.pose.position[2] for hand in hands), default=held.pose.position[2])
        return Person(list(hands), self._sight_lines(beside & ~explained, depth))

    def _new(self, frame: Frame, image: Array, robot: Sequence[Box]) -> Array:
        """Skin on wood differs only in brightness, as a shadow does. The segmenter tells which."""
        surely, differs = self._background.compare(image)
        new = surely | (differs & self._on_table(frame) & ~self._there_before)
        return np.asarray(new & ~covered(robot, self._background.lens) & ~self._unseen)

    def _on_table(self, frame: Frame) -> Array:
        size = self._background.lens.size
        return cv2.resize(self._things(frame).astype(np.float32), size) > 0.5

    def _expected(self, held: Estimate, end: Array, object_depth: Array, beside: Array) -> Array:
        """How a hand at that end would look, with a forearm from its wrist to the furthest part
        seen."""
        lens, size, span = self._background.lens, held.known.size, _span(held, end)
        depth = np.full(object_depth.shape, np.inf, np.float32)

        def limb(start: Array, stop: Array, radius: float) -> None:
            points = np.linspace(start, stop, 6)
            pixels = lens.project(points).round().astype(int).tolist()
            for k in range(5):
                z, part = max(points[k : k + 2, 2].mean(), 0.1), np.zeros(depth.shape, np.uint8)
                cv2.line(
                    part, pixels[k], pixels[k + 1], 1, max(round(2 * radius * lens.focal / z), 1)
                )
                np.minimum(depth, z - radius / 2, out=depth, where=part > 0)

        tip, across = end * size / 2, np.cross(end, span)
        wrist = held.pose.apply(tip + _WRIST * end)
        # Fingers on one face and the thumb on the other: either may be either.
        for side in (
            -1,
            1,
        ):
            for aside in (-0.018, 0.018):
                edge = tip + side * span * (size / 2 + 0.01) + aside * across
                fingertip, knuckle = held.pose.apply(
                    [edge - 0.6 * GRIP_DEPTH * end, edge + 0.02 * end]
                )
                limb(fingertip, knuckle, 0.01)
                limb(knuckle, wrist, 0.014)
        rays = self._background.rays[beside]
        away = np.linalg.norm(rays - held.pose.position / held.pose.position[2], axis=1)
        limb(wrist, rays[away >= np.quantile(away, 0.7)].mean(axis=0) * (wrist[2] + 0.2), 0.033)
        return np.asarray(depth < object_depth)

    def _sight_lines(self, mask: Array, depth: float) -> list[Box]:
        """One picture gives no distance, so each part of an arm fills a stretch of its line of
        sight."""
        cells = cv2.resize(
            mask.astype(np.float32), None, None, 1 / _CELL, 1 / _CELL, cv2.INTER_AREA
        )
        lens, rays = self._background.lens, self._background.rays
        width = _CELL / lens.focal * (depth + (_FURTHER - _NEARER) / 2)
        rows, columns = (np.argwhere(cells > 0.1) * _CELL + _CELL // 2).T
        return [
            Box.between("person's arm", ray * (depth - _NEARER), ray * (depth + _FURTHER), width)
            for ray in rays[rows.clip(max=lens.height - 1), columns]
        ]


def _unlike(image: Array, colours: Array, where: Array) -> Array:
    """Where the picture does not show the object's print, under the light that fits most of it."""
    if not where.any():
        return where
    gain = np.median((image[where] + 8) / (colours[where] + 8.0), axis=0)
    printed = gain * cv2.GaussianBlur(colours, (3, 3), 0.7)
    shade = np.clip((image * printed).sum(axis=2) / ((printed**2).sum(axis=2) + 1), 0.7, 1.4)
    return np.asarray(np.linalg.norm(image - shade[..., None] * printed, axis=2) > _ON_OBJECT)


def _span(held: Estimate, end: Array) -> Array:
    """The axis across which a hand at that end closes: the object's thinner way."""
    return np.asarray(np.eye(3)[2 - np.where(end, np.inf, held.known.size)[::-1].argmin()])


def _hand_at(held: Estimate, end: Array) -> Box:
    """The space that a hand takes when it holds the object by that end."""
    size = held.known.size
    across = np.where(_span(held, end), size + 2 * _FINGER, _HAND_WIDTH)
    centre = end * (size / 2 + (_PALM_LENGTH - GRIP_DEPTH) / 2)
    return Box(
        "person's hand",
        held.pose @ Pose.at(centre),
        np.where(end, _PALM_LENGTH + GRIP_DEPTH, across),
    )
