"""Says in plain words what a run was asked, how it ended, and what its figures mean."""

import math
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

from grasp_app.record.result import as_judged

REASONS = {
    "not_detected": "the object was not found",
    "unreachable": "out of reach",
    "no_grasp": "no grasp fits",
    "no_plan": "every way is blocked",
    "goal_blocked": "the goal is not free",
    "grasp_missed": "the grasp missed",
    "dropped": "the object was dropped",
    "misplaced": "it did not end at its goal",
    "collision": "a collision",
    "target_lost": "the object was lost from view",
    "bad_calibration": "the calibration does not fit",
    "unsafe_motion": "a motion was unsafe",
    "too_dark": "too dark to see",
    "timeout": "it ran out of time",
    "stopped": "stopped",
    "operator": "the operator said no",
}
# For each metric: its name in words, its unit, and what it means.
_METRICS = {
    "place_error_mm": ("Miss", " mm", "from the goal, by the simulator's truth"),
    "place_error_deg": ("Turn missed by", "°", "from the goal, by the simulator's truth"),
    "follow_rms_mm": ("Following error", " mm", "from the leader's path, rms"),
    "follow_rms_deg": ("Following turn error", "°", "from the leader's turn, rms"),
    "follow_lag_ms": ("Lag", " ms", "behind the leader"),
    "person_contacts": ("Contacts", "", "times that the robot touched the person"),
    "speed_near_person": ("Speed near the person", " m/s", "the tool's fastest, near their hand"),
    "pull_on_person": ("Pull on the person", " N", "the most, through the object"),
    "things": ("Things", "", "on the table at the start"),
    "things_that_fit": ("Things that fit", "", "between the fingers"),
    "things_cleared": ("Things cleared", "", "of those that fit, in the bin"),
}


@dataclass(frozen=True)
class Verdict:
    tone: Literal["good", "bad", "warn"]
    title: str
    detail: str


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    meaning: str


def spot(x: float, y: float, yaw: float | None = None) -> str:
    turn = "" if yaw is None else f", turned to {round(math.degrees(yaw))}°"
    return f"x {x:.2f} m, y {y:.2f} m{turn}"


def request(job: dict[str, Any]) -> str:
    """Words a log's or a result's `job` as an order."""
    name = f"the {job.get('name')}" + (f" near {spot(*job['near'][:2])}" if job.get("near") else "")
    match job.get("kind"):
        case "pick_place" | "unknown":
            return f"Put {name} {destination(job)}."
        case "clear":
            return f"Clear everything on the table into the {job['into']}."
        case "handoff":
            return f"Take {name} from a person's hand, and put it down."
        case "give":
            return f"Hand {name} to a person."
        case "follow":
            return f"Hold {name}, and follow the {job['leader']} as it moves."
        case "tidy":
            names = dict.fromkeys(home["name"] for home in job["layout"]["objects"])
            return f"Put these back where they belong: {', '.join(names)}."
        case "remember":
            return "Remember where everything stands."
        case "own":
            return f"Run the task in {PurePath(job['file']).name}, on {name}."
        case "script":
            made = job.get("placements", [])
            moves = [f"the {p['name']} at {spot(*p['pose']['position'][:2])}" for p in made]
            said = f"Put {'; '.join(moves)}." if moves else "Nothing was put down."
            return f"By a script or the console. {said}"
    return f"Run {job.get('kind')}."


def destination(job: dict[str, Any]) -> str:
    upright = ", standing upright" if job.get("upright") else ""
    if to := job.get("to"):
        return f"at {spot(to['x'], to['y'], to.get('yaw'))}{upright}"
    if pose := job.get("pose"):
        return f"at {spot(*pose['position'][:2])}, z {pose['position'][2]:.2f} m, in a given pose"
    if job.get("into"):
        return f"in the {job['into']}{upright}"
    if support := job.get("onto") or job.get("surface"):
        return f"on the {support}{upright}"
    return f"on a free spot{upright}"


def verdict(result: dict[str, Any] | None) -> Verdict:
    """Words a result. An operator's verdict stands over the robot's."""
    if result is None:
        detail = "The log ends before the run did: it was killed, or the disk filled."
        return Verdict("warn", "Unfinished", detail)
    judged, message = as_judged(result), result["message"]
    if judged["success"] != result["success"]:
        note = f"The operator's note: “{judged['message']}”. " if judged["message"] else ""
        detail = f"{note}The robot's own account: {message}"
        if judged["success"]:
            return Verdict("good", "Success, says the operator", detail)
        return Verdict("bad", f"Failed: {REASONS['operator']}", detail)
    if result["success"] and result.get("dry_run"):
        return Verdict("good", "Planned", "It found a way. Nothing moved, as this was a dry run.")
    if result["success"] and result.get("task") == "script" and not result["attempts"]:
        return Verdict("good", "Finished", "It picked nothing up.")
    if result["success"]:
        return Verdict("good", "Success", "" if message == "Done." else message)
    if result["reason"] == "stopped" and not result.get("harm"):
        return Verdict("warn", "Stopped", message)
    message += " The robot itself believed that it had succeeded." * bool(result.get("believed"))
    return Verdict("bad", f"Failed: {REASONS.get(result['reason'], result['reason'])}", message)


def figures(metrics: dict[str, float | None]) -> list[Figure]:
    """Gives the metrics that were measured, with their units."""
    measured = {key: value for key, value in metrics.items() if value is not None}
    return [
        Figure(name, f"{value:.{_digits(unit, value)}f}{unit}", meaning)
        for key, value in measured.items()
        for name, unit, meaning in [_METRICS.get(key, (key.replace("_", " "), "", ""))]
    ]


def _digits(unit: str, value: float) -> int:
    if unit in ("", " m/s"):
        return 0 if value == int(value) else 2
    return 1 if abs(value) < 100 else 0
