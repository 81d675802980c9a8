"""The planning part of `bench`."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from grasp_app.app.simulated import SimulatedSetup
from grasp_app.boxes import Box
from grasp_app.cameras.frames import Intrinsics
from grasp_app.errors import unless_impossible
from grasp_app.experiments.bench_scenes import REPEATS, BenchScene, median_ms
from grasp_app.experiments.peers import solvers
from grasp_app.geometry import Array, Pose, Z
from grasp_app.grasping.goals import OnTable
from grasp_app.grasping.imagined import Arms
from grasp_app.grasping.placements import on_table
from grasp_app.grasping.sequences import MovePlanner
from grasp_app.grasping.spots import Table
from grasp_app.grasping.transfers import plan_transfer
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planner import BuiltInPlanner
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.motion.timing import Limits, time_corners
from grasp_app.objects.catalogue import find_object
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.model import robot_model
from grasp_app.robot.postures import HANDS_DOWN
from grasp_app.settings.layers import Settings
from grasp_app.world.obstacles import as_obstacle
from grasp_app.world.workcell import fixed_obstacles
from sim.hard_tables import crowd
from sim.scene import make_bodies

_CROWDS, _DETOURS = 12, 20  # Problems of each kind.
_CLEAR_ENDS = 0.012  # m beyond the margin, so that the ends are free for a peer too.


def measure_planning(
    setup: SimulatedSetup, scenes: Sequence[BenchScene], paper_ms: float, one_arm: Settings
) -> dict[str, object]:
    mount = setup.rig.cameras["waist"].mount
    plans = [partial(_plan, each.controller, each.target, each.found, mount) for each in scenes]
    plan = median_ms(plans * REPEATS)
    crowds = [_crowd_ms(scenes[0].controller, seed) for seed in range(_CROWDS)]
    return {
        "plan_ms": plan,
        "plan_speedup": round(paper_ms / plan, 1),
        "crowded_plan_ms": round(float(np.median(crowds)), 1),
        "crowded_plan_worst_ms": round(max(crowds), 1),
        "peers": compare_planners(one_arm),
    }


def _crowd_ms(controller: MotionController, seed: int) -> float:
    """Times the whole plan that frees an object from a crowd, or that finds there is none."""
    settings, world, rng = controller.settings, controller.world, np.random.default_rng([39, seed])
    name = ("soup", "meat", "sugar", "mustard")[seed % 4]
    target, *others = _crowd(settings, name, 4 + seed % 5, seed % 3 == 0, rng)
    camera, model = settings.workcell.camera.base_from_camera, settings.simulation.waist_camera
    focal = model.width / 2 / np.tan(np.radians(model.field_of_view_deg) / 2)
    lens = Intrinsics.ideal(model.width, model.height, focal)
    floor = Pose.at(Z * settings.workcell.table.height)
    table = Table(settings.workcell, floor, camera, lens, settings.calibration.grasping_space)
    arms = Arms(
        world, lambda objects: [controller.scene(a, objects) for a in controller.arms.values()]
    )
    began = time.perf_counter()
    with unless_impossible():
        goals = table.poses_for(OnTable(0.6, -0.25), target, others)
        MovePlanner(table, arms).moves(target, goals, others)
    return 1000 * (time.perf_counter() - began)


def _crowd(
    settings: Settings, name: str, count: int, is_stacked: bool, rng: np.random.Generator
) -> list[Estimate]:
    scene, floor = (
        crowd(name, count, is_stacked, 1, rng),
        Pose.at(Z * settings.workcell.table.height),
    )
    return [
        Estimate(find_object(body.name), body.start, np.eye(6) * 0.002**2, 1)
        for body in make_bodies(scene, settings, floor, 0)
    ]


def compare_planners(settings: Settings) -> dict[str, dict[str, float]]:
    """Times each planner on the same problems. Any path counts as `solved`, and one that the
    safety gate would find free as `safe` too."""
    rows: dict[str, list[tuple[float, bool, bool]]] = defaultdict(list)
    for scene, start, goal in islice(_detours(settings), _DETOURS):
        for name, solve in solvers(scene, settings.robot.name).items():
            began = time.perf_counter()
            path = solve(start, goal)
            took = 1000 * (time.perf_counter() - began)
            is_safe = path is not None and scene.obstruction(path) is None
            rows[name].append((took, path is not None, is_safe))
    columns = {name: np.transpose(own) for name, own in rows.items()}
    return {
        name: {
            "plan_ms": round(float(np.median(times)), 2),
            "solved": float(solved.mean()),
            "safe": float(safe.mean()),
        }
        for name, (times, solved, safe) in columns.items()
    }


def _detours(settings: Settings) -> Iterator[tuple[PlanningScene, Array, Array]]:
    """Yields an arm's hand low on one side of a crowd and a tall box, and its goal on the other.
    The straight way between them is blocked."""
    rng = np.random.default_rng(40)
    (arm,), floor = robot_model(settings.robot).arms.values(), settings.workcell.table.height
    fixed = fixed_obstacles(settings.workcell, Pose.at(Z * floor))
    while True:
        x, y, height = rng.uniform((0.5, -0.05, 0.25), (0.7, 0.05, 0.45))
        tall = Box("tall box", Pose.at((x, y, floor + height / 2)), np.array([0.2, 0.06, height]))
        boxes = [as_obstacle(thing) for thing in _crowd(settings, "soup", 8, False, rng)]
        scene = PlanningScene(arm, settings.motion, [*fixed, tall, *boxes])
        places = rng.uniform((0.5, 0.2, floor + 0.04), (0.7, 0.4, floor + 0.15), (2, 3))
        tools = (
            Pose.at(at * (1, side, 1), HANDS_DOWN[1])
            for at, side in zip(places, (1, -1), strict=True)
        )
        start, goal = (arm.kinematics.inverse(tool, arm.ready) for tool in tools)
        if start is not None and goal is not None:
            ends = np.array([start, goal])
            if scene.is_free(ends, _CLEAR_ENDS) and scene.obstruction(ends):
                yield scene, start, goal


def _plan(
    controller: MotionController, name: str, found: list[Estimate], base_from_camera: Pose
) -> None:
    """Plans the grasp, the placement, and the timed paths to both."""
    things = [estimate.moved(base_from_camera) for estimate in found]
    target = next(thing for thing in things if thing.name == name)
    goal = on_table(
        OnTable(*controller.settings.tasks.pick_place.spots[0], 0.0),
        target.known,
        target.pose,
        controller.world.base_from_table,
    )
    others = [thing for thing in things if thing is not target]
    scenes = {arm: controller.scene(arm, others) for arm in controller.arms.values()}
    transfer = plan_transfer(target, [goal], list(scenes.values()), controller.world.low_space)
    assert transfer.place
    arm = transfer.candidate.arm
    for start, end in (
        (arm.ready, transfer.pick.empty_above),
        (transfer.pick.loaded_above, transfer.place.loaded_above),
    ):
        scene = scenes[arm].adding(controller.world.low_space)
        path = BuiltInPlanner().plan(scene, start, end)
        time_corners(scene, path, Limits.of(arm.kinematics, controller.settings.motion))
