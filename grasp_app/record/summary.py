"""Summarises many trials' results as success rates, in JSON, CSV and HTML."""

import csv
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from scipy.stats import binomtest

from grasp_app.errors import InputError
from grasp_app.files.documents import write_json
from grasp_app.files.folders import appearing_whole
from grasp_app.record import report, words
from grasp_app.record.pages import write_page
from grasp_app.record.reading import Record

PAGE = "summary.html"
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
        solvable = [row["success"] for row in rows if row.get("solvable")]
        counts |= {"solvable": len(solvable), "solved": sum(solvable)}
    return counts


def _took_one_try(row: Row) -> bool:
    if row.get("task") in ("tidy", "clear"):  # They close on many things.
        return all(state["name"] != "recover" for state in row["states"])
    return bool(row["attempts"] == 1)


def _totals(rows: Sequence[Row]) -> dict[str, Any]:
    summed = [name for name in _TOTALS if any(name in row["metrics"] for row in rows)]
    return {
        **rate(rows),
        **_safety(rows),
        **{name: sum(row["metrics"].get(name, 0) for row in rows) for name in summed},
        "by_reason": dict(Counter(r["reason"] for r in rows if not r["success"]).most_common()),
    }


def summarise(
    protocol: str, rows: Sequence[Row], apart: Collection[str], folder: Path
) -> dict[str, Any]:
    """Writes the summary's files to `folder`, and gives the summary.

    The groups that are named in `apart` get totals of their own, and do not count in the others.
    """
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row["group"]].append(row)
    counted = [row for row in rows if row["group"] not in apart]
    summary = {
        "format_version": 1,
        "protocol": protocol,
        "robot": rows[0].get("robot"),
        "backend": rows[0]["backend"],
        **_totals(counted),
        "by_object": {name: rate(own) for name, own in groups.items() if name not in apart},
        **{name: _totals(own) for name, own in groups.items() if name in apart},
    }
    write_json(folder / "summary.json", summary)
    sections = [("", summary, counted)] if counted else []
    sections += [(name, summary[name], own) for name, own in groups.items() if name in apart]
    about = {"reasons": words.REASONS, "figures": words.figures}
    write_page(folder / PAGE, "trials.html", summary=summary, sections=sections, **about)
    _write_trials(folder / "trials.csv", rows, apart)
    rates = [("all", rate(counted))]
    rates += [(name + " (apart)" * (name in apart), rate(own)) for name, own in groups.items()]
    counts = "trials", "successes", "first_attempt_successes", "percent"
    _write_csv(
        folder / "summary.csv",
        [["group", *counts, "low_percent", "high_percent"]]
        + [[name, *map(r.get, counts), *r["interval"]] for name, r in rates],
    )
    return summary


def link_reports(folder: Path, trials: Sequence[str]) -> None:
    """Links each trial's report to the summary and its neighbours. A missing one is made first."""
    files = [folder / trial / report.FILE for trial in trials]
    for index, file in enumerate(files):
        links = {"All trials": folder / PAGE}
        links |= {"Previous": files[index - 1]} if index else {}
        links |= {"Next": files[index + 1]} if index + 1 < len(files) else {}
        with suppress(InputError, FileNotFoundError):  # Its log has been deleted too.
            if not file.exists():
                report.write_report(Record(file.parent), file)
            report.link_report(file, links)


def _write_trials(file: Path, rows: Sequence[Row], apart: Collection[str]) -> None:
    metrics = list(dict.fromkeys(name for row in rows for name in row["metrics"]))
    lines = [
        [
            *map(row.get, _COLUMNS),
            " ".join(harm["what"] for harm in row.get("harm") or ()),
            *map(row["metrics"].get, metrics),
            f"{row['trial']}/{report.FILE}",
            row["group"] not in apart,
        ]
        for row in rows
    ]
    _write_csv(file, [[*_COLUMNS, "harm", *metrics, "report", "counted"], *lines])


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
