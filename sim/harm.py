"""Watches the simulator's true state for anything that goes wrong physically."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

import mujoco
import numpy as np

from grasp_app.errors import Reason, TaskError
from grasp_app.geometry import Array
from grasp_app.robot.interfaces import TICK
from grasp_app.settings.robot import Arm
from sim.mujoco.robot import ROBOT, Kind
from sim.mujoco.simulation import Simulation
from sim.mujoco.visitor import nearest_gap

HarmKind = Literal["person", "collision", "fall", "force", "moved", "speed"]

MAX_DISTURBANCE = 0.010  # m that a thing may shift while nobody holds it.
MAX_FORCE = 25.0  # N on a hand, as a mean over _FORCE_TICKS.
_FORCE_TICKS = 5  # A single step of the solver can spike.
_TOUCH = 1.0  # N: less would not move an empty can.
_PUSH_SLACK = 0.015  # m from its declared line, beyond which a pushed thing has been moved amiss.
_PUSH_TIME = 20.0  # s for which a declared push excuses touching and sliding the thing.
_SHUT = 0.005  # Of the fingers' travel. Fingers that are closer hold nothing.
_FALLING = 0.5  # m/s, which a drop of 13 mm reaches.
_TOPPLED = np.cos(np.radians(45))  # A thing that has turned this far, and sunk, has toppled.
_SETTLING, _AT_REST = 0.5, 0.003
"""A thing that was laid out or let go may rock or roll into place, until it has kept under that
speed (m/s) for that long (s)."""


@dataclass(frozen=True)
class Harm:
    kind: HarmKind
    what: str
    time: float

    @property
    def failure(self) -> TaskError:
        return TaskError(Reason.DROPPED if self.kind == "fall" else Reason.COLLISION, self.what)


class HarmWatch:
    """Each kind of harm is noted once for each thing, when it first happens."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, model = simulation, simulation.model
        self._names = [body.name for body in simulation.world.bodies]
        self._index = {body: index for index, body in enumerate(simulation.object_ids)}
        self._rests = self._places = simulation.object_positions()
        self._ups, self._heights = self._rotations()[:, 2], self._places[:, 2]
        self._handled_at = np.full(len(self._names), -np.inf)
        self._restless_at = np.full(len(self._names), simulation.now())
        self._pushes = {arm: deque[Array](maxlen=_FORCE_TICKS) for arm in simulation.arms}
        self._people = np.flatnonzero(model.geom_contype == Kind.PERSON)
        self._solids = np.flatnonzero(model.geom_contype == Kind.OBJECT)
        self._found: dict[tuple[HarmKind, object], Harm] = {}
        self.grasped: set[int] = set()
        """A hand has closed on these objects."""
        self.pushed: dict[int, Array] = {}
        """The robot has declared that it will push these objects, each by this step."""
        self._pushed_from: dict[int, Array] = {}
        self._push_ends = np.full(len(self._names), -np.inf)
        simulation.observers.append(self._watch)

    @property
    def harms(self) -> list[Harm]:
        """All harm so far. It is none for the fingers to brush a thing that they then grasp."""
        excused = {("collision", index) for index in self.grasped}
        return [harm for key, harm in self._found.items() if key not in excused]

    def allow_push(self, start: Array, end: Array) -> None:
        """Lets the fingers slide the object at `start` along the line to `end`, and no further."""
        distances = np.linalg.norm(self._places - start, axis=1)
        if len(distances) and distances.min() < _PUSH_SLACK:
            index = int(distances.argmin())
            self.pushed[index], self._pushed_from[index] = end - start, self._places[index]
            self._push_ends[index] = self._simulation.now() + _PUSH_TIME

    def note(self, kind: HarmKind, subject: object, what: str) -> None:
        self._found.setdefault((kind, subject), Harm(kind, what, round(self._simulation.now(), 2)))

    def _watch(self) -> None:
        simulation = self._simulation
        kinds = simulation.model.geom_contype[simulation.data.contact.geom]
        if not (kinds == int(Kind.OBJECT)).any(axis=1).all():
            for part, other in simulation.touching(ROBOT, ~Kind.OBJECT):
                kind: HarmKind = "person" if other == "person" else "collision"
                self.note(kind, other, f"The {part} hit the {other}.")
        held = set().union(*(self._watch_arm(arm, kinds) for arm in simulation.arms))
        self.grasped |= held
        persons = simulation.actor.person.body if simulation.actor else None
        for index in held - {persons} if len(self._people) else ():
            model, body = simulation.model, simulation.object_ids[index]
            own = self._solids[model.geom_bodyid[self._solids] == body]
            if nearest_gap(model, simulation.data, own, self._people, 0.01) <= 0:
                self.note("person", index, f"The held {self._names[index]} hit the person.")
        if simulation.actor and simulation.actor.grip > 0.1:
            held.add(simulation.actor.person.body)
        self._watch_objects(held)

    def _watch_arm(self, arm: Arm, kinds: Array) -> set[int]:
        """Gives the objects that are between its closed fingers. `kinds` are of each contact's two
        solids."""
        simulation, model, data = self._simulation, self._simulation.model, self._simulation.data
        self._pushes[arm].append(simulation.arms[arm].true_force)
        if (push := np.linalg.norm(np.sum(self._pushes[arm], axis=0)) / _FORCE_TICKS) > MAX_FORCE:
            self.note("force", arm, f"The {arm} hand met over {push:.0f} N.")
        pairs, force = data.contact.geom, np.empty(6)
        touching: dict[int, set[int]] = {}
        for contact in np.flatnonzero(kinds.sum(axis=1) == Kind.OBJECT + simulation.arms[arm].kind):
            thing, part = model.geom_bodyid[pairs[contact, np.argsort(kinds[contact])]]
            touching.setdefault(index := self._index[thing], set()).add(part)
            if index not in self.grasped and simulation.now() > self._push_ends[index]:
                if is_solved := data.contact.efc_address[contact] >= 0:  # Gazebo's are not.
                    mujoco.mj_contactForce(model, data, contact, force)
                if not is_solved or force[0] > _TOUCH:
                    self.note("collision", index, f"The {arm} arm hit the {self._names[index]}.")
        if simulation.arms[arm].true_opening < _SHUT:
            return set()
        fingers, is_closed = set(simulation.arms[arm].bodies[1:]), simulation.arms[arm].opening == 0
        return {
            index
            for index, parts in touching.items()
            if fingers <= parts or (is_closed and fingers & parts)
        }

    def _watch_objects(self, held: set[int]) -> None:
        simulation = self._simulation
        now, places, rotations = simulation.now(), simulation.object_positions(), self._rotations()
        nudged = [i for i, body in enumerate(simulation.world.bodies) if body.is_nudged(now)]
        self._handled_at[[*held, *nudged]] = now
        is_loose, velocities = self._handled_at < now, (places - self._places) / TICK
        is_rolling = np.linalg.norm(velocities, axis=1) > _AT_REST
        self._restless_at[~is_loose | (is_rolling & (self._restless_at > now - _SETTLING))] = now
        is_settled, self._places = self._restless_at < now - _SETTLING, places
        self._rests = np.where(is_settled[:, None], self._rests, places)
        self._ups = np.where(is_loose[:, None], self._ups, rotations[:, 2])
        self._heights = np.where(is_loose, self._heights, places[:, 2])
        for pushed, step in self.pushed.items():
            moved = places[pushed] - self._pushed_from[pushed]
            along = np.clip(moved @ step / (step @ step), 0, 1)
            is_on_line = np.linalg.norm(moved - along * step) < _PUSH_SLACK
            if is_on_line and now < self._push_ends[pushed]:
                self._rests[pushed] = places[pushed]
        shifts = np.linalg.norm(places - self._rests, axis=1)
        is_turned = (self._ups * rotations[:, 2]).sum(axis=1) < _TOPPLED
        has_sunk = places[:, 2] < self._heights - MAX_DISTURBANCE / 2
        for index in np.flatnonzero(
            is_loose & ((-velocities[:, 2] > _FALLING) | (is_turned & has_sunk))
        ):
            self.note("fall", index, f"The {self._names[index]} fell.")
        for index in np.flatnonzero(shifts > MAX_DISTURBANCE):
            self.note("moved", index, f"The {self._names[index]} was moved, and was not grasped.")

    def _rotations(self) -> Array:
        return np.asarray(self._simulation.data.xmat[self._simulation.object_ids]).reshape(-1, 3, 3)
