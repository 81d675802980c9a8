"""`run_robot.py add-object` and `run_robot.py objects`"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from grasp_app.cli.calibrate import Charuco, Corners, Marker, Square, make_board
from grasp_app.cli.common import (
    CORES,
    Backend,
    Backgrounds,
    CalibrationFile,
    Clutter,
    Config,
    Depth,
    Jobs,
    Json,
    Robot,
    Seed,
    ask,
    given_options,
    print_json,
    require,
    stderr,
    stdout,
    with_progress,
)
from grasp_app.errors import InputError
from grasp_app.files.units import parse_mass, parse_numbers, parse_size

Size = Annotated[str | None, typer.Option(metavar="60x160x210mm", help="As measured.")]
Mass = Annotated[str | None, typer.Option(metavar="400g", help="Default: a guess from its size.")]
_OF_MESHES = "units", "up", "faces", "plain"
_OF_PHOTOGRAPHS = "board", "square", "charuco", "marker", "camera"
_OF_SCANS = "near", "backend", "scene", "seed", "depth", "calibration"
_OF_TRAINING = "train", "images", "steps", "backgrounds", "clutter"


def add_object(
    context: typer.Context,
    name: Annotated[str, typer.Option(help="What commands will call it.")],
    mesh: Annotated[
        str | None,
        typer.Argument(
            help="An OBJ, PLY, STL, glTF, Draco, COLLADA or STEP file; `box`; `can`; or a folder "
            "of photographs of it on a ChArUco board."
        ),
    ] = None,
    size: Size = None,
    units: Annotated[str | None, typer.Option(help="Of the mesh: m, cm, mm or in.")] = None,
    mass: Mass = None,
    symmetry: Annotated[
        list[str] | None, typer.Option(metavar="z:2", help="Only if it is not found by itself.")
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
    board: Corners = None,
    square: Square = None,
    charuco: Charuco = None,
    marker: Marker = None,
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The lens that took the photographs.")
    ] = None,
    scan: Annotated[
        bool, typer.Option("--scan", help="The robot photographs a thing on its table.")
    ] = False,
    near: Annotated[
        str | None, typer.Option(metavar="X,Y", help="Which thing to scan, if there are several.")
    ] = None,
    backend: Backend = "mujoco",
    scene: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The simulated table to scan.")
    ] = None,
    seed: Seed = 0,
    depth: Depth = False,
    calibration: CalibrationFile = None,
    train: Annotated[
        bool, typer.Option("--train", help="Find it by a head of its own, trained in minutes.")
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
    """Teach the robot to find and grasp an object of your own."""
    given = given_options(context)
    _refuse_misplaced(given, mesh, scan)
    trains = not dry_run and not given.keys().isdisjoint(_OF_TRAINING)
    if trains:
        require("train", "torch", "onnxscript", "mitsuba")
    import numpy as np

    from grasp_app.objects.library import free_id, free_name
    from grasp_app.objects.modelling.sizing import in_millimetres
    from grasp_app.settings.layers import load_settings
    from grasp_app.teaching import add_object as workflow
    from grasp_app.teaching.describe_object import Facts, built_model, describe, measure
    from sim.props import PROPS

    name, settings = free_name(name, PROPS), load_settings(config, robot)
    free_id(name, bop_id)
    measured = np.array(parse_size(size)) if size else None
    kilograms = parse_mass(mass) if mass else None
    facts = Facts(mesh or "", measured, units, kilograms, symmetry or (), up, faces, plain, bop_id)
    if scan:
        from grasp_app.app.connect import connect
        from grasp_app.teaching.from_scan import scanned_model

        spot = parse_numbers(near, (2,), "X,Y") if near else None
        how: dict[str, Any] = {"depth": depth, "config": config, "calibration": calibration}
        stderr.print("Photographing it from all round")
        with connect(robot, backend, scene, seed, video=False, **how) as station:
            facts = replace(facts, source=built_model(*scanned_model(station, spot)))
    elif mesh and camera:
        from grasp_app.cameras.camera_files import read_camera
        from grasp_app.teaching.from_photographs import model_on_board

        built = model_on_board(
            Path(mesh), make_board(board, square, charuco, marker), read_camera(camera)
        )
        facts = replace(facts, source=built_model(*built))
    if dry_run:
        _print_measurement({"name": name} | measure(facts, ask).to_json(), json)
        return
    stderr.print("Reading the mesh, and trying grasps")
    description = describe(name, facts, settings, ask)
    stderr.print(f"It is {in_millimetres(np.array(description.spec.size))}: wide, high and deep.")
    train_head = None
    if trains:
        from grasp_app.teaching.train_own_head import TrainingOptions, train_own_head

        options = TrainingOptions(
            images, steps, tuple(backgrounds or ()), tuple(clutter or ()), jobs
        )
        train_head = partial(train_own_head, options, with_progress)
    _print_summary(workflow.add_object(name, description, settings, train_head), json)


def _refuse_misplaced(given: dict[str, str], source: str | None, scan: bool) -> None:
    """Refuses options that belong to another way of giving the object."""
    if scan == (source is not None):
        raise InputError("Give one of a mesh, `box`, `can`, a folder of photographs, and --scan.")
    is_folder = source not in (None, "box", "can") and Path(source or "").is_dir()
    for options, suits, way in (
        (_OF_PHOTOGRAPHS, is_folder, "a folder of photographs"),
        (_OF_SCANS, scan, "--scan"),
        (_OF_MESHES, not (is_folder or scan), "a mesh, a box or a can"),
    ):
        if not suits and (wrong := [given[each] for each in options if each in given]):
            raise InputError(f"{wrong[0]} is only for {way}.")
    if is_folder and "camera" not in given:
        raise InputError(
            f"{source} is a folder. For photographs, give their lens and the board, such as "
            "--camera camera_info.yaml --board 9x6 --square 25mm --charuco 4X4_50."
        )


def _print_summary(summary: dict[str, Any], json: bool) -> None:
    if json:
        print_json(summary)
        return
    accuracy, count = (summary["accuracy"][key] for key in ("within_2cm", "instances"))
    stdout.print(
        f"Added {summary['name']}. In a few renders, {round(accuracy * count / 100)} of {count} "
        "are found within 2 cm."
    )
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
