"""HTML pages. Each is one file that opens offline, and in which users' text stays text."""

import base64
import os
from pathlib import Path
from urllib.parse import quote

import cv2
import jinja2

from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def write_page(file: Path, template: str, **values: object) -> None:
    with appearing_whole(file) as partial:
        partial.write_text(render(template, **values), encoding="utf-8")


def relative_link(page: Path, target: Path) -> str:
    """Gives the address by which a page reaches a file, wherever the two are moved together."""
    return quote(os.fsencode(os.path.relpath(target.resolve(), page.resolve().parent)))


def encoded(image: Array, kind: str = "jpeg") -> bytes:
    """Encodes an RGB image, or one with a single channel, as a "jpeg" or a "png"."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    options = [cv2.IMWRITE_JPEG_QUALITY, 80] if kind == "jpeg" else []
    return cv2.imencode(f".{kind}", pixels, options)[1].tobytes()


def picture_uri(image: Array, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded(image, kind)).decode()}"
