"""`run_robot.py add-object` and `run_robot.py objects`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from grasp_app.cli.common import (
    CORES,
    Backgrounds,
    Clutter,
    Config,
    Jobs,
    Json,
    Robot,
    ask,
    print_json,
    require,
    stderr,
    stdout,
    with_progress,
)
from grasp_app.files.units import parse_mass, parse_size

Size = Annotated[str | None, typer.Option(metavar="60x160x210mm", help="As measured.")]
Mass = Annotated[str | None, typer.Option(metavar="400g", help="Default: a guess from its size.")]


def add_object(
    mesh: Annotated[
        str,
        typer.Argument(help="An OBJ, PLY, STL, glTF, Draco, COLLADA or STEP file; `box`; `can`."),
    ],
    name: Annotated[str, typer.Option(help="What commands will call it.")],
    size: Size = None,
    units: Annotated[str | None, typer.Option(help="Of the mesh: m, cm, mm or in.")] = None,
    mass: Mass = None,
    symmetry: Annotated[
        list[str] | None, typer.Option(metavar="z:2", help="Of its shape; z:round for a can's.")
    ] = None,
    up: Annotated[
        str | None, typer.Option(help="The mesh's upward axis. Default: the format's, or z.")
    ] = None,
    faces: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Of a box or can: front.jpg, top.jpg…")
    ] = None,
    plain: Annotated[bool, typer.Option("--plain", help="Ignore its colours.")] = False,
    bop_id: Annotated[
        int | None, typer.Option(min=1, max=32767, help="Its id in data sets.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what size and colour it is read as.")
    ] = False,
    images: Annotated[int, typer.Option(min=1, help="To train on.")] = 1000,
    steps: Annotated[int, typer.Option(min=1, help="Of training.")] = 2500,
    backgrounds: Backgrounds = None,
    clutter: Clutter = None,
    jobs: Jobs = CORES,
    robot: Robot = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Teach the robot to find and grasp an object of your own. Run it again to resume."""
    if not dry_run:
        require("train", "torch", "onnxscript", "mitsuba", "coacd")
    import numpy as np

    from grasp_app.objects.library import free_name
    from grasp_app.objects.modelling.sizing import in_millimetres
    from grasp_app.settings.layers import load_settings
    from grasp_app.teaching.describe_object import Facts, describe, measure
    from sim.props import PROPS

    name, settings = free_name(name, PROPS), load_settings(config, robot)
    measured = np.array(parse_size(size)) if size else None
    kilograms = parse_mass(mass) if mass else None
    facts = Facts(mesh, measured, units, kilograms, symmetry or (), up, faces, plain, bop_id)
    if dry_run:
        _print_measurement({"name": name} | measure(facts, ask).to_json(), json)
        return
    stderr.print("Reading the mesh, and trying grasps")
    description = describe(name, facts, settings, ask)
    stderr.print(f"It is {in_millimetres(np.array(description.spec.size))}: wide, high and deep.")
    from grasp_app.teaching import add_object as workflow  # PyTorch is slow to import.

    options = workflow.TrainingOptions(
        images, steps, tuple(backgrounds or ()), tuple(clutter or ()), jobs
    )
    summary = workflow.add_object(name, description, options, settings, with_progress)
    if json:
        print_json(summary)
        return
    accuracy = summary["accuracy"]["within_2cm"]
    stdout.print(f"Added {name}. On fresh renders, {accuracy}% are found within 2 cm.")
    for line in (*summary["problems"], *summary["notes"]):
        stdout.print(f"  {line}", style="red" if line in summary["problems"] else None)
    stdout.print(f"  See {summary['report']}")


def _print_measurement(found: dict[str, Any], json: bool) -> None:
    if json:
        print_json(found)
        return
    size = "x".join(f"{side:.0f}" for side in found["size_mm"])
    colour = ", ".join(f"{level:.0f}" for level in found["mean_rgb"])
    stdout.print(f"It is {size} mm along x, y and z, and its mean colour is RGB ({colour}).")
    for note in found["notes"]:
        stdout.print(f"  {note}")
    stdout.print("Nothing was added.")


def objects(
    remove: Annotated[str | None, typer.Option(metavar="NAME", help="One that you added.")] = None,
    json: Json = False,
) -> None:
    """List the objects that the robot knows, or remove one."""
    from grasp_app.objects import library
    from grasp_app.objects.catalogue import known_objects

    if remove is not None:
        stderr.print(f"Removed it. Its files are now in {library.remove(remove)}")
    rows = [
        {
            "name": k.name,
            "size": k.spec.size,
            "mass": k.spec.mass,
            "folder": k.folder and str(k.folder),
        }
        for k in known_objects().values()
    ]
    if json:
        print_json(rows)
        return
    for known in known_objects().values():
        size = "x".join(f"{side * 1000:.0f}" for side in known.size) + " mm"
        stdout.print(
            f"{known.name:14} {size:16} {known.spec.mass * 1000:5.0f} g  "
            f"{known.folder or 'built in'}"
        )
