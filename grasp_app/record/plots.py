"""The plots of a run's report, as lines in a box of 1000 by 100."""

from dataclasses import dataclass

import numpy as np

from grasp_app.geometry import Array
from grasp_app.record.drawing import Drawing
from grasp_app.record.reading import Record

_MAX_POINTS = 600  # In a line, which is about as many as it has pixels.

Series = dict[str, tuple[Array, Array]]
"""This holds each line's times and values, by its name."""


@dataclass(frozen=True)
class Plot:
    title: str
    unit: str
    meaning: str
    top: float
    """This value is at the top of the box, and zero is at the bottom."""
    lines: dict[str, str]


def plots(record: Record, drawing: Drawing, duration: float, deviation: Series) -> list[Plot]:
    forces, gaps = Series(), Series()
    for name, arm in drawing.arms.items() if record["joint_states"] else ():
        times, sensed = record.joints(name, "force")
        forces[name] = times, np.linalg.norm(sensed, axis=1)
        ends = [arm.gripper.closed_gap, arm.gripper.open_gap]
        gaps[name] = times, 1000 * np.interp(record.joints(name, "opening")[1], [0, 1], ends)
    lags = _tracking_errors(record, drawing) if forces else {}
    wanted = [
        ("Replay against the record", "mm", "The furthest tool or object.", deviation),
        ("Force on the hand", "N", "As sensed. A step is a weight, and a spike a touch.", forces),
        ("Gap between the fingers", "mm", "It stops at the width of what they hold.", gaps),
        (
            "Tracking error",
            "mm",
            "How far the tool trails its setpoint. It grows with speed.",
            lags,
        ),
    ]
    return [_plot(*each, duration) for each in wanted if each[-1]]


def _tracking_errors(record: Record, drawing: Drawing) -> Series:
    series: Series = {}
    for name, arm in drawing.arms.items():
        sent = [(t, c["joints"]) for t, c in record["commands"] if c["arm"] == name and c["joints"]]
        times, measured = record.joints(name)
        latest = np.searchsorted([time for time, _ in sent], times, "right") - 1
        rows = np.array([*(joints for _, joints in sent), measured[0]])
        setpoints = np.where(latest[:, None] < 0, measured, rows[latest])
        gaps = (arm.kinematics.tips(setpoints) - arm.kinematics.tips(measured))[:, :, 3]
        series[name] = times, np.linalg.norm(gaps, axis=1) * 1000
    return series


def _plot(title: str, unit: str, meaning: str, series: Series, duration: float) -> Plot:
    highest = 1.2 * max(float(values.max(initial=4)) for _, values in series.values())
    step = 10 ** np.floor(np.log10(highest / 2))
    top, lines = float(np.ceil(highest / step) * step), {}
    for name, (times, values) in series.items():
        starts = np.arange(0, len(times), len(times) // _MAX_POINTS + 1)
        peaks = np.maximum.reduceat(values, starts)  # So that a short spike still shows.
        points = zip(times[starts] / duration * 1000, 100 - peaks / top * 100, strict=True)
        lines[name] = " ".join(f"{x:.1f},{y:.2f}" for x, y in points)
    return Plot(title, unit, meaning, top, lines)
