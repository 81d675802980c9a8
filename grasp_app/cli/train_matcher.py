"""`run_robot.py train-matcher`"""

from pathlib import Path
from typing import Annotated

import typer

from grasp_app.cli.common import CORES, Backgrounds, Clutter, Jobs, require, stdout, with_progress
from grasp_app.errors import InputError


def train_matcher(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Give it again to resume.")],
    groups: Annotated[int, typer.Option(min=1, help="Of invented objects. Each is 6 MB.")] = 177,
    steps: Annotated[int, typer.Option(min=1)] = 1750,
    backgrounds: Backgrounds = None,
    clutter: Clutter = None,
    jobs: Jobs = CORES,
) -> None:
    """Train the one network that finds all added objects. One is shipped."""
    require("train", "torch", "onnxscript")
    from grasp_app.teaching import train_matcher as workflow
    from grasp_app.teaching.generate import mesh_files

    if out.is_dir() and any(out.iterdir()) and not (out / "groups").is_dir():
        raise InputError(f"{out} holds something else. Choose another folder.")
    recipe = workflow.Recipe(
        out, groups, tuple(backgrounds or ()), tuple(mesh_files(clutter or ()))
    )
    missing = sum(not file.is_file() for file in recipe.files)
    list(with_progress(workflow.draw_groups(recipe, jobs), "Drawing objects", missing))
    list(with_progress(workflow.train_matcher(recipe, steps), "Training", steps))
    stdout.print(f"Wrote {out / 'matcher.onnx'}.")
