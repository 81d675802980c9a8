"""Defines the command `run_robot.py generate`."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from grasp_app.cli.common import (
    CORES,
    Backgrounds,
    Cluster,
    Clutter,
    Jobs,
    require,
    spread_over,
    stdout,
    with_progress,
)


def generate(
    out: Annotated[Path, typer.Option(metavar="DIR")],
    images: Annotated[int, typer.Option(min=1, help="Rounded up to whole scenes of 50.")] = 6000,
    photoreal: Annotated[
        float, typer.Option(min=0, max=1, help="The share that is path traced.")
    ] = 0.125,
    objects: Annotated[
        list[str] | None, typer.Option("--object", help="Mostly of this; repeatable. Default: all.")
    ] = None,
    layout: Annotated[Literal["bop", "dope"], typer.Option("--format")] = "bop",
    held_out: Annotated[
        bool, typer.Option("--held-out", help="For `evaluate`: a renderer that is not trained on.")
    ] = False,
    close_ups: Annotated[
        bool, typer.Option("--close-ups", help="Small, quick pictures of one object each.")
    ] = False,
    backgrounds: Backgrounds = None,
    clutter: Clutter = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    jobs: Jobs = CORES,
    cluster: Cluster = None,
) -> None:
    """Make labelled synthetic pictures. Run it again to resume."""
    if photoreal and not (held_out or close_ups or cluster):
        require("train", "mitsuba")
    from grasp_app.objects.catalogue import find_object
    from grasp_app.teaching import generate as workflow

    recipe = workflow.Recipe(
        seed=seed,
        photoreal=photoreal,
        held_out=held_out,
        close_ups=close_ups,
        backgrounds=tuple(backgrounds or ()),
        clutter=tuple(clutter or ()),
        objects=tuple(find_object(name).name for name in objects or ()),
        layout=layout,
    )
    scenes = math.ceil(images / workflow.PICTURES_PER_SCENE)
    work = workflow.generate(out, scenes, recipe, spread_over(jobs, cluster))
    list(with_progress(work, "Rendering", scenes))
    count = scenes * workflow.PICTURES_PER_SCENE
    stdout.print(f"{count} pictures are in {out}. See their labels in {out / workflow.PREVIEW}")
