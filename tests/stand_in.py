"""The two ends of a stand-in robot's process, which tests steer as a `Worker`."""

import json
import os
import sys
import threading
import time


def serve(target, tick, requests, answers):
    """Calls `tick` for ever, and between calls answers each request with a method of `target`."""

    def read():
        for line in sys.stdin:
            requests.put(json.loads(line))
        os._exit(0)

    threading.Thread(target=read, daemon=True).start()
    while True:
        tick()
        while not requests.empty():
            request = requests.get()
            answer = {"id": request.pop("id")}
            answer["result"] = getattr(target, request.pop("op"))(**request)
            print(json.dumps(answer), file=answers, flush=True)


def report_once(ask, condition, seconds):
    """Gives the stand-in's first report that meets a condition."""
    deadline = time.monotonic() + seconds
    while not condition(report := ask("report")):
        assert time.monotonic() < deadline, report
        time.sleep(0.02)
    return report
