"""Parses the text of a camera file into the keys of each camera that it holds."""

import json
import re
from pathlib import Path
from typing import Any

import cv2

from grasp_app.cameras.camera_keys import is_camera
from grasp_app.errors import InputError
from grasp_app.files.documents import MAX_BYTES, parse_yaml, read_bytes

Keys = dict[str, Any]

_MAX_JSON_BYTES = 20_000_000  # BOP's scene_camera.json repeats the camera for every picture.
# Entries read of a list. Longer ones are a board's corners, which OpenCV is slow to index.
_LONGEST_LIST = 100
_OST_KEYS = {
    "width": "width",
    "height": "height",
    "camera matrix": "camera_matrix",
    "distortion": "distortion_coefficients",
    "rectification": "rectification_matrix",
    "projection": "projection_matrix",
}


def cameras_in(file: Path) -> dict[str, Keys]:
    """Gives each camera's keys by its name in the file. A lone camera's name may be empty."""
    is_json = file.suffix.lower() == ".json"
    content = read_bytes(file, _MAX_JSON_BYTES if is_json else MAX_BYTES)
    try:
        text = content.decode(json.detect_encoding(content))
        data = _parse(re.sub(r"\r\n?", "\n", text), is_json, file)
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not a camera file, or is not saved as UTF-8 text.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not a valid camera file: {error}") from error
    if is_camera(data):
        return {"": data}
    if not isinstance(data, dict):
        data = {}
    if "rectified.0.fx" in data:
        raise InputError(
            f"{file} is the RealSense Viewer's table for the depth imagers. Save the colour "
            "stream's `get_intrinsics()`, or its camera_info topic."
        )
    shared = {name: value for name, value in data.items() if not is_camera(value)}
    # A slash cannot follow the # of a file's name, so ost.txt's narrow_stereo/left is "left".
    cameras = {
        str(name).split("/")[-1]: shared | keys for name, keys in data.items() if is_camera(keys)
    }
    if not cameras:
        raise InputError(
            f"{file} holds no camera matrix: no `camera_matrix`, `K`, `intrinsics` or `fx`. "
            "docs/files.md lists the camera files that are read."
        )
    return cameras


def _parse(text: str, is_json: bool, file: Path) -> object:
    if "opencv-matrix" in text:
        return _opencv_storage(text)
    if is_json:
        return json.loads(text, object_pairs_hook=_unrepeated)
    lines = [bare for line in text.splitlines() if (bare := line.partition("#")[0].strip())]
    if not lines:
        raise ValueError("it is empty.")
    if "[image]" in lines:
        return _ost(lines)
    if all(_is_numbers(line) for line in lines):
        return {"K": _numbers(" ".join(lines))}
    return _yaml(text, file)


def _unrepeated(pairs: list[tuple[str, object]]) -> Keys:
    keys: Keys = {}
    for key, value in pairs:
        if key in keys:
            raise ValueError(f"it gives `{key}` twice.")
        keys[key] = value
    return keys


def _is_numbers(line: str) -> bool:
    return re.fullmatch(r"[\d\s.,;\[\]eE+-]+", line) is not None


def _numbers(text: str) -> list[float]:
    return [float(word) for word in re.findall(r"[^\s,;\[\]]+", text)]


def _yaml(text: str, file: Path) -> object:
    """Reads one document, or the first message that `rostopic echo` printed."""
    text = text.removeprefix("%YAML:1.0")  # OpenCV's own spelling, which is not YAML.
    if header := re.search(r"^header:", text, re.MULTILINE):
        # The later messages repeat the first, and Ctrl-C may have cut the last one off.
        text = text[: header.start()] + text[header.start() :].partition("\n---")[0]
    first, *others = parse_yaml(text, file) or [None]
    if any(other != first for other in others):
        raise ValueError("it holds several documents between `---` lines. Keep one.")
    return first


def _ost(lines: list[str]) -> dict[str, Keys]:
    """Reads the ost.txt of ROS's calibrator: [sections] of labels, each above its numbers."""
    sections: dict[str, Keys] = {}
    section: Keys = {}
    values: list[float] = []
    for line in lines:
        if line.startswith("["):
            section = sections.setdefault(line.strip("[]"), {})
        elif _is_numbers(line):
            values.extend(_numbers(line))
        else:
            values = section[_OST_KEYS.get(line.lower(), line)] = []
    size = {key: numbers[0] for key, numbers in sections.pop("image").items() if len(numbers) == 1}
    return {name: size | keys for name, keys in sections.items()}


def _opencv_storage(text: str) -> object:
    """Reads the YAML, XML or JSON that OpenCV's `FileStorage` writes."""
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return _plain(storage.root())
    except (cv2.error, SystemError) as error:
        cause = str(error.__cause__ or error).strip()
        raise ValueError(f"OpenCV cannot parse it: {cause}") from error


def _plain(node: cv2.FileNode) -> object:
    if node.isMap():
        return {key: _plain(node.getNode(key)) for key in node.keys()}  # noqa: SIM118 (not a dict)
    if node.isSeq():
        return [_plain(node.at(index)) for index in range(min(node.size(), _LONGEST_LIST))]
    return node.string() if node.isString() else None if node.isNone() else node.real()
