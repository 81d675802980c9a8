"""`run_robot.py replay`"""

from pathlib import Path
from typing import Annotated

import typer

from grasp_app.cli.common import Backend, Json, Weights, finish, load_setup, print_json, stdout
from grasp_app.errors import InputError


def report(
    run_dir: Path,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: the run's own folder.")
    ] = None,
) -> None:
    """Write a run's report from its log, as for a run that was killed."""
    from grasp_app.app.replay import complete
    from grasp_app.record.reading import Record
    from grasp_app.record.report import FILE, write_report
    from grasp_app.record.run_folder import new_run_folder

    record = Record(run_dir)
    file = new_run_folder("report", out or record.file.parent, [FILE]) / FILE
    with complete(record):
        write_report(record, file)
    stdout.print(str(file))


def replay(
    run_dir: Path,
    backend: Backend = "mujoco",
    reperceive: Annotated[
        bool, typer.Option("--reperceive", help="Also run its pictures through the detector again.")
    ] = False,
    from_estimates: Annotated[
        bool, typer.Option("--from-estimates", help="Rebuild the scene from what the robot saw.")
    ] = False,
    samples: Annotated[
        int, typer.Option(min=0, max=1000, help="Rebuilt scenes to draw from the uncertainty.")
    ] = 10,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Try the whole trial again with these settings."),
    ] = None,
    weights: Weights = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR")] = None,
    json: Json = False,
) -> None:
    """Run a recorded trial's physics again from its commands."""
    from grasp_app.app import replay as workflow
    from grasp_app.app.run import OUTPUTS
    from grasp_app.drivers.choices import DRIVERS
    from grasp_app.files.documents import write_json
    from grasp_app.perception.detector import Detector
    from grasp_app.record.reading import Record
    from grasp_app.record.result import verdict_of
    from grasp_app.record.run_folder import new_run_folder

    if backend in DRIVERS:
        raise InputError("A replay never drives the real robot. Use --backend mujoco or gazebo.")
    simulator = load_setup(None, backend).backend
    if weights and not (reperceive or config):
        raise InputError(
            "--weights needs --reperceive or --config: a plain replay perceives nothing."
        )
    if config and from_estimates:
        raise InputError("Give either --config or --from-estimates.")
    record = Record(run_dir)
    if out and out.resolve() == record.file.parent.resolve():
        raise InputError("--out must not be the run's own folder.")
    detector = Detector(weights=weights) if reperceive or config else None
    folder = new_run_folder("replay", out, OUTPUTS)
    with workflow.complete(record):
        summary = (
            workflow.retry(record, folder, config, detector, simulator)
            if config and detector
            else workflow.replay(record, folder, from_estimates, samples, simulator)
        )
        if reperceive and detector:
            write_json(
                folder / "result.json", summary := summary | workflow.reperceive(record, detector)
            )
    if json:
        print_json(summary)
    else:
        match = "matches" if summary["matches_original"] else "does not match"
        stdout.print(f"{verdict_of(summary)}. {summary['message']}")
        stdout.print(f"It {match} the original: at most {summary['max_deviation_mm']} mm apart.")
        if "samples" in summary:
            stdout.print(
                f"The original's outcome recurs in {summary['recurrences']} of {samples} "
                "likely scenes."
            )
        if reperceive:
            changes = [
                " ".join(f"{key} {value}" for key, value in change.items())
                for change in summary["perception_changes"]
            ]
            stdout.print(
                "Perception:", "\n  ".join(["", *changes]) if changes else "nothing changed."
            )
        stdout.print(f"  files: {folder}")
    finish(summary["success"])
