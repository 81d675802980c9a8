import numpy as np
import pytest

from grasp_app.app.requests import PickPlaceRequest
from grasp_app.app.run import Run
from grasp_app.app.simulated import SimulatedSetup
from grasp_app.files.documents import PoseSection
from grasp_app.grasping.goals import OnTable
from grasp_app.objects.catalogue import heading
from grasp_app.record.events import Message
from tests.support import Heard, long, rough_calibration, scene_of, state_names, truth_of

pytestmark = pytest.mark.slow

SUGAR = {"name": "sugar", "xy": [0.62, -0.1], "yaw_deg": 30}


@pytest.fixture
def perform(setup, calibration, detector):
    def run(*objects, setup=setup, calibration=calibration, listeners=(), scene=None, **job):
        job = PickPlaceRequest(**{"name": objects[0]["name"] if objects else "sugar"} | job)
        return Run(setup, job, 0, scene or scene_of(*objects)).execute(
            calibration, detector, listeners=listeners
        )

    return run


@pytest.mark.parametrize("name", ["cracker", *map(long, ("sugar", "soup", "mustard", "meat"))])
def test_each_object_goes_where_it_is_told_with_uncorrected_joints(setup, detector, name):
    run = Run(setup, PickPlaceRequest(name=name, to=OnTable(0.6, -0.15, 1.0)), seed=4)
    result = run.execute(rough_calibration(setup, offsets=False), detector)
    start, end, lift = truth_of(result, name)
    assert (result.success, result.attempts, len(result.truth)) == (True, 1, 5)
    assert np.linalg.norm(end.position[:2] - (0.6, -0.15)) < 0.015
    assert heading(end) == pytest.approx(1.0, abs=np.radians(10))
    assert start.distance_to(end) > 0.1
    assert lift > 0.2


@pytest.mark.long
def test_a_slippery_object_is_not_carried_and_the_run_says_so(perform):
    result = perform({"name": "meat", "xy": [0.6, 0.0], "friction": 0.01})
    assert not result.success
    assert result.reason in ("dropped", "grasp_missed")
    assert result.attempts > 1
    assert truth_of(result, "meat")[2] < 0.02


@pytest.mark.parametrize(
    ("objects", "job", "reason"),
    [
        ([{"name": "sugar", "xy": [1.4, 0]}], {}, "unreachable"),
        *(long([{"name": name, "xy": [1.4, 0]}], {}, "unreachable") for name in ("soup", "meat")),
        ([SUGAR], {"to": OnTable(1.4, 0)}, "unreachable"),
        ([SUGAR, {"name": "soup", "xy": [0.6, 0.15]}], {"to": OnTable(0.6, 0.16)}, "goal_blocked"),
        (
            [SUGAR, {"name": "coffee", "xy": [0.6, 0.15]}],
            {"to": OnTable(0.6, 0.16)},
            "goal_blocked",
        ),
        ([SUGAR | {"lying": True}, {"name": "meat", "on": "sugar"}], {}, "no_grasp"),
    ],
)
def test_what_cannot_be_done_ends_with_its_reason_and_no_motion(perform, objects, job, reason):
    heard = Heard()
    assert perform(*objects, listeners=[heard], **job).reason == reason
    assert heard.on("commands") == []


def test_an_absent_object_is_searched_for_and_nothing_is_touched(perform):
    heard = Heard()
    result = perform({"name": "soup", "xy": [0.6, 0]}, name="sugar", listeners=[heard])
    assert (result.reason, result.harm, result.attempts) == ("not_detected", [], 0)
    assert any("looks from" in note.data["text"] for note in heard.on("notes"))


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])
def test_a_calibration_30_cm_off_moves_nothing(perform, calibration, direction):
    wrong = PoseSection.of(calibration.base_from_camera.pose.shifted(np.multiply(direction, 0.3)))
    heard = Heard()
    result = perform(
        SUGAR,
        calibration=calibration.model_copy(update={"base_from_camera": wrong}),
        listeners=[heard],
    )
    assert (result.reason, heard.on("commands")) == ("bad_calibration", [])


def test_a_calibration_8_cm_off_is_caught_from_the_travel_height(perform, calibration):
    wrong = PoseSection.of(calibration.base_from_camera.pose.shifted((0, 0.08, 0)))
    result = perform(SUGAR, calibration=calibration.model_copy(update={"base_from_camera": wrong}))
    start, end, _ = truth_of(result, "sugar")
    assert (result.reason, result.attempts, result.harm) == ("timeout", 0, [])
    assert "calibrate check" in result.message
    assert start.distance_to(end) < 0.001


@pytest.mark.parametrize(
    "nudge",
    [
        {"at": 1.0, "by": [0, 0.03]},
        long({"at": 3.8, "by": [-0.03, 0]}),
        long({"at": 1.0, "turn_deg": 40}),
    ],
)
def test_an_object_that_is_moved_is_picked_at_the_first_closing(perform, nudge):
    result = perform(SUGAR | {"nudge": nudge})
    assert (result.success, result.attempts) == (True, 1)


@pytest.mark.parametrize("seed", [2, 5])
@pytest.mark.long
def test_the_can_is_stacked_on_a_tilted_box(setup, calibration, detector, seed):
    result = Run(setup, PickPlaceRequest(name="meat", onto="cracker"), seed).execute(
        calibration, detector
    )
    box_from_can = truth_of(result, "cracker")[1].inverse() @ truth_of(result, "meat")[1]
    assert result.success
    assert np.linalg.norm(box_from_can.position[:2]) < 0.01
    assert abs(box_from_can.rotation[1, 0]) > np.cos(np.radians(5))


@pytest.mark.long
def test_it_takes_the_nearest_copy_and_puts_it_in_a_bin(perform, setup):
    with_bin = SimulatedSetup(
        setup.settings.overlaid(
            {"workcell": {"bins": {"tray": {"xy": [0.6, 0.24], "size": [0.2, 0.2, 0.05]}}}}
        ),
        rig_number=1,
    )
    result = perform(
        {"name": "soup", "xy": [0.58, -0.2]},
        {"name": "soup", "xy": [0.66, -0.02]},
        setup=with_bin,
        into="tray",
        near=(0.7, 0),
    )
    assert result.success
    assert result.metrics == {"place_error_mm": None, "place_error_deg": None}
    assert [entry["max_lift"] > 0.1 for entry in result.truth] == [False, True]
    assert np.allclose(result.truth[1]["end"]["position"][:2], (0.6, 0.24), atol=0.06)


def test_a_goal_in_mid_air_is_never_dropped_into(perform):
    result = perform(
        SUGAR, pose={"position": [0.6, 0.15, 0.0], "quaternion_xyzw": [-0.5, -0.5, 0.5, 0.5]}
    )
    assert result.reason == "goal_blocked"
    assert "release" not in state_names(result)


def test_a_scene_can_change_the_fingers(perform):
    assert (
        perform(scene=scene_of(SUGAR, fingers={"left": [4, 4], "right": [4, 4]})).reason
        == "no_grasp"
    )


def test_ctrl_c_stops_the_arm_and_keeps_hold(perform):
    heard = Heard()

    def interrupt(event):
        latest = heard.on("transitions")[-1:]
        carrying = any(m.data["state"] == "carry" and event.time > m.time + 1.2 for m in latest)
        if carrying and isinstance(event, Message) and not interrupt.at:
            interrupt.at = event.time
            raise KeyboardInterrupt

    interrupt.at = None
    result = perform(SUGAR, listeners=[heard, interrupt])
    start, end, _ = truth_of(result, "sugar")
    late = [
        m.data["objects"][0]["position"] for m in heard.on("truth") if m.time > interrupt.at + 0.3
    ]
    assert (result.reason, state_names(result)[-1]) == ("stopped", "carry")
    assert end.position[2] > start.position[2] + 0.08
    assert np.ptp(late, axis=0).max() < 0.002
