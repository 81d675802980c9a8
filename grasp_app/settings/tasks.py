"""The settings of the built-in tasks."""

from typing import Annotated

from pydantic import Field

from grasp_app.files.documents import Positive, Section
from grasp_app.settings.values import Metres, Place
from grasp_app.settings.workcell import Workspace


class PickPlaceSettings(Section):
    object: str
    spots: Annotated[list[tuple[Metres, Metres]], Field(min_length=1)]


class HandoffSettings(Section):
    object: str
    zone: Workspace
    tool_speed: Annotated[float, Field(gt=0, le=0.25)]
    max_force: Positive
    pull_force: Positive
    patience: Positive


class FollowSettings(Section):
    object: str
    leader: str
    offset: Place
    duration: Annotated[float, Field(gt=0, le=3600)]
    tool_speed: Positive


class TaskSettings(Section):
    attempts: Annotated[int, Field(ge=1)]
    pick_place: PickPlaceSettings
    handoff: HandoffSettings
    follow: FollowSettings
