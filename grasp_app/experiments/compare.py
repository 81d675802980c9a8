"""Compares two folders of trials, scene by scene."""

from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy.stats import binomtest

from grasp_app.errors import InputError
from grasp_app.experiments.protocols import LYING_SOUP
from grasp_app.files.documents import read_json, validate
from grasp_app.record import words
from grasp_app.record.pages import relative_link, write_page
from grasp_app.record.reading import read_header
from grasp_app.record.result import as_judged
from grasp_app.record.summary import Row, rate
from sim.scene import Scene


def compare(a: Path, b: Path) -> dict[str, Any]:
    """Pairs the trials that have the same name and scene, and gives B's rate less A's."""
    first, second = _results(a), _results(b)
    shared = [name for name in first if name in second]
    other_scene = [name for name in shared if not _have_one_scene(a / name, b / name)]
    pairs = {name: (first[name], second[name]) for name in shared if name not in other_scene}
    if not pairs:
        raise InputError(
            f"{a} and {b} have no scene in common. Run the same protocol on the same --rig."
        )
    # The lying can counts apart, as in a summary, unless it is all that there is.
    counted = [p for name, p in pairs.items() if f"-{LYING_SOUP}-" not in name] or [*pairs.values()]
    outcomes = [(one["success"], other["success"]) for one, other in counted]
    both, lost, gained, neither = map(outcomes.count, [(1, 1), (1, 0), (0, 1), (0, 0)])
    return {
        "format_version": 1,
        "pairs": len(counted),
        "a": {"folder": str(a), **_figures([one for one, _ in counted])},
        "b": {"folder": str(b), **_figures([other for _, other in counted])},
        "difference_percent": round(100 * (gained - lost) / len(counted), 1),
        "interval": [round(100 * end, 1) for end in paired_interval(both, lost, gained, neither)],
        "p_value": round(float(binomtest(gained, gained + lost).pvalue), 4) if gained + lost else 1,
        "gained": gained,
        "lost": lost,
        "changed": [
            {
                "trial": name,
                "a": _outcome(pair[0]),
                "b": _outcome(pair[1]),
                "counted": pair in counted,
            }
            for name, pair in pairs.items()
            if _kind(pair[0]) != _kind(pair[1])
        ],
        "unpaired": {
            "only_in_a": [name for name in first if name not in second],
            "only_in_b": [name for name in second if name not in first],
            "other_scene": other_scene,
        },
    }


def paired_interval(both: int, lost: int, gained: int, neither: int) -> tuple[float, float]:
    """Gives the 95% interval of the change in a rate, from counts of pairs of outcomes.

    It is method 10 of Newcombe, Statistics in Medicine 17 (1998), 2635: two Wilson intervals,
    joined with their correlation.
    """
    total, before, after = both + lost + gained + neither, both + lost, both + gained
    (fall_a, rise_a), (fall_b, rise_b) = (
        np.abs(np.subtract(binomtest(count, total).proportion_ci(method="wilson"), count / total))
        for count in (before, after)
    )
    agreement: float = both * neither - lost * gained
    agreement = max(agreement - total / 2, 0) if agreement > 0 else agreement
    margins = before * (total - before) * after * (total - after)
    correlation = agreement / margins**0.5 if margins else 0

    def reach(one: float, other: float) -> float:
        return float(np.sqrt(one**2 - 2 * correlation * one * other + other**2))

    change = (after - before) / total
    return change - reach(fall_b, rise_a), change + reach(rise_b, fall_a)


def conclusion(comparison: dict[str, Any]) -> words.Verdict:
    low, high = comparison["interval"]
    detail = (
        f"B's success rate less A's is {comparison['difference_percent']:+g} points "
        f"(95% interval {low:+g} to {high:+g}), over {comparison['pairs']} pairs. "
        f"B gains {comparison['gained']} and loses {comparison['lost']}."
    )
    if (low > 0 or high < 0) and comparison["p_value"] < 0.05:  # With few pairs they can differ.
        return words.Verdict(
            "good" if low > 0 else "bad", f"B does {'better' if low > 0 else 'worse'}", detail
        )
    return words.Verdict("warn", "No clear difference", detail)


def write_comparison(comparison: dict[str, Any], file: Path) -> None:
    links = {side: relative_link(file, Path(comparison[side]["folder"])) for side in "ab"}
    verdict = conclusion(comparison)
    write_page(file, "compare.html", comparison=comparison, verdict=verdict, links=links)


def _results(folder: Path) -> dict[str, Row]:
    results = {}
    for file in sorted(folder.glob("rig*/result.json")):
        with suppress(InputError):  # One that was cut off has not been run.
            results[file.parent.name] = as_judged(read_json(file))
    if not results:
        raise InputError(f"{folder} holds no finished trials. Give the --out of `trials`.")
    return results


def _have_one_scene(*trials: Path) -> bool:
    """Says whether two trials met the same table. A real one, or one whose log has been deleted,
    is known only by its name."""
    scenes = []
    for folder in trials:
        with suppress(InputError):
            if (header := read_header(folder))["scene"]:
                scene = validate(Scene, header["scene"], folder)
                # Fingers are the robot's, and a mesh's path is the machine's.
                ignored: Any = {"fingers": True, "objects": {"__all__": {"mesh"}}}
                scenes.append((header["seed"], scene.model_dump(exclude=ignored)))
    return all(scene == scenes[0] for scene in scenes)


def _figures(rows: list[Row]) -> dict[str, Any]:
    successes = [row for row in rows if row["success"]]
    misses = [
        miss for row in successes if (miss := row["metrics"].get("place_error_mm")) is not None
    ]
    times = [row["states"][-1]["end"] for row in successes if row["states"]]
    harms = [bool(row["harm"]) for row in rows if row.get("harm") is not None]
    return rate(rows) | {
        "harmed": sum(harms) if harms else None,
        "median_place_error_mm": round(median(misses), 1) if misses else None,
        "median_seconds": round(median(times), 1) if times else None,
    }


def _kind(row: Row) -> tuple[object, ...]:
    return row["success"], row["reason"], bool(row.get("harm"))


def _outcome(row: Row) -> dict[str, Any]:
    return {key: row[key] for key in ("success", "reason", "message")}
