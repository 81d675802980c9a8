"""Reads and writes pictures."""

import io
import logging
import warnings
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from natsort import natsorted
from PIL import ExifTags, Image

from grasp_app.cameras.orientation import Orientation, Picture
from grasp_app.errors import InputError
from grasp_app.files.documents import read_bytes
from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array

log = logging.getLogger(__name__)
pillow_heif.register_heif_opener()

IMAGE_SUFFIXES = {
    ".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm",
    ".heic", ".heif", ".avif",
}  # fmt: skip
MAX_PIXELS = 50_000_000  # A small file that claims more could fill the memory when decoded.
_MAX_BYTES = 400_000_000  # Enough for the largest picture, uncompressed, at 8 bytes a pixel.


def images_in(folder: Path) -> list[Path]:
    """Lists a folder's pictures in natural order, with 2.png before 10.png."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    files = [f for f in folder.iterdir() if f.suffix.lower() in IMAGE_SUFFIXES]
    return natsorted(f for f in files if not f.name.startswith("."))


def read_image(path: Path | str) -> Array:
    """Reads a picture as 8-bit RGB, turned as its EXIF tag says."""
    picture = read_picture(path)
    if picture.is_ambiguous:  # Any other wrong turn shows in the size.
        log.warning("%s is taken as a viewer shows it, by its tag (%s).", path, picture.tag)
    return picture.shown


def read_picture(path: Path | str) -> Picture:
    """Reads a picture as 8-bit RGB, and leaves it to the caller whether to obey its EXIF tag."""
    return _decode(read_bytes(Path(path), _MAX_BYTES), path, cv2.IMREAD_COLOR_RGB)


def read_channel(path: Path) -> Array:
    """Reads a depth map or a mask as one channel, keeping the numbers that it holds."""
    return decode_image(read_bytes(path, _MAX_BYTES), path, cv2.IMREAD_ANYDEPTH)


def write_image(path: Path, image: Array) -> None:
    """Writes an RGB or a one-channel image, in the format that the path's suffix names."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    with appearing_whole(path) as partial:
        partial.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())


def decode_image(content: bytes, path: Path | str, flags: int = cv2.IMREAD_COLOR_RGB) -> Array:
    """Gives the picture as shown. `path` names it in messages."""
    return _decode(content, path, flags).shown


def refuse_huge(width: int, height: int, path: Path | str) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(path)


def _too_large(path: Path | str) -> InputError:
    return InputError(
        f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
    )


def _decode(content: bytes, path: Path | str, flags: int) -> Picture:
    damaged = f"{path} is damaged, or not a picture."
    pixels: Array | None
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content)) as header:
            refuse_huge(*header.size, path)
            tag = _orientation_tag(header, content)
            if header.format == "HEIF":
                pixels = np.array(header.convert("RGB" if flags == cv2.IMREAD_COLOR_RGB else "L"))
            else:
                encoded = np.frombuffer(content, np.uint8)
                pixels = cv2.imdecode(encoded, flags | cv2.IMREAD_IGNORE_ORIENTATION)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except Exception as error:  # Each format's decoder fails in its own way.
        raise InputError(damaged) from error
    if pixels is None:
        raise InputError(damaged)
    orientation = Orientation.from_exif(tag)
    if header.format in ("HEIF", "TIFF"):  # Their decoders always obey the tag.
        pixels = orientation.undo(pixels)
    return Picture(str(path), pixels, orientation, f"EXIF orientation {tag}")


def _orientation_tag(header: Image.Image, content: bytes) -> object:
    if header.format == "HEIF":
        return header.info.get("original_orientation")
    if header.format == "PNG" and b"eXIf" not in content:
        return None  # Pillow would decode the whole picture to find that out.
    return header.getexif().get(ExifTags.Base.Orientation)
