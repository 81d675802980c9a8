"""The console's page: a live view that also takes orders, and lists earlier runs."""

import mimetypes
import queue
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from grasp_app.errors import InputError
from grasp_app.files.documents import Section, read_json, validate
from grasp_app.perception.estimates import Estimate
from grasp_app.record import log, report, words
from grasp_app.record.drawing import Drawing, Item, Latest
from grasp_app.record.live import LiveView
from grasp_app.record.pages import render
from grasp_app.record.reading import Record, read_header
from grasp_app.record.server import Reply

_MAX_RUNS = 200  # The newest that are listed.
_FAR = 10.0  # m, which is beyond any table.
_RUN_FILES = (report.FILE, *report.LINKED_FILES)


class Order(Section):
    """What the operator has asked for on the page."""

    do: Literal["connect", "look", "measure", "plan", "confirm", "cancel", "finish"]
    panel: int
    """They were looking at the panel with this number."""
    thing: int | None = None
    to: tuple[float, float] | None = None
    yaw_deg: float | None = None
    onto: int | str | None = None
    into: str | None = None
    upright: bool = False


class _Click(Section):
    """A point of a picture, as shares of its width and height."""

    across: float
    down: float


class ConsoleView(LiveView):
    """It only passes orders on. Whoever takes them drives the robot."""

    def __init__(self, runs: Path) -> None:
        self._runs, self._orders = runs, queue.SimpleQueue[Order]()
        self._panel: dict[str, Any] = {"number": 0, "phase": "busy", "text": "Starting"}
        self._panel_lock, self._plan = threading.Lock(), list[Item]()
        self._shown_plan: list[Item] | None = None
        super().__init__()

    @property
    def drawing(self) -> Drawing:
        assert self._run
        return self._run.drawing

    def offer(self, phase: str, text: str, plan: list[Item] | None = None, **more: object) -> None:
        """Replaces the panel. Orders that were meant for an earlier one are refused from now on."""
        with self._panel_lock:
            about = {"number": self._panel["number"] + 1, "phase": phase, "text": text}
            self._panel, self._plan = about | more, plan or []

    def next_order(self, patience: float) -> Order | None:
        with suppress(queue.Empty):
            return self._orders.get(timeout=patience)
        return None

    def close(self) -> None:
        self._server.close()

    def _get(self, path: str, query: dict[str, Any]) -> Reply | None:
        match path.split("/"):
            case [""]:
                return Reply.page(render("console.html"))
            case ["aim"]:
                return Reply.json(self._aimed_at(validate(_Click, query, "The click")))
            case ["runs"]:
                return Reply.json([row for row in map(_about, self._folders().values()) if row])
            case ["runs", name, file] if file in _RUN_FILES and name in self._folders():
                return self._stored(self._runs / name / file)
        return super()._get(path, query)

    def _post(self, path: str, order: dict[str, Any]) -> Reply | None:
        if path != "orders":
            return super()._post(path, order)
        checked = validate(Order, order, "The order")
        with self._panel_lock:
            if checked.panel != self._panel["number"] or self._panel["phase"] == "busy":
                raise InputError("The robot has moved on since. Look at the page again.")
            self._panel = self._panel | {"phase": "busy", "text": "Working"}
        self._orders.put(checked)
        return Reply.json({})

    def _layers(self, drawing: Drawing, latest: Latest) -> dict[str, list[Item]]:
        layers = super()._layers(drawing, latest)
        for name in ("truth", "goal", "path"):  # It shows what the robot knows, and its own plan.
            layers.pop(name, None)
        if (plan := self._plan) is not self._shown_plan:
            layers["plan"] = self._shown_plan = plan
        return layers

    def _now(self, since: int) -> dict[str, Any]:
        panel = self._panel
        return super()._now(since) | {"panel": panel}

    def _aimed_at(self, click: _Click) -> dict[str, list[float]]:
        """Gives the middle of the object that the waist camera shows at a click, or else the spot
        on the table there."""
        if not (self._run and (picture := self._run.pictures.get("waist"))):
            return {}
        lens, drawing = picture.frame.intrinsics, self._run.drawing
        camera = drawing.calibration.base_from_camera.pose
        ray = lens.rays(np.multiply((click.across, click.down), lens.size) - 0.5)
        known = self._run.latest.get("world", {}).get("objects", [])
        things = [Estimate.from_record(entry) for entry in known]
        for thing in sorted(things, key=lambda each: each.pose.distance_to(camera)):
            if thing.box.moved(camera.inverse()).hides(_FAR * ray)[0]:
                return {"thing": thing.pose.position.tolist()}
        table_from_camera = drawing.table.inverse() @ camera
        eye, along = table_from_camera.position, table_from_camera.rotation @ ray[0]
        if along[2] >= 0:
            return {}
        return {"spot": drawing.table.apply(eye - along * eye[2] / along[2]).tolist()}

    def _folders(self) -> dict[str, Path]:
        """Gives the runs that have ended, newest first."""
        running = self.folder if not (self._run and self._run.is_written) else None
        logs = sorted(self._runs.glob(f"*/{log.FILE}"), reverse=True)[:_MAX_RUNS]
        return {file.parent.name: file.parent for file in logs if file.parent != running}

    def _stored(self, file: Path) -> Reply | None:
        if file.name == report.FILE and not file.exists():  # That run was killed.
            with self._panel_lock:  # So that no motion begins while this takes the processor.
                if self._panel["phase"] == "busy":
                    raise InputError("This run has no report yet. Ask again when the robot rests.")
                report.write_report(Record(file.parent), file)
        kind = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        return Reply(file.read_bytes(), kind, is_stored=True) if file.is_file() else None


def _about(folder: Path) -> dict[str, str] | None:
    with suppress(InputError, KeyError, TypeError):
        file = folder / "result.json"
        result = read_json(file) if file.exists() else None
        verdict, job = words.verdict(result), (result or read_header(folder))["job"]
        about = {"name": folder.name, "request": words.request(job)}
        return about | {"tone": verdict.tone, "title": verdict.title}
    return None
