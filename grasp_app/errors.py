"""The errors that this package raises on purpose."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path

_MIN_LIKENESS = 0.75  # difflib's ratio between two names when one letter in four is mistyped.


class GraspAppError(Exception):
    """The base class of every error that this package raises on purpose."""


class InputError(GraspAppError):
    """The input or the set-up is wrong. The message names the cause and the fix."""


class Reason(StrEnum):
    """Why a task failed. Scripts may rely on these words, which do not change."""

    NOT_DETECTED = "not_detected"
    UNREACHABLE = "unreachable"
    NO_GRASP = "no_grasp"
    NO_PLAN = "no_plan"
    GOAL_BLOCKED = "goal_blocked"
    GRASP_MISSED = "grasp_missed"
    DROPPED = "dropped"
    MISPLACED = "misplaced"
    COLLISION = "collision"
    TARGET_LOST = "target_lost"
    BAD_CALIBRATION = "bad_calibration"
    UNSAFE_MOTION = "unsafe_motion"
    TOO_DARK = "too_dark"
    TIMEOUT = "timeout"
    STOPPED = "stopped"


REFUSALS = (Reason.NO_PLAN, Reason.UNSAFE_MOTION)
"""The reasons for which a motion is refused before it begins."""
IMPOSSIBLE = (*REFUSALS, Reason.UNREACHABLE, Reason.NO_GRASP, Reason.GOAL_BLOCKED)
"""The reasons after which another way may still work, unlike a fault, a stop or a timeout."""


class TaskError(GraspAppError):
    """The robot ran, and cannot go on."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    def __reduce__(self) -> tuple[object, ...]:
        """Lets a worker process send it back whole."""
        return type(self), (self.reason, str(self))


@contextmanager
def unless_impossible() -> Iterator[None]:
    """Leaves the block quietly on a TaskError whose reason is among `IMPOSSIBLE`."""
    try:
        yield
    except TaskError as error:
        if error.reason not in IMPOSSIBLE:
            raise


def is_interrupt(error: BaseException | None) -> bool:
    """Tells whether an error is Ctrl-C, which compiled code wraps in a SystemError."""
    if isinstance(error, SystemError):
        return is_interrupt(error.__cause__)
    return isinstance(error, KeyboardInterrupt)


def refuse_hidden_packages() -> None:
    """Raises InputError if a user's module is found in place of one of our top-level packages."""
    for name in ("tasks", "calibration", "sim"):
        spec, ours = find_spec(name), Path(__file__).resolve().parents[1] / name
        if spec and spec.origin and Path(spec.origin).resolve().parent != ours:
            raise InputError(
                f"{spec.origin} hides grasp-app's own `{name}` package, since Python finds it "
                "first. Rename it, or run from another folder."
            )


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> str:
    """Words a message that lists the valid names, and suggests the one that was likely meant."""
    names, typed = sorted(valid), name.strip().lower()

    def likeness(other: str) -> float:
        return difflib.SequenceMatcher(None, typed, other.lower()).ratio()

    def is_typo(other: str) -> bool:
        """Tells whether a letter or two are wrong or swapped, or words are added or left out."""
        mine, theirs = (set(re.split(r"[\s_-]+", each)) for each in (typed, other.lower()))
        swapped = sorted(typed) == sorted(other.lower())
        return likeness(other) >= _MIN_LIKENESS or swapped or mine < theirs or theirs < mine

    nearest = max(filter(is_typo, names), key=likeness, default=None)
    hint = f" Did you mean '{nearest}'?" if nearest else ""
    return f"Unknown {kind} '{name}'.{hint} Valid: {', '.join(names) or 'none'}."
