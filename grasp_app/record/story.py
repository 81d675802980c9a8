"""What happened in a run and when, as its log tells it."""

from dataclasses import dataclass, field
from itertools import pairwise

from grasp_app.record.drawing import pose_of
from grasp_app.record.reading import Record
from grasp_app.record.result import as_judged, timeline
from grasp_app.record.words import Figure

_RECOVERING = ("recover", "back_off", "retry")  # The built-in tasks go to these after a setback.


@dataclass(frozen=True)
class Mark:
    """A moment at which something went wrong."""

    time: float
    tone: str
    text: str


@dataclass(frozen=True)
class Step:
    """One visit to a state, with what was said during it."""

    name: str
    start: float
    end: float
    lines: list[Mark] = field(default_factory=list)


def failure_time(record: Record) -> float | None:
    """Gives the moment at which the run went wrong for good, or None if it did not."""
    result = record.result
    if result is None:
        return record.duration
    if as_judged(result)["success"]:
        return None
    if result.get("harm"):
        return float(result["harm"][0]["time"])
    # A task notes a failure when it happens, and may tidy up for a while before it gives up.
    times = [mark.time for mark in _setbacks(record) if mark.text in result["message"]]
    times += [time for time, note in record["notes"] if note["text"] == result["message"]]
    if result["success"]:  # Only the operator says otherwise, and not when.
        times = []
    elif result.get("believed") and "place_error_mm" in result["metrics"]:  # It let go amiss.
        splits = record["targets"] or record["errors"]
        times = [time for time, each in splits if each["moment"] == "release"]
    return times[-1] if times else result["states"][-1]["end"] if result["states"] else 0.0


def marks(record: Record, failure: Mark | None) -> list[Mark]:
    """Gives the setbacks, the harms and the failure, in order."""
    found = _setbacks(record)
    found += [Mark(h["time"], "bad", h["what"]) for h in (record.result or {}).get("harm") or ()]
    if failure:
        found = [
            *(m for m in found if m.time != failure.time or m.text not in failure.text),
            failure,
        ]
    return sorted(found, key=lambda mark: mark.time)


def _setbacks(record: Record) -> list[Mark]:
    """Gives each note that came just before a task began to recover."""
    return [
        Mark(time, "warn", said["text"])
        for (time, said), (_, following) in pairwise(record.narration)
        if "text" in said and following.get("state") in _RECOVERING
    ]


def steps(record: Record, marked: list[Mark]) -> list[Step]:
    visits = timeline(record["transitions"], record.duration)
    visits = visits or [{"name": "start", "start": 0, "end": record.duration}]
    story = [Step(**visit) for visit in visits]
    unsaid, index = {(mark.time, mark.text): mark for mark in marked}, -1
    for time, data in record.narration:
        index += "state" in data
        if "text" in data:
            line = unsaid.pop((time, data["text"]), Mark(time, "", data["text"]))
            story[max(index, 0)].lines.append(line)
    for mark in unsaid.values():
        next((s for s in story[::-1] if s.start < mark.time + 0.001), story[0]).lines.append(mark)
    return story


def miss_as_seen(record: Record) -> Figure | None:
    """Gives how far the robot's own cameras put the last object from where it meant to set it."""
    releases = [(time, each) for time, each in record["targets"] if each["moment"] == "release"]
    if not releases or not record["world"]:
        return None
    time, target = releases[-1]
    gaps = [
        pose_of(thing).distance_to(pose_of(target["wanted"]))
        for thing in record["world"][-1][1]["objects"]
        if thing["name"] == target["believed"]["name"] and thing["time"] > time
    ]
    meaning = "from where it meant to set it, by its own cameras"
    return (
        Figure("Miss, as the robot saw it", f"{min(gaps) * 1000:.1f} mm", meaning) if gaps else None
    )
