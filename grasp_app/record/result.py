"""`result.json`: how a run ended."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any

from grasp_app.errors import TaskError

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Result:
    """How a run ended. docs/tasks.md explains each field."""

    task: str
    robot: str
    backend: str
    seed: int
    rig: int
    success: bool = True
    """In simulation this is the judge's verdict, and on a real robot the same as `believed`."""
    believed: bool = True
    """This is the robot's own verdict, from its sensors."""
    reason: str | None = None
    message: str
    states: list[dict[str, Any]]
    attempts: int
    dry_run: bool = False
    job: dict[str, Any] = field(default_factory=dict)
    truth: list[dict[str, Any]] = field(default_factory=list)
    metrics: dict[str, float | None] = field(default_factory=dict)
    harm: list[dict[str, Any]] | None = None
    """In simulation, this lists what went wrong physically, each by `kind`, `what` and `time`."""
    operator: dict[str, Any] | None = None
    """On a real robot, this is what the person beside it said: `success` and a `note`."""

    def failed(self, failure: TaskError) -> "Result":
        return replace(self, success=False, reason=failure.reason.value, message=str(failure))

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}


def timeline(
    transitions: Sequence[tuple[float, dict[str, Any]]], end: float
) -> list[dict[str, Any]]:
    spans = pairwise([*transitions, (end, {})])
    return [
        {"name": data["state"], "start": round(start, 3), "end": round(stop, 3)}
        for (start, data), (stop, _) in spans
    ]


def as_judged(result: dict[str, Any]) -> dict[str, Any]:
    """Lets the operator's verdict stand: they see what sensors cannot, such as a knock."""
    operator = result.get("operator") or {}
    if operator.get("success") in (None, result["success"]):
        return result
    reason = None if operator["success"] else "operator"
    return result | {"success": operator["success"], "reason": reason, "message": operator["note"]}


def verdict_of(result: dict[str, Any]) -> str:
    return "Success" if result["success"] else f"Failed: {result['reason']}"
