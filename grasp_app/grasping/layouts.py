"""A layout says where each object belongs on the table."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from grasp_app.boxes import Box
from grasp_app.errors import InputError, unknown_name
from grasp_app.files.documents import Section, read_yaml, refuse_newer, validate, write_yaml
from grasp_app.files.folders import CONFIG
from grasp_app.geometry import Pose, Z
from grasp_app.grasping.goals import DOWN, Into, OnSurface, OnTable, Side, lying_on, side_under
from grasp_app.grasping.placements import is_within, on_table
from grasp_app.objects.catalogue import KnownObject, find_object, heading, standing_hull
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.model import robot_model
from grasp_app.robot.postures import HANDS_DOWN, solutions
from grasp_app.settings.layers import Settings
from grasp_app.settings.workcell import Workcell
from grasp_app.world.workcell import fixed_obstacles

FORMAT_VERSION = 1
DEFAULT = CONFIG / "layouts/desk.yaml"
MAX_HOMES = 30


def _known_name(name: str) -> str:
    try:
        return find_object(name).name
    except InputError as error:
        raise ValueError(str(error)) from error


class Home(Section):
    name: Annotated[str, AfterValidator(_known_name)]
    xy: tuple[float, float] | None = None
    """The middle of its box belongs here."""
    into: str | None = None
    onto: str | None = None
    yaw_deg: float = 0
    rests_on: Annotated[Side, BeforeValidator(lambda side: str(side).lower())] | None = None
    """With None, that is its bottom at an `xy`, and any side in a bin or on a surface."""

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if sum(place is not None for place in (self.xy, self.into, self.onto)) != 1:
            raise ValueError(f"{self.name} needs one place: `xy`, `into` or `onto`")
        if self.yaw_deg and not self.xy:
            raise ValueError(f"{self.name} has a `yaw_deg`, which goes only with `xy`")
        return self

    @classmethod
    def of(cls, thing: Estimate, workcell: Workcell, base_from_table: Pose) -> Self:
        """Makes the home at which an object stands now."""
        side = side_under(thing.pose)
        for surface in workcell.surfaces:
            if is_within(OnSurface(surface), thing.box, workcell, base_from_table):
                return cls(name=thing.name, onto=surface, rests_on=side)
        xy, yaw = thing.pose.position[:2].round(3), round(np.degrees(heading(thing.pose)), 1)
        return cls(name=thing.name, xy=tuple(xy), yaw_deg=yaw, rests_on=side)

    @property
    def area(self) -> Into | OnSurface | None:
        """The bin or the surface, for a home that is anywhere there."""
        if self.into is not None:
            return Into(self.into, packed=True, rests_on=self.rests_on)
        return None if self.onto is None else OnSurface(self.onto, rests_on=self.rests_on)

    def pose(self, known: KnownObject, base_from_table: Pose) -> Pose:
        """Gives the pose of a home that has an `xy`."""
        assert self.xy
        resting = lying_on(DOWN[self.rests_on or "bottom"])
        return on_table(
            OnTable(*self.xy, np.radians(self.yaw_deg)), known, resting, base_from_table
        )


class Layout(Section):
    format_version: Literal[1] = 1
    objects: Annotated[list[Home], Field(min_length=1, max_length=MAX_HOMES)]
    ordered: bool = False
    """The homes are filled in the order of the list."""

    def save(self, file: Path) -> None:
        write_yaml(file, self.model_dump(mode="json", exclude_none=True))


def read_layout(file: Path, settings: Settings) -> Layout:
    data = read_yaml(file)
    refuse_newer(data.get("format_version"), FORMAT_VERSION, file)
    layout = validate(Layout, data, file)
    if fault := layout_fault(layout.objects, settings):
        raise InputError(f"{file}: {fault}")
    return layout


def layout_fault(homes: Sequence[Home], settings: Settings) -> str | None:
    """Says why no table could be tidied to these homes, if so, and names the entry."""
    table = Pose.at((0, 0, settings.workcell.table.height))
    for number, home in enumerate(homes, 1):
        if fault := _area_fault(home, settings.workcell):
            return f"entry {number}, the {home.name}: {fault}"
    named = [
        f"entry {n}, the {h.name} at ({h.xy[0]:g}, {h.xy[1]:g}),"
        for n, h in enumerate(homes, 1)
        if h.xy
    ]
    placed = [(known := find_object(h.name), h.pose(known, table)) for h in homes if h.xy]
    for name, (known, pose) in zip(named, placed, strict=True):
        if fault := _place_fault(Box(known.name, pose, known.size), table, settings):
            return f"{name} {fault}"
    outlines = [
        cv2.convexHull(pose.apply(standing_hull(known.mesh))[:, :2].astype("f4"))
        for known, pose in placed
    ]
    for a, b in combinations(range(len(placed)), 2):
        if cv2.intersectConvexConvex(outlines[a], outlines[b])[0] > 0:
            return f"{named[b]} overlaps {named[a].rstrip(',')}. Move one."
    return None


def _area_fault(home: Home, workcell: Workcell) -> str | None:
    if home.into is not None and home.into not in workcell.bins:
        return f"{unknown_name('bin', home.into, workcell.bins)} Bins go in `workcell.bins`."
    if home.onto is not None and home.onto not in workcell.surfaces:
        unknown = unknown_name("surface", home.onto, workcell.surfaces)
        return f"{unknown} Surfaces go in `workcell.surfaces`."
    return None


def _place_fault(box: Box, base_from_table: Pose, settings: Settings) -> str | None:
    workcell, position = settings.workcell, box.pose.position
    (x, y), table, space = position[:2], workcell.table, workcell.workspace
    if not (table.x[0] < x < table.x[1] and table.y[0] < y < table.y[1]):
        return f"is off the table, which spans x {list(table.x)} and y {list(table.y)} metres."
    for obstacle in fixed_obstacles(workcell, base_from_table)[1:]:
        if obstacle.gap_to(box) < 0:
            return f"overlaps the {obstacle.name}."
    # The hand must get there from the travel height.
    tools = [
        Pose.at(position + Z * height, HANDS_DOWN[0]) for height in (0, workcell.travel_height)
    ]
    inside = space.x[0] < x < space.x[1] and space.y[0] < y < space.y[1]
    arms = robot_model(settings.robot).arms.values()
    if not inside or not any(
        all(any(True for _ in solutions(arm.kinematics, t, arm.ready)) for t in tools)
        for arm in arms
    ):
        return "is out of the arms' reach. Bring it nearer."
    return None
