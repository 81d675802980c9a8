"""The MuJoCo backend: a Robot, Cameras and a Clock, and the truth for the judge."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import mujoco
import numpy as np

from grasp_app.cameras.frames import Frame
from grasp_app.errors import TaskError
from grasp_app.geometry import Array, Pose
from grasp_app.record.events import Event, Message
from grasp_app.robot.interfaces import TICK, ArmState, CameraName, Work
from grasp_app.robot.model import robot_model
from grasp_app.settings.robot import Arm
from sim.faults import FaultInjector
from sim.mujoco.actor import Actor
from sim.mujoco.arm import SimulatedArm
from sim.mujoco.cameras import Optics
from sim.mujoco.lights import set_lights
from sim.mujoco.model import TIMESTEP, World, build_model
from sim.mujoco.robot import ARM_KINDS, Kind
from sim.mujoco.visitor import Visitor

T = TypeVar("T")

_OUT_OF_SIGHT = np.array([0, 0, -50])
_SETTLING_TIME = 0.5  # s for what has been laid on the table to come to rest.
_SETTLING_ROUNDS, _AT_REST = 20, 0.0003  # It waits up to so many times, while a thing moves so far.
_FRAME_TICKS = 3  # Between a camera's frames: 33 a second.
_KEPT_TICKS = 100  # Of the past, for late frames to be drawn from.


@dataclass(frozen=True, eq=False)
class Moment:
    """The positions of everything at one tick."""

    time: float
    positions: Array
    mocap_positions: Array
    mocap_quaternions: Array


class Simulation:
    def __init__(self, world: World) -> None:
        self.world = world
        self.model = model = build_model(world)
        self.data, self._past = mujoco.MjData(model), mujoco.MjData(model)
        self.optics = Optics(model, world)
        self.observers: list[Callable[[], None]] = []
        """These are called after every tick."""
        self.moments: deque[Moment] = deque(maxlen=_KEPT_TICKS)
        arms = zip(robot_model(world.settings.robot).arms.values(), ARM_KINDS, strict=False)
        self.arms = {a.name: SimulatedArm(model, self.data, a, kind, world) for a, kind in arms}
        self.object_ids = [model.body(f"object{i}").id for i in range(len(world.bodies))]
        duration, table = world.settings.tasks.follow.duration, world.rig.base_from_table
        self.actor = None
        if person := world.person:
            size = world.bodies[person.body].mesh.size
            self.actor = Actor(model, self.data, person, size, duration)
        self._visitor = Visitor(model, self.data, world.reach, table) if world.reach else None
        self._faults = FaultInjector(world.faults, world.seed)
        self._nudges = {i: body.nudge for i, body in enumerate(world.bodies) if body.nudge}
        self._frames: dict[tuple[CameraName, int], Frame] = {}
        self._start_physics()
        self._let_things_settle()

    def state(self, arm: Arm) -> ArmState:
        return self._states[arm]

    def command(self, arm: Arm, joints: Array) -> None:
        self.arms[arm].setpoint = np.array(joints)

    def set_gripper(self, arm: Arm, opening: float, squeeze: float = 1.0) -> None:
        self.arms[arm].grip(opening, squeeze)

    def capture(self, name: CameraName, binning: int = 1) -> Frame:
        moment, frame = self._newest_delivered(name), self._frames.get((name, binning))
        if frame is None or frame.time < moment.time:
            ideal = self.optics.ideal(data := self.as_it_was(moment), name, binning)
            frame = self._developed(ideal, name, moment.time, binning)
            frame = self._with_depth(frame, data, name) if binning == 1 else frame
            self._frames[name, binning] = frame
        return self._faults.frame(name, frame, self.now())

    def empty_table(self) -> Frame:
        """Gives the picture that an operator took before laying the table, in another light."""
        model, seed, light = self.model, self.world.seed, self.world.settings.simulation.seed.light
        set_lights(model, np.random.default_rng([17, seed]), light)
        data = self.as_it_was(self.moments[-1])
        wedges = [model.geom(index).name.startswith("wedge") for index in range(model.ngeom)]
        data.geom_xpos[np.isin(model.geom_bodyid, self.object_ids) | wedges] += _OUT_OF_SIGHT
        frame = self._developed(self.optics.ideal(data, "waist"), "waist", self.now())
        set_lights(model, np.random.default_rng([4, seed]), light)
        return frame

    def hear(self, event: Event) -> None:
        """Passes what the robot says to the person, and its states to the sensors' faults."""
        if isinstance(event, Message) and event.topic == "notes" and self.actor:
            self.actor.read(event.data["text"])
        elif isinstance(event, Message) and event.topic == "transitions":
            self._faults.note_state(event.data["state"], self.now())

    def now(self) -> float:
        return self._ticks * TICK

    def sleep(self, seconds: float) -> None:
        for _ in range(round(seconds / TICK)):
            for arm in self.arms.values():
                arm.drive()
            for person in (self.actor, self._visitor):
                if person:
                    person.act()
            self._nudge()
            self._step()
            self._ticks += 1
            self.data.time = self.now()
            places = self.data.qpos, self.data.mocap_pos, self.data.mocap_quat
            self.moments.append(Moment(self.now(), *(each.copy() for each in places)))
            self._states = {n: self._faults.state(n, arm.sense()) for n, arm in self.arms.items()}
            for observer in self.observers:
                observer()

    def start(self, kind: Work, work: Callable[[], T]) -> Callable[[], list[T]]:
        ready_at = self.now() + getattr(self.world.settings.simulation.latency, kind) - TICK / 2
        future = Future[T]()
        try:
            future.set_result(work())
        except TaskError as error:  # Work that fails has taken its time too.
            future.set_exception(error)
        return lambda: [future.result()] if self.now() > ready_at else []

    def move_sheet(self, index: int, base_from_sheet: Pose) -> None:
        self.data.mocap_pos[index] = base_from_sheet.position
        self.data.mocap_quat[index] = base_from_sheet.quaternion_wxyz
        self.sleep(_SETTLING_TIME)  # So that even a late frame shows it.

    def close(self) -> None:
        self.optics.close()

    def _let_things_settle(self) -> None:
        """Waits as an operator would, so that the run begins once nothing rocks or rolls."""
        is_held = np.arange(len(self.object_ids)) == (self.actor.person.body if self.actor else -1)
        for _ in range(_SETTLING_ROUNDS):
            self._ticks, places = -round(_SETTLING_TIME / TICK), []
            self.moments.clear()
            for _ in range(5):
                self.sleep(_SETTLING_TIME / 5)
                places.append(self.object_positions()[~is_held])
            if np.ptp(places[1:], axis=0).max(initial=0) < _AT_REST:
                return

    def _start_physics(self) -> None:
        mujoco.mj_forward(self.model, self.data)

    def _step(self) -> None:
        mujoco.mj_step(self.model, self.data, nstep=round(TICK / TIMESTEP))
        mujoco.mj_rnePostConstraint(self.model, self.data)

    def _developed(self, ideal: Array, camera: CameraName, time: float, binning: int = 1) -> Frame:
        lens = self.world.rig.cameras[camera].reported_lens.binned(binning)
        return Frame(self.optics.develop(ideal, camera, binning), lens, time)

    def _with_depth(self, frame: Frame, data: Any, camera: CameraName) -> Frame:
        if camera != "waist" or not self.world.settings.workcell.has_depth:
            return frame
        return replace(frame, depth=self.optics.depth(data, camera, frame.image))

    def _newest_delivered(self, camera: CameraName) -> Moment:
        """Gives the moment of the newest frame. Each arrives late by its own delay, or never."""
        errors, index = self.world.settings.simulation.seed, ("waist", *self.arms).index(camera)
        for age in range(self._ticks % _FRAME_TICKS, len(self.moments), _FRAME_TICKS):
            rng = np.random.default_rng([27, self.world.seed, index, abs(self._ticks - age)])
            is_dropped = rng.random() < errors.dropped_frames
            if not is_dropped and rng.uniform(*errors.frame_delay) <= age * TICK:
                return self.moments[-1 - age]
        return self.moments[0]

    def _nudge(self) -> None:
        for index, nudge in list(self._nudges.items()):
            if self.now() >= nudge.at:
                del self._nudges[index]
                pose = self.object_poses()[index].nudged(
                    np.array([*nudge.by, 0.0005, 0, 0, np.radians(nudge.turn_deg)])
                )
                first = self.model.jnt_qposadr[self.model.body_jntadr[self.object_ids[index]]]
                self.data.qpos[first : first + 7] = [*pose.position, *pose.quaternion_wxyz]

    # The truth. Only the judge and the video may ask.

    def as_it_was(self, moment: Moment) -> Any:
        """Gives MuJoCo's data for a past moment. It is only for drawing, until the next call."""
        data = self._past
        data.qpos, data.mocap_pos = moment.positions, moment.mocap_positions
        data.mocap_quat = moment.mocap_quaternions
        for derive in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            derive(self.model, data)
        return data

    def object_positions(self) -> Array:
        return np.asarray(self.data.xpos[self.object_ids])

    def object_poses(self) -> list[Pose]:
        data = self.data
        return [
            Pose(data.xmat[i].reshape(3, 3).copy(), data.xpos[i].copy()) for i in self.object_ids
        ]

    def tool_pose(self, arm: Arm) -> Pose:
        hand = self.data.body(f"{arm}_hand")
        gripper = self.arms[arm].model.gripper
        return Pose(hand.xmat.reshape(3, 3).copy(), hand.xpos.copy()) @ gripper.hand_from_tool

    def touching(self, first: Kind, second: Kind) -> list[tuple[str, str]]:
        """Gives the names of solids of these kinds that are in contact."""
        pairs = np.vstack([self.data.contact.geom, self.data.contact.geom[:, ::-1]])
        kinds = self.model.geom_contype[pairs]
        chosen = pairs[(kinds[:, 0] & int(first) > 0) & (kinds[:, 1] & int(second) > 0)]
        return [(self._name(a), self._name(b)) for a, b in chosen]

    def _name(self, geom: int) -> str:
        return str(self.model.geom(geom).name.rsplit("#", 1)[0])
