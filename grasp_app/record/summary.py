"""Summarises many trials' results as success rates, in JSON, CSV and HTML."""

import csv
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from scipy.stats import binomtest

from grasp_app.files.documents import write_json
from grasp_app.files.folders import appearing_whole
from grasp_app.record.pages import write_page

Row = dict[str, Any]
_COLUMNS = ("trial", "group", "rig", "seed", "success", "believed", "reason", "attempts", "message")
_TOTALS = ("things", "things_that_fit", "things_cleared")  # These metrics are summed.


def rate(rows: Sequence[Row]) -> dict[str, Any]:
    """Counts trials and successes, and gives the rate in percent with its 95% Wilson interval."""
    successes = sum(row["success"] for row in rows)
    interval = binomtest(successes, len(rows)).proportion_ci(method="wilson") if rows else (0, 1)
    return {
        "trials": len(rows),
        "successes": successes,
        "first_attempt_successes": sum(row["success"] and _took_one_try(row) for row in rows),
        "percent": round(100 * successes / max(len(rows), 1), 1),
        "interval": [round(100 * float(end), 1) for end in interval],
    }


def _safety(rows: Sequence[Row]) -> dict[str, int | None]:
    """Counts the trials that did harm, which only a simulator knows, or wrongly claimed success."""
    harms = [row["harm"] for row in rows if row.get("harm") is not None]
    counts = {
        "harmed": sum(map(bool, harms)) if harms else None,
        "false_beliefs": sum(bool(row.get("believed")) and not row["success"] for row in rows),
    }
    if any(row.get("solvable") is not None for row in rows):
        solvable = [row["success"] for row in rows if row["solvable"]]
        counts |= {"solvable": len(solvable), "solved": sum(solvable)}
    return counts


def _took_one_try(row: Row) -> bool:
    if row.get("task") in ("tidy", "clear"):  # They close on many things.
        return all(state["name"] != "recover" for state in row["states"])
    return bool(row["attempts"] == 1)


def summarise(
    protocol: str, rows: Sequence[Row], apart: Collection[str], folder: Path
) -> dict[str, Any]:
    """Writes the summary's files to `folder`, and gives the summary.

    The groups that are named in `apart` get keys of their own, and do not count in the totals.
    """
    groups = {
        name: rate([row for row in rows if row["group"] == name])
        for name in dict.fromkeys(row["group"] for row in rows)
    }
    counted = [row for row in rows if row["group"] not in apart]
    summary = {
        "format_version": 1,
        "protocol": protocol,
        "robot": rows[0].get("robot"),
        "backend": rows[0]["backend"],
        **rate(counted),
        **_safety(counted),
        **{n: sum(row["metrics"][n] for row in rows) for n in _TOTALS if n in rows[0]["metrics"]},
        "by_object": {name: figures for name, figures in groups.items() if name not in apart},
        "by_reason": dict(Counter(row["reason"] for row in counted if not row["success"])),
        **{name: figures for name, figures in groups.items() if name in apart},
    }
    write_json(folder / "summary.json", summary)
    rates = {"all": rate(counted)} | {
        f"{name} (apart)" if name in apart else name: r for name, r in groups.items()
    }
    write_page(folder / "summary.html", "trials.html", summary=summary, rates=rates, rows=rows)
    metrics = list(dict.fromkeys(name for row in rows for name in row["metrics"]))
    _write_csv(
        folder / "trials.csv",
        [[*_COLUMNS, "harm", *metrics, "report"]]
        + [
            [
                *map(row.get, _COLUMNS),
                " ".join(harm["what"] for harm in row.get("harm") or ()),
                *map(row["metrics"].get, metrics),
                f"{row['trial']}/report.html",
            ]
            for row in rows
        ],
    )
    heading = [
        "group",
        "trials",
        "successes",
        "first_attempt_successes",
        "percent",
        "low_percent",
        "high_percent",
    ]
    _write_csv(
        folder / "summary.csv",
        [heading] + [[name, *list(r.values())[:-1], *r["interval"]] for name, r in rates.items()],
    )
    return summary


def _write_csv(file: Path, rows: Sequence[Sequence[object]]) -> None:
    with (
        appearing_whole(file) as partial,
        partial.open("w", newline="", encoding="utf-8-sig") as stream,
    ):
        csv.writer(stream).writerows([_as_text(cell) for cell in row] for row in rows)


def _as_text(cell: object) -> object:
    """Quotes text that begins like a formula, which a spreadsheet would otherwise run."""
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        else cell
    )
