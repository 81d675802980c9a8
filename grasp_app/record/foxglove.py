"""Puts a run into Foxglove's own messages, which its 3-D, image and log panels show."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from grasp_app.cameras.frames import Intrinsics
from grasp_app.geometry import Array, Pose, Z
from grasp_app.objects.catalogue import CUBOID_EDGES
from grasp_app.record.drawing import BASE, SEEN, Drawing, Item
from grasp_app.record.events import Message, Observation
from grasp_app.record.pages import encoded
from grasp_app.record.surfaces import Surface

Data = dict[str, Any]
Entry = tuple[str, Data]
"""This is a topic, and a message for it."""

_INTERVAL = 0.195  # s between updates of the scene. Foxglove interpolates the transforms.
_LINE_STRIP, _DELETE_ALL, _LINE_LIST, _INFO, _ERROR = 0, 1, 4, 2, 4  # Foxglove's enumerations.
_WHITE, _SHADE = (1, 1, 1, 1), (0, 0, 0, 0.6)


def timestamp(nanoseconds: int) -> Data:
    return dict(zip(("sec", "nsec"), divmod(max(nanoseconds, 0), 10**9), strict=True))


def picture(camera: str, image: Array, kind: str, stamp: Data) -> Data:
    data = base64.b64encode(encoded(image, kind)).decode()
    return {"timestamp": stamp, "frame_id": camera, "format": kind, "data": data}


def calibration(camera: str, lens: Intrinsics, stamp: Data) -> Data:
    model, count = ("plumb_bob", 5) if len(lens.distortion) <= 5 else ("rational_polynomial", 8)
    model, count = ("kannala_brandt", 4) if lens.fisheye else (model, count)
    return {
        "timestamp": stamp,
        "frame_id": camera,
        "width": lens.width,
        "height": lens.height,
        "distortion_model": model,
        "D": np.pad(lens.distortion, (0, count))[:count].tolist(),
        "K": lens.matrix.ravel().tolist(),
        "R": np.eye(3).ravel().tolist(),
        "P": np.pad(lens.matrix, ((0, 0), (0, 1))).ravel().tolist(),
    }


def annotations(seen: Observation, stamp: Data) -> Data:
    """Gives each estimate's cuboid and name, over its picture."""
    lines, texts = [], []
    for estimate in seen.estimates:
        corners = estimate.projected_cuboid(seen.frame.intrinsics) + 0.5  # From a pixel's corner.
        lines.append(
            {
                "timestamp": stamp,
                "type": _LINE_LIST,
                "points": [_named("xy", corners[end]) for edge in CUBOID_EDGES for end in edge],
                "outline_color": _named("rgba", SEEN),
                "outline_colors": [],
                "fill_color": _named("rgba", (0, 0, 0, 0)),
                "thickness": 2,
            }
        )
        texts.append(
            {
                "timestamp": stamp,
                "position": _named("xy", corners.min(axis=0)),
                "text": f"{estimate.name} {estimate.score:.2f}",
                "font_size": 14,
                "text_color": _named("rgba", _WHITE),
                "background_color": _named("rgba", _SHADE),
            }
        )
    return {"circles": [], "points": lines, "texts": texts}


def log_lines(message: Message, stamp: Data) -> Iterator[Entry]:
    key = {"notes": "text", "transitions": "state", "result": "message"}.get(message.topic)
    if key:
        level = _INFO if message.data.get("success", True) else _ERROR
        about = {"name": message.topic, "file": "", "line": 0}
        yield "/log", {"timestamp": stamp, "level": level, "message": message.data[key]} | about


class SceneTopics:
    """Follows a run's messages, and gives its transforms and each layer of its drawing."""

    def __init__(self, header: Data) -> None:
        self._drawing, self._latest, self._due = Drawing(header), dict[str, Any](), 0.0

    def after(self, message: Message, stamp: Data) -> Iterator[Entry]:
        self._latest[message.topic] = message.data
        # In simulation it keeps time with the truth, so that a hand and what it holds agree.
        pace = "truth" if "truth" in self._latest else "joint_states"
        is_due = message.topic == pace and message.time >= self._due
        if not (is_due and "joint_states" in self._latest) and message.topic != "result":
            return
        self._due = message.time + _INTERVAL
        transforms = [
            {
                "timestamp": stamp,
                "parent_frame_id": BASE,
                "child_frame_id": name,
                "translation": dict(zip("xyz", row[:3], strict=True)),
                "rotation": dict(zip("xyzw", row[3:], strict=True)),
            }
            for name, row in self._drawing.frames(self._latest).items()
        ]
        yield "/tf", {"transforms": transforms}
        for layer, items in self._drawing.changed_layers(self._latest).items():
            # One message holds a whole layer, since a jump in time brings only each topic's last.
            by_frame = defaultdict(list)
            for item in items:
                by_frame[item.frame].append(item)
            entities = [self._entity(frame, own, stamp) for frame, own in by_frame.items()]
            deletion = {"timestamp": stamp, "type": _DELETE_ALL, "id": ""}
            yield f"/scene/{layer}", {"deletions": [deletion], "entities": entities}

    def _entity(self, frame: str, items: list[Item], stamp: Data) -> Data:
        kinds = "cubes lines triangles texts metadata arrows spheres cylinders models"
        shapes: dict[str, list[Data]] = {kind: [] for kind in kinds.split()}
        for item in items:
            placed = {"pose": _pose(item.pose), "color": _named("rgba", item.colour or SEEN)}
            if item.line is not None:
                style = {"type": _LINE_STRIP, "thickness": 3, "scale_invariant": True}
                points = {"points": _points("xyz", item.line), "colors": [], "indices": []}
                shapes["lines"].append(placed | style | points)
            elif item.size is not None:
                colour = _named("rgba", item.colour or (*SEEN[:3], 0.4))
                shapes["cubes"].append(placed | {"size": _named("xyz", item.size), "color": colour})
            elif item.model:
                models = self._drawing.models[item.model]
                shapes["triangles"] += [placed | _triangles(surface) for surface in models]
            if item.label:
                above = _pose(Pose.at(item.pose.position + 0.03 * Z))
                style = {"billboard": True, "font_size": 13, "scale_invariant": True}
                white = {"pose": above, "color": _named("rgba", _WHITE), "text": item.label}
                shapes["texts"].append(style | white)
        about = {"timestamp": stamp, "frame_id": frame, "id": frame, "lifetime": timestamp(0)}
        return about | {"frame_locked": True} | shapes


def _triangles(surface: Surface) -> Data:
    colours = np.empty((0, 3)) if surface.texture is None else surface.vertex_colours
    opaque = np.pad(colours, ((0, 0), (0, 1)), constant_values=1)
    return {
        "color": _named("rgba", (*surface.rgb, 1)),
        "points": _points("xyz", surface.vertices),
        "colors": _points("rgba", np.round(opaque, 2)),
        "indices": surface.faces.ravel().tolist(),
    }


def _pose(pose: Pose) -> Data:
    return {
        "position": _named("xyz", pose.position),
        "orientation": _named("xyzw", pose.quaternion_xyzw),
    }


def _named(keys: str, values: Iterable[float]) -> dict[str, float]:
    return {key: round(float(value), 4) for key, value in zip(keys, values, strict=True)}


def _points(keys: str, rows: Array) -> list[dict[str, float]]:
    return [dict(zip(keys, row, strict=True)) for row in rows.round(4).tolist()]
