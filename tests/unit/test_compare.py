"""Comparing two folders of trials."""

import json

import numpy as np
import pytest

from grasp_app.experiments.compare import paired_interval


@pytest.mark.parametrize(
    ("counts", "interval"),
    [((36, 2, 12, 0), (0.0569, 0.3404)), ((20, 2, 12, 16), (0.0562, 0.3292))],
)
def test_the_interval_is_newcombes(counts, interval):
    assert paired_interval(*counts) == pytest.approx(interval, abs=1e-4)


def test_the_interval_holds_the_true_difference_about_95_times_in_100():
    draws = np.random.default_rng(0).multinomial(60, [0.7, 0.05, 0.15, 0.1], 300).tolist()
    held = [low < 0.1 < high for low, high in (paired_interval(*draw) for draw in draws)]
    assert 0.91 < np.mean(held) < 0.99


def test_trials_are_paired_and_those_that_changed_are_listed(cli, tmp_path):
    outcomes = {"a": {"same": None, "won": "dropped", "lying_soup-1": None, "alone": None}}
    outcomes["b"] = {"same": None, "won": None, "lying_soup-1": "dropped"}
    for side, reasons in outcomes.items():
        for name, reason in reasons.items():
            (folder := tmp_path / side / f"rig0-{name}").mkdir(parents=True)
            result = {"success": not reason, "reason": reason, "message": "", "attempts": 1}
            (folder / "result.json").write_text(json.dumps(result | {"metrics": {}, "states": []}))
    said = cli("trials", "compare", tmp_path / "a", tmp_path / "b", "--json").json
    assert (said["pairs"], said["difference_percent"], said["gained"], said["lost"]) == (
        2,
        50,
        1,
        0,
    )
    assert said["interval"][0] < 0 < said["interval"][1]
    changed = {change["trial"]: change["counted"] for change in said["changed"]}
    assert changed == {"rig0-won": True, "rig0-lying_soup-1": False}
    assert said["unpaired"]["only_in_a"] == ["rig0-alone"]
    assert "no finished trials" in cli("trials", "compare", tmp_path / "a", tmp_path).err
