from pathlib import Path

import numpy as np
import pytest

from grasp_app.datasets.bop import Example, Label
from grasp_app.evaluation import metrics
from grasp_app.evaluation.scores import Evaluation
from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import find_object, ycb_objects
from grasp_app.perception.estimates import Estimate


def test_auc_is_the_area_under_the_curve():
    errors = np.array([0.004, 0.03, 0.09, 0.2, np.inf])
    thresholds = np.linspace(0, 0.1, 20001)
    curve = (errors <= thresholds[:, None]).mean(axis=1)
    assert metrics.auc(errors) == pytest.approx(np.trapezoid(curve, thresholds) * 1000, abs=0.01)


def test_add_s_forgives_a_cans_spin_and_add_does_not():
    points, spun = find_object("soup").mesh.vertices, Pose.at((0, 0, 0), (0, np.pi, 0))
    assert metrics.add(points, Pose(), spun) > 0.05
    assert metrics.add_s(points, Pose(), spun) < 0.002


def test_misses_duplicates_and_absent_objects_all_count():
    soup, meat, sugar = map(find_object, ("soup", "meat", "sugar"))
    here = Pose.at((0, 0, 1))
    example = Example(
        Path("1/rgb/1.png"), np.eye(3), 1, {0: Label(soup, here), 1: Label(meat, here)}
    )
    reported = [(soup, 0.01, 0.9), (soup, 0.0, 0.8), (sugar, 0.0, 0.9), (meat, 0.2, 0.9)]
    evaluation = Evaluation()
    evaluation.add(
        example, [Estimate(k, here.shifted((x, 0, 0)), np.eye(6), s) for k, x, s in reported], 0
    )
    summary = evaluation.to_json()
    assert (summary["objects"]["soup"]["add_auc"], summary["objects"]["meat"]["add_auc"]) == (90, 0)
    assert summary["false_positives"] == 3


def test_add_s_has_matches_of_its_own():
    cracker, here = find_object("cracker"), Pose.at((0, 0, 1))
    evaluation = Evaluation()
    upside_down = Estimate(cracker, here @ Pose.at((0, 0, 0), (0, 0, np.pi)), np.eye(6), 0.9)
    example = Example(Path("1/rgb/1.png"), np.eye(3), 1, {0: Label(cracker, here)})
    evaluation.add(example, [upside_down], 0)
    scores = evaluation.to_json()["mean"]
    assert scores["add_auc"] == 0 and scores["adds_auc"] > 90


def test_the_benchmarks_own_points_lie_on_our_meshes(real_data):
    from scipy.spatial import KDTree

    for known in ycb_objects().values():
        points = np.loadtxt(real_data / f"ycbv/points/obj_{known.spec.bop_id:06}.xyz") / 1000
        scan = known.object_from_scan.apply(known.scan.vertices)
        assert KDTree(scan).query(known.object_from_bop.apply(points))[0].mean() < 0.0025
