"""A user's file of trials, and which request their own task is held to."""

import numpy as np
import pytest

from grasp_app.errors import InputError
from grasp_app.experiments.experiment import Experiment
from grasp_app.experiments.own_protocol import read_trials
from tests.support import ROOT

EXAMPLE = ROOT / "examples/trials.yaml"


@pytest.fixture
def read(tmp_path, settings):
    def from_text(text, rig=0):
        (file := tmp_path / "trials.yaml").write_text(text)
        return read_trials(file, rig, settings)

    return from_text


def test_the_example_gives_its_scenes_and_goals(settings):
    trials = read_trials(EXAMPLE, 0, settings)
    assert [trial.label for trial in trials][:2] == ["sugar across", "sugar across-2"]
    assert len({trial.seed for trial in trials}) == len(trials) == 5
    to = trials[0].request.to
    assert (to.x, to.y, to.yaw) == pytest.approx((0.6, -0.15, np.pi / 2))
    assert [each.name for each in trials[0].scene(settings).objects] == ["sugar", "soup", "jar"]
    assert (trials[4].request.name, trials[4].request.onto) == ("meat", "cracker")


def test_a_trial_keeps_its_seed_wherever_it_stands_and_gets_another_on_the_next_rig(read):
    a, b = read("trials: [{name: a}, {name: 2}]")
    assert [t.seed for t in read("trials: [{name: 2}, {name: a}]")] == [b.seed, a.seed]
    assert read('trials: [{name: "e\\u0308\\_t"}]') == read('trials: [{name: "\\u00eb t"}]')
    assert read("trials: [{name: a}]", rig=1)[0].seed != a.seed
    assert [t.seed for t in read("trials: [{seed: 7, repeats: 2}]", rig=1)] == [7, 8]


@pytest.mark.parametrize(
    ("entry", "kind"),
    [
        ("object: Soup, to: '0.6,-0.15,90'", "pick_place"),
        ("object: unknown, near: [0.6, 0], to: [0.6, 0.2]", "unknown"),
        ("task: handoff, give: true", "give"),
        ("task: follow", "follow"),
        ("task: tidy", "tidy"),
        ("task: clear", "clear"),
    ],
)
def test_every_task_can_be_asked_for(read, entry, kind):
    assert read(f"trials: [{{{entry}}}]")[0].request.kind == kind


def test_a_goal_may_be_on_a_surface_that_the_scene_brings(read):
    shelf = "{surfaces: {shelf: {centre: [0.7, 0.3, 0], size: [0.2, 0.2, 0.02]}}}"
    (trial,) = read(f"trials: [{{onto: shelf, upright: true, scene: {shelf}}}]")
    assert (trial.request.surface, trial.request.upright) == ("shelf", True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trials: []", "at least 1"),
        ("trials: [{objct: soup}]", "Did you mean 'object'"),
        ("trials: [{}, {object: supo}]", "trial 2: .*Did you mean 'soup'"),
        ("trials: [{to: [60, 15]}]", "off the table"),
        ("trials: [{to: [0.6, 0], onto: cracker}]", "only one"),
        ("trials: [{to: [0.6, 0, 90], yaw_deg: 45}]", "either"),
        ("trials: [{object: unknown, near: [0.6, 0], to: [0.6, 0.2, 90]}]", "no front"),
        ("trials: [{object: unknown, near: [600, 0]}]", "`near` 600,0 is off the table"),
        ("trials: [{task: handoff, to: [0.6, 0]}]", "`to` does not apply"),
        ("trials: [{name: a}, {name: A}]", "called 'A' too"),
        ("trials: [{name: ../up}]", "names a folder"),
        ("trials: [{scene: gone.yaml}]", "gone.yaml"),
        ("trials: [{scene: {objects: [{name: soup}]}}]", "needs a place"),
        ("{repeats: 1000, trials: [" + "{}, " * 11 + "]}", "limit of 10000"),
        ("{format_version: 2, trials: [{}]}", "Upgrade"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_task_is_held_to_a_goal_that_the_user_wrote_or_that_it_takes(setup, tmp_path):
    (subclass := tmp_path / "mine.py").write_text(
        "from tasks.pick_place import PickPlace\nclass Mine(PickPlace): ..."
    )

    def judged_as(protocol, task):
        experiment = Experiment(str(protocol), task)
        trial = next(iter(experiment.trials(setup).values()))
        return experiment.run_of(trial, setup).request.kind

    assert judged_as("stack", ROOT / "examples/own_task.py") == "own"
    assert judged_as(EXAMPLE, ROOT / "examples/own_task.py") == "pick_place"
    assert judged_as("stack", subclass) == "pick_place"
