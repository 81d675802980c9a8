"""Draws how training is going: the loss curves, and the network's maps beside their targets."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from grasp_app.files.folders import appearing_whole
from grasp_app.geometry import Array

_POINTS = 200  # On each curve. Steps are averaged down to these, which smooths the batches' noise.


def draw_progress(file: Path, history: list[dict[str, float]], rows: dict[str, Array]) -> None:
    figure = Figure(figsize=(9, 3.5 + 1.6 * len(rows)), layout="constrained")
    curves, *strips = figure.subplots(1 + len(rows), height_ratios=[2.2] + [1] * len(rows))
    spans = np.array_split(np.arange(len(history)), min(len(history), _POINTS))
    for name in history[0]:
        values = np.array([losses[name] for losses in history])
        curves.plot([s[-1] + 1 for s in spans], [values[s].mean() for s in spans], label=name)
    curves.set(yscale="log", xlabel="step", ylabel="loss")
    curves.legend(ncols=6)
    for strip, (caption, pictures) in zip(strips, rows.items(), strict=True):
        strip.imshow(np.hstack(list(pictures)), vmin=0, vmax=1, cmap="magma")
        strip.set(title=caption, xticks=[], yticks=[])
    with appearing_whole(file) as partial:
        figure.savefig(partial, dpi=90)
