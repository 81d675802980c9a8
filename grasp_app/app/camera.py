"""Setting a camera up: aiming it, and collecting pictures of a board."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

from calibration.board import Board
from calibration.guide import CaptureGuide, aim
from grasp_app.app import real_robot
from grasp_app.app.backends import Lab
from grasp_app.app.calibrate import board_on_table
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import write_image
from grasp_app.cameras.sources import Webcam, is_webcam, stills, webcam_number
from grasp_app.errors import InputError
from grasp_app.geometry import Array
from grasp_app.record.run_folder import new_run_folder
from sim.board import shown_to_camera

log = logging.getLogger(__name__)

Say = Callable[[str], None]
_GUESSED_FIELD = np.radians(70)


def help_aim(lab: Lab, source: str | None, lens: Intrinsics | None, board: Board, say: Say) -> None:
    """Until the source ends, or Ctrl-C."""
    preview, said = new_run_folder("camera", None) / "preview.png", None
    say(f"The latest picture, with the grasping space drawn in: {preview}")
    if (source or lab.is_real) and not lens:
        say("Without --camera, the view is taken to be 70° wide.")
    for frame in _frames(source, lens, say) if source else _own_frames(lab, lens):
        image, advice = aim(frame, board, lab.settings)
        write_image(preview, image)
        if advice != said:
            say("\n".join(said := advice))


def capture_boards(
    lab: Lab, source: str | None, lens: Intrinsics | None, board: Board, folder: Path, say: Say
) -> bool:
    """Adds pictures to `folder` under unused names, and says whether it got enough."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --capture a folder for the pictures.")
    guide = CaptureGuide(board, live=is_webcam(source) if source else lab.is_real)
    preview = new_run_folder("camera", None) / "preview.png"
    say(
        "Show the board all over the picture, holding it still for a moment each time. "
        f"Preview: {preview}"
    )
    names = (
        file for number in count(1) if not (file := folder / f"board-{number:03}.png").exists()
    )
    for frame in (
        _frames(source, lens, say)
        if source
        else _own_frames(lab, lens)
        if lab.is_real
        else shown_to_camera(board.picture(), board.size, lab.rig, lab.settings, lab.simulate)
    ):
        if guide.offer(frame.image):
            write_image(next(names), frame.image)
            say(f"{len(guide.kept)} pictures\n{guide.map()}\n{guide.missing or ''}")
        write_image(preview, guide.drawn_over(frame.image))
        if not guide.missing:
            say(f"That is enough. Next: `calibrate intrinsics` on {folder}")
            return True
    say(f"The pictures ended too soon. {guide.missing}")
    return False


def photograph_empty_table(lab: Lab) -> Path:
    if not lab.is_real:
        raise InputError("--empty-table is for --backend baxter. A simulator takes its own.")
    if not lab.agrees("Is the table empty, with nobody and no arm in the camera's view?"):
        raise InputError("Clear the table first.")
    return real_robot.photograph_empty_table(lab)


def _own_frames(lab: Lab, lens: Intrinsics | None) -> Iterator[Frame]:
    """Of the backend's waist camera, which on a real robot may have no intrinsics yet."""
    if not lab.is_real:
        with closing(board_on_table(lab, 0)) as simulation:
            yield simulation.capture("waist")
        return
    with real_robot.connected(lab, skipping=("grippers", "cameras", "MoveIt")) as robot:
        robot.cameras.open(need_waist_lens=False)
        while True:
            yield _framed(robot.cameras.picture("waist")[0], lens)
            robot.sleep(0.1)


def _framed(image: Array, lens: Intrinsics | None) -> Frame:
    height, width = image.shape[:2]
    return Frame(image, lens or Intrinsics.with_field_of_view(width, height, _GUESSED_FIELD))


def _frames(source: str, lens: Intrinsics | None, say: Say) -> Iterator[Frame]:
    size = lens.size if lens else None
    if is_webcam(source):
        with closing(Webcam.open(webcam_number(source), size)) as webcam:
            for setting, accepted in webcam.lock().items():
                say(
                    f"The {setting} is locked until this command ends."
                    if accepted
                    else f"The camera does not let its {setting} be locked; it may be fixed."
                )
            yield from (_framed(still.image, lens) for still in webcam.stills())
        return
    errors, any_read = [], False
    for still in stills([source], size):
        if isinstance(still, InputError):
            errors.append(still)
        else:
            any_read = True
            yield _framed(still.image, lens)
    if errors and not any_read:
        raise errors[0]
    for error in errors:
        log.warning("%s", error)
