"""Plans the straight lines on which a hand goes from the travel height down among the objects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from grasp_app.boxes import Box
from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array, Pose, Z, unit
from grasp_app.motion.planner import straight_path
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.robot.gripper import Grasp
from grasp_app.robot.kinematics import Kinematics

STANDOFF = 0.035
"""At the pre-grasp pose, the fingertips are this many metres from the object."""
AMPLE_SPARE = 0.015
"""A way that keeps more metres than this from obstacles, beyond the margin, is no better."""
_HEADROOM = 0.02  # m above the travel height, so that a corrected grasp still clears it.
_MIN_RISE = 0.02  # m, even for a hand that is high already, to get clear of the surface.
_REACH_TO_SPARE = 0.025  # m by which the wrist camera may raise a grasp.
_NEAR_SINGULAR = 0.07  # The Jacobian's least singular value. An arm with less is all but straight.
_SLANTED = np.radians(28)  # From upright. A hand that leans more looks past its object from above.
_LEANS_BACK = np.sin(np.radians(20))  # A hand that is nearer to upright has no way back.
_WAYS_BACK = np.arange(0, 0.4, 0.02)  # m that a hand may go back, to come out from under a board.
_COLUMN = np.arange(0, 0.35, 0.025)  # m above a hand, at which it is checked against boards.
_PAST_THE_EDGE = 0.08  # m. What stands unseen on a board may reach this far over its edge.


@dataclass(frozen=True, eq=False)
class ApproachPlan:
    """The joint angles at each stage of a pick or, in the other order, of a placement."""

    empty_above: Array
    at: Array
    loaded_above: Array
    spare: float
    """The narrowest gap to an obstacle on the way is this much wider than the margin."""
    sweeps: Sequence[tuple[PlanningScene, Array]]
    """These paths were checked, each in its own scene."""

    @property
    def tool(self) -> Pose:
        """`base_from_tool` at the object."""
        return self.sweeps[0][0].arm.kinematics.forward(self.at)

    def over(self, low_space: Box, is_loaded: bool) -> Array:
        """Gives the joint angles down to which the hand, with or without the object, stays above a
        low space."""
        scene, path = self.sweeps[is_loaded]
        down, high = path[::-1], replace(scene, obstacles=[low_space], resting_at=())
        floor = np.minimum(high.spare(down[0]), _HEADROOM / 2)
        floor[:, 1:] = -np.inf
        return np.asarray(down[(high.first_too_near(down, floor) or len(down)) - 1])

    def blockers(self, unknown: Sequence[Box], spare: float) -> list[Box]:
        """Gives those of the boxes that would be in the way, or within `spare` metres of it."""
        near = (
            replace(scene, obstacles=unknown).in_the_way(path, spare) for scene, path in self.sweeps
        )
        return list(dict.fromkeys(chain(*near)))


def is_slanted(tool: Pose) -> bool:
    """Says whether a hand at this pose comes from the side, and not from above."""
    return bool(-tool.rotation[2, 2] < np.cos(_SLANTED))


def pre_grasp(base_from_tool: Pose, grasp: Grasp) -> Pose:
    return base_from_tool @ Pose.at(-Z * (grasp.depth + STANDOFF))


def way_out(scene: PlanningScene, base_from_tool: Pose) -> list[Pose]:
    """Gives the corners of the level way out from under a board: a little up, and then back. It
    gives none if the hand, with what it holds, can go straight up."""
    back = -base_from_tool.rotation[:, 2] * (1, 1, 0)
    over = (box for box in scene.furniture if box.bottom > base_from_tool.position[2])
    roofs = [box.grown(_PAST_THE_EDGE * (1 - Z)) for box in over]
    if not roofs or np.linalg.norm(back) < _LEANS_BACK:
        return []
    under, lifted = replace(scene, obstacles=roofs), base_from_tool.shifted(Z * _MIN_RISE)
    for distance in _WAYS_BACK:
        outside = lifted.shifted(distance * unit(back))
        column = np.array([outside.shifted(Z * height).rows for height in _COLUMN])
        if under.hand_spare(column)[:, : len(roofs)].min() > 0:
            return [lifted, outside] if distance else []
    return []


def lines(kinematics: Kinematics, joints: Array, corners: Iterable[Pose]) -> list[Array]:
    """Gives a straight path to each of the tool's poses in turn."""
    paths: list[Array] = []
    for corner in corners:
        paths.append(straight_path(kinematics, paths[-1][-1] if paths else joints, corner))
    return paths


def way_up(scene: PlanningScene, joints: Array, low_space: Box) -> list[Array]:
    """Gives the straight paths that take the hand, and what it holds, above the low space."""
    kinematics = scene.arm.kinematics
    tool = kinematics.forward(joints)
    corners = way_out(scene, tool)
    lowest = scene.hand_bottom(joints)
    height = max(low_space.top + _HEADROOM - lowest, _MIN_RISE)
    return lines(kinematics, joints, [*corners, [tool, *corners][-1].shifted(Z * height)])


def plan_approach(
    empty: PlanningScene, held: Box, grasp: Grasp, at: Array, low_space: Box
) -> ApproachPlan:
    """Plans the ways down and up, with and without the object, which is the target of `empty`.

    Raises TaskError with what stands in the way.
    """
    kinematics = empty.arm.kinematics
    if not empty.is_free(at):
        raise TaskError(Reason.NO_PLAN, empty.nearest(at))
    others = [box for box in empty.obstacles if box is not empty.target]
    loaded, tool = replace(empty, held=held, obstacles=others), kinematics.forward(at)
    before = pre_grasp(tool, grasp)
    back = straight_path(kinematics, at, before)
    out = np.vstack([back, *way_up(empty, back[-1], low_space)])
    up = np.vstack(way_up(loaded, at, low_space))
    # The grasp will be corrected a little, so it must not be at the very edge of the arm's reach.
    straight_path(kinematics, up[-1], kinematics.forward(up[-1]).shifted(Z * _REACH_TO_SPARE))
    # Going down, the spare joint drifts another way than it did going up.
    way_in = np.vstack(lines(kinematics, out[-1], [*way_out(empty, before)[::-1], before]))
    down = np.vstack(lines(kinematics, up[-1], [*way_out(loaded, tool)[::-1], tool]))
    if min(_dexterity(kinematics, joints) for joints in (way_in[-1], down[-1])) < _NEAR_SINGULAR:
        raise TaskError(Reason.UNREACHABLE, "the arm would be at the end of its reach")
    sweeps = (empty, out), (loaded, up), (empty, way_in[::-1]), (loaded, down[::-1])
    return ApproachPlan(out[-1], at, up[-1], least_spare(sweeps, low_space), sweeps)


def _dexterity(kinematics: Kinematics, joints: Array) -> float:
    return float(np.linalg.svd(kinematics.jacobian(joints), compute_uv=False)[-1])


def least_spare(sweeps: Iterable[tuple[PlanningScene, Array]], low_space: Box | None) -> float:
    """Gives the narrowest gap on some paths, less its margin. Raises TaskError if one is blocked,
    or does not end above the low space."""
    spare = AMPLE_SPARE
    for scene, path in sweeps:
        if (spare := float(scene.spare(path, spare).min())) < 0:
            raise TaskError(Reason.NO_PLAN, scene.nearest(path))
        if low_space and not (high := replace(scene, obstacles=[low_space])).is_free(path[-1]):
            raise TaskError(Reason.NO_PLAN, high.nearest(path[-1]))
    return spare
