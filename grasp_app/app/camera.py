"""Helps to aim a camera, and collects pictures of a board."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

from calibration.board import Board
from calibration.guide import CaptureGuide, aim
from grasp_app.app.setups import Setup
from grasp_app.cameras.frames import Frame, Intrinsics
from grasp_app.cameras.images import write_image
from grasp_app.cameras.live import is_live
from grasp_app.cameras.sources import open_camera, stills
from grasp_app.errors import InputError
from grasp_app.geometry import Array
from grasp_app.record.run_folder import new_run_folder

log = logging.getLogger(__name__)

Say = Callable[[str], None]
_GUESSED_FIELD = np.radians(70)  # Of a usual webcam, across the picture.


def help_aim(
    setup: Setup, source: str | None, lens: Intrinsics | None, board: Board, say: Say
) -> None:
    """Says how to turn the camera, until the source ends or Ctrl-C."""
    preview, said = new_run_folder("camera", None) / "preview.png", None
    say(f"The latest picture, with the grasping space drawn in: {preview}")
    if (source or setup.needs_an_operator) and not lens:
        say("Without --camera, the view is taken to be 70° wide, unless the camera knows its lens.")
    for frame in _frames(source, lens, say) if source else setup.waist_frames(lens, None):
        image, advice = aim(frame, board, setup.settings)
        write_image(preview, image)
        if advice != said:
            say("\n".join(said := advice))


def capture_boards(
    setup: Setup, source: str | None, lens: Intrinsics | None, board: Board, folder: Path, say: Say
) -> bool:
    """Adds pictures to `folder` under unused names, and says whether it got enough."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --capture a folder for the pictures.")
    guide = CaptureGuide(board, live=is_live(source) if source else setup.needs_an_operator)
    preview = new_run_folder("camera", None) / "preview.png"
    say(
        "Show the board all over the picture, holding it still for a moment each time. "
        f"Preview: {preview}"
    )
    names = (
        file for number in count(1) if not (file := folder / f"board-{number:03}.png").exists()
    )
    for frame in _frames(source, lens, say) if source else setup.waist_frames(lens, board):
        if guide.offer(frame.image):
            write_image(next(names), frame.image)
            say(f"{len(guide.kept)} pictures\n{guide.map()}\n{guide.missing or ''}")
        write_image(preview, guide.drawn_over(frame.image))
        if not guide.missing:
            say(f"That is enough. Next: `calibrate intrinsics` on {folder}")
            return True
    say(f"The pictures ended too soon. {guide.missing}")
    return False


def with_any_lens(image: Array, lens: Intrinsics | None) -> Frame:
    """Gives a frame with the lens or, if that is not known, with a guessed one."""
    height, width = image.shape[:2]
    return Frame(image, lens or Intrinsics.with_field_of_view(width, height, _GUESSED_FIELD))


def _frames(source: str, lens: Intrinsics | None, say: Say) -> Iterator[Frame]:
    size = lens.size if lens else None
    if is_live(source):
        with closing(open_camera(source, size)) as camera:
            for setting, accepted in camera.lock().items():
                say(
                    f"The {setting} is locked until this command ends."
                    if accepted
                    else f"The camera does not let its {setting} be locked; it may be fixed."
                )
            yield from (
                with_any_lens(still.image, lens or camera.lens) for still in camera.stills()
            )
        return
    errors, any_read = [], False
    for still in stills([source], size):
        if isinstance(still, InputError):
            errors.append(still)
        else:
            any_read = True
            yield with_any_lens(still.image, lens)
    if errors and not any_read:
        raise errors[0]
    for error in errors:
        log.warning("%s", error)
