"""The planning part of `bench`."""

from collections.abc import Sequence
from functools import partial

from grasp_app.app.simulated import SimulatedSetup
from grasp_app.experiments.bench_scenes import REPEATS, BenchScene, median_ms
from grasp_app.geometry import Pose
from grasp_app.grasping.goals import OnTable
from grasp_app.grasping.placements import on_table
from grasp_app.grasping.transfers import plan_transfer
from grasp_app.motion.controller import MotionController
from grasp_app.motion.planner import BuiltInPlanner
from grasp_app.motion.timing import Limits, time_corners
from grasp_app.perception.estimates import Estimate


def measure_planning(
    setup: SimulatedSetup, scenes: Sequence[BenchScene], paper_ms: float
) -> dict[str, object]:
    mount = setup.rig.cameras["waist"].mount
    plans = [partial(_plan, each.controller, each.target, each.found, mount) for each in scenes]
    plan = median_ms(plans * REPEATS)
    return {"plan_ms": plan, "plan_speedup": round(paper_ms / plan, 1)}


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
