"""`run_robot.py camera`"""

from pathlib import Path
from typing import Annotated

import typer

from grasp_app.cli.calibrate import Charuco, Corners, Square, make_board
from grasp_app.cli.common import Backend, Config, RigNumber, Robot, finish, load_setup, stdout


def camera(
    robot: Robot = None,
    backend: Backend = "mujoco",
    rig: RigNumber = 0,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="webcam:0 | realsense:SERIAL | VIDEO | DIR",
            help="Instead of the backend's camera.",
        ),
    ] = None,
    lens: Annotated[
        Path | None,
        typer.Option("--camera", metavar="FILE", help="The source's intrinsics, if known."),
    ] = None,
    capture: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep board pictures for `calibrate intrinsics`."),
    ] = None,
    empty_table: Annotated[
        bool, typer.Option("--empty-table", help="Keep the picture that clutter is told from.")
    ] = False,
    corners: Corners = None,
    square: Square = None,
    charuco: Charuco = None,
    config: Config = None,
) -> None:
    """Aim the waist camera, lock its focus and exposure, and take board pictures."""
    from grasp_app.app import camera as workflow
    from grasp_app.cameras.camera_files import read_camera
    from grasp_app.cameras.sources import picture_sizes

    setup = load_setup(config, backend, rig, robot)
    if empty_table:
        stdout.print(f"Wrote {setup.photograph_empty_table()}.")
        return
    board = make_board(
        corners or setup.settings.calibration.board,
        square or setup.settings.calibration.square,
        charuco,
    )
    intrinsics = (
        read_camera(lens, sizes=picture_sizes([source] if source else [])) if lens else None
    )
    if capture:
        finish(workflow.capture_boards(setup, source, intrinsics, board, capture, stdout.print))
    workflow.help_aim(setup, source, intrinsics, board, stdout.print)
