"""`run_robot.py train-segmenter`"""

from pathlib import Path
from typing import Annotated

import typer

from grasp_app.cli.common import CORES, Jobs, require, stdout, with_progress
from grasp_app.errors import InputError

Folders = list[Path] | None


def train_segmenter(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Give it again to resume.")],
    tables: Annotated[int, typer.Option(min=1, help="Each is 3 MB, on disk and in memory.")] = 620,
    steps: Annotated[int, typer.Option(min=20)] = 2400,
    materials: Annotated[
        Folders, typer.Option(metavar="DIR", exists=True, help="Pictures of table tops.")
    ] = None,
    backgrounds: Annotated[
        Folders, typer.Option(metavar="DIR", exists=True, help="Photographs and HDR skies.")
    ] = None,
    jobs: Jobs = CORES,
) -> None:
    """Train the network that tells things from the bare table. One is shipped."""
    require("train", "torch", "onnxscript")
    from grasp_app.teaching import train_segmenter as workflow

    if out.is_dir() and any(out.iterdir()) and not (out / "features").is_dir():
        raise InputError(f"{out} holds something else. Choose another folder.")
    recipe = workflow.Recipe(out, tables, tuple(materials or ()), tuple(backgrounds or ()))
    missing = sum(not file.is_file() for file in recipe.files)
    list(with_progress(workflow.draw_tables(recipe, jobs), "Drawing tables", missing))
    losses = list(with_progress(workflow.train_segmenter(recipe, steps), "Training", steps))
    last = losses[-steps // 20 :]
    stdout.print(f"Wrote {out / 'segmenter.onnx'}. Its loss is {sum(last) / len(last):.3f}.")
