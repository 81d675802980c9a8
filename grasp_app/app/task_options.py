"""Turns what a user says about a task, on the command line or in a file, into a request."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from grasp_app.app import requests
from grasp_app.errors import InputError
from grasp_app.files.documents import PoseSection, Section
from grasp_app.files.units import parse_numbers
from grasp_app.grasping import layouts
from grasp_app.grasping.goals import Into, OnSurface, OnTable, Onto, goal_from, into_bin
from grasp_app.objects.catalogue import find_object, known_objects
from grasp_app.settings.layers import Settings

TASKS = {
    "pick_place": ("object", "to", "yaw_deg", "onto", "into", "pose", "near", "upright"),
    "handoff": ("object", "give"),
    "follow": ("object", "leader", "path"),
    "tidy": ("layout", "remember"),
    "clear": ("into",),
}
"""Each built-in task takes these options."""

Spelling = Callable[[str], str]
"""Gives an option's name as the user wrote it, such as `--to`."""


def refuse_foreign(task: str, given: Collection[str], spell: Spelling) -> None:
    """Raises InputError for an option of another task. A user's own task takes only an object."""
    own = TASKS.get(task, ("object",))
    if foreign := [
        key for keys in TASKS.values() for key in keys if key in given and key not in own
    ]:
        raise InputError(f"{spell(foreign[0])} does not apply to the task {task}.")


def _numbers(value: object) -> object:
    """Takes `0.6,-0.15` too, as on the command line."""
    try:
        return parse_numbers(value, (2, 3), "X,Y") if isinstance(value, str) else value
    except InputError as error:
        raise ValueError(str(error)) from error


class TaskOptions(Section):
    object: str | None = None
    to: (
        Annotated[list[float], BeforeValidator(_numbers), Field(min_length=2, max_length=3)] | None
    ) = None
    yaw_deg: float | None = None
    onto: str | None = None
    into: str | None = None
    pose: PoseSection | None = None
    near: Annotated[tuple[float, float], BeforeValidator(_numbers)] | None = None
    upright: bool = False
    give: bool = False
    leader: str | None = None
    layout: str | None = None

    def request(
        self, task: str, settings: Settings, spell: Spelling, folder: Path = Path()
    ) -> requests.Request:
        """Checks the options against the workcell. A layout is named from `folder`."""
        if task == "tidy":
            file = folder / self.layout if self.layout else layouts.DEFAULT
            return requests.TidyRequest(layout=layouts.read_layout(file, settings))
        if task == "clear":
            return requests.ClearRequest(into=self._bin(settings, spell))
        name = self.object or getattr(settings.tasks, task).object
        # A user's own object may have that name.
        is_unknown = name.strip().lower() == "unknown" and "unknown" not in known_objects()
        if task == "pick_place" and is_unknown:
            return self._unknown(settings, spell)
        name = find_object(name).name
        if task == "handoff":
            return (requests.GiveRequest if self.give else requests.HandoffRequest)(name=name)
        if task == "follow":
            leader = find_object(self.leader or settings.tasks.follow.leader).name
            return requests.FollowRequest(name=name, leader=leader)
        if self.upright and self.pose:
            raise InputError(f"{spell('upright')} needs a goal other than {spell('pose')}.")
        goal = self._goal(settings, spell)
        return requests.PickPlaceRequest(name=name, near=self.near, upright=self.upright, **goal)

    def _bin(self, settings: Settings, spell: Spelling) -> str:
        """Gives the bin to clear into. A simulated workcell that has none is given a tray."""
        if not (bins := settings.workcell.bins):
            return self.into or "tray"
        if self.into is None and len(bins) > 1:
            raise InputError(
                f"Say with {spell('into')} which bin to clear into: {', '.join(bins)}."
            )
        return into_bin(settings.workcell, self.into or next(iter(bins))).name

    def _unknown(self, settings: Settings, spell: Spelling) -> requests.UnknownRequest:
        if self.near is None:
            raise InputError(f"An unknown thing needs {spell('near')} X,Y, to say which is meant.")
        (x, y), table = self.near, settings.workcell.table
        if not (table.x[0] < x < table.x[1] and table.y[0] < y < table.y[1]):
            raise InputError(
                f"{spell('near')} {x:g},{y:g} is off the table. It is in metres, in the base frame."
            )
        goal = self._goal(settings, spell)
        is_turned = "to" in goal and goal["to"].yaw is not None
        if is_turned or self.upright or goal.keys() & {"onto", "pose"}:
            raise InputError(
                "An unknown thing has no front or top to turn. Send it to an x and a y, into a "
                "bin, or on to a surface."
            )
        return requests.UnknownRequest(near=self.near, **goal)

    def _goal(self, settings: Settings, spell: Spelling) -> dict[str, Any]:
        """Gives the field of a request that says where the object is to go, if any does."""
        ways = "to", "onto", "into", "pose"
        if sum(getattr(self, way) is not None for way in ways) > 1:
            raise InputError(f"Give only one of {', '.join(map(spell, ways))}.")
        xy, yaws = self.to and self.to[:2], (self.to or [])[2:]
        if yaws and self.yaw_deg is not None:
            raise InputError("Give the yaw either in `to` or as `yaw_deg`.")
        yaw_deg = yaws[0] if yaws else self.yaw_deg
        match goal_from(settings.workcell, xy, yaw_deg, self.onto, self.into, None):
            case OnTable() as spot:
                return {"to": spot}
            case Onto(name):
                return {"onto": name}
            case OnSurface(name):
                return {"surface": name}
            case Into(name):
                return {"into": name}
        return {"pose": self.pose} if self.pose else {}
