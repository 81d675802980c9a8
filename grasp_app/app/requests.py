"""A request is a task as the user asked for it. Results and logs hold it under the key `job`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from grasp_app.app.own_task import task_class
from grasp_app.files.documents import PoseSection, Section
from grasp_app.grasping.goals import Goal, Into, OnSurface, OnTable, Onto, stood_up
from grasp_app.grasping.layouts import Layout
from grasp_app.motion.recorded_path import RecordedPath
from grasp_app.objects.catalogue import find_object
from grasp_app.objects.measured import UNKNOWN_THING
from tasks.clear import Clear
from tasks.follow import Follow
from tasks.give import Give
from tasks.handoff import Handoff
from tasks.machine import Task
from tasks.pick_place import PickPlace, PickPlaceUnknown
from tasks.session import Placed, Session
from tasks.tidy import Remember, Tidy


class Request(Section):
    """A request is plain data, so that a log can hold it."""

    name: str
    """This names the object that the robot handles."""

    task: ClassVar[str]
    first_motion: ClassVar[str] = "reach"
    """A dry run stops before this state."""
    moves_arms: ClassVar[bool] = True

    def begin(self, station: Session) -> Task:
        raise NotImplementedError

    def as_done(self, task: Any) -> Self:
        """Gives the request with what the task itself decided, such as a goal that it chose."""
        return self

    def save(self, task: Any, folder: Path) -> None:
        """Writes the task's own files into the run's folder."""


def _area(bin_name: str | None, surface: str | None) -> Into | OnSurface | None:
    return Into(bin_name) if bin_name else OnSurface(surface) if surface else None


class PickPlaceRequest(Request):
    kind: Literal["pick_place"] = "pick_place"
    to: OnTable | None = None
    onto: str | None = None
    """This names an object."""
    surface: str | None = None
    into: str | None = None
    pose: PoseSection | None = None
    near: tuple[float, float] | None = None
    upright: bool = False

    task = "pick_place"

    @property
    def goal(self) -> Goal | None:
        goal: Goal | None = _area(self.into, self.surface) or self.to
        if self.onto:
            goal = Onto(self.onto)
        if self.pose:
            goal = self.pose.pose @ find_object(self.name).object_from_own.inverse()
        return stood_up(goal) if goal and self.upright else goal

    def begin(self, station: Session) -> Task:
        return PickPlace(station, self.name, self.goal, self.near, self.upright)

    def as_done(self, task: PickPlace) -> Self:
        return self if self.goal else self.model_copy(update={"to": task.goal})


class UnknownRequest(Request):
    """A pick and place of the thing nearest to an x and y, which was never taught."""

    kind: Literal["unknown"] = "unknown"
    name: str = UNKNOWN_THING
    near: tuple[float, float]
    to: OnTable | None = None
    into: str | None = None
    surface: str | None = None

    task = "pick_place"

    @property
    def goal(self) -> OnTable | Into | OnSurface | None:
        return _area(self.into, self.surface) or self.to

    def begin(self, station: Session) -> Task:
        return PickPlaceUnknown(station, self.goal, self.near)

    def as_done(self, task: PickPlace) -> Self:
        return self if self.goal else self.model_copy(update={"to": task.goal})


class ClearRequest(Request):
    kind: Literal["clear"] = "clear"
    name: str = "table"
    into: str
    moved: list[str] = []
    """These are the names of the things that it put in the bin."""
    left: list[dict[str, Any]] = []
    """Each thing that stays has a `name`, an `xy`, a `reason` and a `message`."""

    task = "clear"

    def begin(self, station: Session) -> Task:
        return Clear(station, self.into)

    def as_done(self, task: Clear) -> Self:
        left = [
            {
                "name": name,
                "xy": xy.round(3).tolist(),
                "reason": why.reason.value,
                "message": str(why),
            }
            for xy, name, why in task.left
        ]
        return self.model_copy(update={"moved": task.moved, "left": left})


class HandoffRequest(Request):
    kind: Literal["handoff"] = "handoff"

    task = "handoff"

    def begin(self, station: Session) -> Task:
        return Handoff(station, self.name)


class GiveRequest(Request):
    kind: Literal["give"] = "give"

    task = "handoff"
    first_motion = "fetch"

    def begin(self, station: Session) -> Task:
        return Give(station, self.name)


class FollowRequest(Request):
    kind: Literal["follow"] = "follow"
    leader: str
    saved: RecordedPath | None = None
    offset: tuple[float, float, float] = (0, 0, 0)
    began: float | None = None
    duration: float = 0

    task = "follow"
    first_motion = "fetch"

    def begin(self, station: Session) -> Task:
        return Follow(station, self.name, self.leader, self.saved)

    def as_done(self, task: Follow) -> Self:
        began = task.began if np.isfinite(task.began) else None
        return self.model_copy(
            update={
                "offset": tuple(task.offset.tolist()),
                "began": began,
                "duration": task.duration,
            }
        )

    def save(self, task: Follow, folder: Path) -> None:
        if len(task.waypoints) > 1:
            RecordedPath(format_version=1, leader=self.leader, waypoints=task.waypoints).save(
                folder / "path.json"
            )


class TidyRequest(Request):
    kind: Literal["tidy"] = "tidy"
    name: str = "table"
    layout: Layout
    moves: list[dict[str, Any]] = []
    """These are the moves as they were first planned."""
    task = "tidy"
    first_motion = "fetch"

    def begin(self, station: Session) -> Task:
        return Tidy(station, self.layout)

    def as_done(self, task: Tidy) -> Self:
        moves = [
            {
                "name": move.thing.name,
                "purpose": move.purpose,
                "arm": move.transfer.candidate.arm.name,
                "transform": (move.goal @ move.thing.pose.inverse()).to_json(),
            }
            for move in task.planned
        ]
        return self.model_copy(update={"moves": moves})

    def save(self, task: Tidy, folder: Path) -> None:
        from grasp_app.record.plan_picture import draw_plan  # Matplotlib is slow to import.

        if task.start:
            draw_plan(folder / "plan.png", task.start, task.planned)


class RememberRequest(Request):
    kind: Literal["remember"] = "remember"
    name: str = "table"
    layout: Layout | None = None
    """This is the layout that it learned."""
    task = "tidy"
    moves_arms = False

    def begin(self, station: Session) -> Task:
        return Remember(station, self.name)

    def as_done(self, task: Remember) -> Self:
        return self.model_copy(update={"layout": task.layout})


class OwnRequest(Request):
    """A user's task, from a file."""

    kind: Literal["own"] = "own"
    file: str

    task = "own"

    def begin(self, station: Session) -> Task:
        return task_class(self.file)(station, self.name)


class Placement(Section):
    """A script had an object put at this pose."""

    name: str
    pose: PoseSection
    in_bin: bool


class ScriptRequest(Request):
    """Whatever a script does through `connect`. Its `name` only chooses the default scene."""

    kind: Literal["script"] = "script"
    placements: list[Placement] = []

    task = "script"

    def as_scripted(self, placements: Sequence[tuple[Placed, Goal]]) -> Self:
        made = [
            Placement(
                name=p.thing.name,
                pose=PoseSection.of(p.goal),
                in_bin=isinstance(goal, Into | OnSurface),
            )
            for p, goal in placements
        ]
        return self.model_copy(update={"placements": made})


AnyRequest = Annotated[
    PickPlaceRequest
    | UnknownRequest
    | ClearRequest
    | HandoffRequest
    | GiveRequest
    | FollowRequest
    | TidyRequest
    | RememberRequest
    | OwnRequest
    | ScriptRequest,
    Field(discriminator="kind"),
]
