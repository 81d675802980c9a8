"""The summary of a campaign of trials."""

import csv
import re

from grasp_app.record import words
from grasp_app.record.summary import rate, summarise
from tests.support import MARKUP


def test_the_summary_counts_right_and_its_cells_are_not_formulas(tmp_path):
    row = {
        "backend": "mujoco",
        "rig": 0,
        "seed": 0,
        "metrics": {},
        "attempts": 1,
        "success": True,
        "reason": None,
        "message": "",
    }
    rows = [row | {"trial": f"t{k}", "group": "soup", "attempts": 1 + (k == 0)} for k in range(8)]
    rows += [
        row
        | {
            "trial": f"f{k}",
            "group": group,
            "success": False,
            "reason": "dropped",
            "message": "=1+1" + MARKUP,
        }
        for k, group in enumerate(("meat", "meat", "apart"))
    ]
    summary = summarise("dope", rows, ["apart"], tmp_path)
    assert (summary["trials"], summary["successes"], summary["first_attempt_successes"]) == (
        10,
        8,
        7,
    )
    assert summary["interval"] == [49.0, 94.3]
    assert (summary["by_reason"], summary["apart"]["trials"]) == ({"dropped": 2}, 1)
    assert summary["apart"]["by_reason"] == {"dropped": 1}
    with (tmp_path / "trials.csv").open(encoding="utf-8-sig") as stream:
        assert sum(line["counted"] == "True" for line in csv.DictReader(stream)) == 10
    assert "'=1+1" in (tmp_path / "trials.csv").read_text()
    page = (tmp_path / "summary.html").read_text()
    assert 'href="f0/report.html"' in page
    assert MARKUP not in page
    assert re.findall(r"(\d+) \S the object was dropped", page) == ["2", "1"]


def test_a_table_of_many_grasps_is_tidied_at_the_first_attempt_if_none_fails():
    rows = [
        {"task": "tidy", "success": True, "attempts": 3, "states": [{"name": name}]}
        for name in ("fetch", "fetch", "recover")
    ]
    assert rate(rows)["first_attempt_successes"] == 2


def test_a_summary_counts_harm_and_false_beliefs(tmp_path):
    def row(success, believed, harm, solvable):
        about = {"trial": "t", "group": "g", "backend": "mujoco", "attempts": 1, "metrics": {}}
        said = {"success": success, "believed": believed, "reason": None if success else "dropped"}
        return about | said | {"harm": [{"what": "It fell."}] * harm, "solvable": solvable}

    rows = [row(True, True, 0, True), row(False, True, 2, True), row(False, False, 1, False)]
    summary = summarise("hazards", rows, [], tmp_path)
    assert [summary[key] for key in ("harmed", "false_beliefs", "solvable", "solved")] == [
        2,
        1,
        2,
        1,
    ]


def test_an_operators_verdict_stands_over_the_robots():
    def tone(success, said):
        result = {"success": success, "reason": None if success else "dropped", "message": ""}
        return words.verdict(result | {"operator": {"success": said, "note": ""}}).tone

    assert [tone(True, False), tone(False, True), tone(True, None)] == ["bad", "good", "good"]


def test_a_script_that_picked_nothing_up_is_only_finished():
    result = {"task": "script", "success": True, "reason": None, "message": "Done."}
    titles = [words.verdict(result | {"attempts": count}).title for count in (0, 1)]
    assert titles == ["Finished", "Success"]
