"""An object's poses over time, saved to be followed again."""

from bisect import bisect_left
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from grasp_app.files.documents import (
    PoseSection,
    Section,
    read_json,
    refuse_newer,
    validate,
    write_json,
)
from grasp_app.geometry import Array, Pose

FORMAT_VERSION = 1
_MAX_BYTES = 50_000_000  # An hour at 30 poses a second takes half of that.
_SMOOTHING = 0.08  # Seconds on each side over which a velocity is taken.


class Waypoint(PoseSection):
    time: float


class RecordedPath(Section):
    format_version: Literal[1]
    leader: str
    waypoints: Annotated[list[Waypoint], Field(min_length=2)]
    """These are the leader's poses, in the base frame."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if (np.diff([point.time for point in self.waypoints]) <= 0).any():
            raise ValueError("the waypoints' times must increase")
        return self

    @property
    def duration(self) -> float:
        return self.waypoints[-1].time - self.waypoints[0].time

    def pose(self, elapsed: float) -> Pose:
        time = self.waypoints[0].time + min(max(elapsed, 0), self.duration)
        index = max(
            bisect_left(
                self.waypoints, time, hi=len(self.waypoints) - 1, key=lambda point: point.time
            ),
            1,
        )
        before, after = self.waypoints[index - 1 : index + 1]
        return before.pose.nudged(
            before.pose.step_to(after.pose) * (time - before.time) / (after.time - before.time)
        )

    def velocity(self, elapsed: float) -> Array:
        return self.pose(elapsed - _SMOOTHING).step_to(self.pose(elapsed + _SMOOTHING)) / (
            2 * _SMOOTHING
        )

    def save(self, file: Path) -> None:
        write_json(file, self.model_dump(mode="json"))


def read_path(file: Path) -> RecordedPath:
    data = read_json(file, _MAX_BYTES)
    refuse_newer(
        data.get("format_version") if isinstance(data, dict) else None, FORMAT_VERSION, file
    )
    return validate(RecordedPath, data, file)
