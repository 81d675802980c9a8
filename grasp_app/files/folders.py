"""Says where things are kept, and writes them so that an interruption loses nothing."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from grasp_app.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the data inside the package; a checkout keeps it at the top.
_SHIPPED = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent
CONFIG = _SHIPPED / "config"
MODELS = _SHIPPED / "models"


def cache_folder() -> Path:
    """Gives the folder for what can be fetched or computed again."""
    return Path(os.environ.get("GRASP_APP_CACHE") or platformdirs.user_cache_dir("grasp-app"))


def data_folder() -> Path:
    """Gives the folder for what the user has made, such as runs and added objects."""
    return Path(os.environ.get("GRASP_APP_DATA") or platformdirs.user_data_dir("grasp-app"))


@contextmanager
def appearing_whole(target: Path) -> Iterator[Path]:
    """Gives a path to make a file or folder at, which becomes `target` only on success."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    try:
        yield scratch / target.name
        (scratch / target.name).replace(target)
    finally:
        shutil.rmtree(scratch)


def refuse_unrelated(target: Path, kind: str, recognise: Callable[[Path], object]) -> None:
    """Refuses an output path unless it is free, an empty file, or an earlier file of this kind.

    Call it before the work begins. `kind` reads as in "a camera file". `recognise` is usually
    that kind's reader: for any other file it raises InputError, or returns False.
    """
    if not target.exists():
        return
    if not target.is_file():
        what = "a folder" if target.is_dir() else "not a plain file"
        raise InputError(f"{target} is {what}. Give the name of a file to write.")
    with suppress(InputError):
        if target.stat().st_size == 0 or recognise(target) is not False:
            return
    raise InputError(
        f"{target} exists and is not {kind}, so it is left as it is. Choose another name, or "
        "remove it first."
    )


def refuse_file(folder: Path) -> None:
    """Refuses an output folder where a file has its name."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and is left as it is. Give the name of a folder.")


def files_in(folder: Path) -> dict[str, bytes]:
    """Reads every file under a folder, by relative path, so that a remote worker can send them."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def write_folder(folder: Path, files: dict[str, bytes]) -> None:
    """Writes what `files_in` read, as a folder that appears whole or not at all."""
    with appearing_whole(folder) as partial:
        for name, content in files.items():
            if not (file := partial / name).resolve().is_relative_to(partial.resolve()):
                raise OSError(f"A worker sent a file that lies outside its folder: {name}")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
