"""Defines the command `run_robot.py baseline` and its subcommands."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from grasp_app.cli.common import (
    CORES,
    Jobs,
    Json,
    Seed,
    Weights,
    print_json,
    require,
    stdout,
    with_progress,
)
from grasp_app.errors import InputError
from grasp_app.files.folders import refuse_unrelated

app = typer.Typer(
    rich_markup_mode=None, no_args_is_help=True, help="The tabletop paper's own networks."
)
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="CLASS/NAME_A1_H1.png, and so on.")]
Networks = Annotated[Path, typer.Option(metavar="FILE", help="What `baseline train` wrote.")]


@app.command()
def render(
    out: Annotated[Path, typer.Option(metavar="DIR")],
    instances: Annotated[int, typer.Option(min=1, max=999, help="How many of each class.")] = 10,
    seed: Seed = 0,
    jobs: Jobs = CORES,
) -> None:
    """Render the paper's protocol: three classes, eight directions, two camera heights."""
    from grasp_app.experiments import baseline as workflow

    list(with_progress(workflow.render(out, instances, seed, jobs), "Rendering", 3 * instances))
    stdout.print(f"{3 * 16 * instances} pictures are in {out}")


@app.command()
def train(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="FILE")],
    epochs: Annotated[int, typer.Option(min=1)] = 5,
    shifts: Annotated[int, typer.Option(min=1, help="Shifted copies of each masked picture.")] = 20,
) -> None:
    """Train the paper's networks on the pictures from height H1."""
    require("train", "torch")
    from grasp_app.training.tabletop import Baseline, read_folder

    refuse_unrelated(out, "what `baseline train` wrote", Baseline.load)
    taught = [each for each in read_folder(folder) if each.height == 1]
    kinds = sorted({each.kind for each in taught})
    if len(kinds) < 2 or any(sum(each.kind == kind for each in taught) < 2 for kind in kinds):
        raise InputError(f"{folder} needs two or more classes, each with several H1 pictures.")
    baseline = Baseline(kinds)
    list(with_progress(baseline.learn(taught, epochs, shifts), "Epochs", epochs * (3 + len(kinds))))
    baseline.save(out)
    stdout.print(f"Wrote {out}")


@app.command()
def run(images: list[Path], networks: Networks, json: Json = False) -> None:
    """Give each picture's class and direction."""
    require("train", "torch")
    from grasp_app.training.tabletop import Baseline

    baseline = Baseline.load(networks)
    for image in images:
        kind = baseline.kind_of(image)
        direction = f"A{baseline.direction_of(image, kind) + 1}"
        if json:
            print_json({"image": str(image), "class": kind, "direction": direction})
        else:
            stdout.print(f"{image}: {kind} {direction}")


@app.command()
def compare(
    folder: Folder,
    networks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: ours alone.")
    ] = None,
    weights: Weights = None,
    jobs: Jobs = CORES,
    json: Json = False,
) -> None:
    """Score the paper's networks on the H2 pictures, and ours too given a camera_info.yaml."""
    require("train", "torch")
    from grasp_app.app.workers import in_parallel
    from grasp_app.cameras.camera_files import read_camera
    from grasp_app.experiments import baseline as workflow
    from grasp_app.training.tabletop import Baseline, read_folder

    if not (tested := [each for each in read_folder(folder) if each.height == 2]):
        raise InputError(f"{folder} has no H2 picture to test on.")
    results = {}
    if networks:
        baseline = Baseline.load(networks)
        results["baseline"] = workflow.scores(
            [workflow.by_baseline(baseline, each) for each in tested]
        )
    if not networks or (folder / workflow.CAMERA).is_file():
        ours = partial(workflow.by_ours, read_camera(folder / workflow.CAMERA), weights)
        results["ours"] = workflow.scores(
            list(with_progress(in_parallel(ours, tested, jobs), "Ours", len(tested)))
        )
    if json:
        print_json(results)
        return
    table = Table(
        "",
        "class",
        "pictures",
        "% recognised",
        "% direction",
        "% sure",
        "error°",
        "place mm",
        "size mm",
        box=None,
    )
    for method, groups in results.items():
        for name, figures in groups.items():
            table.add_row(method, Text(name), *map(str, figures.values()))
    stdout.print(table)
