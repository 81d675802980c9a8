"""`run_robot.py trials`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from grasp_app.cli.common import (
    CORES,
    Backend,
    CalibrationFile,
    Cluster,
    Config,
    Depth,
    Jobs,
    Json,
    RigNumber,
    Robot,
    Weights,
    given_options,
    load_setup,
    print_json,
    spread_over,
    stdout,
    with_progress,
)
from grasp_app.errors import InputError

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def trials(
    context: typer.Context,
    protocol: Annotated[
        str | None,
        typer.Option(
            help="dope, pick_place, stack, handoff, withdrawal, follow, tidy, clear, crowded, "
            "upright, shelves, across, kits, hazards, faults, or your own FILE.yaml."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Give it again to resume.")
    ] = None,
    task: Annotated[
        Path | None, typer.Option(metavar="FILE.py", help="Your own task, to run in each trial.")
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=1, max=1000, help="Repeats of the protocol, each on the next rig.")
    ] = 1,
    every: Annotated[int, typer.Option(min=1, help="Run only every n-th trial.")] = 1,
    groups: Annotated[
        list[str] | None,
        typer.Option("--object", help="Run only this object's or group's trials; repeatable."),
    ] = None,
    jobs: Jobs = CORES,
    cluster: Cluster = None,
    robot: Robot = None,
    backend: Backend = "mujoco",
    depth: Depth = False,
    rig: RigNumber = 0,
    calibration: CalibrationFile = None,
    weights: Weights = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Run an experiment of many trials, and give its success rates."""
    given_options(context)
    if context.invoked_subcommand:
        return
    if not (protocol and out):
        raise InputError("Give --protocol and --out, or `compare A B`. See `trials --help`.")
    if task and task.suffix != ".py":
        raise InputError("--task is your own FILE.py here. The protocol names any built-in task.")

    from grasp_app.experiments.experiment import Experiment
    from grasp_app.experiments.trials import Campaign
    from grasp_app.robot.calibration import read_calibration

    experiment = Experiment(protocol, task)
    spread = spread_over(jobs, cluster)
    setup = load_setup(config, backend, rig, robot, depth)
    if setup.needs_an_operator:
        if protocol in ("hazards", "faults"):
            raise InputError(f"--protocol {protocol} is for a simulator, where harm costs nothing.")
        if cluster:
            raise InputError("A real robot runs one trial at a time, without --cluster.")
        spread = map
    setups = [setup.on_rig(rig + repeat) for repeat in range(seeds)]
    campaign = Campaign(
        experiment,
        setups,
        every,
        [name.lower() for name in groups or ()],
        read_calibration(calibration) if calibration else None,
        weights,
        out,
    )
    count, names = len(campaign.remaining), campaign.run(spread)
    # A progress bar would hide the questions to an operator.
    list(names if setup.needs_an_operator else with_progress(names, "Trials", count))
    summary = campaign.summarise()
    if json:
        print_json(summary)
    else:
        _print_summary(summary, [name for name in experiment.apart if name in summary])
        stdout.print(f"summary of all that the folder holds: {out / 'summary.html'}")


def _print_summary(summary: dict[str, Any], apart: list[str]) -> None:
    line = "{:20} {successes:3} of {trials}, {first_attempt_successes} at the first attempt"
    for name, rate in summary["by_object"].items():
        stdout.print(line.format(name, **rate))
    parts = {"all": summary} if summary["trials"] else {}
    for name, totals in (parts | {f"{name} (apart)": summary[name] for name in apart}).items():
        stdout.print(line.format(name, **totals))
        if "solvable" in totals:
            stdout.print("  with a safe way: {solved} of {solvable}".format(**totals))
        if "things" in totals:
            said = "{things_cleared} of the {things_that_fit} that the fingers fit, of {things}"
            stdout.print("  cleared:", said.format(**totals))
        if totals["harmed"] is not None:
            stdout.print("  harmed: {harmed}; false beliefs: {false_beliefs}".format(**totals))
        failures = ", ".join(f"{count} {reason}" for reason, count in totals["by_reason"].items())
        stdout.print(f"  failures: {failures or 'none'}")


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(help="A folder of trials.")],
    b: Annotated[Path, typer.Argument(help="Another, of the same protocol and rig.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder among your data.")
    ] = None,
    json: Json = False,
) -> None:
    """Pair two folders of trials by scene, and say what changed from A to B."""
    from grasp_app.experiments import compare as comparing
    from grasp_app.record.run_folder import new_run_folder

    comparison = comparing.compare(a, b)
    page = new_run_folder("compare", out, ["compare.html"]) / "compare.html"
    comparing.write_comparison(comparison, page)
    if json:
        print_json(comparison | {"page": str(page)})
        return
    for side in "ab":
        said = "{successes} of {trials} in {folder}".format(**comparison[side])
        stdout.print(f"{side.upper()}: {said}")
    verdict = comparing.conclusion(comparison)
    stdout.print(f"{verdict.title}. {verdict.detail}")
    for change in comparison["changed"]:
        before, after = (change[side]["reason"] or "success" for side in "ab")
        stdout.print(
            f"  {change['trial']}: {before} -> {after}{' (apart)' * (not change['counted'])}"
        )
    for why, names in comparison["unpaired"].items():
        if names:
            stdout.print(f"left out ({why.replace('_', ' ')}): {len(names)}")
    stdout.print(f"page: {page}")
