"""`run_robot.py train-outliner`"""

from pathlib import Path
from typing import Annotated

import typer

from grasp_app.cli.common import CORES, Jobs, require, stdout, with_progress
from grasp_app.errors import InputError


def train_outliner(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Give it again to resume.")],
    scenes: Annotated[
        int, typer.Option(min=1, help="Each is 1.5 MB, on disk and in memory.")
    ] = 2400,
    steps: Annotated[int, typer.Option(min=20)] = 4000,
    backgrounds: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", exists=True, help="Photographs without people, and HDR skies."),
    ] = None,
    jobs: Jobs = CORES,
) -> None:
    """Train the network that marks people and the outlines of things. One is shipped."""
    require("train", "torch", "onnxscript")
    from grasp_app.teaching import train_outliner as workflow

    if out.is_dir() and any(out.iterdir()) and not (out / "scenes").is_dir():
        raise InputError(f"{out} holds something else. Choose another folder.")
    recipe = workflow.Recipe(out, scenes, tuple(backgrounds or ()))
    missing = sum(not file.is_file() for file in recipe.files)
    list(with_progress(workflow.draw_scenes(recipe, jobs), "Drawing scenes", missing))
    losses = list(with_progress(workflow.train_outliner(recipe, steps), "Training", steps))
    last = losses[-steps // 20 :]
    stdout.print(f"Wrote {out / 'outliner.onnx'}. Its loss is {sum(last) / len(last):.3f}.")
