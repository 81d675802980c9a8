"""The JSON schema of each topic in the log.

They keep to what Foxglove's parser takes: each field has one type, and no array holds arrays.
"""

from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]

_NUMBER, _INTEGER = {"type": "number"}, {"type": "integer"}
_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}


def _each(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _fields(
    optional: Schema | None = None, nullable: Schema | None = None, **required: Schema
) -> Schema:
    """Describes an object. Foxglove refuses a type that may be null, so those fields are declared
    under `patternProperties`, which it does not read."""
    schema = {"type": "object", "properties": required | (optional or {}), "required": [*required]}
    patterns = {
        f"^{name}$": field | {"type": [field["type"], "null"]}
        for name, field in (nullable or {}).items()
    }
    return schema | ({"patternProperties": patterns} if patterns else {})


def _numbers(*names: str) -> Schema:
    return _fields(**dict.fromkeys(names, _NUMBER))


_NUMBERS, _ANY = _each(_NUMBER), _fields()
_POSED: dict[str, Any] = {"position": _NUMBERS, "quaternion_xyzw": _NUMBERS}
_POSE, _BOX = _fields(**_POSED), _fields(size=_NUMBERS, **_POSED)
_ESTIMATED = {"name": _TEXT, "score": _NUMBER, "time": _NUMBER, "covariance": _NUMBERS} | _POSED
_ESTIMATE = _fields({"size": _NUMBERS}, **_ESTIMATED)
_SURFACE = _fields({"uv": _TEXT, "texture": _TEXT}, vertices=_TEXT, faces=_TEXT, rgb=_NUMBERS)
_BODIES = _each(_fields(name=_TEXT, surfaces=_each(_SURFACE)))
_ARM_STATE = _fields(joints=_NUMBERS, force=_NUMBERS, opening=_NUMBER, gripping=_FLAG)
_RUN: dict[str, Any] = {
    "format_version": _INTEGER, "task": _TEXT, "backend": _TEXT, "rig": _INTEGER,
    "seed": _INTEGER, "dry_run": _FLAG, "job": _ANY,
}  # fmt: skip

_OWN = {
    "run": _fields(
        {"task_file": _TEXT},
        **_RUN,
        started=_TEXT,
        settings=_ANY,
        calibration=_ANY,
        weights_sha256=_ANY,
        scene=_ANY,
        bodies=_each(_fields(name=_TEXT, size=_NUMBERS)),
    ),
    "transitions": _fields(state=_TEXT),
    "notes": _fields(text=_TEXT),
    "objects": _fields(objects=_each(_ESTIMATE)),
    "world": _fields(objects=_each(_ESTIMATE), held=_each(_fields(arm=_TEXT, **_ESTIMATED))),
    "people": _fields(boxes=_each(_BOX)),
    "obstacles": _fields(columns=_each(_fields({"name": _TEXT}, position=_NUMBERS, size=_NUMBERS))),
    "grasps": _fields(arm=_TEXT, template=_TEXT, merit=_NUMBER, rejected=_TEXT, **_POSED),
    "targets": _fields(moment=_TEXT, arm=_TEXT, believed=_ESTIMATE, wanted=_POSE),
    "pushes": _fields(name=_TEXT, start=_NUMBERS, end=_NUMBERS),
    "plans": _fields(arm=_TEXT, ticks=_INTEGER, waypoints=_each(_fields(joints=_NUMBERS))),
    "commands": _fields(
        nullable={"opening": _NUMBER, "squeeze": _NUMBER}, arm=_TEXT, joints=_NUMBERS
    ),
    "bodies": _fields(objects=_BODIES, people=_BODIES, wedges=_BODIES),
    "truth": _fields(objects=_each(_POSE), people=_each(_POSE)),
    "errors": _fields(
        moment=_TEXT,
        miss_mm=_NUMBER,
        perception_mm=_NUMBER,
        calibration_mm=_NUMBER,
        control_mm=_NUMBER,
    ),
    "estimates": _fields(
        nullable={"table": _POSE},
        captured=_NUMBER,
        searched=_FLAG,
        intrinsics=_fields(width=_INTEGER, height=_INTEGER, distortion=_NUMBERS, fisheye=_FLAG),
        objects=_each(_ESTIMATE),
    ),
    "result": _fields(
        nullable={
            "reason": _TEXT,
            "harm": _each(_fields(kind=_TEXT, what=_TEXT, time=_NUMBER)),
            "operator": _fields(nullable={"success": _FLAG}, note=_TEXT),
        },
        **_RUN,
        robot=_TEXT,
        success=_FLAG,
        believed=_FLAG,
        message=_TEXT,
        attempts=_INTEGER,
        states=_each(_fields(name=_TEXT, start=_NUMBER, end=_NUMBER)),
        truth=_each(_fields(name=_TEXT, start=_POSE, end=_POSE, max_lift=_NUMBER)),
        metrics=_ANY | {"additionalProperties": {"type": ["number", "null"]}},
    ),
}

# Foxglove's own messages, with the fields that are written here.
_TIME = _fields(sec=_INTEGER, nsec=_INTEGER) | {"title": "time"}
_XY, _XYZ, _XYZW, _RGBA = (_numbers(*names) for names in ("xy", "xyz", "xyzw", "rgba"))
_PLACED: dict[str, Any] = {"pose": _fields(position=_XYZ, orientation=_XYZW), "color": _RGBA}
_MESH = _PLACED | {"points": _each(_XYZ), "colors": _each(_RGBA), "indices": _each(_INTEGER)}
_ENTITY = _fields(
    timestamp=_TIME,
    frame_id=_TEXT,
    id=_TEXT,
    lifetime=_TIME | {"title": "duration"},
    frame_locked=_FLAG,
    cubes=_each(_fields(size=_XYZ, **_PLACED)),
    lines=_each(_fields(type=_INTEGER, thickness=_NUMBER, scale_invariant=_FLAG, **_MESH)),
    triangles=_each(_fields(**_MESH)),
    texts=_each(
        _fields(billboard=_FLAG, font_size=_NUMBER, scale_invariant=_FLAG, text=_TEXT, **_PLACED)
    ),
    **dict.fromkeys(("metadata", "arrows", "spheres", "cylinders", "models"), _each(_ANY)),
)
FOXGLOVE = {
    "CompressedImage": _fields(
        timestamp=_TIME, frame_id=_TEXT, data=_TEXT | {"contentEncoding": "base64"}, format=_TEXT
    ),
    "CameraCalibration": _fields(
        timestamp=_TIME,
        frame_id=_TEXT,
        width=_INTEGER,
        height=_INTEGER,
        distortion_model=_TEXT,
        **dict.fromkeys("DKRP", _NUMBERS),
    ),
    "ImageAnnotations": _fields(
        circles=_each(_ANY),
        points=_each(
            _fields(
                timestamp=_TIME,
                type=_INTEGER,
                points=_each(_XY),
                outline_color=_RGBA,
                outline_colors=_each(_RGBA),
                fill_color=_RGBA,
                thickness=_NUMBER,
            )
        ),
        texts=_each(
            _fields(
                timestamp=_TIME,
                position=_XY,
                text=_TEXT,
                font_size=_NUMBER,
                text_color=_RGBA,
                background_color=_RGBA,
            )
        ),
    ),
    "FrameTransforms": _fields(
        transforms=_each(
            _fields(
                timestamp=_TIME,
                parent_frame_id=_TEXT,
                child_frame_id=_TEXT,
                translation=_XYZ,
                rotation=_XYZW,
            )
        )
    ),
    "SceneUpdate": _fields(
        deletions=_each(_fields(timestamp=_TIME, type=_INTEGER, id=_TEXT)), entities=_each(_ENTITY)
    ),
    "Log": _fields(
        timestamp=_TIME, level=_INTEGER, message=_TEXT, name=_TEXT, file=_TEXT, line=_INTEGER
    ),
}
_FOXGLOVE_TOPICS = {
    "image": "CompressedImage",
    "depth": "CompressedImage",
    "calibration": "CameraCalibration",
    "annotations": "ImageAnnotations",
    "tf": "FrameTransforms",
    "log": "Log",
}


def schema_of(topic: str, keys: Iterable[str]) -> tuple[str, Schema]:
    """Gives the name and the schema of a topic's messages. `keys` are those of one message, which
    matter only for the joint states: they are the names of the robot's arms."""
    kind = topic.rsplit("/", 1)[1]
    if name := "SceneUpdate" if topic.startswith("/scene/") else _FOXGLOVE_TOPICS.get(kind):
        return f"foxglove.{name}", FOXGLOVE[name]
    if kind == "joint_states":
        return f"grasp_app.{kind}", _fields(dict.fromkeys(keys, _ARM_STATE))
    return f"grasp_app.{kind}", _OWN.get(kind, _ANY)  # A user's task may publish its own topic.
