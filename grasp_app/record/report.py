"""`report.html`: what happened in a run, from its log alone."""

from bisect import bisect_right
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from grasp_app.geometry import Array
from grasp_app.record.pages import picture_uri, write_page
from grasp_app.record.pictures import annotated
from grasp_app.record.reading import Record, Timed
from grasp_app.record.result import timeline, verdict_of
from grasp_app.record.robot_drawing import RobotDrawing

_MAX_MOMENTS, _MAX_POINTS, _MAX_PICTURES = 400, 1000, 15

Series = dict[str, tuple[Array, Array]]


def write_report(
    record: Record,
    file: Path,
    replay: dict[str, Any] | None = None,
    deviation: Series | None = None,
) -> None:
    drawing, duration = RobotDrawing(record.header), max(record.duration, 0.01)
    plots: dict[str, Series | None] = {
        "Replay against the record: the furthest tool or object (mm)": deviation,
        "Tracking error: each tool from its setpoint (mm)": _tracking_errors(record, drawing),
        "Gap between the fingers (mm)": {
            name: (
                times,
                arm.gripper.closed_gap * 1000
                + openings * (arm.gripper.open_gap - arm.gripper.closed_gap) * 1000,
            )
            for name, arm in drawing.arms.items()
            for times, openings in [record.joints(name, "opening")]
        },
        "Force at the hand, as sensed (N)": {
            name: (times, np.linalg.norm(forces.reshape(-1, 3), axis=1))
            for name in drawing.arms
            for times, forces in [record.joints(name, "force")]
        },
    }
    rejected = Counter(
        (g["arm"], g["template"], g["rejected"]) for _, g in record["grasps"] if g["rejected"]
    )
    write_page(
        file,
        "run.html",
        header=record.header,
        result=record.result,
        verdict=verdict_of(record.result) if record.result else "Unfinished",
        replay=replay,
        errors=record["errors"],
        states=timeline(record["transitions"], duration),
        notes=record["notes"],
        motion=_motion(record, drawing, duration),
        pictures=_pictures(record, duration),
        plots=[
            _plot(title, series, duration)
            for title, series in plots.items()
            if series and record["joint_states"]
        ],
        rejections=rejected.most_common(12),
    )


def _motion(record: Record, drawing: RobotDrawing, duration: float) -> dict[str, Any]:
    interval, moments = max(0.1, duration / _MAX_MOMENTS), []
    states, truths = record["joint_states"], record["truth"]
    for time in np.arange(0, duration, interval).tolist() if states else ():
        state, truth = _latest(states, time), _latest(truths, time)
        moments.append(
            {
                "time": time,
                "state": record.state_at(time),
                "poses": drawing.poses(state, truth.get("objects", [])),
            }
        )
    return {"shapes": drawing.shapes, "moments": moments, "interval": interval}


def _latest(messages: list[Timed], time: float) -> dict[str, Any]:
    index = max(bisect_right(messages, time, key=lambda message: message[0]) - 1, 0)
    return dict(messages[index][1]) if messages else {}


def _pictures(record: Record, duration: float) -> list[tuple[str, str]]:
    """Each look from a wrist, and the waist camera's at intervals."""
    pictures, due = [], 0.0
    for look in record.looks():
        if look.camera != "waist" or look.time >= due:
            due = look.time + duration / _MAX_PICTURES if look.camera == "waist" else due
            caption = (
                f"{look.time:.1f} s, {record.state_at(look.time - 0.005)}: {look.camera} camera"
            )
            pictures.append((caption, picture_uri(annotated(look, 480))))
    return pictures


def _tracking_errors(record: Record, drawing: RobotDrawing) -> Series:
    series: Series = {}
    for name, arm in drawing.arms.items():
        sent = [
            (time, c["joints"])
            for time, c in record["commands"]
            if c["arm"] == name and c["joints"]
        ]
        if sent:
            times, measured = record.joints(name)
            latest = np.searchsorted([time for time, _ in sent], times, "right") - 1
            setpoints = np.where(
                latest[:, None] < 0, measured, np.array([joints for _, joints in sent])[latest]
            )
            gaps = (arm.kinematics.tips(setpoints) - arm.kinematics.tips(measured))[:, :, 3]
            series[name] = times, np.linalg.norm(gaps, axis=1) * 1000
    return series


def _plot(title: str, series: Series, duration: float) -> dict[str, Any]:
    top, lines = max(float(values.max(initial=1e-3)) for _, values in series.values()), {}
    for name, (times, values) in series.items():
        points = np.column_stack([times / duration * 990, 120 - values / top * 120])[
            :: len(times) // _MAX_POINTS + 1
        ]
        lines[name] = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return {"title": title, "top": top, "duration": duration, "lines": lines}
