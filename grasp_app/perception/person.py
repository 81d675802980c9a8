"""Places the person who holds an object, from what is new in the picture and is not explained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from grasp_app.boxes import Box
from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Array, Pose, X, Y, unit
from grasp_app.objects.raster import draw
from grasp_app.perception.background import Background, covered
from grasp_app.perception.estimates import Estimate

_ON_OBJECT = 35.0  # Grey levels from an object's print at which a pixel shows a finger instead.
_WRIST = 0.08  # m from the fingers' roots to the wrist, on an adult.
_MAX_SPAN = 0.1  # m: the most that a hand opens.
_TIE = 1.08  # An end that fits this nearly as well as the best one is avoided too.
_MIN_PIXELS = 12  # Of the small picture, beside the object: about two fingertips.
_MIN_TINTED = 4  # Pixels. The edge of a shadow may have fewer that seem to have a hue.
GRIP_DEPTH = 0.036
"""The metres along an object that the fingers of the hand that holds it are taken to reach."""
_FINGER, _PALM_LENGTH, _HAND_WIDTH = 0.026, 0.11, 0.10  # m, of a large hand.
_NEAR = 0.06  # m around an object within which something new may be a hand that holds it.
_CELL = 8  # Pixels across each of the boxes that stand for the rest of the person.
_FOREARM = 0.35  # m from the wrist to past the elbow.
_LEAST_REST = 0.2  # The share of a forearm that is allowed for, however much of it is in view.
_SIDES = (-Y, np.s_[:3]), (Y, np.s_[-3:]), (-X, np.s_[:, :3]), (X, np.s_[:, -3:])
_NEARER, _FURTHER = 0.06, 0.45
"""The metres in front of the hand and behind it where its arm may be. The owner stands across the
table."""


@dataclass(frozen=True, eq=False)
class Person:
    """The space that a person may take, as boxes in the camera's frame."""

    hands: list[Box]
    """The ends of the object that a hand may be around; none if nobody touches it."""
    rest: list[Box]
    may_be_a_shadow: bool = False
    """All that shows of them differs from what was there only in brightness."""
    out_of_view: Sequence[Box] = ()
    """Their arm leaves the picture, and may go on anywhere in these."""

    @property
    def boxes(self) -> list[Box]:
        return self.hands + self.rest


class PersonFinder:
    """Finds a person by comparing with a picture from before they came, whatever their skin."""

    def __init__(
        self, empty: Frame, robot: Sequence[Box], things: Callable[[Frame], Array]
    ) -> None:
        """`things` gives the mask of what is not bare table, at any size."""
        self._background, self._things = Background(empty), things
        self._there_before = self._on_table(empty)
        self._unseen = covered(robot, self._background.lens)
        """What the robot hid in that picture, and so cannot be compared."""

    def anywhere(self, frame: Frame, robot: Sequence[Box], depth: float) -> Person:
        """Finds a person with no object to go by. `depth` is a hand's likely distance (m)."""
        new, is_tinted = self._new(frame, self._background.shrink(frame), robot)
        new = cv2.morphologyEx(new.view("u1"), cv2.MORPH_OPEN, np.ones((2, 2), "u1")) > 0
        rest, is_faint = self._sight_lines(new, depth), (new & is_tinted).sum() < _MIN_PIXELS
        return Person([], rest, is_faint, self._past_border(new & is_tinted, depth))

    def find(
        self, frame: Frame, held: Estimate, robot: Sequence[Box], hands: Sequence[Box] = ()
    ) -> Person:
        """Finds the person who holds an object. `held` and the robot's boxes are in the camera's
        frame, and so are `hands`, if they are known already."""
        image, lens = self._background.shrink(frame), self._background.lens
        drawing = draw(held.known.mesh, held.pose, lens)
        outer = cv2.dilate(drawing.mask.view("u1"), np.ones((3, 3), "u1")) > 0
        not_robot = ~(covered(robot, lens) | self._unseen)
        new, is_tinted = self._new(frame, image, robot)
        beside = (
            cv2.morphologyEx((new & ~outer).view("u1"), cv2.MORPH_OPEN, np.ones((2, 2), "u1")) > 0
        )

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
        is_faint = (beside & is_tinted).sum() < _MIN_PIXELS
        rest = self._sight_lines(beside & ~explained, depth)
        return Person(list(hands), rest, is_faint, self._past_border(beside & is_tinted, depth))

    def _new(self, frame: Frame, image: Array, robot: Sequence[Box]) -> tuple[Array, Array]:
        """Gives the masks of what is new, and of what no shadow explains. Skin on wood differs only
        in brightness, as a shadow does, so the segmenter tells those apart."""
        surely, differs = self._background.compare(image)
        shown = ~covered(robot, self._background.lens) & ~self._unseen
        solid = shown & (surely | (self._on_table(frame) & ~self._there_before))
        return _without_islands(solid, surely) & differs, surely

    def _on_table(self, frame: Frame) -> Array:
        size = self._background.lens.size
        return cv2.resize(self._things(frame).astype(np.float32), size) > 0.5

    def _expected(self, held: Estimate, end: Array, object_depth: Array, beside: Array) -> Array:
        """Draws the mask of a hand at that end of the object, with a forearm from its wrist to the
        furthest part seen."""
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
        for side in (-1, 1):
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
        """Gives boxes along the lines of sight of a mask, since one picture gives no distance."""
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

    def _past_border(self, mask: Array, depth: float) -> list[Box]:
        """Gives boxes outside each side of the picture that a mask reaches."""
        boxes, rays = [], self._background.rays
        patches: Array = cv2.connectedComponents(mask.view("u1"))[1]
        for outward, side in _SIDES:
            if not mask[side].any():
                continue
            ray = rays[side][mask[side]].mean(axis=0)
            arm = rays[np.isin(patches, patches[side][mask[side]])]
            in_view = np.linalg.norm(arm - ray, axis=1).max() * depth
            boxes += _arm_out_of_view(ray, outward, depth, in_view)
        return boxes


def _arm_out_of_view(ray: Array, outward: Array, depth: float, in_view: float) -> list[Box]:
    """Gives boxes for an arm that leaves the picture at a ray, after `in_view` metres from a hand
    at this depth. Its owner stands across the table, so only the rest of the forearm can be nearer
    than the hand: the first box holds that, and the second what lies behind it."""
    rest = np.clip(1 - (in_view - _WRIST) / _FOREARM, _LEAST_REST, 1)
    nearer = 2 * _NEARER * rest**3  # What is in view has already led towards its owner.
    away = ray * (0, 1, 1)  # Across the table, and not to one side with the ray.
    out = unit(np.cross(away, np.cross(outward, away)))
    turn = np.column_stack([np.cross(out, unit(away)), out, unit(away)])

    def box(width: float, length: float, start: float, end: float) -> Box:
        middle = ray * depth + away * (start + end) / 2 + out * length / 2
        size = np.array([width, length, np.linalg.norm(away) * (end - start)])
        return Box("person's arm, out of view", Pose(turn, middle), size)

    # Beside the picture, the width is a height, and an arm rises only on its way back.
    narrow, at_hand = (_HAND_WIDTH, _FOREARM / 2) if outward[0] else (2 * _HAND_WIDTH, 0)
    return [
        box(narrow, rest * _FOREARM, -nearer, at_hand),
        box(_FOREARM, _FOREARM, at_hand, _FURTHER),
    ]


def _without_islands(mask: Array, is_tinted: Array) -> Array:
    """Drops the patches that have only a shadow's colour, and do not reach the picture's border.
    The segmenter may take a sharp shadow for a thing, but a hand comes with an arm."""
    patches: Array = cv2.connectedComponents(cv2.dilate(mask.view("u1"), np.ones((3, 3), "u1")))[1]
    is_kept = np.bincount(patches[mask & is_tinted], minlength=patches.max() + 1) >= _MIN_TINTED
    is_kept[np.concatenate([patches[[0, -1]].ravel(), patches[:, [0, -1]].ravel()])] = True
    return np.asarray(mask & is_kept[patches])


def _unlike(image: Array, colours: Array, where: Array) -> Array:
    """Gives the mask of the pixels that differ from an object's print, under the light that fits
    most of it."""
    if not where.any():
        return where
    gain = np.median((image[where] + 8) / (colours[where] + 8.0), axis=0)
    printed = gain * cv2.GaussianBlur(colours, (3, 3), 0.7)
    shade = np.clip((image * printed).sum(axis=2) / ((printed**2).sum(axis=2) + 1), 0.7, 1.4)
    return np.asarray(np.linalg.norm(image - shade[..., None] * printed, axis=2) > _ON_OBJECT)


def _span(held: Estimate, end: Array) -> Array:
    """Gives the axis across which a hand at that end of an object closes: the thinner one."""
    return np.asarray(np.eye(3)[2 - np.where(end, np.inf, held.known.size)[::-1].argmin()])


def _hand_at(held: Estimate, end: Array) -> Box:
    """Gives the space that a hand takes when it holds the object by that end."""
    size = held.known.size
    across = np.where(_span(held, end), size + 2 * _FINGER, _HAND_WIDTH)
    centre = end * (size / 2 + (_PALM_LENGTH - GRIP_DEPTH) / 2)
    return Box(
        "person's hand",
        held.pose @ Pose.at(centre),
        np.where(end, _PALM_LENGTH + GRIP_DEPTH, across),
    )
