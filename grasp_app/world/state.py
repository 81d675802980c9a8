"""All that the robot knows about its table, in one place, with the time at which it learned it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from grasp_app.boxes import Box
from grasp_app.geometry import Array, Pose, Z
from grasp_app.perception.estimates import Estimate, Rejection
from grasp_app.robot.gripper import Grasp
from grasp_app.robot.model import ArmModel
from grasp_app.settings.workcell import Workcell
from grasp_app.world.occupancy import Occupancy
from grasp_app.world.workcell import fixed_obstacles, occupiable_space, over_table

_BESIDE_THE_WAY = 0.18  # m to either side of a hand's way, which it and its load may sweep.


@dataclass(frozen=True, eq=False)
class Hold:
    """An object in a hand."""

    arm: ArmModel
    grasp: Grasp
    in_tool: Estimate
    """This is the object, with its pose in the tool frame."""
    set_down_at: Pose | None = None
    """The tool was here when a surface last carried the object. Only here may the hand open."""
    is_seen: bool = True
    """This is False once the cameras have looked for it in the hand in vain. It may have swung."""

    @property
    def box(self) -> Box:
        return replace(self.in_tool.box, name=f"held {self.in_tool.name}")


@dataclass(frozen=True, eq=False)
class Miss:
    """A grasp that did not get its object."""

    arm: ArmModel
    base_from_tool: Pose
    was_refused: bool
    """The planner or the gate refused one of its motions, and would again."""


@dataclass(frozen=True, eq=False)
class WorldState:
    """Anyone may read it, and it changes only through its methods, which each report one event.

    Poses are in the base frame, and times are on the backend's clock.
    """

    workcell: Workcell
    base_from_table: Pose

    objects: tuple[Estimate, ...] = field(default=(), init=False)
    """These are the known objects that no hand holds. Each has the `time` at which it was seen."""
    rejections: tuple[Rejection, ...] = field(default=(), init=False)
    """The last survey turned these candidates down."""
    unknown: tuple[Box, ...] = field(default=(), init=False)
    """These cover the space over the table that is no known object, nor seen to be free."""
    people: tuple[Box, ...] = field(default=(), init=False)
    """Someone's hands and arms may be in these boxes."""
    hold: Hold | None = field(default=None, init=False)
    taken: tuple[Estimate, ...] = field(default=(), init=False)
    """Each object that a hand has taken, as it stood."""
    missed: tuple[Miss, ...] = field(default=(), init=False)
    slippery: frozenset[str] = field(default=frozenset(), init=False)
    """Objects of these names have slipped in the fingers."""
    sticky: frozenset[str] = field(default=frozenset(), init=False)
    """Objects of these names have jammed when they were pushed."""
    astir: Box | None = field(default=None, init=False)
    """An object that the hand is pushing, or that may still rock where it was left, is in this."""
    seen_at: float = field(default=-np.inf, init=False)
    """The table was last searched for obstacles in a picture of this time."""
    watched_at: float = field(default=-np.inf, init=False)
    """The table was last searched for people in a picture of this time."""
    disturbed_at: float = field(default=-np.inf, init=False)
    """Something other than the robot last stopped moving over the table at this time."""
    expects_person: bool = field(default=False, init=False)
    """Someone is meant to be in view, so the arms go gently and do not stop for them."""
    has_bystander: bool = field(default=False, init=False)
    """Someone waits for their turn, just outside the camera's view."""
    version: int = field(default=0, init=False)
    """This goes up whenever an obstacle or a limit changes."""

    @cached_property
    def fixed(self) -> list[Box]:
        """The table, the waist camera, and then the keep-out boxes, surfaces and walls of bins."""
        return fixed_obstacles(self.workcell, self.base_from_table)

    @property
    def table(self) -> Box:
        return self.fixed[0]

    @property
    def furniture(self) -> list[Box]:
        """The fixed obstacles that can hide something from a camera."""
        return self.fixed[2:]

    @cached_property
    def low_space(self) -> Box:
        """The space between the table and the travel height."""
        name, height = "space below the travel height", self.workcell.travel_height
        return over_table(name, self.workcell, self.base_from_table, height)

    def low_space_between(self, start: Array, end: Array) -> Box:
        """Gives the space that a hand, with any load, must keep above between two points."""
        way = Box.between("", start * (1, 1, 0), end * (1, 1, 0), 0).grown(_BESIDE_THE_WAY)
        near = [*self.furniture, *self.unknown, *(thing.box for thing in self.objects)]
        floor = self.base_from_table.position[2]
        tops = [
            box.top for box in near if box.gap_to(way.moved(Pose.at(Z * box.pose.position[2]))) < 0
        ]
        height = max([floor, *tops]) - floor + self.workcell.load_clearance
        if height > self.workcell.travel_height:
            return self.low_space
        return over_table("space just over the table", self.workcell, self.base_from_table, height)

    @cached_property
    def occupancy(self) -> Occupancy:
        """The voxels from which `unknown` is made."""
        return Occupancy(occupiable_space(self.workcell, self.base_from_table))

    @property
    def is_person_near(self) -> bool:
        return self.expects_person or self.has_bystander or bool(self.people)

    def saw_objects(self, objects: Iterable[Estimate], rejections: Sequence[Rejection]) -> None:
        """Replaces all of the known objects, after a survey."""
        self._change(objects=tuple(objects), rejections=tuple(rejections), astir=None)

    def saw_again(self, old: Estimate, new: Estimate) -> None:
        """Replaces what is known of one object."""
        self._change(objects=(*self._others(old), new))

    def found(self, thing: Estimate) -> None:
        """Adds an object that a wrist camera has found or measured."""
        self._change(objects=(*self.objects, thing))

    def forget_measured(self, position: Array, within: float) -> None:
        """Drops the measured things near a point. The next look makes their space unknown again."""
        is_near = Pose.at(position).distance_to
        self._change(
            objects=tuple(
                thing
                for thing in self.objects
                if not (thing.known.is_measured and is_near(thing.pose) < within)
            )
        )

    def saw_space(self, unknown: Iterable[Box], time: float | None) -> None:
        """Replaces the unknown space. `time` is None if only a part of the table was in view."""
        self._change(unknown=tuple(unknown), seen_at=self.seen_at if time is None else time)

    def declare_clear(self, time: float) -> None:
        """Takes the operator's word that nothing stands in the arms' way, as for a calibration."""
        self.saw_space((), time)

    def saw_people(self, boxes: Iterable[Box], time: float) -> None:
        if (people := tuple(boxes)) or self.people:
            self._change(people=people)
        self.watched(time)

    def watched(self, time: float) -> None:
        """Notes that a picture of this time has been searched for intruders."""
        vars(self).update(watched_at=time)

    def was_disturbed(self, time: float) -> None:
        vars(self).update(disturbed_at=time)

    def expect_person(self) -> None:
        """Keeps every motion gentle from now on, whether or not anyone is in view."""
        self._change(expects_person=True)

    def someone_stands_by(self) -> None:
        self._change(has_bystander=True)

    def grasped(self, thing: Estimate, hold: Hold, time: float) -> None:
        """Moves an object from the table, or from a person's hand, into the robot's."""
        self.occupancy.vacate(thing.box, time)
        self._change(objects=self._others(thing), hold=hold, taken=(*self.taken, thing))

    def grasp_missed(self, arm: ArmModel, base_from_tool: Pose, was_refused: bool = False) -> None:
        vars(self).update(missed=(*self.missed, Miss(arm, base_from_tool, was_refused)))

    def slipped(self, name: str) -> None:
        vars(self).update(slippery=self.slippery | {name})

    def jammed(self, name: str) -> None:
        vars(self).update(sticky=self.sticky | {name})

    def began_push(self, sweep: Box) -> None:
        vars(self).update(astir=sweep)

    def pushed(self, thing: Estimate, there: Estimate, time: float) -> None:
        """Ends a push, which has left an object about `there`."""
        self.occupancy.vacate(thing.box, time)
        self._change(objects=(*self._others(thing), there), astir=there.box)

    def saw_in_hand(self, in_tool: Estimate) -> None:
        assert self.hold
        self._change(hold=replace(self.hold, in_tool=in_tool, is_seen=True))

    def lost_sight_in_hand(self) -> None:
        assert self.hold
        self._change(hold=replace(self.hold, is_seen=False))

    def felt_surface(self, base_from_tool: Pose) -> None:
        """Notes that a surface carries the held object while the tool is at this pose."""
        assert self.hold
        self._change(hold=replace(self.hold, set_down_at=base_from_tool))

    def let_go(self, placed: Estimate | None = None) -> None:
        """Empties the hand. The object stands as `placed`; or a person has it, or it is lost."""
        objects = (*self.objects, placed) if placed else self.objects
        self._change(hold=None, objects=objects, astir=placed and placed.box)

    def _others(self, thing: Estimate) -> tuple[Estimate, ...]:
        return tuple(other for other in self.objects if other is not thing)

    def _change(self, **changes: object) -> None:
        vars(self).update(changes, version=self.version + 1)
