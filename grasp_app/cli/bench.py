"""`run_robot.py bench`"""

from typing import Annotated

import typer

from grasp_app.cli.common import Json, Weights, print_json, require, stdout


def bench(
    stages: Annotated[int, typer.Option(min=1, max=6, help="Of the paper's network.")] = 6,
    scaling: Annotated[
        bool,
        typer.Option(
            "--scaling",
            help="Instead, time perception with more objects, and with larger pictures.",
        ),
    ] = False,
    weights: Weights = None,
    json: Json = False,
) -> None:
    """Time perception and planning beside the paper's network, on this machine."""
    if scaling:
        from grasp_app.experiments.bench_scaling import measure_scaling

        rows = measure_scaling(weights)
        if json:
            print_json({"scaling": rows})
        else:
            lines = [list(rows[0]), *(row.values() for row in rows)]
            stdout.print("\n".join("".join(f"{cell!s:>11}" for cell in line) for line in lines))
        return
    require("train", "torch")
    from grasp_app.experiments.bench import measure

    figures = measure(weights, stages, one_arm="panda")
    if json:
        print_json(figures)
    else:
        stdout.print("\n".join(f"{name:24} {value}" for name, value in figures.items()))
