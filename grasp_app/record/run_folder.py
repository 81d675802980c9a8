"""A folder for each run. An earlier run is never overwritten."""

import logging
import tempfile
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from grasp_app.errors import InputError
from grasp_app.files.folders import data_folder, refuse_file

log = logging.getLogger(__name__)


def new_run_folder(kind: str, wanted: Path | None, outputs: Iterable[str] = ()) -> Path:
    """In the user's data folder, or `wanted`, whose earlier `outputs` then move into a
    subfolder."""
    stamp = datetime.now().astimezone().strftime("%Y%m%d-%H%M%S")
    folder = wanted or data_folder() / "runs"
    refuse_file(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        if wanted is None:
            return _unused(folder, f"{stamp}-{kind}")
        if earlier := [name for name in outputs if (folder / name).exists()]:
            attic = _unused(folder, f"before-{stamp}")
            for name in earlier:
                (attic / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(attic / name)
            log.info("Files that this run would replace are now in %s", attic)
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error
    return folder


def _unused(parent: Path, name: str, number: int = 1) -> Path:
    folder = parent / (name if number == 1 else f"{name}-{number}")
    try:
        folder.mkdir()
    except FileExistsError:
        return _unused(parent, name, number + 1)
    return folder
