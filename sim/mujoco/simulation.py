"""The MuJoCo backend: a Robot, Cameras and a Clock, and the truth for the judge."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import mujoco
import numpy as np

from grasp_app.camera import Frame
from grasp_app.geometry import Array, Pose
from grasp_app.robot.description import JOINT_NAMES
from grasp_app.robot.gripper import FINGER_FORCE, Gripper
from grasp_app.robot.interfaces import TICK, ArmState, CameraName, Work
from grasp_app.settings import ARMS, Arm
from sim.mujoco.actor import Actor
from sim.mujoco.baxter import Kind
from sim.mujoco.cameras import Optics
from sim.mujoco.model import TIMESTEP, World, build_model

T = TypeVar("T")

_FINGER_SPEED = 0.03  # m/s, each.
_SQUEEZE = 0.002  # How far a blocked finger's target runs ahead of it: enough for full force.
_ENCODER_STEP = 2 * np.pi / 2**14
_OUT_OF_SIGHT = np.array([0, 0, -50])
_SETTLING_TIME = 0.5


class _SimulatedArm:
    """The motors, lag and sensors of one arm."""

    def __init__(self, model: Any, data: Any, arm: Arm, world: World) -> None:
        self._model, self._data = model, data
        self._rng = np.random.default_rng([6, world.seed, ARMS.index(arm)])
        self._errors, self._offsets = world.settings.simulation.seed, world.rig.joint_offsets[arm]
        self._lag = self._rng.uniform(*self._errors.joint_lag)
        self._force_bias = self._rng.normal(0, self._errors.force_bias, 3)
        # Arms come first in the model, so that a joint's position, speed and motor share an index.
        first = model.actuator(f"{arm}_{JOINT_NAMES[0]}").id
        self._joints, self._fingers = slice(first, first + 7), slice(first + 7, first + 9)
        self._hand = [model.body(f"{arm}_{part}").id for part in ("hand", "finger0", "finger1")]
        gripper = Gripper.of(world.settings.robot, arm)
        self._travel = (gripper.open_gap - gripper.closed_gap) / 2
        self.setpoint = np.array(getattr(world.settings.robot.ready, arm))
        self.opening = 1.0
        data.qpos[self._joints] = data.ctrl[self._joints] = self.setpoint + self._offsets
        data.qpos[self._fingers] = data.ctrl[self._fingers] = self._travel

    def drive(self) -> None:
        control, share = self._data.ctrl, 1 - np.exp(-TICK / self._lag)
        control[self._joints] += share * (self.setpoint + self._offsets - control[self._joints])
        target, position = control[self._fingers.start], self._data.qpos[self._fingers.start]
        step = min(
            max(self.opening * self._travel - target, -_FINGER_SPEED * TICK), _FINGER_SPEED * TICK
        )
        control[self._fingers] = min(max(target + step, position - _SQUEEZE), position + _SQUEEZE)

    def sense(self) -> ArmState:
        data, finger = self._data, self._fingers.start
        noise = self._rng.normal(0, self._errors.force_noise, 3)
        opening = min(max(float(data.qpos[finger]) / self._travel, 0.0), 1.0)
        gripping = (
            data.actuator_force[finger] < -0.9 * FINGER_FORCE and abs(data.qvel[finger]) < 0.003
        )
        stalled = (
            abs(data.actuator_force[finger]) > 0.9 * FINGER_FORCE and abs(data.qvel[finger]) < 0.003
        )
        return ArmState(
            time=data.time,
            joints=np.round((data.qpos[self._joints] - self._offsets) / _ENCODER_STEP)
            * _ENCODER_STEP,
            velocities=data.qvel[self._joints].copy(),
            force=data.cfrc_ext[self._hand, 3:].sum(axis=0) + self._force_bias + noise,
            opening=opening,
            gripping=bool(gripping),
            gripper_moving=not stalled and abs(opening - self.opening) > 0.02,
        )


class Simulation:
    def __init__(self, world: World, shadows: bool = True) -> None:
        """Shadows make a picture four times dearer, so tasks that need a stream of them go
        without."""
        self.world, self._shadows = world, shadows
        self.model = build_model(world)
        self.data = mujoco.MjData(self.model)
        self.optics = Optics(self.model, world)
        self.observers: list[Callable[[], None]] = []
        """Called after every tick."""
        self._arms = {arm: _SimulatedArm(self.model, self.data, arm, world) for arm in ARMS}
        self._objects = [self.model.body(f"object{i}").id for i in range(len(world.bodies))]
        duration = world.settings.tasks.follow.duration
        self.actor = Actor(self.model, self.data, world.person, duration) if world.person else None
        self._nudges = {i: body.nudge for i, body in enumerate(world.bodies) if body.nudge}
        self._start_physics()
        self._ticks = -round(_SETTLING_TIME / TICK)
        self.sleep(_SETTLING_TIME)

    def state(self, arm: Arm) -> ArmState:
        return self._states[arm]

    def command(self, arm: Arm, joints: Array) -> None:
        self._arms[arm].setpoint = np.array(joints)

    def set_gripper(self, arm: Arm, opening: float) -> None:
        self._arms[arm].opening = opening

    def capture(self, name: CameraName) -> Frame:
        return self._frame(name, self.optics.photograph(self.data, name, self._shadows))

    def empty_table(self) -> Frame:
        """The picture that an operator took before laying the table, with another exposure."""
        exposure = np.random.default_rng([17, self.world.seed]).uniform(0.8, 1.0)
        return self._frame("waist", (self._picture_without_objects() * exposure).astype(np.uint8))

    def now(self) -> float:
        return self._ticks * TICK

    def sleep(self, seconds: float) -> None:
        for _ in range(round(seconds / TICK)):
            for arm in self._arms.values():
                arm.drive()
            if self.actor:
                self.actor.act()
            self._nudge()
            self._step()
            self._ticks += 1
            self.data.time = self.now()
            self._states = {name: arm.sense() for name, arm in self._arms.items()}
            for observer in self.observers:
                observer()

    def start(self, kind: Work, work: Callable[[], T]) -> Callable[[], list[T]]:
        ready_at = self.now() + getattr(self.world.settings.simulation.latency, kind) - TICK / 2
        result = work()
        return lambda: [result] if self.now() > ready_at else []

    def move_sheet(self, index: int, base_from_sheet: Pose) -> None:
        self.data.mocap_pos[index] = base_from_sheet.position
        self.data.mocap_quat[index] = base_from_sheet.quaternion_wxyz
        self.sleep(TICK)

    def close(self) -> None:
        self.optics.close()

    def _start_physics(self) -> None:
        mujoco.mj_forward(self.model, self.data)

    def _step(self) -> None:
        mujoco.mj_step(self.model, self.data, nstep=round(TICK / TIMESTEP))
        mujoco.mj_rnePostConstraint(self.model, self.data)

    def _frame(self, camera: CameraName, image: Array) -> Frame:
        return Frame(image, self.world.rig.cameras[camera].reported_lens, self.now())

    def _picture_without_objects(self) -> Array:
        model, data = self.model, copy.copy(self.data)
        wedges = [model.geom(index).name.startswith("wedge") for index in range(model.ngeom)]
        data.geom_xpos[np.isin(model.geom_bodyid, self._objects) | wedges] += _OUT_OF_SIGHT
        return self.optics.photograph(data, "waist", self._shadows)

    def _nudge(self) -> None:
        for index, nudge in list(self._nudges.items()):
            if self.now() >= nudge.at:
                del self._nudges[index]
                pose = self.object_poses()[index].nudged(
                    np.array([*nudge.by, 0.0005, 0, 0, np.radians(nudge.turn_deg)])
                )
                first = self.model.jnt_qposadr[self.model.body_jntadr[self._objects[index]]]
                self.data.qpos[first : first + 7] = [*pose.position, *pose.quaternion_wxyz]

    # The truth. Only the judge and the video may ask.

    def object_positions(self) -> Array:
        return np.asarray(self.data.xpos[self._objects])

    def object_poses(self) -> list[Pose]:
        data = self.data
        return [Pose(data.xmat[i].reshape(3, 3).copy(), data.xpos[i].copy()) for i in self._objects]

    def tool_pose(self, arm: Arm) -> Pose:
        hand = self.data.body(f"{arm}_hand")
        gripper = Gripper.of(self.world.settings.robot, arm)
        return Pose(hand.xmat.reshape(3, 3).copy(), hand.xpos.copy()) @ gripper.hand_from_tool

    def touching(self, first: Kind, second: Kind) -> list[tuple[str, str]]:
        """The names of solids of these kinds that are in contact."""
        pairs = np.vstack([self.data.contact.geom, self.data.contact.geom[:, ::-1]])
        kinds = self.model.geom_contype[pairs]
        chosen = pairs[(kinds[:, 0] & int(first) > 0) & (kinds[:, 1] & int(second) > 0)]
        return [(self._name(a), self._name(b)) for a, b in chosen]

    def _name(self, geom: int) -> str:
        return str(self.model.geom(geom).name.rsplit("#", 1)[0])
