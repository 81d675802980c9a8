"""Tasks as state machines, with no robot."""

import pytest

from tasks.follow import Follow
from tasks.give import Give
from tasks.handoff import Handoff
from tasks.machine import DONE, state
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


def test_a_subclass_keeps_its_parents_states_and_may_replace_or_add_some():
    class Careful(PickPlace):
        def lift(self):
            return super().lift()

        @state("pause", timeout=5)
        def confirm(self):
            return "pause"

        @state(DONE, timeout=2)
        def pause(self):
            return DONE

    own, inherited = Careful.states(), PickPlace.states()
    assert list(own) == [*inherited, "pause"]
    assert [name for name in inherited if own[name] != inherited[name]] == ["confirm"]
    assert "confirm --> pause" in Careful.diagram() and "pause" not in PickPlace.diagram()
