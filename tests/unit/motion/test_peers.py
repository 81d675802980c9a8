import pytest

from grasp_app.experiments.bench_planning import compare_planners
from grasp_app.settings.layers import load_settings


@pytest.mark.long
def test_every_planner_solves_the_detours_and_ours_keeps_its_margins():
    figures = compare_planners(load_settings(robot="panda"))
    assert {"ours", "roboplan"} <= set(figures)
    assert all(each["solved"] >= 0.9 for each in figures.values())
    assert figures["ours"]["safe"] == 1
