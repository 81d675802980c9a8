"""Plays a person's part in MuJoCo: they hold an object on a spring, and react to the robot."""

import re
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from grasp_app.geometry import Array, Pose, X, Y, Z, rotation_about, rotation_between, unit
from sim.mujoco.robot import ROBOT, Kind, solid
from sim.person import AWAY, Limb, Person, ease

# The spring by which they hold the object yields to the robot, as an arm does.
_STIFFNESS = 400.0  # N/m.
_TURN_STIFFNESS = 1.5  # N m/rad.
_TRAVEL_TIME = 1.5  # s for the hand to come into view, or to leave it.
_LOOSEN_TIME = 0.3  # s over which their grip tightens or loosens, so that the force has no step.
_SLIDE_TIME = 0.6  # s for the hand to slide on to or off the object's end.
_SLIDE = 0.08  # m that the hand slides off the object's end, to be clear of it before leaving.
_TURN_TIME = 2.5  # s to turn an offered object, when asked.
_HELD_END = np.array([1, 0, -0.2])  # The end that they hold then points this way.
_TWIST = np.radians(30)  # Their wrist rolls by this much as they turn it.
_REQUESTS = {
    r"hold the \S+ still|take the \S+, and pull": "come",
    r"move the \S+$": "lead",
    r"take the \S+ away": "leave",
}
_SKINS = np.array([[0.93, 0.76, 0.66], [0.3, 0.19, 0.13]])  # RGB: the lightest and the darkest.


def add_limbs(spec: Any, name: str, limbs: Sequence[Limb], seed: int) -> None:
    rng = np.random.default_rng([13, seed])
    skin, sleeve = _SKINS[0] + rng.random() * (_SKINS[1] - _SKINS[0]), rng.uniform(0.1, 0.8, 3)
    body = spec.worldbody.add_body(name=name, mocap=True, pos=4 * AWAY)
    for index, limb in enumerate(limbs):
        body.add_geom(
            name=f"person#{name}{index}",
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=[*limb.start, *limb.end],
            size=[limb.radius, 0, 0],
            rgba=[*(sleeve if limb.is_sleeve else skin), 1],
            **solid(Kind.PERSON, ROBOT),
        )


class Actor:
    """A simulated person, who comes and goes when the robot's screen asks them to."""

    def __init__(self, model: Any, data: Any, person: Person, size: Array, duration: float) -> None:
        """`size` is that of their object."""
        self._size = size
        self._model, self._data, self.person = model, data, person
        self._body = model.body(f"object{person.body}").id
        self._hand = model.body("person").mocapid[0]
        self._fingers = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE].tolist()
        self._path = person.wandering(duration)
        rng = np.random.default_rng([14, person.seed])
        self._reaction, self._flinch_distance = rng.uniform(0.4, 1.2), rng.uniform(0.06, 0.25)
        self._at = dict.fromkeys(("come", "lead", "turn", "leave", "gripped", "freed"), np.inf)
        self._pose = person.pose
        self._twist, self._turn = rng.choice([-_TWIST, _TWIST]), np.zeros(6)
        """They are turning the object by this step."""
        self._end, self._regrip = person.end, np.zeros(6)
        """They hold it by this end, once their hand has made this step in the object's frame."""
        self.grip = 0.0
        """How firmly they hold the object, from 0 to 1."""
        self.pull = 0.0
        """The force between them and the robot, in newtons, not counting the object's weight."""

    def read(self, text: str) -> None:
        """Does what a line on the robot's screen asks of them, if it asks anything."""
        for request, what in _REQUESTS.items():
            if re.match(request, text):
                self.cue(what)
        if re.match(r"hold the \S+ by its bottom", text):
            self._change_ends()
        if re.match(r"turn the \S+, so that|hold the \S+ by its bottom", text):
            self._begin_turn()

    def cue(self, what: str) -> None:
        """Records the time at which an event, such as "come" or "gripped", first happens."""
        if self._at[what] == np.inf:
            self._at[what] = self._data.time + 0.2 * (what == "come")
            if what == "come" and self.person.role == "take":
                self._pose = self._object

    def act(self) -> None:
        """Moves their hand for the present moment, and applies the spring's force to the object."""
        person, actual = self.person, self._object
        wanted, hand = self._taking(actual) if person.role == "take" else self._offering(actual)
        self._data.mocap_pos[self._hand] = hand.position
        self._data.mocap_quat[self._hand] = hand.quaternion_wxyz
        mass = self._model.body_mass[self._body]
        inertia = self._model.body_inertia[self._body].mean()
        velocity = np.empty(6)
        mujoco.mj_objectVelocity(
            self._model, self._data, mujoco.mjtObj.mjOBJ_BODY, self._body, velocity, 0
        )
        step = actual.step_to(wanted.nudged(person.tremble(self._data.time)))
        spring = _STIFFNESS * step[:3]
        force = spring - np.sqrt(_STIFFNESS * mass) * velocity[3:] - mass * self._model.opt.gravity
        stiffness = min(_TURN_STIFFNESS, 1500 * inertia)  # Stiffer, and a light object would ring.
        torque = stiffness * step[3:] - np.sqrt(stiffness * inertia) * velocity[:3]
        self._data.xfrc_applied[self._body] = self.grip * np.concatenate([force, torque])
        self.pull = float(self.grip * np.linalg.norm(spring)) if self._fingers_on_it() else 0.0

    def _change_ends(self) -> None:
        """Takes their hand round to the object's bottom, with the fingers on the same faces."""
        old, half = self.person.end, self._size / 2
        turn = rotation_about(Z * np.arctan2(old[0], old[1]))
        self._end = Y
        self._regrip = Pose().step_to(Pose(turn, Y * (half[1] - np.abs(old) @ half)))

    def _begin_turn(self) -> None:
        self._pose, self._at["turn"] = self._pose.nudged(self._turn), self._data.time
        towards_them = rotation_between(self._pose.rotation @ self._end, _HELD_END)
        twisted = rotation_about(unit(_HELD_END) * self._twist) @ towards_them
        self._turn = Pose().step_to(Pose(twisted))

    def _offering(self, actual: Pose) -> tuple[Pose, Pose]:
        """Gives the world poses that they want for an offered object, and that their hand has."""
        person = self.person
        if self._fingers_on_it() == 2:
            self.cue("gripped")
        gap = np.linalg.norm(self._data.xpos[self._fingers] - actual.position, axis=1).min()
        if person.whim == "withdraws" and gap < self._flinch_distance:
            self.cue("leave")
        if person.whim == "pulls_back" and self._since("gripped") > self._reaction:
            self.cue("leave" if self._fingers_on_it() < 2 else "gripped")
        letting_go = self._since("gripped") - self._reaction if person.whim is None else -np.inf
        self.grip = float(1 - ease(letting_go / _LOOSEN_TIME))
        turned = ease((self._since("turn") - self._reaction) / _TURN_TIME)
        held_out = self._pose.nudged(self._turn * turned)
        wanted = held_out.nudged(
            self._path[int(np.clip(self._since("lead") / 0.01, 0, len(self._path) - 1))]
        )
        outward = held_out.rotation @ self._end
        if person.whim == "pulls_back":
            wanted = wanted.shifted(
                0.06 * outward * ease((self._since("gripped") - self._reaction) / 1.5)
            )
        wanted = wanted.shifted(AWAY * (1 - ease(self._since("come") / _TRAVEL_TIME)))
        wanted = wanted.shifted(self._departure(self._since("leave"), outward))
        leaving = wanted.shifted(self._departure(letting_go - _LOOSEN_TIME, outward))
        hand = actual if letting_go < 0 else leaving
        return wanted, hand @ Pose().nudged(self._regrip * turned)

    def _taking(self, actual: Pose) -> tuple[Pose, Pose]:
        """Gives the world poses that they want for an object they take, and that their hand has."""
        arriving = self._since("come") - _TRAVEL_TIME - _SLIDE_TIME
        if arriving < 0 or self.person.whim == "withdraws":
            self.grip, outward = 0.0, self._pose.rotation @ self.person.end
            return actual, self._pose.shifted(
                self._departure(-arriving if self.person.whim is None else np.inf, 0.4 * outward)
            )
        self.grip = float(ease(arriving / _LOOSEN_TIME))
        if self._fingers_on_it() == 0:
            self.cue("freed")
        wanted = self._pose.shifted(0.03 * X * ease((arriving - self._reaction) / 1.5))
        return wanted.shifted(self._departure(self._since("freed") - 1.5, -0.5 * Z)), actual

    @staticmethod
    def _departure(elapsed: float, outward: Array) -> Array:
        """Gives a leaving hand's offset, in metres, after `elapsed` seconds.

        It slides off the object's end, then moves out over the table's far side, and only then up,
        so far that an elbow that hangs down is out of view too.
        """
        share = ease((elapsed - _SLIDE_TIME) / _TRAVEL_TIME)
        return np.asarray(
            _SLIDE * outward * ease(elapsed / _SLIDE_TIME) + AWAY * [1.3 * share, 0, 1.6 * share**3]
        )

    @property
    def _object(self) -> Pose:
        return Pose(
            self._data.xmat[self._body].reshape(3, 3).copy(), self._data.xpos[self._body].copy()
        )

    def _since(self, what: str) -> float:
        return float(self._data.time - self._at[what])

    def _fingers_on_it(self) -> int:
        bodies = self._model.geom_bodyid[self._data.contact.geom]
        return len(set(bodies[(bodies == self._body).any(axis=1)].ravel()) & set(self._fingers))
