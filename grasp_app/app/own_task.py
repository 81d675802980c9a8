"""A user's own task, from their file."""

import runpy
from collections.abc import Callable
from inspect import signature
from pathlib import Path

from grasp_app.errors import InputError
from tasks.machine import Task
from tasks.session import Session


def task_class(file: Path | str) -> Callable[..., Task]:
    """Runs the file, and gives the one subclass of Task that it defines."""
    if not Path(file).is_file():
        raise InputError(f"{file} does not exist.")
    # By path, because a user's own `tasks.py` could not be imported beside ours.
    defined = runpy.run_path(str(file), run_name="own_task").values()
    classes = [c for c in defined if isinstance(c, type) and c.__module__ == "own_task"]
    own = [c for c in classes if issubclass(c, Task)]
    if len(own) != 1:
        raise InputError(f"{file} must define one subclass of Task, not {len(own)}.")
    return own[0]


def takes_goal(file: Path) -> bool:
    return "goal" in signature(task_class(file)).parameters


def begin(file: Path, station: Session, name: str, **offered: object) -> Task:
    """Makes the file's task, with those of the `offered` arguments that it takes."""
    own = task_class(file)
    return own(
        station, name, **{k: v for k, v in offered.items() if k in signature(own).parameters}
    )
