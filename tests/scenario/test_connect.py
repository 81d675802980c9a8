"""`grasp_app.connect`, as a script or a notebook uses it."""

import json
import textwrap
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

import grasp_app
from grasp_app import InputError, ObjectPose, Pose, Reason, TaskError
from grasp_app.files.documents import write_yaml
from grasp_app.record.reading import Record
from tests.support import state_names, truth_of

SUGAR, SOUP = {"name": "sugar", "xy": [0.6, 0.15]}, {"name": "soup", "xy": [0.7, -0.12]}


@pytest.fixture
def connect(calibration_file, detector, tmp_path):
    write_yaml(scene := tmp_path / "scene.yaml", {"objects": [SUGAR, SOUP]})
    usual = {"scene": scene, "out": tmp_path / "run", "rig": 1, "video": False}
    usual |= {"calibration": calibration_file, "detector": detector}
    with ExitStack() as stack:

        def one(**options):
            stack.callback((station := grasp_app.connect(**usual | options)).close)
            return station

        yield one


def stored(station):
    return json.loads((station.folder / "result.json").read_text())


def only_held_still(station):
    """Says whether each arm got no command but the one, at the end, to stay where it waits."""
    record = Record(station.folder)
    return all(
        time >= station.result.states[-1]["end"] - 0.001
        and np.allclose(sent["joints"], station.arms[sent["arm"]].ready, atol=0.02)
        for time, sent in record["commands"]
    )


def test_looking_and_listing_grasps_move_nothing_and_agree_with_the_truth(connect):
    with connect() as station:
        view = station.look()
        grasps = station.grasps("sugar")
    assert sorted(thing.name for thing in view.objects) == ["soup", "sugar"]
    for thing in view.objects:
        assert thing.pose.distance_to(truth_of(station.result, thing.name)[0]) < 0.015
        assert 0 < thing.time <= view.time
    assert [grasp.merit for grasp in grasps] == sorted((g.merit for g in grasps), reverse=True)
    assert grasps[0].pose.distance_to(truth_of(station.result, "sugar")[0]) < 0.1
    assert grasps[0].width == pytest.approx(0.04, abs=0.006)  # The box is 38 mm thick, and bulges.
    assert only_held_still(station)
    assert station.result.success and stored(station) == station.result.to_json()


@pytest.mark.slow
def test_the_tool_moves_where_it_is_told_and_never_into_things_or_out_of_reach(connect):
    with connect() as station:
        assert station.move((0.6, 0.2, 0.2)).position == pytest.approx((0.6, 0.2, 0.2), abs=0.003)
        turned = Pose.at((0.55, 0.25, 0.25), (0, np.pi, 0)) @ Pose.at((0, 0, 0), (0, 0, 0.5))
        assert np.allclose(station.move(turned).matrix, turned.matrix, atol=0.01)
        for goal, reason in (
            ((*SUGAR["xy"], -0.1), Reason.NO_PLAN),
            ((0.6, 0.4, -0.2), Reason.NO_PLAN),
            ((2, 0, 0), Reason.UNREACHABLE),
        ):
            with pytest.raises(TaskError) as refusal:
                station.move(goal)
            assert refusal.value.reason is reason
        arm = station.arms["left"]
        assert station.move().distance_to(arm.kinematics.forward(arm.ready)) < 0.003
    assert (station.result.success, station.result.harm) == (True, [])
    assert set(state_names(station.result)) == {"move"}


def test_a_request_that_makes_no_sense_is_refused_and_moves_nothing(connect):
    with connect() as station:
        for call, cause in (
            (lambda: station.pick("suger"), "Did you mean 'sugar'"),
            (lambda: station.pick(None), "an object's name"),
            (lambda: station.grasps(station.look().objects), "an object's name"),
            (lambda: station.place(to=(0.6, 0)), "Call `pick` first"),
            (lambda: station.plan("sugar", to=(600, 0)), "off the table"),
            (lambda: station.plan("sugar", to=(0.6, 0, 0.1)), "an x and a y"),
            (lambda: station.plan("sugar", to=("0.6", "0")), "an x and a y"),
            (lambda: station.plan("sugar", to=(0.6, 0), onto="soup"), "only one"),
            (lambda: station.plan("sugar", yaw_deg=90), "goes with `to`"),
            (lambda: station.plan("sugar", into="tray"), "workcell.bins"),
            (lambda: station.plan("sugar", pose=np.eye(4)), "Pose"),
            (lambda: station.move((0.6, 0)), "x, y and z"),
            (lambda: station.move((0.6, 0, np.nan)), "x, y and z"),
            (lambda: station.move(("0.6", "0", "0.2")), "x, y and z"),
            (lambda: station.move((0.6, 0, 0.2), arm="lefft"), "Did you mean 'left'"),
        ):
            with pytest.raises(InputError, match=cause):
                call()
        with pytest.raises(TaskError) as absent:
            station.pick("mustard")
    assert absent.value.reason is Reason.NOT_DETECTED
    assert only_held_still(station)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"robot": "pandda"}, "Did you mean 'panda'"),
        ({"robot": "panda"}, "not for this panda"),
        ({"backend": "mujocco"}, "Did you mean 'mujoco'"),
        ({"backend": "baxter"}, "Say which robot"),
        ({"scene": "nowhere.yaml"}, "nowhere.yaml"),
        ({"config": "nowhere.yaml"}, "nowhere.yaml"),
        ({"calibration": "nowhere.yaml"}, "nowhere.yaml"),
        ({"seed": -1}, "whole numbers"),
        ({"seed": 0.5}, "whole numbers"),
        ({"detector": "mine"}, "needs a method `detect"),
        ({"grasp_planner": []}, "`grasp_planner`"),
        ({"is_success": True}, "`is_success`"),
    ],
    ids=str,
)
def test_bad_arguments_are_refused_before_a_folder_is_made(connect, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        connect(**options)
    assert not (tmp_path / "run").exists()


def test_a_closed_station_refuses_every_call_and_keeps_its_result(connect):
    station = connect()
    assert station.result is None
    result = station.close()
    for call in (station.look, station.move, station.place):
        with pytest.raises(InputError, match="closed"):
            call()
    for call in (station.grasps, station.plan, station.pick):
        with pytest.raises(InputError, match="closed"):
            call("sugar")
    assert station.close() is result and stored(station) == result.to_json()


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (ZeroDivisionError("my bug"), "stopped"),
        (KeyboardInterrupt(), "stopped"),
        (TaskError(Reason.NO_GRASP, "None fits."), "no_grasp"),
    ],
    ids=["bug", "Ctrl-C", "failure"],
)
def test_an_exception_leaves_the_block_and_the_folder_is_still_written(connect, error, reason):
    with pytest.raises(type(error)), connect() as station:
        raise error
    result = stored(station)
    assert (result["success"], result["believed"], result["reason"]) == (False, False, reason)
    assert str(error) in result["message"] and Record(station.folder).result == result
    assert (station.folder / "report.html").is_file()


def reporting(*found):
    return SimpleNamespace(detect=lambda image, camera: found)


@pytest.mark.slow
def test_what_an_own_detector_leaves_out_is_an_obstacle(connect, setup):
    with connect() as first:
        pass
    sugar, soup = (truth_of(first.result, name)[0] for name in ("sugar", "soup"))
    seen = ObjectPose("Sugar", setup.rig.cameras["waist"].mount.inverse() @ sugar, 0.7)
    with connect(detector=reporting(seen)) as station:
        view = station.look()
    (found,) = view.objects
    assert (found.name, found.score) == ("sugar", 0.7)
    assert found.own_pose.distance_to(sugar) < 0.01 and found.own_pose.angle_to(sugar) < 0.02
    assert any(
        (np.abs(b.pose.inverse().apply(soup.position)) <= b.size / 2).all() for b in view.obstacles
    )


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        (("sugar", Pose()), "not an ObjectPose"),
        (ObjectPose("teapot", Pose()), "Unknown object"),
        (ObjectPose("sugar", np.eye(4)), "not a Pose"),
        (ObjectPose("sugar", Pose(2 * np.eye(3))), "no rigid transform"),
    ],
    ids=range(4),
)
@pytest.mark.slow
def test_what_an_own_detector_gives_is_checked(connect, found, cause):
    with pytest.raises(InputError, match=cause):
        connect(detector=reporting(found)).look()


@pytest.mark.long
def test_an_own_grasp_planners_first_grasp_that_can_be_made_is_taken(connect, tmp_path):
    def planner(thing, gripper):
        across, down, front = thing.pose.rotation.T
        top = thing.pose.position - (thing.known.size[1] / 2 - 0.025) * down
        for closing, shift in ((across, 0), (front, 0.3), (front, 0.015), (front, 0)):
            rotation = np.column_stack([np.cross(closing, down), closing, down])
            poses.append(Pose(rotation, top + shift * across))
        return poses

    poses = []
    (config := tmp_path / "narrow.yaml").write_text("robot: {fingers: {left: [2, 2]}}")
    with connect(grasp_planner=planner, config=config) as station:
        plan = station.plan("sugar")
    # The first is too wide for the fingers, and the second misses the box.
    assert plan.grasp.pose.distance_to(poses[2]) < 0.004
    assert plan.grasp.pose.angle_to(poses[2]) < 1e-6
    with pytest.raises(TaskError) as failure:
        connect(grasp_planner=lambda thing, gripper: []).plan("sugar")
    assert failure.value.reason is Reason.NO_GRASP


# The robot is asked about what it has seen, and the judge about what is truly there.
STANDARDS = pytest.mark.parametrize(
    ("looks", "count", "believed", "success"),
    [(True, 2, True, True), (True, 3, False, False), (False, 0, True, False)],
    ids=["met", "missed", "falsely believed"],
)


@STANDARDS
@pytest.mark.slow
def test_a_script_says_what_counts_as_success(connect, cli, looks, count, believed, success):
    with connect(is_success=lambda objects: len(objects) == count) as station:
        if looks:
            station.look()
    result = station.result
    assert (result.believed, result.success) == (believed, success)
    assert result.reason == (None if success else "misplaced")
    replayed = cli("replay", station.folder, "--json").json
    assert (replayed["success"], replayed["matches_original"]) == (success, True)


@pytest.fixture
def run_task(cli, calibration_file, tmp_path):
    def run(source):
        write_yaml(scene := tmp_path / "scene.yaml", {"objects": [SUGAR, SOUP]})
        (file := tmp_path / "own.py").write_text(textwrap.dedent(source))
        common = "--rig", 1, "--calibration", calibration_file, "--no-video", "--json"
        return cli("--task", file, "--scene", scene, *common)

    return run


@STANDARDS
@pytest.mark.slow
def test_a_task_says_what_counts_as_success(run_task, looks, count, believed, success):
    ending = run_task(f"""
        from tasks.machine import DONE, Task, state

        class Count(Task):
            @state(DONE, timeout=20)
            def count(self):
                if {looks}:
                    self.station.look()
                return DONE

            def is_success(self, objects):
                return len(objects) == {count}
    """)
    assert (ending.json["believed"], ending.json["success"]) == (believed, success)
    assert ending.status == (0 if success else 1)


@pytest.mark.slow
def test_a_subclass_of_a_built_in_task_runs_the_states_that_it_inherits(run_task):
    result = run_task("""
        from tasks.machine import DONE, state
        from tasks.pick_place import PickPlace

        class OnlyLook(PickPlace):
            @state(DONE, timeout=1)
            def plan(self):
                return DONE

            def is_success(self, objects):
                return len(objects) == 2
    """).json
    assert result["success"] and [state["name"] for state in result["states"]] == ["look", "plan"]
