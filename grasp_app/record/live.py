"""Shows a run in the browser while it happens, and lets the operator stop it."""

import threading
import time
from collections import deque
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.geometry import Array, Pose
from grasp_app.perception.estimates import Estimate
from grasp_app.perception.overlay import with_cuboids
from grasp_app.record import report, words
from grasp_app.record.drawing import Drawing, Item, Latest
from grasp_app.record.events import Event, GraspTarget, Observation
from grasp_app.record.pages import encoded, render
from grasp_app.record.server import LocalServer, Reply

_WATCHED = 3.0  # s since a page last asked, within which someone counts as watching.
_HANDOVER = 5.0  # s that the server outlives a run at most, so that the page can fetch the report.
_CATCH_UP = 0.2  # s. A simulation that is further behind the wall clock does not hurry after it.


@dataclass(frozen=True, eq=False)
class _Picture:
    frame: Frame
    estimates: list[Estimate] | None
    """The robot found these in it. With None, it was taken only for the page."""
    latest: Latest
    taken: float = field(default_factory=time.monotonic)


@dataclass(eq=False)
class _Run:
    """The control loop fills this in, and never waits for a page."""

    drawing: Drawing
    folder: Path | None
    time: float = 0.0
    paced_to: float = 0.0
    latest: dict[str, Any] = field(default_factory=dict)
    held_back: dict[str, Any] = field(default_factory=dict)
    notes: deque[tuple[float, str]] = field(default_factory=lambda: deque(maxlen=12))
    pictures: dict[str, _Picture] = field(default_factory=dict)
    is_written: bool = False
    sent_models: set[str] = field(default_factory=set)
    parts: dict[tuple[str, str], tuple[int, object]] = field(default_factory=dict)
    """Each layer and model is here as JSON, with the revision at which it last changed."""


class LiveView:
    """Serves a run's latest events as a web page, and slows a simulation to real time."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        """This is set once the operator has pressed Stop."""
        self.folder: Path | None = None
        """The next run's files are written here."""
        self._run: _Run | None = None
        self._revision, self._drawing_lock = 0, threading.Lock()
        self._asked_at = self._due = -np.inf
        self._has_report = threading.Event()
        self._server = LocalServer(self._get, self._post)
        self.address = self._server.address

    @property
    def is_watched(self) -> bool:
        return time.monotonic() - self._asked_at < _WATCHED

    def note(self, event: Event) -> None:
        if isinstance(event, Observation):
            self.show(event.camera, event.frame, event.estimates or None)
            return
        message = event.as_message() if isinstance(event, GraspTarget) else event
        if message.topic == "run":
            self._run = _Run(Drawing(message.data), self.folder, latest={"run": message.data})
        if not (run := self._run):
            return
        if message.topic == "notes":
            run.notes.append((message.time, message.data["text"]))
        elif message.topic == "truth":
            passed = message.time - run.paced_to
            self._due = max(self._due + passed, time.monotonic() - _CATCH_UP)
            run.paced_to = message.time
            run.latest |= {"truth": message.data} | run.held_back
            time.sleep(max(self._due - time.monotonic(), 0))
        # The truth comes less often than the joints. A hand must not run ahead of what it holds.
        is_early = (
            message.topic == "joint_states" and {"truth", "joint_states"} <= run.latest.keys()
        )
        (run.held_back if is_early else run.latest)[message.topic] = message.data
        run.time = message.time

    def show(self, camera: str, frame: Frame, estimates: list[Estimate] | None = None) -> None:
        """Shows a picture with what was found in it or, by default, with what the robot knows."""
        if run := self._run:
            run.pictures[camera] = _Picture(frame, estimates, run.latest.copy())

    def age_of(self, camera: str) -> float:
        """Gives the seconds since a camera's picture was last replaced."""
        picture = self._run and self._run.pictures.get(camera)
        return time.monotonic() - picture.taken if picture else np.inf

    def end_run(self) -> None:
        """Says that the run's files are written."""
        if self._run:
            self._run.is_written = True

    def close(self) -> None:
        self.end_run()
        if self.is_watched and self._report_file():
            self._has_report.wait(_HANDOVER)
            time.sleep(_CATCH_UP)  # For the reply to leave.
        self._server.close()

    def _get(self, path: str, query: dict[str, Any]) -> Reply | None:
        kind, _, name = path.partition("/")
        if path == "":
            return Reply.page(render("live.html"))
        if path == "now":
            self._asked_at, since = time.monotonic(), query.get("since", "")
            return Reply.json(self._now(int(since) if since.isdecimal() else 0))
        if kind == "cameras" and self._run and name in self._run.pictures:
            return Reply(encoded(_with_overlays(self._run, name)), "image/jpeg")
        if path == report.FILE and (file := self._report_file()):
            reply = Reply(file.read_bytes(), "text/html; charset=utf-8", is_stored=True)
            self._has_report.set()
            return reply
        return None

    def _post(self, path: str, order: dict[str, Any]) -> Reply | None:
        if path != "stop":
            return None
        self.stop.set()
        return Reply.json({})

    def _report_file(self) -> Path | None:
        run = self._run
        file = run.folder / report.FILE if run and run.folder and run.is_written else None
        return file if file and file.is_file() else None

    def _layers(self, drawing: Drawing, latest: Latest) -> dict[str, list[Item]]:
        return drawing.changed_layers(latest)

    def _now(self, since: int) -> dict[str, Any]:
        """Gives the run's state, with the layers and models that are newer than a revision."""
        if not (run := self._run):
            return {"has_begun": False, "is_stopping": self.stop.is_set()}
        latest, drawing, news = run.latest.copy(), run.drawing, dict[str, Any](layers={}, models={})
        with self._drawing_lock:
            revision = self._revision = self._revision + 1
            changed = drawing.as_json(self._layers(drawing, latest), run.sent_models)
            for kind, parts in changed.items():
                run.parts |= {(kind, name): (revision, part) for name, part in parts.items()}
            for (kind, name), (changed_at, part) in run.parts.items():
                news[kind] |= {name: part} if changed_at > since else {}
        result = latest.get("result")
        return news | {
            "has_begun": True,
            "is_stopping": self.stop.is_set(),
            "revision": revision,
            "request": words.request(latest["run"]["job"] | (result or {}).get("job", {})),
            "time": run.time,
            "state": latest.get("transitions", {}).get("state", "starting"),
            "notes": list(run.notes.copy()),
            "focus": drawing.focus,
            "frames": drawing.frames(latest),
            "cameras": {name: each.frame.time for name, each in run.pictures.copy().items()},
            "verdict": result and asdict(words.verdict(result)),
            "figures": [asdict(each) for each in words.figures((result or {}).get("metrics", {}))],
            "folder": run.folder and str(run.folder.resolve()),
            "has_report": bool(self._report_file()),
        }


def _with_overlays(run: _Run, camera: str) -> Array:
    picture = run.pictures[camera]
    if picture.estimates is not None:
        return with_cuboids(picture.frame, picture.estimates)
    frames = {
        name: Pose.from_quaternion(row[:3], row[3:])
        for name, row in run.drawing.frames(picture.latest).items()
    }
    world = picture.latest.get("world", {"objects": [], "held": []})
    known = [Estimate.from_record(entry) for entry in world["objects"]]
    known += [Estimate.from_record(e).moved(frames[f"{e['arm']}/tool"]) for e in world["held"]]
    seen = [each.moved(frames[camera].inverse()) for each in known if camera in frames]
    lens = picture.frame.intrinsics
    return with_cuboids(picture.frame, [e for e in seen if lens.sees(e.pose.position[None])[0]])
