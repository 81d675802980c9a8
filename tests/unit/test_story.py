"""When a report says that a run went wrong."""

import pytest

from grasp_app.record import story
from grasp_app.record.events import Message
from grasp_app.record.log import LogWriter
from grasp_app.record.reading import Record

MISSED = "The fingers closed to 0 mm."
EVENTS = [
    Message(0, "run", {"format_version": 2}),
    Message(0, "transitions", {"state": "grasp"}),
    Message(0, "notes", {"text": "left arm"}),
    Message(2, "notes", {"text": MISSED}),
    Message(2.001, "transitions", {"state": "recover"}),
    Message(5, "targets", {"moment": "release"}),
]


@pytest.mark.parametrize(
    ("result", "time"),
    [
        ({"success": True}, None),
        ({"message": MISSED}, 2),  # And not when it had tidied up.
        ({"message": f"It had to leave one: {MISSED}"}, 2),
        ({"message": "The operator stopped it."}, 8),
        ({"believed": True, "metrics": {"place_error_mm": 20}}, 5),
        ({"success": True, "believed": True, "operator": {"success": False, "note": ""}}, 8),
        ({"message": MISSED, "harm": [{"time": 1, "what": "It hit the mug."}]}, 1),
    ],
)
def test_a_failure_is_marked_when_it_happened(result, time, tmp_path):
    usual = {"success": False, "believed": False, "message": "", "states": [{"end": 8}]}
    log = LogWriter(tmp_path / "run.mcap")
    for event in (*EVENTS, Message(8.5, "result", usual | result)):
        log.note(event)
    log.close()
    record = Record(tmp_path)
    assert story.failure_time(record) == time
    grasp, _ = story.steps(record, story.marks(record, None))
    assert [(line.tone, line.text) for line in grasp.lines][:2] == [
        ("", "left arm"),
        ("warn", MISSED),
    ]
