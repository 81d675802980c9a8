"""`run_robot.py detect`"""

from pathlib import Path
from typing import Annotated

import typer

from grasp_app.cli.common import Json, Weights, print_json, stderr, stdout
from grasp_app.errors import InputError


def detect(
    sources: Annotated[
        list[str], typer.Argument(metavar="IMAGE… | DIR | VIDEO | webcam:0 | realsense:SERIAL")
    ],
    camera: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="ROS camera_info, or an OpenCV calibration. A RealSense needs none.",
        ),
    ] = None,
    rectified: Annotated[
        bool, typer.Option("--rectified", help="ROS has already undistorted the pictures.")
    ] = False,
    track: Annotated[
        bool, typer.Option("--track", help="Follow objects from each picture into the next.")
    ] = False,
    depth: Annotated[
        Path | None, typer.Option(metavar="DIR", help="16-bit depth maps, named as the pictures.")
    ] = None,
    depth_unit: Annotated[str, typer.Option(help="The length of one step of a depth map.")] = "1mm",
    things: Annotated[
        bool, typer.Option("--things", help="Also outline unknown things on the table, and people.")
    ] = False,
    empty_table: Annotated[
        Path | None,
        typer.Option(metavar="IMAGE", help="With --things: the empty table, from the same place."),
    ] = None,
    objects: Annotated[
        list[str] | None, typer.Option("--object", help="Look only for this; repeatable.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Say why an object was not reported.")
    ] = False,
    weights: Weights = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write overlays and detections.jsonl here.")
    ] = None,
    dope_json: Annotated[
        bool,
        typer.Option("--dope-json", help="With --out: DOPE's files too, for subfolders as well."),
    ] = False,
    json: Json = False,
) -> None:
    """Find objects and their poses in pictures."""
    from grasp_app.app.detect import DepthMaps, Finding, find_in, read_empty_table, saving
    from grasp_app.cameras.camera_files import read_camera
    from grasp_app.cameras.sources import own_lens, picture_sizes
    from grasp_app.datasets.dope_results import DopeResults
    from grasp_app.files.units import parse_length
    from grasp_app.objects.catalogue import find_object
    from grasp_app.perception.detector import Detector

    if dope_json and not out:
        raise InputError("--dope-json needs --out.")
    if empty_table and not things:
        raise InputError("--empty-table needs --things.")
    typed = {find_object(name).name: name for name in objects or ()}
    dope = DopeResults(sources, out, typed, depth) if dope_json and out else None
    sources = dope.sources if dope else sources
    lens = read_camera(camera, rectified, picture_sizes(sources)) if camera else own_lens(sources)
    depths = DepthMaps(depth, parse_length(depth_unit)) if depth else None
    empty = read_empty_table(empty_table, lens) if empty_table else None
    detector = Detector(objects, weights)
    if dope:
        dope.classes |= detector.dope_classes
    thing_finder = None
    if things:
        from grasp_app.perception.things import ThingFinder

        thing_finder = ThingFinder(empty)
    findings = find_in(sources, lens, detector, track, depths, thing_finder)
    failed = False
    for finding in saving(findings, out, explain, dope) if out else findings:
        if not isinstance(finding, Finding):
            failed = True
            stderr.print(f"Error: {finding}", style="red")
        elif json:
            print_json(finding.to_json(explain))
        else:
            stdout.print(finding.to_text(explain))
    if failed:
        raise typer.Exit(2)
