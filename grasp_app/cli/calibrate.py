"""`run_robot.py calibrate` and its subcommands."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from grasp_app.cli.common import (
    Backend,
    Config,
    Json,
    RigNumber,
    Robot,
    finish,
    given_options,
    load_setup,
    print_json,
    stdout,
)
from grasp_app.errors import InputError
from grasp_app.files.folders import refuse_unrelated
from grasp_app.files.units import parse_counts, parse_length, parse_numbers

if TYPE_CHECKING:
    from calibration.board import Board

app = typer.Typer(rich_markup_mode=None)

Corners = Annotated[
    str | None,
    typer.Option(
        "--board", metavar="9x6", help="Inner corners (or circles, or tags), across and down."
    ),
]
Square = Annotated[
    str | None, typer.Option(metavar="25mm", help="The side of a square, as measured on the print.")
]
Charuco = Annotated[
    str | None, typer.Option(metavar="4X4_50", help="The dictionary, if it is a ChArUco board.")
]
Marker = Annotated[
    str | None,
    typer.Option(metavar="18mm", help="The side of a ChArUco marker. Default: 3/4 square."),
]
TagSpacing = Annotated[float, typer.Option(help="The gap between AprilTags, as a share of a tag.")]
Axes = Annotated[
    Literal["optical", "body"] | None, typer.Option(help="Of the other tool's camera frame.")
]
LensOffset = Annotated[
    str | None,
    typer.Option(metavar="X,Y,Z", help="The lens in that frame, in metres. A D435: 0,0.015,0."),
]
Out = Annotated[Path, typer.Option(metavar="FILE", help="Written only if the calibration passes.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR")]


def make_board(
    corners: str | None,
    square: str | None,
    charuco: str | None = None,
    marker: str | None = None,
    tag_spacing: float = 0.3,
) -> "Board":
    from calibration.board import Board

    if corners is None or square is None:
        raise InputError(
            "Give the board's inner corners and square, such as --board 9x6 --square 25mm."
        )
    board = Board(
        *parse_counts(corners, "9x6"),
        parse_length(square),
        charuco and charuco.upper().removeprefix("DICT_"),
        tag_spacing=tag_spacing,
    )
    return replace(board, marker_share=parse_length(marker) / board.square) if marker else board


@app.callback(invoke_without_command=True)
def calibrate(
    context: typer.Context,
    robot: Robot = None,
    backend: Backend = "mujoco",
    rig: RigNumber = 0,
    corners: Corners = None,
    square: Square = None,
    samples: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Solve saved samples again; nothing moves.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: where tasks look for it.")
    ] = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Calibrate the waist camera to the base, with the wrist cameras, joint offsets and table."""
    given_options(context)
    if context.invoked_subcommand:
        return
    from grasp_app.app import calibrate as workflow
    from grasp_app.robot.calibration import read_calibration

    if out:
        refuse_unrelated(out, "a calibration", read_calibration)
    setup = load_setup(config, backend, rig, robot)
    if samples is None:
        summary = workflow.calibrate_robot(
            setup, workflow.configured_board(setup.settings, corners, square), out
        )
    elif out is None or corners:
        raise InputError(
            "With --samples, give --out, and no --board: the samples name their board."
        )
    else:
        summary = workflow.solve_again(setup.settings, samples, square, out)
    _report(summary, json)


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="Default: the one that tasks use.")] = None,
    robot: Robot = None,
    backend: Backend = "mujoco",
    rig: RigNumber = 0,
    corners: Corners = None,
    square: Square = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Has the camera been bumped? Needs the board on the table."""
    from grasp_app.app import calibrate as workflow

    setup = load_setup(config, backend, rig, robot)
    _report(
        workflow.check(setup, workflow.configured_board(setup.settings, corners, square), file),
        json,
    )


@app.command()
def intrinsics(
    folder: Folder,
    out: Out,
    corners: Corners = None,
    square: Square = None,
    charuco: Charuco = None,
    marker: Marker = None,
    tag_spacing: TagSpacing = 0.3,
    json: Json = False,
) -> None:
    """Calibrate a lens from pictures of a board, and write ROS camera_info."""
    from grasp_app.app.calibrate_files import calibrate_lens

    board = make_board(corners, square, charuco, marker, tag_spacing)
    _report(calibrate_lens(board, folder, out), json)


@app.command("hand-eye")
def hand_eye(
    folder: Folder,
    poses: Annotated[
        Path,
        typer.Option(
            metavar="PATH", help="The hand in the base frame: a file, or a folder of one each."
        ),
    ],
    mount: Annotated[Literal["hand", "fixed"], typer.Option(help="Where the camera is.")],
    out: Out,
    corners: Corners = None,
    square: Square = None,
    charuco: Charuco = None,
    marker: Marker = None,
    tag_spacing: TagSpacing = 0.3,
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: found from the same pictures.")
    ] = None,
    units: Annotated[
        Literal["m", "cm", "mm", "in"] | None,
        typer.Option(help="Of the positions. Default: as the file says, or m."),
    ] = None,
    quaternion: Annotated[
        Literal["xyzw", "wxyz"], typer.Option(help="The order, where the file does not say.")
    ] = "xyzw",
    rotation: Annotated[
        str | None,
        typer.Option(
            metavar="rotvec|xyz|ZYX|...",
            help="What three angles mean. Default: told from the pictures.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Calibrate any camera to any robot, from pictures and poses."""
    from calibration.pose_files import read_poses
    from grasp_app.app.calibrate_files import calibrate_mount

    board = make_board(corners, square, charuco, marker, tag_spacing)
    hands = read_poses(poses, units, quaternion, rotation)
    _report(calibrate_mount(board, folder, hands, mount, camera, out), json)


@app.command("board")
def print_board(
    out: Annotated[Path, typer.Option(metavar="FILE.pdf")],
    corners: Corners = "9x6",
    square: Square = "25mm",
    charuco: Charuco = None,
    marker: Marker = None,
) -> None:
    """Write a board to print, at true scale."""
    from calibration.printing import write_pdf

    paper = write_pdf(make_board(corners, square, charuco, marker), out)
    stdout.print(
        f"Print {out} on {paper} at 100%, glue it to something flat, and measure its ruler."
    )


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(help="From easy_handeye or easy_handeye2, eye on base.")],
    out: Annotated[Path, typer.Option(metavar="FILE")],
    axes: Axes = None,
    lens_offset: LensOffset = None,
) -> None:
    """Take over a calibration from easy_handeye."""
    from grasp_app.app.calibrate_files import import_calibration

    import_calibration(file, out, axes, _offset(lens_offset))
    stdout.print(f"Wrote {out}. It has no measured error: run `calibrate check` on it.")


@app.command()
def export(
    file: Path,
    form: Annotated[Literal["easy_handeye", "easy_handeye2", "launch"], typer.Option("--format")],
    out: Annotated[Path, typer.Option(metavar="FILE")],
    camera_frame: str = "waist_camera_optical_frame",
    hand_frame: str = "left_hand",
    base_frame: str = "base",
    move_group: str = "left_arm",
    axes: Axes = None,
    lens_offset: LensOffset = None,
) -> None:
    """Write a calibration for easy_handeye, or as a ROS static transform's launch file."""
    from calibration import exchange

    names = exchange.RosNames(camera_frame, hand_frame, base_frame, move_group)
    exchange.export(file, out, form, names, axes, _offset(lens_offset))
    stdout.print(f"Wrote {out}.")


def _offset(text: str | None) -> list[float] | None:
    return None if text is None else parse_numbers(text, (3,), "X,Y,Z")


def _report(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(summary)
    else:
        stdout.print(
            "Passed." if summary["passed"] else f"Failed. {summary['message']}",
            style="green" if summary["passed"] else "red",
        )
        for key, value in summary.items():
            if key not in ("passed", "message", "rejected") and value not in (None, [], {}):
                stdout.print(f"  {key}: {_short(value)}")
    finish(summary["passed"])


def _short(value: object) -> str:
    if isinstance(value, dict):
        return "".join(f"\n    {key}: {_short(item)}" for key, item in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value))}]"
    return f"{value:.5g}" if isinstance(value, float) else str(value)
