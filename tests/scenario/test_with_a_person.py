from dataclasses import replace

import numpy as np
import pytest

from grasp_app.app.requests import FollowRequest, GiveRequest, HandoffRequest
from grasp_app.app.run import Run
from grasp_app.app.simulated import SimulatedSetup
from grasp_app.experiments.protocols import trials_on
from grasp_app.motion.recorded_path import read_path
from grasp_app.objects.catalogue import upright
from grasp_app.robot.model import robot_model
from grasp_app.settings.layers import load_settings
from sim.mujoco.actor import Actor
from sim.mujoco.simulation import Simulation
from tests.support import VERSION_1, Heard, long, rough_calibration, scene_of, state_names, truth_of

pytestmark = pytest.mark.slow

TIPPED = np.radians([0, 0, 0, 0, 10, 0])
"""A can that stands like this is held by its top, and its free end points down."""


@pytest.fixture(scope="module")
def hasty_setup(setup):
    """Shorter waits, to keep the tests quick."""
    return SimulatedSetup(
        setup.settings.overlaid(
            {"tasks": {"attempts": 1, "handoff": {"patience": 6}, "follow": {"duration": 5}}}
        ),
        rig_number=1,
    )


@pytest.fixture
def perform(hasty_setup, detector):
    def run(job, seed=3, scene=None, **more):
        return Run(hasty_setup, job, seed, scene).execute(
            rough_calibration(hasty_setup, 0.001), detector, **more
        )

    return run


def assert_harmless(result):
    assert result.harm == []
    assert result.metrics["person_contacts"] == 0
    assert result.metrics["speed_near_person"] <= 0.1
    assert result.metrics["pull_on_person"] <= 15


def test_an_offered_object_is_taken_and_put_down(perform):
    result = perform(HandoffRequest(name="mustard"), seed=0)
    assert result.success, result.message
    assert truth_of(result, "mustard")[1].position[2] < -0.07
    assert_harmless(result)


@pytest.mark.long
def test_an_offer_with_no_free_grasp_is_taken_once_the_person_has_turned_it(setup, detector):
    hanging = {
        "position": [0.7, 0, 0.04],
        "quaternion_xyzw": upright((0, 0, 0), 0).nudged(TIPPED).quaternion_xyzw.tolist(),
    }
    heard, scene = Heard(), scene_of(person={"pose": hanging})
    run = Run(setup, HandoffRequest(name="soup"), 0, scene)
    result = run.execute(rough_calibration(setup, 0.001), detector, listeners=[heard])
    assert any(note.data["text"].startswith("turn the soup") for note in heard.on("notes"))
    assert result.success, result.message
    assert_harmless(result)


@pytest.mark.long
@pytest.mark.parametrize(
    ("robot", "name", "seed"),
    [
        pytest.param("baxter", "soup", 34002, id="the arm's shadow looks like an arm"),
        pytest.param("baxter", "soup", 34017, id="the load's shadow looks like a hand"),
        pytest.param("baxter", "mustard", 34023, id="a bottle held level swings"),
        pytest.param("baxter", "soup", 35017, id="the best view is from the person's side"),
        pytest.param("panda", "mustard", 34003, id="both of its ends are hidden"),
        pytest.param("panda", "mustard", 35008, id="their arm is above the picture"),
        pytest.param("panda", "soup", 36007, id="the robot's hand is in the way of a turn"),
        pytest.param("panda", "cracker", 34015, id="the hand turns sharply to close in"),
        pytest.param("panda", "mustard", 34028, id="the load's shadow joins it"),
        pytest.param("panda", "mustard", 50013, id="the fingers close on a thicker part"),
        pytest.param("panda", "cracker", 50005, id="the arm has wound itself up to take it"),
    ],
)
def test_an_awkward_offer_is_taken(detector, robot, name, seed):
    setup = SimulatedSetup(load_settings(robot=robot), rig_number=seed // 1000)
    run = Run(setup, HandoffRequest(name=name), seed, scene_of(person={}))
    result = run.execute(setup.default_calibration(), detector)
    assert result.success, result.message
    assert_harmless(result)


@pytest.mark.parametrize("whim", ["withdraws", "pulls_back"])
@pytest.mark.long
def test_a_person_who_changes_their_mind_keeps_the_object(perform, whim):
    result = perform(HandoffRequest(name="mustard"), scene=scene_of(person={"whim": whim}))
    assert (result.reason, state_names(result)[-1]) == ("target_lost", "back_off")
    assert truth_of(result, "mustard")[1].position[2] > -0.05  # Not on the table.
    assert_harmless(result)


@pytest.mark.parametrize("name", ["meat", long("mustard")])
def test_the_robot_lets_go_on_a_pull(perform, name):
    result = perform(GiveRequest(name=name))
    assert result.success, result.message
    assert_harmless(result)


@pytest.mark.long
def test_a_push_on_the_offered_object_is_no_pull(perform, monkeypatch):
    taking = Actor._taking

    def pushing(actor, actual):
        wanted, hand = taking(actor, actual)
        return wanted.shifted((wanted.position - actor._pose.position) * (-2, 0, 0)), hand

    monkeypatch.setattr(Actor, "_taking", pushing)
    result = perform(GiveRequest(name="meat"))
    assert result.metrics["pull_on_person"] > 8
    assert "let_go" not in state_names(result)


@pytest.mark.long
def test_following_stops_on_losing_the_leader_resumes_smoothly_and_saves_its_path(
    perform, hasty_setup, monkeypatch, tmp_path
):
    heard, capture = Heard(), Simulation.capture

    def began():
        return next(
            (m.time for m in heard.on("transitions") if m.data["state"] == "follow"), np.inf
        )

    def blinking(simulation, name, binning=1):
        frame = capture(simulation, name, binning)
        return replace(frame, image=frame.image * 0) if 1.5 <= frame.time - began() < 2.1 else frame

    monkeypatch.setattr(Simulation, "capture", blinking)
    result = perform(
        FollowRequest(name="meat", leader="cracker"), listeners=[heard], folder=tmp_path
    )
    assert state_names(result)[-4:] == ["follow", "pause", "follow", "put_back"]
    assert result.harm == [] and result.metrics["speed_near_person"] <= 0.25
    side = heard.on("commands")[0].data["arm"]
    states = heard.on("joint_states")
    kinematics = robot_model(hasty_setup.settings.robot).arms[side].kinematics
    times = np.array([m.time for m in states]) - began()
    tips = kinematics.tips(np.array([m.data[side]["joints"] for m in states]))[:, :, 3]

    def speed(start, end):
        inside = np.flatnonzero((times >= start) & (times <= end))
        return np.linalg.norm(tips[inside[-1]] - tips[inside[0]]) / (end - start)

    assert speed(1.3, 1.5) > 0.03
    assert speed(1.8, 2.0) < 0.01
    sent = np.array([m.data["joints"] for m in heard.on("commands") if 0 < m.time - began() < 5])
    assert (
        np.abs(np.diff(sent, 2, axis=0)).max()
        <= hasty_setup.settings.motion.servo_acceleration * 1e-4
    )

    monkeypatch.undo()
    path = read_path(tmp_path / "path.json")
    smooth = path.model_copy(
        update={"waypoints": [w for w in path.waypoints if w.time < began() + 1.5]}
    )
    again = perform(FollowRequest(name="meat", leader="cracker", saved=smooth))
    assert again.success, again.message


@pytest.mark.long
def test_a_leader_that_leaves_after_the_hand_that_holds_it_is_waited_for(detector):
    setup = SimulatedSetup(load_settings(), rig_number=35)
    trial = trials_on("follow", 35, setup.settings)[24]
    run = Run(setup, trial.request, trial.seed, trial.scene(setup.settings))
    result = run.execute(setup.default_calibration(), detector)
    assert result.success, result.message


def test_a_path_that_the_first_release_saved_is_followed(perform):
    saved = read_path(VERSION_1 / "path.json")
    result = perform(FollowRequest(name="meat", leader=saved.leader, saved=saved))
    start, end, lift = truth_of(result, "meat")
    assert (result.success, result.harm) == (True, []), result.message
    assert lift > 0.2 and start.distance_to(end) < 0.015
