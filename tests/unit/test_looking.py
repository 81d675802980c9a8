"""How a new look at the table is matched with what was known."""

import numpy as np

from grasp_app.objects.catalogue import find_object, upright
from grasp_app.perception.estimates import Estimate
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
