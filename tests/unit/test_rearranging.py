"""The order of the moves that tidy a table, and how a tidy table is judged."""

from contextlib import closing

import numpy as np
import pytest

from grasp_app.app.requests import TidyRequest
from grasp_app.errors import Reason, TaskError
from grasp_app.files.documents import write_yaml
from grasp_app.geometry import Pose
from grasp_app.grasping.layouts import Home, Layout
from grasp_app.grasping.rearranging import whole_plan
from grasp_app.grasping.transfers import Transfer
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.estimates import Estimate
from sim.judge import Judge
from tests.support import layout_of, scene_of, table_of, world_of

TABLE = Pose.at((0, 0, -0.18))
A, B, C = (0.6, -0.18), (0.6, 0.18), (0.72, 0.0)


class AnyWay:
    """Arms that can do anything that `refuse` does not raise an error for, and cannot push."""

    def __init__(self, refuse):
        self._refuse = refuse

    def transfer(self, thing, goals, others):
        for goal in goals or [thing.pose]:
            try:
                self._refuse(thing, goal, others)
            except TaskError as error:
                failure = error
            else:
                return Transfer(None, None, goal if goals else None)
        raise failure

    def pivot(self, laying, lying, goals, others):
        raise TaskError(Reason.NO_PLAN, "no pivot")

    def push(self, thing, others, is_enough):
        raise TaskError(Reason.NO_PLAN, "no push")


def plan(settings, start, wanted, arm=lambda thing, goal, others: None, doubt=1e-3):
    things = [
        Estimate(k := find_object(h.name), h.pose(k, TABLE), np.eye(6) * doubt**2, 1)
        for h in layout_of(*start).objects
    ]
    layout = wanted if isinstance(wanted, Layout) else layout_of(*wanted)
    moves, end = whole_plan(table_of(settings), lambda: AnyWay(arm), things, layout)
    for move in moves:
        things = [other for other in things if other.pose is not move.thing.pose]
        assert all(other.box.gap_to(move.result.box) > 0 for other in things)
        things.append(move.result)
    return [(move.thing.name, move.purpose) for move in moves], end


def test_a_ring_of_three_takes_one_parking_and_what_is_home_stays(settings):
    start = [("mug", A, 0), ("mouse", B, 0), ("stapler", C, 0), ("soup", (0.52, 0), 0)]
    moves, end = plan(
        settings, start, [("mug", B, 0), ("mouse", C, 0), ("stapler", A, 0), start[3]]
    )
    assert [purpose for _, purpose in moves] == ["park", "home", "home", "home"]
    assert "soup" not in dict(moves) and not end.astray


def test_only_a_thing_in_a_ring_is_parked_and_not_those_that_queue_behind_it(settings):
    far, beside_a = (0.82, 0.3), (0.6, -0.26)
    start = [("mug", (0.5, 0.35), 0), ("mouse", far, 0), ("stapler", A, 0), ("soup", B, 0)]
    wanted = [("mug", far, 0), ("mouse", beside_a, 90), ("stapler", B, 0), ("soup", A, 0)]
    moves, end = plan(settings, start, wanted)
    assert [name for name, purpose in moves if purpose == "park"] in (["stapler"], ["soup"])
    assert not end.astray


def test_a_stranger_on_a_home_is_parked_and_copies_take_their_nearest_homes(settings):
    start = [("meat", A, 0), ("mug", (0.72, -0.1), 0), ("mug", B, 0)]
    assert plan(settings, start, [("mug", B, 0), ("mug", A, 0)])[0] == [
        ("meat", "park"),
        ("mug", "home"),
    ]


def test_a_turn_that_no_grasp_makes_is_made_in_two(settings):
    def stiff_wrist(thing, goal, others):
        if thing.pose.angle_to(goal) > np.radians(100):
            raise TaskError(Reason.UNREACHABLE, "the goal is out of reach")

    moves, end = plan(settings, [("stapler", A, 0)], [("stapler", A, 180)], stiff_wrist)
    assert moves == [("stapler", "regrasp"), ("stapler", "home")] and not end.astray


def test_a_neighbour_in_the_arms_way_leaves_its_home_for_a_while(settings):
    def wide_hand(thing, goal, others):
        if thing.name == "mouse" and any(o.pose.distance_to(thing.pose) < 0.2 for o in others):
            raise TaskError(Reason.NO_PLAN, "the arm would hit it")

    sugar = ("sugar", (0.6, 0.05), 0)
    moves, end = plan(settings, [sugar, ("mouse", B, 0)], [sugar, ("mouse", A, 0)], wide_hand)
    assert moves == [("sugar", "park"), ("mouse", "home"), ("sugar", "home")] and not end.astray


def test_a_thing_waits_if_it_would_fence_another_in_at_its_home(settings):
    def wide_hand(thing, goal, others):
        if thing.name == "mouse" and any(o.pose.distance_to(thing.pose) < 0.15 for o in others):
            raise TaskError(Reason.NO_PLAN, "the hand would hit it")

    start, wanted = [("soup", C, 0), ("mouse", B, 0)], [("soup", (0.7, 0.2), 0), ("mouse", A, 0)]
    assert plan(settings, start, wanted, wide_hand)[0] == [("mouse", "home"), ("soup", "home")]


def test_a_mug_whose_direction_is_in_doubt_is_planned_once(settings):
    assert plan(settings, [("mug", A, 0)], [("mug", B, 0)], doubt=0.4)[0] == [("mug", "home")]


@pytest.mark.parametrize(
    ("ordered", "order"), [(True, ["sugar", "soup", "meat"]), (False, ["meat", "soup", "sugar"])]
)
def test_a_kit_is_packed_in_its_order_or_else_the_shortest_first(settings, ordered, order):
    tray = {"xy": [0.62, 0.3], "size": [0.28, 0.3, 0.04]}
    settings = settings.overlaid({"workcell": {"bins": {"tray": tray}}})
    kit = Layout(
        objects=[Home(name=n, into="tray") for n in ("sugar", "soup", "meat")], ordered=ordered
    )
    moves, end = plan(
        settings, [("soup", A, 0), ("meat", (0.6, 0), 0), ("sugar", (0.75, 0), 0)], kit
    )
    assert moves == [(name, "home") for name in order] and not end.astray
    assert all(np.abs(thing.pose.position[:2] - tray["xy"]).max() < 0.13 for thing in end.homes)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (
            {"name": "mouse", "xy": [0.63, 0.02]},
            "entry 2, the mouse at (0.63, 0.02), overlaps entry 1, the mug",
        ),
        (
            {"name": "mouse", "xy": [1.4, 0]},
            "entry 2, the mouse at (1.4, 0), is out of the arms' reach",
        ),
        ({"name": "mouse", "xy": [600, 0]}, "entry 2, the mouse at (600, 0), is off the table"),
        ({"name": "mouse"}, "mouse needs one place: `xy`, `into` or `onto`"),
        ({"name": "mouse", "into": "tray"}, "entry 2, the mouse: Unknown bin 'tray'"),
        ({"name": "mouse", "onto": "shelf"}, "entry 2, the mouse: Unknown surface 'shelf'"),
        ({"name": "mose", "xy": [0.6, 0.2]}, "Unknown object 'mose'. Did you mean 'mouse'?"),
    ],
)
def test_a_bad_layout_is_refused_naming_its_entry(cli, tmp_path, entry, cause):
    write_yaml(
        file := tmp_path / "layout.yaml", {"objects": [{"name": "mug", "xy": [0.6, 0]}, entry]}
    )
    ending = cli("--task", "tidy", "--layout", file, "--out", tmp_path / "run")
    assert ending.status == 2 and cause in ending.err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("xy", "yaw", "is_tidy"), [((0.61, -0.17), 8, True), ((0.617, -0.18), 0, False), (A, 12, False)]
)
def test_the_judge_holds_every_object_to_15_mm_and_10_degrees(setup, xy, yaw, is_tidy):
    layout = layout_of(("mug", A, 0), ("mouse", B, 0))
    scene = scene_of({"name": "mug", "xy": xy, "yaw_deg": yaw}, {"name": "mouse", "xy": B})
    with closing(
        setup.simulate(world_of(setup, TidyRequest(layout=layout), 0, scene))
    ) as simulation:
        assert (Judge(simulation).tidiness(layout).failure is None) == is_tidy
