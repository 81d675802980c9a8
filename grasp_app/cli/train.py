"""Defines the command `run_robot.py train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from grasp_app.cli.common import CORES, Jobs, given_options, require, stdout, with_progress
from grasp_app.errors import InputError

_HEAD_STEPS = 5000  # Training steps for each object, unless --steps is given.
_PAPER_BATCH = 128
_ONLY_FOR = {
    "ours": {"start_from"},
    "paper": {"stages", "epochs", "rate", "height", "pretrained"},
}


def train(
    context: typer.Context,
    datasets: Annotated[list[Path], typer.Argument(help="In BOP's, DOPE's or NDDS's layout.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the weights, checkpoints and curves.")
    ],
    objects: Annotated[
        list[str] | None,
        typer.Option("--object", help="Repeatable. Default: each known one in the data."),
    ] = None,
    network: Literal["ours", "paper"] = "ours",
    steps: Annotated[
        int | None,
        typer.Option(min=1, help=f"For each object. Default: {_HEAD_STEPS}, or --epochs."),
    ] = None,
    start_from: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Ours: heads to go on from.")
    ] = None,
    stages: Annotated[int, typer.Option(min=1, max=6, help="Paper.")] = 6,
    epochs: Annotated[int, typer.Option(min=1, help="Paper.")] = 60,
    batch: Annotated[
        int | None, typer.Option(min=1, help="Over all processes. Default: 32, or the paper's 128.")
    ] = None,
    rate: Annotated[float, typer.Option(min=0, help="Paper: Adam's learning rate.")] = 1e-4,
    height: Annotated[int, typer.Option(min=32, max=2000, help="Paper: of its pictures.")] = 400,
    pretrained: Annotated[bool, typer.Option(help="Paper: start from ImageNet's VGG-19.")] = True,
    jobs: Jobs = CORES,
) -> None:
    """Train a network for each object. Run it again to resume."""
    given = given_options(context)
    if foreign := given.keys() & _ONLY_FOR["ours" if network == "paper" else "paper"]:
        raise InputError(f"{given[min(foreign)]} does not apply to --network {network}.")
    require("train", "torch", "onnxscript")
    from grasp_app.datasets.dope_json import class_name
    from grasp_app.objects.catalogue import find_object, known_objects
    from grasp_app.perception.detector import head_files
    from grasp_app.teaching import train as workflow
    from grasp_app.training.datasets import Dataset
    from grasp_app.training.paper_trainer import Plan
    from grasp_app.training.trainer import BATCH

    data = Dataset(datasets)
    present = [name for name in known_objects() if name in data.counts]
    names = [class_name(name) for name in objects] if objects else present or ["known object"]
    data.check(names)
    workflow.refuse_foreign_files(names, out)
    if network == "paper":
        for name in names:
            if Path(name).name != name:
                raise InputError(f"The class '{name}' cannot be a file's name. Rename it.")
            plan = Plan(stages, batch or _PAPER_BATCH, rate, height, pretrained)
            workflow.train_paper_network(name, data, out, plan, epochs, steps)
    else:
        known = [find_object(name) for name in names]
        names = [each.name for each in known]
        start = head_files(start_from) if start_from else {}
        folders = workflow.feature_folders(data, names, out)
        work = workflow.cache_features(folders, names, jobs)
        list(with_progress(work, "Running the backbone", len(folders)))
        workflow.train_heads(
            known, list(folders), out, steps or _HEAD_STEPS, start, jobs, batch or BATCH
        )
    stdout.print(f"Trained {', '.join(names)}. See the curves in {out}, and use --weights {out}")
