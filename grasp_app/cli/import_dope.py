"""Defines the command `run_robot.py import-dope`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from grasp_app.cli.common import Config, Robot, require, stdout
from grasp_app.cli.objects import Mass
from grasp_app.errors import InputError
from grasp_app.files.units import parse_mass, parse_size

_PEAK_OFFSET = 0.4395  # Cells of a belief map that DOPE's own detector adds to each peak.


def import_dope(
    file: Annotated[Path, typer.Argument(metavar="WEIGHTS.pth | config_pose.yaml")],
    objects: Annotated[
        list[str] | None,
        typer.Option("--object", help="Which it is for. Default: all of a config."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="What to call it here, if not the same.")] = None,
    dope_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="config_pose.yaml, for the sizes.")
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="96x191x58mm", help="Of a new object: DOPE's x, y and z.")
    ] = None,
    mass: Mass = None,
    normalisation: Annotated[
        Literal["half", "imagenet", "2018"], typer.Option(help="See docs/objects.md.")
    ] = "half",
    peak_offset: Annotated[
        float | None, typer.Option(min=-1, max=1, help="In cells. Default: 0.4395; 0 for imagenet.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For a known object. Default: among your data."),
    ] = None,
    robot: Robot = None,
    config: Config = None,
) -> None:
    """Use NVIDIA DOPE's weights here."""
    require("train", "torch", "onnxscript")
    from grasp_app.files.folders import data_folder
    from grasp_app.settings.layers import load_settings
    from grasp_app.teaching import import_dope as workflow

    is_config = file.suffix.lower() in (".yaml", ".yml")
    if not is_config and len(objects or ()) != 1:
        raise InputError("Say with one --object what the weights are for.")
    if listing := file if is_config else dope_config:
        checkpoints = workflow.read_config(listing, objects or [], None if is_config else file)
    else:
        checkpoints = [workflow.Checkpoint(file, each) for each in objects or ()]
    if len(checkpoints) > 1 and (name or size or mass):
        raise InputError("--name, --size and --mass are for one --object at a time.")
    usual_offset = 0.0 if normalisation == "imagenet" else _PEAK_OFFSET
    conventions = workflow.Conventions(
        normalisation, usual_offset if peak_offset is None else peak_offset
    )
    out, settings = out or data_folder() / "dope_weights", load_settings(config, robot)
    for checkpoint in checkpoints:
        checkpoint = replace(checkpoint, size=parse_size(size)) if size else checkpoint
        kilograms = parse_mass(mass) if mass else None
        called, written, is_new = workflow.import_checkpoint(
            checkpoint, name, conventions, kilograms, out, settings
        )
        stdout.print(
            f"Added {called}, as a box."
            if is_new
            else f"Imported {called}. Use --weights {written}"
        )
