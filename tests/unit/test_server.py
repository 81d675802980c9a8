"""Who may reach the console, and which of their orders it passes on."""

import json
import socket
import struct
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from grasp_app.record.console_view import ConsoleView
from tests.support import MARKUP


@pytest.fixture
def view(tmp_path):
    with closing(ConsoleView(tmp_path / "runs")) as console:
        console.offer("planned", "Is this right?")
        yield console


def ask(view, path, order=None, **headers):
    """Gives the status, the content and the headers of the reply. A path may start with a slash."""
    address = urlsplit(view.address)
    body = order if order is None or isinstance(order, bytes) else json.dumps(order)
    with closing(HTTPConnection(address.hostname, address.port)) as connection:
        path = path if path.startswith("/") else address.path + path
        connection.request("GET" if order is None else "POST", path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode(), reply.headers


def test_only_its_own_page_at_its_secret_loopback_address_is_heard(view):
    own, confirm = urlsplit(view.address), {"do": "confirm", "panel": 1}
    assert own.hostname == "127.0.0.1"
    for path in ("/", "/now", "/orders", "/guess/orders", own.path[:-2] + "/orders"):
        assert ask(view, path)[0] == ask(view, path, confirm)[0] == 404
    for headers in (
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "example.test", "Origin": "http://example.test"},
    ):
        for path, order in (("orders", confirm), ("stop", {}), ("now", None)):
            assert ask(view, path, order, **headers)[0] == 403
    assert ask(view, "stop")[0] == 404  # A mere link does nothing.
    assert view.next_order(0) is None and not view.stop.is_set()
    assert ask(view, "orders", confirm, Origin=f"http://{own.netloc}")[0] == 200
    assert view.next_order(0).do == "confirm"


def test_an_order_counts_once_and_only_for_the_plan_that_was_shown(view):
    assert ask(view, "orders", {"do": "confirm", "panel": 0})[0] == 400
    assert [ask(view, "orders", {"do": "confirm", "panel": 1})[0] for _ in range(2)] == [200, 400]
    assert view.next_order(0) and view.next_order(0) is None
    assert ask(view, "stop", {})[0] == 200 and view.stop.is_set()  # Even while it is busy.


@pytest.mark.parametrize(
    "order",
    [
        b"{",
        b"[1]",
        b" " * 10_001,
        b'{"do": "plan", "panel": 1, "to": [NaN, 0]}',
        {"do": "move", "panel": 1},
        {"do": "plan", "panel": 1, "joints": [0]},
    ],
    ids=range(6),
)
def test_a_bad_order_is_refused(view, order):
    assert ask(view, "orders", order)[0] == 400
    assert view.next_order(0) is None


def test_earlier_runs_are_listed_and_nothing_else_is_served(view, tmp_path):
    (run := tmp_path / "runs/one").mkdir(parents=True)
    result = {"success": True, "message": "Done.", "job": {"kind": "give", "name": "soup"}}
    result["operator"] = {"success": False, "note": "it fell"}
    files = {
        "run.mcap": "",
        "result.json": json.dumps(result),
        "report.html": MARKUP,
        "own.txt": "",
    }
    for name, text in files.items():
        (run / name).write_text(text)
    (tmp_path / "result.json").write_text("private")
    (listed,) = json.loads(ask(view, "runs")[1])
    assert (listed["request"], listed["tone"]) == ("Hand the soup to a person.", "bad")
    assert "sandbox" in ask(view, "runs/one/report.html")[2]["Content-Security-Policy"]
    for path in ("runs/one/own.txt", "runs/../result.json", "runs/%2e%2e/result.json"):
        assert ask(view, path)[0] == 404


def test_a_tab_that_closes_in_the_middle_of_a_reply_prints_nothing(view, capfd, caplog):
    address = urlsplit(view.address)
    for _ in range(5):
        with socket.create_connection((address.hostname, address.port)) as tab:
            tab.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            tab.sendall(f"GET {address.path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
    assert ask(view, "")[0] == 200
    assert not capfd.readouterr().err and not caplog.text
