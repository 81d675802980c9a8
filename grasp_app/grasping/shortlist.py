"""Sifts all of an object's grasps at once for those that the hand alone has room for.

That takes microseconds for each grasp. Planning the arm's way takes milliseconds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from grasp_app.boxes import bears
from grasp_app.geometry import GRAVITY, Array, Pose, Z
from grasp_app.grasping.candidates import SLANT_COST, Candidate, FittingGrasps
from grasp_app.grasping.more_grasps import with_more
from grasp_app.grasping.templates import GraspSource
from grasp_app.motion.planning_scene import PlanningScene
from grasp_app.perception.estimates import Estimate
from grasp_app.world.state import Miss

_MAX_UPWARD = 0.15  # The z of the approach direction: a hand cannot come up through the table.
_PRESS = 0.01  # m below a goal, at which the hand must have room too.
_NARROW_COST = 1.0  # Of opening the fingers only as far as needed, which leaves less for errors.
_TWIST_COST = 3.0  # Of a grasp that needs all of the pads' hold against the object's weight.
_MISSED_COST = 1.2  # Of a grasp like one that has missed: one nearly as good goes first.
_SAME_CLOSING, _SAME_SPOT = np.cos(np.radians(20)), 0.05  # Such a grasp is within these of it.
_SAFE_SHARE = 0.4  # Of the pads' hold. For a load that would take more, they squeeze harder.
_UPRIGHT = np.cos(np.radians(30))  # An object that is turned further on its way is tipped.
_SAME_TURN = 1 + 2 * np.cos(np.radians(12))  # The trace between two rotations that are alike.
_SAME_APPROACH = np.cos(np.radians(20))
# Each try takes this much merit from its arm, and from its direction.
_ARM_TIRES, _APPROACH_TIRES = 0.15, 0.3
_SAME_PLACE = 0.012  # m between two grasps that would fail for the same cause.


@dataclass(frozen=True, eq=False)
class Option:
    """A grasp, with the goals at which the hand has room as well."""

    candidate: Candidate
    goals: list[Pose]


class Shortlist:
    def __init__(
        self, target: Estimate, goals: Sequence[Pose], scenes: Sequence[PlanningScene],
        source: GraspSource, missed: Sequence[Miss] = (),
    ) -> None:  # fmt: skip
        """There is a scene for each arm, without the target."""
        self._goals, self._scenes = goals, scenes
        arms = (scene.arm for scene in scenes)
        self._all = fitting = FittingGrasps.of(target, arms, with_more(source, target.known))
        self._in_object, self._arms = fitting.in_object, fitting.owners
        wide, least = fitting.openings, fitting.least_openings
        self._own_merits = fitting.merits(target)
        self._tools = tools = target.pose.matrix @ self._in_object
        is_downward = tools[:, 2, 2] < _MAX_UPWARD
        self._clashes = self._hit(tools, is_downward, least)
        has_room = is_downward & (self._clashes == "")
        is_wide = self._hit(tools, has_room, wide) == ""
        self._fits = np.zeros((len(tools), len(goals)), bool)
        steepest = np.full(len(tools), np.inf if goals else -1.0)
        for index, goal in enumerate(goals):
            there = goal.matrix @ self._in_object
            may_fit = has_room & (there[:, 2, 2] < _MAX_UPWARD)
            clashes = self._hit(there, may_fit, least)
            # To feel the surface, the hand goes on down a little. It must not meet a bin's wall.
            resting = replace(target.box, pose=goal)
            if walls := [box.name for box in scenes[0].furniture if not bears(box, resting)]:
                pressed = Pose.at(-Z * _PRESS).matrix @ there
                lower = self._hit(pressed, may_fit & (clashes == ""), least)
                clashes = np.where(np.isin(lower, walls), lower, clashes)
            self._fits[:, index] = fits = may_fit & (clashes == "")
            self._clashes = np.where(self._clashes == "", clashes, self._clashes)
            steepest = np.where(fits, np.minimum(steepest, there[:, 2, 2]), steepest)
        self._is_open = self._fits.any(axis=1) if goals else has_room
        self._openings = np.where(is_wide, wide, least)
        slants = np.arccos(np.clip([-steepest, -tools[:, 2, 2]], -1, 1))
        twists = np.max([self._twist(target, pose) for pose in (target.pose, *goals[:1])], axis=0)
        holds = np.array([scene.arm.gripper.hold for scene in scenes])
        weights = target.known.spec.mass * GRAVITY / holds[self._arms]
        # A bulging carton is held at one spot, which need not be the pads' middle.
        is_tipped = any(goal.rotation[2] @ target.pose.rotation[2] < _UPRIGHT for goal in goals[:1])
        loads = np.hypot(twists + _SAFE_SHARE * is_tipped, weights)
        self._squeezes = np.maximum(loads / _SAFE_SHARE, 1)
        self._merits = (
            self._own_merits
            - SLANT_COST * np.maximum(slants[0] - slants[1], 0)
            - _TWIST_COST * twists
            - _NARROW_COST * (self._openings < wide)
        )
        for miss in missed:
            self._avoid(miss)

    def __iter__(self) -> Iterator[Option]:
        """Yields the options, best first. Of several that are nearly alike it yields one, and it
        turns to other arms and directions as it goes on."""
        is_left, merits = self._is_open.copy(), self._merits.copy()
        while is_left.any():
            index = int(np.where(is_left, merits, -np.inf).argmax())
            is_alike = self._tools[:, :3, 2] @ self._tools[index, :3, 2] > _SAME_APPROACH
            merits -= (self._arms == self._arms[index]) * (_ARM_TIRES + _APPROACH_TIRES * is_alike)
            turns = np.einsum("nij,ij->n", self._tools[:, :3, :3], self._tools[index, :3, :3])
            shifts = np.linalg.norm(self._tools[:, :3, 3] - self._tools[index, :3, 3], axis=1)
            is_left &= (
                (turns < _SAME_TURN) | (shifts > _SAME_PLACE) | (self._arms != self._arms[index])
            )
            found = self._all.candidate(index, self._merits[index])
            opening, squeeze = float(self._openings[index]), float(self._squeezes[index])
            grasp = replace(found.grasp, opening=opening, squeeze=squeeze)
            goals = [self._goals[int(i)] for i in np.flatnonzero(self._fits[index])]
            yield Option(replace(found, grasp=grasp), goals)

    def blocked(self, most: int) -> list[tuple[Candidate, str]]:
        """Gives the grasps that something other than the table leaves no room for, best first,
        each with the name of what the hand would hit."""
        is_blocked = ~self._is_open & (self._clashes != "") & (self._clashes != "table")
        order = np.argsort(-self._own_merits, kind="stable")
        return [
            (self._all.candidate(index, self._own_merits[index]), self._clashes[index])
            for index in order[is_blocked[order]][:most].tolist()
        ]

    def _avoid(self, miss: Miss) -> None:
        """Puts the grasps that are like a miss behind others, and drops one that was refused."""
        tools, tool = self._tools[:, :3], miss.base_from_tool
        is_own = np.array([scene.arm is miss.arm for scene in self._scenes])[self._arms]
        shifts = np.linalg.norm(tools[..., 3] - tool.position, axis=1)
        closes_alike = np.abs(tools[..., 1] @ tool.rotation[:, 1]) > _SAME_CLOSING
        comes_alike = tools[..., 2] @ tool.rotation[:, 2] > _SAME_APPROACH
        is_alike = is_own & closes_alike & (shifts < _SAME_SPOT)
        self._merits -= _MISSED_COST * is_alike * (1 + comes_alike)
        is_same = np.einsum("nij,ij->n", tools[..., :3], tool.rotation) > _SAME_TURN
        self._is_open &= ~(miss.was_refused & is_own & is_same & (shifts < _SAME_PLACE / 2))

    def _hit(self, tools: Array, among: Array, openings: Array) -> Array:
        """Names what the hand would hit at each pose, or "" for nothing or for one left out."""
        names = np.full(len(tools), "", object)
        for number, scene in enumerate(self._scenes):
            for opening in np.unique(openings[among & (self._arms == number)]).tolist():
                chosen = among & (self._arms == number) & (openings == opening)
                names[chosen] = _opened(scene, opening).hand_clashes(tools[chosen, :3])
        return names

    def _twist(self, target: Estimate, pose: Pose) -> Array:
        """Gives the share of the pads' hold that the object's weight takes, as it tries to turn
        about them. Its centre of mass is taken to be the middle of its box."""
        grippers = [scene.arm.gripper for scene in self._scenes]
        pads = np.array([gripper.pad_centre for gripper in grippers])[self._arms]
        levers = np.einsum("nij,nj->ni", self._in_object[:, :3, :3], pads)
        levers += self._in_object[:, :3, 3]
        torques = np.cross(levers, pose.rotation[2]) * target.known.spec.mass * GRAVITY
        holds = np.array([gripper.twist_hold for gripper in grippers])[self._arms]
        return np.asarray(np.abs((torques * self._in_object[:, :3, 1]).sum(axis=1)) / holds)


@lru_cache(32)
def _opened(scene: PlanningScene, opening: float) -> PlanningScene:
    return replace(scene, opening=opening)
