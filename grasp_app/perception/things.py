"""Finds the things on a table that are no known object, and tells each from its neighbours."""

from collections.abc import Sequence

import cv2
import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.errors import InputError
from grasp_app.geometry import Array
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.known_pixels import known_depth
from grasp_app.perception.outliner import mark
from grasp_app.perception.regions import Region, parts_with
from grasp_app.perception.relief import Relief
from grasp_app.perception.segmenter import TableAppearance, thing_chances, unchanged
from grasp_app.perception.views import Picture

BARE, THING = 0.3, 0.7
"""The chances of a thing below and above which a pixel is decided. Between them it is neither."""
SURELY_BARE = 0.1
"""The chance of a thing below which a pixel may overrule another camera."""
_OUTLINE = 0.4
"""The outliner's chance above which a pixel parts two things. It is under a half, because one gap
in an outline joins them."""
_STEP = 0.03  # m between the depths of neighbouring pixels that parts them: more than any slope.
_SMALLEST = 25  # Pixels of the wide view: about 1 cm across on a table 1 m away.
_SMALLEST_CORE = 40  # Pixels inside an outline. A smaller island is a detail of its neighbour.
_STANDING = 0.25  # The share of a tall thing at the far edge that still has table behind it.
_ALIKE = 0.7  # The cosine with the table's features above which a patch may be more of the table.
_SAME_HUE = 0.25  # In the logarithm of one channel against another: as far as lamps differ.
_LARGE_PART = 0.05  # Of the largest bare part. An arm or a cable may cut that much off a table.


class TableModel:
    """What one table looks like. It judges each pixel of a picture by colour, and by depth if the
    picture has that."""

    def __init__(self, first: Picture, may_be_bare: Array, is_empty: bool) -> None:
        """`may_be_bare` is the table's mask in the wide view of the first picture. If the table
        was not empty then, it has to fill most of that mask."""
        image, may_be_bare = first.wide.encoded, may_be_bare & first.wide.seen
        if not may_be_bare[::2, ::2].any():
            raise InputError(
                "The camera sees no bare table. Aim it at the table; in a task, also check "
                "workcell.table and the calibration."
            )
        learn = TableAppearance.of if is_empty else TableAppearance.among_things
        self.appearance = learn(image, may_be_bare)
        self._empty = image if is_empty else None

    def judge(
        self, picture: Picture, relief: Relief | None, from_same_place: bool
    ) -> tuple[Array, Array]:
        """Gives the chance of a thing for each pixel of the wide view, and the mask of what looks
        as it did with the table empty. That mask is blank if the camera is somewhere else."""
        image = picture.wide.encoded
        chance = thing_chances(image, self.appearance)
        is_as_before = np.zeros(chance.shape, bool)
        if from_same_place and self._empty:
            is_as_before = unchanged(image, self._empty)
            chance[is_as_before] = 0  # Such as a knot in the wood.
        if relief:
            chance[relief.is_raised | relief.is_unexplained_hole] = 1
        return chance, is_as_before


class ThingFinder:
    """Finds things in the pictures of a camera that is not calibrated against its table. The table
    is the largest plane in the depth map, or else the surface that fills most of the picture."""

    def __init__(self, empty_table: Frame | None = None) -> None:
        """A picture of the empty table must be from the same place, but may have another light."""
        self._from_empty: tuple[TableModel, Array] | None = None
        if empty_table:
            picture = Picture(empty_table)
            on_table = _table_by_colour(picture)[1]
            self._from_empty = TableModel(picture, on_table, is_empty=True), on_table

    def find(
        self, frame: Frame | Picture, known: Sequence[Estimate] = (), people: Sequence[Region] = ()
    ) -> list[Region]:
        """Finds the things that are neither these objects (in the camera's frame) nor people."""
        picture = Picture.of(frame)
        relief = Relief.of(picture)
        if relief and relief.is_flat.any():
            on_table = _table_by_depth(relief)
            model = self._from_empty[0] if self._from_empty else None
            model = model or TableModel(picture, on_table & relief.is_flat, is_empty=False)
        else:
            model, on_table = self._from_empty or _table_by_colour(picture)
        chance, _ = model.judge(picture, relief, from_same_place=True)
        is_open = picture.wide.seen & np.isinf(known_depth(picture, known, relief))
        for person in people:
            is_open &= cv2.dilate(person.mask.view("u1"), np.ones((7, 7), "u1")) == 0
        if relief:
            is_open &= on_table | (relief.depth == 0)
        return separate(picture, chance * is_open, relief.depth if relief else None, on_table)


def separate(picture: Picture, chance: Array, depth: Array | None, on_table: Array) -> list[Region]:
    """Cuts the pixels that may show a thing into single things, along the outliner's outlines and
    at steps in depth. The arrays are in the picture's wide view. The largest comes first."""
    window = np.ones((3, 3), "u1")
    is_thing = cv2.morphologyEx((chance >= BARE).view("u1"), cv2.MORPH_OPEN, window) > 0
    is_inside = mark(picture.wide.encoded).outline < _OUTLINE
    if depth is not None:
        is_inside &= (depth == 0) | (cv2.dilate(depth, window) - depth < _STEP)
    masks, is_sure = [], on_table & (chance > THING)
    for huddle in parts_with(is_thing, is_sure, _SMALLEST):
        for mask in _split(huddle, is_inside):
            if on_table[mask].mean() > _STANDING:
                masks.append(mask)
            else:  # It has run into the room behind.
                masks += parts_with(mask & on_table, is_sure & is_inside, _SMALLEST)
    masks.sort(key=np.count_nonzero, reverse=True)
    return [Region.of(picture, mask, float(chance[mask].mean())) for mask in masks]


def _split(huddle: Array, is_inside: Array) -> list[Array]:
    """Grows each core that an outline encloses until it meets another, and fills the huddle."""
    x, y, width, height = cv2.boundingRect(huddle.view("u1"))
    part, window = np.s_[y : y + height, x : x + width], np.ones((3, 3), "u1")
    inside = cv2.morphologyEx((huddle[part] & is_inside[part]).view("u1"), cv2.MORPH_OPEN, window)
    cores = parts_with(inside > 0, inside > 0, _SMALLEST_CORE)
    if len(cores) < 2:
        return [huddle]
    owners = np.tensordot(np.arange(1, len(cores) + 1), cores, 1).astype(np.uint16)
    while (is_free := huddle[part] & (owners == 0)).any():
        owners[is_free] = cv2.dilate(owners, window)[is_free]
    labels = np.zeros(huddle.shape, np.uint16)
    labels[part] = owners
    return [labels == owner for owner in range(1, len(cores) + 1)]


def _table_by_colour(picture: Picture) -> tuple[TableModel, Array]:
    """Learns the surface that fills most of the picture, and gives its mask, things included."""
    model = TableModel(picture, picture.wide.seen, is_empty=False)
    chance, _ = model.judge(picture, None, from_same_place=False)
    likeness = model.appearance.likeness(picture.wide.encoded)[..., -1]
    is_alike = cv2.resize(likeness, chance.shape[::-1]) > _ALIKE
    is_bare = is_alike & (chance < BARE) & (mark(picture.wide.encoded).outline < _OUTLINE)
    # A plain wall passes for a plain table, but an outline parts them and their colours differ.
    parts = parts_with(is_bare, is_bare, int(is_bare.sum() * _LARGE_PART) + 1)
    parts.sort(key=np.count_nonzero, reverse=True)
    colours = [np.log(picture.wide.encoded.image[part][::9].mean(axis=0) + 8) for part in parts]
    on_table = np.zeros_like(is_bare)
    for part, colour in zip(parts, colours, strict=True):
        on_table |= part & (np.ptp(colour - colours[0]) < _SAME_HUE)
    return model, _convex_hull(on_table)


def _table_by_depth(relief: Relief) -> Array:
    """Gives the mask of the largest flat surface, and of all that stands over it."""
    on_table = _convex_hull(relief.is_flat)
    corners = cv2.convexHull(relief.points[on_table & relief.is_flat][::7, :2].copy())[:, 0]
    spots = relief.points[relief.is_raised][:, :2]
    edges = np.roll(corners, -1, axis=0) - corners
    inward = np.column_stack([-edges[:, 1], edges[:, 0]])
    on_table[relief.is_raised] = (spots @ inward.T >= (corners * inward).sum(axis=1)).all(axis=1)
    return on_table


def _convex_hull(is_bare: Array) -> Array:
    """Fills the convex hull of a mask's large parts, or the whole mask if it has none."""
    window = np.ones((7, 7), "u1")
    solid = cv2.morphologyEx(is_bare.view("u1"), cv2.MORPH_OPEN, window)
    contours = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not contours:
        return np.ones_like(is_bare)
    least = _LARGE_PART * max(map(cv2.contourArea, contours))
    hull = cv2.convexHull(np.vstack([each for each in contours if cv2.contourArea(each) >= least]))
    # A little less, since the very edge of a table looks like a thin thing.
    return cv2.erode(cv2.fillConvexPoly(np.zeros_like(solid), hull, 1), window) > 0
