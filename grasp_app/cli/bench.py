"""`run_robot.py bench`"""

from typing import Annotated

import typer

from grasp_app.cli.common import Json, Weights, print_json, require, stdout


def bench(
    stages: Annotated[int, typer.Option(min=1, max=6, help="Of the paper's network.")] = 6,
    weights: Weights = None,
    json: Json = False,
) -> None:
    """Time perception and planning beside the paper's network, on this machine."""
    require("train", "torch")
    from grasp_app.experiments.bench import measure

    figures = measure(weights, stages)
    if json:
        print_json(figures)
    else:
        stdout.print("\n".join(f"{name:24} {value}" for name, value in figures.items()))
