"""Tasks as state machines, with no robot."""

import pytest

from tasks.follow import Follow
from tasks.give import Give
from tasks.handoff import Handoff
from tasks.pick_place import PickPlace
from tasks.tidy import Tidy
from tests.support import ROOT


@pytest.mark.parametrize("task", [PickPlace, Handoff, Give, Follow, Tidy])
def test_the_manual_has_the_state_diagram_that_the_code_draws(task):
    assert task.diagram() in "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    reached = {
        after for spec in task.states().values() for after in (*spec.leads_to, spec.on_error)
    }
    assert reached - {None, "done"} <= set(task.states())
