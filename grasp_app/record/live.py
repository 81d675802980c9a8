"""Shows a run in the browser while it happens, on this machine only."""

import json
import secrets
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from grasp_app.perception.overlay import with_cuboids
from grasp_app.record.events import Event, Message, Observation
from grasp_app.record.pages import picture_uri, render
from grasp_app.record.result import verdict_of
from grasp_app.record.robot_drawing import RobotDrawing

_LAST_POLL = 0.5  # s that the server outlives the run, so that the page can fetch the result.


class LiveView:
    """Serves a run's latest events as a web page, and slows a simulation to real time."""

    def __init__(self) -> None:
        self._latest: dict[str, Any] = {}
        self._notes: deque[str] = deque(maxlen=12)
        self._drawing: RobotDrawing | None = None
        self._observation: Observation | None = None
        self._time, self._began = 0.0, 0.0
        secret = secrets.token_urlsafe(8)  # Other users and other sites cannot guess the address.
        view = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                pages = {
                    f"/{secret}/": ("text/html", view._page),
                    f"/{secret}/now": ("application/json", view._now),
                }
                if self.path not in pages:
                    self.send_error(404)
                    return
                kind, make = pages[self.path]
                self.send_response(200)
                self.send_header("Content-Type", f"{kind}; charset=utf-8")
                self.end_headers()
                self.wfile.write(make().encode())

            def log_message(self, format: str, *args: object) -> None:
                """Logs no requests, because the terminal belongs to the task."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self._server.server_port}/{secret}/"

    def note(self, event: Event) -> None:
        self._time = event.time
        if isinstance(event, Observation):
            self._observation = event
        elif isinstance(event, Message):
            self._latest[event.topic] = event.data
            if event.topic == "run":
                self._drawing, self._began = RobotDrawing(event.data), time.monotonic()
                threading.Thread(target=self._server.serve_forever, daemon=True).start()
            elif event.topic == "notes":
                self._notes.append(f"{event.time:5.1f} s  {event.data['text']}")
            elif event.topic == "truth":
                time.sleep(max(self._began + event.time - time.monotonic(), 0))

    def close(self) -> None:
        if self._drawing:
            time.sleep(_LAST_POLL)
            self._server.shutdown()
        self._server.server_close()

    def _page(self) -> str:
        return render("live.html", shapes=self._drawing.shapes if self._drawing else [])

    def _now(self) -> str:
        latest, observation = self._latest, self._observation
        result, state = latest.get("result"), latest.get("joint_states")
        running = f"{self._time:.1f} s, {latest.get('transitions', {}).get('state', '')}"
        return json.dumps(
            {
                "heading": f"{verdict_of(result)}. {result['message']}" if result else running,
                "ended": result is not None,
                "notes": list(self._notes),
                "picture": picture_uri(with_cuboids(observation.frame, observation.estimates))
                if observation
                else None,
                "poses": self._drawing.poses(state, latest.get("truth", {}).get("objects", []))
                if self._drawing and state
                else [],
            }
        )
