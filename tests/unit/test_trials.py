import os
import signal
from collections import Counter
from functools import partial

import pytest

from grasp_app.app.workers import in_parallel
from grasp_app.errors import InputError, Reason, TaskError
from grasp_app.experiments.protocols import trials_on
from tests.support import world_of


def square_but_die_once(marker, number):
    if number == 3 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


def test_a_workers_death_loses_nothing(tmp_path):
    assert sorted(in_parallel(partial(square_but_die_once, tmp_path / "died"), range(6), 2)) == [
        0,
        1,
        4,
        9,
        16,
        25,
    ]
    assert (tmp_path / "died").exists()


def test_workers_that_always_die_are_given_up_on():
    with pytest.raises(InputError, match="keep dying"):
        list(in_parallel(os._exit, [1], 1))


def refuse(message):
    raise TaskError(Reason.BAD_CALIBRATION, message)


def test_a_workers_own_failure_arrives_with_its_cause():
    with pytest.raises(TaskError, match="the board moved") as raised:
        list(in_parallel(refuse, ["the board moved"], 1))
    assert raised.value.reason is Reason.BAD_CALIBRATION


def test_the_papers_protocol_has_12_grasps_of_each_object_amid_unknown_clutter(settings):
    trials = trials_on("dope", 0, settings)
    assert Counter(trial.group for trial in trials) == dict.fromkeys(
        ("cracker", "sugar", "soup", "mustard", "meat", "lying_soup"), 12
    )
    names = {entry.name for entry in trials[30].scene(settings).objects}
    assert len(names & {"coffee", "tuna", "pudding", "gelatin"}) == 2
    assert len(names) >= 5


def test_three_rigs_meet_every_fault_of_every_sensor_in_every_state(settings):
    trials = [trial for rig in (4, 5, 6) for trial in trials_on("faults", rig, settings)]
    faults = {(f.sensor, f.kind, f.state) for trial in trials for f in trial.table.faults}
    assert len(faults) == len(trials) == 5 * 3 * 12


@pytest.mark.slow
def test_every_hazard_is_a_possible_table_and_most_have_a_safe_way(setup):
    for rig in (0, 5):
        trials = trials_on("hazards", rig, setup.settings)
        assert (len(trials), sum(trial.is_solvable for trial in trials)) == (63, 42)
        for trial in trials:
            assert world_of(setup, trial.request, trial.seed, trial.table).bodies
