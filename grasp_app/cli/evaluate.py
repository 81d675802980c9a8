"""Defines the command `run_robot.py evaluate`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich.table import Table

from grasp_app.cli.common import Json, Weights, print_json, stdout, with_progress


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="In BOP's layout: a data set, split or scene.")],
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="ID=OBJECT", help="What an id stands for; repeatable."),
    ] = None,
    all_pictures: Annotated[
        bool, typer.Option("--all-pictures", help="Not only those of test_targets_bop19.json.")
    ] = False,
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
    from grasp_app.evaluation.bop_recall import AverageRecall
    from grasp_app.evaluation.scores import Evaluation
    from grasp_app.experiments.evaluate import open_benchmark
    from grasp_app.files.documents import write_json
    from grasp_app.objects.catalogue import ycb_objects
    from grasp_app.perception.detector import Detector
    from grasp_app.perception.scoring import MIN_SCORE
    from grasp_app.perception.stages import unrefined
    from grasp_app.record.run_folder import new_run_folder

    benchmark = open_benchmark(dataset, ids or (), all_pictures)
    examples = benchmark.examples[::every]
    # Others may be in its pictures without labels, and finding one would be no mistake.
    labelled = {label.known.name for example in examples for label in example.labels.values()}
    detector = Detector(
        sorted({*ycb_objects(), *labelled}), weights, min_score=0 if stop_after else MIN_SCORE
    )
    evaluation, recall = Evaluation(min_visible), AverageRecall(benchmark.models, min_visible)
    outputs = ["evaluation.json", benchmark.results_name, "accuracy.png", "worst_cases.png"]
    folder = new_run_folder("evaluate", out, outputs) if out else None
    for example in with_progress(examples, "Evaluating"):
        whole = example.frame(with_depth=True)
        frame, began = whole if depth else replace(whole, depth=None), time.perf_counter()
        if stop_after == "cuboid" or stop_after == "proposal":
            estimates = unrefined(detector, frame, stop_after)
        else:
            estimates = detector.examine(frame).estimates
        evaluation.add(example, estimates, time.perf_counter() - began)
        recall.add(example, whole, estimates)
    summary: dict[str, Any] = evaluation.to_json() | recall.to_json()
    if folder:
        from grasp_app.evaluation.score_files import write_bop_results, write_pictures

        write_json(folder / "evaluation.json", summary)
        write_bop_results(evaluation, benchmark.objects, folder / benchmark.results_name)
        write_pictures(evaluation, folder)
    if json:
        print_json(summary)
        return
    table = Table("object", "instances", "ADD AUC", "ADD-S AUC", "% within 2 cm", box=None)
    for name, scores in (summary["objects"] | {"all": summary["mean"]}).items():
        table.add_row(name, *map(str, scores.values()))
    stdout.print(table)
    stdout.print(f"{summary['false_positives']} false positives in {len(examples)} pictures")
    kinds = ", ".join(summary["bop_recalls"]).upper()
    stdout.print(f"BOP's average recall: {summary['bop_ar']} ({kinds})")
