"""HTML pages. Each is one file that opens offline, and in which users' text stays text."""

import base64
from pathlib import Path

import cv2
import jinja2

from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def write_page(file: Path, template: str, **values: object) -> None:
    with appearing_whole(file) as partial:
        partial.write_text(render(template, **values), encoding="utf-8")


def picture_uri(image: Array, kind: str = "jpeg") -> str:
    encoded = cv2.imencode(
        f".{kind}",
        cv2.cvtColor(image, cv2.COLOR_RGB2BGR),
        [cv2.IMWRITE_JPEG_QUALITY, 80] if kind == "jpeg" else [],
    )[1]
    return f"data:image/{kind};base64,{base64.b64encode(encoded.tobytes()).decode()}"
