"""A job is a task as the user asked for it, with its default scene and its judgement."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from grasp_app.errors import InputError
from grasp_app.files.documents import PoseSection, Section
from grasp_app.grasping import layouts
from grasp_app.grasping.layouts import Layout, read_layout
from grasp_app.grasping.placements import Goal, Into, OnTable, Onto
from grasp_app.motion.recorded_path import RecordedPath
from grasp_app.objects.catalogue import find_object
from grasp_app.settings import Settings
from sim import default_scenes
from sim.judge import Judge, Verdict
from sim.person import Role
from sim.person_judge import PersonJudge
from sim.scene import Scene
from tasks.follow import Follow
from tasks.give import Give
from tasks.handoff import Handoff
from tasks.machine import Task
from tasks.pick_place import PickPlace
from tasks.station import Station
from tasks.tidy import Remember, Tidy


class Job(Section):
    """It is plain data, so that a log can hold it."""

    name: str
    """Of the object that the robot handles."""

    task: ClassVar[str]
    judge: ClassVar[type[Judge]] = PersonJudge
    first_motion: ClassVar[str] = "reach"
    """The state before which a dry run stops."""
    moves_arms: ClassVar[bool] = True

    def default_scene(self, settings: Settings, seed: int) -> Scene:
        return default_scenes.alone(find_object(self.name), seed)

    @property
    def handled(self) -> list[str]:
        return [self.name]

    def role(self) -> tuple[Role, str] | None:
        """What a person does in it, and with which object."""
        return None

    def begin(self, station: Station) -> Task:
        raise NotImplementedError

    def as_done(self, task: Any) -> Self:
        """With what the task itself decided, which the judge needs to know."""
        return self

    def verdict(self, judge: Any) -> Verdict:
        raise NotImplementedError

    def save(self, task: Any, folder: Path) -> None:
        """Its own files."""


class PickPlaceJob(Job):
    kind: Literal["pick_place"] = "pick_place"
    to: OnTable | None = None
    onto: str | None = None
    into: str | None = None
    pose: PoseSection | None = None
    near: tuple[float, float] | None = None

    task = "pick_place"
    judge = Judge

    @property
    def goal(self) -> Goal | None:
        if self.onto:
            return Onto(self.onto)
        if self.pose:
            return self.pose.pose @ find_object(self.name).object_from_own.inverse()
        return Into(self.into) if self.into else self.to

    def default_scene(self, settings: Settings, seed: int) -> Scene:
        if self.onto:
            return default_scenes.stacking_table(
                find_object(self.name), find_object(self.onto), seed
            )
        spot = (
            settings.workcell.bins[self.into].xy
            if self.into
            else settings.tasks.pick_place.spots[0]
        )
        spot = (self.to.x, self.to.y) if self.to else self.pose.position[:2] if self.pose else spot
        return default_scenes.cluttered_table(self.name, spot, settings, seed)

    def begin(self, station: Station) -> Task:
        return PickPlace(station, self.name, self.goal, self.near)

    def as_done(self, task: PickPlace) -> Self:
        return self if self.goal else self.model_copy(update={"to": task.goal})

    def verdict(self, judge: Judge) -> Verdict:
        return judge.placement(self.name, self.goal)


class HandoffJob(Job):
    kind: Literal["handoff"] = "handoff"

    task = "handoff"

    def default_scene(self, settings: Settings, seed: int) -> Scene:
        return default_scenes.held_out(settings, seed)

    def role(self) -> tuple[Role, str]:
        return "offer", self.name

    def begin(self, station: Station) -> Task:
        return Handoff(station, self.name)

    def verdict(self, judge: PersonJudge) -> Verdict:
        return judge.handoff()


class GiveJob(Job):
    kind: Literal["give"] = "give"

    task = "handoff"
    first_motion = "fetch"

    def role(self) -> tuple[Role, str]:
        return "take", self.name

    def begin(self, station: Station) -> Task:
        return Give(station, self.name)

    def verdict(self, judge: PersonJudge) -> Verdict:
        return judge.handoff()


class FollowJob(Job):
    kind: Literal["follow"] = "follow"
    leader: str
    saved: RecordedPath | None = None
    offset: tuple[float, float, float] = (0, 0, 0)
    began: float | None = None
    duration: float = 0

    task = "follow"
    first_motion = "fetch"

    def role(self) -> tuple[Role, str] | None:
        return None if self.saved else ("lead", self.leader)

    def begin(self, station: Station) -> Task:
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

    def verdict(self, judge: PersonJudge) -> Verdict:
        path = self.saved.pose if self.saved else None
        return judge.following(self.name, np.array(self.offset), path, self.began, self.duration)

    def save(self, task: Follow, folder: Path) -> None:
        if len(task.waypoints) > 1:
            RecordedPath(format_version=1, leader=self.leader, waypoints=task.waypoints).save(
                folder / "path.json"
            )


class TidyJob(Job):
    kind: Literal["tidy"] = "tidy"
    name: str = "table"
    layout: Layout
    moves: list[dict[str, Any]] = []
    """As first planned."""
    task = "tidy"
    judge = Judge
    first_motion = "fetch"

    @property
    def handled(self) -> list[str]:
        return [home.name for home in self.layout.objects]

    def default_scene(self, settings: Settings, seed: int) -> Scene:
        return default_scenes.messy_table(self.layout, settings, seed)

    def begin(self, station: Station) -> Task:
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

    def verdict(self, judge: Judge) -> Verdict:
        return judge.tidiness(self.layout)

    def save(self, task: Tidy, folder: Path) -> None:
        from grasp_app.record.plan_picture import draw_plan  # Matplotlib is slow to import.

        if task.start:
            draw_plan(folder / "plan.png", task.start, task.planned)


class RememberJob(Job):
    kind: Literal["remember"] = "remember"
    name: str = "table"
    layout: Layout | None = None
    """What it learned."""
    task = "tidy"
    judge = Judge
    moves_arms = False

    @property
    def handled(self) -> list[str]:
        return []

    def default_scene(self, settings: Settings, seed: int) -> Scene:
        return default_scenes.messy_table(read_layout(layouts.DEFAULT, settings), settings, seed)

    def begin(self, station: Station) -> Task:
        return Remember(station, self.name)

    def as_done(self, task: Remember) -> Self:
        return self.model_copy(update={"layout": task.layout})

    def verdict(self, judge: Judge) -> Verdict:
        return Verdict(None)


class OwnJob(Job):
    """A user's task, from a file. The judge only looks for harm."""

    kind: Literal["own"] = "own"
    file: str

    task = "own"
    judge = Judge

    def default_scene(self, settings: Settings, seed: int) -> Scene:
        spot = settings.tasks.pick_place.spots[0]
        return default_scenes.cluttered_table(self.name, spot, settings, seed)

    def begin(self, station: Station) -> Task:
        # By path, because a user's own `tasks.py` could not be imported beside ours.
        defined = runpy.run_path(self.file, run_name="own_task").values()
        classes = [c for c in defined if isinstance(c, type) and c.__module__ == "own_task"]
        own: list[Callable[..., Task]] = [c for c in classes if issubclass(c, Task)]
        if len(own) != 1:
            raise InputError(f"{self.file} must define one subclass of Task, not {len(own)}.")
        return own[0](station, self.name)

    def verdict(self, judge: Judge) -> Verdict:
        return Verdict(None)


AnyJob = Annotated[
    PickPlaceJob | HandoffJob | GiveJob | FollowJob | TidyJob | RememberJob | OwnJob,
    Field(discriminator="kind"),
]
