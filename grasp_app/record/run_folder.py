"""Makes a folder for each run, so that an earlier run is never overwritten."""

import logging
import tempfile
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from grasp_app.errors import InputError
from grasp_app.files.folders import data_folder, refuse_file

log = logging.getLogger(__name__)


def new_run_folder(
    kind: str, wanted: Path | None, outputs: Iterable[str] = (), parent: Path | None = None
) -> Path:
    """Gives the folder for a run's files: `wanted`, or else a new one in `parent`, which by
    default is in the user's data folder.

    Any of the `outputs` that `wanted` already holds are moved into a subfolder.
    """
    stamp = datetime.now().astimezone().strftime("%Y%m%d-%H%M%S")
    folder = wanted or parent or data_folder() / "runs"
    refuse_file(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        if wanted is None:
            return _make_unused(folder, f"{stamp}-{kind}")
        if earlier := [name for name in outputs if (folder / name).exists()]:
            backup = _make_unused(folder, f"before-{stamp}")
            for name in earlier:
                (backup / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(backup / name)
            log.info("Files that this run would replace are now in %s", backup)
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error
    return folder


def _make_unused(parent: Path, name: str, number: int = 1) -> Path:
    folder = parent / (name if number == 1 else f"{name}-{number}")
    try:
        folder.mkdir()
    except FileExistsError:
        return _make_unused(parent, name, number + 1)
    return folder
