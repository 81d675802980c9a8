"""What the commands share.

They import the heavy parts late, so that --help and typos answer at once.
"""

import json
import os
import sys
from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from rich.console import Console
from rich.progress import track

from grasp_app.errors import InputError

if TYPE_CHECKING:
    from grasp_app.app.setups import Setup
    from grasp_app.app.workers import Spread

T = TypeVar("T")

Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="YAML to lay over the default settings.")
]
Backend = Annotated[str, typer.Option(help="mujoco, gazebo, baxter or franka.")]
Depth = Annotated[bool, typer.Option("--depth", help="The fixed camera gives depth too.")]
Robot = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE",
        help="baxter, panda or a robot's file. Default: the backend's own, or baxter.",
    ),
]
RigNumber = Annotated[
    int, typer.Option("--rig", min=0, help="Picks the simulated robot's fixed errors.")
]
SceneFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="What the simulated table holds.")
]
Seed = Annotated[int, typer.Option(min=0, help="Varies the simulated scene.")]
Weights = Annotated[
    Path | None, typer.Option(metavar="PATH", help="A head's .onnx file, or a folder of them.")
]
CalibrationFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Default: the rig's own.")
]
Jobs = Annotated[int, typer.Option(min=1, help="Worker processes.")]

Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to do the work.")
]
Backgrounds = Annotated[
    list[Path] | None, typer.Option(metavar="DIR", help="Photographs and .hdr skies.")
]
Clutter = Annotated[
    list[Path] | None, typer.Option(metavar="PATH", help="OBJ, STL or PLY meshes, in metres.")
]
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

# Markup is off because names and paths from users must stay text.
stdout = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
stderr = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(data: object) -> None:
    print(json.dumps(data), flush=True)


def with_progress(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """A bar on a terminal; elsewhere, a line at each tenth."""
    if stderr.is_terminal:
        yield from track(items, what, total, console=stderr, transient=True)
        return
    for done, item in enumerate(items, 1):
        yield item
        if total and done * 10 // total > (done - 1) * 10 // total:
            stderr.print(f"{what}: {done} of {total}")


def ask(question: str) -> str:
    """Empty if nobody is there to answer."""
    stderr.print(question, style="bold", end=" ")
    return sys.stdin.readline()


def load_setup(
    config: Path | None, backend: str, rig: int = 0, robot: str | None = None, depth: bool = False
) -> "Setup":
    from grasp_app.app import backends

    return backends.load_setup(config, backend, rig, robot, ask, depth)


def spread_over(jobs: int, cluster: str | None) -> "Spread":
    from grasp_app.app import workers

    if cluster:
        require("cluster", "distributed")
        return partial(workers.on_cluster, address=cluster)
    return partial(workers.in_parallel, jobs=jobs)


def given_options(context: typer.Context) -> dict[str, str]:
    """Gives the options that the user typed, by parameter name.

    Those before a subcommand would be ignored, and are refused."""
    given = {
        p.name: p.opts[0]
        for p in context.command.params
        if p.name and context.params[p.name] not in (p.default, ())
    }
    if given and context.invoked_subcommand:
        raise InputError(
            f"Put {', '.join(given.values())} after `{context.invoked_subcommand}`, if it "
            "takes them."
        )
    return given


def require(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if not find_spec(name)]:
        raise InputError(
            f"This command needs {', '.join(missing)}. Install the '{extra}' extra: in a checkout, "
            f"`pip install '.[{extra}]'`."
        )


def finish(passed: bool) -> None:
    raise typer.Exit(0 if passed else 1)
