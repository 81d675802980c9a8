"""`run_robot.py evaluate`"""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.table import Table

from grasp_app.cli.common import Json, Weights, print_json, stdout, with_progress


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="In BOP's layout, with YCB-Video's object ids.")],
    min_visible: Annotated[
        float, typer.Option(min=0, max=1, help="Leave out instances less visible than this.")
    ] = 0,
    depth: Annotated[
        bool, typer.Option("--depth", help="Use the data set's depth maps too.")
    ] = False,
    every: Annotated[int, typer.Option(min=1, help="Take only every n-th picture.")] = 1,
    stop_after: Annotated[
        Literal["cuboid", "proposal", "refinement"] | None,
        typer.Option(help="Leave out the later stages, and the score."),
    ] = None,
    weights: Weights = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the plot, worst cases and BOP's CSV here."),
    ] = None,
    json: Json = False,
) -> None:
    """Measure pose accuracy against true poses."""
    from grasp_app.objects import ycb_objects
    from grasp_app.perception.bop import find_scenes, read_scene
    from grasp_app.perception.detector import Detector
    from grasp_app.perception.evaluation import Evaluation
    from grasp_app.perception.scoring import MIN_SCORE
    from grasp_app.perception.stages import unrefined
    from grasp_app.record.run_folder import new_run_folder

    examples = [example for scene in find_scenes(dataset) for example in read_scene(scene)][::every]
    # Others may be in its pictures without labels, and finding one would be no mistake.
    labelled = {label.known.name for example in examples for label in example.labels.values()}
    detector = Detector(
        sorted({*ycb_objects(), *labelled}), weights, min_score=0 if stop_after else MIN_SCORE
    )
    evaluation = Evaluation(min_visible)
    outputs = ["evaluation.json", "bop_results.csv", "accuracy.png", "worst_cases.png"]
    folder = new_run_folder("evaluate", out, outputs) if out else None
    for example in with_progress(examples, "Evaluating"):
        frame, began = example.frame(depth), time.perf_counter()
        if stop_after == "cuboid" or stop_after == "proposal":
            estimates = unrefined(detector, frame, stop_after)
        else:
            estimates = detector.examine(frame).estimates
        evaluation.add(example, estimates, time.perf_counter() - began)
    if folder:
        from grasp_app.perception.evaluation_files import write_evaluation

        write_evaluation(evaluation, folder)
    summary: dict[str, Any] = evaluation.to_json()
    if json:
        print_json(summary)
        return
    table = Table("object", "instances", "ADD AUC", "ADD-S AUC", "% within 2 cm", box=None)
    for name, scores in (summary["objects"] | {"all": summary["mean"]}).items():
        table.add_row(name, *map(str, scores.values()))
    stdout.print(table)
    stdout.print(f"{summary['false_positives']} false positives in {len(examples)} pictures")
