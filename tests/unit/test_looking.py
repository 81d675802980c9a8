"""How a new look at the table is matched with what was known."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from grasp_app.geometry import Pose
from grasp_app.objects.catalogue import find_object, upright
from grasp_app.perception.estimates import Estimate
from tasks.skills import finding
from tasks.skills.look import replaces


def mustard_at(x):
    return Estimate(find_object("mustard"), upright((x, 0, 0.1), 0), np.eye(6) * 1e-6, 1)


def test_a_hidden_copy_is_not_taken_for_the_one_in_front_of_it():
    front, hidden = known = mustard_at(0.6), mustard_at(0.663)
    seen = mustard_at(0.601)
    assert replaces(seen, front, known) and not replaces(seen, hidden, known)


def test_a_lone_object_that_was_moved_a_little_is_not_kept_twice():
    old = mustard_at(0.6)
    assert replaces(mustard_at(0.68), old, [old]) and not replaces(mustard_at(0.8), old, [old])


@pytest.mark.parametrize(
    ("is_carved", "likeness", "is_believed"),
    [(False, 0.8, True), (False, 0.6, False), (True, 0.8, False)],
)
def test_a_balanced_load_has_swung_far_only_if_a_good_model_fits_well(
    monkeypatch, is_carved, likeness, is_believed
):
    known, station = find_object("meat"), Mock()
    known = replace(known, spec=known.spec.model_copy(update={"carved": is_carved}))
    station.held.in_tool = Estimate(known, Pose(), np.eye(6) * 1e-6, 1)
    station.held.arm.gripper.pad_centre = np.zeros(3)
    station.controller.tool.return_value = Pose.at((0.6, 0, 0.2), (np.pi, 0, 0))
    monkeypatch.setattr(
        finding, "_from_wrist", lambda _, arm, guesses: replace(guesses[-1], score=likeness)
    )
    finding.in_hand(station)
    assert station.world.saw_in_hand.called == is_believed
