"""Serves pages to this machine's own browser, behind a secret address."""

import json
import logging
import secrets
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from grasp_app.errors import InputError

_MAX_BODY = 10_000  # Bytes. An order is a few dozen.
_PATIENCE = 10  # s for a browser to send its request, or take the reply.


@dataclass(frozen=True)
class Reply:
    content: bytes
    kind: str
    is_stored: bool = False
    """It comes from a file, so any script in it is kept from acting as one of our pages."""

    @classmethod
    def json(cls, data: object) -> "Reply":
        return cls(json.dumps(data).encode(), "application/json")

    @classmethod
    def page(cls, html: str) -> "Reply":
        return cls(html.encode(errors="replace"), "text/html; charset=utf-8")


Route = Callable[[str, dict[str, Any]], Reply | None]
"""This answers a path, given the query or the posted JSON. It gives None for an unknown path, and
raises InputError to refuse."""


class LocalServer(ThreadingHTTPServer):
    """It answers only on loopback, under its secret, and to its own pages."""

    def __init__(self, get: Route, post: Route) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes = {"GET": get, "POST": post}
        self.secret = secrets.token_urlsafe(16)  # Other users and other sites cannot guess it.
        self.address = f"http://127.0.0.1:{self.server_port}/{self.secret}/"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Keeps quiet about a tab that was closed in the middle of a reply."""
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            logging.getLogger(__name__).exception("A page's request failed")


class _Handler(BaseHTTPRequestHandler):
    server: LocalServer
    timeout = _PATIENCE

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        secret, slash, path = address.path[1:].partition("/")
        if not (slash and secrets.compare_digest(secret.encode(), self.server.secret.encode())):
            self.send_error(HTTPStatus.NOT_FOUND)
        elif self._is_foreign():
            self.send_error(HTTPStatus.FORBIDDEN)
        else:
            self._answer(unquote(path), dict(parse_qsl(address.query)))

    do_POST = do_GET  # noqa: N815

    def log_message(self, format: str, *args: object) -> None:
        """Logs no requests, because the terminal belongs to the task."""

    def _is_foreign(self) -> bool:
        """Says whether another site's page asks, directly or by a name that it has pointed here.
        Any port will do, so that the page works through `ssh -L`."""
        host = self.headers.get("Host", "")
        is_local = host.partition(":")[0] in ("127.0.0.1", "localhost")
        return not is_local or self.headers.get("Origin") not in (None, f"http://{host}")

    def _answer(self, path: str, query: dict[str, Any]) -> None:
        try:
            given = self._posted() if self.command == "POST" else query
            status, reply = HTTPStatus.OK, self.server.routes[self.command](path, given)
        except InputError as error:
            status = HTTPStatus.BAD_REQUEST
            reply = Reply(str(error).encode(errors="replace"), "text/plain; charset=utf-8")
        if reply is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        self.send_response(status)
        policy = (
            "frame-ancestors 'none'" + "; sandbox allow-scripts allow-downloads" * reply.is_stored
        )
        for name, value in {
            "Content-Type": reply.kind,
            "Content-Length": str(len(reply.content)),
            "Content-Security-Policy": policy,
            "Cache-Control": "no-store",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.content)

    def _posted(self) -> dict[str, Any]:
        try:
            length = int(self.headers.get("Content-Length", 0))
            if 0 <= length <= _MAX_BODY:
                return dict(json.loads(self.rfile.read(length) or b"{}"))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError("The request is not a JSON object.") from error
        raise InputError(f"The request is over the limit of {_MAX_BODY} bytes.")
