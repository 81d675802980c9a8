"""Draws a plan for tidying, from above, with the robot at the bottom."""

from collections.abc import Sequence
from pathlib import Path

import cv2
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grasp_app.geometry import Pose
from grasp_app.grasping.sequences import Move
from grasp_app.objects.catalogue import KnownObject
from grasp_app.perception.estimates import Estimate


def draw_plan(file: Path, things: Sequence[Estimate], moves: Sequence[Move]) -> None:
    figure = Figure(figsize=(9, 7), layout="constrained")
    axes = figure.subplots()
    colours = {name: f"C{index}" for index, name in enumerate(sorted({t.name for t in things}))}
    for thing in things:
        _outline(axes, thing.known, thing.pose, colours[thing.name], "-", 0.45)
        axes.annotate(
            thing.name,
            tuple(thing.pose.position[1::-1]),
            (0, 8),
            textcoords="offset points",
            ha="center",
        )
    for number, move in enumerate(moves, 1):
        colour, start, end = colours[move.thing.name], move.thing.pose.position, move.goal.position
        _outline(
            axes, move.thing.known, move.goal, colour, "--" if move.purpose == "home" else ":", 0.05
        )
        arrow = {"arrowstyle": "->", "color": colour, "lw": 2, "connectionstyle": "arc3,rad=0.15"}
        axes.annotate("", (end[1], end[0]), (start[1], start[0]), arrowprops=arrow)
        axes.annotate(
            str(number), (end[1], end[0]), (4, -12), textcoords="offset points", weight="bold"
        )
    steps = "\n".join(f"{number}. {move}" for number, move in enumerate(moves, 1))
    axes.set_title(steps or "Nothing is to be moved.", loc="left", fontsize=9)
    axes.set(
        aspect="equal",
        xlabel="y (m). Filled: now. Dashed: home. The dot marks its +x end.",
        ylabel="x (m)",
    )
    axes.invert_xaxis()
    figure.savefig(file, dpi=100)


def _outline(
    axes: Axes, known: KnownObject, pose: Pose, colour: str, line: str, alpha: float
) -> None:
    x, y = cv2.convexHull(pose.apply(known.mesh.hull)[:, :2].astype("f4")).reshape(-1, 2).T
    axes.fill(y, x, facecolor=(colour, alpha), edgecolor=colour, linestyle=line)
    axes.plot(*pose.apply([0.4 * known.size[0], 0, 0])[1::-1], "o", color=colour, markersize=4)
