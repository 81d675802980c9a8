"""Runs a program in another Python, and talks to it in JSON lines on standard input and output.

Each line sent is `{"op", "id"?, ...arguments}`. One with an `id` is answered by `{"id", "result"}`
or `{"id", "error"}`. Any other line from the worker is an event.
"""

import base64
import json
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.geometry import Array

_EXIT_TIMEOUT = 3.0  # s that a worker gets to stop its hardware and exit, before it is killed.
_STDERR_TAIL = 600  # Bytes of its standard error that a message quotes: a traceback's last lines.


class Worker:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        on_event: Callable[[dict[str, Any]], None] = lambda event: None,
    ) -> None:
        self._name, self._on_event, self._ids = name, on_event, count()
        self._answers: dict[int, Future[Any]] = {}
        self._writing, self._stderr = threading.Lock(), tempfile.TemporaryFile()  # noqa: SIM115
        self.has_ended = False
        try:
            # In a process group of its own, so that Ctrl-C leaves it there to stop the arms.
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                env=environment,
                process_group=0,
            )
        except OSError as error:
            raise InputError(f"{name} does not start: {command[0]}: {error.strerror}.") from error
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, op: str, **arguments: object) -> None:
        """Sends a line and expects no answer. If the worker has ended, it is silently dropped."""
        assert self.process.stdin
        with self._writing, suppress(BrokenPipeError, ValueError):
            self.process.stdin.write(json.dumps({"op": op, **arguments}).encode() + b"\n")
            self.process.stdin.flush()

    def ask(self, op: str, patience: float, **arguments: object) -> Any:
        """Sends a request, and waits up to `patience` seconds for its result.

        Raises InputError if the worker refuses it, or TaskError if the worker does not answer.
        """
        number = next(self._ids)
        self._answers[number] = answer = Future[Any]()
        if self.has_ended:
            raise self._ended_error()
        self.send(op, id=number, **arguments)
        try:
            return answer.result(patience)
        except TimeoutError:
            late = f"{self._name} did not answer '{op}' within {patience:g} s."
            raise TaskError(Reason.STOPPED, late) from None

    def close(self) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_EXIT_TIMEOUT)
        self.process.kill()
        self.process.wait()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                # A login script on the way may print a greeting, and a kill may cut a line short.
                if not (line.startswith(b"{") and line.endswith(b"\n")):
                    continue
                message = json.loads(line)
                if "id" not in message:
                    self._on_event(message)
                elif "error" in message:
                    self._answers.pop(message["id"]).set_exception(InputError(message["error"]))
                else:
                    self._answers.pop(message["id"]).set_result(message["result"])
        self.has_ended = True
        for answer in list(self._answers.values()):
            answer.set_exception(self._ended_error())

    def _ended_error(self) -> TaskError:
        self._stderr.seek(0)
        said = self._stderr.read()[-_STDERR_TAIL:].decode(errors="replace").strip()
        return TaskError(Reason.STOPPED, f"{self._name} has ended. {said}".strip())


def pixels_of(picture: Mapping[str, Any]) -> Array:
    """Decodes a worker's picture, `{"height", "data"}` in base64, to (height, bytes of a row)."""
    return np.frombuffer(base64.b64decode(picture["data"]), np.uint8).reshape(picture["height"], -1)
