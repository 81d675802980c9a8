"""`run_robot.py trials`"""

from pathlib import Path
from typing import Annotated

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
    load_setup,
    print_json,
    spread_over,
    stdout,
    with_progress,
)
from grasp_app.errors import InputError, unknown_name


def trials(
    protocol: Annotated[
        str,
        typer.Option(
            help="dope, pick_place, stack, handoff, withdrawal, follow, tidy, clear, hazards "
            "or faults."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Give it again to resume.")],
    seeds: Annotated[
        int, typer.Option(min=1, max=1000, help="Repeats of the protocol, each on the next rig.")
    ] = 1,
    every: Annotated[int, typer.Option(min=1, help="Run only every n-th trial.")] = 1,
    groups: Annotated[
        list[str] | None, typer.Option("--object", help="Run only this one's trials; repeatable.")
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
    from grasp_app.experiments.protocols import LYING_SOUP, PROTOCOLS
    from grasp_app.experiments.trials import Campaign
    from grasp_app.record.summary import summarise
    from grasp_app.robot.calibration import read_calibration

    if protocol not in PROTOCOLS:
        raise InputError(unknown_name("protocol", protocol, PROTOCOLS))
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
        protocol,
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
    summary = summarise(protocol, campaign.rows(), [LYING_SOUP], out)
    if json:
        print_json(summary)
        return
    apart = {LYING_SOUP: summary[LYING_SOUP]} if LYING_SOUP in summary else {}
    for name, rate in (summary["by_object"] | {"all": summary} | apart).items():
        stdout.print(
            (
                "{:14} {successes:3} of {trials}, {first_attempt_successes} at the first attempt"
            ).format(name, **rate)
        )
    if "solvable" in summary:
        stdout.print("with a safe way: {solved} of {solvable}".format(**summary))
    if "things" in summary:
        said = (
            "cleared: {things_cleared} of the {things_that_fit} that the fingers fit, of {things}"
        )
        stdout.print(said.format(**summary))
    if summary["harmed"] is not None:
        stdout.print("harmed: {harmed}; false beliefs: {false_beliefs}".format(**summary))
    stdout.print(f"failures: {summary['by_reason'] or 'none'}\nsummary: {out / 'summary.html'}")
