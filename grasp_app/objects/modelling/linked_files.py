"""Finds the materials and textures that a mesh names, often by another computer's paths."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from PIL import Image

from grasp_app.errors import InputError
from grasp_app.files.documents import read_bytes
from grasp_app.geometry import Array

# For a mesh or any file that it names, since each is read into memory whole.
MAX_BYTES = 500_000_000
_TEXTURE_SIDE = 4096  # Pixels. Larger ones are shrunk at once, to bound the memory taken.
_USUAL_FOLDERS = ("textures", "texture", "images", "maps", "materials", "materials/textures")


class ColoursLostError(InputError):
    """The mesh's shape can be read, but not its colours."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Correct that, or give --plain to go by the shape alone.")


def find_linked(name: str, referrer: Path) -> Path | None:
    """Finds the file that `referrer` calls `name`, in any letter case.

    It tries the whole path, then ever shorter ends of it, and then the bare name in the folders
    where Gazebo's models and Google's scans keep their textures.
    """
    written = name.strip().strip("\"'").replace("\\", "/").removeprefix("file://")
    for path in map(Path, dict.fromkeys([written, unquote(written)])):
        for candidate in _candidates(path):
            if found := _in_any_case(referrer.parent, candidate):
                return found
    return None


def read_texture(name: str, referrer: Path) -> Array:
    if not (file := find_linked(name, referrer)):
        raise ColoursLostError(f"{referrer} needs {name.strip()}, which is not beside it.")
    return decode_texture(read_bytes(file, MAX_BYTES), str(file))


def decode_texture(content: bytes, name: str) -> Array:
    """Gives RGB pixels as they are stored: mesh formats do not obey EXIF's orientation."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content)) as image:
            rgb = image.convert("RGB")
    except Image.DecompressionBombError as error:
        raise ColoursLostError(f"The texture {name} has too many pixels.") from error
    except Exception as error:  # Each format's decoder fails in its own way.
        raise ColoursLostError(f"The texture {name} is damaged, or not a picture.") from error
    rgb.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
    return np.array(rgb)


def _candidates(path: Path) -> Iterator[Path]:
    yield from (Path(*path.parts[start:]) for start in range(len(path.parts))[:32])
    yield from (Path(up, folder, path.name) for up in (".", "..") for folder in _USUAL_FOLDERS)


def _in_any_case(folder: Path, path: Path) -> Path | None:
    found = folder
    try:
        for step in path.parts:
            if (found / step).exists():
                found /= step
                continue
            alike = sorted(f for f in found.iterdir() if f.name.casefold() == step.casefold())
            if len(alike) > 1:
                raise ColoursLostError(f"{path} could be {alike[0]} or {alike[1]}.")
            if not alike:
                return None
            found = alike[0]
        return found if found.is_file() else None
    except OSError:  # Such as a name that is too long, or a folder that may not be read.
        return None
