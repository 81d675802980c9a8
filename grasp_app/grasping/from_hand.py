"""Chooses how to take an object out of a person's hand."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from grasp_app.boxes import Box, unhidden
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import GRAVITY, Array, Pose, Z, unit
from grasp_app.grasping.approaches import pre_grasp
from grasp_app.grasping.candidates import Candidate, candidates
from grasp_app.grasping.more_grasps import with_more
from grasp_app.grasping.placements import standing_poses
from grasp_app.grasping.templates import GraspSource, template_grasps
from grasp_app.grasping.transfers import approach_goal, held_box
from grasp_app.motion.planner import straight_path
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import BALANCED, Grasp
from grasp_app.robot.model import ArmModel
from grasp_app.robot.postures import scattered

SWAY = 0.015
"""A held-out object may sway by this many metres, so an arm keeps that far off on its way."""
_WAITING_DISTANCE = 0.02  # m behind the pre-grasp pose, since a held-out object sways.
_MIN_IN_VIEW = 0.45  # The share of the object that the tracker needs to see.
_LEVER_COST = 70  # Per metre: far above a pick from the table, as the object will be turned over.
_SAFE_TWIST = 0.9  # The share of the pads' usual hold that a weight may take. They squeeze harder.
_TRIED_COST = 8  # Puts a grasp that has failed behind all others.
_WINDING_COST = 0.4  # Per radian from the ready pose. A wound-up arm may find no way back.
_ALIKE = np.cos(np.radians(20))  # Two approaches within this angle count as the same.
_AMPLE_GAP = 0.04  # m from the person's hand, beyond which further is no better.
_FINALISTS = 6  # So many workable grasps are compared by their gap to the hand.
_MAX_TRIED = 1500  # Candidates. Most fail at once, by hitting the hand.
_SEEDS = 16  # For inverse kinematics: a level hand needs a posture far from the ready one.


@dataclass(frozen=True, eq=False)
class Taking:
    candidate: Candidate
    waiting: Array
    """The hand closes in from these joint angles."""
    merit: float


def waiting_pose(base_from_tool: Pose, grasp: Grasp) -> Pose:
    return pre_grasp(base_from_tool, grasp) @ Pose.at(-Z * _WAITING_DISTANCE)


def put_down_poses(target: Estimate, grasp_from_object: Pose, spots: Sequence[Pose]) -> list[Pose]:
    """Gives the object's poses on the spots that this grasp can reach without coming from below,
    with the steepest approach first."""
    poses = [pose for spot in spots for pose in standing_poses(target.known, spot)]
    approaches = np.array([pose.rotation for pose in poses]) @ grasp_from_object.rotation[2]
    order = np.argsort(approaches[:, 2].round(1) - 0.05 * approaches[:, 0], kind="stable")
    return [poses[i] for i in order if approaches[i, 2] < 0.05]


def plan_taking(
    target: Estimate,
    hands: Sequence[Box],
    scenes: Sequence[PlanningScene],
    spots: Sequence[Pose],
    low_space: Box,
    camera: Pose,
    tried: Sequence[Candidate],
    report: Callable[[Candidate, str], None] = lambda candidate, why: None,
    source: GraspSource = template_grasps,
) -> Taking:
    """Chooses a grasp that is far from the person's hands, leaves the object in the camera's view,
    and can put it down.

    There is a scene for each arm, with the person but without the target. Grasps like those
    that were `tried` come last, and none is tried a third time. It turns to more grasps only if
    none of the object's own will do.
    """
    by_arm = {scene.arm: scene for scene in scenes}
    towards_hand = unit(
        np.mean([hand.pose.position for hand in hands], axis=0) - target.pose.position
    )
    hull = (camera.inverse() @ target.pose).apply(target.known.mesh.rough_hull)
    finalists: list[Taking] = []
    failures: Counter[str] = Counter()
    ranked = partial(_ranked, target, by_arm, unit(towards_hand - 0.6 * Z), tried)
    own = ranked(source)
    own_grasps = {candidate.grasp for candidate in own}

    def fallbacks() -> Iterator[Candidate]:
        more = () if finalists else ranked(with_more(source, target.known))
        yield from (c for c in more if c.grasp not in own_grasps and c.grasp.lever < BALANCED)

    for candidate in chain(own, fallbacks()):
        scene, grasp = by_arm[candidate.arm], candidate.grasp
        try:
            twist = target.known.spec.mass * GRAVITY * grasp.lever
            if twist > _SAFE_TWIST * candidate.arm.gripper.twist_hold:
                raise TaskError(Reason.NO_GRASP, "it would swing in the fingers")
            at, waiting = _way_in(scene, target, grasp)
            boxes = scene.hand_boxes(at)
            in_view = min(_in_view(scene, joints, camera, hull) for joints in (at, waiting))
            if in_view < _MIN_IN_VIEW:
                raise TaskError(Reason.NO_PLAN, "the hand would hide it from the camera")
            alone = replace(
                scene,
                obstacles=[box for box in scene.obstacles if not box.name.startswith("person")],
            )
            goals = put_down_poses(target, grasp.object_from_tool.inverse(), spots)
            how = held_box(target, grasp), grasp, low_space, goals[:24], candidate.arm.ready
            approach_goal(alone, *how, "it could not be put down")
        except TaskError as error:
            failures[str(error)] += 1
            report(candidate, str(error))
            continue
        gap = min(box.gap_to(hand) for box in boxes for hand in hands)
        merit = 0.6 * candidate.merit + 2 * min(gap / _AMPLE_GAP, 1) + 2 * in_view
        winding = float(np.linalg.norm(waiting - candidate.arm.ready))
        finalists.append(Taking(candidate, waiting, merit - _WINDING_COST * winding))
        if len(finalists) == _FINALISTS:
            break
    if not finalists:
        why = "; ".join(f"for {count}, {text}" for text, count in failures.most_common(3))
        raise TaskError(
            Reason.NO_GRASP,
            f"No grasp takes the {target.name} as it is offered: {why}.",
        )
    return max(finalists, key=lambda taking: taking.merit)


def _ranked(
    target: Estimate, arms: Iterable[ArmModel], best_approach: Array,
    tried: Sequence[Candidate], source: GraspSource,
) -> list[Candidate]:  # fmt: skip
    every = candidates(target, arms, source, best_approach, _LEVER_COST)
    tries = ((each, _resembles(each, tried)) for each in every)
    found = [replace(each, merit=each.merit - _TRIED_COST * n) for each, n in tries if n < 2]
    return sorted(found, key=lambda candidate: -candidate.merit)[:_MAX_TRIED]


def _resembles(candidate: Candidate, others: Sequence[Candidate]) -> int:
    """Counts the others that use the same arm, and come from about the same direction."""
    approach = candidate.grasp.object_from_tool.rotation[:, 2]
    return sum(
        other.arm is candidate.arm
        and bool(other.grasp.object_from_tool.rotation[:, 2] @ approach > _ALIKE)
        for other in others
    )


def _in_view(scene: PlanningScene, joints: Array, camera: Pose, points: Array) -> float:
    """Gives the share of some points, in the camera's frame, that the arm does not hide."""
    screens = [box.moved(camera.inverse()) for box in scene.arm.boxes(joints, 1.0)]
    return float(unhidden(screens, points).mean())


def _way_in(scene: PlanningScene, target: Estimate, grasp: Grasp) -> tuple[Array, Array]:
    """Gives the joint angles at the grasp, and at the waiting pose."""
    arm, tool = scene.arm, target.pose @ grasp.object_from_tool
    there, swaying = target.box, scene.adding(target.box.grown(SWAY))
    scene = replace(scene.adding(there), target=there)
    if clash := scene.hand_clashes(tool.rows[None])[0]:
        raise TaskError(Reason.NO_PLAN, f"the {arm.name} gripper would hit the {clash}")
    failure = TaskError(Reason.UNREACHABLE, "it is out of reach")
    for seed in scattered(arm.kinematics, arm.ready, _SEEDS):
        at = arm.kinematics.inverse(tool, seed, seed)
        if (
            at is None
            or np.minimum(at - arm.kinematics.lower, arm.kinematics.upper - at).min() < 0.1
        ):
            continue
        try:
            if not scene.is_free(at, 0.002):
                raise TaskError(Reason.NO_PLAN, scene.nearest(at))
            path = straight_path(arm.kinematics, at, waiting_pose(tool, grasp))
            if not scene.is_free(path, 0.002):
                raise TaskError(Reason.NO_PLAN, "the way in is blocked")
            if not swaying.is_free(path[-1]):
                raise TaskError(Reason.NO_PLAN, "the hand would wait too near it")
        except TaskError as error:
            failure = error
            continue
        return at, path[-1]
    raise failure
