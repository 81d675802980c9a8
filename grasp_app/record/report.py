"""`report.html`: what happened in a run, from its log alone."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import numpy as np

from grasp_app.errors import InputError
from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Pose
from grasp_app.record import story, words
from grasp_app.record.drawing import Drawing, Item
from grasp_app.record.events import Topic
from grasp_app.record.pages import picture_uri, relative_link, render, write_page
from grasp_app.record.pictures import annotated
from grasp_app.record.plots import Series, plots
from grasp_app.record.reading import Look, Record
from grasp_app.robot.interfaces import TICK

FILE = "report.html"
# These keep the longest run's report to a few megabytes.
_MAX_MOMENTS, _FEW_PICTURES, _SPREAD, _PICTURE_WIDTH = 500, 10, 25, 480
LINKED_FILES = ("video.mp4", "plan.png", "result.json", "run.mcap")
_NEIGHBOURS = re.compile('(?<=<span id="neighbours">).*?(?=</span>)', re.DOTALL)


def write_report(
    record: Record,
    file: Path,
    replay: dict[str, Any] | None = None,
    deviation: Series | None = None,
) -> None:
    header, result = record.header, record.result
    drawing, duration = Drawing(header), max(record.duration, 0.01)
    job, verdict = header["job"] | (result or {}).get("job", {}), words.verdict(result)
    failed_at, failure = story.failure_time(record), None
    if failed_at is not None:
        text = result["message"] if result and not result["success"] else verdict.detail
        failure = story.Mark(failed_at, verdict.tone, text)
    marks = story.marks(record, failure)
    rejected = Counter(
        (g["arm"], g["template"], g["rejected"]) for _, g in record["grasps"] if g["rejected"]
    )
    beside = [record.file.with_name(name) for name in LINKED_FILES]
    motion = _motion(record, drawing, duration, failed_at)
    write_page(
        file,
        "run.html",
        header=header,
        result=result,
        request=words.request(job),
        verdict=verdict,
        figures=_figures(record),
        failure=failure,
        marks=marks,
        steps=story.steps(record, marks),
        duration=duration,
        replay=replay,
        errors=record["errors"],
        motion=motion | {"subject": job["name"], "is_only_surveyed": not record["world"]},
        cameras=_pictures(record, failed_at),
        plots=plots(record, drawing, duration, deviation or {}),
        rejections=rejected.most_common(12),
        calibration=drawing.calibration.accuracy,
        files={each.name: relative_link(file, each) for each in beside if each.is_file()},
    )


def link_report(file: Path, links: Mapping[str, Path]) -> None:
    """Gives a report links to its neighbours, which were not known when it was written."""
    anchors = render("links.html", links={k: relative_link(file, v) for k, v in links.items()})
    page = file.read_bytes().decode(errors="surrogateescape")
    if (linked := _NEIGHBOURS.sub(lambda _: anchors, page, count=1)) != page:
        with appearing_whole(file) as partial:
            partial.write_bytes(linked.encode(errors="surrogateescape"))


def _figures(record: Record) -> list[words.Figure]:
    result = record.result or {}
    figures = words.figures(result.get("metrics", {}))
    figures += filter(None, [story.miss_as_seen(record)])
    figures.append(words.Figure("Time", f"{record.duration:.1f} s", "on the robot's clock"))
    if result:
        figures.append(words.Figure("Grasps", result["attempts"], "times that the fingers closed"))
    if (harm := result.get("harm")) is not None:
        meaning = "things hit, dropped or disturbed"
        figures.append(words.Figure("Harm", str(len(harm) or "none"), meaning))
    return figures


def _motion(
    record: Record, drawing: Drawing, duration: float, failed_at: float | None
) -> dict[str, Any]:
    """Gives the 3-D view's moments. Each holds only the frames and layers that have changed."""
    times = {*np.arange(0, duration, max(0.1, duration / _MAX_MOMENTS)).tolist(), duration}
    times |= {failed_at} if failed_at is not None else set()
    moments, known, shown, pin = [], set[str](), dict[str, list[float]](), []
    for time in sorted(times):
        latest = dict(_latest(record, time)) | {"result": record.result}
        frames = drawing.frames(latest)
        if time == failed_at:
            pin = [item.to_json() for item in _scene_of_failure(record, latest, frames)]
        elif not any(
            t <= time + 1e-6 < t + plan["ticks"] * TICK + 1 for t, plan in record["plans"]
        ):
            latest.pop("plans", None)  # That motion is over.
        moved = {
            name: row
            for name, row in frames.items()
            if name not in shown or max(map(abs, map(float.__sub__, row, shown[name]))) > 5e-4
        }
        shown |= moved
        changes = drawing.as_json(drawing.changed_layers(latest), known)
        moments.append({"time": round(time, 3), "frames": moved} | changes)
    return {"focus": drawing.focus, "moments": moments, "pin": pin}


def _latest(record: Record, time: float) -> Iterator[tuple[str, Any]]:
    def count_until(topic: Topic, end: float) -> int:
        return bisect_right(record[topic], end + 1e-6, key=lambda message: message[0])

    # The truth is logged less often than the joints. A hand must not run ahead of what it holds.
    posed_at = (
        record["truth"][max(count_until("truth", time) - 1, 0)][0] if record["truth"] else time
    )
    for topic in get_args(Topic):
        messages = record[topic]
        count = count_until(topic, posed_at if topic == "joint_states" else time)
        if count or (messages and topic == "joint_states"):
            yield topic, messages[max(count - 1, 0)][1]


def _scene_of_failure(
    record: Record, latest: dict[str, Any], frames: dict[str, list[float]]
) -> list[Item]:
    """Points at the object that the failure names, or else at the hand that last moved."""
    message = (record.result or {}).get("message", "")
    bodies = enumerate(record.header["bodies"])
    places = [(body["name"], frames.get(f"truth/objects{index}")) for index, body in bodies]
    seen = (latest.get("world") or latest.get("objects") or {}).get("objects", [])
    places = places or [(thing["name"], thing["position"]) for thing in seen]
    named = [place for name, place in places if re.search(rf"\b{re.escape(name)}\b", message)]
    hand = frames.get(f"{latest.get('plans', {}).get('arm')}/tool")
    place = named[0] if len(named) == 1 else hand
    return [Item(pose=Pose.at(place[:3]))] if place else []


def _pictures(record: Record, failed_at: float | None) -> dict[str, list[dict[str, Any]]]:
    """Gives each camera's pictures: all of a few, or else a spread with the one at the failure."""
    by_camera: dict[str, list[Look]] = defaultdict(list)
    for look in record.looks():
        kept = by_camera[look.camera]
        if len(kept) > _FEW_PICTURES:
            is_at_failure = failed_at is not None and kept[-1].time <= failed_at < look.time
            if kept[-1].time - kept[-2].time < record.duration / _SPREAD and not is_at_failure:
                kept.pop()
        kept.append(look)
    return {camera: [*_encoded(looks)] for camera, looks in by_camera.items()}


def _encoded(looks: list[Look]) -> Iterator[dict[str, Any]]:
    for look in looks:
        with suppress(InputError):  # It shows an object that has since been removed.
            uri = picture_uri(annotated(look, _PICTURE_WIDTH))
            found = sorted({thing["name"] for thing in look.about["objects"]})
            yield {"time": round(look.time, 3), "uri": uri, "found": found}
