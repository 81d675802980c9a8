"""Plans a push that slides an object clear of neighbours that the fingers cannot pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice, product, takewhile

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError, unless_impossible
from grasp_app.geometry import Array, Pose, Y, Z, rotation_about, unit
from grasp_app.grasping.approaches import ApproachPlan, least_spare, lines, way_up
from grasp_app.grasping.candidates import Candidate
from grasp_app.grasping.support import clearance, is_round, why_it_would_fall
from grasp_app.grasping.transfers import Runner, Transfer, postures
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.objects.catalogue import standing_hull
from grasp_app.perception.constraints import top_surface
from grasp_app.perception.estimates import Estimate
from grasp_app.robot.gripper import Grasp, Gripper

RUN_UP = 0.02
"""The shut fingers come down this many metres short of the object."""
_DISTANCES = np.arange(0.03, 0.145, 0.02)  # m. Over a longer way, the object would veer off.
_SHORTFALL = 0.01  # m by which it may end short of where it was pushed to.
_SKEWS = np.radians([0, 10, -10])  # From square to a side, which friction on the fingers allows.
_LEANS = np.radians([15, 30, 45, 60, 72])  # Backward, so that the fingertips touch first.
_OFF_TABLE = 0.008, 0.022  # m from the surface up to the fingers. A thick palm needs the second.
_FRICTION = 1.2  # More than packaging has on a table. A thing tips if pushed above its foot / this.
_FOOT = 0.002  # m above its underside, within which points carry an object.
_GRAZE = 0.001  # m by which it may come nearer to a neighbour that it slides along.
_ROLLS = (0, np.pi), (np.pi / 2, -np.pi / 2)
"""Side by side, the fingers keep the object straight. In single file, they need less room."""
_ASIDE = (0, 0.35, -0.35)  # Of the fingertips' width. They still cover the line through its middle.
_TIPS = 0.001  # m behind the foremost corner of a finger, within which corners touch the object.
_PALM_ROOM = 0.005  # m from the palm to the object.
_CONTACTS_TRIED = 12  # For each direction.


def plan_push(
    thing: Estimate, others: Sequence[Estimate], is_enough: Callable[[Estimate], bool],
    scenes: Sequence[PlanningScene], fixed: Sequence[Box], low_space: Box, run: Runner,
) -> Transfer:  # fmt: skip
    """Gives a straight push after which `is_enough` holds of the object, or raises
    TaskError. Its grasp is the pose of the shut hand at the start, and the scenes lack the object.
    """
    x = unit(top_surface(thing.box).rotation[:, 0] * (1, 1, 0))
    sides = np.radians(np.arange(0, 360, 30 if is_round(thing) else 90))
    for way in (rotation_about(Z * (side + skew)) @ x for skew, side in product(_SKEWS, sides)):
        ends = (replace(thing, pose=thing.pose.shifted(each * way)) for each in _DISTANCES)
        free = list(takewhile(lambda end: _slides_freely(thing, end, others, fixed), ends))
        contacts = list(islice(_contacts(thing, way, scenes), _CONTACTS_TRIED)) if free else []
        for end in free if contacts else ():
            step = end.pose.position - thing.pose.position
            if is_enough(replace(end, pose=end.pose.shifted(-_SHORTFALL * way))):
                with unless_impossible():
                    return run(partial(_push, thing, step, contacts, low_space))
                break
    raise TaskError(Reason.NO_PLAN, f"No push slides the {thing.name} clear.")


def _slides_freely(
    thing: Estimate, there: Estimate, others: Sequence[Estimate], fixed: Sequence[Box]
) -> bool:
    """Says whether an object has room at one step of its way, and a fixed surface carries it."""
    return why_it_would_fall(there, fixed, []) is None and all(
        clearance(there, other) > min(clearance(thing, other), 0.005) - _GRAZE for other in others
    )


def _push(
    thing: Estimate, step: Array, contacts: Sequence[tuple[PlanningScene, Pose]], low_space: Box
) -> Transfer:
    failure, box = TaskError(Reason.NO_PLAN, "the hand has no room to push"), thing.box
    for scene, touch in contacts:
        arm, kinematics, before = scene.arm, scene.arm.kinematics, scene.adding(box)
        start, end = touch.shifted(-RUN_UP * unit(step)), touch.shifted(step)
        pushing = replace(before, target=box)
        held = replace(box, pose=touch.inverse() @ thing.pose)
        goal = thing.pose.shifted(step)
        loaded = replace(scene, held=held, resting_at=(thing.pose, goal))
        for at in postures(arm, start, arm.ready):
            try:
                up = np.vstack(way_up(before, at, low_space))
                down, close_in, slide, back = lines(kinematics, up[-1], [start, touch, end, start])
                least_spare([(before, up), (before, down[::-1])], low_space)
                sweeps = (before, down[::-1]), (pushing, close_in), (loaded, slide), (pushing, back)
                plan = ApproachPlan(up[-1], at, up[-1], least_spare(sweeps, None), sweeps)
            except TaskError as error:
                failure = error
            else:
                grasp = Grasp("push", thing.pose.inverse() @ start, 0, 0, 0, 0, opening=0.0)
                return Transfer(Candidate(arm, grasp, 0), plan, goal)
    raise failure


def _contacts(
    thing: Estimate, way: Array, scenes: Sequence[PlanningScene]
) -> Iterator[tuple[PlanningScene, Pose]]:
    """Yields the tool's poses at which only the shut fingers touch the object, in line with its
    middle, and so low that it slides and does not tip. Each comes with its arm's scene."""
    hull, middle = thing.pose.apply(standing_hull(thing.known.mesh)), thing.pose.position
    floor, ahead = hull[:, 2].min(), (hull - middle) @ way
    highest = ahead[hull[:, 2] < floor + _FOOT].max() / _FRICTION
    start = (middle + way * ahead.min()) * (1, 1, 0) + Z * floor
    base_from_push = Pose(np.column_stack([way, np.cross(Z, way), Z]), start).matrix
    found = []
    for scene in (replace(each, opening=0.0) for each in scenes):
        in_push, tips = _stances(scene.arm.gripper)
        tools, fits = (base_from_push @ in_push)[:, :3], tips < highest
        for distance in (-RUN_UP, _DISTANCES[0]):
            moved = tools[fits]
            moved[:, :, 3] += distance * way
            fits[fits] = scene.hand_spare(moved, _PALM_ROOM).min(axis=1) > 0
        found += [(int(i), scene, Pose(tools[i, :, :3], tools[i, :, 3])) for i in fits.nonzero()[0]]
    for _, scene, tool in sorted(found, key=lambda each: each[0] // (2 * len(_ASIDE))):
        hand = tool @ scene.arm.gripper.hand_from_tool.inverse()
        if all(box.moved(hand).gap_to(thing.box) > _PALM_ROOM for box in scene.arm.palm_boxes):
            yield scene, tool


@lru_cache(8)
def _stances(gripper: Gripper) -> tuple[Array, Array]:
    """Gives the (N, 4, 4) poses in which a shut hand may push, best first, and how high each
    touches. Their frame is on the surface, under the point that is touched, with x along the push.
    """
    fingers = np.vstack([box.corners for box in gripper.finger_boxes(0.0)])
    poses, tips = [], []
    for height, rolls, lean in product(_OFF_TABLE, _ROLLS, _LEANS):
        for roll, aside in product(rolls, _ASIDE):
            rotation = rotation_about(-Y * lean) @ np.diag([-1, 1, -1]) @ rotation_about(Z * roll)
            x, y, z = rotation @ fingers.T
            touches = x > x.max() - _TIPS
            position = np.array([-x.max(), aside * np.ptp(y[touches]), height - z.min()])
            poses.append(Pose(rotation, position).matrix)
            tips.append(z[touches].min() + position[2])
    return np.array(poses), np.array(tips)
